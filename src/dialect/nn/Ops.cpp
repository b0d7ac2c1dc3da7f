#include "dialect/nn/Ops.h"

#include "dialect/nn/attention/Ops.h"
#include "size/SizeInterface.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialect/nn/Dialect.cpp.inc"
#include "dialect/nn/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/nn/Attributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/nn/Ops.cpp.inc"

namespace stickle::nn {
namespace {

struct Sizes : SizeInterface {
  using SizeInterface::SizeInterface;
  std::optional<Size> sizeOf(OpResult result, unsigned axis) const override {
    return TypeSwitch<Operation *, std::optional<Size>>(result.getOwner())
        .Case<ReshapeOp, ViewOp>(
            [&](auto op) { return Size::of(op.getSizes()[op.getType().getDynamicDimIndex(axis)]); })
        .Default(std::nullopt);
  }
};

} // namespace

void NNDialect::initialize() {
  addInterfaces<Sizes>();
  addAttributes<BufferAttr, NodeLocAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialect/nn/Ops.cpp.inc"
      >();
  addOperations<AttentionOp, ScoreOp>();
}

OpFoldResult OpaqueSizeOp::fold(FoldAdaptor constants) {
  return constants.getSize() ? getSize() : Value();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType() && shapeOf(getSource()) == shapeOf(getResult()) &&
      !endsLongChain(getSource()))
    return getSource();
  auto earlier = getSource().getDefiningOp<ReshapeOp>();
  if (!earlier)
    return {};
  // Only a check at run time may tie the two counts together. Without the reshape between them, a
  // constant would be evaluated in a shape that it does not fill.
  if (Size count = product(shapeOf(earlier.getSource()));
      count.constant() && count != product(shapeOf(getResult())))
    return {};
  getSourceMutable().assign(earlier.getSource());
  return getResult();
}

LogicalResult DequantizeOp::verify() {
  unsigned width = getElementTypeOrSelf(getStored()).getIntOrFloatBitWidth();
  if (getBits() < 2 || getBits() > width)
    return emitOpError("needs from 2 to ") << width << " bits, which is the stored type's width";
  if (getElementTypeOrSelf(getType()).isFloat())
    return width > 32 ? emitOpError("makes floats of at most 32-bit integers") : success();
  if (getScale() || (getZeroPoint() && getElementTypeOrSelf(getZeroPoint()).isFloat()))
    return emitOpError("needs a float result for a scale or a float zero point");
  return success();
}

OpFoldResult DequantizeOp::fold(FoldAdaptor) {
  unsigned before = getNumOperands();
  if (getZeroPoint() && matchPattern(getZeroPoint(), m_Zero()))
    getZeroPointMutable().clear();
  if (getScale() && matchPattern(getScale(), m_OneFloat()))
    getScaleMutable().clear();
  return getNumOperands() < before ? getResult() : OpFoldResult();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "not known to hold");
  rewriter.eraseOp(op);
  return success();
}

} // namespace stickle::nn
