// What the functions of the C API share.
#pragma once

#include "runtime/Descriptor.h"
#include "runtime/loader/LibraryFile.h"

struct stickle_model {
  stickle::loader::Library library;
  const stickle::runtime::Descriptor *descriptor = nullptr;
  stickle::runtime::Instance *instance = nullptr;
};

namespace stickle::loader {

/// Leaves `message` for stickle_last_error, and returns `status`.
stickle_status fail(stickle_status status, const char *message);

/// Makes a model that has only its `library` ready to run. `message` has kMessageBytes.
stickle_status start(stickle_model &model, const stickle_load_options &options, char *message);

/// stickle_run, from a session's states unless those are null.
stickle_status run(stickle_model &model, runtime::State *states, const stickle_tensor *inputs,
                   int64_t inputCount, stickle_tensor *outputs, int64_t outputCount,
                   stickle_run_details *details);

} // namespace stickle::loader
