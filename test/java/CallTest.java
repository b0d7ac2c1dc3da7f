import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.junit.Assume.assumeFalse;
import static stickle.ElementType.FLOAT16;
import static stickle.ElementType.FLOAT32;
import static stickle.ElementType.INT64;
import static stickle.ElementType.STRING;
import static stickle.ElementType.UINT8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.After;
import org.junit.Test;
import stickle.Model;
import stickle.Outputs;
import stickle.StickleException.Status;
import stickle.Tensor;

public class CallTest {
  private final Model model = Scorer.load();
  private final Scorer scorer = new Scorer(5);

  /** No failure spoils the model. */
  @After
  public void runOnceMore() {
    scorer.check(model.run(scorer.inputs()));
    model.close();
  }

  private Outputs runWith(String name, Tensor tensor) {
    Map<String, Tensor> inputs = new HashMap<>(scorer.inputs());
    inputs.put(name, tensor);
    return model.run(inputs);
  }

  private Outputs runInto(String name, ByteBuffer buffer) {
    return model.run(scorer.inputs(), Map.of(name, buffer));
  }

  @Test
  public void itDescribesItself() {
    assertEquals("[amounts: float32[-1, 3], ids: int64[-1]]", model.inputs().toString());
    assertEquals("[score: float32[-1, 4], negated: int64[-1]]", model.outputs().toString());
    assertTrue(model.inspect().contains("\"MatMul\""));
  }

  @Test
  public void anyNumberOfRows() {
    for (int rows : new int[] {0, 1, 10_000}) {
      new Scorer(rows).check(model.run(new Scorer(rows).inputs()));
      model.trim();
    }
  }

  /** More than the bridge keeps on its stack, in turns with a call that has few. */
  @Test
  public void fortyTensors() {
    Map<String, Tensor> inputs = new HashMap<>();
    for (int index = 0; index < 20; ++index) {
      inputs.put("x" + index, Tensor.of(new long[] {index}, 1));
    }
    ByteBuffer last = Checks.direct(8);
    try (Model wide = Model.load(Path.of("wide.so"))) {
      for (int turn = 0; turn < 2; ++turn) {
        Outputs outputs = wide.run(inputs, Map.of("y19", last));
        for (int index = 0; index < 20; ++index) {
          assertArrayEquals(new long[] {-index}, outputs.get(index).toLongArray());
        }
        scorer.check(model.run(scorer.inputs()));
      }
    }
    assertEquals(-19, last.getLong(0));
  }

  @Test
  public void aBufferIsNotWrittenByLaterCalls() {
    ByteBuffer buffer = Checks.direct(80);
    scorer.check(runInto("score", buffer));
    buffer.putFloat(0, -7);
    scorer.check(model.run(scorer.inputs()));
    assertEquals(-7, buffer.getFloat(0), 0);
  }

  @Test
  public void aMapOfInputsMayRunAModel() {
    Scorer other = new Scorer(2);
    Map<String, Tensor> lazy =
        new HashMap<>(scorer.inputs()) {
          @Override
          public Tensor get(Object name) {
            other.check(model.run(other.inputs()));
            return super.get(name);
          }
        };
    other.check(model.run(other.inputs()));
    scorer.check(model.run(lazy));
  }

  @Test
  public void directBuffersAreUsedWhereTheyLie() {
    ByteBuffer memory = Checks.direct(1000);
    Tensor amounts = Tensor.wrap(FLOAT32, memory.position(16), 5, 3);
    Tensor ids = Tensor.allocate(INT64, 5);
    memory.asFloatBuffer().put(scorer.amounts);
    ids.buffer().asLongBuffer().put(scorer.ids);
    Outputs outputs =
        model.run(Map.of("amounts", amounts, "ids", ids), Map.of("score", memory.position(400)));
    scorer.check(outputs);
    assertEquals(400, memory.position());
    assertEquals(80, outputs.get("score").buffer().capacity());
    memory.putFloat(404, 7);
    assertEquals(7, outputs.get("score").toFloatArray()[1], 0);
  }

  @Test
  public void aPartOfAnArrayIsAnInputToo() {
    ByteBuffer memory = ByteBuffer.allocate(100).order(ByteOrder.nativeOrder()).position(3);
    memory.asFloatBuffer().put(scorer.amounts);
    scorer.check(runWith("amounts", Tensor.wrap(FLOAT32, memory, 5, 3)));
    ByteBuffer readOnly = memory.asReadOnlyBuffer().order(ByteOrder.nativeOrder());
    scorer.check(runWith("amounts", Tensor.wrap(FLOAT32, readOnly, 5, 3)));
  }

  @Test
  public void wrongInputsAreNamed() {
    Checks.assertBadInput(
        "input 'amounts' has shape [5, 2], but the model expects [rows, 3]",
        () -> runWith("amounts", Tensor.allocate(FLOAT32, 5, 2)));
    Checks.assertBadInput(
        "input 'ids' has rank 40", () -> runWith("ids", Tensor.allocate(INT64, new long[40])));
    Checks.assertBadInput(
        "input 'ids' has type int32, but the model expects int64",
        () -> runWith("ids", Tensor.of(new int[5], 5)));
    Checks.assertBadInput(
        "input 'ids' is not aligned",
        () -> runWith("ids", Tensor.wrap(INT64, Checks.direct(50).position(1), 5)));
    Checks.assertBadInput("input 'ids' is missing", () -> runWith("ids", null));
    Checks.assertBadInput(
        "no input 'id'; its inputs are 'amounts', 'ids'",
        () -> runWith("id", Tensor.of(new long[5], 5)));
    Checks.assertBadInput("no output 'scores'", () -> model.run(scorer.inputs()).get("scores"));
  }

