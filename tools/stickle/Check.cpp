// `stickle check`: turns the flags into a call of lib/check, and prints or saves what it finds.
#include "lib/check/Check.h"

#include "Compile.h"
#include "Terminal.h"
#include "lib/support/OutputFile.h"

#include <charconv>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <unistd.h>

namespace stickle::cli {
namespace {

namespace fs = std::filesystem;

const char *findObstacleToWriting(const fs::path &path) {
  fs::path folder = fs::absolute(path).parent_path();
  if (fs::is_directory(path))
    return "it is a folder";
  if (!fs::is_directory(folder))
    return "there is no such folder";
  // What exists may be a device, in a folder that is not the user's.
  return path == "-" || fs::exists(path) || access(folder.c_str(), W_OK) == 0 ? nullptr
                                                                              : strerror(errno);
}

/// Refuses now what would otherwise lose a long search, or one of the user's files.
void vetDestinations(const Arguments &arguments) {
  if (!arguments.html.empty() &&
      fs::weakly_canonical(fs::absolute(arguments.html)) ==
          fs::weakly_canonical(fs::current_path() / arguments.savePlacement))
    throw UsageFailure("--html and --save-placement name the same file");
  // A saved placement keeps the rules of the given one, so it may take that file's place.
  Arguments replacingPlacement = arguments;
  replacingPlacement.compile.placement = "auto";
  for (const std::string &path : {arguments.savePlacement, arguments.html}) {
    if (path.empty())
      continue;
    if (const char *obstacle = findObstacleToWriting(path))
      throw Failure("cannot write '", path, "': ", obstacle);
    requireNotAnInput(path == arguments.html ? arguments : replacingPlacement, path);
  }
}

/// `setting` is T, for all floating-point outputs, or OUTPUT=T.
void addThreshold(const std::string &setting, check::Options &options) {
  size_t equals = setting.rfind('=');
  double threshold = 0;
  const char *text = setting.c_str();
  auto [end, error] = std::from_chars(text + (equals + 1), text + setting.size(), threshold);
  if (error != std::errc() || *end || !std::isfinite(threshold))
    throw UsageFailure("--threshold: '", setting, "' is not of the form T or OUTPUT=T");
  if (equals != std::string::npos)
    options.gates.thresholds[setting.substr(0, equals)] = threshold;
  else if (!options.defaultThreshold)
    options.defaultThreshold = threshold;
}

/// The build to check, which must run here.
CompileOptions chooseBuild(const Arguments &arguments) {
  CompileOptions build = arguments.compile;
  // A fallback would hide the very faults that are looked for.
  build.nnpaFallback = false;
  if (build.nnpa.empty())
    build.nnpa = build.target == "z16" || build.target == "z17" ? build.target : "off";
  if (build.precision != "16bit") {
    if (build.nnpa == "off")
      throw UsageFailure(
          "check needs something to check: --precision 16bit, --nnpa z16 or --nnpa z17");
    // Placement depends on the level alone, so this machine can stand in for any target.
    build.target = "native";
    return build;
  }
  if (build.nnpa != "off")
    throw UsageFailure("check takes --precision 16bit or an accelerator, but not both at once");
  if (arguments.gates.minOffload)
    throw UsageFailure("--min-offload needs an accelerator");
  build.instrument = Instrument::NodeIds;
  return build;
}

check::Options chooseOptions(const Arguments &arguments) {
  check::Options options{.modelPath = arguments.model,
                         .build = chooseBuild(arguments),
                         .inputs = arguments.inputs,
                         .threads = arguments.threads,
                         .gates = arguments.gates,
                         .placementPath = arguments.savePlacement};
  if (arguments.maxRelativeError)
    options.gates.maxRelativeError = *arguments.maxRelativeError;
  for (const std::string &setting : arguments.thresholds)
    addThreshold(setting, options);
  return options;
}

check::Report runCheck(const Arguments &arguments) {
  Progress progress("starting", Progress::Logging::On);
  auto warn = [&](const std::string &warning) {
    progress.erase();
    printWarning(warning);
  };
  auto compile = [&](const CompileOptions &options, const std::string &library) {
    Compilation result = callCompiler(arguments.model, library, options);
    if (!result.errors.empty()) {
      progress.erase();
      reportDiagnostics(result);
    }
    return result;
  };
  return check::checkModel(chooseOptions(arguments), compile,
                           {warn, std::bind_front(&Progress::setActivity, &progress),
                            std::bind_front(&Progress::setPosition, &progress)});
}

void print(const check::Report &report, const Arguments &arguments) {
  std::cout << (arguments.json ? formatJson(report) : formatText(report)) << std::flush;
}

/// Comes before the report, which speaks of the file as saved.
void savePlacement(check::Report &report, const Arguments &arguments) {
  if (!report.repair->isFound)
    return printWarning("no placement passes, so none is saved");
  try {
    writeFile(report.placementPath, report.repair->file);
  } catch (const Failure &) {
    report.repair.reset();
    print(report, arguments);
    throw;
  }
}

} // namespace

void checkCommand(const Arguments &arguments) {
  if (session::isElfFile(arguments.model))
    throw Failure("'", arguments.model, "' is compiled already, but check needs the model");
  vetDestinations(arguments);
  check::Report report = runCheck(arguments);

  if (report.repair)
    savePlacement(report, arguments);
  print(report, arguments);
  if (!arguments.html.empty())
    writeFile(arguments.html, formatHtml(report));
  if (!report.outcome.passed())
    throw CheckFailure("the model fails the check");
}

} // namespace stickle::cli
