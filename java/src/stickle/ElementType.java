package stickle;

import java.util.Locale;

/**
 * The types of a tensor's elements, in the order of ONNX's numbers for them. A bool is a byte that
 * holds 0 or 1. A type of fewer than eight bits takes one byte per element and uses its low bits.
 */
public enum ElementType {
  FLOAT32(4),
  UINT8(1),
  INT8(1),
  UINT16(2),
  INT16(2),
  INT32(4),
  INT64(8),
  STRING(0),
  BOOL(1),
  FLOAT16(2),
  FLOAT64(8),
  UINT32(4),
  UINT64(8),
  COMPLEX64(8),
  COMPLEX128(16),
  BFLOAT16(2),
  FLOAT8_E4M3FN(1),
  FLOAT8_E4M3FNUZ(1),
  FLOAT8_E5M2(1),
  FLOAT8_E5M2FNUZ(1),
  UINT4(1),
  INT4(1),
  FLOAT4_E2M1FN(1),
  FLOAT8_E8M0FNU(1),
  UINT2(1),
  INT2(1),
  FLOAT6_E2M3FN(1),
  FLOAT6_E3M2FN(1);

  private static final ElementType[] ALL = values();

  private final int bytes;

  ElementType(int bytes) {
    this.bytes = bytes;
  }

  static ElementType withCode(int code) {
    if (code > ALL.length) {
      throw new StickleException(
          StickleException.Status.LIBRARY,
          "the model uses element type " + code + ", which is new; upgrade Stickle");
    }
    return ALL[code - 1];
  }

  int code() {
    return ordinal() + 1;
  }

  /** The size of one element in a buffer; 0 for strings, which have none. */
  public int bytes() {
    return bytes;
  }

  /** The name that Stickle's messages use, such as {@code float32}. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
