// `stickle onnx-mlir`: compiles as onnx-mlir's flags and placement files ask.
#include "Compile.h"
#include "Jar.h"
#include "OnnxMlirConfiguration.h"
#include "OnnxMlirFlags.h"
#include "OnnxMlirNames.h"
#include "Terminal.h"
#include "lib/support/InputFile.h"
#include "lib/support/OutputFile.h"

#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <regex>

namespace stickle::cli {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);)
    parts.push_back(part);
  return parts;
}

std::string chooseTarget(const OnnxMlirFlags &flags) {
  static const std::map<std::string, std::string> kSynonyms{
      {"arch13", "z15"},  {"arch14", "z16"},    {"arch15", "z17"},   {"s390x", "z15"},
      {"systemz", "z15"}, {"x86_64", "x86-64"}, {"arm64", "aarch64"}};
  std::string triple = flags.get("mtriple", "native"), march = flags.get("march");
  if (march.empty() || march == "systemz")
    march = flags.get("mcpu", march);
  std::string given = march.empty() ? triple.substr(0, triple.find('-')) : march;
  std::string target = kSynonyms.contains(given) ? kSynonyms.at(given) : given;
  if (!std::ranges::count(targetNames(), target) && !targetNames().empty())
    throw UsageFailure("Stickle cannot honour -march=", given,
                       "; its oldest IBM Z is the z15, and 'stickle compile --help' lists its "
                       "targets");
  if (flags.has("mtriple") && triple.starts_with("s390x") != target.starts_with('z'))
    throw UsageFailure("-march=", given, " contradicts --mtriple=", triple);
  return target;
}

CompileOptions chooseOptions(const OnnxMlirFlags &flags) {
  CompileOptions options{.target = chooseTarget(flags), .nnpa = "off"};
  if (flags.get("maccel") == "NNPA" && (options.target == "z16" || options.target == "z17"))
    options.nnpa = options.target;
  else if (flags.get("maccel") == "NNPA")
    printWarning("--maccel=NNPA needs -march=z16 or z17, so nothing is offloaded");
  if (options.nnpa != "off" &&
      flags.get("nnpa-placement-heuristic", "QualifyingOps") == "QualifyingOps")
    options.placement = "all";
  options.nnpaQuantize = flags.has("nnpa-quant-dynamic") && options.nnpa == "z17";
  if (flags.has("nnpa-quant-dynamic") && !options.nnpaQuantize)
    printWarning("--nnpa-quant-dynamic has no effect without -march=z17 --maccel=NNPA");
  if (flags.has("EmitZHighIR") || flags.has("EmitZLowIR"))
    options.emit = flags.has("EmitZHighIR") ? "place" : "zlow";
  options.keepsDepthwiseOnCpu = true;
  options.reportsSteps = flags.get("profile-ir", "None") != "None";
  options.tag = flags.get("tag") == "NONE" ? "" : flags.get("tag");
  return options;
}

/// Entries such as "0:-1x8", whose first part may also be a range, "1-3", or -1 for all inputs.
void readShapes(const std::string &specification, const json &inputs, CompileOptions &options) {
  static const std::regex kEntry(
      R"((-1|\d{1,6})(?:-(\d{1,6}))?:((?:-1|\d{1,15})(?:x(?:-1|\d{1,15}))*))", kPatternSyntax);
  for (const std::string &entry : split(specification, ',')) {
    auto refuse = [&](const auto &...reason) {
      return UsageFailure("--shapeInformation: '", entry, "' ", reason...);
    };
    std::smatch parts;
    if (!std::regex_match(entry, parts, kEntry))
      throw refuse("is not of the form 0:1x3x-1");
    bool all = parts[1] == "-1";
    int64_t first = all ? 0 : std::stoi(parts[1]);
    int64_t last = all ? std::ssize(inputs) - 1 : std::stoi(parts[parts[2].matched ? 2 : 1]);
    if (last >= std::ssize(inputs) || last < first)
      throw refuse("does not fit a model with ", inputs.size(), " inputs");

    std::vector<int64_t> shape;
    for (const std::string &size : split(parts[3], 'x'))
      shape.push_back(std::stoll(size));
    for (int64_t index = first; index <= last; ++index) {
      const json &declared = inputs[index]["shape"];
      for (size_t axis = 0; axis < std::min(shape.size(), declared.size()); ++axis)
        if (shape[axis] < 0 && declared[axis].is_number())
          throw refuse(
              "cannot make a size dynamic that the model fixes; export it with a dynamic axis");
      options.shapes[inputs[index]["name"]] = shape;
    }
  }
}

