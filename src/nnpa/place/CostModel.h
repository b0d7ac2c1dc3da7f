// What a model costs under any placement, at any sizes of its inputs.
#pragma once

#include "nnpa/place/Candidates.h"
#include "nnpa/place/Formulas.h"

namespace stickle::nnpa {

class CostModel {
public:
  CostModel(func::FuncOp main, ArrayRef<Candidate> candidates);

  /// Has a unit for each candidate, none of them offloaded.
  PlacementCosts costsAt(const CallSizes &sizes) const;
  /// The fastest placement that leaves each candidate the device that it has, if any.
  Placement findBestAt(const CallSizes &sizes) const;
  /// The time of one call.
  Formula timeOf(const Placement &placement) const;

  const ArrayRef<Candidate> candidates;
  Formulas formulas;

private:
  /// The fields of PlacementCosts, before the sizes are known.
  struct Unit {
    Formula onCpu, onAccelerator, remainder, runs;
  };
  struct Transfer {
    size_t writer;
    std::vector<size_t> readers;
    Formula time;
  };

  /// `unitOf` has the ops that can move.
  void findTransfers(func::FuncOp main, const DenseMap<Operation *, size_t> &unitOf);

  std::vector<Unit> units;
  std::vector<Transfer> transfers;
};

} // namespace stickle::nnpa
