// Loads a model library and runs it: the C API, with a Failure in place of each status.
#pragma once

#include "lib/tensorio/Tensor.h"

#include <memory>

namespace stickle::session {

using tensorio::Tensor;

struct SessionOptions {
  /// For each call; 0 for all cores.
  int64_t threads = 0;
  /// Whether even IBM Z runs the accelerator's part on the simulator.
  bool simulate = false;
  /// What an error calls the library, if its path would mean nothing to the user.
  std::string name;
};

class Session {
public:
  explicit Session(const std::string &library, const SessionOptions &options = {});

  std::span<const stickle_tensor_info> inputs() const;
  std::span<const stickle_tensor_info> outputs() const;
  const char *description() const { return stickle_describe(model.get())->json; }

  std::vector<Tensor> run(const std::vector<Tensor> &inputs, stickle_run_details &details) const;

  /// Runs with no overhead of its own, and discards the outputs. `outputs` is working space.
  void runForTiming(std::span<const stickle_tensor> inputs, std::span<stickle_tensor> outputs,
                    stickle_run_details *details = nullptr) const;

private:
  std::unique_ptr<stickle_model, decltype(&stickle_release)> model{nullptr, stickle_release};
};

std::vector<stickle_tensor> viewAll(const std::vector<Tensor> &tensors);

} // namespace stickle::session
