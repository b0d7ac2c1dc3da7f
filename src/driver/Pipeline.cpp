#include "driver/Pipeline.h"

#include "cpu/fuse/Passes.h"
#include "cpu/math/Passes.h"
#include "cpu/schedule/Passes.h"
#include "cpu/select/Passes.h"
#include "driver/StepPass.h"
#include "emit/Library.h"
#include "emit/Link.h"
#include "memory/Passes.h"
#include "nnpa/lower/Passes.h"
#include "nnpa/place/Passes.h"
#include "probe/Passes.h"
#include "simplify/Passes.h"
#include "simplify/attention/Passes.h"
#include "state/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace stickle {
namespace {

LogicalResult runSteps(Job &job, ArrayRef<const Step *> steps, TimingScope &timing) {
  PassManager passes(job.module->getName());
  // Verifying after each step would double the time that large graphs take.
  passes.enableVerifier(std::getenv("STICKLE_VERIFY") != nullptr);
  passes.enableTiming(timing);
  for (const Step *step : steps)
    passes.addPass(std::make_unique<StepPass>(*step, &job));
  std::future<HostOutcome> constants;
  llvm::SaveAndRestore pending(job.pendingConstants, &constants);
  LogicalResult outcome = passes.run(job.module);
  // If no step failed, the verifier did.
  if (failed(outcome) && !job.finishedStep.empty())
    job.module.emitError("internal error in ") << job.finishedStep;
  if (failed(outcome) || !constants.valid())
    return outcome;
  HostOutcome computed = constants.get();
  // Checks were made earlier, so one that fails now is a size that cannot be allocated.
  computed.problem += computed.failedCheck;
  return computed.reportProblem(job.module.getContext());
}

/// Adapts a pass that reads nothing but the module.
template <LogicalResult (*pass)(ModuleOp)> LogicalResult plain(Job &job) {
  return pass(job.module);
}

/// Adapts a pass that also reads the target.
template <LogicalResult (*pass)(ModuleOp, const Target &)> LogicalResult forTarget(Job &job) {
  return pass(job.module, job.target);
}

LogicalResult keepState(Job &job) {
  if (job.options.state.empty())
    return success();
  return failure(failed(state::keepState(job.module, job.options.state)) ||
                 failed(simplify::cleanUp(job.module)));
}

LogicalResult collectNodes(Job &job) {
  job.nodes = nn::collectNodes(job.module);
  return success();
}

LogicalResult readRules(Job &job) {
  if (!job.rules)
    job.rules =
        nnpa::readRules(UnknownLoc::get(job.module.getContext()), job.options.placement, job.nodes);
  if (job.rules)
    job.rules->keepsDepthwiseOnCpu = job.options.keepsDepthwiseOnCpu;
  return success(job.rules.has_value());
}

/// Ops that were written for the accelerator turn it on, but only `--nnpa` offloads any others.
LogicalResult place(Job &job) {
  std::optional<nnpa::Level> asked = job.nnpaLevel;
  if (failed(nnpa::adoptWrittenOps(job.module, job.nnpaLevel, job.nodes)))
    return failure();
  if (job.options.nnpaQuantize && asked != nnpa::Level::Z17)
    return emitError(UnknownLoc::get(job.module.getContext()), "--nnpa-quantize needs --nnpa z17");
  if (job.options.instrument == Instrument::NodeIds)
    job.hiddenStates = probe::findHiddenStates(job.module);
  if (job.options.instrument == Instrument::Nudges)
    probe::insertNudges(job.module);
  if (!asked)
    return success();
  if (failed(readRules(job)))
    return failure();
  bool probed = job.options.instrument == Instrument::Probes;
  return nnpa::place(job.module,
                     {*asked, *job.rules, job.options.nnpaQuantize, probed, job.options.calls},
                     job.nodes, job.costs);
}

LogicalResult placeAndKeepFallback(Job &job) {
  if (!job.options.nnpaFallback)
    return place(job);
  return nnpa::keepFallback(job.module, [&] { return place(job); });
}

LogicalResult lowerToCalls(Job &job) { return nnpa::lowerToCalls(job.module, job.nnpaLevel); }

void setPrecision(Job &job, Precision precision) {
  job.precision = precision;
  if (precision == Precision::Strict)
    job.target.features &= ~Features::FlushDenormals;
}

/// Takes the ops that constant evaluation runs on this machine through the stages that follow it.
LogicalResult lowerToKernels(ModuleOp module, const Target &target) {
  Job job{.module = module, .target = target};
  setPrecision(job, Precision::Strict);
  SmallVector<const Step *> steps;
  for (const Stage &stage : pipeline())
    if (stage.name == "kernels" || stage.name == "memory")
      llvm::append_range(steps, llvm::make_pointer_range(stage.steps));
  TimingScope untimed;
  // The user's remarks are about the kernels that reach the library.
  ScopedDiagnosticHandler quiet(module.getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() == DiagnosticSeverity::Remark);
  });
  return failure(failed(simplify::cleanUp(module)) || failed(runSteps(job, steps, untimed)));
}

