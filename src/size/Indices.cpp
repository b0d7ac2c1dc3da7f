// The arithmetic of indices: row-major positions, reshapes and affine maps.
#include "size/Size.h"

#include <numeric>

namespace stickle::nn {

Size product(ArrayRef<Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Size linearize(ArrayRef<Size> indices, ArrayRef<Size> shape) {
  Size position;
  for (auto [index, size] : llvm::zip_equal(indices, shape))
    position = position * size + index;
  return position;
}

Shape delinearize(const Size &position, ArrayRef<Size> shape) {
  Shape indices(shape.size());
  const auto *outermost = llvm::find_if(shape, [](const Size &size) { return size != 1; });
  Size rest = position;
  for (int64_t axis = int64_t(shape.size()) - 1; axis >= outermost - shape.begin(); --axis) {
    indices[axis] = &shape[axis] == outermost ? rest : rest.mod(shape[axis]);
    rest = rest.floorDiv(shape[axis]);
  }
  return indices;
}

std::pair<size_t, size_t> firstReshapeGroup(ArrayRef<Size> from, ArrayRef<Size> to) {
  for (size_t i = 0; i <= from.size(); ++i) {
    Size elements = product(from.take_front(i));
    for (size_t j = i == 0; j <= to.size(); ++j)
      if (elements == product(to.take_front(j)))
        return {i, j};
  }
  return {from.size(), to.size()};
}

Shape reshapeIndices(ArrayRef<Size> indices, ArrayRef<Size> from, ArrayRef<Size> to) {
  Shape result;
  while (!to.empty()) {
    auto [i, j] = firstReshapeGroup(from, to);
    result.append(
        delinearize(linearize(indices.take_front(i), from.take_front(i)), to.take_front(j)));
    indices = indices.drop_front(i);
    from = from.drop_front(i);
    to = to.drop_front(j);
  }
  return result;
}

Size evaluate(AffineExpr expression, ArrayRef<Size> dimensions) {
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return dimensions[dimension.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Size lhs = evaluate(binary.getLHS(), dimensions), rhs = evaluate(binary.getRHS(), dimensions);
  switch (binary.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs.mod(rhs);
  case AffineExprKind::CeilDiv:
    return lhs.ceilDiv(rhs);
  default:
    return lhs.floorDiv(rhs);
  }
}

Shape evaluate(AffineMap map, ArrayRef<Size> dimensions) {
  return llvm::map_to_vector<4>(map.getResults(),
                                [&](AffineExpr result) { return evaluate(result, dimensions); });
}

} // namespace stickle::nn
