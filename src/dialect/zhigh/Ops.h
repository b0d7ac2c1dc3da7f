// The ZHigh dialect. Ops.td describes each op.
#pragma once

#include "dialect/nn/Ops.h"
#include "dialect/zhigh/Layout.h"
#include "dialect/zhigh/OpList.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/InliningUtils.h"

#include "dialect/zhigh/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/zhigh/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/zhigh/Ops.h.inc"

namespace stickle::nnpa {
#define STICKLE_ROW(name, ...)                                                                     \
  template <> inline constexpr std::optional<OpKind> kKindOf<zhigh::name##Op> = OpKind::name;
STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_SKIP)
#undef STICKLE_ROW
template <> inline constexpr std::optional<OpKind> kKindOf<zhigh::ScaleShiftOp> = OpKind::BatchNorm;
} // namespace stickle::nnpa

namespace stickle::zhigh {

using AllOps = nnpa::OpList<
#define GET_OP_LIST
#include "dialect/zhigh/Ops.cpp.inc"
    >;

/// Every op of ZHigh and ZLow may be inlined.
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
};

/// Null unless the type is that of a stickified tensor.
LayoutAttr layoutOf(Type type);
inline nnpa::Layout layoutOf(Value sticks) { return layoutOf(sticks.getType()).getDataLayout(); }
inline nnpa::Quantization quantizationOf(Value sticks) {
  return layoutOf(sticks.getType()).getQuantizedType();
}
inline int64_t rankOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()).getRank(); }

inline bool isAbsent(Value operand) { return isa<NoneType>(operand.getType()); }
Value absent(ImplicitLocOpBuilder &builder);

/// Builds the op of this name, and infers the types of its results.
Operation *build(ImplicitLocOpBuilder &builder, StringRef name, ValueRange operands,
                 ArrayRef<NamedAttribute> attributes = {});
template <typename OpType>
OpType build(ImplicitLocOpBuilder &builder, ValueRange operands,
             ArrayRef<NamedAttribute> attributes = {}) {
  return cast<OpType>(build(builder, OpType::getOperationName(), operands, attributes));
}

/// The verifier of every ZHigh op, for what its operands' types alone cannot say.
LogicalResult verifyOp(Operation *op);
/// The rules for attributes that ZLow shares.
LogicalResult verifyAttributes(Operation *op);

/// Whether a conversion of either dialect saturates, in either spelling.
bool saturates(auto conversion) {
  return conversion.getSaturation().value_or(0) != 0 || conversion.getNoSaturation() == 0;
}
/// Whether zDNN can take `bound` as a clipping value. One that rounds to zero would mean none.
bool isClippingValue(double bound);
/// The layout of the result; nothing if that does not admit its rank.
std::optional<nnpa::Layout> layoutAfter(ReshapeOp op);

NamedAttribute layoutAttribute(Builder &builder, nnpa::Layout layout);
NamedAttribute flagAttribute(Builder &builder, StringRef name, bool value = true);

} // namespace stickle::zhigh
