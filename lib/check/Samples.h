// The user's samples, with what the reference build makes of them. They wait in files, so that
// memory holds one at a time however many there are.
#pragma once

#include "lib/check/Options.h"
#include "lib/check/Rows.h"
#include "lib/session/Session.h"

namespace stickle::check {

using session::Session;

struct Call {
  /// In its sample.
  int64_t firstRow;
  const std::vector<Tensor> &inputs, &expected;
};

/// The inputs of one call or, if they have more rows than the model's batch, of several.
struct Sample {
  /// With all their rows.
  std::vector<Tensor> loadInputs() const;
  void forEachCall(const std::function<void(const Call &)> &visit) const;
  /// "row 3 of a.npz", "rows 8 to 15 of a.npz"
  std::string describeRows(int64_t first, int64_t count) const;

  /// Its place among all samples, and their number.
  size_t position, total;
  /// Its files, as the user wrote them.
  std::string name;
  Rows rows;
  /// Holds the inputs, and then the reference's outputs for each call.
  std::string path;
  /// Hears of each call.
  const Listener &listener;
};

using Samples = std::span<const Sample>;

int64_t countCalls(Samples samples);

/// Runs `reference` on each sample that the values of `--input` make, and stores both in `folder`.
std::vector<Sample> readSamples(const Session &reference, const std::vector<std::string> &sources,
                                const std::string &folder, const Listener &listener);

} // namespace stickle::check
