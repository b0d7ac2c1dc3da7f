// Makes the offsets of a tensor's many slices into values that kernels are given, so that the steps
// of an unrolled loop or the parts of a long Split share one kernel:
//
//   tensor.extract_slice %x[0, 17]    =>    %at = nn.opaque_size %c17
//                                           tensor.extract_slice %x[0, %at]
#include "cpu/fuse/Passes.h"

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace stickle::cpu {
namespace {

/// Fewer slices, such as gates or heads, often meet in one kernel, where known offsets help.
constexpr size_t kMinSlices = 17;

void hideDifferingOffsets(ArrayRef<tensor::ExtractSliceOp> slices) {
  tensor::ExtractSliceOp first = slices.front();
  SmallVector<unsigned> axes;
  for (auto [axis, offset] : llvm::enumerate(first.getMixedOffsets()))
    if (llvm::any_of(slices, [&](auto slice) { return slice.getMixedOffsets()[axis] != offset; }))
      axes.push_back(axis);

  for (tensor::ExtractSliceOp slice : slices) {
    ImplicitLocOpBuilder builder(slice.getLoc(), slice);
    SmallVector<OpFoldResult> offsets = slice.getMixedOffsets();
    for (unsigned axis : axes) {
      Value offset = getValueOrCreateConstantIndexOp(builder, slice.getLoc(), offsets[axis]);
      offsets[axis] = nn::OpaqueSizeOp::create(builder, offset).getResult();
    }
    auto [fixed, given] = decomposeMixedValues(offsets);
    slice.setStaticOffsets(fixed);
    slice.getOffsetsMutable().assign(given);
  }
}

} // namespace

LogicalResult hideOffsets(ModuleOp module) {
  llvm::MapVector<std::pair<Value, Type>, SmallVector<tensor::ExtractSliceOp>> families;
  module.walk([&](tensor::ExtractSliceOp slice) {
    families[{slice.getSource(), slice.getType()}].push_back(slice);
  });
  for (const auto &slices : llvm::make_second_range(families))
    if (slices.size() >= kMinSlices)
      hideDifferingOffsets(slices);
  return success();
}

} // namespace stickle::cpu
