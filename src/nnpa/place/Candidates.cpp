#include "nnpa/place/Candidates.h"

#include "ir/NodeGroups.h"
#include "nnpa/place/DiscreteUses.h"
#include "nnpa/place/RangeAnalysis.h"

namespace stickle::nnpa {

void Candidate::choose(Device chosen, const Twine &why) {
  if (device)
    return;
  device = chosen;
  reason = why.str();
}

/// A node with heavy ops goes where one of them can. Any other goes whole or not at all.
const OffloadMatch *Candidate::findRefusal() const {
  const OffloadMatch *refusal = nullptr;
  for (const OffloadMatch &match : llvm::make_second_range(ops)) {
    if (match.isHeavy && match.build)
      return nullptr;
    if (!match.build && !match.isIncidental && (!refusal || match.isHeavy))
      refusal = &match;
  }
  bool isAllIncidental = !refusal && offloadable().empty();
  return isAllIncidental ? &ops.front().second : refusal;
}

std::vector<Candidate> findCandidates(ModuleOp module, const OffloadOptions &options) {
  nn::ConstantAnalysis constants;
  RangeAnalysis ranges(module, constants);
  DenseSet<Operation *> indexArithmetic = findIndexArithmetic(module, constants);
  std::vector<Candidate> candidates;
  for (const nn::NodeGroup &group : nn::groupByNode(module, constants)) {
    Candidate &candidate = candidates.emplace_back(
        Candidate{group.ids, matchOffloads(group.ops.getArrayRef(), options, constants)});
    for (auto &[op, match] : candidate.ops)
      if (match.build && ranges.mayBeOutOfRange(op))
        match = {.obstacle = "it may meet a mask or another value that DLFLOAT16 cannot hold",
                 .remedy = "keeping its values within 8.6e9, and any mask above -10000",
                 .isHeavy = match.isHeavy};
      else if (match.build && ranges.hasWeightOutOfRange(op))
        match = {.obstacle = "it has a weight that DLFLOAT16 cannot hold",
                 .remedy = "weights within 8.6e9",
                 .isHeavy = match.isHeavy};
      else if (match.build && indexArithmetic.contains(op))
        match = {.obstacle = "it computes indices or positions, which need more than 10 bits",
                 .remedy = "using its result for something other than indices or positions",
                 .isHeavy = match.isHeavy};
  }
  return candidates;
}

} // namespace stickle::nnpa
