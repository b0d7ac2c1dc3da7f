#include "lib/check/Outcome.h"

#include "lib/check/Distance.h"
#include "lib/check/Wording.h"
#include "lib/tensorio/ElementValues.h"

namespace stickle::check {
namespace {

/// What a failed call or an infinite error counts as.
constexpr double kMaxDamage = 1e6;

std::vector<int64_t> delinearize(int64_t position, const std::vector<int64_t> &shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    index[axis] = position % shape[axis];
  return index;
}

/// The axes up to the one that has classes, if the tensor may hold class scores.
std::vector<int64_t> shapeOfScores(const Tensor &tensor) {
  std::vector<int64_t> shape = tensor.shape;
  // A convolutional classifier ends in [batch, classes, 1, 1].
  if (shape.size() == 4 && shape[2] == 1 && shape[3] == 1)
    shape.resize(2);
  bool holdsScores = tensor.type->isFloat() || tensor.type->bytes == 1;
  if (!holdsScores || tensor.type->code == STICKLE_BOOL ||
      tensor.type->kind == NumberKind::Complex || shape.size() < 2 || shape.back() < 2)
    shape.clear();
  return shape;
}

/// Compares one output of one call.
template <typename Number> struct Comparison {
  const Tensor &tensor;
  std::span<const Number> expected, actual;
  size_t sample;
  OutputFigures &figures;

  void run(const Gates &gates) {
    Distance distance;
    distance.add(expected, actual);
    figures.relativeError = distance.relativeError();
    figures.absoluteError = distance.absoluteError();
    figures.cosine = distance.cosine();
    figures.misplaced = distance.misplaced;

    if (auto threshold = gates.thresholds.find(tensor.name); threshold != gates.thresholds.end())
      decideEach([&](Number score) { return score >= static_cast<Number>(threshold->second); });
    else if (figures.holdsLabels)
      decideEach(std::identity());
    rankClasses(/*decides=*/gates.thresholds.empty());
  }

  void flip(int64_t position, const std::vector<int64_t> &shape, double from, double to) {
    if (figures.flips++ < OutputFigures::kMaxListedFlips)
      figures.listedFlips.push_back({sample, delinearize(position, shape), from, to});
  }

  template <typename Decision> void decideEach(Decision decide) {
    figures.decisions = std::ssize(expected);
    for (size_t position = 0; position < expected.size(); ++position)
      if (decide(expected[position]) != decide(actual[position]))
        flip(position, tensor.shape, expected[position], actual[position]);
  }

  void rankClasses(bool decides) {
    std::vector<int64_t> rows = shapeOfScores(tensor);
    if (rows.empty())
      return;
    int64_t classes = rows.back();
    rows.pop_back();
    for (figures.rows = 0; figures.rows * classes < std::ssize(expected); ++figures.rows) {
      auto firstOf = [&](std::span<const Number> scores) {
        scores = scores.subspan(figures.rows * classes, classes);
        return std::ranges::max_element(scores) - scores.begin();
      };
      int64_t wanted = firstOf(expected), got = firstOf(actual);
      figures.agreeingRows += wanted == got;
      figures.decisions += decides;
      if (decides && wanted != got)
        flip(figures.rows, rows, wanted, got);
    }
  }
};

std::span<const float> viewFloats(const Tensor &tensor) {
  return {reinterpret_cast<const float *>(tensor.data.data()), static_cast<size_t>(tensor.size())};
}

OutputFigures compare(const Tensor &expected, const Tensor &actual, size_t sample,
                      const Gates &gates) {
  stickle_type type = expected.type->code;
  OutputFigures figures{.name = expected.name,
                        .holdsLabels =
                            type == STICKLE_BOOL || type == STICKLE_INT32 || type == STICKLE_INT64};
  if (expected.shape != actual.shape) {
    figures.changesShape = true;
    figures.relativeError = figures.absoluteError = INFINITY;
    figures.cosine = 0;
  } else if (type == STICKLE_FLOAT32) {
    Comparison<float>{expected, viewFloats(expected), viewFloats(actual), sample, figures}.run(
        gates);
  } else {
    Comparison<double>{expected, toNumbers(expected), toNumbers(actual), sample, figures}.run(
        gates);
  }
  return figures;
}

void merge(OutputFigures &all, const OutputFigures &more) {
  all.relativeError = std::max(all.relativeError, more.relativeError);
  all.absoluteError = std::max(all.absoluteError, more.absoluteError);
  all.cosine = std::min(all.cosine, more.cosine);
  all.misplaced += more.misplaced;
  all.changesShape |= more.changesShape;
  all.rows += more.rows;
  all.agreeingRows += more.agreeingRows;
  all.decisions += more.decisions;
  all.flips += more.flips;
  for (const Flip &flip : more.listedFlips)
    if (all.listedFlips.size() < OutputFigures::kMaxListedFlips)
      all.listedFlips.push_back(flip);
}

/// The limits on one output's errors.
Movement limitsOf(const OutputFigures &output, const Gates &gates) {
  Movement excused =
      gates.excused.contains(output.name) ? gates.excused.at(output.name) : Movement();
  return {std::max(gates.maxRelativeError, excused.relativeError),
          std::max(gates.maxAbsoluteError.value_or(INFINITY), excused.absoluteError)};
}

/// Empty if the output is within the limits on its error.
std::string findExcess(const OutputFigures &output, const Gates &gates) {
  if (output.changesShape)
    return "has another shape than expected";
  if (output.misplaced)
    return concat("has ", counted(output.misplaced, "element"),
                  " that only one of the two builds makes NaN or infinite");
  // How far apart two labels are means nothing to one who counts the labels that change.
  if (output.holdsLabels && gates.maxFlips)
    return "";
  Movement limits = limitsOf(output, gates);
  if (output.relativeError > limits.relativeError)
    return concat("has a relative error of ", spellError(output.relativeError), ", above ",
                  limits.relativeError);
  if (output.absoluteError > limits.absoluteError)
    return concat("has an absolute error of ", spellError(output.absoluteError), ", above ",
                  limits.absoluteError);
  return "";
}

/// The relative error always counts, since it stands in for flips, which come in steps.
double damageOf(const OutputFigures &output, const Gates &gates) {
  constexpr double kMinLimit = 1e-7;
  Movement limits = limitsOf(output, gates);
  double damage = output.relativeError / std::clamp(limits.relativeError, kMinLimit, 1.);
  if (gates.maxAbsoluteError && output.absoluteError > 0)
    damage = std::max(damage, output.absoluteError / (limits.absoluteError + kMinLimit));
  return std::min(damage, kMaxDamage);
}

void applyGates(Outcome &outcome, const Gates &gates) {
  int64_t flips = 0, decisions = 0;
  for (OutputFigures &output : outcome.outputs) {
    std::string excess = findExcess(output, gates);
    output.passed = excess.empty();
    if (!output.passed)
      outcome.failures.push_back(concat("output '", output.name, "' ", excess));
    outcome.damage = std::hypot(outcome.damage, damageOf(output, gates));
    flips += output.flips;
    decisions += output.decisions;
  }
  int64_t excusedFlips = 0;
  for (const auto &[name, excused] : gates.excused)
    excusedFlips += excused.flips;
  if (flips <= std::max(gates.maxFlips.value_or(flips), excusedFlips))
    return;
  outcome.failures.push_back(concat(flips, " of ", counted(decisions, "decision"),
                                    flips == 1 ? " flips" : " flip", ", above ", *gates.maxFlips));
  for (OutputFigures &output : outcome.outputs)
    output.passed &= output.flips == 0;
}

/// The runtime goes on to guess at the cause of a range violation, which the report knows.
std::string_view abridge(std::string_view message) {
  constexpr std::string_view kViolation = "range violation on the accelerator";
  size_t start = message.rfind(kViolation);
  return start == message.npos ? message : message.substr(0, start + kViolation.size());
}

/// Has no gates applied.
Outcome compareSample(const Runner &run, const Sample &sample, const Gates &gates) {
  std::vector<Tensor> inputs = sample.inputs.load(), actual;
  try {
    actual = run(inputs);
  } catch (const Failure &failure) {
    return {.stop = toValidUtf8(failure.what()),
            .failures = {concat("the run on ", sample.name, " stops at ", abridge(failure.what()))},
            .damage = kMaxDamage};
  }
  Outcome outcome;
  for (const Tensor &expected : sample.expected.load())
    outcome.outputs.push_back(
        compare(expected, actual[outcome.outputs.size()], sample.position, gates));
  return outcome;
}

} // namespace

double Outcome::largestRelativeError() const {
  double largest = 0;
  for (const OutputFigures &output : outputs)
    largest = std::max(largest, output.relativeError);
  return largest;
}

Outcome judge(const Runner &run, Samples samples, const Gates &gates) {
  Outcome all;
  std::tuple<bool, bool, double> worst{false, false, -1};
  for (const Sample &sample : samples) {
    Outcome one = compareSample(run, sample, gates);
    if (one.stop && !all.stop) {
      all.stop = one.stop;
      all.failures = one.failures;
      all.damage = one.damage;
    }
    if (all.outputs.empty())
      all.outputs = one.outputs;
    else
      for (size_t index = 0; index < one.outputs.size(); ++index)
        merge(all.outputs[index], one.outputs[index]);

    applyGates(one, gates);
    if (std::tuple rank(one.stop.has_value(), !one.passed(), one.damage); rank > worst) {
      worst = rank;
      all.worstSample = sample.position;
    }
  }
  applyGates(all, gates);
  return all;
}

Outcome judge(const Session &model, Samples samples, const Gates &gates) {
  auto run = [&](const std::vector<Tensor> &inputs) { return model.run(inputs); };
  return judge(run, samples, gates);
}

Outcome rejudge(Outcome outcome, const Gates &gates) {
  // A failed call comes first, and fails under any gates.
  outcome.failures.resize(outcome.stop ? 1 : 0);
  outcome.damage = outcome.stop ? kMaxDamage : 0;
  applyGates(outcome, gates);
  return outcome;
}

} // namespace stickle::check
