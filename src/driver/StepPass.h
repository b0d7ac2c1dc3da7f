// A step of the pipeline as an MLIR pass.
#pragma once

#include "driver/Pipeline.h"

#include "mlir/Pass/Pass.h"

namespace stickle {

class StepPass : public OperationPass<ModuleOp> {
public:
  /// The steps of one compilation share a job. In `stickle-opt` there is none, and each pass makes
  /// its own from its options.
  explicit StepPass(const Step &step, Job *sharedJob = nullptr)
      : OperationPass(TypeID::getFromOpaquePointer(&step)), step(step), sharedJob(sharedJob) {}
  StepPass(const StepPass &other)
      : OperationPass(other), step(other.step), sharedJob(other.sharedJob) {}

  StringRef getName() const override { return step.name; }
  StringRef getArgument() const override { return step.name; }
  StringRef getDescription() const override { return step.description; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<StepPass>(*this); }

  void runOnOperation() override {
    if (sharedJob)
      return runOn(*sharedJob);
    FailureOr<Job> job = makeJob(getContext(), {.target = target,
                                                .precision = precision,
                                                .nnpa = nnpa,
                                                .placement = placement,
                                                .state = {state.begin(), state.end()}});
    if (failed(job))
      return signalPassFailure();
    job->module = getOperation();
    job->nodes = nn::collectNodes(job->module);
    runOn(*job);
  }

private:
  void runOn(Job &job) {
    job.finishedStep = {};
    if (failed(step.run(job)))
      return signalPassFailure();
    job.finishedStep = step.name;
  }

  const Step &step;
  Job *sharedJob;
  // The default is fixed, so that a test gives the same text on every machine.
  Option<std::string> target{*this, "target", llvm::cl::init("x86-64-v3")};
  Option<std::string> precision{*this, "precision", llvm::cl::init("f32")};
  Option<std::string> nnpa{*this, "nnpa"};
  Option<std::string> placement{*this, "placement", llvm::cl::init("auto")};
  ListOption<std::string> state{*this, "state"};
};

} // namespace stickle
