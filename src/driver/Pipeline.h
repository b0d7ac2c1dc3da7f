// The steps from an imported model to what is linked.
#pragma once

#include "driver/Compiler.h"
#include "ir/Nodes.h"
#include "lib/nnpa/Limits.h"
#include "target/Target.h"

namespace stickle {

/// One model on its way through the pipeline.
struct Job {
  ModuleOp module;
  CompileOptions options;
  Target target;
  /// Nothing if the accelerator is off. The steps read this, and never `options.nnpa`.
  std::optional<nnpa::Level> nnpaLevel;
  nn::NodeTable nodes;
  nnpa::PlacementCosts costs;
};

/// Resolves the target and the accelerator level, or reports why the options are wrong.
FailureOr<Job> makeJob(MLIRContext &context, const CompileOptions &options);

struct Step {
  /// Also its flag in `stickle-opt`.
  StringLiteral name;
  LogicalResult (*run)(Job &);
};

struct Stage {
  /// As `--emit` spells it.
  StringLiteral name;
  std::vector<Step> steps;
};

ArrayRef<Stage> pipeline();

LogicalResult runStage(Job &job, StringRef name);
/// Runs the stages up to and including the one named.
LogicalResult runPipeline(Job &job, StringRef lastStage);

} // namespace stickle
