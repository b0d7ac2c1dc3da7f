#include "import/onnx/values/Bits.h"

#include "import/onnx/values/Iteration.h"
#include "ir/NarrowWeights.h"

namespace stickle::onnx {

Tensor unpackBits(const Tensor &bytes, int64_t bits, bool isUnsigned) {
  Tensor flat = bytes.flatten();
  int64_t perByte = 8 / bits;
  if (perByte == 1)
    return flat.to(DType::integer(bits, isUnsigned));
  Tensor numbers = generate(flat.dim(0) * perByte, [&](Scalars at) {
    Scalar byte = flat.at(at[0] / perByte).to(DType::Int32);
    Scalar number = (byte >> (at[0] % perByte * bits).to(DType::Int32)) & ((1 << bits) - 1);
    if (!isUnsigned)
      number = number - (number >> (bits - 1) << bits);
    return Scalar(number.to(DType::Int8).value(), DType::integer(bits, isUnsigned));
  });
  if (auto op = numbers.value().getDefiningOp<linalg::GenericOp>())
    op->setAttr(nn::kUnpacksAttr, builder().getUnitAttr());
  return numbers;
}

} // namespace stickle::onnx
