package stickle.internal;

import java.io.IOException;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import stickle.StickleException;
import stickle.StickleException.Status;

/**
 * The C API, through runtime/jni/Bridge.cpp. Models and sessions are addresses that a {@link
 * Handle} guards. Text travels as UTF-8, since JNI's strings have an encoding of their own.
 */
public final class Bridge {
  private static volatile boolean isLinked;

  private Bridge() {}

  /** Comes before any native method. Unlike a static initializer, it can fail more than once. */
  static void link() {
    if (!isLinked) {
      linkOnce();
    }
  }

  private static synchronized void linkOnce() {
    if (isLinked) {
      return;
    }
    String name = "/META-INF/stickle/bridge-" + Architecture.host().tripleName + ".so";
    URL bridge = Bridge.class.getResource(name);
    if (bridge == null) {
      throw new StickleException(Status.LIBRARY, "the class path lacks Stickle's file " + name);
    }
    // With a copy of its own, each class loader can link it.
    try (UnpackedLibrary copy = UnpackedLibrary.from(bridge)) {
      System.load(copy.path.toString());
    } catch (IOException | UnsatisfiedLinkError problem) {
      throw new StickleException(
          Status.LIBRARY,
          "cannot load Stickle's native code: " + problem + "; " + UnpackedLibrary.ADVICE);
    }
    isLinked = true;
  }

  /** Called from native code, with a stickle_status. */
  private static Throwable failure(int status, byte[] message) {
    Status[] known = Status.values();
    return new StickleException(
        status <= known.length ? known[status - 1] : Status.LIBRARY, decode(message));
  }

  /** Called from native code, during a long call. */
  private static boolean isInterrupted() {
    return Thread.currentThread().isInterrupted();
  }

  /** Null gives null. */
  public static String decode(byte[] text) {
    return text == null ? null : new String(text, StandardCharsets.UTF_8);
  }

  /** Where a direct buffer starts, or 0 for any other. */
  public static long addressOf(ByteBuffer buffer) {
    if (!buffer.isDirect()) {
      return 0;
    }
    link();
    return address(buffer);
  }

  private static native long address(ByteBuffer buffer);

  static native long load(byte[] path, int threads);

  public static native void trim(long model);

  static native void release(long model);

  /** Has one model released once the JVM has collected this class's loader. */
  public static native void releaseWithClassLoader(long model);

  public static native byte[] describe(long model);

  /** Null after the last one. */
  public static native byte[] tensorName(long model, boolean isOutput, int index);

  public static native int tensorType(long model, boolean isOutput, int index);

  public static native long[] tensorShape(long model, boolean isOutput, int index);

  /** One of onnx-mlir's entry points; null after the last one. */
  public static native byte[] entryPoint(long model, int index);

  /** As onnx-mlir spells it. */
  public static native byte[] signature(long model, boolean isOutput);

  /** Takes the fields of a {@link Call}. Gives null, or the reason for a fallback. */
  static native byte[] run(
      long model,
      long session,
      long[] layout,
      Object[] storage,
      int count,
      int inputCount,
      boolean isInterruptible);

  public static native long createSession(long model);

  public static native long copySession(long session);

  public static native void resetSession(long session);

  public static native byte[] saveSession(long session);

  public static native void restoreSession(long session, byte[] saved);

  public static native void releaseSession(long session);
}
