// A cache that no session keeps is copied whole, and the runtime then writes into the copy:
//
//   %present = state.write_entries %new into %past      %longer = tensor.insert_slice %past ...
//                                                 =>    %present = nn.call "stickleWriteEntries"
//                                                           ins(..., %new, ...) outs(%longer)
#include "state/Passes.h"

#include "dialect/state/Ops.h"
#include "ir/RuntimeCall.h"
#include "ir/Storage.h"
#include "ir/Tensors.h"
#include "runtime/model/Entries.h"

namespace stickle::state {

LogicalResult lowerEntries(ModuleOp module) {
  module.walk([](WriteEntriesOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    nn::Shape shape = nn::shapeOf(op), old = nn::shapeOf(op.getCache());
    Type element = op.getType().getElementType();
    uint64_t axis = op.getAxis();
    Value cache = op.getCache(), starts = op.getStarts(), ends = op.getEnds();
    if (old[axis] == 0)
      cache = nn::empty(builder, shape, element);
    else if (old != shape)
      cache = nn::insertSlice(builder, cache, nn::empty(builder, shape, element),
                              nn::Shape(shape.size()));

    nn::Size rows = nn::product(ArrayRef(shape).take_front(axis));
    nn::Size entryBytes =
        nn::product(ArrayRef(shape).drop_front(axis + 1)) * nn::storageBytes(element);
    using Places = nn::Input<int64_t>;
    STICKLE_RUNTIME(stickleWriteEntries)
        .call(builder, /*alignment=*/1,
              {rows, entryBytes, shape[axis], nn::sizeOf(op.getEntries(), axis),
               nn::Input<void>{op.getEntries()}, nn::sizeOf(starts, 0), Places{starts}, bool(ends),
               Places{ends ? ends : starts}, nn::Output<void>{cache}});
    op.replaceAllUsesWith(nn::reshapeLike(builder, cache, op));
    op.erase();
  });
  return success();
}

} // namespace stickle::state
