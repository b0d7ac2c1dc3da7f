// How the importers refuse a model: at once if the fault is certain, and
// otherwise with a check that runs on each call.
#pragma once

#include "import/Refusal.h"
#include "size/Size.h"

namespace stickle {

/// An `i1`, which is a constant if the sizes' expressions decide it.
Value isEqual(ImplicitLocOpBuilder &builder, const nn::Size &lhs, const nn::Size &rhs);
Value isAtMost(ImplicitLocOpBuilder &builder, const nn::Size &lhs, const nn::Size &rhs);
/// Whether `index` is from 0 to `size - 1`.
Value isWithin(ImplicitLocOpBuilder &builder, const nn::Size &index, const nn::Size &size);
Value either(ImplicitLocOpBuilder &builder, Value lhs, Value rhs);
Value both(ImplicitLocOpBuilder &builder, Value lhs, Value rhs);

/// `message`, with each `{}` replaced by the next of `values`, or by `?` if that is no constant.
std::string withValues(const Twine &message, ArrayRef<nn::Size> values);
/// Each `{}` in the message stands for the next of `values`.
void require(ImplicitLocOpBuilder &builder, Value condition, const Twine &message,
             ArrayRef<nn::Size> values = {});
/// It must not be negative.
void requireSize(ImplicitLocOpBuilder &builder, const nn::Size &size);
/// Nor may their product be so large that arithmetic on it could overflow.
void requireSizes(ImplicitLocOpBuilder &builder, ArrayRef<nn::Size> shape);

/// `tensor`, which must have this shape, and from here on is known to. `what` names it in errors.
Value requireShape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<nn::Size> shape,
                   const Twine &what);
/// `tensor`, with every size that is known to be constant in its type.
Value withKnownSizes(ImplicitLocOpBuilder &builder, Value tensor);
/// The elements of `tensor` under another shape, which must have as many.
Value checkedReshape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<nn::Size> shape);
/// `value` in a type that fixes more or fewer of its sizes.
Value castTo(ImplicitLocOpBuilder &builder, Value value, Type type);
/// Erases `op`. Its users get `values`, in the types that they expect.
void replaceOp(ImplicitLocOpBuilder &builder, Operation *op, ValueRange values);

/// A unit attribute on a read or a division that needs no check. A user's own is dropped.
constexpr StringLiteral kInBoundsAttr = "nn.in_bounds";

} // namespace stickle
