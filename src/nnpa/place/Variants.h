// The best placement can depend on a call's sizes: an LSTM that gains from the accelerator at batch
// 32 loses at batch 1. A library then holds a few placements, its variants, and each call takes the
// one that the cost model finds fastest.
#pragma once

#include "nnpa/place/CostModel.h"

namespace stickle::nnpa {

class Variants {
public:
  /// Takes the fewest placements that come near the best one at all sizes.
  explicit Variants(const CostModel &model);

  /// A position in `placements`: the same that the chooser gives at run time.
  size_t chooseFor(const CallSizes &sizes) const;
  func::FuncOp buildChooser() const { return formulas.buildChooser(times); }
  std::vector<PlacementCosts::Crossover> findCrossovers() const;

  /// At least one. That which offloads least comes first.
  std::vector<Placement> placements;

private:
  const Formulas &formulas;
  /// With only what must be offloaded. It tells which sizes matter.
  Formula baseTime;
  /// For each placement.
  std::vector<Formula> times;
};

} // namespace stickle::nnpa
