package com.ibm.onnxmlir;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import stickle.StickleException;
import stickle.internal.Call;

/**
 * An input or output of {@link OMModel}. Its data, type and shape are set one by one, and
 * a call checks that they agree. Asking for data of another type throws {@link
 * NumberFormatException}, which onnx-mlir's clients expect.
 */
public class OMTensor {
  public static final int ONNX_TYPE_UNDEFINED = 0;
  public static final int ONNX_TYPE_FLOAT = 1;
  public static final int ONNX_TYPE_UINT8 = 2;
  public static final int ONNX_TYPE_INT8 = 3;
  public static final int ONNX_TYPE_UINT16 = 4;
  public static final int ONNX_TYPE_INT16 = 5;
  public static final int ONNX_TYPE_INT32 = 6;
  public static final int ONNX_TYPE_INT64 = 7;
  public static final int ONNX_TYPE_STRING = 8;
  public static final int ONNX_TYPE_BOOL = 9;
  public static final int ONNX_TYPE_FLOAT16 = 10;
  public static final int ONNX_TYPE_DOUBLE = 11;
  public static final int ONNX_TYPE_UINT32 = 12;
  public static final int ONNX_TYPE_UINT64 = 13;
  public static final int ONNX_TYPE_COMPLEX64 = 14;
  public static final int ONNX_TYPE_COMPLEX128 = 15;
  public static final int ONNX_TYPE_BFLOAT16 = 16;
  public static final int ONNX_TYPE_FLOAT8E4M3FN = 17;
  public static final int ONNX_TYPE_FLOAT8E4M3FNUZ = 18;
  public static final int ONNX_TYPE_FLOAT8E5M2 = 19;
  public static final int ONNX_TYPE_FLOAT8E5M2FNUZ = 20;
  public static final int LAST_ONNX_TYPE = ONNX_TYPE_FLOAT8E5M2FNUZ;

  /** The bytes of one element, by type. */
  public static final int[] ONNX_TYPE_SIZE = {
    0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2, 1, 1, 1, 1
  };

  /** The name of each type. */
  public static final String[] ONNX_TYPE_NAME = {
    "UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL",
    "FLOAT16", "DOUBLE", "UINT32", "UINT64", "COMPLEX64", "COMPLEX128", "BFLOAT16", "FLOAT8E4M3FN",
    "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"
  };

  private byte[] data;
  private int type;
  private long[] shape;
  private long[] strides;

  private OMTensor(long[] shape) {
    this.shape = shape.clone();
    strides = denseStrides();
  }

  /** One of a finished call's outputs. */
  OMTensor(Call call, int index) {
    this(call.outputShape(index));
    type = call.outputType(index);
    data = call.outputData(index).array();
  }

  /** Copies the data, whose type is BOOL or else INT8. */
  public OMTensor(byte[] data, long[] shape, boolean isBool) {
    this(shape);
    allocate(isBool ? ONNX_TYPE_BOOL : ONNX_TYPE_INT8, data.length).put(data);
  }

  /** Copies the data, whose type is INT8. */
  public OMTensor(byte[] data, long[] shape) {
    this(data, shape, false);
  }

  /** Copies the data, whose type is INT16. */
  public OMTensor(short[] data, long[] shape) {
    this(shape);
    setShortData(data);
  }

  /** Copies the data, whose type is INT32. */
  public OMTensor(int[] data, long[] shape) {
    this(shape);
    setIntData(data);
  }

  /** Copies the data, whose type is INT64. */
  public OMTensor(long[] data, long[] shape) {
    this(shape);
    setLongData(data);
  }

  /** Copies the data, whose type is FLOAT. */
  public OMTensor(float[] data, long[] shape) {
    this(shape);
    setFloatData(data);
  }

  /** Copies the data, whose type is DOUBLE. */
  public OMTensor(double[] data, long[] shape) {
    this(shape);
    setDoubleData(data);
  }

  /** A copy of the data, whose type must be BOOL. */
  public byte[] getBoolData() {
    expectType(ONNX_TYPE_BOOL);
    return data.clone();
  }

  /** Copies the data, and makes the type BOOL. */
  public void setBoolData(byte[] values) {
    allocate(ONNX_TYPE_BOOL, values.length).put(values);
  }

  /** A copy of the data, whose type must be INT8, UINT8, or another number in one byte. */
  public byte[] getByteData() {
    // Each type from here on takes one byte.
    if (type < ONNX_TYPE_FLOAT8E4M3FN) {
      expectType(ONNX_TYPE_INT8, ONNX_TYPE_UINT8);
    }
    return data.clone();
  }

  /** Copies the data, and makes the type INT8. */
  public void setByteData(byte[] values) {
    allocate(ONNX_TYPE_INT8, values.length).put(values);
  }

  /** A copy of the data, whose type must be INT16, UINT16, FLOAT16 or BFLOAT16. */
  public short[] getShortData() {
    expectType(ONNX_TYPE_INT16, ONNX_TYPE_UINT16, ONNX_TYPE_FLOAT16, ONNX_TYPE_BFLOAT16);
    short[] values = new short[data.length / Short.BYTES];
    view().asShortBuffer().get(values);
    return values;
  }

