// Finds a tensor for each of a model's inputs, in the model's order.
#pragma once

#include "lib/support/Failure.h"
#include "lib/tensorio/Port.h"

#include <map>

namespace stickle::tensorio {

struct UnknownInput : Failure {
  UnknownInput(std::string name, const std::string &message)
      : Failure(message), name(std::move(name)) {}

  std::string name;
};

/// The arrays of an .npz file, or the one of an .npy or .pb file.
std::vector<Tensor> readTensors(const std::string &path);

/// Each of `sources` is a value of `--input`: F.npz, NAME=F.npy, F.npy for a model's only input, or
/// one of ONNX's test data sets. An ONNX tensor, F.pb, serves wherever an .npy file does.
/// `declared` holds the parts of all `ports`. An optional that is not given is empty.
std::vector<Tensor> readInputs(Declared declared, Ports ports,
                               const std::vector<std::string> &sources);

/// A dynamic size that `sizes` does not name is 1 on the first axis, and otherwise 32.
std::vector<Tensor> makeRandomInputs(Declared declared, std::map<std::string, int64_t> sizes);

} // namespace stickle::tensorio
