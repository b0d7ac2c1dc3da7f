#include "ir/Views.h"

#include "dialect/nn/Ops.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace stickle::nn {

bool movesData(Operation *op) {
  if (auto pad = dyn_cast_or_null<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() != nullptr;
  if (auto generic = dyn_cast_or_null<linalg::GenericOp>(op))
    return isCopy(generic);
  return isa_and_nonnull<ReshapeOp, tensor::ExtractSliceOp, tensor::ConcatOp>(op);
}

SmallVector<Operation *> readersOf(Value tensor) {
  SetVector<Operation *> users(llvm::from_range, tensor.getUsers());
  for (size_t next = 0; next < users.size(); ++next)
    if (movesData(users[next]))
      users.insert_range(users[next]->getUsers());
  return llvm::filter_to_vector(users, std::not_fn(movesData));
}

std::optional<Permutation> permutationOf(Operation *op) {
  auto copy = dyn_cast_or_null<linalg::GenericOp>(op);
  if (!copy || !isCopy(copy))
    return std::nullopt;
  SmallVector<AffineMap> maps = copy.getIndexingMapsArray();
  if (!maps[0].isPermutation())
    return std::nullopt;
  Permutation permutation;
  for (AffineExpr loop : maps[1].getResults())
    permutation.push_back(*maps[0].getResultPosition(loop));
  return permutation;
}

View::View(Value tensor) : source(tensor) {
  while (Operation *op = source.getDefiningOp()) {
    if (!isa<ReshapeOp>(op) && !permutationOf(op))
      break;
    steps.insert(steps.begin(), op);
    source = op->getOperand(0);
  }
}

Value View::apply(ImplicitLocOpBuilder &builder, Value likeSource) const {
  Value tensor = likeSource;
  for (Operation *step : steps) {
    std::optional<Permutation> permutation = permutationOf(step);
    tensor = permutation ? transposed(builder, tensor, *permutation)
                         : reshaped(builder, tensor, shapeOf(step->getResult(0)));
  }
  return tensor;
}

Value View::undo(ImplicitLocOpBuilder &builder, Value likeResult) const {
  Value tensor = likeResult;
  for (Operation *step : llvm::reverse(steps)) {
    std::optional<Permutation> permutation = permutationOf(step);
    tensor = permutation ? transposed(builder, tensor, invertPermutationVector(*permutation))
                         : reshaped(builder, tensor, shapeOf(step->getOperand(0)));
  }
  return tensor;
}

std::optional<unsigned> View::follow(unsigned axis) const {
  for (Operation *step : steps) {
    if (std::optional<Permutation> permutation = permutationOf(step)) {
      axis = invertPermutationVector(*permutation)[axis];
      continue;
    }
    Shape from = shapeOf(step->getOperand(0)), to = shapeOf(step->getResult(0));
    Size stride = product(ArrayRef(from).drop_front(axis + 1));
    const Size *same = llvm::find_if(to, [&](const Size &size) {
      return size == from[axis] && product(ArrayRef<Size>(&size + 1, to.end())) == stride;
    });
    if (same == to.end())
      return std::nullopt;
    axis = same - to.begin();
  }
  return axis;
}

bool View::isExclusive() const {
  return source.hasOneUse() && llvm::all_of(steps, [](Operation *op) { return op->hasOneUse(); });
}

Value reshaped(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape) {
  while (auto earlier = tensor.getDefiningOp<ReshapeOp>()) {
    // This may be the op that binds a tensor to its sizes.
    if (llvm::equal(shapeOf(tensor), shape) && !llvm::equal(shapeOf(earlier.getSource()), shape) &&
        !earlier.getSource().getDefiningOp<ReshapeOp>())
      return tensor;
    tensor = earlier.getSource();
  }
  return reshape(builder, tensor, shape);
}

Value transposed(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<int64_t> permutation) {
  Permutation whole(permutation);
  while (std::optional<Permutation> earlier = permutationOf(tensor.getDefiningOp())) {
    whole = applyPermutation(*earlier, whole);
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  Shape shape = shapeOf(tensor);
  auto moved = llvm::filter_to_vector(whole, [&](int64_t axis) { return shape[axis] != 1; });
  if (llvm::is_sorted(moved))
    return reshaped(builder, tensor, applyPermutation(shape, whole));
  return transpose(builder, tensor, whole);
}

Value arrange(ImplicitLocOpBuilder &builder, Value tensor, AffineMap map, ArrayRef<Size> loopSizes,
              ArrayRef<unsigned> order) {
  Shape shape;
  SmallVector<AffineExpr> renamed(map.getNumDims(), builder.getAffineConstantExpr(0));
  for (auto [axis, loop] : llvm::enumerate(order)) {
    shape.push_back(loopSizes[loop]);
    if (shape.back() != 1)
      renamed[loop] = builder.getAffineDimExpr(axis);
  }
  AffineMap read = map.replaceDimsAndSymbols(renamed, {}, order.size(), 0);

  auto axisOf = [&](AffineMap indices, unsigned loop) -> int64_t {
    std::optional<unsigned> axis = indices.getResultPosition(builder.getAffineDimExpr(loop));
    return axis ? int64_t{*axis} : -1;
  };
  // If each element is read once, this is a transpose, give or take axes of size 1.
  Shape source = shapeOf(tensor);
  // Windows of one tap need not reach the end of their axis.
  for (auto [size, index, original] : llvm::zip_equal(source, read.getResults(), map.getResults()))
    if (isa<AffineDimExpr>(index) && !isa<AffineDimExpr>(original))
      size = evaluate(index, shape);
  if (source != shapeOf(tensor))
    tensor = slice(builder, tensor, Shape(source.size(), 0), source);
  SmallVector<int64_t> wide;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size != 1)
      wide.push_back(axisOf(read, axis));
  Permutation permutation;
  const int64_t *next = wide.begin();
  bool readsEachOnce = !llvm::is_contained(wide, -1);
  for (auto [axis, size] : llvm::enumerate(source)) {
    bool isRead = llvm::is_contained(wide, axis);
    readsEachOnce &= isRead || size == 1;
    permutation.push_back(isRead ? *next++ : axis);
  }
  if (!readsEachOnce)
    return copy(builder, tensor, shape, read);

  // Axes of size 1 move with the others where they can, so that this may undo another transpose.
  if (map.isProjectedPermutation() && source.size() == order.size()) {
    Permutation exact;
    for (unsigned loop : order)
      exact.push_back(axisOf(map, loop));
    if (!llvm::is_contained(exact, -1))
      permutation = exact;
  }
  return reshaped(builder, transposed(builder, tensor, permutation), shape);
}

Value castTo(ImplicitLocOpBuilder &builder, Value tensor, Type type) {
  if (tensor.getType() == type)
    return tensor;
  return ReshapeOp::create(builder, type, tensor,
                           buildDynamicSizes(builder, type, shapeOf(tensor)));
}

Value converted(ImplicitLocOpBuilder &builder, Value tensor, Type element) {
  if (getElementTypeOrSelf(tensor) == element)
    return tensor;
  return map(builder, tensor, element, [&](ImplicitLocOpBuilder &inner, ValueRange x) {
    return Expr(inner, x[0]).to(element);
  });
}

} // namespace stickle::nn
