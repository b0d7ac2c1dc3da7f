#include "nnpa/place/Candidates.h"

#include "nnpa/place/Extremes.h"

namespace stickle::nnpa {
namespace {

bool computes(Operation *op) {
  return isa<linalg::GenericOp, linalg::SoftmaxOp, nn::RecurrentOp, nn::LoopsOp>(op) &&
         op->getNumResults() > 0 && !movesData(op);
}

} // namespace

void Candidate::choose(Device chosen, const Twine &why) {
  if (device)
    return;
  device = chosen;
  reason = why.str();
}

/// A node with heavy ops goes where one of them can. Any other goes whole or not at all.
const Offer *Candidate::findRefusal() const {
  const Offer *refusal = nullptr;
  for (const Offer &offer : llvm::make_second_range(ops)) {
    if (offer.isHeavy && offer.build)
      return nullptr;
    if (!offer.build && !offer.isIncidental && (!refusal || offer.isHeavy))
      refusal = &offer;
  }
  bool isAllIncidental = !refusal && offers().empty();
  return isAllIncidental ? &ops.front().second : refusal;
}

std::vector<Candidate> findCandidates(ModuleOp module, const Abilities &abilities) {
  nn::ConstantAnalysis constants;
  Extremes extremes(module, constants);
  std::vector<Candidate> candidates;
  std::map<unsigned, size_t> byNode;
  module.walk([&](Operation *op) {
    if (!computes(op) || constants.isConstant(op->getResult(0)))
      return;
    SmallVector<unsigned> ids = nn::nodeIdsAt(op->getLoc());
    size_t index = candidates.size();
    if (!ids.empty())
      index = byNode.try_emplace(ids.front(), index).first->second;
    if (index == candidates.size())
      candidates.emplace_back();
    Offer offer = examine(op, abilities, constants);
    if (offer.build && extremes.reach(op))
      offer = {.obstacle = "it may meet a mask or another value that DLFLOAT16 cannot hold",
               .remedy = "keeping its values within 8.6e9, and any mask above -10000",
               .isHeavy = offer.isHeavy};
    else if (offer.build && extremes.spoilWeights(op))
      offer = {.obstacle = "it has a weight that DLFLOAT16 cannot hold",
               .remedy = "weights within 8.6e9",
               .isHeavy = offer.isHeavy};
    candidates[index].ids.insert_range(ids);
    candidates[index].ops.emplace_back(op, std::move(offer));
  });
  return candidates;
}

} // namespace stickle::nnpa
