// The operators that move elements, and those that compute the shapes which they take.
#include "import/tosa/Node.h"

#include "ir/LoopMarks.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::tosa_input {
namespace {

/// An operand that has `perAxis` sizes for each axis of the first.
const Shape &sizesForAxes(Node &node, unsigned position, size_t perAxis = 1) {
  size_t expected = perAxis * nn::shapeOf(node[0]).size();
  if (node.shape(position).size() != expected)
    node.refuse("operand {0} needs {1} sizes", position, expected);
  return node.shape(position);
}

Size checkedAtLeast(Node &node, const Size &size, int64_t least) {
  require(node.builder, isAtMost(node.builder, least, size),
          "a size is {}, but must be at least {}", {size, least});
  return size;
}

Value identity(Node &node) { return node[0]; }

Value concat(Node &node) {
  size_t rank = nn::shapeOf(node[0]).size();
  auto inputs = llvm::map_to_vector(llvm::seq(node.op->getNumOperands()),
                                    [&](unsigned position) { return node.tensor(position, rank); });
  return nn::concat(node.builder, inputs, node.axis());
}

Value pad(Node &node) {
  Shape sides[2];
  for (auto [position, amount] : llvm::enumerate(sizesForAxes(node, 1, 2)))
    sides[position % 2].push_back(checkedAtLeast(node, amount, 0));
  return nn::pad(node.builder, node[0], sides[0], sides[1], node.scalar(2));
}

Value reshape(Node &node) {
  Shape shape = node.shape(1);
  if (Size *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    *inferred = nn::product(nn::shapeOf(node[0])).floorDiv(nn::product(shape));
  }
  return checkedReshape(node.builder, node[0], shape);
}

Value reverse(Node &node) {
  Value input = node[0];
  Shape shape = nn::shapeOf(input);
  unsigned axis = node.axis();
  return node.generate(shape, node.resultElement(),
                       [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
                         Shape from(at);
                         from[axis] = shape[axis] - 1 - at[axis];
                         return elementAt(inner, input, from);
                       });
}

Value slice(Node &node) {
  Shape start = sizesForAxes(node, 1), sizes = sizesForAxes(node, 2);
  for (auto [size, first, whole] : llvm::zip_equal(sizes, start, nn::shapeOf(node[0])))
    size = checkedAtLeast(node, size == -1 ? whole - first : size, 0);
  return nn::slice(node.builder, node[0], start, sizes);
}

/// A broadcast along a new axis before each that repeats.
Value tile(Node &node) {
  ImplicitLocOpBuilder &builder = node.builder;
  Shape kept, loops, shape;
  SmallVector<unsigned> read;
  for (auto [size, copies] : llvm::zip_equal(nn::shapeOf(node[0]), sizesForAxes(node, 1))) {
    shape.push_back(size * checkedAtLeast(node, copies, 0));
    if (copies != 1)
      loops.push_back(copies);
    if (copies == 1 || size != 1) {
      read.push_back(loops.size());
      loops.push_back(size);
      kept.push_back(size);
    }
  }
  Value copy =
      nn::copy(builder, nn::reshape(builder, node[0], kept), loops,
               AffineMap::getMultiDimMapWithTargets(loops.size(), read, builder.getContext()));
  return nn::reshape(builder, copy, shape);
}

Value transpose(Node &node) {
  SmallVector<int64_t> permutation(cast<tosa::TransposeOp>(node.op).getPerms());
  return nn::transpose(node.builder, node.tensor(0, permutation.size()), permutation);
}

Value gather(Node &node) {
  Value values = node.tensor(0, 3), indices = node.tensor(1, 2);
  Shape shape = nn::shapeOf(values);
  shape[1] = nn::sizeOf(indices, 1);
  indices = requireShape(node.builder, indices, ArrayRef(shape).drop_back(), "the indices");
  return node.generate(
      shape, node.resultElement(), [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
        Value batch = at[0].build(inner);
        Expr row(inner, tensor::ExtractOp::create(inner, indices, {batch, at[1].build(inner)}));
        return tensor::ExtractOp::create(inner, values,
                                         {batch, row.to(inner.getIndexType()), at[2].build(inner)});
      });
}

Value scatter(Node &node) {
  ImplicitLocOpBuilder &builder = node.builder;
  Value values = node.tensor(0, 3), indices = node.tensor(1, 2);
  Shape shape = nn::shapeOf(values);
  Value bound = std::exchange(shape[1], nn::sizeOf(indices, 1)).build(builder);
  indices = requireShape(builder, indices, ArrayRef(shape).drop_back(), "the indices");
  Value rows = node.map(indices, builder.getIndexType(), [&](Scalars x) {
    ImplicitLocOpBuilder &inner = x[0].builder();
    Expr row = x[0].to(inner.getIndexType());
    cf::AssertOp::create(inner, (row >= 0) & (row < Expr(inner, bound)),
                         "an index is out of bounds");
    return row;
  });
  auto ends = llvm::map_to_vector(shape, [&](const Size &size) { return size.build(builder); });
  SmallVector<Value> zeros(3, Size(0).build(builder)), ones(3, Size(1).build(builder));
  auto body = [&](ImplicitLocOpBuilder &outer, ValueRange buffers) {
    scf::LoopVector nest =
        scf::buildLoopNest(outer, outer.getLoc(), zeros, ends, ones,
                           [&](OpBuilder &nested, Location loc, ValueRange at) {
                             ImplicitLocOpBuilder inner(loc, nested);
                             Value row = memref::LoadOp::create(inner, buffers[0], at.drop_back());
                             memref::StoreOp::create(inner,
                                                     memref::LoadOp::create(inner, buffers[1], at),
                                                     buffers[2], ValueRange{at[0], row, at[2]});
                           })
            .loops;
    nest.front()->setAttr(nn::kThreadsAttr, outer.getUnitAttr());
    nest.back()->setAttr(nn::kLanesAttr, outer.getUnitAttr());
  };
  return nn::loops(builder, {rows, requireShape(builder, node[2], shape, "the input")}, values,
                   body)
      .front();
}

/// Where a result's position falls between two of the input, along one axis.
struct Sample {
  Sample(ImplicitLocOpBuilder &builder, const Size &position, const Size &unit, const Size &size)
      : unit(builder, unit.build(builder)), fraction(builder, position.mod(unit).build(builder)) {
    for (int side : {0, 1})
      neighbours[side] = Size::max(Size::min(position.floorDiv(unit) + side, size - 1), 0);
  }

