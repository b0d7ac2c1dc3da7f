import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.ibm.onnxmlir.OMModel;
import com.ibm.onnxmlir.OMTensor;
import com.ibm.onnxmlir.OMTensorList;
import org.junit.Test;

/** The class path has scorer.jar. */
public class OnnxMlirTest {
  private final Scorer scorer = new Scorer(2);
  private final OMTensor amounts = new OMTensor(scorer.amounts, new long[] {2, 3});
  private final OMTensor ids = new OMTensor(scorer.ids, new long[] {2});

  private static OMTensorList run(OMTensor... inputs) {
    return OMModel.mainGraph(new OMTensorList(inputs));
  }

  @Test
  public void manyThreadsRunIt() throws Exception {
    Checks.inThreads(
        8,
        number -> {
          OMTensorList outputs = run(amounts, ids);
          OMTensor score = outputs.getOmtByIndex(0);
          scorer.check(score.getFloatData(), outputs.getOmtArray()[1].getLongData());
          assertArrayEquals(new long[] {2, 4}, score.getShape());
          assertArrayEquals(new long[] {4, 1}, score.getStrides());
          assertEquals("FLOAT", OMTensor.ONNX_TYPE_NAME[score.getDataType()]);
          assertEquals(2, score.getRank());
          assertEquals(8, score.getNumElems());
          assertEquals(32, score.getBufferSize());
          assertNull(outputs.getOmtByIndex(2));
        });
  }

  @Test
  public void signaturesHaveTheSpacingThatClientsSplitAt() {
    assertArrayEquals(
        new String[] {"run_main_graph", "run_main_graph_scorer"}, OMModel.queryEntryPoints());
    assertEquals(
        "[    { \"type\" : \"f32\" , \"dims\" : [-1 , 3] , \"name\" : \"amounts\" }\n"
            + " ,    { \"type\" : \"i64\" , \"dims\" : [-1] , \"name\" : \"ids\" }\n\n]",
        OMModel.inputSignature());
    assertEquals(OMModel.outputSignature(), OMModel.outputSignature("run_main_graph_scorer"));
    assertTrue(OMModel.outputSignature().contains("negated"));
    assertNull(OMModel.inputSignature("run_other"));
    assertTrue(OMModel.compilationInfo().contains("\"sha256\""));
  }

  @Test
  public void aTensorThatContradictsItselfIsRefused() {
    Checks.assertBadInput("got 1 input, but the model expects 2", () -> run(amounts));
    Checks.assertBadInput("input 1 is null", () -> run(amounts, null));
    amounts.setShape(new long[] {1_000_000, 3});
    Checks.assertBadInput("input 'amounts' has 24 bytes of data", () -> run(amounts, ids));
    amounts.setShape(new long[] {-2, 3});
    Checks.assertBadInput("has shape [-2, 3]", () -> run(amounts, ids));
    amounts.setShape(new long[] {2, 3});
    amounts.setStrides(new long[] {1, 2});
    Checks.assertBadInput("input 0 is not dense", () -> run(amounts, ids));
    amounts.setStrides(new long[] {3, 1});
    ids.setDataType(OMTensor.ONNX_TYPE_UNDEFINED);
    Checks.assertBadInput("input 'ids' has type unknown", () -> run(amounts, ids));
    assertThrows(IllegalArgumentException.class, () -> ids.setShape(new long[2]));
    assertThrows(IllegalArgumentException.class, () -> ids.setDataType(99));
  }

  @Test
  public void dataBeyondTheShapeIsRefused() {
    OMTensor tooLong = new OMTensor(new float[9], new long[] {2, 3});
    Checks.assertBadInput("has 36 bytes, but its shape holds 24", () -> run(tooLong, ids));
  }

  @Test
  public void eachTypeKeepsItsData() {
    long[] shape = {2};
    byte[] bytes = {1, 0};
    assertArrayEquals(bytes, new OMTensor(bytes, shape).getByteData());
    assertArrayEquals(bytes, new OMTensor(bytes, shape, true).getBoolData());
    short[] shorts = {-1, 300};
    assertArrayEquals(shorts, new OMTensor(shorts, shape).getShortData());
    int[] ints = {-1, 70_000};
    assertArrayEquals(ints, new OMTensor(ints, shape).getIntData());
    double[] doubles = {0.1, -1e300};
    assertArrayEquals(doubles, new OMTensor(doubles, shape).getDoubleData(), 0);
    assertThrows(NumberFormatException.class, ids::getFloatData);
    assertThrows(NumberFormatException.class, new OMTensor(bytes, shape, true)::getByteData);
  }
}
