import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.IntConsumer;
import org.junit.function.ThrowingRunnable;
import stickle.StickleException;
import stickle.StickleException.Status;

/** What the tests share. */
final class Checks {
  private Checks() {}

  static void assertFails(Status status, String message, ThrowingRunnable action) {
    StickleException failure = assertThrows(StickleException.class, action);
    assertTrue(failure.getMessage(), failure.getMessage().contains(message));
    assertEquals(status, failure.status());
  }

  static void assertBadInput(String message, ThrowingRunnable action) {
    assertFails(Status.INPUT, message, action);
  }

  static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  /** Gives each thread its number, and passes on whatever one of them throws. */
  static void inThreads(int count, IntConsumer action) throws Exception {
    List<FutureTask<Void>> tasks = new ArrayList<>();
    for (int index = 0; index < count; ++index) {
      int number = index;
      tasks.add(new FutureTask<>(() -> action.accept(number), null));
      new Thread(tasks.get(index)).start();
    }
    for (FutureTask<Void> task : tasks) {
      task.get();
    }
  }
}
