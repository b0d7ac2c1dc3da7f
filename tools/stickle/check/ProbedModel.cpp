#include "tools/stickle/check/ProbedModel.h"

#include "lib/nnpa/DLFloat16.h"
#include "runtime/Observer.h"
#include "tools/stickle/Terminal.h"
#include "tools/stickle/check/Distance.h"
#include "tools/stickle/check/Sketch.h"

#include <set>
#include <utility>

namespace stickle::cli::check {
namespace {

using Floats = runtime::Observer::Floats;

/// What one tensor would lose in DLFLOAT16.
struct Losses {
  explicit Losses(Floats tensor) {
    for (float element : tensor) {
      float magnitude = std::abs(element);
      bool underflows = magnitude > 0 && nnpa::toDLFloat16(magnitude) == 0;
      double square = std::isfinite(element) ? double{element} * element : 0;
      nonzero += magnitude > 0;
      saturated += magnitude > nnpa::kDLFloat16Max;
      underflowed += underflows;
      squares += square;
      underflowedSquares += underflows ? square : 0;
      hasNan |= std::isnan(element);
      hasInfinity |= std::isinf(element);
    }
  }

  int64_t nonzero = 0, saturated = 0, underflowed = 0;
  double squares = 0, underflowedSquares = 0;
  bool hasNan = false, hasInfinity = false;
};

/// Steers a call through a placement, and measures nothing.
class Steering : public runtime::Observer {
public:
  Steering(const Plan &plan, const Placement &placement) : plan(plan), placement(placement) {}
  virtual ~Steering() = default;

  std::vector<Tensor> run(const Model &model, const std::vector<Tensor> &inputs) {
    stickle_run_details details{.size = sizeof details, .user = static_cast<Observer *>(this)};
    return model.run(inputs, details);
  }

  void seeOperand(int64_t, bool, Floats) noexcept override {}
  void seeResult(int64_t, Floats) noexcept override {}
  void countRun(int64_t) noexcept override {}

  bool choose(int64_t unit, Floats, Floats) noexcept override {
    bool violates = std::exchange(rangeViolations, 0) > 0;
    std::optional<size_t> node = plan.leads[unit];
    bool isOffloaded = !node || placement[*node];
    hasViolated |= isOffloaded && violates;
    return isOffloaded && !violates;
  }

  bool hasViolated = false;

private:
  const Plan &plan;
  const Placement &placement;
};

/// Weights are counted once, however often they are used.
using SeenConstants = std::set<std::pair<int64_t, const float *>>;

/// Follows the CPU's results, so that whatever the accelerator gets wrong is the node's own doing.
class ExactRun final : public Steering {
public:
  ExactRun(const Plan &plan, const Placement &placement, std::vector<NodeFigures> &figures,
           SeenConstants &seen)
      : Steering(plan, placement), results(figures.size()), own(figures.size()), figures(figures),
        seen(seen) {}

  void seeOperand(int64_t unit, bool isConstant, Floats operand) noexcept override {
    if (isConstant && !seen.emplace(unit, operand.data()).second)
      return;
    Losses losses(operand);
    NodeFigures &node = figures[unit];
    node.saturated += losses.saturated;
    node.underflowed += losses.underflowed;
    node.underflowedShare =
        std::max(node.underflowedShare, losses.underflowed / std::max<double>(losses.nonzero, 1));
    node.meetsNan |= losses.hasNan;
  }

  void seeResult(int64_t unit, Floats result) noexcept override {
    NodeFigures &node = figures[unit];
    for (double element : result)
      if (std::isfinite(element)) {
        node.least = std::min(node.least, element);
        node.most = std::max(node.most, element);
      }
    if (!results[unit])
      results[unit].emplace();
    results[unit]->add(result);
  }

