// Replaces each stickified tensor by the dense integer tensor that is its buffer:
//
//   %s = zhigh.Stick(%x)       →  %s = pad, reshape, transpose and encode %x
//   %r = zhigh.Relu(%s)        →  %r = zlow.buffers ins(%s, %shape) outs(empty) { zlow.relu ... }
//   %y = zhigh.Unstick(%r)     →  %y = slice, transpose, reshape and decode %r
#include "nnpa/lower/Passes.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zhigh/Shapes.h"
#include "dialect/zlow/Buffers.h"
#include "dialect/zlow/Ops.h"
#include "ir/Checks.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "lib/nnpa/DLFloat16.h"
#include "nnpa/lower/CpuOps.h"
#include "nnpa/lower/Sticks.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;
using nn::shapeOf;
using enum OpFamily;

Shape stickShapeOf(Value sticks) { return nnpa::stickShapeOf(layoutOf(sticks), shapeOf(sticks)); }
bool isStack(Value matrices) { return layoutOf(matrices) == ZDNN_3DS; }

/// A Stick to NHWC takes NCHW, and an Unstick gives it.
Layout plainLayoutOf(Value sticks) {
  return layoutOf(sticks) == ZDNN_NHWC ? ZDNN_NCHW : layoutOf(sticks);
}

/// The tensor that `op` repacks, if its layout only names the same bytes differently, as 4DS and
/// 3DS can.
Value findSameBytes(PackOp op) {
  nn::View view(op.getIn());
  auto unpack = view.source.getDefiningOp<UnpackOp>();
  if (!unpack || !llvm::all_of(view.steps, llvm::IsaPred<nn::ReshapeOp>))
    return nullptr;
  Value source = unpack.getIn(), result = op.getResult();
  bool keepsOrder = layoutOf(source) != ZDNN_NCHW && layoutOf(result) != ZDNN_NCHW;
  return keepsOrder && stickShapeOf(source) == stickShapeOf(result) ? source : nullptr;
}

class Lowering {
public:
  explicit Lowering(ModuleOp module) : builder(module.getLoc(), module.getContext()) {
    module.walk([&](PackOp op) { sameBytes[op] = findSameBytes(op); });
  }

  void lower(Operation *op) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    for (const auto &[actual, expected, what] : sizeConstraintsOf(op))
      nn::checkSizes(builder, actual, arith::CmpIPredicate::eq, expected,
                     what + " is {}, but must be {}");
    if (isAbsent(op->getResult(0)))
      return finish(op, {absent(builder), scalar(1), scalar(0)});
    AllOps::visit(op, [&](auto known) { finish(op, lowered(known)); });
  }

  /// Erases a lowered op, whose remaining users can only ask for its sizes.
  LogicalResult erase(Operation *op) {
    for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
      auto dimension = dyn_cast<tensor::DimOp>(user);
      if (!dimension || !dimension.getConstantIndex() || !writtenShapes.contains(op))
        return user->emitOpError("cannot take a stickified tensor; unstick it first");
      builder.setInsertionPoint(dimension);
      dimension.replaceAllUsesWith(writtenShapes[op][*dimension.getConstantIndex()].build(builder));
      dimension.erase();
    }
    op->erase();
    return success();
  }

