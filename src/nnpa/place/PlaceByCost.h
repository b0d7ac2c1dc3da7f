// The placement that the cost model prefers.
#pragma once

#include "nnpa/place/Candidates.h"
#include "nnpa/place/Survey.h"

namespace stickle::nnpa {

/// Has a unit for each candidate, none of them offloaded yet.
Survey surveyCosts(ModuleOp module, ArrayRef<Candidate> candidates);

/// Gives a device to each candidate that has none.
void placeByCost(MutableArrayRef<Candidate> candidates, const Survey &survey);

} // namespace stickle::nnpa
