#include "import/onnx/values/Iteration.h"

#include "import/onnx/values/Assumptions.h"
#include "import/onnx/values/ScratchBlock.h"
#include "ir/Generics.h"

namespace stickle::onnx {
namespace {

/// Whether an op is cheap and safe outside any kernel.
bool suitsMain(Operation &op) {
  auto isNarrowFloat = [](Type type) {
    return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
  };
  if (isa<arith::ConstantOp, tensor::DimOp>(op))
    return true;
  if (llvm::any_of(op.getOperandTypes(), isNarrowFloat) ||
      llvm::any_of(op.getResultTypes(), isNarrowFloat))
    return false;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return getConstantIntValue(op.getOperand(1)) > 0;
  return isa<arith::ArithDialect>(op.getDialect()) ||
         isa<math::FloorOp, math::CeilOp, math::SqrtOp>(op);
}

Shape evaluate(const Subscripts &subscripts, ArrayRef<Size> indices) {
  return llvm::map_to_vector<4>(subscripts, [&](AffineExpr e) { return nn::evaluate(e, indices); });
}

Scalars runBody(const LoopNest &nest, function_ref<Scalars(const Point &)> body,
                const Point &point) {
  Scalars results = body(point);
  for (auto [position, result] : llvm::enumerate(results))
    result = result.to((nest.initial.empty() ? result : nest.initial[position]).dtype().stored());
  return results;
}

/// Runs the loops now, if they are few and need nothing but scalars that are at hand.
std::optional<Tensors> interpret(const LoopNest &nest, function_ref<Scalars(const Point &)> body) {
  if (!isWorthComputing(nest.sizes, DType::Int64) ||
      !llvm::all_of(nest.inputs, [](const Operand &input) { return input.tensor.isKnown(); }))
    return std::nullopt;

  Shape shape = evaluate(nest.result, nest.sizes);
  std::vector<Scalars> cells(*nn::product(shape).constant(), nest.initial);

  {
    ScratchBlock scratch;
    for (int64_t step : llvm::seq(*nn::product(nest.sizes).constant())) {
      Shape indices = nn::delinearize(step, nest.sizes), cell = evaluate(nest.result, indices);
      Scalars &totals = cells[*nn::linearize(cell, shape).constant()];
      Point point{llvm::to_vector_of<Scalar, 4>(indices), {}, totals};
      for (const Operand &input : nest.inputs)
        point.elements.push_back(
            input.tensor.at(llvm::to_vector_of<Scalar>(evaluate(input.subscripts, indices))));
      totals = runBody(nest, body, point);
      if (!isWorthComputing(nest.sizes, totals[0].dtype()) ||
          !llvm::all_of(scratch.block(), suitsMain))
        return std::nullopt;
    }
    scratch.keep();
  }

  Tensors results;
  for (auto [position, first] : llvm::enumerate(cells.front())) {
    auto column = llvm::map_to_vector(cells, [&](const Scalars &cell) { return cell[position]; });
    results.push_back(Tensor::of(column, first.dtype(), shape));
  }
  return results;
}

bool isScalarAtHand(const Tensor &tensor) { return tensor.isKnown() && tensor.count() == 1; }

/// Linalg reads a loop's size from an operand. This one stands in for loops that have none.
std::optional<Operand> operandForSizes(const LoopNest &nest, ArrayRef<Operand> inputs) {
  Shape sizes;
  Subscripts loops;
  for (auto [position, size] : llvm::enumerate(nest.sizes)) {
    AffineExpr own = loop(position);
    auto indexes = [&](const Operand &input) { return llvm::is_contained(input.subscripts, own); };
    if (llvm::is_contained(nest.result, own) || llvm::any_of(inputs, indexes))
      continue;
    sizes.push_back(size);
    loops.push_back(own);
  }
  if (loops.empty())
    return std::nullopt;
  return Operand{empty(sizes, inputs.empty() ? DType::Float32 : inputs[0].tensor.dtype()), loops};
}

/// Builds the body of the generic in `region`, and gives the results' types.
SmallVector<DType> buildBody(const LoopNest &nest, ArrayRef<Operand> operands, Region &region,
                             function_ref<Scalars(const Point &)> body) {
  ScratchBlock scratch;
  Block &block = scratch.block();
  auto addArgument = [&](DType dtype) {
    return Scalar(Value(block.addArgument(dtype.type(), builder().getLoc())), dtype);
  };
  Point point;
  for (size_t position : llvm::seq(nest.sizes.size()))
    point.indices.push_back(
        Scalar::dimension(Size::symbol(linalg::IndexOp::create(builder(), position))));
  for (const Operand &input : nest.inputs)
    point.elements.push_back(isScalarAtHand(input.tensor) ? input.tensor.item()
                                                          : addArgument(input.tensor.dtype()));
  if (block.getNumArguments() < operands.size())
    addArgument(operands.back().tensor.dtype());
  for (const Scalar &initial : nest.initial)
    point.totals.push_back(addArgument(initial.dtype().stored()));

  Scalars results = runBody(nest, body, point);
  linalg::YieldOp::create(builder(), llvm::map_to_vector(results, std::mem_fn(&Scalar::value)));
  for (const Scalar &result : ArrayRef(results).drop_front(nest.initial.size()))
    addArgument(result.dtype());
  region.takeBody(scratch.region());
  return llvm::to_vector(llvm::map_range(results, std::mem_fn(&Scalar::dtype)));
}

/// Whether a size that differs from the one it broadcasts to might do so by being 1.
bool mayStretch(const Size &own, const Size &common) {
  if (own.constant())
    return false;
  // The first n entries of a table, as position embeddings take them, are min(n, capacity).
  int64_t capacity = own.estimate(int64_t{1} << 40);
  return capacity < 2 || own != Size::min(common, capacity);
}

/// Whether the names of the inputs' sizes say that it does not. Code for a size that may stretch is
/// much slower.
bool namesDenyStretch(const Size &own, const Size &common) {
  const Assumptions &assumed = assumptions();
  if (own.constant() || assumed.namesakes.empty() || assumed.accepts(kBroadcastCase))
    return false;
  Size named = assumed.byName(own), wanted = assumed.byName(common);
  return named == wanted || (!named.constant() && !mayStretch(named, wanted));
}

constexpr StringLiteral kNoBroadcast = "size {} does not broadcast to size {}";

} // namespace

AffineExpr loop(int64_t position) { return builder().getAffineDimExpr(position); }

Subscripts loopRange(int64_t first, int64_t count) {
  return llvm::to_vector(llvm::map_range(llvm::seq(first, first + count), loop));
}

bool isWorthComputing(ArrayRef<Size> shape, DType dtype) {
  // The floats that bear on shapes are scales and regions: two for each axis at most.
  constexpr int64_t kMaxKnownFloats = 12;
  int64_t limit = dtype.isFloat() ? kMaxKnownFloats : kMaxKnownElements, count = 1;
  for (const Size &size : shape) {
    int64_t fixed = size.constant().value_or(0);
    if (fixed < 1 || fixed > limit || count * fixed > limit)
      return false;
    count *= fixed;
  }
  return true;
}

void hoistSizes(Operation *op) {
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    bool isSize =
        isa<tensor::DimOp, arith::ConstantOp, arith::IndexCastOp>(inner) ||
        (isa<arith::ArithDialect>(inner->getDialect()) && suitsMain(*inner) &&
         (inner->getResult(0).getType().isIndex() || inner->getOperand(0).getType().isIndex()));
    auto isInside = [&](Value value) {
      return op->isAncestor(value.getParentRegion()->getParentOp());
    };
    if (!isSize || llvm::any_of(inner->getOperands(), isInside))
      return WalkResult::advance();
    inner->moveBefore(op);
    return WalkResult::skip();
  });
}

