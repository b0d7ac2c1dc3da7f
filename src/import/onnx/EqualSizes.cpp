#include "import/onnx/EqualSizes.h"

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/ScopeExit.h"

namespace stickle::onnx {

nn::InputAxis EqualSizes::firstOf(nn::InputAxis place) const {
  for (auto link = earlier.find(place); link != earlier.end(); link = earlier.find(place))
    place = link->second;
  return place;
}

bool EqualSizes::add(const Equality &equality) {
  auto [first, second] = std::minmax({firstOf(equality.first), firstOf(equality.repeat)});
  return first != second && earlier.emplace(second, first).second;
}

void EqualSizes::require(const Equality &equality) {
  if (!add(equality))
    return;
  llvm::scope_exit restore([around = builder().getLoc()] { builder().setLoc(around); });
  builder().setLoc(equality.loc);
  Size repeat = assumptions().sizeAt(equality.repeat), first = assumptions().sizeAt(equality.first);
  std::string message = nn::describeMismatch(assumptions().inputs, equality.repeat, equality.first);
  if (equality.remedy.empty())
    onnx::require(Scalar(repeat) == first, message, {repeat, first});
  else if (equality.remedy == kBroadcastCase)
    assumeNoStretch(repeat, first, message);
  else
    assume(Scalar(repeat) == first, equality.remedy, message, {repeat, first});
}

Size EqualSizes::simplify(const Size &size) const {
  if (earlier.empty() || size.constant())
    return size;
  return assumptions().substitute(size, [&](nn::InputAxis place) { return firstOf(place); });
}

std::optional<Equality> EqualSizes::deduce(const Size &difference, Location loc,
                                           StringRef remedy) const {
  const Assumptions &assumed = assumptions();
  if (difference == 0 || assumed.byName(difference) != 0)
    return std::nullopt;
  std::set<nn::InputAxis> places;
  assumed.substitute(difference, [&](nn::InputAxis place) { return *places.insert(place).first; });
  // Only one pair may have a name in common: `a + b == c + d` says nothing of `a` and `c`.
  std::map<nn::InputAxis, nn::InputAxis> byName;
  std::optional<Equality> pair;
  for (nn::InputAxis place : places) {
    auto [named, isNew] = byName.emplace(assumed.firstNamesake(place), place);
    if (!isNew && std::exchange(pair, Equality{named->second, place, loc, remedy.str()}))
      return std::nullopt;
  }
  if (!pair)
    return std::nullopt;

  // Nor does `a / 2 == b / 2` say that `a` is `b`.
  Size gap = assumed.sizeAt(pair->first) - assumed.sizeAt(pair->repeat);
  Size factor = difference.floorDiv(gap);
  if (factor * gap != difference)
    return std::nullopt;
  // `n * a == n * b` does, unless the tensors are empty.
  if (!factor.constant())
    pair->remedy = kReshapeCase;
  return assumed.accepts(pair->remedy) ? std::nullopt : pair;
}

std::vector<Equality> EqualSizes::findMore(Block &block) const {
  if (earlier.size() == assumptions().namesakes.size())
    return {};
  EqualSizes known = *this;
  std::vector<Equality> found;
  for (nn::CheckOp check : block.getOps<nn::CheckOp>()) {
    auto equal = check.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!equal || equal.getPredicate() != arith::CmpIPredicate::eq ||
        !equal.getLhs().getType().isIndex())
      continue;
    Size difference = known.simplify(Size::of(equal.getLhs()) - Size::of(equal.getRhs()));
    std::optional<Equality> equality =
        deduce(difference, check.getLoc(), check.getRemedy().value_or(""));
    if (equality && known.add(*equality))
      found.push_back(*equality);
  }
  return found;
}

} // namespace stickle::onnx
