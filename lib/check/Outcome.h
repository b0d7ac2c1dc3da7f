// Compares a build's outputs with the reference build's, and holds them against the user's gates.
#pragma once

#include "lib/check/Options.h"
#include "lib/check/Samples.h"

namespace stickle::check {

/// A decision that changes.
struct Flip {
  size_t sample;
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

struct Outcome {
  /// Empty if no call finished.
  std::vector<OutputFigures> outputs;
  /// The message of the first call that failed.
  std::optional<std::string> stop;
  /// A sentence for each gate that does not hold.
  std::vector<std::string> failures;
  /// All errors in one finite number, which is about 1 at the gates. For ranking placements.
  double damage = 0;
  size_t worstSample = 0;

  bool passed() const { return failures.empty(); }
  double largestRelativeError() const;
};

/// Gives the outputs for some inputs, or throws a Failure.
using Runner = std::function<std::vector<Tensor>(const std::vector<Tensor> &)>;

Outcome judge(const Runner &run, Samples samples, const Gates &gates);
Outcome judge(const Session &model, Samples samples, const Gates &gates);
/// The same figures, held against other limits.
Outcome rejudge(Outcome outcome, const Gates &gates);

} // namespace stickle::check
