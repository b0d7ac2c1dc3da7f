// A lookup in a large converted table converts only the elements that it reads:
//
//   tensor.extract dequantize(%bytes, %scales)[%row, %i]
//     →   nn.dequantize (tensor.extract %bytes[%row, %i]) scale(tensor.extract %scales[%row])
//
// The same holds for a cast, and for arithmetic with smaller tensors. A slice whose position is
// known only at run time is such a lookup too.
#include "simplify/Passes.h"

#include "ir/Constants.h"
#include "ir/Dequantization.h"
#include "ir/Elements.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

namespace stickle::simplify {
namespace {

using linalg::GenericOp;
using nn::Shape;
using nn::Size;

/// A smaller constant that is merely cast is stored as it is used.
constexpr int64_t kMinTableBytes = 4 << 20;
/// What a table's length counts as, if it is unknown.
constexpr int64_t kAssumedRows = 4096;
/// Exporters put a few ops between a table and its lookup, but no long chain.
constexpr size_t kMaxSteps = 8;

Size countOf(Value tensor) { return nn::product(nn::shapeOf(tensor)); }
Shape symbolsOf(ValueRange indices) { return llvm::map_to_vector<4>(indices, Size::symbol); }

/// The one tensor of its own size that `tensor` is a view or an elementwise function of, or null.
Value sourceOf(Value tensor) {
  Operation *producer = tensor.getDefiningOp();
  if (isa_and_present<nn::ReshapeOp, tensor::ExtractSliceOp>(producer))
    return producer->getOperand(0);
  if (std::optional<nn::Dequantization> match = nn::matchDequantization(tensor))
    return match->stored->get();
  auto op = dyn_cast_if_present<GenericOp>(producer);
  auto isArithmetic = [](Operation &step) {
    return step.getNumRegions() == 0 && !isa<tensor::ExtractOp>(step);
  };
  if (!op || op.getNumResults() != 1 || !nn::resultMapOf(op).isPermutation() ||
      op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) ||
      !llvm::all_of(*op.getBody(), isArithmetic))
    return {};
  SmallVector<Value> whole = llvm::filter_to_vector(op.getInputs(), [&](Value input) {
    return isa<TensorType>(input.getType()) && countOf(input) == countOf(tensor);
  });
  return whole.size() == 1 ? whole.front() : Value();
}

bool widens(Value tensor, Value source) {
  return nn::matchDequantization(tensor) || nn::storageBytes(getElementTypeOrSelf(source)) <
                                                nn::storageBytes(getElementTypeOrSelf(tensor));
}

/// The tensors that a lookup computes its elements of, from the one that it names on.
struct Chain {
  /// If `accepts` them, as far as the last conversion to a wider type.
  Chain(Value tensor, function_ref<bool(Value)> accepts) {
    size_t needed = 0;
    for (Value source; links.size() < kMaxSteps && accepts(tensor) && (source = sourceOf(tensor));
         tensor = source) {
      links.push_back(tensor);
      if (widens(tensor, source))
        needed = links.size();
      // What unpacks the stored numbers is left to later steps.
      if (nn::matchDequantization(tensor))
        break;
    }
    links.resize(needed);
  }

  Value read(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices) const {
    if (!llvm::is_contained(links, tensor))
      return nn::extract(builder, tensor, indices);
    Operation *op = tensor.getDefiningOp();
    if (std::optional<Shape> inSource = nn::indicesInSource(op, indices))
      return read(builder, op->getOperand(0), *inSource);
    return nn::computeElement(
        builder, cast<GenericOp>(op), indices,
        [&](Value input, ArrayRef<Size> at) { return read(builder, input, at); });
  }

  SmallVector<Value> links;
};

/// Empty unless it saves work. `reads` is how many elements `lookup` reads in all.
Chain chainOf(Operation *lookup, const Size &reads, nn::ConstantAnalysis &constants) {
  Value table = lookup->getOperand(0);
  if (constants.isConstant(table)) {
    Size bytes = countOf(table) * nn::storageBytes(getElementTypeOrSelf(table));
    bool staysNarrow = nn::isLargeDequantized(table) || bytes.constant() > kMinTableBytes;
    return {table, [&](Value) { return staysNarrow; }};
  }
  // An input of unknown length is taken to be long. An image that is resized gains nothing by that,
  // since the same unknowns count its reads.
  Shape shape = nn::shapeOf(table);
  auto lengthened = [&](const Size &size) {
    return size.substituteDimensions([&](Value input, unsigned axis) {
      Size own = nn::sizeOf(input, axis);
      return llvm::is_contained(shape, own) ? Size(kAssumedRows) : own;
    });
  };
  bool readsFew = lengthened(reads).estimate() < lengthened(countOf(table)).estimate();
  // What has other readers is computed whole in any case.
  return {table, [&](Value link) {
            return readsFew && llvm::count_if(link.getUsers(), [](Operation *user) {
                                 return !isa<tensor::DimOp>(user);
                               }) == 1;
          }};
}

} // namespace

LogicalResult dequantizeLookups(ModuleOp module) {
  // Replaced ops stay until the clean-up, so that the analysis never meets a reused address.
  nn::ConstantAnalysis constants;
  module.walk([&](tensor::ExtractOp op) {
    auto reader = op->getParentOfType<GenericOp>();
    if (!reader || constants.isConstant(reader.getResult(0)))
      return;
    Chain chain = chainOf(op, nn::product(nn::loopSizesOf(reader)), constants);
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    if (!chain.links.empty())
      op.replaceAllUsesWith(chain.read(builder, op.getTensor(), symbolsOf(op.getIndices())));
  });
  module.walk([&](tensor::ExtractSliceOp op) {
    if (constants.isConstant(op) ||
        (op.getOffsets().empty() && !constants.isConstant(op.getSource())))
      return;
    Chain chain = chainOf(op, countOf(op), constants);
    if (chain.links.empty())
      return;
    chain.links.push_back(op);
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value rows = nn::generate(builder, nn::shapeOf(op), op.getType().getElementType(),
                              [&](ImplicitLocOpBuilder &inner, ValueRange indices) {
                                return chain.read(inner, op, symbolsOf(indices));
                              });
    op.replaceAllUsesWith(nn::reshapeLike(builder, rows, op));
  });
  return success();
}

} // namespace stickle::simplify
