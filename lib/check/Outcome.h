// Compares a build's outputs with the reference build's, and holds them against the user's gates.
#pragma once

#include "lib/check/Options.h"
#include "lib/check/Samples.h"

namespace stickle::check {

/// A decision that changes.
struct Flip {
  size_t sample;
  /// If the sample takes several calls: the first row of this one. `index` counts the earlier rows.
  std::optional<int64_t> row;
  std::vector<int64_t> index;
  /// Scores under a threshold, and otherwise labels or classes.
  double expected, actual;
};

/// Errors and the cosine are those of the worst sample, and counts are of all samples.
struct OutputFigures {
  static constexpr size_t kMaxListedFlips = 1000;

  std::string name;
  bool holdsLabels = false, passed = true;
  double relativeError = 0, absoluteError = 0, cosine = 1;
  /// Elements that are NaN or infinite in one build alone.
  int64_t misplaced = 0;
  bool changesShape = false;
  /// Rows of class scores, and those in which both builds rank the same class first.
  int64_t rows = 0, agreeingRows = 0;
  int64_t decisions = 0, flips = 0;
  std::vector<Flip> listedFlips;
};

/// A call that failed.
struct Stop {
  std::string message;
  size_t sample;
  /// The rows at fault, as far as they are known: the first, and how many there are.
  std::optional<int64_t> row;
  int64_t rowCount = 1;
  /// How many later calls failed too.
  int64_t laterCalls = 0;
};

struct Outcome {
  /// Empty if no call finished.
  std::vector<OutputFigures> outputs;
  /// The first call that failed.
  std::optional<Stop> stop;
  /// A sentence for each gate that does not hold.
  std::vector<std::string> failures;
  /// All errors in one finite number, which is about 1 at the gates. For ranking placements.
  double damage = 0;
  size_t worstSample = 0;

  bool passed() const { return failures.empty(); }
  double largestRelativeError() const;
};

/// Gives the outputs for the inputs of one of a sample's calls, or throws a Failure.
using Runner = std::function<std::vector<Tensor>(const Sample &, const std::vector<Tensor> &)>;

Outcome judge(const Runner &run, Samples samples, const Gates &gates);
Outcome judge(const Session &model, Samples samples, const Gates &gates);
/// If a call of many rows had a range violation, finds the first row that has one by itself.
void findViolatingRow(Outcome &outcome, const Session &model, Samples samples);
/// The same figures, held against other limits.
Outcome rejudge(Outcome outcome, const Gates &gates);

} // namespace stickle::check
