#include "import/mlir/LoopNest.h"

#include "import/Checks.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace stickle::mlir_input {
namespace {

using nn::Shape;
using nn::Size;

/// Copies the steps, and returns what `values` have become. `index` gives a loop's counter.
SmallVector<Value> replay(OpBuilder &builder, ArrayRef<Operation *> steps, IRMapping &mapping,
                          ValueRange values, function_ref<Value(unsigned)> index) {
  for (Operation *step : steps) {
    if (auto counter = dyn_cast<linalg::IndexOp>(step)) {
      mapping.map(counter, index(counter.getDim()));
      continue;
    }
    builder.clone(*step, mapping)->walk([&](linalg::IndexOp nested) {
      nested.replaceAllUsesWith(index(nested.getDim()));
      nested.erase();
    });
  }
  return llvm::map_to_vector(values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// For results whose maps are not permutations, where several iterations may meet in one element.
SmallVector<Value> buildSequential(ImplicitLocOpBuilder &builder, const LoopNest &nest,
                                   const LoopNest::Slice &slice, ArrayRef<Access> results,
                                   ValueRange values) {
  for (Operation *step : slice.steps)
    step->walk([](tensor::ExtractOp extract) {
      refuse(extract.getLoc(), "an op that scatters its result cannot also use tensor.extract");
    });
  SmallVector<Access> accesses = slice.inputs;
  llvm::append_range(accesses, results);
  auto tensors = llvm::map_to_vector(accesses, std::mem_fn(&Access::tensor));
  auto ends = llvm::map_to_vector(nest.loopSizes, [&](const Size &n) { return n.build(builder); });
  SmallVector<Value> zeros(ends.size(), Size(0).build(builder));
  SmallVector<Value> ones(ends.size(), Size(1).build(builder));
  auto body = [&](ImplicitLocOpBuilder &outer, ValueRange buffers) {
    auto iteration = [&](OpBuilder &nested, Location loc, ValueRange counters) {
      ImplicitLocOpBuilder inner(loc, nested);
      Shape at = llvm::map_to_vector<4>(counters, Size::symbol);
      SmallVector<SmallVector<Value>> indices;
      IRMapping mapping;
      for (auto [access, buffer] : llvm::zip_equal(accesses, buffers)) {
        indices.push_back(llvm::map_to_vector(
            nn::evaluate(access.map, at), [&](const Size &index) { return index.build(inner); }));
        mapping.map(access.element, memref::LoadOp::create(inner, buffer, indices.back()));
      }
      auto counter = [&](unsigned loop) { return counters[loop]; };
      size_t first = slice.inputs.size();
      for (auto [n, value] : llvm::enumerate(replay(inner, slice.steps, mapping, values, counter)))
        memref::StoreOp::create(inner, value, buffers[first + n], indices[first + n]);
    };
    scf::buildLoopNest(outer, outer.getLoc(), zeros, ends, ones, iteration);
  };
  return nn::loops(builder, ValueRange(tensors).drop_back(results.size()),
                   ValueRange(tensors).take_back(results.size()), body);
}

/// The kept loops that are no operand's axis. Like a pooling window's, they need an operand for
/// their size alone.
AffineMap unsizedLoops(ArrayRef<Access> inputs, AffineMap written,
                       const llvm::SmallBitVector &dropped) {
  SmallVector<AffineExpr> unsized;
  for (unsigned loop : llvm::seq(written.getNumDims())) {
    AffineExpr axis = getAffineDimExpr(loop, written.getContext());
    auto hasAxis = [&](const Access &input) {
      return llvm::is_contained(input.map.getResults(), axis);
    };
    if (!dropped.test(loop) && !written.isFunctionOfDim(loop) && llvm::none_of(inputs, hasAxis))
      unsized.push_back(axis);
  }
  return AffineMap::get(written.getNumDims(), 0, unsized, written.getContext());
}

} // namespace

LoopNest::Slice LoopNest::sliceOf(ValueRange values) const {
  Slice slice{.loops = llvm::SmallBitVector(loopSizes.size())};
  DenseSet<Value> given, needed(values.begin(), values.end());
  for (const Access &input : inputs)
    given.insert(input.element);
  for (Operation &step : llvm::reverse(*body)) {
    if (llvm::none_of(step.getResults(), [&](Value result) {
          return needed.contains(result) && !given.contains(result);
        }))
      continue;
    slice.steps.push_back(&step);
    step.walk([&](Operation *part) {
      needed.insert_range(part->getOperands());
      if (auto counter = dyn_cast<linalg::IndexOp>(part))
        slice.loops.set(counter.getDim());
    });
  }
  std::ranges::reverse(slice.steps);
  auto isNeeded = [&](const Access &access) { return needed.contains(access.element); };
  slice.inputs = llvm::filter_to_vector(inputs, isNeeded);
  slice.outputs = llvm::filter_to_vector(outputs, isNeeded);
  for (const Access &input : slice.inputs)
    slice.loops |= ~getUnusedDimsBitVector(input.map);
  return slice;
}

SmallVector<Value> LoopNest::build(ImplicitLocOpBuilder &builder, ArrayRef<Access> results,
                                   ValueRange values, bool keepsAllLoops) const {
  Slice slice = sliceOf(values);
  AffineMap written = results.front().map;
  if (!written.isProjectedPermutation() ||
      llvm::any_of(results, [&](const Access &other) { return other.map != written; }))
    return buildSequential(builder, *this, slice, results, values);

  llvm::SmallBitVector dropped = ~slice.loops & getUnusedDimsBitVector(written);
  if (keepsAllLoops)
    dropped.reset();
  SmallVector<Access> accesses = slice.inputs;
  if (AffineMap unsized = unsizedLoops(slice.inputs, written, dropped); unsized.getNumResults() > 0)
    accesses.push_back(
        {nn::empty(builder, nn::evaluate(unsized, loopSizes), getElementTypeOrSelf(values[0])),
         unsized});
  llvm::append_range(accesses, results);

  auto tensors = llvm::map_to_vector(accesses, std::mem_fn(&Access::tensor));
  auto maps = llvm::map_to_vector(
      accesses, [&](const Access &access) { return compressDims(access.map, dropped); });
  linalg::GenericOp op = nn::createGeneric(builder, ValueRange(tensors).drop_back(results.size()),
                                           ValueRange(tensors).take_back(results.size()), maps);
  IRMapping mapping;
  for (auto [access, element] : llvm::zip_equal(accesses, op.getBody()->getArguments()))
    if (access.element)
      mapping.map(access.element, element);
  auto index = [&](unsigned loop) -> Value {
    auto top = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBody());
    AffineExpr renumbered =
        compressDims(builder.getMultiDimIdentityMap(loopSizes.size()), dropped).getResult(loop);
    return linalg::IndexOp::create(top, cast<AffineDimExpr>(renumbered).getPosition());
  };
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), op.getBody());
  linalg::YieldOp::create(inner, replay(inner, slice.steps, mapping, values, index));
  return op.getResults();
}

} // namespace stickle::mlir_input
