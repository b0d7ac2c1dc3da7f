#include "ir/Tensors.h"

#include "dialect/nn/Ops.h"
#include "ir/Generics.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace stickle::nn {
namespace {

/// Follows the end of a long chain with a reshape that changes nothing, but states its sizes.
Value restateIfDeep(ImplicitLocOpBuilder &builder, Value tensor) {
  return endsLongChain(tensor) ? reshapeLike(builder, tensor, tensor) : tensor;
}

} // namespace

RankedTensorType tensorType(ArrayRef<Size> shape, Type element) {
  auto dimension = [](const Size &size) { return size.constant().value_or(ShapedType::kDynamic); };
  return RankedTensorType::get(llvm::map_to_vector(shape, dimension), element);
}

SmallVector<Value> buildDynamicSizes(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape) {
  return buildDynamicSizes(builder, tensorType(shape, builder.getIndexType()), shape);
}

SmallVector<Value> buildDynamicSizes(ImplicitLocOpBuilder &builder, Type type,
                                     ArrayRef<Size> shape) {
  SmallVector<Value> values;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (cast<ShapedType>(type).isDynamicDim(axis))
      values.push_back(size.build(builder));
  return values;
}

SmallVector<OpFoldResult> foldSizes(ImplicitLocOpBuilder &builder, ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes, [&](const Size &size) { return size.fold(builder); });
}

Shape toShape(ArrayRef<OpFoldResult> sizes) { return llvm::map_to_vector<4>(sizes, Size::of); }

Value empty(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element) {
  return tensor::EmptyOp::create(builder, tensorType(shape, element),
                                 buildDynamicSizes(builder, shape));
}

Value emptyLike(ImplicitLocOpBuilder &builder, Value model) {
  return tensor::EmptyOp::create(builder, model.getType(),
                                 buildDynamicSizes(builder, model.getType(), shapeOf(model)));
}

Value fill(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Value scalar) {
  return linalg::FillOp::create(builder, scalar, empty(builder, shape, scalar.getType()))
      .getResult(0);
}

Value zeros(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element) {
  return fill(builder, shape, arith::ConstantOp::create(builder, builder.getZeroAttr(element)));
}

Value reshape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape) {
  return builder.createOrFold<ReshapeOp>(tensorType(shape, getElementTypeOrSelf(tensor)), tensor,
                                         buildDynamicSizes(builder, shape));
}

Value reshapeLike(ImplicitLocOpBuilder &builder, Value tensor, Value model) {
  Type type = model.getType();
  Shape shape = shapeOf(model);
  // A size that only `model` itself can tell would outlive it.
  if (llvm::any_of(shape, [&](const Size &size) { return size.dependsOn(model); }))
    shape = shapeOf(tensor);
  return builder.createOrFold<ReshapeOp>(type, tensor, buildDynamicSizes(builder, type, shape));
}

Value transpose(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  Shape shape = applyPermutation(ArrayRef<Size>(shapeOf(tensor)), permutation);
  AffineMap read =
      AffineMap::getPermutationMap(invertPermutationVector(permutation), builder.getContext());
  return copy(builder, tensor, shape, read);
}

Value slice(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> offsets,
            ArrayRef<Size> shape, ArrayRef<Size> strides) {
  Shape ones(shape.size(), 1), starts(offsets);
  // Only an empty slice can start at the end, which MLIR's verifier refuses.
  for (auto [start, size] : llvm::zip_equal(starts, shapeOf(tensor)))
    if (start == size)
      start = 0;
  return tensor::ExtractSliceOp::create(builder, tensor, foldSizes(builder, starts),
                                        foldSizes(builder, shape),
                                        foldSizes(builder, strides.empty() ? ones : strides));
}

Value insertSlice(ImplicitLocOpBuilder &builder, Value piece, Value destination,
                  ArrayRef<Size> offsets) {
  Shape shape = shapeOf(piece);
  return tensor::InsertSliceOp::create(builder, reshape(builder, piece, shape), destination,
                                       foldSizes(builder, offsets), foldSizes(builder, shape),
                                       foldSizes(builder, Shape(shape.size(), 1)));
}

Value pad(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> low, ArrayRef<Size> high,
          Value scalar) {
  return restateIfDeep(builder,
                       tensor::PadOp::create(builder, Type(), tensor, foldSizes(builder, low),
                                             foldSizes(builder, high), scalar));
}

Value concat(ImplicitLocOpBuilder &builder, ValueRange pieces, int64_t axis) {
  return restateIfDeep(builder, tensor::ConcatOp::create(builder, axis, pieces));
}

Value generic(ImplicitLocOpBuilder &builder, ValueRange inputs, Value destination,
              ArrayRef<AffineMap> maps, BodyBuilder body) {
  linalg::GenericOp op = createGeneric(builder, inputs, destination, maps);
  // What `body` builds outside the op must come before it.
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), op.getBody(), builder.getListener());
  linalg::YieldOp::create(inner, body(inner, op.getBody()->getArguments()));
  return op.getResult(0);
}

Value copy(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape, AffineMap read) {
  return generic(builder, tensor, empty(builder, shape, getElementTypeOrSelf(tensor)),
                 {read, builder.getMultiDimIdentityMap(shape.size())},
                 [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
}

Value map(ImplicitLocOpBuilder &builder, ValueRange inputs, Type resultElement, BodyBuilder body) {
  Shape shape = shapeOf(inputs.front());
  SmallVector<AffineMap> maps(inputs.size() + 1, builder.getMultiDimIdentityMap(shape.size()));
  return generic(builder, inputs, empty(builder, shape, resultElement), maps, body);
}

Value generate(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element,
               function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body) {
  return generic(builder, {}, empty(builder, shape, element),
                 builder.getMultiDimIdentityMap(shape.size()),
                 [&](ImplicitLocOpBuilder &inner, ValueRange) {
                   SmallVector<Value> indices;
                   for (size_t loop : llvm::seq(shape.size()))
                     indices.push_back(linalg::IndexOp::create(inner, loop));
                   return body(inner, indices);
                 });
}

ValueRange loops(ImplicitLocOpBuilder &builder, ValueRange inputs, ValueRange destinations,
                 function_ref<void(ImplicitLocOpBuilder &, ValueRange)> body) {
  auto op = LoopsOp::create(builder, destinations.getTypes(), inputs, destinations);
  Block &block = op.getRegion().emplaceBlock();
  for (Type type : op.getOperandTypes()) {
    auto tensor = cast<RankedTensorType>(type);
    block.addArgument(MemRefType::get(tensor.getShape(), tensor.getElementType()), op.getLoc());
  }
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), &block);
  body(inner, block.getArguments());
  return op.getResults();
}

} // namespace stickle::nn
