// Replaces each `zlow.buffers`. An op of the accelerator becomes an nn.call of its function in
// runtime/zdnn/Calls.h, and a conversion becomes ops of the hub.
#include "nnpa/lower/Passes.h"

#include "dialect/nn/Ops.h"
#include "dialect/zhigh/Shapes.h"
#include "dialect/zlow/Buffers.h"
#include "dialect/zlow/Ops.h"
#include "ir/Accelerator.h"
#include "ir/Checks.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "nnpa/lower/Sticks.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::nnpa {
namespace {

using namespace zlow;
using nn::shapeOf;

/// Lowers one op. `memref` arguments are operands of that op.
class Lowering {
public:
  Lowering(BuffersOp buffers, ImplicitLocOpBuilder &builder, StickBuilder &stickBuilder)
      : buffers(buffers), op(buffers.getBorrower()), builder(builder), stickBuilder(stickBuilder),
        results(buffers.getOutputs()) {
    if (Value list = shapeOperandOf(op))
      sizes = zhigh::readSizeTensor(builder, tensorOf(list));
  }

  SmallVector<Value> run() {
    TypeSwitch<Operation *>(op)
        .Case<StickOp, UnstickOp, QuantizedStickOp, BatchNormOp, SoftmaxOp, MeanReduce2DOp,
              MatMulOp, QuantizedMatMulOp, Conv2DOp>([&](auto known) { lower(known); })
        .Case([&](StickForLSTMOp gates) { stickGates(gates, ZDNN_FICO, ZDNN_BIDIR_FICO); })
        .Case([&](StickForGRUOp gates) { stickGates(gates, ZDNN_ZRH, ZDNN_BIDIR_ZRH); })
        .Case([&](ReduceMaxOp maximum) { reduce(maximum, REDUCE_OP_MAXIMUM); })
        .Case([&](ReduceMinOp minimum) { reduce(minimum, REDUCE_OP_MINIMUM); })
        .Case([&](MaxPool2DOp maximum) { pool(maximum, NNPA_MAXPOOL2D); })
        .Case([&](AvgPool2DOp mean) { pool(mean, NNPA_AVGPOOL2D); })
        .Case([&](LSTMOp lstm) { layer(lstm, kLstmGates, "Lstm"); })
        .Case([&](GRUOp gru) { layer(gru, kGruGates, "Gru"); })
        .Default([&](Operation *) { elementwise(); });
    return results;
  }

private:
  Value tensorOf(Value memref) {
    return buffers->getOperand(cast<BlockArgument>(memref).getArgNumber());
  }
  bool isWritten(Value memref) {
    return cast<BlockArgument>(memref).getArgNumber() >= buffers.getInputs().size();
  }
  Value &resultOf(Value memref) {
    return results[cast<BlockArgument>(memref).getArgNumber() - buffers.getInputs().size()];
  }
  Size capacityOf(Value memref) { return nn::product(shapeOf(tensorOf(memref))); }

  Layout layoutFor(int64_t rank) {
    auto name = op->getAttrOfType<StringAttr>("layout");
    return name ? *parseLayout(name) : *layoutForRank(rank);
  }

  /// Hand-written sizes may not suit hand-written buffers. Ours are provably equal.
  void requireCapacity(Value memref, const Size &elements) {
    if (capacityOf(memref) == elements)
      return;
    if (!std::exchange(hasCheckedSizes, true))
      for (const Size &size : sizes)
        nn::checkSizes(builder, size, arith::CmpIPredicate::ult, INT32_MAX,
                       "a size in the shape is {}, but must be at least 0 and below {}");
    nn::checkSizes(builder, capacityOf(memref), arith::CmpIPredicate::uge, elements,
                   "a buffer has {} elements, but its shape and layout take {}");
  }

  //===--- Conversions ---===//

  void store(Value physical, Value memref) {
    Size count = nn::product(shapeOf(physical)), capacity = capacityOf(memref);
    requireCapacity(memref, count);
    physical = bitcast(builder, physical, getElementTypeOrSelf(tensorOf(memref)));
    if (count != capacity)
      physical = nn::insertSlice(builder, nn::reshaped(builder, physical, count),
                                 nn::reshaped(builder, tensorOf(memref), capacity), Size(0));
    resultOf(memref) = nn::reshaped(builder, physical, shapeOf(tensorOf(memref)));
  }

  void lower(StickOp stick) {
    Layout layout = layoutFor(stick.getX().getType().getRank());
    store(stickBuilder.stick(tensorOf(stick.getX()), layout, stick.getSaturation().value_or(0)),
          stick.getOut());
  }

