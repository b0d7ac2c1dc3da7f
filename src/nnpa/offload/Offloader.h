// Builds ZHigh in place of ops of the hub, and keeps tensors stickified from one op to the next.
#pragma once

#include "dialect/zhigh/Ops.h"
#include "ir/Constants.h"
#include "ir/Views.h"

namespace stickle::nnpa {

// Each op is built between views and conversions, and those between two ops cancel.
using nn::arrange, nn::castTo, nn::converted, nn::reshaped, nn::transposed, nn::View;

using Loops = SmallVector<unsigned>;
Loops join(ArrayRef<Loops> groups);

/// Whether DLFLOAT16 holds `number` and, unless it is zero, its reciprocal.
bool isSafeConstant(double number);

/// A number for each position along the last axis, which the CPU computes.
struct Row {
  Row(double number) : number(number) {}
  explicit Row(Value tensor) : tensor(tensor) {}
  bool is(double other) const { return !tensor && number == other; }

  /// Of rank 1; null if all are `number`.
  Value tensor;
  double number = 0;
};

/// `sticks * scale + shift`, not yet computed. Scales and the shift after them merge into one
/// step, which is often just the bias of the op that gives `sticks`.
struct ScaleShift {
  Value sticks;
  Row scale = 1, shift = 0;
  /// Whether nothing else needs `sticks`, so that its op may be given a bias.
  bool isExclusive = true;
};

/// A tensor of the hub that the accelerator already holds.
struct Stickified {
  Value sticks;
  /// From `sticks`, unsticked.
  View view;
};

std::optional<Stickified> findStickified(Value tensor);

class Offloader {
public:
  explicit Offloader(MLIRContext *context) : builder(UnknownLoc::get(context), context) {}

  /// Replaces `op` by what `build` gives.
  void replace(Operation *op, function_ref<SmallVector<Value>(Offloader &)> build);

  /// Follows the last `replace`.
  void finish();

  /// Unlike zhigh.Stick and Unstick, these keep the order of the axes for NHWC too.
  Value stick(Value tensor, Layout layout);
  Value unstick(Value sticks);
  /// `tensor` as rows of `length`: in the stack that holds them so, or else in `layout`, which is
  /// 2D or 3DS.
  Value stickRows(Value tensor, const Size &length, Layout layout);
  /// The stickified tensor that `stick` would give without doing anything; else null.
  Value findSticks(Value tensor, Layout layout);
  /// The operand of the zhigh.Stick, if `stick` made `sticks` with one; else null.
  Value findUnconverted(Value sticks) const;

  template <typename OpType>
  Value make(ValueRange operands, ArrayRef<NamedAttribute> attributes = {}) {
    return zhigh::build<OpType>(builder, operands, attributes)->getResult(0);
  }
  Value absent() { return zhigh::absent(builder); }
  NamedAttribute word(StringRef name, StringRef value) {
    return builder.getNamedAttr(name, builder.getStringAttr(value));
  }

  Value toTensor(const Row &row, const Size &length);
  ScaleShift times(ScaleShift scaled, const Row &factor);
  ScaleShift plus(ScaleShift scaled, const Row &addend);
  Value compute(const ScaleShift &scaled);
  /// The inverse of `compute`, so that later steps can merge into it.
  ScaleShift resume(Value sticks, bool isExclusive);

  /// `tensor` holds the result of `op` with the axes of `loops`, in that order, under any shape.
  Value toResultOf(linalg::GenericOp op, Value tensor, ArrayRef<unsigned> loops);

  ImplicitLocOpBuilder builder;

private:
  Row multiply(const Row &lhs, const Row &rhs, const Size &length);
  Value withBias(Value sticks, const Row &bias);

  DenseMap<Value, ScaleShift> computed;
  DenseSet<zhigh::StickOp> conversions;
};

} // namespace stickle::nnpa
