// Code that handles several iterations of one loop at once. A value that is the same in all of
// them stays a scalar; only what varies becomes a vector.
#pragma once

#include "ir/Expr.h"
#include "size/Size.h"

namespace stickle::cpu {

using nn::Expr;
using nn::Shape;
using nn::Size;
using Values = SmallVector<Value>;

/// A size as a number of the IR, to compare or to choose between.
inline Expr exprOf(ImplicitLocOpBuilder &builder, const Size &size) {
  return {builder, size.build(builder)};
}

/// A place in memory.
struct Address {
  Value pointer;
  Type element;
  Size offset;
};

Value pointerTo(ImplicitLocOpBuilder &builder, const Address &address);

class VectorContext {
public:
  /// Elements up to this far apart are moved as whole vectors, and shuffled.
  static constexpr int64_t kMaxShuffledStride = 4;

  /// Scalar code.
  VectorContext() = default;
  /// Lane `i` stands for iteration `counter + i`, if `mask` is null or includes it.
  VectorContext(Value counter, int64_t width, Value mask);

  /// The index of the iteration.
  Size index() const { return Size::symbol(counter); }
  bool varies(const Size &size) const;
  Value activeMask() const { return mask; }
  /// The same lanes, less those where `condition` is false.
  VectorContext where(ImplicitLocOpBuilder &builder, Value condition) const;

  /// A symbol for an index that was computed, and may differ between lanes.
  Size name(ImplicitLocOpBuilder &builder, Value index);
  Value build(ImplicitLocOpBuilder &builder, const Size &size) const;
  Value broadcast(ImplicitLocOpBuilder &builder, Value value) const;
  /// A copy of a scalar op on other operands, on vectors if any of them is one.
  Operation *apply(ImplicitLocOpBuilder &builder, Operation &op, ValueRange operands) const;

  Value load(ImplicitLocOpBuilder &builder, const Address &address) const;
  /// The same, in a form in which gathers that differ only in their start share all other work.
  Value loadSharingIndices(ImplicitLocOpBuilder &builder, const Address &address) const;
  void store(ImplicitLocOpBuilder &builder, Value value, const Address &address) const;
  /// Stores `values[i]` `i` elements after `address`, where the lanes lie `values.size()` apart.
  void storeInterleaved(ImplicitLocOpBuilder &builder, ValueRange values,
                        const Address &address) const;
  /// How far apart the lanes' values of `size` lie, if evenly.
  std::optional<Size> strideOf(const Size &size) const;
  /// Whether lanes lie evenly but far apart, in whole groups of `rows`.
  bool canLoadTransposed(const Size &offset, int64_t rows) const;
  /// What load() gives at `rows` consecutive offsets, from one vector load per lane.
  Values loadTransposed(ImplicitLocOpBuilder &builder, const Address &address, int64_t rows) const;

private:
  VectorType vectorOf(Type element) const { return VectorType::get(width, element); }
  Value loadSpaced(ImplicitLocOpBuilder &builder, Value first, Type element, int64_t stride) const;

  Value counter;
  int64_t width = 1;
  Value mask;
  /// The vectors behind the symbols that name() made.
  SmallVector<std::pair<Value, Value>> named;
};

/// An scf.for; `body` gets its counter and the carried values, and gives their next ones.
Values buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end,
                 const Size &step, ValueRange initial,
                 function_ref<Values(Value counter, ValueRange carried)> body);
void buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end, const Size &step,
               function_ref<void(Value counter)> body);
void buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end,
               function_ref<void(const Size &index)> body);

/// `count` iterations from `begin`, `width` at a time, with a masked last step if one is needed.
Values buildVectorLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &count,
                       int64_t width, ValueRange initial,
                       function_ref<Values(VectorContext lanes, ValueRange carried)> body);

/// The same for iterations that may run twice. If there are known to be enough, the last step
/// overlaps the one before it, which is quicker than a mask.
void buildVectorMap(ImplicitLocOpBuilder &builder, const Size &begin, const Size &count,
                    int64_t width, function_ref<void(const VectorContext &lanes)> body);

/// The width for a loop of `count` iterations: up to `registers` vectors of `lanes`, without a
/// masked step where that is possible.
int64_t chooseWidth(const Size &count, int64_t lanes, int64_t registers);

} // namespace stickle::cpu
