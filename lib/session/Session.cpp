#include "lib/session/Session.h"

#include "lib/support/Failure.h"

#include <utility>

namespace stickle::session {
namespace {

void check(stickle_status status) {
  if (status != STICKLE_OK)
    throw Failure(stickle_last_error());
}

} // namespace

Session::Session(const std::string &library, const SessionOptions &options) {
  stickle_load_options loading{sizeof loading, options.threads, options.simulate};
  stickle_model *loaded = nullptr;
  if (stickle_load(library.c_str(), &loading, &loaded) != STICKLE_OK) {
    std::string message = stickle_last_error();
    if (size_t start = message.find(library); !options.name.empty() && start != std::string::npos)
      message.replace(start, library.size(), options.name);
    throw Failure(message);
  }
  model.reset(loaded);
}

std::span<const stickle_tensor_info> Session::inputs() const {
  const stickle_model_info *info = stickle_describe(model.get());
  return {info->inputs, info->inputs + info->input_count};
}

std::span<const stickle_tensor_info> Session::outputs() const {
  const stickle_model_info *info = stickle_describe(model.get());
  return {info->outputs, info->outputs + info->output_count};
}

std::vector<Tensor> Session::run(const std::vector<Tensor> &inputs,
                                 stickle_run_details &details) const {
  std::vector<stickle_tensor> results(outputs().size());
  check(stickle_run(model.get(), viewAll(inputs).data(), std::ssize(inputs), results.data(),
                    std::ssize(results), &details));
  std::vector<Tensor> tensors;
  for (const stickle_tensor &result : results) {
    const char *data = static_cast<char *>(result.data);
    tensors.push_back({outputs()[tensors.size()].name,
                       findElementType(result.type),
                       {result.shape, result.shape + result.rank},
                       {data, data + result.bytes}});
    free(result.data);
  }
  return tensors;
}

void Session::runForTiming(std::span<const stickle_tensor> inputs,
                           std::span<stickle_tensor> outputs, stickle_run_details *details) const {
  check(stickle_run(model.get(), inputs.data(), std::ssize(inputs), outputs.data(),
                    std::ssize(outputs), details));
  for (stickle_tensor &output : outputs)
    free(std::exchange(output.data, nullptr));
}

std::vector<stickle_tensor> viewAll(const std::vector<Tensor> &tensors) {
  std::vector<stickle_tensor> views;
  views.reserve(tensors.size());
  for (const Tensor &tensor : tensors)
    views.push_back(tensor.view());
  return views;
}

} // namespace stickle::session
