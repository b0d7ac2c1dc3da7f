// Any structured op, named or generic, as the generics of the hub: its operands' sizes checked and
// bound, a destination only where it is read, independent results apart, and a contraction bare.
//
//   out + (a - zero) * b, into a bias   →   x = a - zero;  p = 0 + x * b;  p + bias
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "import/mlir/LoopNest.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace stickle::mlir_input {
namespace {

using nn::Shape;
using nn::Size;

/// The least and the greatest value of a subscript.
std::pair<Size, Size> rangeOf(Location loc, AffineExpr subscript, ArrayRef<Size> loopSizes) {
  if (auto loop = dyn_cast<AffineDimExpr>(subscript))
    return {0, loopSizes[loop.getPosition()] - 1};
  if (auto constant = dyn_cast<AffineConstantExpr>(subscript))
    return {constant.getValue(), constant.getValue()};
  if (!subscript.isPureAffine() || isa<AffineSymbolExpr>(subscript))
    refuse(loc, "subscript {0} is not affine in the loops", subscript);
  auto binary = cast<AffineBinaryOpExpr>(subscript);
  auto [low, high] = rangeOf(loc, binary.getLHS(), loopSizes);
  auto [least, most] = rangeOf(loc, binary.getRHS(), loopSizes);
  if (binary.getKind() == AffineExprKind::Add)
    return {low + least, high + most};
  if (binary.getKind() == AffineExprKind::Mul)
    return most.isKnownNonNegative() ? std::pair(low * most, high * most)
                                     : std::pair(high * most, low * most);
  if (!(most - 1).isKnownNonNegative())
    refuse(loc, "subscript {0} needs a positive divisor", subscript);
  if (binary.getKind() == AffineExprKind::Mod)
    return {0, low.isKnownNonNegative() ? Size::min(high, most - 1) : most - 1};
  if (binary.getKind() == AffineExprKind::CeilDiv)
    return {low.ceilDiv(most), high.ceilDiv(most)};
  return {low.floorDiv(most), high.floorDiv(most)};
}

/// Of the sizes that the operands give a loop, a constant wins, and then the result's.
Shape chooseLoopSizes(linalg::LinalgOp op) {
  Shape sizes = nn::loopSizesOf(op);
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, subscript] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(subscript))
        if (Size size = nn::sizeOf(operand.get(), axis); size.constant())
          sizes[loop.getPosition()] = size;
  return sizes;
}

Value bindOperand(ImplicitLocOpBuilder &builder, OpOperand &operand, AffineMap map,
                  const Shape &loopSizes) {
  std::string name = "operand " + std::to_string(operand.getOperandNumber());
  Shape shape = nn::shapeOf(operand.get());
  for (auto [axis, subscript, size] : llvm::enumerate(map.getResults(), shape)) {
    if (auto loop = dyn_cast<AffineDimExpr>(subscript)) {
      size = loopSizes[loop.getPosition()];
      continue;
    }
    auto [low, high] = rangeOf(builder.getLoc(), subscript, loopSizes);
    Value fits = both(builder, isAtMost(builder, 0, low), isAtMost(builder, high + 1, size));
    require(builder, either(builder, fits, isEqual(builder, nn::product(loopSizes), 0)),
            "dimension " + Twine(axis) + " of " + name + " is {}, but is indexed from {} to {}",
            {size, low, high});
  }
  return requireShape(builder, operand.get(), shape, name);
}

/// Checks the body's ops, and moves those that compute sizes out of it.
void tidyBody(linalg::LinalgOp op) {
  auto isOutside = [&](Value value) {
    return !op->getRegion(0).isAncestor(value.getParentRegion());
  };
  op.getBlock()->walk([&](Operation *step) {
    bool isArithmetic = llvm::is_contained({"arith", "math", "nn", "zlow"},
                                           step->getName().getDialectNamespace()) &&
                        isMemoryEffectFree(step);
    if (llvm::any_of(step->getResultTypes(), llvm::IsaPred<ShapedType>) ||
        (!isArithmetic &&
         !isa<linalg::IndexOp, linalg::YieldOp, tensor::ExtractOp, tensor::DimOp, cf::AssertOp,
              scf::IfOp, scf::ForOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(step)))
      refuse(op.getLoc(), "its body holds {0}, which is not supported there", step->getName());
    bool isSize = isa<arith::ConstantOp, tensor::DimOp>(step) ||
                  (isArithmetic && isPure(step) && step->getResultTypes()[0].isIntOrIndex());
    if (isSize && llvm::all_of(step->getOperands(), isOutside))
      step->moveBefore(op);
    else if (!isa<arith::SelectOp>(step))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), step);
    if (Value simpler =
            isArithmetic ? simplifySizeArithmetic(builder, step) : lowerTensorOp(builder, step))
      replaceOp(builder, step, simpler);
  });
}

