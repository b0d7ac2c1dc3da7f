// A cpu.gemm or a cpu.direct as plain values: what selection fills in, and what schedules read.
#pragma once

#include "ir/Generics.h"

namespace stickle::cpu {

struct Contraction {
  struct Factor {
    Value tensor;
    AffineMap map;
    /// How the elements convert to the accumulator's type.
    bool isUnsigned = false;

    Type element() const { return getElementTypeOrSelf(tensor); }
    bool uses(unsigned loop) const { return map.isFunctionOfDim(loop); }
    /// One element, or a vector of them, in another type.
    Value convert(ImplicitLocOpBuilder &builder, Value value, Type type) const;
  };

  Factor left, right;
  Value init;
  AffineMap resultMap;
  nn::Shape loopSizes;
  /// The parts that the loops play, each from the outside in. Only a cpu.direct has `groups`.
  SmallVector<unsigned> batch, rows, groups, depth;
  /// The result's innermost loop, along which vectors run.
  unsigned column;
  /// As in a cpu.direct.
  bool slides = false;

  Type accumulator() const { return getElementTypeOrSelf(init); }
  const nn::Size &columns() const { return loopSizes[column]; }
  SmallVector<AffineMap> maps() const { return {left.map, right.map, resultMap}; }
  /// The loops of `map` that have more than one iteration, from the outside in.
  SmallVector<unsigned> walkedBy(AffineMap map) const {
    return nn::dropUnitLoops(nn::loopsOf(map), loopSizes);
  }
  nn::Shape sizesOf(ArrayRef<unsigned> loops) const;
  nn::Size countOf(ArrayRef<unsigned> loops) const { return nn::product(sizesOf(loops)); }
  /// Whether each loop is the whole index of some axis, which then gives its size.
  bool indexesEveryLoop() const;

  /// The properties that both ops have.
  template <typename Op> typename Op::Properties propertiesFor(Builder &builder) const {
    auto list = [&](ArrayRef<unsigned> loops) {
      return builder.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(loops));
    };
    typename Op::Properties properties;
    properties.indexing_maps = builder.getAffineMapArrayAttr(maps());
    properties.batch = list(batch);
    properties.rows = list(rows);
    properties.column = builder.getI32IntegerAttr(column);
    properties.depth = list(depth);
    properties.left_unsigned = left.isUnsigned ? builder.getUnitAttr() : nullptr;
    properties.right_unsigned = right.isUnsigned ? builder.getUnitAttr() : nullptr;
    return properties;
  }
};

} // namespace stickle::cpu
