// The ZLow dialect. Ops.td describes each op.
#pragma once

#include "dialect/zhigh/Layout.h"
#include "dialect/zhigh/OpList.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/zlow/Dialect.h.inc"
#define GET_OP_CLASSES
#include "dialect/zlow/Ops.h.inc"

namespace stickle::nnpa {
/// The inverse of kKindOf.
template <OpKind> struct ZLowOpOf;
#define STICKLE_ROW(name, ...)                                                                     \
  template <> inline constexpr std::optional<OpKind> kKindOf<zlow::name##Op> = OpKind::name;       \
  template <> struct ZLowOpOf<OpKind::name> : std::type_identity<zlow::name##Op> {};
STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_SKIP)
#undef STICKLE_ROW
} // namespace stickle::nnpa

namespace stickle::zlow {
using AllOps = nnpa::OpList<
#define GET_OP_LIST
#include "dialect/zlow/Ops.cpp.inc"
    >;
} // namespace stickle::zlow
