package stickle;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import stickle.internal.Bridge;
import stickle.internal.Call;
import stickle.internal.Handle;

/**
 * The state of one stream of calls, from {@link Model#session}. Any number of sessions may run at
 * once, but each serves one thread at a time: a second gets a {@link StickleException}. A method
 * that fails leaves the state as it was, unless only the JVM's heap had no room for the outputs.
 */
public final class Session implements AutoCloseable {
  private final Model model;
  private final Handle handle;

  Session(Model model, long address) {
    this.model = model;
    handle = new Handle("session", address, Bridge::releaseSession);
  }

  /** As {@link Model#run(Map)}, from the state that the last call left. */
  public Outputs run(Map<String, Tensor> inputs) {
    return run(inputs, Collections.emptyMap());
  }

  /** As {@link Model#run(Map, Map)}, from the state that the last call left. */
  public Outputs run(Map<String, Tensor> inputs, Map<String, ByteBuffer> buffers) {
    Call call = model.prepare(inputs, buffers);
    model.handle.perform(library -> handle.perform(session -> call.run(library, session)));
    return model.collect(call);
  }

  /** Makes it a new session again, and frees the memory of its state. */
  public void reset() {
    model.handle.perform(library -> handle.perform(Bridge::resetSession));
  }

  /** Makes a session that goes on from the same state by itself. */
  public Session copy() {
    return new Session(model, model.handle.use(library -> handle.use(Bridge::copySession)));
  }

  /** The state, as bytes that every later release can restore, in any language. */
  public byte[] save() {
    return model.handle.use(library -> handle.use(Bridge::saveSession));
  }

  /** Takes up a saved state. Another model's bytes, or damaged ones, are refused. */
  public void restore(byte[] saved) {
    Objects.requireNonNull(saved, "the saved session is null");
    model.handle.perform(
        library -> handle.perform(session -> Bridge.restoreSession(session, saved)));
  }

  /** Frees the state, once a running call has finished. Closing the model does not do so. */
  @Override
  public void close() {
    handle.close();
  }
}
