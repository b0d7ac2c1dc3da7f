// Which of a model's nodes the compiler makes approximate under some options.
#pragma once

#include "lib/check/Options.h"
#include "lib/session/Session.h"

namespace stickle::check {

/// For each node of a PlacedGraph, whether it is approximate.
using Placement = std::vector<bool>;

struct Node {
  unsigned id;
  std::string name, op, reason, precision, precisionReason;
  bool isOffloaded, isApproximate;
  double flops;
  /// The unit of PlacementCosts that computes it, unless it only moves data.
  std::optional<size_t> unit;

  /// "MatMul 'scores'"
  std::string label() const { return op + " '" + name + "'"; }
};

/// The rest of the check knows a node by its position in `nodes`.
struct PlacedGraph {
  explicit PlacedGraph(Compilation build);

  /// Of all samples together.
  Placement placement() const;
  /// The variant of the library that a sample takes, by their positions.
  size_t variantOf(size_t sample) const;
  /// False if that variant keeps `unit` on the CPU.
  bool mayApproximate(size_t sample, size_t unit) const;
  /// `placement` without what that variant keeps on the CPU.
  Placement restrictTo(size_t sample, Placement placement) const;
  /// Whether all variants offload `unit`.
  bool isAlwaysOffloaded(size_t unit) const;
  /// The nodes that lead approximate units, in the order in which they run.
  std::vector<size_t> approximateLeads() const;
  /// The node that `other`, from another build of the same model, stands for.
  std::optional<size_t> find(const Node &other) const;

  std::vector<Node> nodes;
  nnpa::PlacementCosts costs;
  std::set<std::string> hiddenStates;
  /// For each unit, the node that it goes by. Any others were merged into that one.
  std::vector<std::optional<size_t>> leads;
};

/// Loads a library, with the simulator for any accelerator, and removes its file, which may be
/// large.
session::Session loadAndRemove(const std::string &library, const Options &options);

} // namespace stickle::check
