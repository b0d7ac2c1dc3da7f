// What the schedules of cpu.gemm and cpu.direct share.
#pragma once

#include "cpu/fuse/Schedule.h"
#include "dialect/cpu/Ops.h"

namespace stickle::cpu {

template <typename Op> class ContractionSchedule : public Schedule {
public:
  explicit ContractionSchedule(Op op) : op(op) {}

  /// The left factor, the right one and the destination.
  SmallVector<std::pair<Value, Access>> reads() override {
    Contraction product = op.getContraction();
    auto accessOf = [&](AffineMap map) {
      return nn::hasWindow(map) && !product.depth.empty() ? Access::Windowed : Access::Repeated;
    };
    return {{op.getLeft(), accessOf(product.left.map)},
            {op.getRight(), accessOf(product.right.map)},
            {op.getInit(), Access::Repeated}};
  }
  Size flops() override { return nn::product(op.getContraction().loopSizes) * 2; }
  Size eighthsOfCycles() override {
    // With few rows, fetching the factors takes longer than multiplying them.
    return nn::product(op.getContraction().loopSizes).floorDiv(2) +
           nn::product(nn::shapeOf(op.getLeft())) + nn::product(nn::shapeOf(op.getRight()));
  }

protected:
  Op op;
};

/// The index of each of a contraction's loops, at the point where code is being written.
class LoopIndices {
public:
  LoopIndices(ImplicitLocOpBuilder &builder, const Contraction &product)
      : builder(builder), product(product), indices(product.loopSizes.size()) {}

  /// Moves some loops to a row-major position among their iterations.
  void set(ArrayRef<unsigned> loops, const Size &position) {
    for (auto [loop, index] :
         llvm::zip_equal(loops, nn::delinearize(position, product.sizesOf(loops))))
      indices[loop] = index;
  }
  Size &operator[](unsigned loop) { return indices[loop]; }
  Shape in(const Contraction::Factor &factor) const { return nn::evaluate(factor.map, indices); }
  Shape inResult() const { return nn::evaluate(product.resultMap, indices); }

  /// A vector of a factor's elements here, converted to `type`.
  Value read(const Contraction::Factor &factor, Type type, ElementEmitter &elements,
             const VectorContext &along) const {
    return along.broadcast(builder,
                           factor.convert(builder, elements.at(factor.tensor, in(factor)), type));
  }

private:
  ImplicitLocOpBuilder &builder;
  const Contraction &product;
  Shape indices;
};

/// `sum + left * right`, which may round once, as a micro-kernel does.
inline Value multiplyAdd(ImplicitLocOpBuilder &builder, Value left, Value right, Value sum) {
  constexpr auto kFuse = arith::FastMathFlags::contract;
  if (!getElementTypeOrSelf(sum).isFloat())
    return arith::AddIOp::create(builder, sum, arith::MulIOp::create(builder, left, right));
  return arith::AddFOp::create(builder, sum, arith::MulFOp::create(builder, left, right, kFuse),
                               kFuse);
}

} // namespace stickle::cpu
