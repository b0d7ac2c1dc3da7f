#include "OnnxMlirFlags.h"

#include "Terminal.h"

#include <algorithm>

namespace stickle::cli {
namespace {

constexpr char kSwitch[] = "|true|1", kEitherWay[] = "|true|false|1|0", kText[] = ".+";
/// A switch that is off by default, and that Stickle has no way to turn on.
constexpr char kOff[] = "false|0";

struct Flag {
  const char *name;
  /// A pattern for the values that Stickle can honour. If it allows none at all, the flag is a
  /// switch.
  const char *values;
  /// Why the flag has no effect, where a user might count on one.
  const char *warning = nullptr;
};

constexpr Flag kFlags[] = {
    {"help", kSwitch},
    {"h", kSwitch},
    {"EmitLib", kSwitch},
    {"EmitJNI", kSwitch},
    {"EmitZHighIR", kSwitch},
    {"EmitZLowIR", kSwitch},
    {"EmitZNONE", kSwitch},
    {"o", kText},
    {"O", "[0-3]"},
    {"march", kText},
    {"mcpu", kText},
    {"mtriple", "(s390x|x86_64|aarch64|arm64)(-(ibm|pc|unknown|linux|loz|gnu))*"},
    {"maccel", "NNPA|NONE"},
    {"shapeInformation", kText},
    {"tag", "NONE|[0-9a-z_.-]+"},
    {"config-file", kText},
    {"save-config-file", kText},
    {"nnpa-load-device-placement-file", kText},
    {"nnpa-save-device-placement-file", kText},
    {"nnpa-placement-heuristic", "QualifyingOps|FasterOps|FasterOpsWSU|MuchFasterOpsWSU"},
    {"nnpa-quant-dynamic", "|(asymActivation|symWeight)(,(asymActivation|symWeight))*"},
    {"nnpa-quant-op-types", "|MatMul"},
    {"nnpa-epsilon", "1(\\.0*)?[eE]-0*5|0?\\.000010*"},
    {"onnx-op-stats", "TXT|JSON"},
    {"opt-report", "NNPAUnsupportedOps|NoReport"},
    {"profile-ir", "None|Onnx|ZHigh"},
    {"instrument-stage", "Onnx"},
    {"instrument-ops", "NONE"},
    {"verifyInputTensors", kEitherWay},
    {"store-constants-to-file", kEitherWay},
    {"enable-fast-math", kEitherWay},
    {"nnpa-disable-shape-restriction", kEitherWay},
    {"disable-zhigh-to-onnx", kEitherWay},
    {"disable-compiler-stick-unstick", kOff},
    {"nnpa-disable-saturation", kOff},
    {"preserveMLIR", kOff},
    {"j", "[0-9]+"},
    {"v", kEitherWay},
    {"dimParams", kText, "sizes keep the model's names, and need none to run fast"},
    {"parallel", kEitherWay, "run_main_graph uses one thread, while stickle.h and Python use many"},
};

const Flag *findFlag(const std::string &name) {
  const Flag *flag = std::ranges::find(kFlags, name, &Flag::name);
  return flag == std::end(kFlags) ? nullptr : flag;
}

/// The name and the value in "--name=value" or "-O3". The name is empty if the word is no flag.
std::pair<std::string, std::string> splitFlag(const std::string &word) {
  static const std::regex kAttached("--?([Oj])([0-9]+)", kPatternSyntax),
      kGeneral("--?([^=]+)=?(.*)", kPatternSyntax);
  std::smatch parts;
  if (std::regex_match(word, parts, kAttached) || std::regex_match(word, parts, kGeneral))
    return {parts[1], parts[2]};
  return {};
}

bool matches(const std::string &value, const Flag &flag) {
  return std::regex_match(value, std::regex(flag.values, kPatternSyntax));
}

std::vector<std::string> spellAll() {
  std::vector<std::string> names;
  for (const Flag &flag : kFlags)
    names.push_back(concat(flag.name[1] ? "--" : "-", flag.name));
  return names;
}

} // namespace

OnnxMlirFlags::OnnxMlirFlags(const std::vector<std::string> &words) {
  std::vector<std::string> files;
  std::string refused;
  for (auto word = words.begin(); word != words.end(); ++word) {
    auto [name, value] = splitFlag(*word);
    if (name.empty()) {
      files.push_back(*word);
      continue;
    }
    std::string spelling = *word;
    const Flag *flag = findFlag(name);
    if (!flag) {
      refused +=
          concat("\n  ", spelling, suggest(spelling.substr(0, spelling.find('=')), spellAll()));
      continue;
    }
    bool takesValue = flag->values != kOff && !matches("", *flag);
    if (value.empty() && takesValue && word + 1 != words.end())
      spelling += ' ' + (value = *++word);
    if (!matches(value, *flag))
      refused += concat("\n  ", spelling, "; its value must match ", flag->values);
    if (flag->warning && value != "false" && value != "0")
      warnings.push_back(concat("--", name, " has no effect: ", flag->warning));
    values[name] = value;
  }
  if (!refused.empty())
    throw UsageFailure("Stickle cannot honour these flags of onnx-mlir:" + refused);
  if (words.empty() || has("help") || has("h"))
    return;
  if (files.size() != 1)
    throw UsageFailure("expected one model file, but got ", files.size());
  if (files.front().empty())
    throw UsageFailure("the model's path is empty");
  model = files.front();
}

bool isOnnxMlirFlag(const std::string &word) {
  return word.size() > 2 && findFlag(splitFlag(word).first);
}

std::string describeOnnxMlirFlags() {
  std::string help = "Usage: stickle onnx-mlir [FLAGS] MODEL\n\nTakes these flags of onnx-mlir:\n";
  for (const std::string &name : spellAll())
    help += concat("  ", name, '\n');
  return help + "\nExample:\n  stickle onnx-mlir --EmitLib --O3 -march=z17 "
                "--mtriple=s390x-ibm-loz --maccel=NNPA model.onnx\n";
}

} // namespace stickle::cli