/// The one number that fills a tensor, if that is evident.
Value fillerOf(ImplicitLocOpBuilder &builder, Value tensor) {
  while (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>())
    tensor = reshape.getSource();
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return fill.value();
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return arith::ConstantOp::create(builder, cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  return nullptr;
}

/// Reads what a broadcast repeats, in place of the repetitions.
void skipBroadcast(Access &access) {
  auto copy = access.tensor.getDefiningOp<linalg::GenericOp>();
  if (!copy || !nn::isCopy(copy) || !nn::resultMapOf(copy).isIdentity())
    return;
  AffineMap read = copy.getIndexingMapsArray()[0];
  if (read.isProjectedPermutation() && read.getNumResults() < read.getNumDims())
    access = {copy.getInputs()[0], read.compose(access.map), access.element};
}

/// Reshapes away the axes of size 1 that are indexed by a constant.
void dropFixedAxes(ImplicitLocOpBuilder &builder, Access &access) {
  Shape kept;
  llvm::SmallBitVector dropped(access.map.getNumResults());
  for (auto [axis, size] : llvm::enumerate(nn::shapeOf(access.tensor))) {
    dropped[axis] = size == 1 && access.map.getResult(axis) == 0;
    if (!dropped[axis])
      kept.push_back(size);
  }
  if (dropped.any())
    access = {checkedReshape(builder, access.tensor, kept), access.map.dropResults(dropped),
              access.element};
}

/// The product in `out + a * b`, or null.
Operation *productIn(const LoopNest &nest, const Access &output, Value result) {
  Operation *sum = result.getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum) || output.map.isPermutation() ||
      !llvm::is_contained(sum->getOperands(), output.element))
    return nullptr;
  Value term = sum->getOperand(sum->getOperand(0) == output.element);
  Operation *product = term.getDefiningOp();
  bool isProduct = isa_and_present<arith::MulFOp, arith::MulIOp>(product) &&
                   product->getBlock() == nest.body && nest.sliceOf(term).outputs.empty();
  return isProduct ? product : nullptr;
}

/// Whether this is a byte less a zero point that is known to be one too.
bool fitsIn16Bits(Value factor) {
  auto difference = factor.getDefiningOp<arith::SubIOp>();
  Operation *widening = difference ? difference.getLhs().getDefiningOp() : nullptr;
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widening) ||
      !widening->getOperand(0).getType().isInteger(8) ||
      factor.getType().getIntOrFloatBitWidth() <= 16)
    return false;
  std::optional<int64_t> zeroPoint = getConstantIntValue(difference.getRhs());
  return zeroPoint && *zeroPoint >= -256 && *zeroPoint <= 256;
}

/// Computes a factor beforehand, once for each element of the one input whose axes it varies along.
void precomputeFactor(ImplicitLocOpBuilder &builder, LoopNest &nest, OpOperand &factor) {
  LoopNest::Slice slice = nest.sliceOf(factor.get());
  if (llvm::all_of(slice.steps, llvm::IsaPred<CastOpInterface>) ||
      !llvm::all_of(slice.steps, [](Operation *step) {
        return OpTrait::hasElementwiseMappableTraits(step) && isPure(step);
      }))
    return;
  auto covers = [&](const Access &widest) {
    return llvm::all_of(slice.inputs, [&](const Access &input) {
      return llvm::all_of(input.map.getResults(), [&](AffineExpr subscript) {
        return llvm::is_contained(widest.map.getResults(), subscript) &&
               (&input == &widest || isa<AffineDimExpr>(subscript));
      });
    });
  };
  const Access *widest = llvm::find_if(slice.inputs, covers);
  if (widest == slice.inputs.end())
    return;

  LoopNest elementwise{nn::shapeOf(widest->tensor), slice.inputs, {}, nest.body};
  AffineMap identity = builder.getMultiDimIdentityMap(elementwise.loopSizes.size());
  for (Access &input : elementwise.inputs) {
    auto axes = llvm::map_to_vector(input.map.getResults(), [&](AffineExpr subscript) {
      return *widest->map.getResultPosition(subscript);
    });
    input.map = input.element == widest->element ? identity : identity.getSubMap(axes);
  }
  Value stored = factor.get();
  if (fitsIn16Bits(stored)) {
    ImplicitLocOpBuilder inner(builder.getLoc(), factor.getOwner());
    stored = nn::Expr(inner, stored).to(inner.getI16Type());
    factor.set(nn::Expr(inner, stored).to(factor.get().getType()));
  }
  Access result{nn::empty(builder, elementwise.loopSizes, stored.getType()), identity};
  nest.inputs.push_back({elementwise.build(builder, result, stored).front(), widest->map, stored});
}

