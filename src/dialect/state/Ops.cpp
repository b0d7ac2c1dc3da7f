#include "dialect/state/Ops.h"

#include "size/SizeInterface.h"

#include "dialect/state/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/state/Ops.cpp.inc"

namespace stickle::state {
namespace {

struct Sizes : nn::SizeInterface {
  using SizeInterface::SizeInterface;
  std::optional<nn::Size> sizeOf(OpResult result, unsigned axis) const override {
    auto write = dyn_cast<WriteEntriesOp>(result.getOwner());
    if (!write)
      return std::nullopt;
    return axis == write.getAxis() ? nn::Size::of(write.getLength())
                                   : nn::sizeOf(write.getCache(), axis);
  }
};

} // namespace

void StateDialect::initialize() {
  addInterfaces<Sizes>();
  addOperations<
#define GET_OP_LIST
#include "dialect/state/Ops.cpp.inc"
      >();
}

LogicalResult WriteEntriesOp::verify() {
  if (getAxis() >= getType().getRank())
    return emitOpError("has no axis ") << getAxis();
  return success();
}

} // namespace stickle::state
