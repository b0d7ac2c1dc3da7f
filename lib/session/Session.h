// Looks at a model library, or loads and runs it: the C API, with a Failure in place of each
// status.
#pragma once

#include "lib/tensorio/Port.h"

#include <memory>

namespace stickle::session {

using tensorio::Tensor;

bool isElfFile(const std::string &path);

/// The JSON in which a library describes its model. It is not loaded, so it may be for any
/// architecture. Throws a Failure for any other file.
std::string readDescription(const std::string &path);

struct SessionOptions {
  /// For each call; 0 for all cores.
  int64_t threads = 0;
  /// Whether even IBM Z runs the accelerator's part on the simulator.
  bool simulate = false;
  /// What an error calls the library, if its path would mean nothing to the user.
  std::string name;
};

using Stream = std::unique_ptr<stickle_session, decltype(&stickle_session_release)>;

class Session {
public:
  explicit Session(const std::string &library, const SessionOptions &options = {});

  /// As tensorio::readInputs does, for this model.
  std::vector<Tensor> readInputs(const std::vector<std::string> &sources) const;

  std::vector<Tensor> run(const std::vector<Tensor> &arguments,
                          stickle_run_details *details = nullptr) const;

  /// A new session of the C API, for a model with state.
  Stream startStream() const;

  /// Runs with no overhead of its own, and discards the outputs. `results` is working space.
  void runForTiming(std::span<const stickle_tensor> arguments, std::span<stickle_tensor> results,
                    stickle_run_details *details, stickle_session *stream = nullptr) const;

  /// The tensors that `run` takes and gives, where strings are one and not the library's two.
  std::vector<stickle_tensor_info> inputs, outputs;
  /// How those make up the model's own inputs and outputs.
  std::vector<tensorio::Port> inputPorts, outputPorts;
  /// The number of tensors that the library gives.
  size_t resultCount;
  const char *description;

private:
  std::unique_ptr<stickle_model, decltype(&stickle_release)> model{nullptr, stickle_release};
};

/// As a library takes them.
std::vector<stickle_tensor> viewAll(const std::vector<Tensor> &tensors);

} // namespace stickle::session
