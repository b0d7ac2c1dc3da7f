// What ZHigh's ops require beyond the types that Ops.td states.
#include "dialect/zhigh/Ops.h"

#include "dialect/zhigh/Shapes.h"
#include "lib/nnpa/DLFloat16.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace stickle::zhigh {
namespace {

using nnpa::AnyOf, nnpa::InFamily, nnpa::Quantization;
using enum nnpa::OpFamily;

bool hasRank(Value operand, int64_t rank) { return isAbsent(operand) || rankOf(operand) == rank; }

/// Whether the op defines this attribute. Any op may carry others, which mean nothing.
bool defines(Operation *op, StringRef name) {
  return llvm::is_contained(op->getName().getAttributeNames(), name) && op->hasAttr(name);
}

/// Keeps the first rule that an op breaks.
struct Rules {
  bool require(bool holds, const Twine &message) {
    if (!holds && succeeded(outcome))
      outcome = op->emitOpError(message);
    return holds;
  }

  Operation *op;
  LogicalResult outcome = success();
};

void verifyNamedLayout(Rules &rules, Operation *op, int64_t rank) {
  auto name = op->getAttrOfType<StringAttr>("layout");
  rules.require(nnpa::namedLayout(op, rank).has_value(),
                "cannot give a tensor of rank " + Twine(rank) + " " +
                    (name ? "the layout " + name.str() : "any layout"));
}

bool verifySizeList(Rules &rules, TensorType list) {
  return rules.require(list.getRank() == 1 && list.hasStaticShape(),
                       "needs a list of sizes whose length is known");
}

void verifyConstant(Rules &rules, StickifiedConstantOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!rules.require(type && type.hasStaticShape(), "needs a static shape") || !op.getValue())
    return;
  auto value = dyn_cast<ElementsAttr>(*op.getValue());
  if (!rules.require(
          isa<DenseElementsAttr, DenseResourceElementsAttr>(*op.getValue()) &&
              (value.getElementType().isSignlessInteger(8) ||
               (type.getElementType().isF16() && value.getElementType().isSignlessInteger(16))),
          "needs a dense value of i8 bytes, or of i16 codes for DLFLOAT16"))
    return;
  nn::Shape sticks = nnpa::stickShapeOf(layoutOf(op.getResult()), nn::shapeOf(op));
  int64_t bytes = nn::product(nnpa::physicalShapeOf(sticks, quantizationOf(op))).estimate() *
                  type.getElementTypeBitWidth() / 8;
  int64_t given = value.getNumElements() * value.getElementType().getIntOrFloatBitWidth() / 8;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    given = given == bytes ? resource.getData().size() : given;
  rules.require(given == bytes,
                "has a value of " + Twine(given) + " bytes, but its type takes " + Twine(bytes));
}

void verifyQuantizedProduct(Rules &rules, QuantizedMatMulOp op) {
  rules.require(rankOf(op.getX()) >= rankOf(op.getY()), "cannot broadcast X over a stack");
  rules.require(quantizationOf(op.getX()) != Quantization::Weights, "cannot take weights as X");
  rules.require(quantizationOf(op.getY()) == Quantization::Weights,
                "needs Y to have the quantized type WEIGHTS");
  rules.require(getElementTypeOrSelf(op.getOut()).isF16(), "always gives DLFLOAT16");
  if (!isAbsent(op.getB()))
    rules.require(op.getPreComputedBias() ? !nnpa::holdsBytes(quantizationOf(op.getB()))
                                          : quantizationOf(op.getB()) == Quantization::Int8,
                  "needs B in DLFLOAT16 with PreComputedBias, and in INT8 without");
}

