// Dispatch over all ops of ZHigh or ZLow. Unlike a TypeSwitch it has no default case, so the build
// fails wherever a new op has been forgotten.
#pragma once

#include "Mlir.h"
#include "lib/nnpa/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace stickle::nnpa {

/// An op's row of the table in lib/nnpa/Ops.h; nothing for the ops that the CPU runs.
template <typename OpType> constexpr std::optional<OpKind> kKindOf = std::nullopt;

template <typename OpType, OpFamily... families>
concept InFamily =
    kKindOf<OpType>.has_value() && ((infoOf(*kKindOf<OpType>).family == families) || ...);
template <typename OpType, typename... Others>
concept AnyOf = llvm::is_one_of<OpType, Others...>::value;

template <typename... Ops> struct OpList {
  /// Calls the one of `cases` that takes the type of `op`, which must be among `Ops`.
  template <typename Result = void> static Result visit(Operation *op, auto... cases) {
    TypeSwitch<Operation *, Result> choice(op);
    choice.template Case<Ops...>(llvm::makeVisitor(cases...));
    if constexpr (!std::is_void_v<Result>)
      return choice;
  }
};

} // namespace stickle::nnpa
