package stickle;

import static java.nio.charset.StandardCharsets.UTF_8;
import static stickle.StickleException.badInput;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharsetEncoder;
import stickle.internal.Call;

/** Strings as the C API has them: the offsets at which they end, and then their UTF-8. */
final class Strings {
  private Strings() {}

  static void write(Tensor tensor, Call call, TensorInfo input) {
    String[] values = tensor.toStringArray();
    long[] ends = new long[values.length];
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    CharsetEncoder encoder = UTF_8.newEncoder();
    for (int index = 0; index < values.length; ++index) {
      // getBytes would turn half of a surrogate pair into a question mark.
      if (values[index] == null || !encoder.canEncode(values[index])) {
        String fault = values[index] == null ? "null" : "a string that is not Unicode";
        throw badInput("input '" + input.name() + "' has " + fault + " at position " + index);
      }
      byte[] encoded = values[index].getBytes(UTF_8);
      bytes.write(encoded, 0, encoded.length);
      ends[index] = bytes.size();
    }
    Tensor.of(ends, tensor.shape()).passTo(call, input.part);
    Tensor.wrap(ElementType.UINT8, ByteBuffer.wrap(bytes.toByteArray()), bytes.size())
        .passTo(call, input.part + 1);
  }

  static Tensor read(Call call, TensorInfo output) {
    long[] shape = call.outputShape(output.part);
    long[] ends = Tensor.over(ElementType.INT64, call.outputData(output.part), shape).toLongArray();
    byte[] bytes = call.outputData(output.part + 1).array();
    String[] values = new String[ends.length];
    for (int index = 0, start = 0; index < ends.length; start = (int) ends[index++]) {
      values[index] = new String(bytes, start, (int) ends[index] - start, UTF_8);
    }
    return Tensor.of(values, shape);
  }
}