Configuration readConfiguration(const OnnxMlirFlags &flags) {
  fs::path usual = fs::path(flags.model).replace_filename("omconfig.json");
  if (!flags.has("config-file") && !fs::exists(usual))
    return {};
  return parseFile(flags.get("config-file", usual), parseConfiguration);
}

/// Counts the model's nodes, as "zhigh.OP" those on the accelerator and as "onnx.OP" the others.
void printStatistics(const json &nodes, bool asJson) {
  std::map<std::string, int> counts;
  for (const json &node : nodes)
    ++counts[(node["device"] == "nnpa" ? "zhigh." : "onnx.") + node["op"].get<std::string>()];
  if (asJson)
    std::cout << json(counts).dump(2) << '\n';
  else
    for (const auto &[op, count] : counts)
      std::cout << printable(op) << ", " << count << '\n';
}

void printUnsupported(const json &nodes) {
  for (const json &node : nodes)
    if (node["device"] == "cpu")
      std::cout << printable(concat(
                       "==NNPA-UNSUPPORTEDOPS-REPORT==, onnx.", node["op"].get<std::string>(), ", ",
                       node["name"].get<std::string>(), ", ", node["reason"].get<std::string>()))
                << '\n';
}

void compileAsAsked(const OnnxMlirFlags &flags, const Configuration &configuration) {
  Arguments arguments{.model = flags.model, .compile = chooseOptions(flags)};
  for (const char *flag : {"nnpa-save-device-placement-file", "save-config-file"})
    requireNotAnInput(arguments, flags.get(flag));
  bool places = !configuration.rules.empty() && arguments.compile.nnpa != "off";
  TemporaryFolder folder;
  if (places || flags.has("shapeInformation")) {
    json model = json::parse(compileModel({.model = flags.model}));
    readShapes(flags.get("shapeInformation"), model["inputs"], arguments.compile);
    if (places) {
      std::string path = folder.path + "/placement.json";
      writeFile(path, translateRules(configuration.rules, model["nodes"],
                                     readNodeNames(flags.model), arguments.compile));
      arguments.compile.placement = path;
    }
  }

  bool emitsText = !arguments.compile.emit.empty(), emitsJar = !emitsText && flags.has("EmitJNI");
  std::string output =
      flags.get("o", fs::path(flags.model).replace_extension()) + (emitsJar    ? ".jar"
                                                                   : emitsText ? ".onnx.mlir"
                                                                               : ".so");
  std::string description =
      emitsJar ? compileToJar(arguments, output) : compileModel(arguments, output);
  json nodes = json::parse(description)["nodes"];
  if (flags.has("nnpa-save-device-placement-file"))
    writeFile(flags.get("nnpa-save-device-placement-file"), formatDevicePlacement(nodes));
  if (flags.has("save-config-file"))
    writeFile(flags.get("save-config-file"), formatConfiguration(nodes, configuration.flags));
  if (flags.get("opt-report") == "NNPAUnsupportedOps")
    printUnsupported(nodes);
  if (flags.has("onnx-op-stats"))
    printStatistics(nodes, flags.get("onnx-op-stats") == "JSON");
  else
    std::cout << printable(output) << ": " << summarize(description) << '\n';
}

} // namespace

void onnxMlirCommand(const std::vector<std::string> &words) {
  OnnxMlirFlags given(words);
  if (given.model.empty()) {
    std::cout << describeOnnxMlirFlags();
    return;
  }
  // The file's flags come first, so that the command line overrides them.
  Configuration configuration = readConfiguration(given);
  std::vector<std::string> allWords = configuration.flags;
  std::ranges::copy(words, std::back_inserter(allWords));
  OnnxMlirFlags flags(allWords);
  for (const std::string &warning : flags.warnings)
    printWarning(warning);
  if (flags.has("nnpa-load-device-placement-file"))
    std::ranges::copy(
        parseFile(flags.get("nnpa-load-device-placement-file"), parseConfiguration).rules,
        std::back_inserter(configuration.rules));
  compileAsAsked(flags, configuration);
}

} // namespace stickle::cli
