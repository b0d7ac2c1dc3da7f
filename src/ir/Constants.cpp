#include "ir/Constants.h"

#include "ir/PureCalls.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Transforms/RegionUtils.h"

namespace stickle::nn {

Value splatConstant(ImplicitLocOpBuilder &builder, Type type, TypedAttr scalar) {
  auto shaped = dyn_cast<ShapedType>(type);
  return arith::ConstantOp::create(
      builder, shaped ? TypedAttr(DenseElementsAttr::get(shaped, scalar)) : scalar);
}

Value constantFromBytes(ImplicitLocOpBuilder &builder, RankedTensorType type, ArrayRef<char> bytes,
                        std::shared_ptr<const void> owner) {
  constexpr int64_t kMaxCopiedElements = 64;
  Type element = type.getElementType();
  if (type.getNumElements() > kMaxCopiedElements) {
    auto release = [owner = std::move(owner)](void *, size_t, size_t) {};
    AsmResourceBlob blob(bytes, /*dataAlignment=*/1, std::move(release), /*dataIsMutable=*/false);
    // Left to make a name unique, MLIR would try every number that is already taken.
    static std::atomic<unsigned> count;
    std::string name = "weights_" + std::to_string(count++);
    return arith::ConstantOp::create(builder,
                                     DenseResourceElementsAttr::get(type, name, std::move(blob)));
  }
  unsigned width = storageBytes(element);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  SmallVector<Attribute> elements;
  for (int64_t position : llvm::seq(type.getNumElements())) {
    APInt stored(8 * width, 0);
    llvm::LoadIntFromMemory(stored, reinterpret_cast<const uint8_t *>(&bytes[position * width]),
                            width);
    if (auto real = dyn_cast<FloatType>(element))
      elements.push_back(
          FloatAttr::get(real, APFloat(real.getFloatSemantics(), stored.trunc(bits))));
    else
      elements.push_back(IntegerAttr::get(element, stored.trunc(bits)));
  }
  return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, elements));
}

bool ConstantAnalysis::isConstant(Value value) {
  Operation *root = value.getDefiningOp();
  if (!root)
    return false;
  // An explicit stack, because a graph can be deeper than the call stack.
  SmallVector<Operation *> pending{root};
  while (!pending.empty()) {
    Operation *op = pending.back();
    if (known.contains(op)) {
      pending.pop_back();
      continue;
    }
    SetVector<Value> inputs(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
    bool constant = (isMemoryEffectFree(op) || isPureCall(op)) && !isa<linalg::IndexOp>(op);
    SmallVector<Operation *> undecided;
    for (Value input : inputs) {
      Operation *producer = input.getDefiningOp();
      auto answer = known.find(producer);
      if (producer && answer == known.end())
        undecided.push_back(producer);
      else
        constant &= producer && answer->second;
    }
    if (constant && !undecided.empty())
      pending.append(undecided);
    else
      known[op] = constant;
  }
  return known.lookup(root);
}

} // namespace stickle::nn
