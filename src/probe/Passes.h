// What `stickle check` has added to a model, in order to see inside it.
#pragma once

#include "ir/Nodes.h"
#include "lib/nnpa/PlacementCosts.h"

#include <set>

namespace stickle::probe {

/// The ops of a node, which is approximated as a whole or not at all.
struct Unit {
  /// In the order in which they run.
  SetVector<Operation *> ops;
  /// Those that are about to be offloaded, or narrowed to 16 bits.
  DenseSet<Operation *> approximated;
};

/// Probes go by the positions of their units. Returns the twins, which must stay exact.
SmallVector<Operation *> insertProbes(ModuleOp module, ArrayRef<Unit> units, bool showsOperands);

/// The units of a module whose products are about to be narrowed as `nodes` says. They are also
/// added to `listed`.
std::vector<Unit> findSixteenBitUnits(ModuleOp module, const nn::NodeTable &nodes,
                                      std::vector<nnpa::PlacementCosts::Unit> &listed);

/// Inserts the probes for those. Returns the id of a made-up node, which has to be held at f32.
unsigned insertSixteenBitProbes(ModuleOp module, ArrayRef<Unit> units);

/// Makes each call quantize a few activations the other way, as other last bits would.
void insertNudges(ModuleOp module);

/// The names of the outputs that seem to be hidden states or embeddings, and not class scores.
std::set<std::string> findHiddenStates(ModuleOp module);

/// Makes a profile name each kernel by the id of its first node, since names may repeat.
void nameLaunchesByIds(ModuleOp module);

} // namespace stickle::probe
