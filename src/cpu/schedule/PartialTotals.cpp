// Gives a long reduction a kernel of its own, which reduces each part of it:
//
//   %y = reduce %x[i]   →   %parts[p] = reduce %x[p * length + i]
//                           %y = reduce %parts[p]
//
// With few results, the parts are what threads can share. Down the columns of a large matrix, a
// part is a band of rows, so that memory is read in its own order. Parts depend on the sizes alone,
// so the result is the same on any number of threads.
#include "cpu/schedule/Schedules.h"

#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

using linalg::GenericOp;

/// About as much work as a thread should be woken for.
constexpr int64_t kTermsPerPart = 16 << 10, kMinParts = 8;
/// A kernel runs this many results as one or two vectors.
constexpr int64_t kFewResults = 64;
/// The L1 holds this many rows whatever their distance, and no prefetcher follows so long a stride.
constexpr int64_t kBandRows = 8, kFarBytes = 1024;

struct Cut {
  /// Among the reduced loops. Those outside it also tell parts apart.
  size_t position;
  int64_t length;
};

/// Totals that are wider than their terms must each stand for more of them, to repay being stored.
int64_t wideningOf(GenericOp op) {
  auto bytesOf = [](Value tensor) {
    return int64_t(nn::storageBytes(getElementTypeOrSelf(tensor)));
  };
  int64_t total = bytesOf(op.getResult(0)), narrowest = total;
  for (Value input : op.getInputs())
    narrowest = std::min(narrowest, bytesOf(input));
  return total / narrowest;
}

std::optional<Cut> chooseCut(GenericOp op, const Tuning &tuning,
                             function_ref<bool()> runsDownRows) {
  Shape sizes = nn::loopSizesOf(op);
  SmallVector<unsigned> reduced = reducedLoopsOf(op);
  Size results = nn::product(nn::shapeOf(op.getResult(0))), terms = nn::product(sizes);
  if (reduced.empty() || terms == 0 || llvm::any_of(op.getIndexingMapsArray(), nn::hasWindow))
    return std::nullopt;
  if (reduced.size() == 1 && sizes[reduced[0]].estimate() >= 4 * kBandRows &&
      terms.estimate() > tuning.l2Bytes / int64_t(sizeof(float)) && runsDownRows())
    return Cut{0, kBandRows * wideningOf(op)};

  // Integers of unknown number are nearly always a few indices, whose range is checked.
  bool isLong = terms.estimate() >= kMinParts * kTermsPerPart ||
                (!terms.constant() && getElementTypeOrSelf(op.getResult(0)).isFloat());
  if (!isLong || results.constant().value_or(INT64_MAX) > kFewResults)
    return std::nullopt;
  int64_t length =
      std::max<int64_t>(kTermsPerPart / llvm::bit_ceil<uint64_t>(results.estimate()), 1);
  for (size_t position : llvm::reverse(llvm::seq(reduced.size()))) {
    std::optional<int64_t> size = sizes[reduced[position]].constant();
    if (!size || *size > length)
      return Cut{position, length};
    length /= *size;
  }
  return std::nullopt;
}

/// A copy of `op` whose results have leading axes that count the parts.
GenericOp reduceEachPart(ImplicitLocOpBuilder &builder, GenericOp op, const Cut &cut) {
  Shape sizes = nn::loopSizesOf(op);
  SmallVector<unsigned> reduced = reducedLoopsOf(op);
  unsigned partLoop = sizes.size();
  sizes.push_back(materialize(builder, sizes[reduced[cut.position]].ceilDiv(cut.length)));
  SmallVector<AffineMap> maps;
  SmallVector<Value> starts;
  SmallVector<Operation *> combiners = findCombiners(op);
  for (OpOperand &operand : op->getOpOperands()) {
    SmallVector<AffineExpr> indices;
    if (op.isDpsInit(&operand)) {
      for (unsigned loop : ArrayRef(reduced).take_front(cut.position))
        indices.push_back(builder.getAffineDimExpr(loop));
      indices.push_back(builder.getAffineDimExpr(partLoop));
    }
    llvm::append_range(indices, op.getMatchingIndexingMap(&operand).getResults());
    maps.push_back(AffineMap::get(sizes.size(), 0, indices, op.getContext()));
    if (op.isDpsInit(&operand)) {
      TypedAttr neutral = *arith::getNeutralElement(combiners[starts.size()]);
      starts.push_back(nn::fill(builder, nn::evaluate(maps.back(), sizes),
                                arith::ConstantOp::create(builder, neutral)));
    }
  }
  GenericOp parts = nn::createGeneric(builder, op.getInputs(), starts, maps);
  parts.getRegion().takeBody(op.getRegion());
  parts->setAttr(kPartsAttr, builder.getDenseI64ArrayAttr({reduced[cut.position], cut.length}));
  return parts;
}

/// Has `op`, whose body `parts` has taken, combine the results of that.
void combineParts(GenericOp op, GenericOp parts) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  AffineMap ofParts = nn::resultMapOf(parts);
  // The loops are now the axes of the first result of `parts`.
  AffineMap loopsFromAxes = inverseAndBroadcastProjectedPermutation(ofParts);
  unsigned leading = ofParts.getNumResults() - nn::resultMapOf(op).getNumResults();
  SmallVector<AffineMap> maps, resultMaps;
  for (OpResult result : parts.getResults()) {
    maps.push_back(parts.getIndexingMapMatchingResult(result).compose(loopsFromAxes));
    resultMaps.push_back(maps.back().getSliceMap(leading, maps.back().getNumResults() - leading));
  }
  maps.append(resultMaps);
  op.getInputsMutable().assign(parts.getResults());
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  SmallVector<Attribute> iterators;
  for (unsigned loop : llvm::seq(ofParts.getNumResults()))
    iterators.push_back(builder.getAttr<linalg::IteratorTypeAttr>(
        loop < leading ? utils::IteratorType::reduction : utils::IteratorType::parallel));
  op.setIteratorTypesAttr(builder.getArrayAttr(iterators));

  Block *body = builder.createBlock(&op.getRegion());
  for (Value operand : op->getOperands())
    body->addArgument(getElementTypeOrSelf(operand), op.getLoc());
  Values totals;
  for (auto [place, combiner] : llvm::enumerate(findCombiners(parts))) {
    Values operands{body->getArgument(op.getNumResults() + place), body->getArgument(place)};
    totals.push_back(VectorContext().apply(builder, *combiner, operands)->getResult(0));
  }
  linalg::YieldOp::create(builder, totals);
}

} // namespace

std::optional<FusedGroup> splitOffParts(const FusedGroup &group, const OpSet &inlined,
                                        KernelLibrary &library) {
  auto op = dyn_cast_if_present<GenericOp>(group.anchor);
  if (!op || findCombiners(op).empty() || !nn::resultMapOf(op).isProjectedPermutation())
    return std::nullopt;
  std::optional<Cut> cut = chooseCut(op, library.target.tuning, [&] {
    AccessAnalysis accesses(group, inlined, library);
    // The bands of a broadcast would take far more memory than its operands do.
    int64_t terms = nn::product(nn::loopSizesOf(op)).estimate();
    return !accesses.prefersLanesInReduction() && accesses.reducesAcross(kFarBytes, terms / 2);
  });
  if (!cut)
    return std::nullopt;
  // What the group reads may not be there before its root.
  ImplicitLocOpBuilder builder(op.getLoc(), group.root);
  GenericOp parts = reduceEachPart(builder, op, *cut);
  combineParts(op, parts);
  return FusedGroup{parts, {parts}, parts};
}

} // namespace stickle::cpu
