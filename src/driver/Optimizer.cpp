// `stickle-opt`: each step of the pipeline as a pass, beside upstream's.
#include "driver/StepPass.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringSet.h"

namespace stickle {

int optimizerMain(int argc, char **argv) {
  registerAllPasses();
  llvm::StringSet<> registered;
  for (const Stage &stage : pipeline())
    for (const Step &step : stage.steps)
      if (registered.insert(step.name).second)
        registerPass([&step] { return std::make_unique<StepPass>(step); });

  DialectRegistry registry = allDialects();
  registry.addExtension(
      +[](MLIRContext *context, func::FuncDialect *) { loadWorkingDialects(*context); });
  return asMainReturnCode(MlirOptMain(argc, argv, "Stickle's optimizer\n", registry));
}

} // namespace stickle