  Size nearest() const {
    ImplicitLocOpBuilder &builder = unit.builder();
    return Size::symbol(select(fraction * 2 >= unit, Expr(builder, neighbours[1].build(builder)),
                               Expr(builder, neighbours[0].build(builder))));
  }

  /// Integers are not divided by the unit, and leave that to a later rescale.
  Expr weight(int side, Type type) const {
    Expr part = (side ? fraction : unit - fraction).to(type);
    return type.isFloat() ? part / unit.to(type) : part;
  }

  Expr unit, fraction;
  Size neighbours[2];
};

Value resize(Node &node) {
  Value input = node.tensor(0, 4);
  const Shape &scale = node.shape(1), &offset = node.shape(2), &border = node.shape(3);
  Shape source = nn::shapeOf(input), shape = source;
  for (unsigned axis : {0, 1}) {
    Size extent =
        (checkedAtLeast(node, source[axis + 1], 1) - 1) * checkedAtLeast(node, scale[2 * axis], 1) -
        offset[axis] + border[axis];
    Size step = checkedAtLeast(node, scale[2 * axis + 1], 1);
    shape[axis + 1] = checkedAtLeast(node, extent.floorDiv(step) + 1, 0);
  }
  bool isBilinear = cast<tosa::ResizeOp>(node.op).getMode() == tosa::ResizeMode::BILINEAR;
  Type wide = accumulatorFor(node.resultElement());
  return node.generate(
      shape, node.resultElement(), [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
        Sample y(inner, at[1] * scale[1] + offset[0], scale[0], source[1]);
        Sample x(inner, at[2] * scale[3] + offset[1], scale[2], source[2]);
        if (!isBilinear)
          return elementAt(inner, input, {at[0], y.nearest(), x.nearest(), at[3]});
        auto corner = [&](int row, int column) {
          return elementAt(inner, input, {at[0], y.neighbours[row], x.neighbours[column], at[3]})
                     .to(wide) *
                 (y.weight(row, wide) * x.weight(column, wide));
        };
        return corner(0, 0) + corner(0, 1) + corner(1, 0) + corner(1, 1);
      });
}

Shape constantShape(Node &node) {
  return llvm::map_to_vector<4>(cast<tosa::ConstShapeOp>(node.op).getValues(),
                                [](const APInt &size) { return Size(size.getSExtValue()); });
}

Shape dimension(Node &node) { return {nn::sizeOf(node[0], node.axis())}; }

Shape concatShapes(Node &node) {
  Shape shape;
  for (unsigned position : llvm::seq(node.op->getNumOperands()))
    shape.append(node.shape(position));
  return shape;
}

Shape sliceShape(Node &node) {
  std::optional<int64_t> start = getConstantIntValue(node.scalar(1));
  int64_t count = cast<tosa::shapeType>(node.op->getResultTypes()[0]).getRank();
  if (!start || *start < 0 || *start + count > int64_t(node.shape(0).size()))
    node.refuse("the start must be a constant that keeps the slice within the shape");
  return Shape(ArrayRef(node.shape(0)).slice(*start, count));
}

template <auto function> Shape combineSizes(Node &node) {
  Shape shape;
  for (auto [lhs, rhs] : llvm::zip_equal(node.shape(0), node.shape(1))) {
    // Size's member functions are its divisions.
    if constexpr (std::is_member_function_pointer_v<decltype(function)>)
      checkedAtLeast(node, rhs, 1);
    shape.push_back(std::invoke(function, lhs, rhs));
  }
  return shape;
}

template <Size (*function)(Node &, const Size &)> Shape mapSizes(Node &node) {
  return llvm::map_to_vector<4>(node.shape(0),
                                [&](const Size &size) { return function(node, size); });
}

Size powerOfTwo(Node &node, const Size &size) {
  ImplicitLocOpBuilder &builder = node.builder;
  require(builder, isAtMost(builder, checkedAtLeast(node, size, 0), 62),
          "2 to the {} is not a size", size);
  return Size::of(builder.createOrFold<arith::ShLIOp>(Size(1).build(builder), size.build(builder)));
}

Size bitLength(Node &node, const Size &size) {
  if (std::optional<int64_t> fixed = size.constant())
    return std::bit_width(uint64_t(*fixed));
  Expr bits = Expr(node.builder, size.build(node.builder)).to(node.builder.getI64Type());
  return 64 - Size::symbol(bits.apply<math::CountLeadingZerosOp>().to(node.builder.getIndexType()));
}

Size log2Floor(Node &node, const Size &size) {
  return bitLength(node, checkedAtLeast(node, size, 1)) - 1;
}
Size log2Ceil(Node &node, const Size &size) {
  return bitLength(node, checkedAtLeast(node, size, 1) - 1);
}

} // namespace