void verifyWindow(Rules &rules, Operation *op) {
  auto kernel = extractFromIntegerArrayAttr<int64_t>(op->getAttr("kernel_shape"));
  auto strides = extractFromIntegerArrayAttr<int64_t>(op->getAttr("strides"));
  bool coversInput = strides[0] == 0 && strides[1] == 0;
  rules.require(kernel[0] > 0 && kernel[1] > 0, "needs a positive kernel_shape");
  rules.require(coversInput || (strides[0] > 0 && strides[1] > 0),
                "needs strides that are both positive or both zero");
  rules.require(!coversInput || op->getAttrOfType<StringAttr>("padding_type") == "VALID_PADDING",
                "needs VALID_PADDING with strides of zero");
  // Only a convolution has an activation.
  nnpa::WindowLimits limits = defines(op, "act_func") ? nnpa::kConvLimits : nnpa::kPoolLimits;
  int64_t largest = coversInput ? limits.wholeInputKernel : limits.kernel;
  rules.require(*llvm::max_element(kernel) <= largest &&
                    *llvm::max_element(strides) <= limits.stride,
                "takes a kernel_shape up to " + Twine(largest) + " and strides up to " +
                    Twine(limits.stride));
}

/// What must hold before sizes can be compared.
LogicalResult verifyOperands(Operation *op) {
  Rules rules{op};
  AllOps::visit(
      op, [](InFamily<Unary, BatchNorm, Softmax, Conv, Pool> auto) {},
      [](AnyOf<UnstickOp, UnpackOp, F32ToDLF16Op, DLF16ToF32Op> auto) {},
      [&](AnyOf<StickOp, PackOp, QuantizedStickOp> auto stick) {
        if (!isAbsent(stick.getIn()))
          verifyNamedLayout(rules, op, rankOf(stick.getIn()));
        if (auto quantized = dyn_cast<QuantizedStickOp>(op))
          rules.require(isAbsent(quantized.getInRecScale()) == isAbsent(quantized.getInOffset()),
                        "needs both InRecScale and InOffset, or neither");
      },
      [&](StickifiedConstantOp constant) { verifyConstant(rules, constant); },
      [&](StickifiedConstantOfShapeOp constant) {
        if (verifySizeList(rules, constant.getShape().getType()))
          verifyNamedLayout(rules, op, constant.getShape().getType().getDimSize(0));
      },
      [&](ReshapeOp reshape) {
        if (verifySizeList(rules, reshape.getShape().getType()))
          rules.require(layoutAfter(reshape).has_value(),
                        "needs a layout that fits its number of sizes");
      },
      [&](AnyOf<StickForLSTMOp, StickForGRUOp> auto) {
        for (Value gate : op->getOperands())
          rules.require(hasRank(gate, rankOf(op->getOperand(0))) &&
                            nnpa::admitsRank(ZDNN_FICO, rankOf(gate)),
                        "needs gates that are all of rank 2 or all of rank 3");
      },
      [&](AnyOf<FixGRUYOp, FixGRUYhOp> auto fix) {
        rules.require(hasRank(fix.getY(), 4) && hasRank(fix.getSequenceLens(), 1),
                      "needs Y of rank 4 and sequence_lens of rank 1");
        if (auto all = dyn_cast<FixGRUYOp>(op); all && !isAbsent(all.getInitialH()))
          rules.require(hasRank(all.getInitialH(), 3) && getElementTypeOrSelf(all.getInitialH()) ==
                                                             getElementTypeOrSelf(all.getY()),
                        "needs initial_h of rank 3, with Y's element type");
      },
      [&](InFamily<Binary> auto binary) {
        rules.require(layoutOf(binary.getX()) == layoutOf(binary.getY()) &&
                          hasRank(binary.getY(), rankOf(binary.getX())),
                      "needs operands of one layout and rank");
      },
      [&](InFamily<Reduce> auto reduce) {
        nnpa::Layout layout = layoutOf(reduce.getData());
        rules.require(layout != ZDNN_NCHW && !nnpa::gatesOf(layout),
                      "cannot reduce " + nnpa::nameOf(layout) +
                          ", whose last axis is not what the accelerator reduces");
      },
      [&](InFamily<MatMul> auto product) {
        rules.require(hasRank(product.getB(), rankOf(product.getY()) - 1),
                      "needs B in 1D with Y in 2D, and in 2DS with Y in 3DS");
        if (auto quantized = dyn_cast<QuantizedMatMulOp>(op))
          verifyQuantizedProduct(rules, quantized);
      },
      [&](InFamily<Recurrent> auto layer) {
        rules.require(hasRank(layer.getInputWeights(), 3) && hasRank(layer.getHiddenWeights(), 3) &&
                          hasRank(layer.getInputBias(), 2) && hasRank(layer.getHiddenBias(), 2),
                      "needs weights of rank 3 and biases of rank 2");
        rules.require(layer.getHiddenSize() > 0, "needs a positive hidden_size");
      });
  return rules.outcome;
}

