#include "driver/Compiler.h"

#include "cpu/select/Passes.h"
#include "driver/Pipeline.h"
#include "emit/Library.h"
#include "import/boosters/Import.h"
#include "import/mlir/Import.h"
#include "import/onnx/Import.h"
#include "lib/support/OutputFile.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/Path.h"

#include <future>

namespace stickle {
namespace {

/// What `--emit` calls the form that follows the pipeline's last stage.
constexpr StringLiteral kLlvmStage = "llvm";

/// `--emit` leaves out the weights that take more characters than this.
constexpr int64_t kMaxPrintedWeightsLength = 1 << 20;

/// A message with its place in the user's terms: a node, or a line of the text they wrote.
std::string format(Diagnostic &diagnostic) {
  std::string place = nn::describeNode(diagnostic.getLocation());
  if (auto line = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>(); line && place.empty())
    place =
        llvm::formatv("{0}:{1}:{2}", line.getFilename().strref(), line.getLine(), line.getColumn());
  return place.empty() ? diagnostic.str() : place + ": " + diagnostic.str();
}

/// Turns MLIR's timing report into data.
class TimeCollector : public OutputStrategy {
public:
  explicit TimeCollector(Compilation &result) : OutputStrategy(llvm::nulls()), result(result) {}

  void printListEntry(StringRef name, const TimeRecord &time, const TimeRecord &, bool) override {
    result.times.emplace_back(name.lower(), time.wall);
  }
  void printTreeEntry(unsigned, StringRef name, const TimeRecord &time,
                      const TimeRecord &total) override {
    printListEntry(name, time, total, /*lastEntry=*/false);
  }
  void printTreeEntryEnd(unsigned, bool) override {}
  void printHeader(const TimeRecord &) override {}
  void printTime(const TimeRecord &, const TimeRecord &) override {}
  void printFooter() override {}

private:
  Compilation &result;
};

/// Owns what one model needs while it is compiled, and gathers what is said about it.
class Session {
public:
  Session() : context(allDialects(), MLIRContext::Threading::DISABLED) {
    timers.setOutput(std::make_unique<TimeCollector>(result));
    timers.setEnabled(true);
    timing = timers.getRootScope();
    loadWorkingDialects(context);
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
        result.errors.push_back(format(diagnostic));
      else if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
        result.warnings.push_back(format(diagnostic));
      else if (diagnostic.getSeverity() == DiagnosticSeverity::Remark)
        remarks[diagnostic.getLocation()].push_back(format(diagnostic));
    });
  }

  /// Imports the model and runs the pipeline through the stage or step called `last`.
  /// Without `last`, it stops once each node's device and precision are known.
  LogicalResult run(const std::string &path, const CompileOptions &options,
                    std::optional<StringRef> last = {}) {
    FailureOr<Job> made = makeJob(context, options);
    if (failed(made))
      return failure();
    job = std::move(*made);

    TimingScope part = timing.nest("import");
    auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, isMlirName(path));
    if (!opened)
      return error() << "cannot read '" << path << "': " << opened.getError().message();
    std::shared_ptr<llvm::MemoryBuffer> file = std::move(*opened);
    nn::ShapeOverrides overrides{
        options.dims, options.shapes, {options.accepted.begin(), options.accepted.end()}};
    bool isMlir = isMlirName(path) || isBytecode(*file);
    bool isBooster = boosters::isBooster(file->getBuffer());
    if ((isMlir || isBooster) && !options.accepted.empty())
      return error() << "--accept is only for ONNX models";
    if (isBooster)
      module = boosters::importModel(context, *file, overrides);
    else if (isMlir)
      module = mlir_input::importModel(context, file, overrides, options.guardParser);
    else
      module = onnx::importModel(context, file, overrides);
    job.module = module.get();
    part.stop();
    if (!module)
      return failure();
    std::future<std::string> hash = std::async(hashModel, file->getBuffer());
    if (!last) {
      bool mayRound = job.precision == Precision::SixteenBit || cpu::allowsRounding(*module);
      last = mayRound ? "narrow-products" : "place";
    }
    if (failed(runPipeline(job, *last, timing)))
      return failure();
    part = timing.nest("describe");
    bool isOnnx = !isBooster && !isMlir;
    std::string modelHash = hash.get();
    if (!options.state.empty() &&
        failed(identifyState(*module, modelHash,
                             isOnnx ? onnx::listDataFiles(*file) : std::vector<std::string>())))
      return failure();
    auto metadata = isOnnx ? onnx::readMetadata(file->getBuffer()) : std::nullopt;
    result.description = describeJob(job, modelHash, metadata);
    result.nodes = listNodes(job);
    result.usesAccelerator = job.nnpaLevel.has_value();
    result.costs = std::move(job.costs);
    result.hiddenStates = std::move(job.hiddenStates);
    return success();
  }

  /// Replaces the file at `path` with the whole output, or leaves it as it was.
  LogicalResult write(const std::string &path) {
    OutputFile file(path);
    llvm::raw_fd_ostream stream(file.descriptor(), /*shouldClose=*/false);
    LogicalResult written =
        writeTo(stream, job.options.tag.empty() ? llvm::sys::path::stem(path) : job.options.tag);
    stream.flush();
    // An error that is left on a stream ends the process.
    std::error_code problem = stream.error();
    stream.clear_error();
    if (succeeded(written))
      file.commit(problem);
    return written;
  }

  InFlightDiagnostic error() { return emitError(UnknownLoc::get(&context)); }

  Compilation finish(LogicalResult outcome) {
    if (failed(outcome) && result.errors.empty())
      result.errors.emplace_back("internal error: a step failed without a reason");
    for (const auto &ofOneOp : llvm::make_second_range(remarks))
      llvm::append_range(result.remarks, ofOneOp);
    timing.stop();
    timers.print();
    timers.setEnabled(false);
    return std::move(result);
  }