const OperatorTable kLayoutOperators = {
    {"concat", concat, true},
    {"gather", gather, true},
    {"identity", identity, true},
    {"pad", pad, true},
    {"reshape", reshape, true},
    {"resize", resize},
    {"reverse", reverse, true},
    {"scatter", scatter, true},
    {"slice", slice, true},
    {"tile", tile, true},
    {"transpose", transpose, true},

    {"add_shape", combineSizes<std::plus<Size>{}>},
    {"concat_shape", concatShapes},
    {"const_shape", constantShape},
    {"dim", dimension, true},
    {"div_ceil_shape", combineSizes<&Size::ceilDiv>},
    {"div_floor_shape", combineSizes<&Size::floorDiv>},
    {"exp2_shape", mapSizes<powerOfTwo>},
    {"log2_ceil_shape", mapSizes<log2Ceil>},
    {"log2_floor_shape", mapSizes<log2Floor>},
    {"max_shape", combineSizes<Size::max>},
    {"min_shape", combineSizes<Size::min>},
    {"mod_shape", combineSizes<&Size::mod>},
    {"mul_shape", combineSizes<std::multiplies<Size>{}>},
    {"slice_shape", sliceShape},
    {"sub_shape", combineSizes<std::minus<Size>{}>},
};

} // namespace stickle::tosa_input
