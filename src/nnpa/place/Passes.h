// The steps that decide which nodes run on the accelerator, and turn those into ZHigh.
#pragma once

#include "ir/Nodes.h"
#include "lib/nnpa/Limits.h"
#include "lib/support/Compilation.h"
#include "nnpa/place/Rules.h"

namespace stickle::nnpa {

/// Records the ZHigh and ZLow ops that the user wrote as running on the accelerator, and refuses
/// those that `level` lacks. Without a level, it chooses the first that has them all.
LogicalResult adoptWrittenOps(ModuleOp module, std::optional<Level> &level, nn::NodeTable &nodes);

struct PlacementOptions {
  Level level;
  const Rules &rules;
  /// Whether products with constant float weights are done in int8.
  bool quantize;
  /// Whether to insert the probes of probe/Probes.cpp.
  bool probed;
  /// As CompileOptions has them.
  ArrayRef<InputShapes> calls;
};

/// Chooses each node's device, and turns the accelerator's nodes into ZHigh. Where the choice
/// depends on sizes, it adds variants of `@main` and the function that chooses among them.
LogicalResult place(ModuleOp module, const PlacementOptions &options, nn::NodeTable &nodes,
                    PlacementCosts &costs);

/// Calls `offload` and, if that uses the accelerator, adds `@main` as it was, as `@fallback`.
LogicalResult keepFallback(ModuleOp module, function_ref<LogicalResult()> offload);

} // namespace stickle::nnpa
