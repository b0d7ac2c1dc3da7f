#include "dialect/zlow/Ops.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Buffers.h"

namespace stickle::zlow {
namespace {

using nnpa::AnyOf, nnpa::InFamily, nnpa::Quantization;
using enum nnpa::OpFamily;

/// As `normalize` will leave it, so that a buffer with a stick map cannot pass for a plain one.
int64_t rankOf(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return std::max<int64_t>(type.getRank(), type.getLayout().getAffineMap().getNumResults());
}

template <typename OpType> LogicalResult verifyLength(OpType op, ArrayRef<int64_t> lengths) {
  if (llvm::is_contained(lengths, op.getShape().getType().getDimSize(0)))
    return success();
  InFlightDiagnostic error = op.emitOpError("needs a shape of ");
  llvm::interleave(lengths, error, " or ");
  return error << " sizes";
}

LogicalResult verifyLayout(Operation *op, int64_t rank) {
  std::optional<nnpa::Layout> layout = nnpa::namedLayout(op, rank);
  if (!layout)
    return op->emitOpError("has no layout that fits its number of sizes");
  if (isa<ReduceMaxOp, ReduceMinOp, StickOp, UnstickOp, QuantizedStickOp>(op) &&
      nnpa::gatesOf(*layout))
    return op->emitOpError("cannot take the gates of a recurrent layer");
  return success();
}

LogicalResult verifyElement(Operation *op, Value buffer, StringRef quantization) {
  if (nnpa::holdsBytes(*nnpa::parseQuantization(quantization)) ==
      getElementTypeOrSelf(buffer).isInteger(8))
    return success();
  return op->emitOpError("cannot hold ") << quantization << " in " << buffer.getType();
}

LogicalResult verifyQuantizedProduct(QuantizedMatMulOp op) {
  if (nnpa::parseQuantization(op.getYQType()) != Quantization::Weights ||
      nnpa::parseQuantization(op.getXQType()) == Quantization::Weights ||
      nnpa::parseQuantization(op.getBiasQType()) == Quantization::Weights)
    return op.emitOpError("needs Y, and only Y, to have the type WEIGHTS");
  if (getElementTypeOrSelf(op.getBias()).isF16() != (op.getPreComputedBias() != 0))
    return op.emitOpError("needs Bias in DLFLOAT16 with pre_computed_bias, and in INT8 without");
  if (!getElementTypeOrSelf(op.getOut()).isF16())
    return op.emitOpError("always gives DLFLOAT16");
  return success(succeeded(verifyElement(op, op.getX(), op.getXQType())) &&
                 succeeded(verifyElement(op, op.getY(), op.getYQType())) &&
                 succeeded(verifyElement(op, op.getBias(), op.getBiasQType())) &&
                 succeeded(verifyElement(op, op.getOut(), op.getOutQType())) &&
                 succeeded(verifyLength(op, {3, 4})));
}

LogicalResult verifyGates(Operation *op) {
  auto first = cast<MemRefType>(op->getOperand(0).getType());
  for (Value gate : op->getOperands().drop_back())
    if (!nnpa::admitsRank(ZDNN_FICO, rankOf(gate)) ||
        failed(verifyCompatibleShape(first, gate.getType())))
      return op->emitOpError("needs gates of one shape, of rank 2 or 3");
  return success();
}

/// The verifier of every op on buffers.
template <typename OpType> LogicalResult verifyOp(OpType op) {
  static_assert(
      nnpa::kKindOf<OpType>.has_value() == requires { op.getShape(); },
      "an op of the accelerator needs a row in lib/nnpa/Ops.h, and a `shape` operand");
  if (failed(zhigh::verifyAttributes(op)))
    return failure();
  return llvm::makeVisitor(
      [](StickOp stick) { return verifyLayout(stick, rankOf(stick.getX())); },
      [](UnstickOp unstick) { return verifyLayout(unstick, rankOf(unstick.getOut())); },
      [](ReshapeOp) { return success(); },
      [](QuantizedStickOp stick) {
        return success(succeeded(verifyLayout(stick, rankOf(stick.getX()))) &&
                       succeeded(verifyElement(stick, stick.getOut(), stick.getQType())));
      },
      [](AnyOf<StickForLSTMOp, StickForGRUOp> auto stick) { return verifyGates(stick); },
      [](InFamily<Unary, Binary, Reduce> auto rows) {
        return verifyLayout(rows, rows.getShape().getType().getDimSize(0));
      },
      [](AnyOf<BatchNormOp, MeanReduce2DOp> auto image) { return verifyLength(image, 4); },
      [](SoftmaxOp softmax) { return verifyLength(softmax, 3); },
      [](MatMulOp product) { return verifyLength(product, {3, 4}); },
      [](QuantizedMatMulOp product) { return verifyQuantizedProduct(product); },
      [](Conv2DOp conv) { return verifyLength(conv, 7); },
      [](AnyOf<MaxPool2DOp, AvgPool2DOp> auto pool) { return verifyLength(pool, 6); },
      [](InFamily<Recurrent> auto layer) { return verifyLength(layer, 5); })(op);
}

} // namespace
} // namespace stickle::zlow

#include "dialect/zlow/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/zlow/Ops.cpp.inc"

namespace stickle::zlow {

void ZLowDialect::initialize() {
  addInterfaces<zhigh::Inliner>();
  addOperations<
#define GET_OP_LIST
#include "dialect/zlow/Ops.cpp.inc"
      >();
}

OpFoldResult DummyOp::fold(FoldAdaptor) { return getInput(); }

LogicalResult BuffersOp::verifyRegions() {
  Block *body = getBody();
  if (!llvm::hasSingleElement(*body) || !usesBuffers(getBorrower()) ||
      body->getNumArguments() != getNumOperands())
    return emitOpError("needs one ZLow op, and an argument per operand");
  if (llvm::count_if(getBorrower()->getOperandTypes(), llvm::IsaPred<MemRefType>) !=
      getNumOperands())
    return emitOpError("needs an operand for each buffer that its op takes");
  for (auto [tensor, buffer] :
       llvm::zip_equal(getOperation()->getOpOperands(), body->getArguments())) {
    if (!buffer.hasOneUse() || buffer.getType() != bufferTypeOf(tensor.get()))
      return emitOpError("needs argument ")
             << buffer.getArgNumber() << " to be a " << bufferTypeOf(tensor.get())
             << " that its op takes once";
    if (hasEffect<MemoryEffects::Write>(getBorrower(), buffer) != isDpsInit(&tensor))
      return emitOpError("needs `outs` to be the buffers that its op writes");
  }
  return success();
}

} // namespace stickle::zlow
