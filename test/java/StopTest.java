import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.After;
import org.junit.Test;
import stickle.Model;
import stickle.Session;
import stickle.StickleException.Status;
import stickle.Tensor;

public class StopTest {
  private static final Map<String, Tensor> ENDLESS = turns(1L << 60);

  /** Takes the cosine of its state, as often as it is told to. */
  private final Model model = Model.load(Path.of("looping.so"), 1);

  @After
  public void close() {
    model.close();
  }

  private static Map<String, Tensor> turns(long count) {
    return Map.of("turns", Tensor.of(new long[] {count}, 1));
  }

  @Test(timeout = 60_000)
  public void anInterruptStopsACallAndLeavesItsSession() {
    try (Session session = model.session();
        Session unstopped = model.session()) {
      session.run(turns(1));
      Thread.currentThread().interrupt();
      Checks.assertFails(Status.STOPPED, "stopped", () -> session.run(ENDLESS));
      assertTrue(Thread.interrupted());
      session.run(turns(2));
      unstopped.run(turns(3));
      assertArrayEquals(unstopped.save(), session.save());
    }
  }

  @Test(timeout = 60_000)
  public void aCallOnAClosedModelCanStillBeStopped() throws Exception {
    FutureTask<Void> call =
        new FutureTask<>(
            () -> Checks.assertFails(Status.STOPPED, "stopped", () -> model.run(ENDLESS)), null);
    Thread caller = new Thread(call);
    caller.setDaemon(true);
    caller.start();
    while (!isInACall(caller)) {
      Thread.sleep(10);
    }
    model.close();
    assertThrows(TimeoutException.class, () -> call.get(150, TimeUnit.MILLISECONDS));
    caller.interrupt();
    call.get();
  }

  private static boolean isInACall(Thread thread) {
    StackTraceElement[] stack = thread.getStackTrace();
    return stack.length > 0 && stack[0].toString().contains("Bridge.run");
  }
}