Tensors iterate(const LoopNest &nest, function_ref<Scalars(const Point &)> body) {
  Shape shape = evaluate(nest.result, nest.sizes);
  expectPossibleShape(shape);
  if (std::optional<Tensors> resolved = interpret(nest, body))
    return *resolved;

  SmallVector<Operand, 2> operands;
  llvm::copy_if(nest.inputs, std::back_inserter(operands),
                [](const Operand &input) { return !isScalarAtHand(input.tensor); });
  if (std::optional<Operand> extra = operandForSizes(nest, operands))
    operands.push_back(*extra);
  Region region;
  Tensors results;
  for (auto [position, dtype] : llvm::enumerate(buildBody(nest, operands, region, body)))
    results.push_back(
        nest.initial.empty() || nn::product(shape) == 0
            ? empty(shape, dtype)
            : Tensor(nn::fill(builder(), shape, nest.initial[position].to(dtype).value()), dtype,
                     shape));
  if (llvm::is_contained(nest.sizes, 0))
    return results;

  auto toMap = [&](const Subscripts &subscripts) {
    return AffineMap::get(nest.sizes.size(), 0, subscripts, builder().getContext());
  };
  SmallVector<Value> inputs, outputs = llvm::map_to_vector(results, std::mem_fn(&Tensor::value));
  SmallVector<AffineMap> maps;
  for (const Operand &operand : operands) {
    inputs.push_back(operand.tensor.value());
    maps.push_back(toMap(operand.subscripts));
  }
  maps.append(results.size(), toMap(nest.result));
  linalg::GenericOp op = nn::createGeneric(builder(), inputs, outputs, maps);
  op.getRegion().takeBody(region);
  hoistSizes(op);
  for (auto [result, value] : llvm::zip_equal(results, op.getResults()))
    result = Tensor(value, result.dtype(), shape);
  return results;
}

