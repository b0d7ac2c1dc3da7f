package stickle;

import static stickle.StickleException.badInput;

import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import stickle.internal.Bridge;
import stickle.internal.Call;
import stickle.internal.Handle;
import stickle.internal.LibraryFile;

/**
 * A compiled model. Any number of threads may run it at once, and a JVM may hold any number of
 * models. A failure is a {@link StickleException}, and leaves the model as it was.
 *
 * <p>To stop a call, interrupt its thread, as {@link java.util.concurrent.Future#cancel} does. A
 * call looks every 50 ms, between two kernels, so a shorter one always finishes. It then fails with
 * {@link StickleException.Status#STOPPED}, and the thread stays interrupted.
 *
 * <p>A model is native code, so load only files that you trust.
 */
public final class Model implements AutoCloseable {
  final Handle handle;

  private final Ports inputPorts;
  private final Ports outputPorts;

  private Model(Handle handle) {
    this.handle = handle;
    try {
      Map<?, ?> description = (Map<?, ?>) Json.parse(inspect());
      inputPorts = handle.use(model -> new Ports(model, false, description));
      outputPorts = handle.use(model -> new Ports(model, true, description));
    } catch (RuntimeException | Error failure) {
      handle.close();
      throw failure;
    }
  }

  /** As {@link #load(Path, int)}, with all available cores. */
  public static Model load(Path file) {
    return load(file, 0);
  }

  /**
   * Loads a library from {@code stickle compile}, or a jar from {@code --EmitJNI}.
   *
   * @param threads how many work on one call, the caller's included, or 0 for all available cores;
   *     1 gives the most throughput under many callers
   */
  public static Model load(Path file, int threads) {
    return new Model(LibraryFile.load(file, threads));
  }

  /** Loads a library that is a resource, as {@link Class#getResource} finds it. */
  public static Model load(URL library, int threads) {
    Objects.requireNonNull(library, "the library's URL is null, as for a missing resource");
    return new Model(LibraryFile.load(library, threads));
  }

  /** The inputs, in the model's order. */
  public List<TensorInfo> inputs() {
    return inputPorts.tensors;
  }

  /** The outputs, in the model's order. */
  public List<TensorInfo> outputs() {
    return outputPorts.tensors;
  }

  /** What {@code stickle inspect --json} prints. */
  public String inspect() {
    return Bridge.decode(handle.use(Bridge::describe));
  }

  /** Runs the model on a tensor for each input's name. If it has state, that starts as zeros. */
  public Outputs run(Map<String, Tensor> inputs) {
    return run(inputs, Collections.emptyMap());
  }

  /**
   * Runs the model, and has the outputs that {@code buffers} names written straight into those.
   *
   * @param buffers direct buffers in the machine's byte order. Each is filled from its position on,
   *     which does not move, and may be longer than needed
   */
  public Outputs run(Map<String, Tensor> inputs, Map<String, ByteBuffer> buffers) {
    Call call = prepare(inputs, buffers);
    handle.perform(model -> call.run(model, 0));
    return collect(call);
  }

  Call prepare(Map<String, Tensor> inputs, Map<String, ByteBuffer> buffers) {
    Call call = new Call(inputPorts.partCount, outputPorts.partCount, /* isInterruptible= */ true);
    if (inputs.size() > inputPorts.tensors.size()) {
      inputs.keySet().forEach(inputPorts::positionOf);
    }
    for (TensorInfo input : inputPorts.tensors) {
      Tensor tensor = inputs.get(input.name());
      if (tensor == null) {
        inputs.keySet().forEach(inputPorts::positionOf);
        throw badInput("input '" + input.name() + "' is missing");
      }
      passInput(call, input, tensor);
    }
    buffers.forEach((name, buffer) -> passBuffer(call, name, buffer));
    return call;
  }

  private static void passInput(Call call, TensorInfo input, Tensor tensor) {
    if (tensor.type() != input.type()) {
      throw badInput(
          "input '" + input.name() + "' has type " + tensor.type() + ", but the model expects "
              + input.type());
    }
    if (tensor.type() == ElementType.STRING) {
      Strings.write(tensor, call, input);
    } else {
      tensor.passTo(call, input.part);
    }
  }

  private void passBuffer(Call call, String name, ByteBuffer buffer) {
    TensorInfo output = outputPorts.tensors.get(outputPorts.positionOf(name));
    if (output.type() == ElementType.STRING) {
      throw badInput("output '" + name + "' holds strings, which go into no buffer");
    }
    if (buffer == null || !buffer.isDirect() || buffer.isReadOnly()) {
      throw badInput("output '" + name + "' needs a buffer that is direct and writable");
    }
    if (!Tensor.hasOrderFor(output.type(), buffer)) {
      throw badInput("the buffer for output '" + name + "' needs order(ByteOrder.nativeOrder())");
    }
    call.setOutput(output.part, buffer.slice());
  }

  Outputs collect(Call call) {
    Outputs outputs = new Outputs(outputPorts, call);
    call.recycle();
    return outputs;
  }

  /** Starts a stream of calls, for a model that was compiled with {@code --state}. */
  public Session session() {
    return new Session(this, handle.use(Bridge::createSession));
  }

  /** Frees the working memory that finished calls have left for later ones. */
  public void trim() {
    handle.perform(Bridge::trim);
  }

  /**
   * Unloads the model. It does not wait: running calls finish, and the last of them unloads it.
   * Later calls, those of its sessions too, throw {@link IllegalStateException}.
   */
  @Override
  public void close() {
    handle.close();
  }
}