  /** Copies the data, and makes the type INT16. */
  public void setShortData(short[] values) {
    allocate(ONNX_TYPE_INT16, values.length).asShortBuffer().put(values);
  }

  /** A copy of the data, whose type must be INT32 or UINT32. */
  public int[] getIntData() {
    expectType(ONNX_TYPE_INT32, ONNX_TYPE_UINT32);
    int[] values = new int[data.length / Integer.BYTES];
    view().asIntBuffer().get(values);
    return values;
  }

  /** Copies the data, and makes the type INT32. */
  public void setIntData(int[] values) {
    allocate(ONNX_TYPE_INT32, values.length).asIntBuffer().put(values);
  }

  /** A copy of the data, whose type must be INT64 or UINT64. */
  public long[] getLongData() {
    expectType(ONNX_TYPE_INT64, ONNX_TYPE_UINT64);
    long[] values = new long[data.length / Long.BYTES];
    view().asLongBuffer().get(values);
    return values;
  }

  /** Copies the data, and makes the type INT64. */
  public void setLongData(long[] values) {
    allocate(ONNX_TYPE_INT64, values.length).asLongBuffer().put(values);
  }

  /** A copy of the data, whose type must be FLOAT. */
  public float[] getFloatData() {
    expectType(ONNX_TYPE_FLOAT);
    float[] values = new float[data.length / Float.BYTES];
    view().asFloatBuffer().get(values);
    return values;
  }

  /** Copies the data, and makes the type FLOAT. */
  public void setFloatData(float[] values) {
    allocate(ONNX_TYPE_FLOAT, values.length).asFloatBuffer().put(values);
  }

  /** A copy of the data, whose type must be DOUBLE. */
  public double[] getDoubleData() {
    expectType(ONNX_TYPE_DOUBLE);
    double[] values = new double[data.length / Double.BYTES];
    view().asDoubleBuffer().get(values);
    return values;
  }

  /** Copies the data, and makes the type DOUBLE. */
  public void setDoubleData(double[] values) {
    allocate(ONNX_TYPE_DOUBLE, values.length).asDoubleBuffer().put(values);
  }

  /** The sizes. */
  public long[] getShape() {
    return shape;
  }

  /** Sets as many sizes as there were, and dense strides for them. */
  public void setShape(long[] shape) {
    this.shape = copyOfRank(shape);
    strides = denseStrides();
  }

  /** The strides, in elements. */
  public long[] getStrides() {
    return strides;
  }

  /** Sets the strides. A call takes only dense ones. */
  public void setStrides(long[] strides) {
    this.strides = copyOfRank(strides);
  }

  /** One of the {@code ONNX_TYPE_} numbers. */
  public int getDataType() {
    return type;
  }

  /** Takes the same bytes for another type, such as UINT8 for INT8. */
  public void setDataType(int type) {
    if (type < 0 || type > LAST_ONNX_TYPE) {
      throw new IllegalArgumentException("there is no element type " + type);
    }
    this.type = type;
  }

  /** The size of the data in bytes. */
  public long getBufferSize() {
    return data.length;
  }

  /** The number of sizes. */
  public long getRank() {
    return shape.length;
  }

  /** The product of the sizes. */
  public long getNumElems() {
    return Arrays.stream(shape).reduce(1, (product, size) -> product * size);
  }

  boolean isDense() {
    long[] dense = denseStrides();
    for (int axis = 0; axis < shape.length; ++axis) {
      if (shape[axis] > 1 && strides[axis] != dense[axis]) {
        return getNumElems() == 0;
      }
    }
    return true;
  }

  void passTo(Call call, int index) {
    // The model itself refuses only data that is too short.
    long bytes = type > 0 && type <= LAST_ONNX_TYPE ? getNumElems() * ONNX_TYPE_SIZE[type] : 0;
    if (bytes > 0 && data.length > bytes) {
      throw new StickleException(
          StickleException.Status.INPUT,
          "input " + index + " has " + data.length + " bytes, but its shape holds " + bytes);
    }
    call.setInput(index, type, shape, view(), 0);
  }

  private long[] denseStrides() {
    long[] dense = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; stride *= shape[axis--]) {
      dense[axis] = stride;
    }
    return dense;
  }

  private long[] copyOfRank(long[] values) {
    if (values.length != shape.length) {
      throw new IllegalArgumentException(
          "got " + values.length + " values for a tensor of rank " + shape.length);
    }
    return values.clone();
  }

  private ByteBuffer allocate(int newType, int count) {
    data = new byte[Math.multiplyExact(count, ONNX_TYPE_SIZE[newType])];
    type = newType;
    return view();
  }

  private ByteBuffer view() {
    return ByteBuffer.wrap(data).order(ByteOrder.nativeOrder());
  }

  private void expectType(int... allowed) {
    for (int candidate : allowed) {
      if (candidate == type) {
        return;
      }
    }
    String name = type <= LAST_ONNX_TYPE ? ONNX_TYPE_NAME[type] : String.valueOf(type);
    throw new NumberFormatException(
        "the tensor has type " + name + ", not " + ONNX_TYPE_NAME[allowed[0]]);
  }
}
