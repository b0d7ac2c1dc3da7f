// How the loader talks to a model library. Libraries outlive the compiler that made them, so this
// layout is permanent: new fields go at the end, where `size` reveals them, and `version` rises
// only for a change that an older loader would misread.
//
// Either side may be the older. So the structs of stickle.h that have a `size` grow in the same
// way, and whoever uses a field that version 1 lacks checks `size` first. The others never change.
#pragma once

#include "State.h"

namespace stickle::runtime {

inline constexpr char kDescriptorSymbol[] = "stickleDescriptor";
inline constexpr int64_t kDescriptorVersion = 1;

/// Holds the model's JSON, where `stickle inspect` finds it without loading the library.
inline constexpr char kDescriptionSection[] = ".stickle.json";

/// The size of each `message` buffer, into which a failing function writes a C string.
inline constexpr int64_t kMessageBytes = 1024;

/// One load of a library, with its own threads and memory.
class Instance;

struct Descriptor {
  int64_t version;
  int64_t size;
  const stickle_model_info *info;
  stickle_status (*open)(const stickle_load_options *options, Instance **instance, char *message);
  stickle_status (*run)(Instance *instance, const stickle_tensor *inputs, int64_t inputCount,
                        stickle_tensor *outputs, int64_t outputCount, stickle_run_details *details,
                        char *message);
  void (*close)(Instance *instance);

  // Release 0.1.0 ends here. To its loader, as to `run`, each call starts from a new session.

  const StateInfo *state;
  /// As `run`, from `states`, which it advances if it succeeds and otherwise leaves as they are.
  stickle_status (*advance)(Instance *instance, State *states, const stickle_tensor *inputs,
                            int64_t inputCount, stickle_tensor *outputs, int64_t outputCount,
                            stickle_run_details *details, char *message);
  void (*trim)(Instance *instance);
};

/// The sizes in version 1, which are the least that anyone passes.
inline constexpr int64_t kMinDescriptorBytes = 48, kMinOptionsBytes = 32, kMinDetailsBytes = 40;
static_assert(sizeof(stickle_tensor) == 160 && sizeof(stickle_tensor_info) == 40 &&
              sizeof(stickle_model_info) == 40 && sizeof(stickle_step) == 32);

inline bool hasState(const Descriptor &descriptor) {
  constexpr int64_t kBytesWithState = 64;
  return descriptor.size >= kBytesWithState && descriptor.state->count > 0;
}

inline bool hasRemedyField(const stickle_run_details *details) {
  return details && details->size >= kMinDetailsBytes + int64_t{sizeof details->remedy};
}

inline bool hasStopFields(const stickle_run_details *details) {
  constexpr int64_t kBytesWithStop = 64;
  return details && details->size >= kBytesWithStop;
}

inline bool canTrim(const Descriptor &descriptor) {
  constexpr int64_t kBytesWithTrim = 72;
  return descriptor.size >= kBytesWithTrim;
}

} // namespace stickle::runtime
