// Has lookups read a table where it lies packed, so that a library stores it once and narrow:
//
//   tensor.extract %table[%row, %i]    →   tensor.extract %panels[0, %row / 16, %i, %row % 16, 0]
//
// A language model's embeddings are often also the weights of its last product. A table that no
// product has packed may still share bytes between its numbers, and then only those that are looked
// up are taken out.
#include "cpu/select/Passes.h"

#include "dialect/cpu/Ops.h"
#include "ir/Elements.h"
#include "ir/Expr.h"
#include "ir/NarrowWeights.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/Dominance.h"

namespace stickle::cpu {
namespace {

using nn::Shape;
using nn::Size;

/// A smaller table is cheap to store twice, and its rows are quicker to read whole.
constexpr int64_t kMinSharedElements = 1 << 14;

/// Where an element of the op's source lies in its result, if all of them do.
std::optional<Shape> indicesInResult(Operation *op, ArrayRef<Size> indices) {
  Shape source = nn::shapeOf(op->getOperand(0));
  if (isa<nn::ReshapeOp>(op)) {
    Shape result = nn::shapeOf(op->getResult(0));
    return nn::product(source) == nn::product(result)
               ? std::optional(nn::reshapeIndices(indices, source, result))
               : std::nullopt;
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return pad.hasZeroLowPad() ? std::optional(Shape(indices)) : std::nullopt;
  auto copy = dyn_cast<linalg::GenericOp>(op);
  if (!copy || !nn::isCopy(copy))
    return std::nullopt;
  AffineMap read = copy.getIndexingMapsArray().front();
  if (!read.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      nn::product(source) != nn::product(nn::shapeOf(copy.getResult(0))))
    return std::nullopt;
  return nn::evaluate(nn::resultMapOf(copy).compose(inverseAndBroadcastProjectedPermutation(read)),
                      indices);
}

class TableReader {
public:
  explicit TableReader(ModuleOp module) {
    module.walk([&](GemmOp op) {
      if (!op.getPackedFrom())
        return;
      notePanels(op.getRight(), op.getFieldsAttr());
      if (op.getScales())
        notePanels(op.getScales(), {});
    });
  }

  void redirect(tensor::ExtractOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value table = op.getTensor();
    std::optional<Shape> indices = llvm::map_to_vector<4>(op.getIndices(), Size::symbol);
    for (Operation *producer = table.getDefiningOp(); producer; producer = table.getDefiningOp()) {
      if (nextSteps.contains(table))
        return op.replaceAllUsesWith(readPanels(builder, table, *indices));
      if (producer->hasAttr(nn::kUnpacksAttr))
        return op.replaceAllUsesWith(
            nn::computeElement(builder, cast<linalg::GenericOp>(producer), *indices, nullptr));
      indices = nn::indicesInSource(producer, *indices);
      if (!indices)
        return;
      table = producer->getOperand(0);
    }
  }

private:
  /// Records the way to `panels` from each tensor that they hold all of.
  void notePanels(Value panels, FieldsAttr fields) {
    Operation *last = panels.getDefiningOp();
    if (!last->hasAttr(nn::kPrecomputeAttr) ||
        nn::product(nn::shapeOf(last->getOperand(0))).estimate() < kMinSharedElements)
      return;
    fieldsOf[panels] = fields;
    for (Operation *step = last; step && step->getNumOperands() > 0;) {
      Value source = step->getOperand(0);
      if (!isa<TensorType>(source.getType()) ||
          !((step == last && fields) || indicesInResult(step, Shape(nn::shapeOf(source).size()))))
        return;
      nextSteps.try_emplace(source, step);
      step = source.getDefiningOp();
    }
  }

  Value readPanels(ImplicitLocOpBuilder &builder, Value table, Shape indices) {
    Value panels = nextSteps[table]->getResult(0);
    for (; !fieldsOf.contains(panels); panels = nextSteps[panels]->getResult(0))
      indices = *indicesInResult(panels.getDefiningOp(), indices);
    moveUp(panels, table.getDefiningOp());
    FieldsAttr fields = fieldsOf[panels];
    if (!fields)
      return nn::extract(builder, panels, *indicesInResult(panels.getDefiningOp(), indices));
    Size above = 32 - fields.getBits() - fields.shiftOf(indices.pop_back_val());
    nn::Expr word(builder, nn::extract(builder, panels, indices));
    nn::Expr field = word << nn::Expr(builder, above.build(builder)).to(word.element()) >>
                     (32 - fields.getBits());
    return (field + fields.getOffset()).to(getElementTypeOrSelf(table));
  }

  /// The product usually comes after the lookup, so its panels are made right after the table.
  static void moveUp(Value panels, Operation *table) {
    DominanceInfo dominance;
    BackwardSliceOptions options([&](Operation *op) { return !dominance.dominates(op, table); });
    options.inclusive = options.omitBlockArguments = true;
    options.omitUsesFromAbove = false;
    SetVector<Operation *> ops;
    (void)getBackwardSlice(panels, &ops, options);
    for (Operation *op : llvm::reverse(ops))
      op->moveAfter(table);
  }

  DenseMap<Value, Operation *> nextSteps;
  /// Has an entry for all panels, which is null unless they are words of fields.
  DenseMap<Value, FieldsAttr> fieldsOf;
};

} // namespace

LogicalResult readPackedTables(ModuleOp module) {
  nn::ConstantAnalysis constants;
  SmallVector<tensor::ExtractOp> lookups;
  module.walk([&](tensor::ExtractOp op) {
    auto reader = op->getParentOfType<linalg::GenericOp>();
    if (reader && !reader->hasAttr(nn::kUnpacksAttr) && !constants.isConstant(reader.getResult(0)))
      lookups.push_back(op);
  });
  TableReader reader(module);
  for (tensor::ExtractOp op : lookups)
    reader.redirect(op);
  return success();
}

} // namespace stickle::cpu
