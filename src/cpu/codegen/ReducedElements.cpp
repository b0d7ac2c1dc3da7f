// Elements of reductions. Where lanes already run along the result, as in pooling over channels,
// each lane keeps its own total. Otherwise they run along the innermost reduction loop, and the
// lanes' totals are combined at the end.
#include "cpu/codegen/ElementEmitter.h"

#include "cpu/codegen/Blocking.h"
#include "ir/Constants.h"
#include "ir/Generics.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

namespace stickle::cpu {
namespace {

/// Independent chains of additions that it takes to hide their latency.
constexpr int64_t kChains = 4;
/// Windows of up to this many elements are unrolled.
constexpr int64_t kMaxUnrolledSteps = 9;

/// Whether the combiners only add, and some of them floats.
bool addFloats(ArrayRef<Operation *> combiners) {
  return llvm::all_of(combiners, llvm::IsaPred<arith::AddFOp, arith::AddIOp>) &&
         llvm::any_of(combiners, llvm::IsaPred<arith::AddFOp>);
}

/// Folds a vector in halves. LLVM would take a floating-point maximum one lane at a time.
Value combineLanes(ImplicitLocOpBuilder &builder, Operation &combiner, Value totals) {
  for (int64_t half = cast<VectorType>(totals.getType()).getNumElements() / 2; half > 0;
       half /= 2) {
    auto part = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(builder, totals, totals,
                                       llvm::to_vector(llvm::seq(first, first + half)));
    };
    Operation *folded = VectorContext().apply(builder, combiner, {part(0), part(half)});
    totals = folded->getResult(0);
    totals.setType(folded->getOperand(0).getType());
  }
  return vector::ExtractOp::create(builder, totals, 0);
}

/// The map of the input that the reduction walks through: the first of the highest rank.
AffineMap mainInputMap(linalg::GenericOp op) {
  return *llvm::max_element(op.getIndexingMapsArray(), [](AffineMap a, AffineMap b) {
    return nn::loopsOf(a).size() < nn::loopsOf(b).size();
  });
}

/// Lets a sum of products round once per step, as the register tile does.
void allowFusedMultiplyAdd(Value total) {
  auto sum = total.getDefiningOp<arith::AddFOp>();
  for (Value term : sum ? ValueRange(sum->getOperands()) : ValueRange()) {
    if (auto product = term.getDefiningOp<arith::MulFOp>()) {
      sum.setFastmath(sum.getFastmath() | arith::FastMathFlags::contract);
      product.setFastmath(product.getFastmath() | arith::FastMathFlags::contract);
    }
  }
}

} // namespace

SmallVector<Operation *> findCombiners(linalg::GenericOp op) {
  SmallVector<Operation *> combiners;
  for (auto [accumulator, next] :
       llvm::zip_equal(op.getRegionOutputArgs(), op.getBody()->getTerminator()->getOperands())) {
    Operation *last = next.getDefiningOp();
    if (!accumulator.hasOneUse() || *accumulator.user_begin() != last || !next.hasOneUse() ||
        !arith::getNeutralElement(last) || isa<arith::MulFOp>(last))
      return {};
    combiners.push_back(last);
  }
  return combiners;
}

SmallVector<unsigned> reducedLoopsOf(linalg::GenericOp op) {
  return nn::dropUnitLoops(nn::reductionLoopsOf(nn::resultMapOf(op), mainInputMap(op)),
                           nn::loopSizesOf(op));
}

