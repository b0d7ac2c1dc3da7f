package stickle;

import java.util.Optional;
import stickle.internal.Call;

/** The results of one call. They outlast the model, and only the caller's buffers are reused. */
public final class Outputs {
  private final Ports ports;
  private final Tensor[] tensors;
  private final long saturated;
  private final String fallbackReason;

  Outputs(Ports ports, Call call) {
    this.ports = ports;
    tensors = new Tensor[ports.tensors.size()];
    for (int index = 0; index < tensors.length; ++index) {
      TensorInfo info = ports.tensors.get(index);
      tensors[index] =
          info.type() == ElementType.STRING
              ? Strings.read(call, info)
              : Tensor.over(info.type(), call.outputData(info.part), call.outputShape(info.part));
    }
    saturated = call.saturated();
    fallbackReason = call.fallbackReason();
  }

  /** The output of that name. */
  public Tensor get(String name) {
    return tensors[ports.positionOf(name)];
  }

  /** The output at that position of {@link Model#outputs}. */
  public Tensor get(int position) {
    return tensors[position];
  }

  /** How many values were clamped on their way to the accelerator. */
  public long saturated() {
    return saturated;
  }

  /** Why the CPU gave these outputs, if a model with {@code --nnpa-fallback} had to use it. */
  public Optional<String> fallbackReason() {
    return Optional.ofNullable(fallbackReason);
  }
}
