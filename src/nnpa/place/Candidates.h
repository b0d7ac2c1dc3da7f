// The ops that do arithmetic, grouped by the user's nodes, with how the accelerator could do
// each. A group is placed as a whole.
#pragma once

#include "nnpa/offload/OffloadMatch.h"
#include "nnpa/place/Rules.h"

namespace stickle::nnpa {

struct Candidate {
  /// The node, and any that were merged into it.
  SetVector<unsigned> ids;
  /// In the order in which they run.
  OffloadMatches ops;
  /// Nothing if the cost model is to decide.
  std::optional<Device> device;
  std::string reason;

  /// The first choice stands.
  void choose(Device chosen, const Twine &why);
  /// Why the node cannot be offloaded; null if it can.
  const OffloadMatch *findRefusal() const;
  /// The ops that the accelerator can do. The others stay on the CPU wherever the node goes.
  auto offloadable() const {
    return llvm::make_filter_range(ops, [](auto &entry) { return bool(entry.second.build); });
  }
};

/// For each candidate, whether it is offloaded.
using Placement = std::vector<bool>;

std::vector<Candidate> findCandidates(ModuleOp module, const OffloadOptions &options);

} // namespace stickle::nnpa
