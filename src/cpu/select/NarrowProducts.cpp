// Chooses the contractions that take 16-bit operands under `--precision 16bit`: those whose
// multiplications take long enough to repay measuring and rounding a factor in each call. Under
// `--precision f32` it considers only the products for which the model itself allows rounding.
#include "cpu/select/Passes.h"

#include "cpu/select/Selection.h"
#include "ir/NarrowWeights.h"

namespace stickle::cpu {
namespace {

/// Rounding an element of a row costs about as much as 16-bit products save in this many columns,
/// and rescaling a sum as much as they save in this much depth.
constexpr int64_t kMinColumnsToGain = 32, kMinDepthToGain = 32;
/// Rounding takes kernels of its own, which are not worth launching for fewer multiplications.
constexpr int64_t kMinProducts = 1 << 17;
/// In a deeper product, the errors of rounding would take up much of a row's length.
constexpr int64_t kMaxDepth = 1 << 24;

/// Where both factors are rounded in each call. The costs are estimates, in cycles of AVX2.
bool repaysRoundingBoth(double rows, double columns, double depth) {
  constexpr double kSavedPerProduct = 0.02;
  constexpr double kPerLeftElement = 0.5, kPerRightElement = 1, kPerLine = 40, kPerSum = 0.15;
  return rows * columns * depth * kSavedPerProduct >
         rows * (depth * kPerLeftElement + kPerLine) +
             columns * (depth * kPerRightElement + kPerLine) + rows * columns * kPerSum;
}

/// Whether it convolves so few channels that they are a picture's colours or a sound's samples.
/// Those are smooth, and the filters cancel most of each patch, so this one layer would lose as
/// much by rounding as all the others of a network.
bool convolvesRawSignal(const Contraction &gemm) {
  constexpr int64_t kMaxChannels = 4;
  SmallVector<unsigned> channels = gemm.depth;
  llvm::erase_if(channels, [&](unsigned loop) {
    return !gemm.left.map.getResultPosition(getAffineDimExpr(loop, gemm.left.map.getContext()));
  });
  return nn::hasWindow(gemm.left.map) && gemm.countOf(channels).estimate() <= kMaxChannels;
}

/// Empty if 16 bits gain.
StringRef findObjection(const Contraction &plain, const Contraction &gemm, bool hasWeights,
                        const Target &target) {
  if (!target.has(Features::Pmaddwd))
    return "this target multiplies 16-bit integers no faster than floats";
  std::optional<int64_t> depth = gemm.countOf(gemm.depth).constant();
  auto isInBoth = [&](unsigned loop) { return gemm.left.uses(loop) && gemm.right.uses(loop); };
  if (!depth || *depth > kMaxDepth)
    return "the length of its sums is not fixed, or is too great";
  if (!llvm::all_of(nn::dropUnitLoops(gemm.depth, gemm.loopSizes), isInBoth) ||
      nn::hasWindow(gemm.right.map))
    return "it is no matrix product or convolution";
  if (*depth < kMinDepthToGain)
    return "its sums are too short to repay rescaling them";
  int64_t columns = gemm.columns().estimate(), rows = gemm.countOf(gemm.rows).estimate();
  if (!hasWeights) {
    if (!gemm.columns().constant() && !gemm.countOf(gemm.rows).constant())
      return "its sizes are not fixed, and rounding both factors in each call repays only if they "
             "are large";
    return repaysRoundingBoth(rows, columns, *depth)
               ? ""
               : "it would take longer to round both factors in each call than is saved";
  }
  if (suitsWinograd(gemm, {}))
    return "Winograd's algorithm in f32 is faster";
  if (convolvesRawSignal(gemm))
    return "a first layer over raw pixels or samples would lose too many digits";
  // A convolution with a long stride skips most of what would be rounded.
  int64_t products = nn::product(gemm.loopSizes).estimate();
  int64_t uses =
      products / std::max<int64_t>(nn::product(nn::shapeOf(gemm.left.tensor)).estimate(), 1);
  if (std::min(columns, uses) < kMinColumnsToGain || matchDirect(plain, target.tuning, {}))
    return "it does too little with each element to repay rounding it";
  return products < kMinProducts ? "it is too small to gain" : "";
}

/// Empty if the weights can be widened to integers. They stay narrow either way.
StringRef findObjection(const NarrowFactor &weights, const Target &target) {
  if (!target.has(Features::Pmaddubsw))
    return "this target has no quick way to widen its weights to 16-bit integers";
  if (!weights.fields.getReal().isF32() ||
      (weights.zeroPoints && getElementTypeOrSelf(weights.zeroPoints).isFloat()))
    return "its quantized weights are no whole multiples of their scales";
  return "";
}

} // namespace

bool allowsRounding(ModuleOp module) {
  auto find = [](nn::DequantizeOp op) {
    return op->hasAttr(nn::kAllowsRoundingAttr) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(find).wasInterrupted();
}

LogicalResult narrowProducts(ModuleOp module, const Target &target, Precision precision,
                             const std::set<unsigned> &heldNodes, nn::NodeTable &nodes) {
  nn::ConstantAnalysis constants;
  SmallVector<std::pair<linalg::GenericOp, Value>> replacements;
  module.walk([&](linalg::GenericOp op) {
    if (op.getNumResults() != 1 || !getElementTypeOrSelf(op.getResult(0)).isF32() ||
        constants.isConstant(op.getResult(0)))
      return;
    std::optional<Contraction> plain = matchSumOfProducts(op, {});
    if (!plain)
      return;
    std::optional<Contraction> gemm = matchGemm(*plain, target, {});
    SmallVector<unsigned> ids = nn::nodeIdsAt(op.getLoc());
    bool hasWeights = gemm && constants.isConstant(gemm->right.tensor) && suitsPacking(*gemm);
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    std::optional<NarrowFactor> narrow =
        hasWeights ? matchNarrowFactor(builder, *gemm, {}) : std::nullopt;
    bool isQuantized = narrow && narrow->fields;
    if (precision != Precision::SixteenBit && !(isQuantized && narrow->allowsRounding))
      return;
    StringRef objection;
    if (llvm::any_of(ids, [&](unsigned id) { return heldNodes.contains(id); }))
      objection = "the placement file holds it at f32";
    else if (!gemm)
      objection = "it does too little with each element to repay rounding it";
    else if (!gemm->left.element().isFloat() || !gemm->right.element().isFloat())
      objection = "a factor holds integers";
    else
      objection = findObjection(*plain, *gemm, hasWeights, target);
    if (objection.empty() && isQuantized)
      objection = findObjection(*narrow, target);

    // A node of several products, such as a recurrent layer, counts as 16-bit if any of them is.
    for (unsigned id : ids)
      if (auto node = nodes.find(id); node != nodes.end() && !node->second.isSixteenBit) {
        node->second.isSixteenBit = objection.empty();
        node->second.precisionReason = objection.empty() ? "it is faster" : objection;
      }
    if (!objection.empty())
      return;
    if (hasWeights && !isQuantized)
      balanceRawFeatures(builder, *gemm);
    replacements.emplace_back(op, isQuantized
                                      ? buildWithScaledIntegers(builder, *gemm, *narrow, target)
                                      : buildWithScaledIntegers(builder, *gemm, hasWeights));
  });
  for (auto [op, result] : replacements) {
    op.getResult(0).replaceAllUsesWith(result);
    op.erase();
  }
  return success();
}

} // namespace stickle::cpu
