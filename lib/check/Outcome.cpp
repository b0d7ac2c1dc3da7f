#include "lib/check/Outcome.h"

#include "lib/check/Bisect.h"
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

/// One output of one sample, over the calls so far.
struct Tally {
  OutputFigures figures;
  Distance<> distance;
};

/// Compares one output of one call.
template <typename Number> struct Comparison {
  const Tensor &tensor;
  std::span<const Number> expected, actual;
  const Sample &sample;
  int64_t firstRow;
  Tally &tally;
  OutputFigures &figures = tally.figures;

  void run(const Gates &gates) {
    tally.distance.add(expected, actual);
    if (auto threshold = gates.thresholds.find(tensor.name); threshold != gates.thresholds.end())
      decideEach([&](Number score) { return score >= static_cast<Number>(threshold->second); });
    else if (figures.holdsLabels)
      decideEach(std::identity());
    if (!gates.hiddenStates.contains(tensor.name))
      rankClasses(/*decides=*/gates.thresholds.empty());
  }

  void flip(int64_t position, const std::vector<int64_t> &shape, double from, double to) {
    if (std::cmp_greater_equal(figures.flips++, OutputFigures::kMaxListedFlips))
      return;
    std::vector<int64_t> index = delinearize(position, shape);
    if (std::optional<size_t> axis = sample.rows.findAxisOf(tensor); axis && *axis < index.size())
      index[*axis] += firstRow;
    figures.listedFlips.push_back({sample.position,
                                   sample.rows.calls > 1 ? std::optional(firstRow) : std::nullopt,
                                   std::move(index), from, to});
  }

  template <typename Decision> void decideEach(Decision decide) {
    figures.decisions += std::ssize(expected);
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
    for (int64_t row = 0; row * classes < std::ssize(expected); ++row, ++figures.rows) {
      auto firstOf = [&](std::span<const Number> scores) {
        scores = scores.subspan(row * classes, classes);
        return std::ranges::max_element(scores) - scores.begin();
      };
      int64_t wanted = firstOf(expected), got = firstOf(actual);
      figures.agreeingRows += wanted == got;
      figures.decisions += decides;
      if (decides && wanted != got)
        flip(row, rows, wanted, got);
    }
  }
};

std::span<const float> viewFloats(const Tensor &tensor) {
  return {reinterpret_cast<const float *>(tensor.data.data()), static_cast<size_t>(tensor.size())};
}

/// Each string's place among all that either tensor has, in order, counting from 1.
std::array<std::vector<double>, 2> numberStrings(const Tensor &expected, const Tensor &actual) {
  std::map<std::string_view, double> places;
  for (const Tensor *strings : {&expected, &actual})
    for (int64_t index = 0; index < strings->size(); ++index)
      places.try_emplace(strings->stringAt(index));
  for (double next = 1; auto &[text, place] : places)
    place = next++;
  std::array<std::vector<double>, 2> numbers;
  for (int64_t index = 0; index < expected.size(); ++index) {
    numbers[0].push_back(places[expected.stringAt(index)]);
    numbers[1].push_back(places[actual.stringAt(index)]);
  }
  return numbers;
}

void compare(const Tensor &expected, const Tensor &actual, const Sample &sample, int64_t firstRow,
             const Gates &gates, Tally &tally) {
  stickle_type type = expected.type->code;
  tally.figures.name = expected.name;
  tally.figures.holdsLabels = type == STICKLE_BOOL || type == STICKLE_INT32 ||
                              type == STICKLE_INT64 || expected.holdsStrings();
  auto run = [&]<typename Number>(std::span<const Number> before, std::span<const Number> after) {
    Comparison<Number>{expected, before, after, sample, firstRow, tally}.run(gates);
  };
  if (expected.shape != actual.shape) {
    tally.figures.changesShape = true;
  } else if (type == STICKLE_FLOAT32) {
    run(viewFloats(expected), viewFloats(actual));
  } else {
    const auto [before, after] = expected.holdsStrings()
                                     ? numberStrings(expected, actual)
                                     : std::array{toNumbers(expected), toNumbers(actual)};
    run(std::span(before), std::span(after));
  }
}

