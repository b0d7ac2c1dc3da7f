#include "ir/Generics.h"

namespace stickle::nn {

linalg::GenericOp createGeneric(ImplicitLocOpBuilder &builder, ValueRange inputs,
                                ValueRange destinations, ArrayRef<AffineMap> maps) {
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    iterators.push_back(maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                                          : utils::IteratorType::reduction);
  return linalg::GenericOp::create(builder, destinations.getTypes(), inputs, destinations, maps,
                                   iterators, [](OpBuilder &, Location, ValueRange) {});
}

AffineMap resultMapOf(linalg::GenericOp op) {
  return op.getMatchingIndexingMap(op.getDpsInitOperand(0));
}

void setOperand(linalg::GenericOp op, OpOperand &operand, Value tensor, AffineMap map) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[operand.getOperandNumber()] = map;
  op.setIndexingMapsAttr(OpBuilder(op).getAffineMapArrayAttr(maps));
  operand.set(tensor);
}

bool isCopy(linalg::GenericOp op) {
  return op.getNumDpsInputs() == 1 && op.getNumResults() == 1 && resultMapOf(op).isPermutation() &&
         isa<TensorType>(op.getInputs().front().getType()) &&
         op.getBody()->getTerminator()->getOperand(0) == op.getBody()->getArgument(0);
}

bool isReduction(linalg::GenericOp op) {
  return loopsOf(resultMapOf(op)).size() < op.getNumLoops();
}

bool hasWindow(AffineMap map) {
  return llvm::any_of(map.getResults(), llvm::IsaPred<AffineBinaryOpExpr>);
}

SmallVector<unsigned> loopsOf(AffineMap map) {
  SetVector<unsigned, SmallVector<unsigned>> loops;
  for (AffineExpr index : map.getResults())
    index.walk([&](AffineExpr part) {
      if (auto loop = dyn_cast<AffineDimExpr>(part))
        loops.insert(loop.getPosition());
    });
  return loops.takeVector();
}

SmallVector<unsigned> dropUnitLoops(SmallVector<unsigned> loops, ArrayRef<Size> loopSizes) {
  llvm::erase_if(loops, [&](unsigned loop) { return loopSizes[loop] == 1; });
  return loops;
}

SmallVector<unsigned> reductionLoopsOf(AffineMap result, AffineMap order) {
  SmallVector<unsigned> loops;
  for (unsigned loop : llvm::seq(result.getNumDims()))
    if (!order.isFunctionOfDim(loop))
      loops.push_back(loop);
  loops.append(loopsOf(order));
  llvm::erase_if(loops, [&](unsigned loop) { return result.isFunctionOfDim(loop); });
  return loops;
}

std::optional<std::array<Factor, 2>> matchMultiplyAdd(linalg::GenericOp op) {
  if (op.getNumResults() != 1)
    return std::nullopt;
  Operation *sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  Value accumulator = op.getRegionOutputArgs().front();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), accumulator))
    return std::nullopt;
  Operation *product = sum->getOperand(sum->getOperand(0) == accumulator).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(product))
    return std::nullopt;

  std::array<Factor, 2> factors;
  for (auto [factor, value] : llvm::zip_equal(factors, product->getOperands())) {
    auto conversion = value.getDefiningOp<CastOpInterface>();
    auto element = dyn_cast<BlockArgument>(conversion ? conversion->getOperand(0) : value);
    if (!element || element.getOwner() != op.getBody() || element == accumulator)
      return std::nullopt;
    factor = {op.getMatchingOpOperand(element), value};
    if (!isa<TensorType>(factor.operand->get().getType()))
      return std::nullopt;
  }
  if (factors[0].operand == factors[1].operand)
    return std::nullopt;
  return factors;
}

} // namespace stickle::nn
