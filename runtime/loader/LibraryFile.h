// Opens a model library, having first made sure that the dynamic loader can be trusted with it.
#pragma once

#include "runtime/include/stickle.h"

#include <memory>
#include <string>

namespace stickle::loader {

struct LoadError {
  std::string message;
  stickle_status status = STICKLE_ERROR_LIBRARY;
};

inline constexpr char kNoModel[] = "it is a library, but not a model compiled by Stickle";
inline constexpr char kDamaged[] = "the file is truncated or damaged";

using Library = std::unique_ptr<void, int (*)(void *)>;

/// Opens the file that is at `path` now, even if an earlier one from that path is still loaded.
/// Throws LoadError.
Library openLibrary(const char *path);

} // namespace stickle::loader
