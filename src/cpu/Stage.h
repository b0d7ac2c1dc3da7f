// A stage computes one op's results into buffers, with other ops inlined into it. A kernel is one
// stage, or several that work through the same rows.
#pragma once

#include "cpu/Contraction.h"
#include "cpu/DirectProduct.h"
#include "cpu/Elements.h"
#include "dialect/cpu/Ops.h"

#include <variant>

namespace stickle::cpu {

/// What drives a stage's loops: its own domain, or the product in it. See Schedules.h.
struct Map {};
using Schedule = std::variant<Map, Contraction, DirectProduct, WinogradOp>;

struct Stage {
  Operation *root;
  /// The ops that compute, from the root back; views are not listed.
  SmallVector<Operation *> members;
  /// The one member that is a reduction or a contraction, if any.
  Operation *heavy = nullptr;
  Schedule schedule;

  template <typename Kind> bool is() const { return std::holds_alternative<Kind>(schedule); }
  /// Whether the heavy op's loops drive the stage, and hand it finished sums.
  bool usesTile() const { return !is<Map>(); }

  /// The shape that the stage's loops run over: the result's, or an inserted piece's.
  Shape domain() const;
  /// The point of the domain that an element of the heavy op's result belongs to.
  Shape indicesOfHeavy(ArrayRef<Size> indices) const;
  /// Computes and stores what belongs to one point of the domain.
  void write(Elements &elements, ArrayRef<Size> indices) const;
  /// The same, given what the register tile summed for these indices of the heavy op's result.
  void writeFromSum(Elements &elements, Value sum, ArrayRef<Size> indices) const;
  void addOutputsTo(Kernel &kernel) const;
  /// A rough count of cycles, for deciding whether threads pay.
  Size cycles() const;
};

/// What a stage reads and computes at one point, found by writing it into a kernel that is thrown
/// away. Questions about strides then have the very answers that the real code will meet.
class Survey {
public:
  Survey(const Stage &stage, const OpSet &inlined, KernelLibrary &library);

  bool isVectorizable() const { return trace.vectorizable; }
  bool reduces() const { return trace.reduces; }

  /// Whether the stage's reduction walks memory better than its own innermost loop would.
  bool prefersLanesInReduction() const;
  /// Whether one loop over two axes of the domain, `outer` fixed at 0, reaches the same elements.
  bool canMerge(unsigned outer, unsigned inner, const Size &innerSize) const;
  /// Whether some load is contiguous along `outer`, and far apart along `inner`.
  bool readsTransposed(unsigned outer, unsigned inner) const;
  /// Whether, for each index of the first `axes` axes, the stage reads only that row of `tensor`.
  bool readsOwnRow(Value tensor, unsigned axes, const Size &rowLength) const;
  auto tensorsRead() const {
    return llvm::map_range(trace.loads, [](const Trace::Load &load) { return load.tensor; });
  }

private:
  Kernel kernel;
  Shape domain, indices;
  Values counters;
  Trace trace;
};

} // namespace stickle::cpu