  void lower(UnstickOp unstick) {
    Shape shape = shapeOf(tensorOf(unstick.getOut()));
    Layout layout = layoutFor(shape.size());
    Shape physical = physicalShapeOf(stickShapeOf(layout, shape));
    Size count = nn::product(physical), capacity = capacityOf(unstick.getX());
    requireCapacity(unstick.getX(), count);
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

  void pass(ArrayRef<Size> numbers) {
    for (const Size &number : numbers)
      inputs.push_back(number.build(builder));
  }
  void passElements(Value memref, const Size &count) {
    requireCapacity(memref, count);
    if (isWritten(memref))
      written.push_back(memref);
    else
      inputs.push_back(tensorOf(memref));
  }
  void pass(Value memref, ArrayRef<Size> stickShape, Quantization quantization = {}) {
    passElements(memref, nn::product(physicalShapeOf(stickShape, quantization)));
  }

  void call(StringRef function) {
    auto outputs = llvm::map_to_vector(written, [&](Value memref) { return tensorOf(memref); });
    auto call =
        nn::CallOp::create(builder, ValueRange(outputs).getTypes(),
                           (nn::kZdnnCallPrefix + function).str(), kPageBytes, inputs, outputs);
    for (auto [memref, result] : llvm::zip_equal(written, call.getResults()))
      resultOf(memref) = result;
  }

  void elementwise() {
    int64_t function = TypeSwitch<Operation *, nnpa_function_code>(op)
                           .Case([](AddOp) { return NNPA_ADD; })
                           .Case([](SubOp) { return NNPA_SUB; })
                           .Case([](MulOp) { return NNPA_MUL; })
                           .Case([](DivOp) { return NNPA_DIV; })
                           .Case([](MinOp) { return NNPA_MIN; })
                           .Case([](MaxOp) { return NNPA_MAX; })
                           .Case([](LogOp) { return NNPA_LOG; })
                           .Case([](ExpOp) { return NNPA_EXP; })
                           .Case([](TanhOp) { return NNPA_TANH; })
                           .Case([](SigmoidOp) { return NNPA_SIGMOID; })
                           .Case([](SqrtOp) { return NNPA_SQRT; })
                           .Case([](InvSqrtOp) { return NNPA_INVSQRT; })
                           .Case([](GeluOp) { return NNPA_GELU; })
                           .Default(NNPA_RELU);
    Shape shape = stickShapeOf(layoutFor(sizes.size()), sizes);
    pass(Size(function));
    pass(shape);
    bool isUnary = op->getNumOperands() == 3;
    if (isUnary) {
      FloatAttr parameter = TypeSwitch<Operation *, FloatAttr>(op)
                                .Case([](LeakyReluOp leaky) { return leaky.getAlphaAttr(); })
                                .Case([](InvSqrtOp root) { return root.getEpsilonAttr(); })
                                .Default(builder.getF32FloatAttr(0));
      inputs.push_back(arith::ConstantOp::create(builder, parameter));
    }
    for (Value memref : op->getOperands())
      if (memref != shapeOperandOf(op))
        pass(memref, shape);
    call(isUnary ? "Unary" : "Binary");
  }

  void lower(BatchNormOp affine) {
    pass(sizes);
    pass(affine.getInput(), sizes);
    for (Value row : {affine.getA(), affine.getB()})
      pass(row, {1, 1, 1, sizes[3]});
    pass(affine.getOutput(), sizes);
    call("BatchNorm");
  }

  void lower(SoftmaxOp softmax) {
    Shape shape = stickShapeOf(ZDNN_3DS, sizes);
    pass(Size(softmax.getActFunc() == "ACT_LOG" ? SOFTMAX_ACT_LOG : SOFTMAX_ACT_NONE));
    pass(sizes);
    pass(softmax.getX(), shape);
    passElements(softmax.getWorkArea(), ZDNN_8K_SAVEAREA_SIZE);
    pass(softmax.getOut(), shape);
    call("Softmax");
  }

  template <typename ReduceOp> void reduce(ReduceOp reduction, const Size &operation) {
    Shape shape = stickShapeOf(layoutFor(sizes.size()), sizes);
    pass(operation);
    pass(shape);
    pass(reduction.getX(), shape);
    passElements(reduction.getWorkArea(), ZDNN_8K_SAVEAREA_SIZE);
    pass(reduction.getOut(), {shape[0], shape[1], shape[2], 1});
    call("Reduce");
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
    pass({s, m, n, p, stackedX, stackedY, transposeX, transposeY});
    pass(product.getX(), {stackedX ? s : 1, 1, transposeX ? n : m, transposeX ? m : n});
    pass(product.getY(), {stackedY ? s : 1, 1, transposeY ? p : n, transposeY ? n : p});
    pass(product.getBias(), {stackedY ? s : 1, 1, 1, p});
    pass(product.getOut(), {s, 1, m, p});
    call("MatMul");
  }

  void lower(QuantizedMatMulOp product) {
    bool hasStack = sizes.size() == 4, stackedY = hasStack && product.getIsStacked();
    Size s = hasStack ? sizes[0] : 1, m = sizes.end()[-3], n = sizes.end()[-2], p = sizes.back();
    Quantization xType = *parseQuantization(product.getXQType());
    pass({s, m, n, p, stackedY, holdsBytes(xType), product.getPreComputedBias() != 0,
          product.getDisableClipping() != 0, product.getDequantizeOutput() != 0});
    SmallVector<Value> scalars;
    for (Value memref : op->getOperands())
      if (getElementTypeOrSelf(memref).isF32())
        scalars.push_back(tensor::ExtractOp::create(builder, tensorOf(memref), ValueRange()));
    inputs.push_back(tensor::FromElementsOp::create(builder, scalars));
    pass(product.getX(), {s, 1, m, n}, xType);
    pass(product.getY(), {stackedY ? s : 1, 1, n, p}, Quantization::Weights);
    pass(product.getBias(), {stackedY ? s : 1, 1, 1, p},
         *parseQuantization(product.getBiasQType()));
    pass(product.getOut(), {s, 1, m, p});
    call("QuantizedMatMul");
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
    pass(image);
    pass({filters, block[0], block[1], paddingOf(conv),
          conv.getActFunc() == "ACT_RELU" ? CONV2D_ACT_RELU : CONV2D_ACT_NONE});
    inputs.push_back(zhigh::buildSizeTensor(builder, numbers));
    pass(conv.getInput(), image);
    pass(conv.getInputKernel(),
         stickShapeOf(ZDNN_HWCK, {numbers[0], numbers[1], block[0], filters}));
    pass(conv.getInputBias(), {1, 1, 1, filters});
    pass(conv.getOutput(), {image[0], numbers[4], numbers[5], filters});
    call("Convolution");
  }

  void pool(const Size &function, const Shape &image, const Size &padding, const Shape &numbers) {
    pass(function);
    pass(image);
    pass(padding);
    inputs.push_back(zhigh::buildSizeTensor(builder, numbers));
    pass(op->getOperands().front(), image);
    pass(op->getOperands().back(), {image[0], numbers[4], numbers[5], image[3]});
    call("Pool");
  }
  template <typename PoolOp> void pool(PoolOp window, const Size &function) {
    pool(function, stickShapeOf(ZDNN_NCHW, sizes), paddingOf(window), numbersOf(window));
  }
  /// zDNN defines this as an average pool with strides of zero.
  void lower(MeanReduce2DOp) {
    pool(NNPA_AVGPOOL2D, sizes, VALID_PADDING, {sizes[1], sizes[2], 0, 0, 1, 1});
  }

  template <typename LayerOp> void layer(LayerOp layer, int gates, StringRef function) {
    int64_t direction = StringSwitch<lstm_gru_direction>(layer.getDirection())
                            .Case("forward", FWD)
                            .Case("reverse", BWD)
                            .Default(BIDIR);
    Size directions = direction == BIDIR ? 2 : 1;
    nn::checkSizes(builder, sizes[0], arith::CmpIPredicate::eq, directions,
                   "the shape has {} directions, but the layer has {}");
    Size steps = sizes[1], batch = sizes[2], features = sizes[3], hidden = sizes[4];
    if (layer.getPrevLayer() == "bidir")
      features = features.floorDiv(2).roundUp(kStickElements) * 2;
    Size width = hidden.roundUp(kStickElements) * gates;
    bool allSteps = layer.getReturnAllSteps() == -1;
    auto lstm = dyn_cast<LSTMOp>(op);

    pass({direction, allSteps, steps, batch, features, hidden});
    pass(layer.getInput(), {steps, 1, batch, features});
    pass(layer.getH0(), {directions, 1, batch, hidden});
    if (lstm)
      pass(lstm.getC0(), {directions, 1, batch, hidden});
    pass(layer.getInputWeights(), {directions, 1, features, width});
    pass(layer.getInputBias(), {directions, 1, 1, width});
    pass(layer.getHiddenWeights(), {directions, 1, hidden, width});
    pass(layer.getHiddenBias(), {directions, 1, 1, width});
    passElements(layer.getWorkArea(), layerWorkAreaBytes(gates, directions, steps, batch, hidden));
    pass(layer.getHnOutput(), {(allSteps ? steps : 1) * directions, 1, batch, hidden});
    if (lstm)
      pass(lstm.getCfOutput(), {directions, 1, batch, hidden});
    call(function);
  }

  BuffersOp buffers;
  Operation *op;
  ImplicitLocOpBuilder &builder;
  StickBuilder &stickBuilder;
  SmallVector<Value> results;
  /// The contents of the `shape` operand.
  Shape sizes;
  bool hasCheckedSizes = false;
  SmallVector<Value> inputs, written;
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
  for (Operation *op : ops) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    auto buffers = dyn_cast<BuffersOp>(op);
    if (level && buffers && shapeOperandOf(buffers.getBorrower()))
      module->setAttr(nn::kAcceleratorAttr, builder.getI64IntegerAttr(llvm::to_underlying(*level)));
    SmallVector<Value> values = buffers ? Lowering(buffers, builder, stickBuilder).run()
                                        : SmallVector<Value>{lowerConversion(builder, op)};
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      result.replaceAllUsesWith(nn::castTo(builder, value, result.getType()));
  }
  for (Operation *op : ops)
    op->erase();
  return success();
}

} // namespace stickle::nnpa
