// Where the compiler puts a model's nodes under some options.
#pragma once

#include "tools/stickle/Model.h"

namespace stickle::cli::check {

/// For each node of a Plan, whether it is offloaded.
using Placement = std::vector<bool>;

struct Node {
  unsigned id;
  std::string name, op, reason;
  bool isOffloaded;
  double flops;
  /// The unit of the survey that computes it, unless it only moves data.
  std::optional<size_t> unit;

  /// "MatMul 'scores'"
  std::string label() const { return op + " '" + name + "'"; }
};

/// The rest of the check knows a node by its position in `nodes`.
struct Plan {
  /// Throws the compiler's error, and leaves its warnings to the build that the user asked for.
  explicit Plan(Compilation compilation);

  Placement placement() const;
  /// The nodes that lead offloaded units, in the order in which they run.
  std::vector<size_t> offloadedLeads() const;
  /// The node that `other`, from a plan of the same model, stands for.
  std::optional<size_t> find(const Node &other) const;

  std::vector<Node> nodes;
  nnpa::Survey survey;
  /// For each unit, the node that it goes by. Any others were merged into that one.
  std::vector<std::optional<size_t>> leads;
};

/// Loads a library for the simulator, and removes its file, which an interrupt would leave behind.
Model takeLibrary(const std::string &path, int64_t threads);

} // namespace stickle::cli::check
