// The ops that do arithmetic, grouped by the user's nodes, with what the accelerator offers for
// each. A group is placed as a whole.
#pragma once

#include "nnpa/offload/Offer.h"
#include "nnpa/place/Rules.h"

namespace stickle::nnpa {

struct Candidate {
  /// The node, and any that were merged into it.
  SetVector<unsigned> ids;
  /// In the order in which they run.
  SmallVector<std::pair<Operation *, Offer>> ops;
  std::optional<Device> device;
  std::string reason;

  /// The first choice stands.
  void choose(Device chosen, const Twine &why);
  /// Why the node cannot be offloaded; null if it can.
  const Offer *findRefusal() const;
  /// The ops that the accelerator can do. The others stay on the CPU wherever the node goes.
  auto offers() const {
    return llvm::make_filter_range(ops, [](auto &entry) { return bool(entry.second.build); });
  }
};

std::vector<Candidate> findCandidates(ModuleOp module, const Abilities &abilities);

} // namespace stickle::nnpa
