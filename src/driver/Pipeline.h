// The steps from an imported model to what is linked.
#pragma once

#include "driver/Compiler.h"
#include "evaluate/EvaluateConstants.h"
#include "import/onnx/file/Metadata.h"
#include "ir/Nodes.h"
#include "lib/nnpa/Limits.h"
#include "nnpa/place/Rules.h"
#include "target/Target.h"

#include "mlir/Support/Timing.h"

namespace stickle {

/// One model on its way through the pipeline.
struct Job {
  ModuleOp module;
  CompileOptions options;
  Target target;
  Precision precision = Precision::F32;
  /// Nothing if the accelerator is off. The steps read this, and never `options.nnpa`.
  std::optional<nnpa::Level> nnpaLevel;
  nn::NodeTable nodes;
  /// What `--placement` asks for, once a step has needed it.
  std::optional<nnpa::Rules> rules;
  nnpa::PlacementCosts costs;
  std::set<std::string> hiddenStates;
  /// Where steps run in a row, the larger constants are computed while the later steps run.
  std::future<HostOutcome> *pendingConstants = nullptr;
  /// The name of the step that ran last, if it succeeded.
  StringRef finishedStep;
};

/// Resolves the target and the accelerator level, or reports why the options are wrong.
FailureOr<Job> makeJob(MLIRContext &context, const CompileOptions &options);

struct Step {
  /// Also its flag in `stickle-opt`, and the name of its test under test/lit.
  StringLiteral name;
  /// One sentence, which `stickle-opt --help` shows.
  StringLiteral description;
  LogicalResult (*run)(Job &);
};

struct Stage {
  /// As `--emit` spells it.
  StringLiteral name;
  std::vector<Step> steps;
};

ArrayRef<Stage> pipeline();

/// The first step, which refuses the inputs and outputs that the C API cannot describe.
LogicalResult checkPorts(ModuleOp module);

/// Runs the steps in order, and records the time of each under `timing`. It stops after the stage
/// called `last` or, if there is no such stage, after the first step of that name.
LogicalResult runPipeline(Job &job, StringRef last, TimingScope &timing);

// Dialects.cpp

/// Every dialect that a model may hold on its way through the compiler, with its extensions.
DialectRegistry allDialects();

/// Loads the dialects whose ops the stages build.
void loadWorkingDialects(MLIRContext &context);

// StateIdentity.cpp

/// Sets nn::kStateIdentityAttr. `dataFiles` hold the weights that the model's own file lacks.
LogicalResult identifyState(ModuleOp module, StringRef modelHash, ArrayRef<std::string> dataFiles);

// Description.cpp

std::vector<nnpa::NodePlacement> listNodes(const Job &job);

/// The SHA-256 of a model's file, in hexadecimal.
std::string hashModel(StringRef modelBytes);

/// The JSON that `inspect` prints, for a job that has been through placement.
std::string describeJob(const Job &job, StringRef modelHash,
                        const std::optional<onnx::Metadata> &metadata);

} // namespace stickle
