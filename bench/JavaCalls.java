// As c_calls.c, through Model.run on direct buffers.
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import stickle.Model;
import stickle.Outputs;
import stickle.Tensor;
import stickle.TensorInfo;

public class JavaCalls {
  /** Keeps the JIT from dropping the results. */
  static volatile Outputs last;

  public static void main(String[] arguments) throws IOException {
    try (Model model = Model.load(Path.of(arguments[0]), 1)) {
      Map<String, Tensor> inputs = new HashMap<>();
      for (TensorInfo input : model.inputs()) {
        inputs.put(input.name(), Tensor.allocate(input.type(), input.shape()));
      }
      Map<String, ByteBuffer> buffers = new HashMap<>();
      for (TensorInfo output : model.outputs()) {
        buffers.put(output.name(), Tensor.allocate(output.type(), output.shape()).buffer());
      }
      int calls = Integer.parseInt(arguments[1]);
      while (System.in.read() >= 0) {
        long start = System.nanoTime();
        for (int call = 0; call < calls; ++call) {
          last = model.run(inputs, buffers);
        }
        System.out.println((double) (System.nanoTime() - start) / calls);
      }
    }
  }
}
