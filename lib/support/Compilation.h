// What the compiler is asked, and what it answers. It lies outside src/ for the sake of lib/check,
// which has models compiled but does not link the compiler.
#pragma once

#include "lib/nnpa/PlacementCosts.h"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace stickle {

/// What `stickle check` has added to the libraries that it builds for itself; see src/probe.
enum class Instrument {
  None,
  /// The code is the same, but a profile names each kernel by the id of its first node.
  NodeIds,
  /// Each call reports to a runtime::Observer.
  Probes,
  /// Each call quantizes a few activations the other way, as other last bits would.
  Nudges,
};

/// By input name.
using InputShapes = std::map<std::string, std::vector<int64_t>>;

struct CompileOptions {
  std::string target = "native";
  /// "strict", "f32" or "16bit".
  std::string precision = "f32";
  /// "off", "z16" or "z17"; empty for what the target comes with.
  std::string nnpa;
  /// "auto", "all" or the path of a placement file.
  std::string placement = "auto";
  bool nnpaQuantize = false;
  bool nnpaFallback = false;
  std::map<std::string, int64_t> dims;
  /// -1 leaves a dimension as the model has it.
  InputShapes shapes;
  /// The cases of `--accept`.
  std::vector<std::string> accepted;
  /// The values of `--state`, such as "past.*=present.*".
  std::vector<std::string> state;
  /// One of stageAndStepNames(), to write the IR at that point in place of a library.
  std::string emit;
  /// What onnx-mlir's `--tag` sets; empty for the output's name.
  std::string tag;
  /// What onnx-mlir's `--profile-ir` sets: each call prints the times of its steps.
  bool reportsSteps = false;
  /// Whether depthwise convolutions stay on the CPU unless a rule moves them, as in onnx-mlir.
  bool keepsDepthwiseOnCpu = false;
  Instrument instrument = Instrument::None;
  /// The calls that `stickle check` will make. They do not change the library, but a node is then
  /// reported as offloaded only if one of them offloads it.
  std::vector<InputShapes> calls;
  /// MLIR's parsers can crash or hang on a damaged file, and only a program can limit its process.
  /// If this is set, it is given the file's path and size, and must call `parse`.
  void (*guardParser)(const std::string &path, size_t fileBytes,
                      const std::function<void()> &parse) = nullptr;
};

struct Compilation {
  /// Each is a whole message, without "error: " or "warning: ". No error means success.
  std::vector<std::string> errors, warnings;
  /// Why each contraction got the kernel that it did.
  std::vector<std::string> remarks;
  /// What `inspect --json` prints, and the library carries.
  std::string description;
  /// The nodes that do work, in the order of their ids.
  std::vector<nnpa::NodePlacement> nodes;
  bool usesAccelerator = false;
  /// Without the accelerator it has no times, and has units only if 16 bits are being checked.
  nnpa::PlacementCosts costs;
  /// With Instrument::NodeIds, the outputs that seem to be hidden states and not class scores.
  std::set<std::string> hiddenStates;
  /// The name and the wall-clock seconds of each step that ran, in order, and then "rest" and
  /// "total".
  std::vector<std::pair<std::string, double>> times;
};

} // namespace stickle
