package stickle;

import static stickle.StickleException.badInput;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import stickle.internal.Bridge;
import stickle.internal.Call;

/**
 * A dense row-major tensor. Its type and shape never change, and it needs no closing.
 *
 * <p>A model reads a tensor in a direct buffer where it lies, so one from {@link #allocate} or
 * {@link #wrap} can be filled again for each call. It must not change during a call. Other tensors
 * are copied. Sizes that do not fit the data give a {@link StickleException}.
 */
public final class Tensor {
  private static final int MAX_BYTES = Integer.MAX_VALUE - 8;

  private final ElementType type;
  private final long[] shape;
  /** Exactly the elements, or null for strings. Its position and limit never move. */
  private final ByteBuffer data;

  private final String[] strings;
  /** Found when a call first needs it. */
  private volatile long address;

  private Tensor(ElementType type, long[] shape, ByteBuffer data, String[] strings) {
    this.type = type;
    this.shape = shape;
    this.data = data;
    this.strings = strings;
  }

  /** Makes a tensor of zeros in a new direct buffer. */
  public static Tensor allocate(ElementType type, long... shape) {
    long[] sizes = shape.clone();
    return new Tensor(type, sizes, ByteBuffer.allocateDirect(countBytes(type, sizes)), null);
  }

  /**
   * Makes a tensor that shares the bytes of {@code buffer}, from its position on. Unless elements
   * are single bytes, the buffer's order must be {@link ByteOrder#nativeOrder}.
   */
  public static Tensor wrap(ElementType type, ByteBuffer buffer, long... shape) {
    if (!hasOrderFor(type, buffer)) {
      throw badInput("the buffer needs order(ByteOrder.nativeOrder())");
    }
    return over(type, buffer.slice(), shape.clone());
  }

