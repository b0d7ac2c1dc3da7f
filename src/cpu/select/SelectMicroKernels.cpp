// Decides how each contraction is computed, and writes that down as an op of the cpu dialect:
//
//   linalg.generic ins(%x, %w) { out + a * b }
//   →   cpu.gemm ins(%x, %panels) {microkernel = #cpu.microkernel<name = "f32_fma", ...>}
//
// No later step asks again. What suits no algorithm stays a generic, and runs as a plain reduction.
#include "cpu/select/Passes.h"

#include "cpu/select/Selection.h"
#include "ir/Constants.h"
#include "ir/Dequantization.h"
#include "ir/LearnedWeights.h"

namespace stickle::cpu {
namespace {

/// Winograd's filters are four times as large, so a model may transform only so many elements.
constexpr int64_t kMaxWinogradFilterElements = 48 << 20;

class Selector {
public:
  Selector(const Target &target, Precision precision, nn::EvaluateTensors evaluate)
      : target(target), precision(precision), evaluate(evaluate) {}

  LogicalResult run(ModuleOp module) {
    if (evaluate && precision != Precision::Strict && failed(evaluateFilters(module)))
      return failure();
    module.walk([&](linalg::GenericOp op) {
      if (op.getNumResults() == 1 && !(evaluate && constants.isConstant(op.getResult(0))))
        select(op);
    });
    if (!sharedMatrices.empty()) {
      auto evaluated = evaluate(llvm::to_vector(llvm::make_second_range(sharedMatrices)));
      if (failed(evaluated))
        return failure();
      values = std::move(*evaluated);
    }
    for (const Packing &packing : packings)
      takeFirstThatPacks(packing);
    // Last, since a contraction that waited for its weights may read another's result.
    for (auto [op, result] : replacements) {
      op->getResult(0).replaceAllUsesWith(result);
      op->erase();
    }
    return success();
  }

private:
  /// A GEMM with constant weights. Some pack functions read their values, and it is far quicker to
  /// evaluate those of all GEMMs at once.
  struct Packing {
    linalg::GenericOp op;
    Contraction product;
    SmallVector<Tile, 2> tiles;
    /// Null if no pack function needs the values.
    Value matrices;
  };

  bool canPrepare(const Contraction::Factor &weights) {
    return evaluate && constants.isConstant(weights.tensor);
  }
  Remarks remarksOn(Operation *op) const {
    return {evaluate ? LocationAttr(op->getLoc()) : LocationAttr()};
  }

  /// Reads the filters that Winograd's algorithm might be used for, as far as there is room.
  LogicalResult evaluateFilters(ModuleOp module) {
    int64_t room = kMaxWinogradFilterElements;
    module.walk([&](linalg::GenericOp op) {
      if (op.getNumResults() != 1 || llvm::none_of(op.getIndexingMapsArray(), nn::hasWindow) ||
          constants.isConstant(op.getResult(0)))
        return;
      std::optional<Contraction> product = matchSumOfProducts(op, {});
      std::optional<Contraction> gemm = product ? matchGemm(*product, target, {}) : std::nullopt;
      if (!gemm || !canPrepare(gemm->right) || !suitsWinograd(*gemm, {}))
        return;
      if (int64_t count = nn::product(nn::shapeOf(gemm->right.tensor)).estimate(); count <= room) {
        room -= count;
        winogradFilters[op] = gemm->right.tensor;
      }
    });
    auto evaluated = evaluate(llvm::to_vector(llvm::make_second_range(winogradFilters)));
    if (succeeded(evaluated))
      filterValues = std::move(*evaluated);
    return evaluated;
  }

  /// Empty if it is harmless. It spreads the error of each sum over the whole tile.
  StringRef findObjectionToWinograd(Operation *op, const Contraction &gemm) const {
    if (precision == Precision::Strict)
      return "the precision is strict";
    if (!winogradFilters.contains(op))
      return "earlier layers' transformed filters take all the room there is";
    const char *elements = filterValues.lookup(gemm.right.tensor).get();
    if (!elements)
      return "computing the filters would take the compiler too long";
    nn::WeightKind kind =
        nn::classify({gemm.right.tensor, elements, gemm.right.map, gemm.left.map, gemm.resultMap});
    return kind == nn::WeightKind::Learned
               ? ""
               : "a filter looks designed or masked, so its exact zeros and signs may matter";
  }

