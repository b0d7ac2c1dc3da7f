// Replaces each `zlow.buffers`. An op of the accelerator becomes an nn.call of its function in
// runtime/zdnn/Calls.h, and a conversion becomes ops of the hub.
#include "nnpa/lower/Passes.h"

#include "dialect/nn/Ops.h"
#include "dialect/zhigh/Ops.h"
#include "dialect/zhigh/Shapes.h"
#include "dialect/zlow/Buffers.h"
#include "dialect/zlow/Ops.h"
#include "ir/Accelerator.h"
#include "ir/Checks.h"
#include "ir/RuntimeCall.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "nnpa/lower/Sticks.h"
#include "runtime/zdnn/Calls.h"

#include "llvm/ADT/StringSwitch.h"

namespace stickle::nnpa {
namespace {

using namespace zlow;
using nn::shapeOf;
using enum OpFamily;

/// Lowers one op. `memref` arguments are operands of that op.
class Lowering {
public:
  Lowering(BuffersOp buffers, ImplicitLocOpBuilder &builder, StickBuilder &stickBuilder,
           OpSet &calledOps)
      : buffers(buffers), op(buffers.getBorrower()), builder(builder), stickBuilder(stickBuilder),
        calledOps(calledOps), results(buffers.getOutputs()) {}

  SmallVector<Value> run() {
    AllOps::visit(op, [&]<typename OpType>(OpType known) {
      if constexpr (kKindOf<OpType>.has_value())
        sizes = zhigh::readSizeTensor(builder, tensorOf(known.getShape()));
      // The ops that have results are not on buffers.
      if constexpr (OpType::template hasTrait<OpTrait::ZeroResults>())
        lower(known);
    });
    return results;
  }

private:
  Value tensorOf(Value memref) {
    return buffers->getOperand(cast<BlockArgument>(memref).getArgNumber());
  }
  Value &resultOf(Value memref) {
    return results[cast<BlockArgument>(memref).getArgNumber() - buffers.getInputs().size()];
  }
  Size capacityOf(Value memref) { return nn::product(shapeOf(tensorOf(memref))); }

  Layout layoutFor(int64_t rank) { return *namedLayout(op, rank); }

  /// Hand-written sizes may not suit hand-written buffers. Ours are provably equal.
  /// Returns false if the check is sure to fail.
  bool requireCapacity(Value memref, const Size &elements) {
    if (capacityOf(memref) == elements)
      return true;
    if (!std::exchange(hasCheckedSizes, true))
      for (const Size &size : sizes)
        nn::checkSizes(builder, size, arith::CmpIPredicate::ult, INT32_MAX,
                       "a size in the shape is {}, but must be at least 0 and below {}");
    nn::checkSizes(builder, capacityOf(memref), arith::CmpIPredicate::uge, elements,
                   "a buffer has {} elements, but its shape and layout take {}");
    return (capacityOf(memref) - elements).constant().value_or(0) >= 0;
  }

  //===--- Conversions ---===//

  void store(Value physical, Value memref) {
    Size count = nn::product(shapeOf(physical)), capacity = capacityOf(memref);
    if (!requireCapacity(memref, count))
      return;
    physical = bitcast(builder, physical, getElementTypeOrSelf(tensorOf(memref)));
    if (count != capacity)
      physical = nn::insertSlice(builder, nn::reshaped(builder, physical, count),
                                 nn::reshaped(builder, tensorOf(memref), capacity), Size(0));
    resultOf(memref) = nn::reshaped(builder, physical, shapeOf(tensorOf(memref)));
  }

  void lower(StickOp stick) {
    Layout layout = layoutFor(stick.getX().getType().getRank());
    store(stickBuilder.stick(tensorOf(stick.getX()), layout, zhigh::saturates(stick)),
          stick.getOut());
  }

  void lower(UnstickOp unstick) {
    Shape shape = shapeOf(tensorOf(unstick.getOut()));
    Layout layout = layoutFor(shape.size());
    Shape physical = physicalShapeOf(stickShapeOf(layout, shape));
    Size count = nn::product(physical), capacity = capacityOf(unstick.getX());
    if (!requireCapacity(unstick.getX(), count))
      return;
    Value codes = bitcast(builder, tensorOf(unstick.getX()), builder.getI16Type());
    if (count != capacity)
      codes = nn::slice(builder, nn::reshaped(builder, codes, capacity), Size(0), count);
    resultOf(unstick.getOut()) = nn::converted(
        builder, stickBuilder.unstick(nn::reshaped(builder, codes, physical), layout, shape),
        getElementTypeOrSelf(unstick.getOut()));
  }

