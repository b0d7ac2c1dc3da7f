#include "nnpa/offload/OffloadMatch.h"

#include "ir/Generics.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/Endian.h"

namespace stickle::nnpa {
namespace {

/// Looks past the ops that only repeat or move numbers.
Value sourceOfNumbers(Value value) {
  auto keepsNumbers = [](Operation *op) {
    auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
    return generic ? nn::isCopy(generic) : isa_and_nonnull<nn::ReshapeOp, linalg::FillOp>(op);
  };
  while (keepsNumbers(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

OffloadMatch matchGeneric(linalg::GenericOp op, const OffloadOptions &options,
                          nn::ConstantAnalysis &constants) {
  if (op.getNumResults() != 1 || !nn::resultMapOf(op).isProjectedPermutation(true) ||
      op.hasIndexSemantics() || !op.getBody()->getOps<tensor::ExtractOp>().empty())
    return OffloadMatch::refuse("it works with indices, which the accelerator cannot");
  if (nn::matchMultiplyAdd(op))
    return matchContraction(op, options, constants);
  if (!llvm::all_of(op.getBody()->getArgumentTypes(), llvm::IsaPred<FloatType>))
    return OffloadMatch::refuse("it works with integers or truth values", "computing it in floats");
  return op.getNumReductionLoops() > 0 ? matchReduction(op, options.level)
                                       : matchElementwise(op, options.level, constants);
}

OffloadMatch matchOp(Operation *op, const OffloadMatches &logSoftmaxes,
                     const OffloadOptions &options, nn::ConstantAnalysis &constants) {
  if (isa<nn::ForestOp>(op))
    return {.obstacle = "the accelerator cannot walk decision trees", .isHeavy = true};
  if (llvm::any_of(op->getOperands(), [](Value x) { return getElementTypeOrSelf(x).isF64(); }))
    return OffloadMatch::refuse("it works in float64, and the accelerator keeps 10 bits",
                                "exporting the model in float32");
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        return isa<TensorType>(type) && llvm::is_contained(cast<TensorType>(type).getShape(), 0);
      }))
    return OffloadMatch::refuse("one of its tensors is empty");
  if (logSoftmaxes.contains(op))
    return logSoftmaxes.lookup(op);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return matchGeneric(generic, options, constants);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return matchSoftmax(softmax, options.level);
  if (auto layer = dyn_cast<nn::RecurrentOp>(op))
    return matchRecurrent(layer, options.level);
  return OffloadMatch::refuse("the accelerator has no such operation");
}

} // namespace

OffloadMatches matchOffloads(ArrayRef<Operation *> group, const OffloadOptions &options,
                             nn::ConstantAnalysis &constants) {
  OffloadMatches matches, logSoftmaxes = matchLogSoftmaxes(group, options.level);
  for (Operation *op : group)
    matches[op] = matchOp(op, logSoftmaxes, options, constants);
  return matches;
}

std::optional<double> largestIfTiny(Value tensor) {
  Attribute constant;
  if (!matchPattern(sourceOfNumbers(tensor), m_Constant(&constant)))
    return std::nullopt;
  double largest = 0;
  auto isTiny = [&](double number) {
    largest = std::max(largest, std::abs(number));
    return largest == 0 || (largest < 1 && !isSafeConstant(largest));
  };
  if (auto dense = dyn_cast<DenseFPElementsAttr>(constant); dense && !dense.isSplat()) {
    for (const APFloat &number : dense)
      if (!isTiny(FloatAttr::getValueAsDouble(number)))
        return std::nullopt;
  } else if (auto resource = dyn_cast<DenseF32ResourceElementsAttr>(constant)) {
    for (ArrayRef<char> rest = resource.getData(); !rest.empty();
         rest = rest.drop_front(sizeof(float)))
      if (!isTiny(llvm::support::endian::read<float>(rest.data(), llvm::endianness::native)))
        return std::nullopt;
  }
  return largest > 0 ? std::optional(largest) : std::nullopt;
}

std::optional<double> numberIn(Value value) {
  value = sourceOfNumbers(value);
  APFloat real(0.0);
  if (matchPattern(value, m_ConstantFloat(&real)))
    return FloatAttr::getValueAsDouble(real);
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer)))
    return integer.signedRoundToDouble();
  return std::nullopt;
}

} // namespace stickle::nnpa
