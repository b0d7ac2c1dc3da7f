// Cast and its relatives.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

/// Float8E8M0 is a float32's exponent field, so rounding is a carry into that field.
Scalar toPowerOfTwo(const Scalar &number, StringRef rounding, bool saturate) {
  Scalar single = number.to(DType::Float32);
  Scalar bits = single.bitcast(DType::Int32) & 0x7fff'ffff;
  Scalar carry = rounding == "up" ? 0x7f'ffff : rounding == "nearest" ? 0x40'0000 : 0;
  // The smallest power, 2^-127, is a denormal float32 whose exponent field is 0.
  Scalar exponent = select(bits <= 0x40'0000, 0, (min(bits, 0x7f80'0000) + carry) >> 23);
  exponent = saturate ? min(exponent, 0xfe) : select(bits < 0x40'0000, 0xff, exponent);
  return select(isNaN(single), 0xff, exponent).to(DType::UInt8).bitcast(DType::Float8E8M0);
}

Tensor convert(Node &node, DType dtype) {
  bool saturate = node.flag("saturate", true);
  StringRef rounding = node.choice("round_mode", {"up", "down", "nearest"});
  if (node[0].dtype() == dtype)
    return node[0];
  if (dtype == DType::String)
    return formatNumbers(node[0]);
  Tensor input = holdsStrings(node[0]) ? parseNumbers(node[0], dtype) : node[0];
  return map(input, [&](const Scalar &x) {
    if (dtype == DType::Float8E8M0)
      return toPowerOfTwo(x, rounding, saturate);
    return dtype.isFloat() ? toFloat(x, dtype, saturate) : x.to(dtype);
  });
}

/// The first Cast names its type as onnx.proto does.
Tensor castByName(Node &node) {
  constexpr StringRef kNames[] = {"",        "FLOAT",  "UINT8",  "INT8",   "UINT16",
                                  "INT16",   "INT32",  "INT64",  "STRING", "BOOL",
                                  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  return convert(node, DType::fromOnnx(llvm::find(kNames, node.choice("to", kNames)) - kNames));
}

Tensor bitCast(Node &node) {
  DType dtype = node.dtype("to");
  return map(node[0], [&](const Scalar &x) { return x.bitcast(dtype); });
}

} // namespace

const OperatorTable kConversionOperators = {
    {"BitCast", 26, bitCast},
    {"Cast", 1, castByName},
    {"Cast", 6, [](Node &node) { return convert(node, node.dtype("to")); }},
    {"CastLike", 15, [](Node &node) { return convert(node, node[1].dtype()); }},
};

} // namespace stickle::onnx