  @Test
  public void wrongBuffersAreRefused() {
    for (int bytes : new int[] {0, 79}) {
      Checks.assertFails(
          Status.BUFFER,
          "output 'score' has shape [5, 4] and needs 80 bytes, but its buffer has " + bytes,
          () -> runInto("score", Checks.direct(100).limit(bytes)));
    }
    Checks.assertBadInput("direct and writable", () -> runInto("score", ByteBuffer.allocate(80)));
    Checks.assertBadInput(
        "direct and writable", () -> runInto("score", Checks.direct(80).asReadOnlyBuffer()));
    ByteBuffer memory = Checks.direct(80);
    Checks.assertBadInput(
        "overlaps", () -> model.run(scorer.inputs(), Map.of("score", memory, "negated", memory)));
    boolean isBig = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN;
    memory.order(isBig ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN);
    Checks.assertBadInput("nativeOrder", () -> runInto("score", memory));
    Checks.assertBadInput("nativeOrder", () -> Tensor.wrap(FLOAT32, memory, 5, 3));
  }

  @Test
  public void aTensorFitsItsData() {
    Checks.assertBadInput(
        "has 59 bytes left, but float32[5, 3] needs 60",
        () -> Tensor.wrap(FLOAT32, Checks.direct(59), 5, 3));
    Checks.assertBadInput("4 values do not make", () -> Tensor.of(new float[4], 5));
    Checks.assertBadInput("0 values do not make", () -> Tensor.of(new int[0], 1L << 32, 1L << 32));
    Checks.assertBadInput("negative size", () -> Tensor.of(new float[4], -2, -2));
    Checks.assertBadInput("more bytes than", () -> Tensor.allocate(INT64, Long.MAX_VALUE, 2));
    Checks.assertBadInput("no buffer", () -> Tensor.allocate(STRING, 1));
    Checks.assertBadInput("not string", () -> Tensor.allocate(INT64, 1).toStringArray());
  }

  @Test
  public void otherTypes() {
    Tensor half = Tensor.allocate(FLOAT16, 1);
    half.buffer().putShort((short) 0x3e00);
    try (Model types = Model.load(Path.of("types.so"))) {
      Outputs outputs =
          types.run(
              Map.of(
                  "flags", Tensor.of(new boolean[] {true, false}, 2),
                  "half", half,
                  "x", Tensor.of(new long[] {-3}),
                  "x.bytes", Tensor.wrap(UINT8, ByteBuffer.allocate(1), 1)));
      assertArrayEquals(new boolean[] {false, true}, outputs.get("inverse").toBooleanArray());
      assertArrayEquals(new double[] {1.5}, outputs.get("wide").toDoubleArray(), 0);
      assertArrayEquals(new int[] {-3}, outputs.get("narrow").toIntArray());
      assertArrayEquals(new long[0], outputs.get("narrow").shape());
    }
  }

  private static Outputs greet(Model greeter, String... names) {
    return greeter.run(Map.of("pr\u00e9nom \"\ud83d\ude00\"", Tensor.of(names, names.length, 1)));
  }

  @Test
  public void strings() {
    try (Model greeter = Model.load(Path.of("greeter.so"))) {
      assertEquals("[greeting: string[-1, 1]]", greeter.outputs().toString());
      Tensor greeting = greet(greeter, "Zo\u00eb", "", "a\0\ud83d\ude00").get("greeting");
      assertArrayEquals(new long[] {3, 1}, greeting.shape());
      assertArrayEquals(
          new String[] {"Zo\u00eb!", "!", "a\0\ud83d\ude00!"}, greeting.toStringArray());
      assertEquals(0, greet(greeter).get(0).toStringArray().length);
      Checks.assertBadInput("\ude00\"' has null at position 1", () -> greet(greeter, "", null));
      Checks.assertBadInput("not Unicode", () -> greet(greeter, "\ud83d"));
    }
  }

  @Test
  public void theAcceleratorReportsWhatItCouldNotDo() {
    assumeFalse("IBM Z does not simulate", System.getProperty("os.arch").equals("s390x"));
    try (Model offloaded = Model.load(Path.of("simulated/scorer.jar"))) {
      Outputs outputs = offloaded.run(scorer.inputs());
      assertFalse(outputs.fallbackReason().isPresent());
      assertEquals(0, outputs.saturated());
      scorer.amounts[0] = 1e30f;
      assertTrue(offloaded.run(scorer.inputs()).saturated() > 0);
      scorer.amounts[0] = Float.NaN;
      assertTrue(offloaded.run(scorer.inputs()).fallbackReason().get().contains("dense"));
      scorer.amounts[0] = 0;
    }
  }
}