LogicalResult evaluate(Job &job) {
  return evaluateConstants(job.module, lowerToKernels, job.pendingConstants);
}

/// For the steps that decide by the values of weights.
auto tensorEvaluator(Job &job) {
  return [&job](ArrayRef<Value> tensors) {
    return evaluateTensors(job.module, tensors, lowerToKernels);
  };
}

/// The accelerator, 16 bits and `stickle check` take products and softmaxes one by one. What they
/// leave as it is, raise-attention joins again.
LogicalResult expandAttention(Job &job) {
  bool needsParts = job.nnpaLevel || job.options.instrument == Instrument::Nudges;
  if (!needsParts && job.precision != Precision::SixteenBit)
    return success();
  return simplify::expandAttention(job.module, /*onlyPlain=*/!needsParts);
}

/// Only the accelerator needs a layer whole, so the CPU alone keeps a loop as it was written.
LogicalResult raiseRecurrent(Job &job) {
  return job.nnpaLevel ? simplify::raiseRecurrent(job.module) : success();
}

LogicalResult foldScales(Job &job) {
  if (job.precision == Precision::Strict)
    return success();
  return simplify::foldScales(job.module, tensorEvaluator(job));
}

/// For `stickle check`. Narrowing a copy shows which nodes will take 16 bits.
LogicalResult instrumentProducts(Job &job) {
  if (job.options.instrument == Instrument::None || job.precision != Precision::SixteenBit)
    return success();
  OwningOpRef<ModuleOp> copy = job.module.clone();
  if (failed(
          cpu::narrowProducts(*copy, job.target, job.precision, job.rules->heldAtF32, job.nodes)))
    return failure();
  job.costs.placementFile = job.rules->text;
  auto units = probe::findSixteenBitUnits(job.module, job.nodes, job.costs.units);
  if (job.options.instrument == Instrument::Probes)
    job.rules->heldAtF32.insert(probe::insertSixteenBitProbes(job.module, units));
  return success();
}

LogicalResult narrowProducts(Job &job) {
  if (job.precision == Precision::Strict ||
      (job.precision == Precision::F32 && !cpu::allowsRounding(job.module)))
    return success();
  // The products of one input, such as attention's three, then share its rounding.
  return failure(failed(readRules(job)) || failed(instrumentProducts(job)) ||
                 failed(cpu::narrowProducts(job.module, job.target, job.precision,
                                            job.rules->heldAtF32, job.nodes)) ||
                 failed(simplify::cleanUp(job.module)));
}

LogicalResult selectMicroKernels(Job &job) {
  return cpu::selectMicroKernels(job.module, job.target, job.precision, tensorEvaluator(job));
}

LogicalResult outlineKernels(Job &job) {
  if (failed(cpu::outlineKernels(job.module, job.target)))
    return failure();
  if (job.options.instrument == Instrument::NodeIds)
    probe::nameLaunchesByIds(job.module);
  return success();
}

LogicalResult expandMath(Job &job) {
  return cpu::expandMath(job.module, job.target, job.precision);
}

/// Spares a model for the CPU alone the time.
LogicalResult cleanUpIfOffloaded(Job &job) {
  return job.nnpaLevel ? simplify::cleanUp(job.module) : success();
}

} // namespace

