// The placement that the cost model prefers.
#pragma once

#include "lib/nnpa/PlacementCosts.h"
#include "nnpa/place/Candidates.h"

namespace stickle::nnpa {

/// Has a unit for each candidate, none of them offloaded yet.
PlacementCosts estimateCosts(ModuleOp module, ArrayRef<Candidate> candidates);

/// Gives a device to each candidate that has none.
void placeByCost(MutableArrayRef<Candidate> candidates, PlacementCosts &costs);

} // namespace stickle::nnpa
