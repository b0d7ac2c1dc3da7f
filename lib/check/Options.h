// What a caller gives the check: its settings, a way to compile the model, and a listener. The
// check neither links the compiler nor prints.
#pragma once

#include "lib/support/Compilation.h"

#include <functional>
#include <map>

namespace stickle::check {

/// How far an output is from the reference build's.
struct Movement {
  double relativeError = 0, absoluteError = 0;
  int64_t flips = 0;
};
/// By output name.
using Movements = std::map<std::string, Movement>;

/// The limits that a model must keep to pass.
struct Gates {
  double maxRelativeError = 1e-2;
  std::optional<double> maxAbsoluteError, minOffload;
  std::optional<int64_t> maxFlips;
  /// By output name.
  std::map<std::string, double> thresholds;
  /// The outputs that hold no decisions, unless they have a threshold.
  std::set<std::string> hiddenStates;
  /// What passes whatever the limits are; see Noise.h.
  Movements excused;
};

/// Compiles the model into the file `library`. If that is empty, it stops once each node's device
/// and precision are chosen. Throws a Failure if it cannot.
using Compiler = std::function<Compilation(const CompileOptions &, const std::string &library)>;

/// Hears from the check while it works.
struct Listener {
  /// A warning of the compiler's, about a build that the user asked for.
  std::function<void(const std::string &)> warn;
  /// What the check starts to do.
  std::function<void(const std::string &)> setActivity;
  /// How far that has come through the samples and their rows, before each call.
  std::function<void(const std::string &)> setPosition;
};

struct Options {
  /// For messages and reports; only the Compiler reads the model.
  std::string modelPath;
  /// For this machine and with no fallback. Either `nnpa` is "z16" or "z17", or it is "off" and
  /// `precision` is "16bit", with Instrument::NodeIds.
  CompileOptions build;
  /// The samples, as values of `--input`.
  std::vector<std::string> inputs;
  int64_t threads = 0;
  Gates gates;
  /// For each floating-point output that `gates` has no threshold for.
  std::optional<double> defaultThreshold;
  /// Where the caller will save the Report's repair. If it is empty, none is searched for.
  std::string placementPath;
};

} // namespace stickle::check
