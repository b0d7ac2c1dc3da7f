// Has an nn.attention read once what the model repeats for several heads:
//
//   %all = the 3 heads of %cache, each 3 times         %few = every third head of %all
//   nn.attention %queries, %all, ...               →   nn.attention %queries, %few, ...
//
// Likewise for a mask that is tiled over the heads. The repeating ops are views, which the kernel
// reads through, so they stay.
#include "simplify/attention/Passes.h"

#include "ir/Attention.h"
#include "ir/Elements.h"
#include "ir/Generics.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

namespace stickle::simplify {
namespace {

using nn::kHeadAxis;
using nn::Shape;
using nn::Size;

/// Whether the elements at two places of a tensor are sure to be the same. The search gives up when
/// it has spent `stepsLeft`.
bool areSame(Value tensor, const Shape &first, const Shape &second, int &stepsLeft) {
  Operation *op = tensor.getDefiningOp();
  if (first == second || isa_and_present<linalg::FillOp>(op))
    return true;
  if (!op || --stepsLeft < 0)
    return false;
  auto areSameIn = [&](Value source, function_ref<Shape(const Shape &)> move) {
    return areSame(source, move(first), move(second), stepsLeft);
  };
  if (std::optional<Shape> inSource = nn::indicesInSource(op, first))
    return areSame(op->getOperand(0), *inSource, *nn::indicesInSource(op, second), stepsLeft);
  if (auto pad = dyn_cast<tensor::PadOp>(op); pad && pad.getConstantPaddingValue())
    return llvm::all_of(pad.getPaddedDims().set_bits(),
                        [&](unsigned axis) { return first[axis] == second[axis]; }) &&
           areSameIn(pad.getSource(), [&](Shape at) {
             for (auto [index, low] : llvm::zip_equal(at, pad.getMixedLowPad()))
               index = index - Size::of(low);
             return at;
           });

  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || generic.getNumResults() != 1 || !nn::resultMapOf(generic).isPermutation())
    return false;
  AffineMap loops = inversePermutation(nn::resultMapOf(generic));
  auto indexAt = [&](Value index, const Shape &at) {
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    return loop ? nn::evaluate(loops.getResult(loop.getDim()), at) : Size::symbol(index);
  };
  auto readsTheSame = [&](Operation *user) {
    auto read = dyn_cast<tensor::ExtractOp>(user);
    return read && areSameIn(read.getTensor(), [&](const Shape &at) -> Shape {
             return llvm::map_to_vector<4>(read.getIndices(),
                                           [&](Value index) { return indexAt(index, at); });
           });
  };
  WalkResult search = generic.walk([&](linalg::IndexOp index) {
    return WalkResult(success(indexAt(index, first) == indexAt(index, second) ||
                              llvm::all_of(index->getUsers(), readsTheSame)));
  });
  return !search.wasInterrupted() && llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    AffineMap map = generic.getMatchingIndexingMap(&operand).compose(loops);
    return !generic.payloadUsesValueFromOperand(&operand) ||
           areSameIn(operand.get(), [&](const Shape &at) { return nn::evaluate(map, at); });
  });
}

/// How many consecutive heads are one head repeated.
int64_t countRepeats(Value heads) {
  constexpr int64_t kMaxHeads = 1024;
  constexpr int kMaxSteps = 64;
  Shape shape = nn::shapeOf(heads);
  int64_t count = shape[kHeadAxis].constant().value_or(0);
  if (count < 2 || count > kMaxHeads)
    return 1;
  Block symbols;
  Shape anywhere = llvm::map_to_vector<4>(shape, [&](const Size &size) {
    Value index = symbols.addArgument(IndexType::get(heads.getContext()), heads.getLoc());
    return size == 1 ? 0 : Size::symbol(index);
  });
  int64_t repeats = count;
  for (int64_t head = 1; head < count && repeats > 1; ++head) {
    Shape own = anywhere, before = anywhere;
    own[kHeadAxis] = head;
    before[kHeadAxis] = head - 1;
    if (int stepsLeft = kMaxSteps; !areSame(heads, own, before, stepsLeft))
      repeats = std::gcd(repeats, head);
  }
  return repeats;
}

void takeEvery(int64_t repeats, OpOperand &heads) {
  if (repeats == 1)
    return;
  ImplicitLocOpBuilder builder(heads.getOwner()->getLoc(), heads.getOwner());
  Shape shape = nn::shapeOf(heads.get());
  shape[kHeadAxis] = shape[kHeadAxis].floorDiv(repeats);
  heads.set(nn::slice(builder, heads.get(), Shape(4), shape, {1, repeats, 1, 1}));
}

} // namespace

LogicalResult shareHeads(ModuleOp module) {
  // The layers of a model share their masks.
  DenseMap<Value, int64_t> repeatsOfTerms;
  module.walk([&](nn::AttentionOp op) {
    int64_t repeats = std::gcd(countRepeats(op.getKeys()), countRepeats(op.getValues()));
    takeEvery(repeats, op.getKeysMutable());
    takeEvery(repeats, op.getValuesMutable());
    for (OpOperand &term : op.getTermsMutable()) {
      auto [known, isNew] = repeatsOfTerms.try_emplace(term.get());
      if (isNew)
        known->second = countRepeats(term.get());
      if (nn::sizeOf(term.get(), kHeadAxis) == known->second)
        takeEvery(known->second, term);
    }
  });
  return success();
}

} // namespace stickle::simplify
