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
    /// Whether a variant offloads it or, without the accelerator, whether it takes 16 bits.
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

  /// How the choice of a variant changes as one of the inputs' sizes grows.
  struct Crossover {
    std::string size;
    /// What the other dynamic sizes are meanwhile, if there are any.
    std::optional<int64_t> otherSizes;
    /// Each size at which the choice changes, starting with 1, and the variant from there on.
    std::vector<std::pair<int64_t, size_t>> changes;
  };

  /// In the order in which they run. Their times count each dynamic size as 32.
  std::vector<Unit> units;
  std::vector<Transfer> transfers;
  /// The placements that the library holds, as whether each unit is offloaded. The one that
  /// offloads least comes first.
  std::vector<std::vector<bool>> variants;
  std::vector<Crossover> crossovers;
  /// The variant that each of CompileOptions::calls takes.
  std::vector<size_t> variantOfCall;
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
