// `stickle-opt`: each step of the pipeline as a pass, beside upstream's.
#include "driver/Dialects.h"
#include "driver/Pipeline.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringSet.h"

namespace stickle {
namespace {

/// Runs a step on a job that it makes from its own options.
class StandaloneStepPass : public StepPass {
public:
  using StepPass::StepPass;
  StandaloneStepPass(const StandaloneStepPass &other) : StepPass(other) {}
  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<StandaloneStepPass>(*this);
  }

  void runOnOperation() override {
    FailureOr<Job> job =
        makeJob(getContext(), {.target = target, .nnpa = nnpa, .placement = placement});
    if (failed(job))
      return signalPassFailure();
    job->module = getOperation();
    job->nodes = nn::collectNodes(job->module);
    if (failed(step.run(*job)))
      signalPassFailure();
  }

private:
  // The default is fixed, so that a test gives the same text on every machine.
  Option<std::string> target{*this, "target", llvm::cl::init("x86-64-v3")};
  Option<std::string> nnpa{*this, "nnpa"};
  Option<std::string> placement{*this, "placement", llvm::cl::init("auto")};
};

} // namespace

int optimizerMain(int argc, char **argv) {
  registerAllPasses();
  llvm::StringSet<> registered;
  for (const Stage &stage : pipeline())
    for (const Step &step : stage.steps)
      if (registered.insert(step.name).second)
        registerPass([&step] { return std::make_unique<StandaloneStepPass>(step); });

  DialectRegistry registry = allDialects();
  registry.addExtension(
      +[](MLIRContext *context, func::FuncDialect *) { loadWorkingDialects(*context); });
  return asMainReturnCode(MlirOptMain(argc, argv, "Stickle's optimizer\n", registry));
}

} // namespace stickle
