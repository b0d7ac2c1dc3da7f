// What a caller gives the check: its settings, a way to compile the model, and a listener. The
// check neither links the compiler nor prints.
#pragma once

#include "lib/nnpa/PlacementCosts.h"

#include <functional>
#include <map>

namespace stickle::check {

/// The limits that a model must keep to pass.
struct Gates {
  double maxRelativeError = 1e-2;
  std::optional<double> maxAbsoluteError, minOffload;
  std::optional<int64_t> maxFlips;
  /// By output name.
  std::map<std::string, double> thresholds;
};

/// The options of `stickle compile` that bear on a check.
struct BuildOptions {
  std::string nnpa, placement = "auto";
  bool nnpaQuantize = false;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::vector<int64_t>> shapes;
  std::vector<std::string> accepted;
  /// Whether the library reports to a runtime::Observer.
  bool probed = false;
};

struct Build {
  /// In the order of their ids.
  std::vector<nnpa::NodePlacement> nodes;
  nnpa::PlacementCosts costs;
  bool usesAccelerator;
  std::vector<std::string> warnings;
};

/// Compiles the model for this machine, with no fallback, into the file `library`. If that is empty
/// it stops after placement. Throws a Failure if it cannot.
using Compiler = std::function<Build(const BuildOptions &, const std::string &library)>;

/// Hears from the check while it works.
struct Listener {
  /// A warning of the compiler's, about a build that the user asked for.
  std::function<void(const std::string &)> warn;
  /// What the check starts to do, or "" when it has stopped doing that.
  std::function<void(const std::string &)> setActivity;
  /// Each step of the search for a placement.
  std::function<void(const std::string &)> reportSearchStep;
};

struct Options {
  /// For messages and reports; only the Compiler reads the model.
  std::string modelPath;
  /// With `nnpa` "z16" or "z17".
  BuildOptions build;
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
