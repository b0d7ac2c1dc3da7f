// Finds the contractions that do too little with each element to repay packing it for a
// micro-kernel: depthwise convolutions, those with few result channels in a group, and products of
// many rows with few weights.
#include "cpu/select/Selection.h"

#include "ir/Constants.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

#include <cfloat>

namespace stickle::cpu {
namespace {

/// Gathering a window costs about as much as two columns of the product.
constexpr int64_t kMaxWindowColumns = 16;
/// Storing a sum and loading it again costs about as much as four steps of depth.
constexpr int64_t kMaxShallowDepth = 32;
/// Weights that stay in the L1 need no blocking, if the rows fill many tiles.
constexpr int64_t kMinRows = 256;

bool isContiguousInColumns(const Contraction &product, const Contraction::Factor &factor) {
  SmallVector<unsigned> loops = product.walkedBy(factor.map);
  return !loops.empty() && loops.back() == product.column;
}

bool shareAnIndex(AffineMap map, unsigned first, unsigned second) {
  return llvm::any_of(map.getResults(), [&](AffineExpr index) {
    return index.isFunctionOfDim(first) && index.isFunctionOfDim(second);
  });
}

/// Empty if it pays off.
StringRef findObjection(const Contraction &product, const Tuning &tuning) {
  if (product.left.uses(product.column))
    return nn::hasWindow(product.left.map) && isContiguousInColumns(product, product.left)
               ? ""
               : "it is no depthwise convolution with its channels last";
  std::optional<int64_t> columns = product.columns().constant();
  std::optional<int64_t> depth = product.countOf(product.depth).constant();
  if (!product.left.element().isF32() || !product.accumulator().isF32())
    return "the data is not f32";
  if (!columns || !depth || *columns < kMinColumns)
    return "the depth or the columns are not fixed, or the columns are too few";
  int64_t maxWeights = tuning.residentWeightBytes() / int64_t(sizeof(float));
  if (product.slides)
    return *columns <= kMaxWindowColumns ||
                   (*depth <= kMaxShallowDepth && *depth * *columns <= maxWeights)
               ? ""
               : "it has enough channels to repay packing";
  if (nn::product(nn::shapeOf(product.right.tensor)).constant().value_or(INT64_MAX) > maxWeights)
    return "the weights may not fit the L1 cache";
  return product.countOf(product.rows).estimate() >= kMinRows ? "" : "it has too few rows";
}

/// The kernel runs its epilogue between its sums, so it cannot have the CPU flush denormal numbers.
/// Those among the weights, which would slow it most, are flushed in advance.
Value flushDenormals(ImplicitLocOpBuilder &builder, Value weights) {
  auto flush = [](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    nn::Expr weight(inner, elements[0]);
    return select(abs(weight) < double(FLT_MIN), 0, weight);
  };
  Value flushed = nn::map(builder, weights, builder.getF32Type(), flush);
  flushed.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  return flushed;
}

} // namespace

std::optional<Contraction> matchDirect(Contraction product, const Tuning &tuning,
                                       const Remarks &remarks) {
  auto suitsWeights = [&](const Contraction::Factor &factor) {
    return !nn::hasWindow(factor.map) && factor.uses(product.column);
  };
  if (!suitsWeights(product.right))
    std::swap(product.left, product.right);

  SmallVector<unsigned> loops = product.walkedBy(product.resultMap);
  loops.pop_back();
  while (!loops.empty() && product.right.uses(loops.back()))
    product.groups.insert(product.groups.begin(), loops.pop_back_val());
  if (!suitsWeights(product.right) || loops.empty())
    return remarks.missed("direct", "no rows of the result share their weights");

  AffineMap data = product.left.map;
  product.depth =
      nn::dropUnitLoops(nn::reductionLoopsOf(product.resultMap, data), product.loopSizes);
  auto *tap = llvm::find_if(product.depth,
                            [&](unsigned loop) { return shareAnIndex(data, loop, loops.back()); });
  product.slides = tap != product.depth.end();
  if (product.slides)
    std::rotate(tap, tap + 1, product.depth.end());
  do {
    product.rows.insert(product.rows.begin(), loops.pop_back_val());
  } while (!product.slides && !loops.empty() && !product.right.uses(loops.back()));
  product.batch = loops;

  if (StringRef objection = findObjection(product, tuning); !objection.empty())
    return remarks.missed("direct", objection);
  return product;
}

Value buildDirect(ImplicitLocOpBuilder &builder, Contraction product, bool areWeightsConstant,
                  const Target &target, const Remarks &remarks) {
  if (areWeightsConstant)
    moveInnermost(builder, product.right, builder.getAffineDimExpr(product.column));
  if (!isContiguousInColumns(product, product.right)) {
    remarks.missed("direct", "the weights are not contiguous along the result's last axis");
    return {};
  }
  remarks.chose("direct");
  if (areWeightsConstant && product.right.element().isF32() && target.has(Features::FlushDenormals))
    product.right.tensor = flushDenormals(builder, product.right.tensor);
  DirectOp::Properties properties = product.propertiesFor<DirectOp>(builder);
  properties.groups = builder.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(product.groups));
  properties.slides = product.slides ? builder.getUnitAttr() : nullptr;
  return DirectOp::create(builder, product.init.getType(),
                          {product.left.tensor, product.right.tensor, product.init}, properties);
}

} // namespace stickle::cpu
