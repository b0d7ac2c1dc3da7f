// stickle_load: the one function of stickle.h that needs the C++ library.
#include "runtime/loader/Model.h"

#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>

using namespace stickle::loader;
using namespace stickle::runtime;

namespace {

stickle_status failToLoad(stickle_status status, const char *path, const char *reason) {
  char message[2 * kMessageBytes];
  snprintf(message, sizeof message, "cannot load '%s': %s", path, reason);
  return fail(status, message);
}

std::string locateSimulator() {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&locateSimulator), &self);
  return std::filesystem::path(self.dli_fname).replace_filename("libzdnn-sim.so");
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
  char message[kMessageBytes];
  if (stickle_status status = start(*model, options, message))
    throw LoadError{message, status};
  return model;
}

} // namespace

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
