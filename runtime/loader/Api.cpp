// Implements stickle.h on the descriptor that each model library exports.
#include "runtime/loader/Model.h"
#include "runtime/model/Message.h"

#include <cstdio>
#include <dlfcn.h>
#include <malloc.h>

using namespace stickle::loader;
using namespace stickle::runtime;

namespace {

constexpr char kIncompleteCall[] = "stickle_run needs a model, its inputs and its outputs";

thread_local char lastError[2 * kMessageBytes];

} // namespace

namespace stickle::loader {

stickle_status fail(stickle_status status, const char *message) {
  snprintf(lastError, sizeof lastError, "%s", message);
  return status;
}

stickle_status start(stickle_model &model, const stickle_load_options &options, char *message) {
  const Descriptor *descriptor = model.descriptor =
      static_cast<const Descriptor *>(dlsym(model.library.get(), kDescriptorSymbol));
  if (!descriptor)
    Message(message) << kNoModel;
  else if (descriptor->version > kDescriptorVersion)
    Message(message) << "its format has version " << descriptor->version
                     << ", but this runtime reads up to version " << kDescriptorVersion
                     << "; upgrade Stickle";
  else if (descriptor->version < 1 || descriptor->size < kMinDescriptorBytes)
    Message(message) << kDamaged;
  else
    return descriptor->open(&options, &model.instance, message);
  return STICKLE_ERROR_LIBRARY;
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
