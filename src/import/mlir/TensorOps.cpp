// The ops that move tensors. Upstream leaves a wrong size or offset undefined; here each is
// checked.
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::mlir_input {
namespace {

using nn::Shape;
using nn::Size;

Shape checkedSizes(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> indices) {
  Shape shape = nn::toShape(indices);
  requireSizes(builder, shape);
  return shape;
}

Shape resultSizes(ImplicitLocOpBuilder &builder, Value result, ValueRange dynamicSizes) {
  return checkedSizes(builder, getMixedValues(cast<ShapedType>(result.getType()).getShape(),
                                              dynamicSizes, builder));
}

Shape checkedIndices(ImplicitLocOpBuilder &builder, Value tensor, ValueRange indices) {
  Shape at = nn::toShape(getAsOpFoldResult(indices));
  for (auto [index, size] : llvm::zip_equal(at, nn::shapeOf(tensor)))
    require(builder, isWithin(builder, index, size), "index {} is out of bounds for size {}",
            {index, size});
  return at;
}

/// Whether `count` indices that start at `first` and lie `stride` apart are all below `bound`.
/// Any of them may be data, so the last index is never computed: it could wrap around.
Value fitsAxis(ImplicitLocOpBuilder &builder, const Size &first, const Size &count,
               const Size &stride, const Size &bound) {
  if (stride == 1)
    return both(builder, isAtMost(builder, count, bound),
                isWithin(builder, first, bound - count + 1));
  Size steps = count - 1;
  Value strideFits = both(builder, isAtMost(builder, 0 - first.floorDiv(steps), stride),
                          isAtMost(builder, stride, (bound - 1 - first).floorDiv(steps)));
  return both(builder, isWithin(builder, first, bound),
              either(builder, isEqual(builder, steps, 0), strideFits));
}

struct Slice {
  Slice(ImplicitLocOpBuilder &builder, OffsetSizeAndStrideOpInterface op, Value whole)
      : offsets(nn::toShape(op.getMixedOffsets())),
        sizes(checkedSizes(builder, op.getMixedSizes())),
        strides(nn::toShape(op.getMixedStrides())) {
    for (auto [first, size, stride, bound] :
         llvm::zip_equal(offsets, sizes, strides, nn::shapeOf(whole))) {
      Size last = first + (size - 1) * stride;
      Value fits = fitsAxis(builder, first, size, stride, bound);
      require(builder, either(builder, fits, isEqual(builder, size, 0)),
              "the slice from {} to {} is out of bounds for size {}", {first, last, bound});
    }
  }

  Shape withoutAxes(const llvm::SmallBitVector &dropped) const {
    Shape kept;
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (!dropped.test(axis))
        kept.push_back(size);
    return kept;
  }

  Shape offsets, sizes, strides;
};

/// A tensor whose elements are computed from their indices by the region of `op`.
Value generate(ImplicitLocOpBuilder &builder, Operation *op, ArrayRef<Size> shape) {
  Block &body = op->getRegion(0).front();
  return nn::generate(builder, shape, getElementTypeOrSelf(op->getResult(0)),
                      [&](ImplicitLocOpBuilder &inner, ValueRange indices) {
                        IRMapping mapping;
                        mapping.map(body.getArguments(), indices);
                        for (Operation &step : body.without_terminator())
                          inner.clone(step, mapping);
                        return mapping.lookupOrDefault(body.back().getOperand(0));
                      });
}

Value lower(ImplicitLocOpBuilder &builder, tensor::EmptyOp op) {
  return nn::empty(builder, checkedSizes(builder, op.getMixedSizes()), getElementTypeOrSelf(op));
}

Value lower(ImplicitLocOpBuilder &builder, bufferization::AllocTensorOp op) {
  if (op.getCopy())
    return op.getCopy();
  return nn::empty(builder, resultSizes(builder, op, op.getDynamicSizes()),
                   getElementTypeOrSelf(op));
}

Value lower(ImplicitLocOpBuilder &builder, tensor::SplatOp op) {
  return nn::fill(builder, resultSizes(builder, op, op.getDynamicSizes()), op.getInput());
}

Value lower(ImplicitLocOpBuilder &builder, tensor::GenerateOp op) {
  return generate(builder, op, resultSizes(builder, op, op.getDynamicExtents()));
}

Value lower(ImplicitLocOpBuilder &builder, tensor::BitcastOp op) {
  Type element = getElementTypeOrSelf(op);
  return nn::map(builder, op.getSource(), element,
                 [&](ImplicitLocOpBuilder &inner, ValueRange bits) -> Value {
                   return nn::Expr(inner, bits[0]).as(element);
                 });
}

Value lower(ImplicitLocOpBuilder &builder, tensor::RankOp op) {
  return Size(nn::shapeOf(op.getTensor()).size()).build(builder);
}

Value lower(ImplicitLocOpBuilder &builder, tensor::DimOp op) {
  Shape shape = nn::shapeOf(op.getSource());
  Size axis = Size::of(op.getIndex());
  if (!op->hasAttr(kInBoundsAttr))
    require(builder, isWithin(builder, axis, shape.size()), "there is no dimension {}", axis);
  Value size = Size(0).build(builder);
  for (auto [position, candidate] : llvm::enumerate(shape))
    size = builder.createOrFold<arith::SelectOp>(isEqual(builder, axis, position),
                                                 candidate.build(builder), size);
  return size;
}

Value lower(ImplicitLocOpBuilder &builder, tensor::ExtractOp op) {
  if (!op->hasAttr(kInBoundsAttr))
    checkedIndices(builder, op.getTensor(), op.getIndices());
  return builder.createOrFold<tensor::ExtractOp>(withKnownSizes(builder, op.getTensor()),
                                                 op.getIndices());
}

Value lower(ImplicitLocOpBuilder &builder, tensor::InsertOp op) {
  Shape at = checkedIndices(builder, op.getDest(), op.getIndices());
  return nn::insertSlice(builder, nn::fill(builder, Shape(at.size(), 1), op.getScalar()),
                         withKnownSizes(builder, op.getDest()), at);
}

Value lower(ImplicitLocOpBuilder &builder, tensor::ExpandShapeOp op) {
  return checkedReshape(builder, op.getSrc(), nn::toShape(op.getMixedOutputShape()));
}

Value lower(ImplicitLocOpBuilder &builder, tensor::CollapseShapeOp op) {
  Shape source = nn::shapeOf(op.getSrc()), shape;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    shape.push_back(nn::product(ArrayRef(source).slice(group.front(), group.size())));
  return checkedReshape(builder, op.getSrc(), shape);
}

Value lower(ImplicitLocOpBuilder &builder, tensor::ReshapeOp op) {
  Shape shape;
  for (auto [axis, fixed] : llvm::enumerate(cast<ShapedType>(op.getType()).getShape())) {
    Value size = builder.createOrFold<tensor::ExtractOp>(op.getShape(), Size(axis).build(builder));
    size = nn::Expr(builder, size).to(builder.getIndexType());
    if (Operation *cast = size.getDefiningOp())
      if (Value simpler = simplifySizeArithmetic(builder, cast))
        size = simpler;
    shape.push_back(ShapedType::isDynamic(fixed) ? Size::of(size) : fixed);
  }
  return checkedReshape(builder, op.getSource(), shape);
}

Value lower(ImplicitLocOpBuilder &builder, tensor::ExtractSliceOp op) {
  Slice slice(builder, op, op.getSource());
  Value part = nn::slice(builder, withKnownSizes(builder, op.getSource()), slice.offsets,
                         slice.sizes, slice.strides);
  return nn::reshape(builder, part, slice.withoutAxes(op.getDroppedDims()));
}

Value lower(ImplicitLocOpBuilder &builder, tensor::InsertSliceOp op) {
  Slice slice(builder, op, op.getDest());
  Value part =
      requireShape(builder, op.getSource(), slice.withoutAxes(op.getDroppedDims()), "the source");
  return tensor::InsertSliceOp::create(
      builder, nn::reshape(builder, part, slice.sizes), withKnownSizes(builder, op.getDest()),
      nn::foldSizes(builder, slice.offsets), nn::foldSizes(builder, slice.sizes),
      nn::foldSizes(builder, slice.strides));
}

Value lower(ImplicitLocOpBuilder &builder, tensor::PadOp op) {
  Shape low = checkedSizes(builder, op.getMixedLowPad());
  Shape high = checkedSizes(builder, op.getMixedHighPad());
  Value source = withKnownSizes(builder, op.getSource()), filler = op.getConstantPaddingValue();
  if (filler) {
    if (op->isAncestor(filler.getParentBlock()->getParentOp()))
      filler.getDefiningOp()->moveBefore(op);
    return nn::pad(builder, source, low, high, filler);
  }
  auto border = generate(builder, op, nn::shapeOf(op)).getDefiningOp<linalg::LinalgOp>();
  ImplicitLocOpBuilder before(op.getLoc(), border);
  Value checked = lowerStructuredOp(before, border).front();
  border.erase();
  return nn::insertSlice(builder, source, checked, low);
}

Value lower(ImplicitLocOpBuilder &builder, tensor::ConcatOp op) {
  Shape shape = nn::shapeOf(op.getInputs().front());
  for (Value input : op.getInputs())
    for (auto [size, other] : llvm::zip_equal(shape, nn::shapeOf(input)))
      size = other.constant() ? other : size;
  SmallVector<Value> inputs;
  for (auto [position, input] : llvm::enumerate(op.getInputs())) {
    shape[op.getDim()] = nn::sizeOf(input, op.getDim());
    inputs.push_back(requireShape(builder, input, shape, "operand " + Twine(position)));
  }
  return nn::concat(builder, inputs, op.getDim());
}

Value lower(ImplicitLocOpBuilder &builder, tensor::GatherOp op) {
  ArrayRef<int64_t> gathered = op.getGatherDims();
  Shape source = nn::shapeOf(op.getSource()), shape = nn::shapeOf(op.getIndices());
  shape.pop_back();
  size_t leading = shape.size();
  bool keepsAxes = op.getType().getRank() == int64_t(leading + source.size());
  for (auto [axis, size] : llvm::enumerate(source))
    if (keepsAxes || !llvm::is_contained(gathered, axis))
      shape.push_back(llvm::is_contained(gathered, axis) ? 1 : size);
  auto element = [&](ImplicitLocOpBuilder &inner, ValueRange at) -> Value {
    SmallVector<Value> position(at.take_front(leading + 1)), indices;
    position.resize(leading + 1);
    ValueRange rest = at.drop_front(leading);
    for (int64_t axis : llvm::seq<int64_t>(source.size())) {
      const int64_t *found = llvm::find(gathered, axis);
      position.back() = Size(found - gathered.begin()).build(inner);
      if (found == gathered.end())
        indices.push_back(rest.front());
      else
        indices.push_back(
            nn::Expr(inner, tensor::ExtractOp::create(inner, op.getIndices(), position))
                .to(inner.getIndexType()));
      rest = rest.drop_front(keepsAxes || found == gathered.end());
    }
    return tensor::ExtractOp::create(inner, op.getSource(), indices);
  };
  return nn::generate(builder, shape, getElementTypeOrSelf(op), element);
}

Value lower(ImplicitLocOpBuilder &builder, linalg::SoftmaxOp op) {
  Value input = withKnownSizes(builder, op.getInput());
  Shape shape = nn::shapeOf(input);
  Type element = getElementTypeOrSelf(input);
  if (!isa<FloatType>(element) || element != getElementTypeOrSelf(op.getOutput()))
    refuse(op.getLoc(), "the input and the output must hold one type of float");
  requireShape(builder, op.getOutput(), shape, "the output");
  return linalg::SoftmaxOp::create(builder, input.getType(), input,
                                   nn::empty(builder, shape, element), op.getDimension())
      .getResult()[0];
}

/// How linalg.pack and linalg.unpack relate a plain tensor to a tiled one.
struct Tiling {
  Tiling(ImplicitLocOpBuilder &builder, auto op, const Shape &plain) : padded(plain) {
    Shape tiles = nn::toShape(op.getMixedTiles());
    SmallVector<int64_t> inner(tiles.size());
    for (auto [axis, size] : llvm::enumerate(padded)) {
      permutation.push_back(split.size());
      size_t position = llvm::find(op.getInnerDimsPos(), axis) - op.getInnerDimsPos().begin();
      if (position == tiles.size()) {
        split.push_back(size);
        continue;
      }
      const Size &tile = tiles[position];
      require(builder, isAtMost(builder, 1, tile), "a tile cannot have size {}", tile);
      inner[position] = split.size() + 1;
      split.append({size.ceilDiv(tile), tile});
      size = size.roundUp(tile);
    }
    if (!op.getOuterDimsPerm().empty())
      applyPermutationToVector(permutation, op.getOuterDimsPerm());
    permutation.append(inner);
  }

  Shape tiled() const { return llvm::to_vector<4>(applyPermutation(ArrayRef(split), permutation)); }

  /// The plain shape in whole tiles, and the same with each tiled axis split in two.
  Shape padded, split;
  /// From `split` to the tiled shape.
  SmallVector<int64_t> permutation;
};

Value lower(ImplicitLocOpBuilder &builder, linalg::PackOp op) {
  Value source = withKnownSizes(builder, op.getSource());
  Shape plain = nn::shapeOf(source), extra;
  Tiling tiling(builder, op, plain);
  requireShape(builder, op.getDest(), tiling.tiled(), "the destination");
  for (auto [size, padded] : llvm::zip_equal(plain, tiling.padded))
    extra.push_back(padded - size);
  if (op.getPaddingValue() && plain != tiling.padded) {
    Shape none(plain.size());
    source = nn::reshape(builder, nn::pad(builder, source, none, extra, op.getPaddingValue()),
                         tiling.padded);
  }
  source = requireShape(builder, source, tiling.padded, "the source, which is not padded,");
  return nn::transpose(builder, nn::reshape(builder, source, tiling.split), tiling.permutation);
}

Value lower(ImplicitLocOpBuilder &builder, linalg::UnPackOp op) {
  Shape plain = nn::shapeOf(op.getDest());
  Tiling tiling(builder, op, plain);
  Value source = requireShape(builder, op.getSource(), tiling.tiled(), "the source");
  Value split = nn::transpose(builder, source, invertPermutationVector(tiling.permutation));
  return nn::slice(builder, nn::reshape(builder, split, tiling.padded), Shape(plain.size()), plain);
}

} // namespace

Value lowerTensorOp(ImplicitLocOpBuilder &builder, Operation *op) {
  using namespace tensor;
  return TypeSwitch<Operation *, Value>(op)
      .Case<BitcastOp, CollapseShapeOp, ConcatOp, DimOp, EmptyOp, ExpandShapeOp, ExtractOp,
            ExtractSliceOp, GatherOp, GenerateOp, InsertOp, InsertSliceOp, PadOp, RankOp, ReshapeOp,
            SplatOp, bufferization::AllocTensorOp, linalg::PackOp, linalg::SoftmaxOp,
            linalg::UnPackOp>([&](auto known) { return lower(builder, known); })
      .Case<CastOp, bufferization::MaterializeInDestinationOp>(
          [&](auto) { return op->getOperand(0); })
      .Case([](FromElementsOp) { return nullptr; })
      .Default([&](Operation *) -> Value { refuse(op->getLoc(), "this op is not supported"); });
}

} // namespace stickle::mlir_input