private:
  static bool isMlirName(StringRef path) {
    return llvm::sys::path::extension(path).starts_with_insensitive(".mlir");
  }

  /// Writes the library, or the text that `--emit` asks for.
  LogicalResult writeTo(raw_ostream &stream, StringRef tag) {
    Timer timer = timers.getRootTimer();
    if (job.options.reportsSteps)
      job.module->setAttr(emit::kReportsStepsAttr, UnitAttr::get(&context));
    if (job.options.emit.empty()) {
      auto writeLibrary = emit::startLibrary(*module, job.target, result.description, tag, timer);
      if (failed(writeLibrary))
        return failure();
      if (llvm::Error problem = (*writeLibrary)(stream))
        return error() << toString(std::move(problem));
      return success();
    }
    if (job.options.emit == kLlvmStage)
      return emit::printLlvm(*module, job.target, stream, timer);
    module->print(stream, OpPrintingFlags().elideLargeResourceString(kMaxPrintedWeightsLength));
    return success();
  }

  MLIRContext context;
  OwningOpRef<ModuleOp> module;
  Job job;
  Compilation result;
  llvm::MapVector<Location, std::vector<std::string>> remarks;
  DefaultTimingManager timers;
  TimingScope timing;
};

} // namespace

std::vector<std::string> targetNames() {
  std::vector<std::string> names{"native"};
  for (const Target &target : allTargets())
    names.push_back(target.name);
  return names;
}

std::vector<std::string> stageNames() {
  std::vector<std::string> names;
  for (const Stage &stage : pipeline())
    names.push_back(stage.name.str());
  names.emplace_back(kLlvmStage);
  return names;
}

std::vector<std::string> stageAndStepNames() {
  std::vector<std::string> names = stageNames();
  for (const Stage &stage : pipeline())
    for (const Step &step : stage.steps)
      if (!llvm::is_contained(names, step.name))
        names.push_back(step.name.str());
  return names;
}

Compilation compile(const std::string &model, const std::string &output,
                    const CompileOptions &options) {
  Session session;
  if (!options.emit.empty() && !llvm::is_contained(stageAndStepNames(), options.emit))
    session.error() << "unknown stage '" << options.emit << "'; the stages are "
                    << llvm::join(stageNames(), ", ");
  else if (succeeded(session.run(model, options, options.emit)))
    return session.finish(session.write(output));
  return session.finish(failure());
}

Compilation describe(const std::string &model, const CompileOptions &options) {
  Session session;
  return session.finish(session.run(model, options));
}

} // namespace stickle