private:
  using Values = SmallVector<Value>;

  /// Stickified results keep their users until all are lowered, since those read their sizes.
  void finish(Operation *op, const Values &values) {
    for (auto [result, value] : llvm::zip(op->getResults(), values)) {
      if (layoutOf(result.getType()))
        physical[result] = value;
      else
        result.replaceAllUsesWith(nn::castTo(builder, value, result.getType()));
    }
  }

  Value scalar(float number) {
    auto type = RankedTensorType::get({}, builder.getF32Type());
    return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, number));
  }
  Value scalarOr(Value given, float number) { return isAbsent(given) ? scalar(number) : given; }

  Value bufferOr(Value sticks, Layout layout, ArrayRef<Size> shape, Quantization type = {}) {
    return isAbsent(sticks) ? stickBuilder.zeros(layout, shape, type) : physical.at(sticks);
  }
  Value allocate(Value sticks) {
    return nn::empty(builder, physicalShapeOf(stickShapeOf(sticks)), builder.getI16Type());
  }
  Value workArea(const Size &bytes) { return nn::empty(builder, bytes, builder.getI8Type()); }
  Value sizes(ArrayRef<Size> list) { return buildSizeTensor(builder, list); }

  /// Builds the ZLow op of `op`'s row in the table, with `op`'s attributes of the same names. Each
  /// of `op`'s operands and results among `operands` stands for its buffer.
  template <typename OpType>
  Values call(OpType op, const Values &operands, ArrayRef<NamedAttribute> more = {}) {
    OperationState state(op.getLoc(), ZLowOpOf<*kKindOf<OpType>>::type::getOperationName());
    state.addAttributes(more);
    for (StringAttr known : state.name.getAttributeNames())
      if (Attribute value = op->getAttr(known); value && !state.attributes.get(known))
        state.addAttribute(known, value);

    state.operands = llvm::map_to_vector(operands, [&](Value operand) {
      if (operand.getDefiningOp() == op)
        return allocate(operand);
      return layoutOf(operand.getType()) ? physical.at(operand) : operand;
    });
    OwningOpRef<Operation *> model = Operation::create(state);
    Values after = zlow::callOnTensors(builder, *model, state.operands), results;
    for (auto [operand, buffer] : llvm::zip_equal(operands, after))
      if (operand.getDefiningOp() == op)
        results.push_back(buffer);
    return results;
  }

  //===--- What the CPU runs ---===//

  Values lowered(StickOp op) {
    return {stickBuilder.stick(op.getIn(), plainLayoutOf(op), saturates(op))};
  }
  Values lowered(UnstickOp op) {
    return {stickBuilder.unstick(physical.at(op.getIn()), plainLayoutOf(op.getIn()), shapeOf(op))};
  }
  Values lowered(PackOp op) {
    if (Value source = sameBytes.lookup(op))
      return {physical.at(source)};
    return {stickBuilder.pack(op.getIn(), layoutOf(op.getResult()))};
  }
  Values lowered(UnpackOp op) {
    return {stickBuilder.unpack(physical.at(op.getIn()), layoutOf(op.getIn()), shapeOf(op))};
  }
  Values lowered(F32ToDLF16Op op) {
    Value codes = stickBuilder.encode(op.getIn(), saturates(op));
    return {bitcast(builder, codes, builder.getF16Type())};
  }
  Values lowered(DLF16ToF32Op op) {
    return {stickBuilder.decode(bitcast(builder, op.getIn(), builder.getI16Type()))};
  }
  Values lowered(AnyOf<StickForLSTMOp, StickForGRUOp> auto op) {
    return {stickBuilder.stickGates(op->getOperands(), layoutOf(op.getResult()))};
  }

  Values lowered(QuantizedStickOp op) {
    Value data = op.getIn(), recScale = op.getInRecScale(), offset = op.getInOffset();
    if (layoutOf(data.getType()))
      data = stickBuilder.unstick(physical.at(data), layoutOf(data), shapeOf(data));
    if (isAbsent(recScale) && getElementTypeOrSelf(data).isF32())
      std::tie(recScale, offset) = deriveQuantization(builder, data, op.getSymMode());
    recScale = scalarOr(recScale, 1);
    offset = scalarOr(offset, 0);
    return {stickBuilder.stickQuantized(data, recScale, offset, layoutOf(op.getOut()),
                                        quantizationOf(op.getOut())),
            recScale, offset};
  }

  Values lowered(StickifiedConstantOp op) {
    Quantization quantization = quantizationOf(op);
    if (!op.getValue())
      return {stickBuilder.zeros(layoutOf(op.getResult()), shapeOf(op), quantization)};
    RankedTensorType type = nn::tensorType(physicalShapeOf(stickShapeOf(op), quantization),
                                           physicalElementOf(builder, quantization));
    return {readFinishedBuffer(builder, cast<ElementsAttr>(*op.getValue()), type)};
  }

  /// The sizes in the `shape` operand of `op`, checked.
  Shape readWrittenShape(auto op) {
    Shape shape = readSizeTensor(builder, op.getShape());
    for (auto [size, declared] : llvm::zip_equal(shape, shapeOf(op))) {
      if (!size.isKnownNonNegative())
        nn::checkSizes(builder, size, arith::CmpIPredicate::sge, 0,
                       "a size is {}, which is below {}");
      if (declared.constant())
        nn::checkSizes(builder, size, arith::CmpIPredicate::eq, declared,
                       "a size is {}, but the result's type says {}");
    }
    return writtenShapes[op] = shape;
  }

  Values lowered(ReshapeOp op) {
    Value source = physical.at(op.getSource());
    Shape shape =
        physicalShapeOf(nnpa::stickShapeOf(layoutOf(op.getResult()), readWrittenShape(op)));
    nn::checkSizes(builder, nn::product(shape), arith::CmpIPredicate::eq,
                   nn::product(shapeOf(source)),
                   "with its padding the result has {} elements, but the source has {}");
    // Where that check is sure to fail, the reshape would not be valid.
    bool cannotFit =
        (nn::product(shape) - nn::product(shapeOf(source))).constant().value_or(0) != 0;
    return {cannotFit ? nn::empty(builder, shape, builder.getI16Type())
                      : nn::reshaped(builder, source, shape)};
  }

  Values lowered(StickifiedConstantOfShapeOp op) {
    Shape shape = readWrittenShape(op);
    Layout layout = layoutOf(op.getResult());
    if (gatesOf(layout)) {
      Value number = arith::ConstantOp::create(builder, op.getValueAttr());
      return {stickBuilder.stick(nn::fill(builder, shape, number), layout, true)};
    }
    auto code = static_cast<int16_t>(toDLFloat16Saturating(op.getValue().convertToFloat()));
    return {nn::fill(builder, physicalShapeOf(nnpa::stickShapeOf(layout, shape)),
                     arith::ConstantOp::create(builder, builder.getI16IntegerAttr(code)))};
  }

  Values lowered(FixGRUYOp op) {
    if (isAbsent(op.getSequenceLens()))
      return {op.getY()};
    Value filler = isAbsent(op.getInitialH()) ? Value() : op.getInitialH();
    return {replaceLateSteps(builder, op.getY(), op.getSequenceLens(), filler)};
  }
  Values lowered(FixGRUYhOp op) {
    Value lengths = isAbsent(op.getSequenceLens()) ? Value() : op.getSequenceLens();
    return {pickLastSteps(builder, op.getY(), lengths)};
  }

  //===--- What the accelerator runs ---===//

  Values lowered(InFamily<Unary, Binary> auto op) {
    Value result = op->getResult(0);
    Values operands = op->getOperands();
    operands.append({sizes(shapeOf(result)), result});
    return call(op, operands, layoutAttribute(builder, layoutOf(result)));
  }

  Values lowered(AnyOf<BatchNormOp, ScaleShiftOp, MeanReduce2DOp> auto op) {
    Values operands = op->getOperands();
    operands.append({sizes(stickShapeOf(op->getOperand(0))), op->getResult(0)});
    return call(op, operands);
  }

  Values lowered(SoftmaxOp op) {
    return call(op, {op.getX(), workArea(ZDNN_8K_SAVEAREA_SIZE), sizes(shapeOf(op)), op});
  }

  Values lowered(InFamily<Reduce> auto op) {
    Value data = op->getOperand(0);
    return call(op, {data, workArea(ZDNN_8K_SAVEAREA_SIZE), sizes(shapeOf(data)), op->getResult(0)},
                layoutAttribute(builder, layoutOf(data)));
  }

  /// (M, N, P), after S if there is a stack.
  static Shape productSizes(Value x, Value result, bool transposeX) {
    Shape list = shapeOf(result), left = shapeOf(x);
    list.insert(list.end() - 1, left[left.size() - (transposeX ? 2 : 1)]);
    return list;
  }
  Value productBias(Value bias, Value y, Value result, Quantization type = {}) {
    Shape shape = shapeOf(result);
    return isStack(y) ? bufferOr(bias, ZDNN_2DS, {shape[0], shape[2]}, type)
                      : bufferOr(bias, ZDNN_1D, shape.back(), type);
  }

  Values lowered(MatMulOp op) {
    bool stackedX = isStack(op.getX()), stackedY = isStack(op.getY());
    Shape list = productSizes(op.getX(), op, op.getTransposeA());
    if (stackedY && !stackedX)
      std::rotate(list.begin(), list.begin() + 1, list.end() - 1);
    return call(op, {op.getX(), op.getY(), productBias(op.getB(), op.getY(), op), sizes(list), op},
                {flagAttribute(builder, "is_bcast1", stackedY && !stackedX),
                 flagAttribute(builder, "is_bcast23", stackedX && !stackedY),
                 flagAttribute(builder, "is_stacked", stackedX && stackedY)});
  }

  Values lowered(QuantizedMatMulOp op) {
    auto type = [&](StringRef name, Quantization value) {
      value = holdsBytes(value) ? value : Quantization::DLFloat16;
      return builder.getNamedAttr(name, builder.getStringAttr(nameOf(value)));
    };
    Quantization biasType = op.getPreComputedBias() ? Quantization::DLFloat16 : Quantization::Int8;
    Value recScale = scalarOr(op.getOutRecScaleIn(), 1), offset = scalarOr(op.getOutOffsetIn(), 0);
    Values results =
        call(op,
             {op.getX(), op.getXRecScale(), op.getXOffset(), op.getY(), op.getYRecScale(),
              op.getYOffset(), productBias(op.getB(), op.getY(), op.getOut(), biasType),
              scalarOr(op.getBRecScale(), 1), scalarOr(op.getBOffset(), 0), absent(builder),
              sizes(productSizes(op.getX(), op.getOut(), false)), op.getOut(), recScale, offset},
             {type("x_q_type", quantizationOf(op.getX())), type("y_q_type", Quantization::Weights),
              type("bias_q_type", biasType), type("out_q_type", Quantization::DLFloat16),
              flagAttribute(builder, "is_bcast", isStack(op.getX()) && !isStack(op.getY())),
              flagAttribute(builder, "is_stacked", isStack(op.getY())),
              flagAttribute(builder, "pre_computed_bias", op.getPreComputedBias()),
              flagAttribute(builder, "disable_clipping", op.getDisableClipping()),
              flagAttribute(builder, "dequantize_output", op.getDequantizeOutput())});
    return {results[0], recScale, offset};
  }

  Values lowered(Conv2DOp op) {
    Shape in = shapeOf(op.getInput()), out = shapeOf(op);
    return call(op,
                {op.getInput(), op.getInputKernel(), bufferOr(op.getInputBias(), ZDNN_1D, out[3]),
                 sizes({in[0], in[3], in[1], in[2], out[3], out[1], out[2]}), op});
  }

  Values lowered(AnyOf<MaxPool2DOp, AvgPool2DOp> auto op) {
    Value input = op->getOperand(0), result = op->getResult(0);
    Shape in = shapeOf(input), out = shapeOf(result);
    return call(op, {input, sizes({in[0], in[3], in[1], in[2], out[1], out[2]}), result});
  }

  Values lowered(InFamily<Recurrent> auto op) {
    Shape x = shapeOf(op.getInput()), out = shapeOf(op.getHnOutput());
    Layout gated = layoutOf(op.getInputWeights());
    auto state = [&](Value given) { return bufferOr(given, ZDNN_3DS, ArrayRef(out).drop_front()); };
    auto bias = [&](Value given) {
      return bufferOr(given, gated, {out[1], out[3] * gatesOf(gated)});
    };
    Values operands{op.getInput(), state(op.getH0())};
    if (auto lstm = dyn_cast<LSTMOp>(*op))
      operands.push_back(state(lstm.getC0()));
    operands.append({op.getInputWeights(), bias(op.getInputBias()), op.getHiddenWeights(),
                     bias(op.getHiddenBias()),
                     workArea(layerWorkAreaBytes(gatesOf(gated), out[1], x[0], x[1], out[3])),
                     sizes({out[1], x[0], x[1], x[2], out[3]})});
    llvm::append_range(operands, op->getResults());
    return call(op, operands,
                flagAttribute(builder, "return_all_steps", op.getReturnAllSteps() == -1));
  }

  ImplicitLocOpBuilder builder;
  StickBuilder stickBuilder{builder};
  DenseMap<Value, Value> physical, sameBytes;
  /// The shapes that only a tensor's contents give.
  DenseMap<Operation *, Shape> writtenShapes;
};

} // namespace

LogicalResult lowerToZLow(ModuleOp module) {
  auto isZHigh = [](Operation *op) {
    return op && isa_and_nonnull<ZHighDialect>(op->getDialect());
  };
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isZHigh(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (layoutOf(operand.getType()) && !isZHigh(operand.getDefiningOp()))
        return op->emitOpError("needs each stickified operand to come from a ZHigh op");

  Lowering lowering(module);
  for (Operation *op : ops)
    lowering.lower(op);
  for (Operation *op : llvm::reverse(ops))
    if (failed(lowering.erase(op)))
      return failure();
  return success();
}

} // namespace stickle::nnpa