  void select(linalg::GenericOp op) {
    Remarks remarks = remarksOn(op);
    std::optional<Contraction> product = matchSumOfProducts(op, remarks);
    if (!product)
      return;
    // If a kernel is left to read dequantized weights, it must not expand them in each call.
    for (const Contraction::Factor &factor : {product->left, product->right})
      if (canPrepare(factor) && nn::isLargeDequantized(factor.tensor))
        factor.tensor.getDefiningOp()->setAttr(nn::kPrecomputeAttr, UnitAttr::get(op.getContext()));

    ImplicitLocOpBuilder builder(op.getLoc(), op);
    std::optional<Contraction> gemm = matchGemm(*product, target, remarks);
    bool hasWeights = gemm && canPrepare(gemm->right);
    if (hasWeights && suitsWinograd(*gemm, remarks)) {
      StringRef objection = findObjectionToWinograd(op, *gemm);
      if (objection.empty())
        return replace(op, buildWinograd(builder, *gemm, target, remarks));
      remarks.missed("winograd", objection);
    }

    std::optional<Contraction> direct = matchDirect(*product, target.tuning, remarks);
    bool hasDirectWeights = direct && canPrepare(direct->right);
    if (hasWeights && !hasDirectWeights && suitsPacking(*gemm)) {
      if (std::optional<NarrowFactor> narrow = matchNarrowFactor(builder, *gemm, remarks))
        return replace(op, buildNarrowGemm(builder, *gemm, *narrow, target, remarks));
      return postpone(builder, op, *gemm);
    }
    if (direct)
      if (Value result = buildDirect(builder, *direct, hasDirectWeights, target, remarks))
        return replace(op, result);

    if (!gemm || !suitsUnpacked(*gemm, remarks))
      return remarks.chose("a plain reduction");
    Tile tile = findTiles(*gemm, /*isPacked=*/false, target, remarks).front();
    remarks.chose(describe(tile) + ", and packs its right operand in each call");
    replace(op, buildGemm(builder, *gemm, tile, nullptr));
  }

  void replace(Operation *op, Value result) { replacements.emplace_back(op, result); }

  void postpone(ImplicitLocOpBuilder &builder, linalg::GenericOp op, const Contraction &product) {
    Packing &packing = packings.emplace_back(
        Packing{op, product, findTiles(product, /*isPacked=*/true, target, remarksOn(op))});
    // Only the values of integer weights survive the conversion to 16 bits.
    if (packing.tiles.front().kernel->hasPlainPanels() || !product.accumulator().isInteger())
      return;
    // Contractions that read the same weights in the same way share them.
    Value matrices = buildMatrices(builder, product, builder.getI16Type());
    auto copy = matrices.getDefiningOp<linalg::GenericOp>();
    copy->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
    packing.matrices = sharedMatrices
                           .try_emplace({product.right.tensor, copy.getIndexingMaps(),
                                         product.batch.size(), product.right.isUnsigned},
                                        matrices)
                           .first->second;
  }

  void takeFirstThatPacks(const Packing &packing) {
    Remarks remarks = remarksOn(packing.op);
    for (const Tile &tile : packing.tiles) {
      if (std::optional<PackedWeights> packed = pack(packing, tile, remarks)) {
        ImplicitLocOpBuilder builder(packing.op->getLoc(), packing.op);
        remarks.chose(describe(tile));
        return replace(packing.op, buildGemm(builder, packing.product, tile, &*packed));
      }
    }
  }

  std::optional<PackedWeights> pack(const Packing &packing, const Tile &tile,
                                    const Remarks &remarks) {
    ImplicitLocOpBuilder builder(packing.op->getLoc(), packing.op);
    const MicroKernel &kernel = *tile.kernel;
    if (kernel.hasPlainPanels() || !packing.matrices) {
      std::optional<PackedWeights> packed = kernel.pack(builder, {packing.product}, tile);
      return packed ? packed : remarks.missed(kernel.name, "it cannot pack these weights");
    }
    const auto *first = reinterpret_cast<const int16_t *>(values[packing.matrices].get());
    if (!first)
      return remarks.missed(kernel.name, "computing the weights would take the compiler too long");
    auto [known, isNew] = sharedPanels.try_emplace({packing.matrices, &kernel});
    if (isNew) {
      // Before any branch or loop, since the next contraction to use them may be outside it.
      builder.setInsertionPointToStart(&packing.op->getParentOfType<func::FuncOp>().front());
      size_t count = nn::product(nn::shapeOf(packing.matrices)).estimate();
      known->second = kernel.pack(builder, {packing.product, {first, count}}, tile);
    }
    if (!known->second)
      return remarks.missed(kernel.name, "too many of the weights are too large for it");
    return known->second;
  }

  const Target &target;
  Precision precision;
  /// Null once constants have been evaluated.
  nn::EvaluateTensors evaluate;
  nn::ConstantAnalysis constants;
  DenseMap<Operation *, Value> winogradFilters;
  nn::ConstantValues filterValues;
  std::vector<Packing> packings;
  SmallVector<std::pair<Operation *, Value>> replacements;
  DenseMap<std::tuple<Value, Attribute, size_t, unsigned>, Value> sharedMatrices;
  nn::ConstantValues values;
  DenseMap<std::pair<Value, const MicroKernel *>, std::optional<PackedWeights>> sharedPanels;
};

} // namespace

LogicalResult selectMicroKernels(ModuleOp module, const Target &target, Precision precision,
                                 nn::EvaluateTensors evaluate) {
  return Selector(target, precision, evaluate).run(module);
}

LogicalResult selectUnpacked(ModuleOp module, const Target &target) {
  return Selector(target, Precision::Strict, nullptr).run(module);
}

} // namespace stickle::cpu
