// Implements stickle.h on the descriptor that each model library exports.
#include "runtime/loader/Model.h"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <malloc.h>

using namespace stickle::loader;
using namespace stickle::runtime;

namespace {

constexpr char kIncompleteCall[] = "stickle_run needs a model, its inputs and its outputs";

thread_local char lastError[2 * kMessageBytes];

stickle_status failToLoad(stickle_status status, const char *path, const char *reason) {
  snprintf(lastError, sizeof lastError, "cannot load '%s': %s", path, reason);
  return status;
}

std::string locateSimulator() {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&locateSimulator), &self);
  return std::filesystem::path(self.dli_fname).replace_filename("libzdnn-sim.so");
}

const Descriptor *findDescriptor(const Library &library) {
  const auto *descriptor = static_cast<const Descriptor *>(dlsym(library.get(), kDescriptorSymbol));
  if (!descriptor)
    throw LoadError{kNoModel};
  if (descriptor->version > kDescriptorVersion)
    throw LoadError{"its format has version " + std::to_string(descriptor->version) +
                    ", but this runtime reads up to version " + std::to_string(kDescriptorVersion) +
                    "; upgrade Stickle"};
  if (descriptor->version < 1 || descriptor->size < kMinDescriptorBytes)
    throw LoadError{kDamaged};
  return descriptor;
}

std::unique_ptr<stickle_model> load(const char *path, const stickle_load_options *given) {
  stickle_load_options options{};
  if (given && given->size < kMinOptionsBytes)
    throw LoadError{"the options' size must be sizeof(stickle_load_options)", STICKLE_ERROR_INPUT};
  if (given)
    memcpy(&options, given, std::min<size_t>(given->size, sizeof options));
  options.size = sizeof options;
  std::string simulator = options.simulator ? options.simulator : locateSimulator();
  options.simulator = simulator.c_str();

  auto model = std::make_unique<stickle_model>(openLibrary(path));
  model->descriptor = findDescriptor(model->library);
  char message[kMessageBytes];
  if (stickle_status status = model->descriptor->open(&options, &model->instance, message))
    throw LoadError{message, status};
  return model;
}

} // namespace

namespace stickle::loader {

stickle_status fail(stickle_status status, const char *message) {
  snprintf(lastError, sizeof lastError, "%s", message);
  return status;
}

stickle_status run(stickle_model &model, State *states, const stickle_tensor *inputs,
                   int64_t inputCount, stickle_tensor *outputs, int64_t outputCount,
                   stickle_run_details *details) {
  if ((!inputs && inputCount) || (!outputs && outputCount))
    return fail(STICKLE_ERROR_INPUT, kIncompleteCall);
  if (details && details->size < kMinDetailsBytes)
    return fail(STICKLE_ERROR_INPUT, "the details' size must be sizeof(stickle_run_details)");
  if (hasRemedyField(details))
    details->remedy = nullptr;
  char message[kMessageBytes];
  stickle_status status =
      states ? model.descriptor->advance(model.instance, states, inputs, inputCount, outputs,
                                         outputCount, details, message)
             : model.descriptor->run(model.instance, inputs, inputCount, outputs, outputCount,
                                     details, message);
  bool hasMessage = status != STICKLE_OK || (details && details->fell_back);
  return hasMessage ? fail(status, message) : status;
}

} // namespace stickle::loader

stickle_status stickle_load(const char *path, const stickle_load_options *options,
                            stickle_model **out_model) {
  if (!path || !out_model)
    return fail(STICKLE_ERROR_INPUT, "stickle_load needs a path and a place for the model");
  *out_model = nullptr;
  try {
    *out_model = load(path, options).release();
    return STICKLE_OK;
  } catch (const LoadError &error) {
    return failToLoad(error.status, path, error.message.c_str());
  } catch (const std::filesystem::filesystem_error &error) {
    return failToLoad(STICKLE_ERROR_LIBRARY, path, error.what());
  } catch (const std::bad_alloc &) {
    return failToLoad(STICKLE_ERROR_MEMORY, path, "out of memory");
  }
}

const stickle_model_info *stickle_describe(const stickle_model *model) {
  return model ? model->descriptor->info : nullptr;
}

stickle_status stickle_run(stickle_model *model, const stickle_tensor *inputs, int64_t input_count,
                           stickle_tensor *outputs, int64_t output_count,
                           stickle_run_details *details) {
  if (!model)
    return fail(STICKLE_ERROR_INPUT, kIncompleteCall);
  return run(*model, nullptr, inputs, input_count, outputs, output_count, details);
}

void stickle_trim(stickle_model *model) {
  if (!model || !canTrim(*model->descriptor))
    return;
  model->descriptor->trim(model->instance);
  // Otherwise glibc would keep freed blocks of up to 32 MB.
  malloc_trim(0);
}

void stickle_release(stickle_model *model) {
  if (model)
    model->descriptor->close(model->instance);
  delete model;
}

const char *stickle_last_error() { return lastError; }
