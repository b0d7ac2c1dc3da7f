// ONNX's element types. They say what the IR's types leave out: signedness, and the true width of
// the integers that are narrower than a byte.
#pragma once

#include "Mlir.h"

namespace stickle::onnx {

class DType {
public:
  /// ONNX's codes, and two types that take on the type of whatever they are combined with.
  enum Code {
    Literal = -2, ///< A real number written in the importer, or read from an attribute.
    Index = -1,   ///< A size, a position or a whole number written in the importer.
    Float32 = 1,
    UInt8,
    Int8,
    UInt16,
    Int16,
    Int32,
    Int64,
    String, ///< See Strings.h.
    Bool,
    Float16,
    Float64,
    UInt32,
    UInt64,
    BFloat16 = 16,
    Float8E4M3FN,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    UInt4,
    Int4,
    Float4E2M1,
    Float8E8M0,
    UInt2,
    Int2,
    Float6E2M3,
    Float6E3M2,
  };

  DType(Code code = Index) : code(code) {}
  /// Refuses complex numbers and unknown codes.
  static DType fromOnnx(int64_t code);
  /// ONNX's type for an element type of the IR. Integers are taken to be signed.
  static DType of(Type type);
  /// The narrowest integers that have so many bits.
  static DType integer(unsigned bits, bool isUnsigned);
  bool operator==(const DType &) const = default;

  /// NumPy's name.
  StringRef name() const;
  unsigned bits() const;
  bool isFloat() const;
  bool isSigned() const;
  bool isUnsigned() const;
  bool isInteger() const { return isSigned() || isUnsigned(); }
  bool isBool() const { return code == Bool; }
  /// The type in which arithmetic is done: float32 for the narrower floats.
  DType promoted() const { return isFloat() && bits() < 32 ? Float32 : code; }
  /// The type of a tensor that holds such numbers.
  DType stored() const { return code == Literal ? Float32 : code == Index ? Int64 : code; }
  Type type() const;

private:
  Code code;
};

/// Where operators put their ops. It is implicit so that formulas can be written as `a * x + b`.
ImplicitLocOpBuilder &builder();

/// Makes a builder the current thread's, with its predecessor's listener, for as long as this
/// lives.
class BuilderScope {
public:
  explicit BuilderScope(ImplicitLocOpBuilder &builder);
  BuilderScope(const BuilderScope &) = delete;
  ~BuilderScope();

private:
  ImplicitLocOpBuilder *outer;
};

} // namespace stickle::onnx