  /** Copies {@code values} into a tensor of type float32. */
  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = onHeap(ElementType.FLOAT32, values.length, shape);
    tensor.buffer().asFloatBuffer().put(values);
    return tensor;
  }

  /** Copies {@code values} into a tensor of type float64. */
  public static Tensor of(double[] values, long... shape) {
    Tensor tensor = onHeap(ElementType.FLOAT64, values.length, shape);
    tensor.buffer().asDoubleBuffer().put(values);
    return tensor;
  }

  /** Copies {@code values} into a tensor of type int64. */
  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = onHeap(ElementType.INT64, values.length, shape);
    tensor.buffer().asLongBuffer().put(values);
    return tensor;
  }

  /** Copies {@code values} into a tensor of type int32. */
  public static Tensor of(int[] values, long... shape) {
    Tensor tensor = onHeap(ElementType.INT32, values.length, shape);
    tensor.buffer().asIntBuffer().put(values);
    return tensor;
  }

  /** Copies {@code values} into a tensor of type bool. */
  public static Tensor of(boolean[] values, long... shape) {
    Tensor tensor = onHeap(ElementType.BOOL, values.length, shape);
    for (int index = 0; index < values.length; ++index) {
      tensor.data.put(index, (byte) (values[index] ? 1 : 0));
    }
    return tensor;
  }

  /** Copies {@code values} into a tensor of strings. */
  public static Tensor of(String[] values, long... shape) {
    return new Tensor(ElementType.STRING, fit(values.length, shape), null, values.clone());
  }

  static boolean hasOrderFor(ElementType type, ByteBuffer buffer) {
    return type.bytes() <= 1 || buffer.order() == ByteOrder.nativeOrder();
  }

  /** Takes over {@code shape}, and {@code rest}, which must be a slice that nobody else holds. */
  static Tensor over(ElementType type, ByteBuffer rest, long[] shape) {
    int bytes = countBytes(type, shape);
    if (rest.capacity() < bytes) {
      throw badInput(
          "the buffer has " + rest.capacity() + " bytes left, but " + describe(type, shape)
              + " needs " + bytes);
    }
    rest.limit(bytes);
    return new Tensor(type, shape, rest.capacity() == bytes ? rest : rest.slice(), null);
  }

  private static Tensor onHeap(ElementType type, int length, long[] shape) {
    long[] sizes = fit(length, shape);
    return new Tensor(type, sizes, ByteBuffer.allocate(countBytes(type, sizes)), null);
  }

  /** A copy of {@code shape}, which must have {@code length} elements. */
  private static long[] fit(int length, long[] shape) {
    long[] sizes = shape.clone();
    if (countElements(sizes) != length) {
      throw badInput(length + " values do not make a tensor of shape " + Arrays.toString(sizes));
    }
    return sizes;
  }

  /** Any count that is too large for a buffer comes out as MAX_BYTES + 1. */
  private static long countElements(long[] shape) {
    long count = 1;
    for (long size : shape) {
      if (size < 0) {
        throw badInput("the shape " + Arrays.toString(shape) + " has a negative size");
      }
      count = Math.min(count * Math.min(size, MAX_BYTES + 1), MAX_BYTES + 1);
    }
    return count;
  }

  private static int countBytes(ElementType type, long[] shape) {
    if (type == ElementType.STRING) {
      throw badInput("strings have no buffer; Tensor.of takes an array of them");
    }
    long bytes = countElements(shape) * type.bytes();
    if (bytes > MAX_BYTES) {
      throw badInput(describe(type, shape) + " has more bytes than a Java buffer can hold");
    }
    return (int) bytes;
  }

  static String describe(ElementType type, long[] shape) {
    return type + Arrays.toString(shape);
  }

  void passTo(Call call, int index) {
    if (address == 0 && data.isDirect()) {
      address = Bridge.addressOf(data);
    }
    call.setInput(index, type.code(), shape, data, address);
  }

  /** The type of the elements. */
  public ElementType type() {
    return type;
  }

  /** A copy of the sizes. */
  public long[] shape() {
    return shape.clone();
  }

  /** A new view of the elements themselves, in the machine's byte order. Strings have none. */
  public ByteBuffer buffer() {
    if (data == null) {
      throw badInput("strings have no buffer; toStringArray gives them");
    }
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  /** Copies the elements of a tensor of type float32. */
  public float[] toFloatArray() {
    float[] values = new float[countAs(ElementType.FLOAT32)];
    buffer().asFloatBuffer().get(values);
    return values;
  }

  /** Copies the elements of a tensor of type float64. */
  public double[] toDoubleArray() {
    double[] values = new double[countAs(ElementType.FLOAT64)];
    buffer().asDoubleBuffer().get(values);
    return values;
  }

  /** Copies the elements of a tensor of type int64 or uint64. */
  public long[] toLongArray() {
    long[] values = new long[countAs(ElementType.INT64, ElementType.UINT64)];
    buffer().asLongBuffer().get(values);
    return values;
  }

  /** Copies the elements of a tensor of type int32 or uint32. */
  public int[] toIntArray() {
    int[] values = new int[countAs(ElementType.INT32, ElementType.UINT32)];
    buffer().asIntBuffer().get(values);
    return values;
  }

  /** Copies the elements of a tensor of type bool. */
  public boolean[] toBooleanArray() {
    boolean[] values = new boolean[countAs(ElementType.BOOL)];
    for (int index = 0; index < values.length; ++index) {
      values[index] = data.get(index) != 0;
    }
    return values;
  }

  /** Copies the elements of a tensor of strings. */
  public String[] toStringArray() {
    countAs(ElementType.STRING);
    return strings.clone();
  }

  /** The number of elements, which must have one of the types. */
  private int countAs(ElementType... wanted) {
    if (!Arrays.asList(wanted).contains(type)) {
      throw badInput("the tensor has type " + type + ", not " + wanted[0]);
    }
    return (int) countElements(shape);
  }

  /** The type and the shape, as in {@code float32[1, 64]}. */
  @Override
  public String toString() {
    return describe(type, shape);
  }
}