  void lower(QuantizedStickOp stick) {
    store(stickBuilder.stickQuantized(tensorOf(stick.getX()), tensorOf(stick.getRecScale()),
                                      tensorOf(stick.getOffset()), *parseLayout(stick.getLayout()),
                                      *parseQuantization(stick.getQType())),
          stick.getOut());
  }

  void lower(ReshapeOp reshape) {
    nn::checkSizes(builder, capacityOf(reshape.getOut()), arith::CmpIPredicate::eq,
                   capacityOf(reshape.getX()),
                   "with its padding the result has {} elements, but the source has {}");
    store(tensorOf(reshape.getX()), reshape.getOut());
  }

  void lower(StickForLSTMOp stick) { stickGates(stick, ZDNN_FICO, ZDNN_BIDIR_FICO); }
  void lower(StickForGRUOp stick) { stickGates(stick, ZDNN_ZRH, ZDNN_BIDIR_ZRH); }
  template <typename GatesOp> void stickGates(GatesOp stick, Layout usual, Layout split) {
    Shape first = shapeOf(buffers.getInputs().front());
    for (Value gate : buffers.getInputs())
      for (auto [size, expected] : llvm::zip_equal(shapeOf(gate), first))
        nn::checkSizes(builder, size, arith::CmpIPredicate::eq, expected,
                       "one gate has a size of {}, and another {}");
    bool splitsRows = stick.getPrevLayer() == "bidir" && first.size() == 3;
    if (splitsRows)
      nn::checkSizes(
          builder, first[1], arith::CmpIPredicate::eq, first[1].roundUp(2),
          "the weights have {} rows, but after a bidirectional layer need an even number, "
          "such as {}");
    store(stickBuilder.stickGates(buffers.getInputs(), splitsRows ? split : usual), stick.getOut());
  }

  //===--- Calls ---===//

  nn::Input<char> input(Value memref, ArrayRef<Size> stickShape, Quantization quantization = {}) {
    requireCapacity(memref, nn::product(physicalShapeOf(stickShape, quantization)));
    return {tensorOf(memref)};
  }
  nn::Output<char> workArea(Value memref, const Size &count) {
    requireCapacity(memref, count);
    return {resultOf(memref)};
  }
  nn::Output<char> output(Value memref, ArrayRef<Size> stickShape) {
    return workArea(memref, nn::product(physicalShapeOf(stickShape)));
  }
  nn::Input<int64_t> list(ArrayRef<Size> numbers) {
    return {zhigh::buildSizeTensor(builder, numbers)};
  }

  /// `kinds` are the ops of zDNN that `function` may use for these arguments.
  template <typename Function>
  void call(Function function, std::initializer_list<OpKind> kinds,
            const typename Function::Arguments &arguments) {
    for (OpKind kind : kinds)
      calledOps |= bitOf(kind);
    function.call(builder, kPageBytes, arguments);
  }

  template <InFamily<Unary> OpType> void lower(OpType unary) {
    Shape shape = stickShapeOf(layoutFor(sizes.size()), sizes);
    // An op has at most one attribute that is a float, and zDNN takes that as its parameter.
    FloatAttr parameter = builder.getF32FloatAttr(0);
    for (StringRef name : OpType::getAttributeNames())
      if (auto number = op->getAttrOfType<FloatAttr>(name))
        parameter = number;
    // Multiplying by a slope of zero would turn each negative number into -0.
    OpKind kind =
        isa<LeakyReluOp>(op) && parameter.getValue().isZero() ? OpKind::Relu : *kKindOf<OpType>;
    call(STICKLE_RUNTIME(stickleZdnnUnary), {kind},
         {kind, shape[0], shape[1], shape[2], shape[3], parameter, input(unary.getX(), shape),
          output(unary.getOut(), shape)});
  }