Tensor generate(ArrayRef<Size> shape, function_ref<Scalar(Scalars)> body) {
  return iterate({Shape(shape), {}, loopRange(0, shape.size())},
                 [&](const Point &point) { return Scalars{body(point.indices)}; })[0];
}

Tensor iota(const Size &count) {
  return generate(count, [](Scalars i) { return i[0]; });
}

Tensor generateSum(ArrayRef<Size> shape, ArrayRef<Size> terms, DType dtype,
                   function_ref<Scalar(Scalars, Scalars)> body) {
  Scalar zero = Scalar(0).to(dtype.promoted());
  LoopNest nest{join({Shape(shape), Shape(terms)}), {}, loopRange(0, shape.size()), {zero}};
  return iterate(nest, [&](const Point &point) {
    ArrayRef<Scalar> all = point.indices;
    return Scalars{point.totals[0] + body(Scalars(all.take_front(shape.size())),
                                          Scalars(all.drop_front(shape.size())))};
  })[0];
}

Tensor rearrange(ArrayRef<Size> shape, const Operand &source) {
  return iterate({Shape(shape), {source}, loopRange(0, shape.size())},
                 [](const Point &point) { return point.elements; })[0];
}

Size broadcastSizes(const Size &lhs, const Size &rhs) {
  Size common = Size::broadcast(lhs, rhs);
  if (common == lhs || common == rhs)
    return common;
  for (const auto &[own, other] : {std::pair(rhs, lhs), {lhs, rhs}}) {
    if (namesDenyStretch(own, other)) {
      assumeNoStretch(own, other, kNoBroadcast);
      return other;
    }
  }
  return common;
}

Shape broadcastShapes(ArrayRef<Size> lhs, ArrayRef<Size> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Shape common(lhs);
  for (auto [size, other] : llvm::zip(llvm::reverse(common), llvm::reverse(rhs)))
    size = broadcastSizes(size, other);
  return common;
}

Operand broadcastOperand(const Tensor &tensor, ArrayRef<Size> shape, int64_t kept) {
  int64_t rank = tensor.rank() - kept, missing = int64_t(shape.size()) - rank;
  if (missing < 0)
    refuse("a tensor of rank {0} does not broadcast to rank {1}", rank, shape.size());
  Shape bound = tensor.shape();
  Subscripts subscripts;
  SmallVector<int64_t> stretched;
  for (int64_t axis : llvm::seq(rank)) {
    const Size &own = tensor.dim(axis), &common = shape[missing + axis];
    bool isRepeated = own == 1 && common != 1;
    subscripts.push_back(isRepeated ? builder().getAffineConstantExpr(0) : loop(missing + axis));
    if (isRepeated || own == common)
      continue;
    if (!mayStretch(own, common)) {
      require(Scalar(own) == common, kNoBroadcast, {own, common});
    } else if (namesDenyStretch(own, common)) {
      assumeNoStretch(own, common, kNoBroadcast);
    } else {
      require(Scalar(own) == common || Scalar(own) == 1, kNoBroadcast, {own, common});
      stretched.push_back(axis);
    }
    bound[axis] = common;
  }
  if (stretched.empty())
    return {tensor.reshape(bound), subscripts};
  Tensor repeated = generate(bound, [&](Scalars indices) {
    for (int64_t axis : stretched)
      indices[axis] = indices[axis] * Size::min(tensor.dim(axis) - 1, 1);
    return tensor.at(indices);
  });
  return {repeated, subscripts};
}

Tensor mapAll(ArrayRef<Tensor> inputs, function_ref<Scalar(ArrayRef<Scalar>)> body) {
  LoopNest nest;
  for (const Tensor &input : inputs)
    nest.sizes = broadcastShapes(nest.sizes, input.shape());
  for (const Tensor &input : inputs)
    nest.inputs.push_back(broadcastOperand(input, nest.sizes));
  nest.result = loopRange(0, nest.sizes.size());
  return iterate(nest, [&](const Point &point) { return Scalars{body(point.elements)}; })[0];
}

Tensor map(const Tensor &input, function_ref<Scalar(const Scalar &)> body) {
  return mapAll(input, [&](ArrayRef<Scalar> elements) { return body(elements[0]); });
}

