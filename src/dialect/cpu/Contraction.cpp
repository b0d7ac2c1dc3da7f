#include "dialect/cpu/Ops.h"

#include "ir/Expr.h"

namespace stickle::cpu {
namespace {

template <typename Op> Contraction read(Op op, ArrayRef<nn::Size> rightShape) {
  auto maps = llvm::to_vector(op.getIndexingMaps().template getAsValueRange<AffineMapAttr>());
  Contraction product{.left = {op.getLeft(), maps[0], op.getLeftUnsigned()},
                      .right = {op.getRight(), maps[1], op.getRightUnsigned()},
                      .init = op.getInit(),
                      .resultMap = maps[2],
                      .loopSizes = nn::Shape(maps[2].getNumDims()),
                      .batch = llvm::to_vector_of<unsigned>(op.getBatch()),
                      .rows = llvm::to_vector_of<unsigned>(op.getRows()),
                      .depth = llvm::to_vector_of<unsigned>(op.getDepth()),
                      .column = op.getColumn()};
  nn::Shape shapes[] = {nn::shapeOf(op.getLeft()), nn::Shape(rightShape),
                        nn::shapeOf(op.getInit())};
  // As in a generic, the result has the last word. A size that is fixed stays so.
  SmallVector<bool> isFixed(product.loopSizes.size());
  for (auto [map, shape] : llvm::zip_equal(maps, shapes)) {
    for (auto [index, size] : llvm::zip_equal(map.getResults(), shape)) {
      if (auto loop = dyn_cast<AffineDimExpr>(index); loop && !isFixed[loop.getPosition()]) {
        product.loopSizes[loop.getPosition()] = size;
        isFixed[loop.getPosition()] = size.constant().has_value();
      }
    }
  }
  return product;
}

} // namespace

Value Contraction::Factor::convert(ImplicitLocOpBuilder &builder, Value value, Type type) const {
  nn::Expr number(builder, value);
  return isUnsigned ? number.toUnsigned(type) : number.to(type);
}

nn::Shape Contraction::sizesOf(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector<4>(loops, [&](unsigned loop) { return loopSizes[loop]; });
}

bool Contraction::indexesEveryLoop() const {
  return bool(inversePermutation(concatAffineMaps(maps(), resultMap.getContext())));
}

Contraction GemmOp::getContraction() {
  std::optional<ArrayRef<int64_t>> unpacked = getPackedFrom();
  return read(*this,
              unpacked ? nn::Shape(unpacked->begin(), unpacked->end()) : nn::shapeOf(getRight()));
}

Contraction DirectOp::getContraction() {
  Contraction product = read(*this, nn::shapeOf(getRight()));
  product.groups = llvm::to_vector_of<unsigned>(getGroups());
  product.slides = getSlides();
  return product;
}

} // namespace stickle::cpu
