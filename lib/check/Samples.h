// The user's samples, with what the reference build makes of them. They wait in files, so that
// memory holds one at a time however many there are.
#pragma once

#include "lib/session/Session.h"

namespace stickle::check {

using session::Session;
using tensorio::Tensor;

class StoredTensors {
public:
  StoredTensors(std::vector<Tensor> tensors, std::string path);
  std::vector<Tensor> load() const;

  /// The tensors without their data.
  std::vector<Tensor> outlines;

private:
  std::string path;
};

/// The inputs of one call.
struct Sample {
  size_t position;
  /// Its files, as the user wrote them.
  std::string name;
  StoredTensors inputs, expected;
};

using Samples = std::span<const Sample>;

/// Runs `reference` on each sample that the values of `--input` make, and stores both in `folder`.
std::vector<Sample> readSamples(const Session &reference, const std::vector<std::string> &sources,
                                const std::string &folder);

} // namespace stickle::check