Tensor map(const Tensor &lhs, const Tensor &rhs,
           function_ref<Scalar(const Scalar &, const Scalar &)> body) {
  return mapAll({lhs, rhs}, [&](ArrayRef<Scalar> pair) { return body(pair[0], pair[1]); });
}

Tensor mapWithIndices(const Tensor &input, function_ref<Scalar(const Scalar &, Scalars)> body) {
  Subscripts axes = loopRange(0, input.rank());
  return iterate({input.shape(), {{input, axes}}, axes}, [&](const Point &point) {
    return Scalars{body(point.elements[0], point.indices)};
  })[0];
}

Tensor sumOver(const Shape &sizes, const Operand &terms, const Subscripts &result) {
  Scalar zero = Scalar(0).to(terms.tensor.dtype().promoted());
  return iterate({sizes, {terms}, result, {zero}}, [](const Point &point) {
    return Scalars{point.totals[0] + point.elements[0]};
  })[0];
}

LoopNest reductionOver(const Tensor &input, ArrayRef<int64_t> axes, Scalars initial) {
  LoopNest nest{input.shape(), {{input, loopRange(0, input.rank())}}, {}, std::move(initial)};
  for (int64_t axis : axesFrom(input))
    if (!llvm::is_contained(axes, axis))
      nest.result.push_back(loop(axis));
  return nest;
}

Tensor reduce(const Tensor &input, ArrayRef<int64_t> axes, const Scalar &initial,
              Combiner combine) {
  auto step = [&](const Point &point) {
    return Scalars{combine(point.totals[0], point.elements[0])};
  };
  Shape kept = input.shape();
  for (int64_t axis : axes)
    kept[axis] = 1;
  return iterate(reductionOver(input, axes, {initial}), step)[0].reshape(kept);
}

Tensor sum(const Tensor &input, ArrayRef<int64_t> axes) {
  return reduce(input, axes, Scalar(0).to(input.dtype().promoted()), std::plus());
}

Tensor mean(const Tensor &input, ArrayRef<int64_t> axes) {
  return sum(input, axes) / input.count(axes);
}

Tensor maximum(const Tensor &input, ArrayRef<int64_t> axes) {
  return reduce(input, axes, Scalar::lowest(input.dtype().promoted()), max);
}

Tensor minimum(const Tensor &input, ArrayRef<int64_t> axes) {
  return reduce(input, axes, Scalar::highest(input.dtype().promoted()), min);
}

Tensor softmax(const Tensor &input, int64_t axis) {
  Tensor wide = input.expectFloats("the input").promoted();
  if (wide.count() == 0)
    return wide;
  Value output = empty(wide.shape(), wide.dtype()).value();
  auto op =
      linalg::SoftmaxOp::create(builder(), output.getType(), wide.value(), output, wide.axis(axis));
  return {op->getResult(0), wide.dtype(), wide.shape()};
}

SmallVector<int64_t> axesFrom(const Tensor &tensor, int64_t first) {
  return llvm::to_vector(llvm::seq(std::min(first, tensor.rank()), tensor.rank()));
}

Tensor findExtreme(const Tensor &input, int64_t axis, Extreme wanted) {
  DType dtype = input.dtype().promoted();
  Scalars initial{wanted.isGreatest ? Scalar::lowest(dtype) : Scalar::highest(dtype),
                  Scalar(0).to(DType::Int64)};
  auto step = [&](const Point &point) {
    Scalar own = point.elements[0], best = point.totals[0];
    Scalar high = wanted.isGreatest ? own : best, low = wanted.isGreatest ? best : own;
    Scalar wins = wanted.takesLast ? high >= low : high > low;
    if (dtype.isFloat())
      wins = wins || (isNaN(own) && (truth(wanted.takesLast) || !isNaN(best)));
    return Scalars{select(wins, own, best), select(wins, point.indices[axis], point.totals[1])};
  };
  return iterate(reductionOver(input, axis, initial), step)[1].unsqueeze(axis);
}

Tensor contract(const Shape &sizes, const Operand &lhs, const Operand &rhs,
                const Subscripts &result) {
  DType dtype = lhs.tensor.dtype(), other = rhs.tensor.dtype();
  if (dtype != other && (!dtype.isFloat() || dtype.promoted() != other.promoted()))
    refuse("cannot multiply {0} by {1}", dtype.name(), other.name());
  DType total = !dtype.isFloat() && dtype.bits() < 32 ? DType::Int32 : dtype.promoted();
  return iterate({sizes, {lhs, rhs}, result, {Scalar(0).to(total)}}, [&](const Point &point) {
    Scalar left = point.elements[0].to(total), right = point.elements[1].to(total);
    return Scalars{point.totals[0] + left * right};
  })[0];
}

} // namespace stickle::onnx