Values ElementEmitter::reduce(linalg::GenericOp op, Shape loops) {
  Shape sizes = nn::loopSizesOf(op);
  SmallVector<unsigned> reduced = reducedLoopsOf(op);
  if (auto parts = op->getAttrOfType<DenseI64ArrayAttr>(kPartsAttr)) {
    Size &size = sizes[parts[0]], begin = loops.back() * parts[1];
    if (trace)
      trace->partLength = Size::min(size - begin, parts[1]);
    int64_t unit = std::gcd(parts[1], kChains * kernel.lanes());
    size = size.mod(parts[1]) == 0 ? parts[1] : countFrom(builder, begin, size, parts[1], unit);
  }
  if (trace && !reduced.empty())
    trace->reduces = true;

  Values initial;
  for (OpOperand &init : op.getDpsInitsMutable())
    initial.push_back(at(init.get(), nn::evaluate(op.getMatchingIndexingMap(&init), loops)));
  bool lanesRunAlongResult =
      llvm::any_of(loops, [&](const Size &index) { return lanes.varies(index); });
  if (lanesRunAlongResult)
    for (Value &value : initial)
      value = lanes.broadcast(builder, value);
  ElementEmitter inner = lanesRunAlongResult ? *this : across({});

  SmallVector<Operation *> combiners = findCombiners(op);
  int64_t width = 1;
  if (!lanesRunAlongResult && !trace && mayVectorize && !reduced.empty() && !combiners.empty())
    width = chooseWidth(sizes[reduced.back()], kernel.lanes(), kChains);

  auto neutralElements = [&] {
    Values neutrals;
    for (auto [combiner, start] : llvm::zip_equal(combiners, initial)) {
      Type type = width > 1 ? VectorType::get(width, start.getType()) : start.getType();
      neutrals.push_back(nn::splatConstant(builder, type, *arith::getNeutralElement(combiner)));
    }
    return neutrals;
  };
  auto reduceBlock = [&](const LoopBlock &block) {
    Values totals = inner.reduceInOrder(op, loops, block, reduced, neutralElements(), width);
    if (width > 1)
      for (auto [total, combiner] : llvm::zip_equal(totals, combiners))
        total = combineLanes(builder, *combiner, total);
    return totals;
  };

  SumNest nest{sizes, reduced,
               nn::matchMultiplyAdd(op) ? SumNest::kProductsPerBlock : SumNest::kTermsPerBlock,
               width};
  if (!trace && addFloats(combiners) && nest.isLong())
    return nest.sumInBlocks(builder, initial, reduceBlock);
  if (width == 1)
    return inner.reduceInOrder(op, loops, LoopBlock::whole(sizes), reduced, initial, 1);
  Values totals = reduceBlock(LoopBlock::whole(sizes));
  for (auto [total, start, combiner] : llvm::zip_equal(totals, initial, combiners))
    total = VectorContext().apply(builder, *combiner, {start, total})->getResult(0);
  return totals;
}

Values ElementEmitter::addIteration(linalg::GenericOp op, ArrayRef<Size> loops,
                                    ValueRange accumulators) {
  Shape whole(loops);
  if (auto parts = op->getAttrOfType<DenseI64ArrayAttr>(kPartsAttr))
    whole[parts[0]] += loops.back() * parts[1];
  Values next = yielded(op, whole, accumulators);
  for (auto [value, accumulator] : llvm::zip_equal(next, accumulators)) {
    allowFusedMultiplyAdd(value);
    if (isa<VectorType>(accumulator.getType()))
      value = lanes.broadcast(builder, value);
  }
  return next;
}

Values ElementEmitter::reduceInOrder(linalg::GenericOp op, Shape &loops, const LoopBlock &block,
                                     ArrayRef<unsigned> remaining, ValueRange accumulators,
                                     int64_t innermostWidth) {
  if (remaining.empty())
    return addIteration(op, loops, accumulators);

  const Shape &sizes = block.counts;
  unsigned loop = remaining.front();
  const Size &begin = block.begins[loop];
  auto step = [&](ElementEmitter inner, const Size &index, ValueRange carried) {
    loops[loop] = index;
    return inner.reduceInOrder(op, loops, block, remaining.drop_front(), carried, innermostWidth);
  };
  if (remaining.size() == 1 && innermostWidth > 1)
    return buildVectorLoop(builder, begin, sizes[loop], innermostWidth, accumulators,
                           [&](const VectorContext &along, ValueRange carried) {
                             Values next = step(across(along), along.index(), carried);
                             if (Value mask = along.activeMask())
                               for (auto [value, before] : llvm::zip_equal(next, carried))
                                 value = arith::SelectOp::create(builder, mask, value, before);
                             return next;
                           });

  if (sizes[loop] == 1)
    return step(*this, begin, accumulators);
  Size steps = nn::product(llvm::map_to_vector(remaining, [&](unsigned at) { return sizes[at]; }));
  if (!trace && innermostWidth == 1 && sizes[loop].constant() && steps.constant() &&
      steps.estimate() <= kMaxUnrolledSteps && steps != 0) {
    Values carried = accumulators;
    for (int64_t index : llvm::seq(sizes[loop].estimate()))
      carried = step(*this, begin + index, carried);
    return carried;
  }
  return buildLoop(builder, begin, begin + sizes[loop], 1, accumulators,
                   [&](Value counter, ValueRange carried) {
                     ElementEmitter inner = *this;
                     inner.reductionCounter = counter;
                     return step(inner, Size::symbol(counter), carried);
                   });
}

} // namespace stickle::cpu
