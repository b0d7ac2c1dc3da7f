// Chooses approximate nodes to *move*, which makes them exact, so that the gates hold and little
// time is lost.
#pragma once

#include "lib/check/Outcome.h"
#include "lib/check/PlacedGraph.h"

namespace stickle::check {

struct Suspect {
  size_t node;
  double ownError;
  /// Of moving it alone.
  double price = 0;
  /// Its part of the square of Outcome::damage, as far as trials have shown.
  double blame = 0;
};

class PlacementSearch {
public:
  /// Predicts the outcome of a placement.
  using Trial = std::function<Outcome(const Placement &)>;
  /// What a placement loses against the start; positive if it moves anything.
  using Price = std::function<double(const Placement &)>;

  /// `suspects` are the nodes of `start` that may move, in the order in which they run. The search
  /// takes up to about `budget` trials.
  PlacementSearch(Placement start, std::vector<Suspect> suspects, Trial trial, Price price,
                  int budget);

  /// A placement that passes its trial, if any does.
  Placement propose();
  /// For a placement that failed after all: moves more nodes, twice as many as last time. False if
  /// none are left.
  bool widen(Placement &placement);

private:
  bool passes(const Placement &placement);
  double blameOf(std::span<const Suspect> group);
  void rank();
  Placement moving(std::span<const Suspect> order, size_t count) const;
  Placement moveFewest(std::span<const Suspect> order);
  void tryStretch(std::span<const Suspect> order, Placement &best);
  void returnSound(Placement &placement);

  Placement start;
  std::vector<Suspect> suspects;
  Trial trial;
  Price price;
  int budget;
  bool isRanked = false;
  size_t step = 1;
};

} // namespace stickle::check
