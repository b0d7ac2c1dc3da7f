#include "lib/check/ProbedModel.h"

#include "lib/check/CountSketch.h"
#include "lib/check/Distance.h"
#include "lib/nnpa/DLFloat16.h"
#include "lib/support/Failure.h"
#include "runtime/Observer.h"

#include <set>
#include <utility>

namespace stickle::check {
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
class PlacementObserver : public runtime::Observer {
public:
  PlacementObserver(const PlacedGraph &graph, const Placement &placement, size_t sample)
      : graph(graph), placement(placement), sample(sample) {}
  virtual ~PlacementObserver() = default;

  std::vector<Tensor> run(const Session &model, const std::vector<Tensor> &inputs) {
    stickle_run_details details{.size = sizeof details, .user = static_cast<Observer *>(this)};
    return model.run(inputs, &details);
  }

  void seeOperand(int64_t, bool, Floats) noexcept override {}
  void seeResult(int64_t, Floats) noexcept override {}
  void countRun(int64_t) noexcept override {}

  bool choose(int64_t unit, Floats, Floats) noexcept override {
    bool violates = std::exchange(rangeViolations, 0) > 0;
    std::optional<size_t> node = graph.leads[unit];
    bool isApproximate = mayApproximate(unit) && (!node || placement[*node]);
    hasViolated |= isApproximate && violates;
    return isApproximate && !violates;
  }

  bool hasViolated = false;

protected:
  /// Whether the real build would, in the variant that the sample takes.
  bool mayApproximate(int64_t unit) const { return graph.mayApproximate(sample, unit); }

private:
  const PlacedGraph &graph;
  const Placement &placement;
  size_t sample;
};

/// Weights are counted once, however often they are used.
using SeenConstants = std::set<std::pair<int64_t, const float *>>;

/// Follows the exact results, so that whatever a node gets wrong is its own doing.
class ExactRun final : public PlacementObserver {
public:
  ExactRun(const PlacedGraph &graph, const Placement &placement, size_t sample,
           std::vector<NodeFigures> &figures, SeenConstants &seen)
      : PlacementObserver(graph, placement, sample), results(figures.size()), own(figures.size()),
        figures(figures), seen(seen) {}

  void seeOperand(int64_t unit, bool isConstant, Floats operand) noexcept override {
    if (!mayApproximate(unit) || (isConstant && !seen.emplace(unit, operand.data()).second))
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

  bool choose(int64_t unit, Floats exact, Floats approximate) noexcept override {
    seeResult(unit, exact);
    bool violates = std::exchange(rangeViolations, 0) > 0;
    if (!mayApproximate(unit))
      return false;
    Losses losses(exact);
    NodeFigures &node = figures[unit];
    node.underflowed += losses.underflowed;
    node.underflowedNorm =
        std::max(node.underflowedNorm, ratioOfNorms(losses.underflowedSquares, losses.squares));
    node.meetsNan |= losses.hasNan;
    node.givesInfinity |= losses.hasInfinity;
    if (violates)
      node.violatesRange = true;
    else
      own[unit].add(exact, approximate);
    return false;
  }

  void countRun(int64_t unit) noexcept override { ++figures[unit].runs; }

  std::vector<std::optional<CountSketch>> results;
  std::vector<Distance<>> own;

private:
  std::vector<NodeFigures> &figures;
  SeenConstants &seen;
};

/// Follows a placement, and keeps each unit's results, as they are and if it were exact itself.
class PlacedRun final : public PlacementObserver {
public:
  PlacedRun(const PlacedGraph &graph, const Placement &placement, size_t sample)
      : PlacementObserver(graph, placement, sample), results(graph.leads.size()),
        resultsIfExact(graph.leads.size()) {}

  void seeResult(int64_t unit, Floats result) noexcept override {
    results[unit].add(result);
    resultsIfExact[unit].add(result);
  }

  bool choose(int64_t unit, Floats exact, Floats approximate) noexcept override {
    bool takesApproximate = PlacementObserver::choose(unit, exact, approximate);
    results[unit].add(takesApproximate ? approximate : exact);
    resultsIfExact[unit].add(exact);
    return takesApproximate;
  }

  std::vector<CountSketch> results, resultsIfExact;
};

CompileOptions withProbes(CompileOptions options) {
  options.instrument = Instrument::Probes;
  return options;
}

} // namespace

ProbedModel::ProbedModel(const Options &options, const Compiler &compile,
                         const std::string &library)
    : graph(compile(withProbes(options.build), library)), model(loadAndRemove(library, options)) {}

Outcome ProbedModel::judge(const Placement &placement, Samples samples, const Gates &gates) const {
  auto run = [&](const Sample &sample, const std::vector<Tensor> &inputs) {
    PlacementObserver observer(graph, placement, sample.position);
    std::vector<Tensor> outputs = observer.run(model, inputs);
    if (observer.hasViolated && countsRangeViolations)
      throw Failure("a range violation");
    return outputs;
  };
  return check::judge(run, samples, gates);
}

std::vector<NodeFigures> ProbedModel::measure(const Placement &placement, Samples samples) const {
  std::vector<NodeFigures> byUnit(graph.leads.size());
  SeenConstants seen;
  for (const Sample &sample : samples) {
    ExactRun exact(graph, placement, sample.position, byUnit, seen);
    PlacedRun placed(graph, placement, sample.position);
    sample.forEachCall([&](const Call &call) {
      exact.run(model, call.inputs);
      try {
        placed.run(model, call.inputs);
      } catch (const Failure &) { // NOLINT(bugprone-empty-catch): the later errors stay unknown.
      }
    });
    for (size_t unit = 0; unit < byUnit.size(); ++unit) {
      const std::optional<CountSketch> &expected = exact.results[unit];
      if (!expected)
        continue;
      // Unlike max, fmax passes over NaN.
      NodeFigures &node = byUnit[unit];
      node.ownError = std::fmax(node.ownError, exact.own[unit].relativeError());
      node.inheritedError =
          std::fmax(node.inheritedError, placed.resultsIfExact[unit].relativeErrorFrom(*expected));
      node.error = std::fmax(node.error, placed.results[unit].relativeErrorFrom(*expected));
    }
  }

  std::vector<NodeFigures> byNode(graph.nodes.size());
  for (size_t unit = 0; unit < byUnit.size(); ++unit) {
    NodeFigures &node = byUnit[unit];
    if (node.violatesRange)
      node.ownError = countsRangeViolations ? INFINITY : NAN;
    node.violatesRange &= countsRangeViolations;
    if (graph.leads[unit])
      byNode[*graph.leads[unit]] = node;
  }
  return byNode;
}

} // namespace stickle::check
