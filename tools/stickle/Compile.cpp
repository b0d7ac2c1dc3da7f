#include "Compile.h"

#include "ParserGuard.h"
#include "Terminal.h"
#include "lib/support/TemporaryPath.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iostream>

namespace stickle::cli {

Compilation callCompiler(const std::string &model, const std::string &output,
                         CompileOptions options) {
  if (std::error_code ignored; std::filesystem::equivalent(model, output, ignored))
    throw Failure("the output would overwrite the model '", model, "'");
  options.guardParser = guardParser;
  return output.empty() ? describe(model, options) : compile(model, output, options);
}

void reportDiagnostics(const Compilation &result) {
  for (const std::string &warning : result.warnings)
    printWarning(warning);
  for (size_t index = 0; index + 1 < result.errors.size(); ++index)
    printError(result.errors[index]);
  if (!result.errors.empty())
    throw Failure(result.errors.back());
}

void requireNotAnInput(const Arguments &arguments, const std::string &output) {
  std::vector<std::string> paths{arguments.model, arguments.expect};
  if (arguments.compile.placement != "auto" && arguments.compile.placement != "all")
    paths.push_back(arguments.compile.placement);
  for (const std::string &input : arguments.inputs) {
    paths.push_back(input);
    paths.push_back(input.substr(input.find('=') + 1));
  }
  for (const std::string &path : paths)
    if (std::error_code ignored; std::filesystem::equivalent(path, output, ignored))
      throw UsageFailure("the output would overwrite '", path, "', which this command reads");
}

bool namesLibrary(const Arguments &arguments) {
  if (!session::isElfFile(arguments.model))
    return false;
  // Loading runs a library's code, which nobody expects of a model that they were sent.
  std::filesystem::path extension = std::filesystem::path(arguments.model).extension();
  constexpr std::array kModelExtensions{".onnx", ".mlir", ".json", ".ubj", ".txt"};
  if (std::ranges::count(kModelExtensions, extension))
    throw Failure("'", arguments.model,
                  "' is native code, not a model; if you trust it, name it .so");
  if (!arguments.compileFlags.empty())
    throw UsageFailure(arguments.compileFlags.front(), " applies to a model, but '",
                       arguments.model, "' is compiled already");
  return true;
}

std::string compileModel(const Arguments &arguments, const std::string &output) {
  Compilation result = [&] {
    Progress progress("compiling " + std::filesystem::path(arguments.model).filename().string());
    return callCompiler(arguments.model, output, arguments.compile);
  }();
  if (arguments.remarks)
    for (const std::string &remark : result.remarks)
      std::cerr << "remark: " << printable(remark) << '\n';
  if (arguments.timing)
    for (const auto &[name, seconds] : result.times)
      std::fprintf(stderr, "%10.1f ms  %s\n", 1000 * seconds, name.c_str());
  reportDiagnostics(result);
  if (std::ranges::count(arguments.compileFlags, "--placement") && arguments.compile.nnpa.empty() &&
      !result.usesAccelerator && arguments.compile.precision != "16bit")
    printWarning("--placement has no effect without an accelerator; add --nnpa z16 or z17");
  return result.description;
}

session::Session loadModel(const Arguments &arguments) {
  if (namesLibrary(arguments))
    return session::Session(arguments.model, {arguments.threads, arguments.simulate});
  TemporaryFolder folder;
  std::string library = folder.path + "/model.so";
  compileModel(arguments, library);
  try {
    return session::Session(library, {arguments.threads, arguments.simulate, arguments.model});
  } catch (const Failure &failure) {
    const std::string &target = arguments.compile.target;
    if (target != "z16" && target != "z17")
      throw;
    throw Failure(failure.what(), "; --nnpa ", target, " in place of --target simulates it");
  }
}

void compileCommand(const Arguments &arguments) {
  if (session::isElfFile(arguments.model))
    throw Failure("'", arguments.model, "' is compiled already");
  bool emitsText = !arguments.compile.emit.empty();
  std::string output = arguments.output;
  if (output.empty())
    output = emitsText ? "-" : std::filesystem::path(arguments.model).stem().string() + ".so";
  // `callCompiler` protects the model itself.
  requireNotAnInput({.compile = arguments.compile}, output);
  std::string description = compileModel(arguments, output);
  if (!emitsText)
    std::cout << printable(output) << ": " << summarize(description) << '\n';
}

} // namespace stickle::cli