  bool choose(int64_t unit, Floats onCpu, Floats accelerated) noexcept override {
    seeResult(unit, onCpu);
    Losses losses(onCpu);
    NodeFigures &node = figures[unit];
    node.underflowed += losses.underflowed;
    node.underflowedNorm = std::max(
        node.underflowedNorm, Distance::ratioOfNorms(losses.underflowedSquares, losses.squares));
    node.meetsNan |= losses.hasNan;
    node.givesInfinity |= losses.hasInfinity;
    if (std::exchange(rangeViolations, 0) > 0)
      node.violatesRange = true;
    else
      own[unit].add(onCpu, accelerated);
    return false;
  }

  void countRun(int64_t unit) noexcept override { ++figures[unit].runs; }

  std::vector<std::optional<Sketch>> results;
  std::vector<Distance> own;

private:
  std::vector<NodeFigures> &figures;
  SeenConstants &seen;
};

/// Follows a placement, and keeps each unit's results, as they are and as the CPU would make them.
class PlacedRun final : public Steering {
public:
  PlacedRun(const Plan &plan, const Placement &placement)
      : Steering(plan, placement), results(plan.leads.size()), resultsOnCpu(plan.leads.size()) {}

  void seeResult(int64_t unit, Floats result) noexcept override {
    results[unit].add(result);
    resultsOnCpu[unit] = results[unit];
  }

  bool choose(int64_t unit, Floats onCpu, Floats accelerated) noexcept override {
    bool takesAccelerated = Steering::choose(unit, onCpu, accelerated);
    results[unit].add(takesAccelerated ? accelerated : onCpu);
    resultsOnCpu[unit].add(onCpu);
    return takesAccelerated;
  }

  std::vector<Sketch> results, resultsOnCpu;
};

Plan compileWithProbes(const Arguments &arguments, const std::string &library) {
  CompileOptions options = arguments.compile;
  options.probed = true;
  return Plan(compile(arguments.model, library, options));
}

} // namespace

ProbedModel::ProbedModel(const Arguments &arguments, const std::string &library)
    : plan(compileWithProbes(arguments, library)), model(takeLibrary(library, arguments.threads)) {}

Outcome ProbedModel::judge(const Placement &placement, Samples samples, const Gates &gates) const {
  auto run = [&](const std::vector<Tensor> &inputs) {
    Steering steering(plan, placement);
    std::vector<Tensor> outputs = steering.run(model, inputs);
    if (steering.hasViolated && countsRangeViolations)
      throw Failure("a range violation");
    return outputs;
  };
  return check::judge(run, samples, gates);
}

std::vector<NodeFigures> ProbedModel::measure(const Placement &placement, Samples samples) const {
  std::vector<NodeFigures> byUnit(plan.leads.size());
  SeenConstants seen;
  for (const Sample &sample : samples) {
    std::vector<Tensor> inputs = sample.inputs.load();
    ExactRun exact(plan, placement, byUnit, seen);
    exact.run(model, inputs);
    PlacedRun placed(plan, placement);
    try {
      placed.run(model, inputs);
    } catch (const Failure &) { // NOLINT(bugprone-empty-catch): the later errors stay unknown.
    }
    for (size_t unit = 0; unit < byUnit.size(); ++unit) {
      const std::optional<Sketch> &expected = exact.results[unit];
      if (!expected)
        continue;
      // Unlike max, fmax passes over NaN.
      NodeFigures &node = byUnit[unit];
      node.ownError = std::fmax(node.ownError, exact.own[unit].relativeError());
      node.inheritedError =
          std::fmax(node.inheritedError, placed.resultsOnCpu[unit].relativeErrorFrom(*expected));
      node.error = std::fmax(node.error, placed.results[unit].relativeErrorFrom(*expected));
    }
  }

  std::vector<NodeFigures> byNode(plan.nodes.size());
  for (size_t unit = 0; unit < byUnit.size(); ++unit) {
    NodeFigures &node = byUnit[unit];
    if (node.violatesRange)
      node.ownError = countsRangeViolations ? INFINITY : NAN;
    node.violatesRange &= countsRangeViolations;
    if (plan.leads[unit])
      byNode[*plan.leads[unit]] = node;
  }
  return byNode;
}

} // namespace stickle::cli::check
