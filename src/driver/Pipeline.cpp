#include "driver/Pipeline.h"

#include "cpu/fuse/Passes.h"
#include "cpu/math/Passes.h"
#include "cpu/schedule/Passes.h"
#include "cpu/select/Passes.h"
#include "driver/CheckPorts.h"
#include "evaluate/EvaluateConstants.h"
#include "ir/Recurrence.h"
#include "nnpa/lower/Passes.h"
#include "nnpa/place/Passes.h"
#include "simplify/Passes.h"
#include "simplify/RaiseActivations.h"

#include "mlir/IR/Verifier.h"

namespace stickle {
namespace {

/// Adapts a pass that reads nothing but the module.
template <LogicalResult (*pass)(ModuleOp)> LogicalResult plain(Job &job) {
  return pass(job.module);
}

/// Adapts a pass that also reads the target.
template <LogicalResult (*pass)(ModuleOp, const Target &)> LogicalResult forTarget(Job &job) {
  return pass(job.module, job.target);
}

LogicalResult collectNodes(Job &job) {
  job.nodes = nn::collectNodes(job.module);
  return success();
}

/// Ops that were written for the accelerator turn it on, but only `--nnpa` offloads any others.
LogicalResult place(Job &job) {
  std::optional<nnpa::Level> asked = job.nnpaLevel;
  if (failed(nnpa::adoptWrittenOps(job.module, job.nnpaLevel, job.nodes)))
    return failure();
  if (job.options.nnpaQuantize && asked != nnpa::Level::Z17)
    return emitError(UnknownLoc::get(job.module.getContext()), "--nnpa-quantize needs --nnpa z17");
  if (!asked)
    return success();
  return nnpa::place(job.module,
                     {*asked, job.options.placement, job.options.nnpaQuantize, job.options.probed},
                     job.nodes, job.costs);
}

LogicalResult placeAndKeepFallback(Job &job) {
  if (!job.options.nnpaFallback)
    return place(job);
  return nnpa::keepFallback(job.module, [&] { return place(job); });
}

LogicalResult lowerToCalls(Job &job) { return nnpa::lowerToCalls(job.module, job.nnpaLevel); }

LogicalResult lowerToKernels(ModuleOp module, const Target &target) {
  Job job{.module = module, .target = target};
  return failure(failed(simplify::cleanUp(module)) || failed(runStage(job, "kernels")));
}

LogicalResult evaluate(Job &job) { return evaluateConstants(job.module, lowerToKernels); }

LogicalResult selectMicroKernels(Job &job) {
  return cpu::selectMicroKernels(job.module, job.target, [&](ArrayRef<Value> tensors) {
    return evaluateTensors(job.module, tensors, lowerToKernels);
  });
}

/// Spares a model for the CPU alone the time.
LogicalResult cleanUpIfOffloaded(Job &job) {
  return job.nnpaLevel ? simplify::cleanUp(job.module) : success();
}

} // namespace

ArrayRef<Stage> pipeline() {
  constexpr Step kCleanUp{"clean-up", plain<simplify::cleanUp>};
  constexpr Step kCleanUpIfOffloaded{"clean-up-if-offloaded", cleanUpIfOffloaded};
  static const Stage kStages[] = {
      {"import",
       {
           {"check-ports", plain<checkPorts>},
           kCleanUp,
           {"raise-dequantize", plain<simplify::raiseDequantize>},
           {"collect-nodes", collectNodes},
       }},
      {"simplify",
       {
           {"normalize", plain<simplify::normalize>},
           {"raise-activations", plain<simplify::raiseActivations>},
           {"raise-softmax", plain<simplify::raiseSoftmax>},
           kCleanUp,
           {"choose-layouts", plain<simplify::chooseLayouts>},
           kCleanUp,
           {"fold-scales", plain<simplify::foldScales>},
           kCleanUp,
       }},
      {"place",
       {
           {"place", placeAndKeepFallback},
           kCleanUpIfOffloaded,
       }},
      {"zlow",
       {
           {"lower-to-zlow", plain<nnpa::lowerToZLow>},
           kCleanUpIfOffloaded,
       }},
      {"layout",
       {
           {"lower-to-calls", lowerToCalls},
           {"expand-recurrent", plain<nn::expandRecurrent>},
           {"dequantize-lookups", plain<simplify::dequantizeLookups>},
           kCleanUp,
           {"select-microkernels", selectMicroKernels},
           {"align-constants", plain<cpu::alignConstants>},
           kCleanUp,
       }},
      {"evaluate",
       {
           {"evaluate-constants", evaluate},
           kCleanUp,
       }},
      {"kernels",
       {
           {"select-unpacked", forTarget<cpu::selectUnpacked>},
           {"decompose", plain<cpu::decompose>},
           {"outline-kernels", forTarget<cpu::outlineKernels>},
           {"guard-divisions", plain<cpu::guardDivisions>},
           {"expand-math", forTarget<cpu::expandMath>},
           {"expand-conversions", forTarget<nnpa::expandConversions>},
       }},
  };
  return kStages;
}

FailureOr<Job> makeJob(MLIRContext &context, const CompileOptions &options) {
  Location nowhere = UnknownLoc::get(&context);
  std::optional<Target> target = findTarget(options.target);
  if (!target)
    return emitError(nowhere) << "unknown target '" << options.target << "'; the targets are "
                              << llvm::join(targetNames(), ", ");
  Job job{.options = options, .target = *target};
  std::string level = options.nnpa.empty() ? target->nnpa : options.nnpa;
  job.nnpaLevel = nnpa::parseLevel(level);
  if (!job.nnpaLevel && level != "off")
    return emitError(nowhere) << "unknown NNPA level '" << level << "'; use off, z16 or z17";
  if (options.nnpaFallback && !job.nnpaLevel)
    return emitError(nowhere, "--nnpa-fallback needs --nnpa z16 or z17");
  if (options.nnpaFallback && target->has(Features::NnpAssist)) {
    // It must load on older machines. Only the accelerated variant converts with `nnp-assist`.
    job.target.cpu = "z15";
    job.target.llvmFeatures = "+nnp-assist";
  }
  return job;
}

LogicalResult runStage(Job &job, StringRef name) {
  // Verifying after each step would double the time that large graphs take.
  bool verifyEachStep = std::getenv("STICKLE_VERIFY");
  for (const Step &step :
       llvm::find_if(pipeline(), [&](const Stage &stage) { return stage.name == name; })->steps) {
    if (failed(step.run(job)))
      return failure();
    if (verifyEachStep && failed(verify(job.module)))
      return job.module.emitError("internal error in ") << step.name;
  }
  return success();
}

LogicalResult runPipeline(Job &job, StringRef lastStage) {
  for (const Stage &stage : pipeline()) {
    if (failed(runStage(job, stage.name)))
      return failure();
    if (stage.name == lastStage)
      break;
  }
  return success();
}

} // namespace stickle
