#include "state/CheckedSizes.h"

#include "dialect/nn/Ops.h"

namespace stickle::state {

using nn::Size;

CheckedSizes::CheckedSizes(func::FuncOp main) {
  auto join = [&](Value one, Value other) {
    unsigned first = add(Size::of(one));
    classes.join(first, add(Size::of(other)));
  };
  // In program order, so that only the checks that have run by then count for a reshape.
  for (Operation &op : main.front()) {
    if (auto check = dyn_cast<nn::CheckOp>(op)) {
      auto equal = check.getCondition().getDefiningOp<arith::CmpIOp>();
      if (equal && equal.getPredicate() == arith::CmpIPredicate::eq &&
          equal.getLhs().getType().isIndex())
        join(equal.getLhs(), equal.getRhs());
    } else if (auto name = dyn_cast<nn::OpaqueSizeOp>(op)) {
      join(name, name.getSize());
    } else if (auto reshape = dyn_cast<nn::ReshapeOp>(op)) {
      if (std::ranges::equal(nn::shapeOf(reshape), nn::shapeOf(reshape.getSource()),
                             std::bind_front(&CheckedSizes::areEqual, this)))
        origins.try_emplace(reshape.getResult(), originOf(reshape.getSource()));
    }
  }
}

std::optional<unsigned> CheckedSizes::classOf(const Size &size) const {
  auto found = llvm::find(sizes, size);
  if (found == sizes.end())
    return std::nullopt;
  return classes.findLeader(found - sizes.begin());
}

unsigned CheckedSizes::add(const Size &size) {
  if (std::optional<unsigned> known = classOf(size))
    return *known;
  sizes.push_back(size);
  classes.grow(sizes.size());
  return sizes.size() - 1;
}

bool CheckedSizes::areEqual(const Size &one, const Size &other) const {
  if (one == other)
    return true;
  std::optional<unsigned> own = classOf(one);
  return own && own == classOf(other);
}

std::optional<int64_t> CheckedSizes::findConstant(const Size &size) const {
  for (const Size &other : sizes)
    if (other.constant() && areEqual(size, other))
      return other.constant();
  return size.constant();
}

} // namespace stickle::state
