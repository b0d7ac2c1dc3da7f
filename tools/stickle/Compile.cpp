#include "Compile.h"

#include "Description.h"
#include "ElfFile.h"
#include "Terminal.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iostream>

namespace stickle::cli {
namespace {

template <typename Step> std::string report(const Arguments &arguments, Step step) {
  Compilation result = [&] {
    Progress progress("compiling " + std::filesystem::path(arguments.model).filename().string());
    return step();
  }();
  if (arguments.timing)
    for (const auto &[name, seconds] : result.times)
      std::fprintf(stderr, "%10.1f ms  %s\n", 1000 * seconds, name.c_str());
  for (const std::string &warning : result.warnings)
    printWarning(warning);
  for (size_t index = 0; index + 1 < result.errors.size(); ++index)
    printError(result.errors[index]);
  if (!result.errors.empty())
    throw Failure(result.errors.back());
  if (std::ranges::count(arguments.compileFlags, "--placement") && arguments.compile.nnpa.empty() &&
      !usesAccelerator(result.description))
    printWarning("--placement has no effect without an accelerator; add --nnpa z16 or z17");
  return result.description;
}

} // namespace

void requireNotAnInput(const Arguments &arguments, const std::string &output) {
  std::vector<std::string> paths{arguments.model};
  if (arguments.compile.placement != "auto" && arguments.compile.placement != "all")
    paths.push_back(arguments.compile.placement);
  for (const std::string &input : arguments.inputs) {
    paths.push_back(input);
    paths.push_back(input.substr(input.find('=') + 1));
  }
  std::error_code ignored;
  for (const std::string &path : paths)
    if (std::filesystem::equivalent(path, output, ignored))
      throw Failure(concat("the output would overwrite '", path, "', which this command reads"),
                    kBadUsage);
}

bool namesLibrary(const Arguments &arguments) {
  if (!isElfFile(arguments.model))
    return false;
  // Loading runs a library's code, which nobody expects of a model that they were sent.
  std::filesystem::path extension = std::filesystem::path(arguments.model).extension();
  if (extension == ".onnx" || extension == ".mlir")
    throw Failure(concat("'", arguments.model,
                         "' is native code, not a model; if you trust it, name it .so"));
  if (!arguments.compileFlags.empty())
    throw Failure(concat(arguments.compileFlags.front(), " applies to a model, but '",
                         arguments.model, "' is compiled already"),
                  kBadUsage);
  return true;
}

std::string compileModel(const Arguments &arguments, const std::string &output) {
  return report(arguments, [&] { return compile(arguments.model, output, arguments.compile); });
}

std::string describeModel(const Arguments &arguments) {
  return report(arguments, [&] { return describe(arguments.model, arguments.compile); });
}

void compileCommand(const Arguments &arguments) {
  if (isElfFile(arguments.model))
    throw Failure(concat("'", arguments.model, "' is compiled already"));
  bool emitsText = !arguments.compile.emit.empty();
  std::string output = arguments.output;
  if (output.empty())
    output = emitsText ? "-" : std::filesystem::path(arguments.model).stem().string() + ".so";
  // The compiler protects the model itself.
  requireNotAnInput({.compile = arguments.compile}, output);
  std::string description = compileModel(arguments, output);
  if (!emitsText)
    std::cout << printable(output) << ": " << summarize(description) << '\n';
}

} // namespace stickle::cli
