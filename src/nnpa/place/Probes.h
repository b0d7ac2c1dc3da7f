// Prepares a model for `stickle check`. Each node shows its result to a runtime::Observer, and an
// offloaded one is computed on both devices, so that the observer can choose which result goes on:
//
//   %y = op(%x)      =>      %a = op(%x)                  to be offloaded
//                            %c = op(%x)                  stays on the CPU
//                            %takes = nn.call "stickleProbeChoice" ins(%c, %a)
//                            %y = select(%takes, %a, %c)
//
// So one library stands for every placement that offloads less.
#pragma once

#include "nnpa/place/Candidates.h"

namespace stickle::nnpa {

/// The candidates have their devices, and are not offloaded yet. Probes go by their positions.
void insertProbes(ModuleOp module, ArrayRef<Candidate> candidates);

} // namespace stickle::nnpa
