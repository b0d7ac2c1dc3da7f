// The commands of `stickle`, apart from how they are spelled. Each throws a Failure if it fails.
#pragma once

#include "driver/Compiler.h"
#include "lib/check/Options.h"

namespace stickle::cli {

struct Arguments {
  std::string model; ///< A model or, except for `compile` and `check`, a library.
  CompileOptions compile;
  /// The flags among those that only a model can take.
  std::vector<std::string> compileFlags;

  std::vector<std::string> inputs;
  std::string output, expect;
  int64_t threads = 0;
  bool simulate = false;
  bool json = false;
  bool timing = false, remarks = false;
  std::optional<double> maxRelativeError;

  std::map<std::string, int64_t> randomSizes;
  int64_t callers = 1;
  int64_t promptTokens = 128, newTokens = 32;
  /// Whether a flag set either of those.
  bool countsTokens = false;
  double seconds = 1;
  bool profile = false;
  std::string trace;

  check::Gates gates;
  std::vector<std::string> thresholds;
  std::string savePlacement, html;
};

void compileCommand(const Arguments &arguments);
void runCommand(const Arguments &arguments);
void benchCommand(const Arguments &arguments);
void inspectCommand(const Arguments &arguments);
void checkCommand(const Arguments &arguments);

/// Takes the words after `stickle onnx-mlir`, which follow onnx-mlir's grammar and not ours.
void onnxMlirCommand(const std::vector<std::string> &words);

} // namespace stickle::cli
