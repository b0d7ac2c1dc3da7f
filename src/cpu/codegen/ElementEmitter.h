// Writes the code for one element of a tensor, or a vector of neighbouring ones.
//
// This is all there is to fusion in a kernel: an element of a tensor that has a buffer is a load,
// and an element of an inlined op is computed from the elements that it needs. Views only change
// the indices, and indices are polynomials, so whatever cancels does so before any code is built.
#pragma once

#include "cpu/codegen/Kernel.h"
#include "cpu/codegen/LongSums.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::cpu {

/// On a reduction whose last loop counts parts of another: that loop, and the iterations in a part.
/// Such an op exists only while its kernel is written.
constexpr StringLiteral kPartsAttr = "cpu.parts";
/// On an arith.select in a generic's body. Its condition is rarely true, and only then is the value
/// for that case computed.
constexpr StringLiteral kRareAttr = "cpu.rare";

/// What computing an element involves; see AccessAnalysis.
struct Trace {
  struct Load {
    Value tensor;
    Size position;
    /// The counter of the innermost reduction around the load, if any.
    Value reductionCounter;
    /// Whether padding or a gather decides what is read.
    bool indirect;
  };
  SmallVector<Load, 4> loads;
  /// Indices that are used as numbers.
  SmallVector<Size, 2> indices;
  /// The tests for a border. Away from it, none of these is negative.
  SmallVector<Size, 2> margins;
  /// How many iterations a reduction has in its part, if it is cut into parts.
  Size partLength;
  bool vectorizable = true;
  bool reduces = false;
};

class ElementEmitter {
public:
  /// With `trace`, the code is scalar and only for the record.
  explicit ElementEmitter(Kernel &kernel, Trace *trace = nullptr)
      : kernel(kernel), builder(kernel.builder), trace(trace) {}

  /// For the body of a loop over lanes.
  ElementEmitter across(VectorContext newLanes) const;
  /// Runs `body` for `rows` consecutive indices from `counter`. A tensor that is contiguous along
  /// those, and not along the lanes, is loaded once for all of them and transposed in registers.
  void unrollRows(Value counter, int64_t rows,
                  function_ref<void(ElementEmitter &, const Size &)> body) const;
  /// Runs `body` for the phases 0 to `count`. Where their results are neighbours in memory, they
  /// are interleaved in registers and stored together.
  void unrollPhases(int64_t count, function_ref<void(ElementEmitter &, int64_t)> body) const;
  /// Leaves out the tests of these margins, which the caller knows not to be negative.
  void assumeInside(SmallVector<Size, 2> margins) { keptMargins = std::move(margins); }
  /// Keeps reductions from running lanes of their own.
  void forbidVectors() { mayVectorize = false; }
  /// Makes `value` the answer for every element of `tensor`.
  void define(Value tensor, Value value) { defined[tensor] = value; }
  /// Defines the result of an op that adds `sum` to its destination's element at `indices`.
  void defineSum(DestinationStyleOpInterface op, Value sum, ArrayRef<Size> indices);

  Value at(Value tensor, ArrayRef<Size> indices);
  /// The results of `op` at indices of its first one, even if it has a buffer.
  Values compute(Operation *op, ArrayRef<Size> indices);
  /// Where an element lies, if nothing but views stand between the tensor and a buffer.
  std::optional<Address> addressOf(Value tensor, ArrayRef<Size> indices);

  void store(Value value, Value tensor, ArrayRef<Size> indices);

private:
  /// One iteration of a generic's body, whose values are computed when first needed.
  struct Iteration {
    linalg::GenericOp op;
    ArrayRef<Size> loops;
    DenseMap<Value, Value> values{};
    DenseMap<Value, Size> namedIndices{};
  };
  struct Known {
    Shape indices;
    Value value;
  };

  struct UnrolledRows {
    struct Loaded {
      Value tensor;
      Size position;
      Values rows;
    };
    Value counter;
    int64_t count, current = 0;
    SmallVector<Loaded, 1> loaded;
  };

  struct HeldStore {
    Value value, tensor;
    Size position;
  };

  /// Whether the margins need no test.
  bool isInside(ArrayRef<Size> margins);
  std::optional<Size> indexAwayFromBorder(Iteration &iteration, Value index, const Size &size);
  std::pair<Value, Shape> lookThroughViews(Value tensor, ArrayRef<Size> indices) const;
  Value load(Value tensor, ArrayRef<Size> indices);
  Value number(const Size &index);
  Value loadFromEitherRow(tensor::PadOp op, ArrayRef<Size> indices, Value inside);
  Value padded(tensor::PadOp op, ArrayRef<Size> indices);

  Value valueIn(Iteration &iteration, Value value);
  Size indexIn(Iteration &iteration, Value index);
  Value gather(Iteration &iteration, tensor::ExtractOp op);
  Value selectRare(Iteration &iteration, arith::SelectOp op);
  /// Makes the regions of a copied op refer to this iteration.
  void resolveRegions(Iteration &iteration, Operation *copy);
  Values yielded(linalg::GenericOp op, ArrayRef<Size> loops, ValueRange accumulators);

  /// The totals of a reduction after one more iteration.
  Values addIteration(linalg::GenericOp op, ArrayRef<Size> loops, ValueRange accumulators);
  Values reduce(linalg::GenericOp op, Shape loops);
  Values reduceInOrder(linalg::GenericOp op, Shape &loops, const LoopBlock &block,
                       ArrayRef<unsigned> remaining, ValueRange accumulators,
                       int64_t innermostWidth);

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  Trace *trace;
  VectorContext lanes;
  bool mayVectorize = true, indirect = false;
  /// The counter of the innermost reduction loop around this point.
  Value reductionCounter;
  UnrolledRows *unrolled = nullptr;
  SmallVector<HeldStore, 4> *heldStores = nullptr;
  SmallVector<Size, 2> keptMargins;
  DenseMap<Value, Value> defined;
  DenseMap<Value, SmallVector<Known, 1>> known;
};

/// For each result of a reduction, the op that folds an element into it; empty if the order of
/// elements matters. It does in a product of floats, where one lane may reach zero and another
/// infinity.
SmallVector<Operation *> findCombiners(linalg::GenericOp op);
/// The loops that a reduction walks, from the outside in.
SmallVector<unsigned> reducedLoopsOf(linalg::GenericOp op);

} // namespace stickle::cpu
