import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.After;
import org.junit.Test;
import stickle.Model;
import stickle.Session;
import stickle.StickleException;
import stickle.Tensor;

public class SessionTest {
  /** Gives the sum of all that it has seen. */
  private final Model model = Model.load(Path.of("total.so"), 1);

  private final Session session = model.session();

  @After
  public void close() {
    model.close();
    session.close();
  }

  private static float add(Session to, float... values) {
    return to.run(Map.of("x", Tensor.of(values, values.length))).get("total").toFloatArray()[0];
  }

  @Test
  public void itKeepsItsState() {
    assertEquals(3, add(session, 1, 2), 0);
    byte[] saved = session.save();
    try (Session copy = session.copy()) {
      assertEquals(7, add(session, 4), 0);
      assertEquals(13, add(copy, 10), 0);
    }
    session.reset();
    assertEquals(5, add(session, 5), 0);
    session.restore(saved);
    Checks.assertBadInput("no saved session", () -> session.restore(new byte[0]));
    Checks.assertBadInput("has shape []", () -> session.run(Map.of("x", Tensor.of(new float[1]))));
    assertEquals(4, add(session, 1), 0);
  }

  @Test
  public void itTakesUpASessionOfPython() throws Exception {
    session.restore(Files.readAllBytes(Path.of("forty.session")));
    assertEquals(42, add(session, 2), 0);
  }

  @Test
  public void aModelWithoutStateHasNone() {
    try (Model scorer = Scorer.load()) {
      Checks.assertBadInput("compile it with --state", scorer::session);
    }
  }

  @Test
  public void itEndsWithItsModel() {
    model.close();
    assertEquals(
        "the model is closed",
        assertThrows(IllegalStateException.class, session::save).getMessage());
    assertThrows(IllegalStateException.class, () -> add(session, 1));
  }

  @Test
  public void itMayBeSharedAndClosedDuringACall() throws Exception {
    Checks.inThreads(
        4,
        number ->
            assertThrows(
                IllegalStateException.class,
                () -> {
                  while (true) {
                    try {
                      if (add(session, 1) >= 500) {
                        session.close();
                      }
                    } catch (StickleException refusal) {
                      assertEquals(StickleException.Status.INPUT, refusal.status());
                    }
                  }
                }));
  }
}