LogicalResult verifyGates(Operation *op, Type type) {
  int gates = layoutOf(type) ? nnpa::gatesOf(layoutOf(type).getDataLayout()) : 0;
  int64_t width = gates ? cast<ShapedType>(type).getShape().back() : 0;
  if (gates && ShapedType::isStatic(width) && width % gates != 0)
    return op->emitOpError("cannot divide ") << width << " columns among " << gates << " gates";
  return success();
}

LogicalResult verifyResult(OpResult result) {
  Operation *op = result.getOwner();
  if (op->getNumOperands() == 0)
    return verifyGates(op, result.getType());
  if (isAbsent(result) != (result.getResultNumber() == 0 && isAbsent(op->getOperand(0))))
    return op->emitOpError("gives none exactly when its first operand is none");
  if (isAbsent(result))
    return success();
  auto inferred = cast<RankedTensorType>(inferType(result));
  if (llvm::any_of(inferred.getShape(),
                   [](int64_t size) { return ShapedType::isStatic(size) && size < 0; }))
    return op->emitOpError("would give a negative size");
  auto declared = cast<TensorType>(result.getType());
  LayoutAttr ours = layoutOf(inferred), theirs = layoutOf(declared);
  // DLFLOAT16 with a scale and without one are the same bytes.
  auto bytesOf = [](LayoutAttr layout) {
    Quantization type = layout.getQuantizedType();
    return std::pair(layout.getDataLayout(), nnpa::holdsBytes(type) ? type : Quantization{});
  };
  if (declared.getElementType() == inferred.getElementType() &&
      (!declared.hasRank() ||
       (declared.getRank() == inferred.getRank() && (!ours || bytesOf(ours) == bytesOf(theirs)))))
    return verifyGates(op, inferred);
  return op->emitOpError("gives ") << inferred << ", not " << declared;
}

} // namespace

LogicalResult verifyAttributes(Operation *op) {
  Rules rules{op};
  rules.require(!op->hasAttr("saturation") || !op->hasAttr("no_saturation"),
                "takes 'saturation' or 'no_saturation', but not both");
  if (defines(op, "clip")) {
    rules.require(isClippingValue(op->getAttrOfType<FloatAttr>("clip").getValueAsDouble()),
                  "needs a positive clip that DLFLOAT16 can hold");
    rules.require(!defines(op, "kernel_shape") ||
                      op->getAttr("act_func") == StringAttr::get(op->getContext(), "ACT_RELU"),
                  "can clip only with ACT_RELU");
  }
  if (auto alpha = op->getAttrOfType<FloatAttr>("alpha"))
    rules.require(alpha.getValueAsDouble() >= 0 && alpha.getValueAsDouble() <= 1,
                  "needs an alpha from 0 to 1");
  if (auto epsilon = op->getAttrOfType<FloatAttr>("epsilon"); defines(op, "epsilon"))
    rules.require(std::abs(epsilon.getValueAsDouble()) <= nnpa::kDLFloat16Max,
                  "needs an epsilon that DLFLOAT16 can hold");
  if (defines(op, "kernel_shape"))
    verifyWindow(rules, op);
  if (defines(op, "block"))
    for (int64_t size : extractFromIntegerArrayAttr<int64_t>(op->getAttr("block")))
      rules.require(size > 0 && size % nnpa::kStickElements == 0, "needs a block of whole sticks");
  return rules.outcome;
}

LogicalResult verifyOp(Operation *op) {
  if (failed(verifyAttributes(op)))
    return failure();
  if (!hasKnownRanks(op))
    return success();
  if (failed(verifyOperands(op)))
    return failure();
  for (OpResult result : op->getResults())
    if (failed(verifyResult(result)))
      return failure();
  for (const auto &[actual, expected, what] : sizeConstraintsOf(op))
    if (actual.constant() && expected.constant() && actual != expected)
      return op->emitOpError("needs ")
             << what << " to be " << *expected.constant() << ", but it is " << *actual.constant();
  return success();
}

} // namespace stickle::zhigh