  template <InFamily<Binary> OpType> void lower(OpType binary) {
    Shape shape = stickShapeOf(layoutFor(sizes.size()), sizes);
    call(STICKLE_RUNTIME(stickleZdnnBinary), {*kKindOf<OpType>},
         {*kKindOf<OpType>, shape[0], shape[1], shape[2], shape[3], input(binary.getX(), shape),
          input(binary.getY(), shape), output(binary.getOut(), shape)});
  }

  void lower(BatchNormOp affine) {
    Shape row{1, 1, 1, sizes[3]};
    call(STICKLE_RUNTIME(stickleZdnnBatchNorm), {OpKind::BatchNorm},
         {sizes[0], sizes[1], sizes[2], sizes[3], input(affine.getInput(), sizes),
          input(affine.getA(), row), input(affine.getB(), row), output(affine.getOutput(), sizes)});
  }

  void lower(SoftmaxOp softmax) {
    Shape shape = stickShapeOf(ZDNN_3DS, sizes);
    call(STICKLE_RUNTIME(stickleZdnnSoftmax), {OpKind::Softmax},
         {softmax.getActFunc() == "ACT_LOG" ? SOFTMAX_ACT_LOG : SOFTMAX_ACT_NONE, sizes[0],
          sizes[1], sizes[2], input(softmax.getX(), shape),
          workArea(softmax.getWorkArea(), ZDNN_8K_SAVEAREA_SIZE), output(softmax.getOut(), shape)});
  }

  template <InFamily<Reduce> OpType> void lower(OpType reduction) {
    zdnn_reduce_ops operation = isa<ReduceMaxOp>(op) ? REDUCE_OP_MAXIMUM : REDUCE_OP_MINIMUM;
    Shape shape = stickShapeOf(layoutFor(sizes.size()), sizes);
    call(STICKLE_RUNTIME(stickleZdnnReduce), {*kKindOf<OpType>},
         {operation, shape[0], shape[1], shape[2], shape[3], input(reduction.getX(), shape),
          workArea(reduction.getWorkArea(), ZDNN_8K_SAVEAREA_SIZE),
          output(reduction.getOut(), {shape[0], shape[1], shape[2], 1})});
  }

  void lower(MatMulOp product) {
    bool hasStack = sizes.size() == 4, broadcastsX = hasStack && product.getIsBcast1();
    bool stackedX = hasStack && !broadcastsX;
    bool stackedY = broadcastsX || (hasStack && product.getIsStacked());
    Shape list = sizes;
    if (broadcastsX)
      std::rotate(list.begin(), list.begin() + 2, list.end() - 1);
    if (!hasStack)
      list.insert(list.begin(), 1);
    Size s = list[0], m = list[1], n = list[2], p = list[3];
    bool transposeX = product.getTransposeA(), transposeY = product.getTransposeB();
    OpKind kind = transposeX || transposeY ? OpKind::MatMulTransposed
                  : stackedX == stackedY   ? OpKind::MatMul
                  : stackedX               ? OpKind::MatMulBroadcastY
                                           : OpKind::MatMulBroadcastX;
    // A stack of one needs no broadcast, and the pieces of a long product are added up.
    call(STICKLE_RUNTIME(stickleZdnnMatMul), {kind, OpKind::MatMul, OpKind::Add},
         {s, m, n, p, stackedX, stackedY, transposeX, transposeY,
          input(product.getX(), {stackedX ? s : 1, 1, transposeX ? n : m, transposeX ? m : n}),
          input(product.getY(), {stackedY ? s : 1, 1, transposeY ? p : n, transposeY ? n : p}),
          input(product.getBias(), {stackedY ? s : 1, 1, 1, p}),
          output(product.getOut(), {s, 1, m, p})});
  }

