package stickle.internal;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** The tensors of one call, as the C API has them. They are numbered together, inputs first. */
public final class Call {
  public static final int MAX_RANK = 16;

  /** The fields of a stickle_tensor, and its length, in longs. */
  private static final int DATA = 0, BYTES = 1, TYPE = 2, RANK = 3, SHAPE = 4;

  private static final int LENGTH = SHAPE + MAX_RANK;

  /** The layout of a thread's last call. It is still in the CPU's cache, unlike a new one. */
  private static final ThreadLocal<long[]> SPARE_LAYOUT = new ThreadLocal<>();

  /** A stickle_tensor for each tensor, and then the count of saturated values. */
  private final long[] layout;
  /** The bytes of each tensor without an address. For the others, what keeps their memory. */
  private final Object[] storage;

  private final int inputCount;
  private final boolean isInterruptible;
  private String fallbackReason;

  public Call(int inputCount, int outputCount, boolean isInterruptible) {
    this.inputCount = inputCount;
    this.isInterruptible = isInterruptible;
    storage = new Object[inputCount + outputCount];
    layout = takeLayout(storage.length * LENGTH + 1);
    // Every input will be set, so only the rest must forget the last call.
    Arrays.fill(layout, inputCount * LENGTH, storage.length * LENGTH + 1, 0);
  }

  private static long[] takeLayout(int length) {
    long[] spare = SPARE_LAYOUT.get();
    if (spare == null || spare.length < length) {
      return new long[length];
    }
    // A map of inputs may itself run a model when it is read.
    SPARE_LAYOUT.set(null);
    return spare;
  }

  /** Leaves this call's memory to the thread's next one. Nothing of it may be read afterwards. */
  public void recycle() {
    SPARE_LAYOUT.set(layout);
  }

  /** Takes all of {@code buffer}, up to its capacity, and its {@link Bridge#addressOf}. */
  public void setInput(int index, int type, long[] shape, ByteBuffer buffer, long address) {
    touch(buffer);
    int start = index * LENGTH;
    layout[start + DATA] = address;
    layout[start + BYTES] = buffer.capacity();
    layout[start + TYPE] = type;
    // The model refuses a rank that is too high, without a look at the sizes.
    layout[start + RANK] = shape.length;
    // For so few sizes, a loop is faster than System.arraycopy.
    for (int axis = 0; axis < Math.min(shape.length, MAX_RANK); ++axis) {
      layout[start + SHAPE + axis] = shape[axis];
    }
    storage[index] = address == 0 ? toArray(buffer) : buffer;
  }

  /** Has an output written to all of a direct buffer, up to its capacity. */
  public void setOutput(int index, ByteBuffer buffer) {
    touch(buffer);
    // An empty mapping of a file has no address, which would ask for new memory.
    ByteBuffer target = buffer.capacity() == 0 ? ByteBuffer.allocateDirect(0) : buffer;
    int start = (inputCount + index) * LENGTH;
    layout[start + DATA] = Bridge.addressOf(target);
    layout[start + BYTES] = target.capacity();
    storage[inputCount + index] = target;
  }

  /** From Java 22 on, a buffer keeps its address after its arena is closed, but this throws. */
  private static void touch(ByteBuffer buffer) {
    if (buffer.limit() > 0) {
      buffer.get(0);
    }
  }

  private static byte[] toArray(ByteBuffer buffer) {
    if (buffer.hasArray() && buffer.array().length == buffer.capacity()) {
      return buffer.array();
    }
    byte[] bytes = new byte[buffer.capacity()];
    buffer.duplicate().get(bytes);
    return bytes;
  }

  /** {@code session} is 0 for none. */
  public void run(long model, long session) {
    byte[] reason =
        Bridge.run(model, session, layout, storage, storage.length, inputCount, isInterruptible);
    fallbackReason = Bridge.decode(reason);
  }

  public int outputType(int index) {
    return (int) layout[(inputCount + index) * LENGTH + TYPE];
  }

  public long[] outputShape(int index) {
    int start = (inputCount + index) * LENGTH;
    return Arrays.copyOfRange(layout, start + SHAPE, start + SHAPE + (int) layout[start + RANK]);
  }

  /** The caller's own buffer may be longer than the output. */
  public ByteBuffer outputData(int index) {
    Object data = storage[inputCount + index];
    return data instanceof byte[] ? ByteBuffer.wrap((byte[]) data) : (ByteBuffer) data;
  }

  public long saturated() {
    return layout[storage.length * LENGTH];
  }

  public String fallbackReason() {
    return fallbackReason;
  }
}