ArrayRef<Stage> pipeline() {
  constexpr Step kCleanUp{"clean-up", "Folds ops, and removes those that are unused or repeated.",
                          plain<simplify::cleanUp>};
  constexpr Step kCleanUpIfOffloaded{"clean-up-if-offloaded",
                                     "Runs clean-up if the accelerator is on.", cleanUpIfOffloaded};
  static const Stage kStages[] = {
      {"import",
       {
           {"check-ports", "Refuses inputs and outputs that the C API cannot describe.",
            plain<checkPorts>},
           kCleanUp,
           {"keep-state", "Leaves the pairs of --state to a session, and extends caches in place.",
            keepState},
           {"lower-entries", "Copies each other cache, for the runtime to write entries into.",
            plain<state::lowerEntries>},
           {"raise-dequantize", "Finds bytes less a zero point, and states them as nn.dequantize.",
            plain<simplify::raiseDequantize>},
           {"collect-nodes", "Lists the user's nodes and their flops, before rewrites merge them.",
            collectNodes},
       }},
      {"simplify",
       {
           {"expand-attention", "Spells out attention, if the accelerator or 16 bits may take it.",
            expandAttention},
           {"normalize", "Rewrites equivalent ops into the one form that later steps know.",
            plain<simplify::normalize>},
           {"raise-activations", "Recognizes sigmoid and GELU in the formulas that spell them out.",
            plain<simplify::raiseActivations>},
           {"raise-softmax", "Recognizes a softmax in the ops that spell it out.",
            plain<simplify::raiseSoftmax>},
           kCleanUp,
           {"raise-recurrent",
            "Recognizes an LSTM or GRU in a loop over its steps, if the accelerator is on.",
            raiseRecurrent},
           {"choose-layouts", "Makes convolutions channels-last, and cancels transposes.",
            plain<simplify::chooseLayouts>},
           kCleanUp,
           {"fold-scales", "Folds constant scales and shifts into a product's weights and bias.",
            foldScales},
           kCleanUp,
       }},
      {"place",
       {
           {"place", "Chooses each node's device, and turns the accelerator's nodes into ZHigh.",
            placeAndKeepFallback},
           kCleanUpIfOffloaded,
       }},
      {"zlow",
       {
           {"lower-to-zlow",
            "Turns ZHigh into ZLow, and gives stickified tensors their physical form.",
            plain<nnpa::lowerToZLow>},
           kCleanUpIfOffloaded,
       }},
      {"layout",
       {
           {"lower-to-calls", "Turns ZLow into calls of the runtime.", lowerToCalls},
           {"expand-recurrent",
            "Turns each LSTM or GRU that stays on the CPU into a loop over time.",
            plain<simplify::expandRecurrent>},
           {"sharpen-log-sums", "Keeps the digits that a log-softmax would lose next to zero.",
            plain<simplify::sharpenLogSums>},
           {"dequantize-lookups", "Converts only the rows that a lookup reads from a table.",
            plain<simplify::dequantizeLookups>},
           kCleanUp,
           {"narrow-products", "Gives products 16-bit operands, where that is allowed and faster.",
            narrowProducts},
           {"raise-attention",
            "Recognizes attention in the products and softmax that spell it out.",
            plain<simplify::raiseAttention>},
           {"share-heads", "Has attention read once what the model repeats for several heads.",
            plain<simplify::shareHeads>},
           {"find-spans", "Finds which keys each query's masks hide, so that they can be skipped.",
            plain<simplify::findSpans>},
           {"select-microkernels",
            "Chooses each contraction's algorithm and micro-kernel, and packs its weights.",
            selectMicroKernels},
           {"read-packed-tables", "Has lookups read packed weights, so that they are stored once.",
            plain<cpu::readPackedTables>},
           {"align-constants", "Transposes other constants into the order in which they are read.",
            plain<cpu::alignConstants>},
           kCleanUp,
       }},
      {"evaluate",
       {
           {"evaluate-constants", "Computes whatever depends on constants alone, on this machine.",
            evaluate},
           kCleanUp,
       }},
      {"kernels",
       {
           {"select-unpacked", "Chooses algorithms for the products of constants that remain.",
            forTarget<cpu::selectUnpacked>},
           {"decompose", "Spells out softmax and concatenation in ops that can be fused.",
            plain<cpu::decompose>},
           {"hide-offsets", "Lets the many slices of one tensor share their kernels.",
            plain<cpu::hideOffsets>},
           {"split-reductions", "Makes two quicker reductions of an ArgMax or a large pool.",
            plain<cpu::splitReductions>},
           {"rescale-sums", "Has a mean or a norm sum again, scaled, if its sum is out of range.",
            plain<cpu::rescaleSums>},
           {"outline-kernels", "Fuses and vectorizes tensor ops into kernels, and launches those.",
            outlineKernels},
           {"guard-divisions", "Keeps integer division from trapping on any input.",
            plain<cpu::guardDivisions>},
           {"expand-math", "Expands math functions and narrow floats into plain vector arithmetic.",
            expandMath},
           {"expand-conversions", "Expands conversions to and from the accelerator's DLFLOAT16.",
            forTarget<nnpa::expandConversions>},
       }},
      {"memory",
       {
           {"check-lowered", "Refuses any op that code cannot be generated for.",
            plain<emit::checkLowered>},
           {"insert-copies", "Copies each tensor that an op would overwrite while it is needed.",
            plain<memory::insertCopies>},
           {"plan-memory", "Assigns each buffer to an output, or to an arena slot by liveness.",
            plain<memory::planMemory>},
           {"verify-memory-plan",
            "Checks that no two live buffers share a slot, and that each has one.",
            plain<memory::verifyMemoryPlan>},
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
  if (!emit::hasRuntimeFor(*target))
    return emitError(nowhere) << "cannot compile for '" << options.target
                              << "': this Stickle was built without " << target->triple
                              << "; see docs/installing.md";
  Job job{.options = options, .target = *target};
  auto precision = llvm::StringSwitch<std::optional<Precision>>(options.precision)
                       .Case("strict", Precision::Strict)
                       .Case("f32", Precision::F32)
                       .Case("16bit", Precision::SixteenBit)
                       .Default(std::nullopt);
  if (!precision)
    return emitError(nowhere) << "unknown precision '" << options.precision
                              << "'; use strict, f32 or 16bit";
  setPrecision(job, *precision);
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

LogicalResult runPipeline(Job &job, StringRef last, TimingScope &timing) {
  SmallVector<const Step *> steps;
  for (const Stage &stage : pipeline()) {
    llvm::append_range(steps, llvm::make_pointer_range(stage.steps));
    if (stage.name == last)
      return runSteps(job, steps, timing);
  }
  auto *named = llvm::find_if(steps, [&](const Step *step) { return step->name == last; });
  return runSteps(job, ArrayRef(steps).take_front(named - steps.begin() + 1), timing);
}

} // namespace stickle