  void lower(QuantizedMatMulOp product) {
    bool hasStack = sizes.size() == 4, stackedY = hasStack && product.getIsStacked();
    Size s = hasStack ? sizes[0] : 1, m = sizes.end()[-3], n = sizes.end()[-2], p = sizes.back();
    Quantization xType = *parseQuantization(product.getXQType());
    Quantization biasType = *parseQuantization(product.getBiasQType());
    SmallVector<Value> scalars;
    for (Value memref : op->getOperands())
      if (getElementTypeOrSelf(memref).isF32())
        scalars.push_back(tensor::ExtractOp::create(builder, tensorOf(memref), ValueRange()));
    call(STICKLE_RUNTIME(stickleZdnnQuantizedMatMul), {OpKind::QuantizedMatMul},
         {s, m, n, p, stackedY, holdsBytes(xType), product.getPreComputedBias() != 0,
          product.getDisableClipping() != 0, product.getDequantizeOutput() != 0,
          nn::Input<float>{tensor::FromElementsOp::create(builder, scalars)},
          input(product.getX(), {s, 1, m, n}, xType),
          input(product.getY(), {stackedY ? s : 1, 1, n, p}, Quantization::Weights),
          input(product.getBias(), {stackedY ? s : 1, 1, 1, p}, biasType),
          output(product.getOut(), {s, 1, m, p})});
  }

  template <typename WindowOp> static Size paddingOf(WindowOp window) {
    return window.getPaddingType() == "SAME_PADDING" ? SAME_PADDING : VALID_PADDING;
  }
  /// The kernel's sizes, the strides and the output's sizes.
  template <typename WindowOp> Shape numbersOf(WindowOp window) {
    Shape numbers;
    for (ArrayAttr pair : {window.getKernelShape(), window.getStrides()})
      for (int64_t number : extractFromIntegerArrayAttr<int64_t>(pair))
        numbers.push_back(number);
    numbers.append(sizes.end() - 2, sizes.end());
    return numbers;
  }

  void lower(Conv2DOp conv) {
    Shape image = stickShapeOf(ZDNN_NCHW, sizes), numbers = numbersOf(conv);
    Size filters = sizes[4];
    Shape block{image[3], filters};
    if (ArrayAttr given = conv.getBlockAttr())
      llvm::copy(extractFromIntegerArrayAttr<int64_t>(given), block.begin());
    Shape kernel = stickShapeOf(ZDNN_HWCK, {numbers[0], numbers[1], block[0], filters});
    FloatAttr clip = conv.getClip() ? conv.getClipAttr() : builder.getF32FloatAttr(0);
    call(STICKLE_RUNTIME(stickleZdnnConvolution), {OpKind::Conv2D},
         {image[0], image[1], image[2], image[3], filters, block[0], block[1], paddingOf(conv),
          conv.getActFunc() == "ACT_RELU" ? CONV2D_ACT_RELU : CONV2D_ACT_NONE, clip, list(numbers),
          input(conv.getInput(), image), input(conv.getInputKernel(), kernel),
          input(conv.getInputBias(), {1, 1, 1, filters}),
          output(conv.getOutput(), {image[0], numbers[4], numbers[5], filters})});
  }

  void pool(OpKind kind, const Shape &image, const Size &padding, const Shape &numbers) {
    call(STICKLE_RUNTIME(stickleZdnnPool), {kind},
         {kind, image[0], image[1], image[2], image[3], padding, list(numbers),
          input(op->getOperands().front(), image),
          output(op->getOperands().back(), {image[0], numbers[4], numbers[5], image[3]})});
  }
  template <InFamily<Pool> OpType> void lower(OpType window) {
    pool(*kKindOf<OpType>, stickShapeOf(ZDNN_NCHW, sizes), paddingOf(window), numbersOf(window));
  }
  /// zDNN defines this as an average pool with strides of zero.
  void lower(MeanReduce2DOp) {
    pool(OpKind::AvgPool2D, sizes, VALID_PADDING, {sizes[1], sizes[2], 0, 0, 1, 1});
  }

