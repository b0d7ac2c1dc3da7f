// The `stickle` command: its flags and help, and the exit status of each kind of failure.
#include "Commands.h"
#include "OnnxMlirFlags.h"
#include "Terminal.h"
#include "lib/support/OutputFile.h"
#include "lib/support/TemporaryPath.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <fcntl.h>

namespace stickle::cli {
namespace {

constexpr char kCompileGroup[] = "Compiling";

std::optional<int64_t> parseSize(std::string_view text) {
  int64_t size = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  return error == std::errc() && end == text.end() && size >= 0 ? std::optional(size)
                                                                : std::nullopt;
}

std::optional<std::vector<int64_t>> parseShape(std::string_view text) {
  std::vector<int64_t> shape;
  if (text.empty())
    return shape;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find('x', start), text.size());
    std::string_view part = text.substr(start, end - start);
    std::optional<int64_t> size = part == "?" || part == "-1" ? -1 : parseSize(part);
    if (!size)
      return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

/// A flag of the form NAME=VALUE that may repeat.
template <typename Value, typename Parser>
CLI::Option *addAssignments(CLI::App &command, const std::string &flag, const std::string &example,
                            std::map<std::string, Value> &values, Parser parse,
                            const std::string &help) {
  auto assign = [=, &values](const std::vector<std::string> &assignments) {
    for (const std::string &assignment : assignments) {
      size_t equals = assignment.rfind('=');
      std::optional<Value> value;
      if (equals && equals != std::string::npos)
        value = parse(std::string_view(assignment).substr(equals + 1));
      if (!value)
        throw CLI::ValidationError(flag, concat("'", assignment, "' is not of the form ", example));
      values[assignment.substr(0, equals)] = *value;
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, assign, help)
      ->allow_extra_args(false)
      ->type_name(example);
}

CLI::Option *addChoice(CLI::App &command, const std::string &flag, std::string &value,
                       const std::vector<std::string> &choices, const std::string &help) {
  auto check = [=](const std::string &given) {
    if (choices.empty() || std::ranges::count(choices, given))
      return std::string();
    return concat("'", given, "' is not one of ", join(choices), suggest(given, choices));
  };
  return command.add_option(flag, value, help)
      ->check(check)
      ->type_name(CLI::detail::join(choices, "|"));
}

CLI::App &addCommand(CLI::App &app, const char *name, const char *summary, const char *examples,
                     void (*action)(const Arguments &), Arguments &arguments) {
  CLI::App &command = *app.add_subcommand(name, summary)->footer(concat("Examples:\n", examples));
  command
      .add_option("MODEL", arguments.model,
                  action == compileCommand || action == checkCommand
                      ? "An ONNX, MLIR, XGBoost or LightGBM file"
                      : "An ONNX, MLIR, XGBoost or LightGBM file, or a compiled library")
      ->required()
      ->type_name("");

  CompileOptions &options = arguments.compile;
  for (CLI::Option *option : {
           addChoice(command, "--target", options.target, targetNames(),
                     "The CPU to compile for; this one by default"),
           addChoice(command, "--precision", options.precision, {"strict", "f32", "16bit"},
                     "How exact the CPU's arithmetic is; f32 by default"),
           addChoice(command, "--nnpa", options.nnpa, {"off", "z16", "z17"},
                     "The accelerator, simulated unless the target is IBM Z"),
           command.add_option("--placement", options.placement, "What goes to the accelerator")
               ->type_name("auto|all|FILE.json"),
           command.add_flag("--nnpa-quantize", options.nnpaQuantize,
                            "Run float matmuls in int8 on a z17's accelerator"),
           command.add_flag("--nnpa-fallback", options.nnpaFallback,
                            "Use the CPU where the accelerator is missing or overflows"),
           addAssignments(command, "--dim", "NAME=N", options.dims, parseSize, "Fix a named size"),
           addAssignments(command, "--shape", "INPUT=1x3x?x?", options.shapes, parseShape,
                          "Fix an input's sizes; ? leaves one as it is"),
           command
               .add_option("--accept", options.accepted,
                           "Compile for a kind of call that fails; its error names the case")
               ->allow_extra_args(false)
               ->type_name("CASE"),
           command
               .add_option("--state", options.state,
                           "Keep an output in a session, as the next call's input; * is any text")
               ->allow_extra_args(false)
               ->type_name("INPUT=OUTPUT"),
       })
    option->group(kCompileGroup);

  command.callback([&command, &arguments, action] {
    for (const CLI::Option *option : command.get_options())
      if (option->get_group() == kCompileGroup && option->count())
        arguments.compileFlags.push_back(option->get_name());
    action(arguments);
  });
  return command;
}

CLI::Option *addRunOptions(CLI::App &command, Arguments &arguments) {
  command.add_option("--threads", arguments.threads, "Threads per call; all cores by default")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  command.add_flag("--simulate", arguments.simulate, "On IBM Z, simulate the accelerator");
  return command
      .add_option("-i,--input", arguments.inputs,
                  "FILE.npz, NAME=FILE.npy or a folder of ONNX test data; may repeat")
      ->allow_extra_args(false)
      ->type_name("FILE");
}

void addCheckCommand(CLI::App &app, Arguments &arguments) {
  CLI::App &check = addCommand(
      app, "check", "Check that 16 bits or the accelerator keep a model right, and repair it",
      "  stickle check model.onnx --precision 16bit -i a.npz --max-relative-error 1e-3\n"
      "  stickle check model.onnx --nnpa z16 --input a.npz --input b.npz\n"
      "  stickle check model.onnx --nnpa z16 -i a.npz --threshold 0.9 --max-flips 0\n"
      "  stickle check model.onnx --nnpa z17 -i a.npz --save-placement placement.json",
      checkCommand, arguments);
  addRunOptions(check, arguments);
  check.remove_option(check.get_option("--simulate"));
  // CLI11's own ranges let NaN through.
  auto addLimit = [&](const char *flag, auto &limit, double most, const char *help) {
    auto vet = [=](const std::string &given) {
      double number = 0;
      if (CLI::detail::lexical_cast(given, number) && number >= 0 && number <= most)
        return std::string();
      return concat("'", given, "' is not a number from 0 ", most == 1 ? "to 1" : "up");
    };
    return check.add_option(flag, limit, help)->check(vet);
  };
  auto &gates = arguments.gates;
  addLimit("--max-relative-error", arguments.maxRelativeError, INFINITY,
           "Allowed in each output, in the L2 norm; 1e-2 by default")
      ->type_name("E");
  addLimit("--max-absolute-error", gates.maxAbsoluteError, INFINITY, "Allowed in any element")
      ->type_name("E");
  check.add_option("--threshold", arguments.thresholds, "The score at which a decision turns")
      ->allow_extra_args(false)
      ->type_name("[OUTPUT=]T");
  addLimit("--max-flips", gates.maxFlips, INFINITY, "How many decisions may change")
      ->type_name("N");
  addLimit("--min-offload", gates.minOffload, 1, "The least share of flops on the accelerator")
      ->type_name("SHARE");
  check.add_option("--save-placement", arguments.savePlacement, "Find a placement that passes")
      ->type_name("FILE.json");
  check.add_option("--html", arguments.html, "Save the whole report as a page")
      ->type_name("FILE.html");
  check.add_flag("--json", arguments.json, "Print JSON");
}

void addCommands(CLI::App &app, Arguments &arguments) {
  CLI::App &compile =
      addCommand(app, "compile", "Compile a model into a shared library",
                 "  stickle compile model.onnx\n"
                 "  stickle compile model.onnx --target z16 --dim batch=1 -o fraud.so",
                 compileCommand, arguments);
  compile.add_option("-o,--output", arguments.output, "By default MODEL.so, in this folder")
      ->type_name("FILE");
  addChoice(compile, "--emit", arguments.compile.emit, stageAndStepNames(),
            "Stop after a stage, or a step that --timing lists, and print the program")
      ->type_name(CLI::detail::join(stageNames(), "|") + "|STEP");
  compile.add_flag("--timing", arguments.timing, "Print the time of each step on stderr");
  compile.add_flag("--remarks", arguments.remarks,
                   "Say on stderr which kernel each product gets, and why");

  CLI::App &run = addCommand(app, "run", "Run a model once",
                             "  stickle run model.onnx --input inputs.npz -o outputs.npz\n"
                             "  stickle run model.onnx --nnpa z16 --input image=cat.npy\n"
                             "  stickle run model.so --input rows.npz --expect predictions.npz\n"
                             "  stickle run model.so --input test_data_set_0",
                             runCommand, arguments);
  addRunOptions(run, arguments);
  run.add_option("-o,--output", arguments.output, "Save the outputs, rather than summarize them")
      ->type_name("FILE.npz");
  run.add_option("--expect", arguments.expect, "Compare with recorded outputs, row by row")
      ->check([](const std::string &path) { return path.empty() ? "the name is empty" : ""; })
      ->type_name("FILE.npz");
  run.add_option("--max-relative-error", arguments.maxRelativeError,
                 "Allowed: 1e-4 for --expect, 1e-3 for test data, 1e-2 on the accelerator")
      ->type_name("E");

  CLI::App &bench = addCommand(
      app, "bench", "Measure a model's latency",
      "  stickle bench model.onnx --size batch=8 --profile\n"
      "  stickle bench decoder.onnx --state 'past_key_values.*=present.*' --prompt 1024\n"
      "  stickle bench model.so --input inputs.npz --threads 1 --callers 4",
      benchCommand, arguments);
  CLI::Option *input = addRunOptions(bench, arguments);
  addAssignments(bench, "--size", "NAME=N", arguments.randomSizes, parseSize,
                 "A size for the random inputs that stand in for --input")
      ->excludes(input);
  auto addTokens = [&](const char *flag, int64_t &count, const char *help) {
    bench.add_option(flag, count, help)
        ->check(CLI::Range(1, 1 << 20).description(""))
        ->each([&arguments](const std::string &) { arguments.countsTokens = true; })
        ->excludes(input)
        ->type_name("N");
  };
  addTokens("--prompt", arguments.promptTokens,
            "With state, the tokens to prefill; 128 by default");
  addTokens("--tokens", arguments.newTokens, "With state, the tokens to decode; 32 by default");
  bench.add_option("--callers", arguments.callers, "Threads that call at once")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  bench.add_option("--seconds", arguments.seconds, "How long to measure; 1 by default")
      ->check(CLI::Range(0.0, 86400.0).description(""))
      ->type_name("S");
  bench.add_flag("--profile", arguments.profile, "Show each kernel's time");
  bench.add_option("--trace", arguments.trace, "Save one call as a Chrome trace")
      ->type_name("FILE.json");
  bench.add_flag("--json", arguments.json, "Print JSON");

  addCommand(app, "inspect", "Show a model's inputs, outputs, and where each node runs",
             "  stickle inspect model.so\n"
             "  stickle inspect model.onnx --nnpa z17 --json",
             inspectCommand, arguments)
      .add_flag("--json", arguments.json, "Print JSON");

  addCheckCommand(app, arguments);
}

/// A mistyped word upsets the parsing of those after it, so it is the one to report.
std::string explain(const CLI::App &app, const CLI::ParseError &error) {
  const CLI::App &command = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  std::vector<std::string> unknown = app.remaining(/*recurse=*/true), options, commands;
  std::erase(unknown, "--");
  for (const CLI::Option *option : command.get_options())
    options.push_back(option->get_name());
  for (const CLI::App *other : app.get_subcommands({}))
    commands.push_back(other->get_name());
  if (unknown.empty())
    return &command == &app ? "expected a command: " + join(commands) : error.what();

  std::string word = unknown.front().substr(0, unknown.front().find('='));
  if (isOnnxMlirFlag(word))
    return concat("'", word, "' is a flag of onnx-mlir, which 'stickle onnx-mlir' takes");
  if (word.starts_with('-'))
    return concat("unknown option '", word, "'", suggest(word, options));
  if (&command != &app)
    return concat("unexpected argument '", unknown.front(), "'",
                  std::ranges::count(options, "--input") ? "; each input follows an --input" : "");
  std::string suggestion = suggest(word, commands);
  return concat("unknown command '", word, "'",
                suggestion.empty() ? "; the commands are " + join(commands) : suggestion);
}

/// `--message-fd=N` is private to the Python package. It is the first word, so that it holds for a
/// mistake in any other.
bool takeMessageFlag(std::string_view word) {
  constexpr std::string_view kFlag = "--message-fd=";
  if (!word.starts_with(kFlag))
    return false;
  std::optional<int64_t> descriptor = parseSize(word.substr(kFlag.size()));
  if (!descriptor || *descriptor > INT_MAX || fcntl(*descriptor, F_GETFD) < 0)
    throw UsageFailure("'", word, "' names no open descriptor");
  sendMessagesTo(*descriptor);
  return true;
}

/// Returns the exit status, unless a command throws.
int dispatch(int argc, char **argv) {
  if (argc > 1 && takeMessageFlag(argv[1])) {
    --argc;
    ++argv;
  }
  if (argc > 1 && std::string_view(argv[1]) == "onnx-mlir") {
    onnxMlirCommand({argv + 2, argv + argc});
    return EXIT_SUCCESS;
  }
  CLI::App app("Stickle compiles neural networks into native libraries.", "stickle");
  app.set_version_flag("--version", "stickle " STICKLE_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
  addCommands(app, arguments);
  app.add_subcommand("onnx-mlir", "Compile with the flags of onnx-mlir or IBM zDLC");
  app.footer("Examples:\n"
             "  stickle compile model.onnx -o model.so\n"
             "  stickle run model.so --input inputs.npz\n"
             "  stickle bench --help");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request);
  } catch (const CLI::ParseError &error) {
    std::string command =
        app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + ' ';
    printError(explain(app, error));
    printHint(concat("See 'stickle ", command, "--help'."));
    return Failure::BadUsage;
  }
  return EXIT_SUCCESS;
}

/// Comes before compiling, since LLVM's handlers pass a signal on to those that they replace.
void removeTemporariesOnSignals() {
  auto handle = [](int number) {
    TemporaryPath::removeAll();
    signal(number, SIG_DFL);
    raise(number);
  };
  for (int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGQUIT, SIGXCPU, SIGUSR2, SIGABRT, SIGBUS,
                     SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    if (signal(number, handle) == SIG_IGN)
      signal(number, SIG_IGN);
}

/// `nohup` and a shell's `&` ignore some signals, which LLVM would catch all the same, and then
/// remove the output that is being written.
void blockIgnoredSignals() {
  sigset_t ignored;
  sigemptyset(&ignored);
  for (int number = 1; number < NSIG; ++number)
    if (struct sigaction now{}; sigaction(number, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
      sigaddset(&ignored, number);
  sigprocmask(SIG_BLOCK, &ignored, nullptr);
}

} // namespace
} // namespace stickle::cli

int main(int argc, char **argv) {
  using namespace stickle::cli;
  using stickle::Failure;
  removeTemporariesOnSignals();
  // A fatal error of LLVM's may call `exit`, which runs no local variable's destructor.
  atexit(stickle::TemporaryPath::removeAll);
  // Past a limit on file sizes, fail as on a full disk.
  signal(SIGXFSZ, SIG_IGN);
  blockIgnoredSignals();
  try {
    int status = dispatch(argc, argv);
    if (!std::cout.flush())
      throw Failure("cannot write to standard output");
    return status;
  } catch (const stickle::WriteFailure &failure) {
    printError(failure.what(), failure.errorNumber);
  } catch (const Failure &failure) {
    printError(failure.what());
    return failure.kind();
  } catch (const std::bad_alloc &) {
    printError("out of memory");
  } catch (const std::exception &error) {
    printError(error.what());
  }
  return Failure::BadInput;
}