Value buildContraction(ImplicitLocOpBuilder &builder, LoopNest &nest, Access output, Value result,
                       Operation *product) {
  for (OpOperand &factor : product->getOpOperands())
    precomputeFactor(builder, nest, factor);
  Value start = output.tensor, filler = fillerOf(builder, start);
  output.tensor = nn::zeros(builder, nn::shapeOf(start), result.getType());
  Value sum = nest.build(builder, output, result).front();
  if (filler && (matchPattern(filler, m_Zero()) || matchPattern(filler, m_AnyZeroFloat())))
    return sum;
  AffineMap identity = builder.getMultiDimIdentityMap(output.map.getNumResults());
  Access bias{start, identity};
  skipBroadcast(bias);
  return nn::generic(
      builder, {sum, bias.tensor}, nn::empty(builder, nn::shapeOf(sum), result.getType()),
      {identity, bias.map, identity}, [](ImplicitLocOpBuilder &inner, ValueRange terms) -> Value {
        return nn::Expr(inner, terms[0]) + nn::Expr(inner, terms[1]);
      });
}

/// A result that has one iteration for each element.
Value buildElementwise(ImplicitLocOpBuilder &builder, const LoopNest &nest, const Access &output,
                       Value result) {
  Shape shape = nn::shapeOf(output.tensor);
  if (result.getParentBlock() != nest.body)
    return nn::fill(builder, shape, result);
  for (const Access &input : nest.inputs)
    if (input.element == result && input.map == output.map)
      return input.tensor;
  // The loops are put in the result's order, so that a transpose shows in the inputs' maps.
  Value value =
      nest.build(builder, Access{nn::empty(builder, shape, result.getType()), output.map}, result)
          .front();
  auto generic = value.getDefiningOp<linalg::GenericOp>();
  AffineMap reorder = inversePermutation(output.map);
  auto maps = llvm::map_to_vector(generic.getIndexingMapsArray(),
                                  [&](AffineMap map) { return map.compose(reorder); });
  generic.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  generic.walk(
      [&](linalg::IndexOp counter) { counter.setDim(reorder.getDimPosition(counter.getDim())); });
  return value;
}

/// The result at `position`, along with the others that its iterations read.
Value buildResult(ImplicitLocOpBuilder &builder, LoopNest &nest, unsigned position) {
  SmallVector<Access> outputs{nest.outputs[position]};
  SmallVector<Value> results{nest.body->back().getOperand(position)};
  if (llvm::all_of(nest.outputs, [](const Access &output) { return output.map.isPermutation(); })) {
    LoopNest elementwise = nest;
    elementwise.inputs.append(nest.outputs);
    return buildElementwise(builder, elementwise, outputs[0], results[0]);
  }
  if (Operation *product = productIn(nest, outputs[0], results[0]))
    return buildContraction(builder, nest, outputs[0], results[0], product);
  auto isOther = [&](const Access &read) { return read.element != outputs[0].element; };
  if (llvm::none_of(nest.sliceOf(results).outputs, isOther))
    return nest.build(builder, outputs, results).front();
  return nest.build(builder, nest.outputs, nest.body->back().getOperands())[position];
}

} // namespace

SmallVector<Value> lowerStructuredOp(ImplicitLocOpBuilder &builder, linalg::LinalgOp op) {
  LoopNest nest{.loopSizes = chooseLoopSizes(op), .body = op.getBlock()};
  for (OpOperand &operand : op->getOpOperands()) {
    Access access{operand.get(), op.getMatchingIndexingMap(&operand),
                  op.getMatchingBlockArgument(&operand)};
    Value scalar = access.tensor;
    if (isa<TensorType>(access.tensor.getType())) {
      access.tensor = bindOperand(builder, operand, access.map, nest.loopSizes);
      // Uniform weights stay weights, so that a product of them is still a contraction.
      bool mayInline = op.isDpsInput(&operand) &&
                       (op.getNumReductionLoops() == 0 || access.map.getNumResults() == 0);
      scalar = mayInline ? fillerOf(builder, access.tensor) : nullptr;
    }
    if (scalar)
      access.element.replaceAllUsesWith(scalar);
    else
      (op.isDpsInput(&operand) ? nest.inputs : nest.outputs).push_back(access);
  }
  SmallVector<Shape> shapes;
  for (Access &output : nest.outputs) {
    shapes.push_back(nn::shapeOf(output.tensor));
    dropFixedAxes(builder, output);
  }
  tidyBody(op);
  hoistChecks(builder, nest);

  for (Access &input : nest.inputs) {
    skipBroadcast(input);
    dropFixedAxes(builder, input);
  }
  SmallVector<Value> results;
  for (auto [position, shape] : llvm::enumerate(shapes))
    results.push_back(nn::reshape(builder, buildResult(builder, nest, position), shape));
  return results;
}

} // namespace stickle::mlir_input