  template <AnyOf<LSTMOp, GRUOp> OpType> void lower(OpType layer) {
    constexpr bool kIsLstm = std::is_same_v<OpType, LSTMOp>;
    int gates = kIsLstm ? kLstmGates : kGruGates;
    int64_t direction = StringSwitch<lstm_gru_direction>(layer.getDirection())
                            .Case("forward", FWD)
                            .Case("reverse", BWD)
                            .Case("bidirectional", BIDIR);
    Size directions = direction == BIDIR ? 2 : 1;
    nn::checkSizes(builder, sizes[0], arith::CmpIPredicate::eq, directions,
                   "the shape has {} directions, but the layer has {}");
    Size steps = sizes[1], batch = sizes[2], features = sizes[3], hidden = sizes[4];
    if (layer.getPrevLayer() == "bidir")
      features = features.floorDiv(2).roundUp(kStickElements) * 2;
    Size width = hidden.roundUp(kStickElements) * gates;
    bool allSteps = layer.getReturnAllSteps() == -1;

    Shape state{directions, 1, batch, hidden};
    auto x = input(layer.getInput(), {steps, 1, batch, features}), h0 = input(layer.getH0(), state);
    auto weights = input(layer.getInputWeights(), {directions, 1, features, width});
    auto bias = input(layer.getInputBias(), {directions, 1, 1, width});
    auto hiddenWeights = input(layer.getHiddenWeights(), {directions, 1, hidden, width});
    auto hiddenBias = input(layer.getHiddenBias(), {directions, 1, 1, width});
    auto area =
        workArea(layer.getWorkArea(), layerWorkAreaBytes(gates, directions, steps, batch, hidden));
    auto hn = output(layer.getHnOutput(), {(allSteps ? steps : 1) * directions, 1, batch, hidden});
    if constexpr (kIsLstm)
      call(STICKLE_RUNTIME(stickleZdnnLstm), {OpKind::LSTM},
           {direction, allSteps, steps, batch, features, hidden, x, h0, input(layer.getC0(), state),
            weights, bias, hiddenWeights, hiddenBias, area, hn,
            output(layer.getCfOutput(), state)});
    else
      call(STICKLE_RUNTIME(stickleZdnnGru), {OpKind::GRU},
           {direction, allSteps, steps, batch, features, hidden, x, h0, weights, bias,
            hiddenWeights, hiddenBias, area, hn});
  }

  BuffersOp buffers;
  Operation *op;
  ImplicitLocOpBuilder &builder;
  StickBuilder &stickBuilder;
  OpSet &calledOps;
  SmallVector<Value> results;
  /// The contents of the `shape` operand.
  Shape sizes;
  bool hasCheckedSizes = false;
};

/// ZLow's conversions of one number keep its code in an f16.
Value lowerConversion(ImplicitLocOpBuilder &builder, Operation *op) {
  Type code = builder.getI16Type(), result = op->getResultTypes()[0];
  Value operand = op->getOperand(0);
  if (isa<F32ToDLF16Op>(op))
    return arith::BitcastOp::create(builder, result,
                                    EncodeOp::create(builder, code, operand, false, false));
  return DecodeOp::create(builder, result, arith::BitcastOp::create(builder, code, operand));
}

} // namespace

LogicalResult lowerToCalls(ModuleOp module, std::optional<Level> level) {
  SmallVector<Operation *> ops;
  WalkResult outcome = module.walk([&](Operation *op) {
    if (usesBuffers(op) && !isa<BuffersOp>(op->getParentOp()))
      return WalkResult(op->emitOpError("cannot stand in a loop over elements"));
    if (isa<BuffersOp, F32ToDLF16Op, DLF16ToF32Op>(op))
      ops.push_back(op);
    return WalkResult::advance();
  });
  if (outcome.wasInterrupted())
    return failure();

  ImplicitLocOpBuilder builder(module.getLoc(), module.getContext());
  StickBuilder stickBuilder(builder);
  OpSet calledOps = 0;
  for (Operation *op : ops) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    auto buffers = dyn_cast<BuffersOp>(op);
    SmallVector<Value> values = buffers ? Lowering(buffers, builder, stickBuilder, calledOps).run()
                                        : SmallVector<Value>{lowerConversion(builder, op)};
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      result.replaceAllUsesWith(nn::castTo(builder, value, result.getType()));
  }
  for (Operation *op : ops)
    op->erase();
  module.walk([&](nn::CallOp call) {
    if (level && call.getCallee().starts_with(nn::kZdnnCallPrefix))
      module->setAttr(nn::kAcceleratorAttr, builder.getI64IntegerAttr(llvm::to_underlying(*level)));
  });
  if (calledOps)
    module->setAttr(nn::kAcceleratorOpsAttr, builder.getI64IntegerAttr(calledOps));
  return success();
}

} // namespace stickle::nnpa