OutputFigures conclude(Tally tally) {
  auto &[figures, distance] = tally;
  figures.relativeError = figures.changesShape ? INFINITY : distance.relativeError();
  figures.absoluteError = figures.changesShape ? INFINITY : distance.absoluteError();
  figures.cosine = figures.changesShape ? 0 : distance.cosine();
  figures.misplaced = distance.misplaced;
  return std::move(figures);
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

constexpr std::string_view kViolation = "range violation on the accelerator";

bool isViolation(std::string_view message) { return message.find(kViolation) != message.npos; }

std::string describeStop(const Stop &stop, const Sample &sample) {
  std::string sentence =
      concat("the run on ", stop.row ? sample.describeRows(*stop.row, stop.rowCount) : sample.name,
             " stops at ");
  // The runtime goes on to guess at the cause of a range violation, which the report knows.
  bool violates = isViolation(stop.message);
  sentence += stop.message.substr(0, violates ? stop.message.rfind(kViolation) + kViolation.size()
                                              : stop.message.npos);
  if (stop.laterCalls)
    sentence += concat(", and ", counted(stop.laterCalls, "later call"), " failed too");
  return sentence + (violates ? "; with --nnpa-fallback, the CPU would repeat such a call" : "");
}

/// Has no gates applied, and no sentence for its stop.
Outcome compareSample(const Runner &run, const Sample &sample, const Gates &gates) {
  Outcome outcome;
  std::vector<Tally> tallies;
  sample.forEachCall([&](const Call &call) {
    std::vector<Tensor> actual;
    try {
      actual = run(sample, call.inputs);
    } catch (const Failure &failure) {
      if (outcome.stop)
        ++outcome.stop->laterCalls;
      else
        outcome.stop = {toValidUtf8(failure.what()), sample.position,
                        sample.rows.calls > 1 ? std::optional(call.firstRow) : std::nullopt,
                        sample.rows.perCall};
      outcome.damage = kMaxDamage;
      return;
    }
    tallies.resize(actual.size());
    for (size_t index = 0; index < actual.size(); ++index)
      compare(call.expected[index], actual[index], sample, call.firstRow, gates, tallies[index]);
  });
  for (Tally &tally : tallies)
    outcome.outputs.push_back(conclude(std::move(tally)));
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
  const Sample *stopped = nullptr;
  std::tuple<bool, bool, double> worst{false, false, -1};
  for (const Sample &sample : samples) {
    Outcome one = compareSample(run, sample, gates);
    if (one.stop && all.stop) {
      all.stop->laterCalls += 1 + one.stop->laterCalls;
    } else if (one.stop) {
      all.stop = one.stop;
      all.damage = one.damage;
      stopped = &sample;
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
  if (stopped)
    all.failures = {describeStop(*all.stop, *stopped)};
  applyGates(all, gates);
  return all;
}

Outcome judge(const Session &model, Samples samples, const Gates &gates) {
  auto run = [&](const Sample &, const std::vector<Tensor> &inputs) { return model.run(inputs); };
  return judge(run, samples, gates);
}

/// Each trial fills the batch with some of its rows, since a smaller one might take another
/// variant.
void findViolatingRow(Outcome &outcome, const Session &model, Samples samples) {
  if (!outcome.stop || !isViolation(outcome.stop->message) || outcome.stop->rowCount == 1)
    return;
  Stop &stop = *outcome.stop;
  const Sample &sample = samples[stop.sample];
  std::vector<Tensor> inputs = sample.loadInputs();
  auto findViolation = [&](int64_t first, int64_t end) -> std::optional<std::string> {
    try {
      model.run(sample.rows.take(inputs, first, end));
    } catch (const Failure &failure) {
      if (isViolation(failure.what()))
        return toValidUtf8(failure.what());
    }
    return std::nullopt;
  };
  int64_t first = stop.row.value_or(0);
  int64_t row = first + bisect(stop.rowCount - 1, [&](int64_t last) {
                  return findViolation(first, first + last + 1).has_value();
                });
  if (std::optional<std::string> message = findViolation(row, row + 1)) {
    stop = {*message, stop.sample, row, 1, stop.laterCalls};
    outcome.failures.front() = describeStop(stop, sample);
  }
}

Outcome rejudge(Outcome outcome, const Gates &gates) {
  // A failed call comes first, and fails under any gates.
  outcome.failures.resize(outcome.stop ? 1 : 0);
  outcome.damage = outcome.stop ? kMaxDamage : 0;
  applyGates(outcome, gates);
  return outcome;
}

} // namespace stickle::check
