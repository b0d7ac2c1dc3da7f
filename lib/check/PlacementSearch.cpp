// 1. Rank. Errors add roughly as squares, so approximating a group alone shows its part of the
// damage.
//    The worst group is halved again and again, which finds one bad node of n in 2 log n trials.
// 2. Move nodes in order of blame for their price, as few as bisection finds to pass.
// 3. Return those that turn out not to be needed.
// 4. Where all nodes drift alike, one stretch at either end of the model does better than scattered
//    nodes, each of which adds a conversion and a rounding.
#include "lib/check/PlacementSearch.h"

#include "lib/check/Bisect.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stickle::check {
namespace {

Placement with(Placement placement, std::span<const Suspect> suspects, bool isApproximate) {
  for (const Suspect &suspect : suspects)
    placement[suspect.node] = isApproximate;
  return placement;
}

struct Group {
  std::span<Suspect> members;
  double blame;
};

/// Within a group, blame goes by the square of each node's own error.
void shareBlame(const Group &group) {
  auto weightOf = [](const Suspect &suspect) {
    return std::pow(std::fmin(std::fmax(suspect.ownError, 1e-6), 1), 2);
  };
  double weights = 0;
  for (const Suspect &suspect : group.members)
    weights += weightOf(suspect);
  for (Suspect &suspect : group.members)
    suspect.blame = group.blame * weightOf(suspect) / weights;
}

} // namespace

PlacementSearch::PlacementSearch(Placement start, std::vector<Suspect> suspects, Trial trial,
                                 Price price, int budget)
    : start(std::move(start)), suspects(std::move(suspects)), trial(std::move(trial)),
      price(std::move(price)), budget(budget) {}

bool PlacementSearch::passes(const Placement &placement) {
  --budget;
  return trial(placement).passed();
}

double PlacementSearch::blameOf(std::span<const Suspect> group) {
  --budget;
  return std::pow(trial(with(Placement(start.size()), group, true)).damage, 2);
}

void PlacementSearch::rank() {
  if (std::exchange(isRanked, true))
    return;
  std::vector<Group> groups{{suspects, 1}};
  auto urgency = [](const Group &group) { return group.members.size() > 1 ? group.blame : -1; };
  for (int spared = budget * 2 / 5; budget > spared;) {
    Group &worst = *std::ranges::max_element(groups, {}, urgency);
    if (urgency(worst) < 0)
      break;
    std::span<Suspect> front = worst.members.first(worst.members.size() / 2);
    std::span<Suspect> back = worst.members.subspan(front.size());
    worst = {front, blameOf(front)};
    groups.push_back({back, blameOf(back)});
  }
  std::ranges::for_each(groups, shareBlame);
  for (Suspect &suspect : suspects)
    suspect.price = price(moving({&suspect, 1}, 1));
  std::ranges::sort(suspects, std::greater(),
                    [](const Suspect &suspect) { return suspect.blame / suspect.price; });
}

Placement PlacementSearch::moving(std::span<const Suspect> order, size_t count) const {
  return with(start, order.first(count), false);
}

Placement PlacementSearch::moveFewest(std::span<const Suspect> order) {
  return moving(order,
                bisect(order.size(), [&](size_t count) { return passes(moving(order, count)); }));
}

/// One trial shows whether any start of `order` can beat `best`.
void PlacementSearch::tryStretch(std::span<const Suspect> order, Placement &best) {
  double toBeat = price(best);
  size_t affordable =
      bisect(order.size(), [&](size_t count) { return price(moving(order, count + 1)) >= toBeat; });
  if (affordable == 0 || !passes(moving(order, affordable)))
    return;
  if (Placement stretch = moveFewest(order.first(affordable)); price(stretch) < toBeat)
    best = stretch;
}

void PlacementSearch::returnSound(Placement &placement) {
  std::vector<Suspect> moved = suspects;
  std::erase_if(moved, [&](const Suspect &suspect) { return placement[suspect.node]; });

  // First all the least blamed at once, and then the others singly, the dearest first.
  std::ranges::sort(moved, std::greater(), &Suspect::blame);
  auto keeping = [&](size_t count) {
    return with(placement, std::span(moved).subspan(count), true);
  };
  size_t kept = bisect(moved.size(), [&](size_t count) { return passes(keeping(count)); });
  placement = keeping(kept);
  moved.resize(kept);

  std::ranges::sort(moved, std::greater(), &Suspect::price);
  for (const Suspect &suspect : moved) {
    if (budget <= 0)
      break;
    if (Placement tried = with(placement, {&suspect, 1}, true); passes(tried))
      placement = tried;
  }
}

Placement PlacementSearch::propose() {
  if (passes(start))
    return start;
  std::vector<Suspect> inOrder = suspects;
  rank();
  Placement placement = moveFewest(suspects);
  returnSound(placement);
  tryStretch(inOrder, placement);
  std::ranges::reverse(inOrder);
  tryStretch(inOrder, placement);
  return placement;
}

bool PlacementSearch::widen(Placement &placement) {
  rank();
  size_t moved = 0;
  for (const Suspect &suspect : suspects)
    if (moved < step && placement[suspect.node]) {
      placement[suspect.node] = false;
      ++moved;
    }
  step *= 2;
  return moved > 0;
}

} // namespace stickle::check
