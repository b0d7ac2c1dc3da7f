// A fused group computes one op's results into buffers, with other ops inlined into it.
#pragma once

#include "cpu/fuse/Schedule.h"

namespace stickle::cpu {

struct FusedGroup {
  Operation *root;
  /// The ops that compute, from the root back; views are not listed.
  SmallVector<Operation *> members;
  /// The one member that is a reduction or has a schedule, if any.
  Operation *anchor = nullptr;
  /// The anchor's. Without one, the group's own domain gives the loops.
  std::unique_ptr<Schedule> schedule;

  bool writesOneWholeTensor() const {
    return root->getNumResults() == 1 && !isa<tensor::InsertSliceOp>(root);
  }
  /// The shape that the group's loops run over: the result's, or an inserted piece's.
  Shape domain() const;
  /// The point of the domain that an element of the anchor's result belongs to.
  Shape indicesOfAnchor(ArrayRef<Size> indices) const;
  /// Computes and stores what belongs to one point of the domain.
  void write(ElementEmitter &elements, ArrayRef<Size> indices) const;
  /// The same, given what the schedule summed for these indices of the anchor's result.
  void writeFromSum(ElementEmitter &elements, Value sum, ArrayRef<Size> indices) const;
  void addOutputsTo(Kernel &kernel) const;
  /// A rough count of cycles, for deciding whether threads pay.
  Size cycles() const;
  Size flops() const;
};

} // namespace stickle::cpu
