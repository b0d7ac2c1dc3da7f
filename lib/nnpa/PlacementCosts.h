// What a model would cost under any placement, by the compiler's estimates. `--placement auto`
// takes the least of it, and `stickle check` reports it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace stickle::nnpa {

struct PlacementCosts {
  /// What is placed as a whole. Times are for one call, with the loops around the ops.
  struct Unit {
    /// A node, and any that were merged into it.
    std::vector<unsigned> ids;
    /// Whether it is offloaded or, without the accelerator, takes 16 bits.
    bool isApproximate = false;
    /// If it cannot be offloaded, the change to the model that would let it.
    std::optional<std::string> remedy;
    /// If its cost decided its device: the reason without the times, which other units share.
    std::string verdict;
    /// The ops that can move, on either device.
    double cpuNanoseconds = 0, acceleratorNanoseconds = 0;
    /// The ops that cannot.
    double remainderNanoseconds = 0;
    /// In a loop or a branch, how often the times take it to run; otherwise 0.
    double assumedRuns = 0;
  };

  /// Stands for the caller, or for an op that is on the CPU wherever its unit is.
  static constexpr size_t kOnCpu = -1;

  /// A tensor, which is converted once for all its readers on the other device.
  struct Transfer {
    size_t writer;
    std::vector<size_t> readers;
    double nanoseconds;
  };

  /// In the order in which they run.
  std::vector<Unit> units;
  std::vector<Transfer> transfers;
  /// What the placement file holds, as strict JSON; empty if there is none.
  std::string placementFile;
};

/// Where one of the user's nodes runs. The model's description has the same as JSON.
struct NodePlacement {
  unsigned id;
  std::string name, op, reason;
  bool isOffloaded;
  int64_t flops;
  std::string precision, precisionReason;
};

} // namespace stickle::nnpa
