import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static stickle.ElementType.FLOAT32;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.Test;
import stickle.Model;
import stickle.Session;
import stickle.StickleException;
import stickle.Tensor;

/** The JVM has a small heap that is resident from the start, so any growth is native memory. */
public class LeakTest {
  private static long residentBytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return 1024 * Long.parseLong(status.replaceAll("(?s).*RssAnon:\\s*(\\d+).*", "$1"));
  }

  /** The least block of malloc has 32 bytes, so losing one each time is far above the limit. */
  private static void assertSteady(int times, Runnable action) throws IOException {
    for (int index = 0; index < times / 10; ++index) {
      action.run();
    }
    // A leak shows in every round, unlike a huge page that the JVM happens to touch.
    long limit = 12L * times;
    long growth = limit;
    for (int round = 0; round < 3 && growth >= limit; ++round) {
      long before = residentBytes();
      for (int index = 0; index < times; ++index) {
        action.run();
      }
      growth = residentBytes() - before;
    }
    assertTrue(growth + " bytes", growth < limit);
  }

  @Test
  public void aMillionCalls() throws IOException {
    // One input and one output are copied, and the others are not.
    Map<String, Tensor> inputs =
        Map.of("amounts", Tensor.allocate(FLOAT32, 1, 3), "ids", Tensor.of(new long[1], 1));
    Map<String, ByteBuffer> buffers = Map.of("score", Checks.direct(16));
    try (Model model = Scorer.load()) {
      assertSteady(1_000_000, () -> model.run(inputs, buffers));
    }
  }

  @Test
  public void failuresAndSessions() throws IOException {
    Map<String, Tensor> inputs = Map.of("x", Tensor.of(new float[2], 2));
    Map<String, ByteBuffer> tooSmall = Map.of("total", Checks.direct(1));
    try (Model model = Model.load(Path.of("total.so"), 1)) {
      assertSteady(
          100_000,
          () -> {
            try (Session session = model.session()) {
              session.run(inputs);
              session.restore(session.save());
              assertThrows(StickleException.class, () -> session.run(inputs, tooSmall));
            }
          });
    }
  }

  @Test
  public void loadsLeaveNoFileOpen() {
    Scorer.load().close();
    int before = new File("/proc/self/fd").list().length;
    for (int index = 0; index < 20; ++index) {
      Scorer.load().close();
    }
    assertEquals(before, new File("/proc/self/fd").list().length);
  }
}
