// Room for the constants that the compiler computes, which can be several times a model's size.
#pragma once

#include "llvm/Support/Error.h"

#include <memory>

namespace stickle {

/// Ordinary memory if `bytes` is at most `mostResidentBytes`, and otherwise a temporary file of
/// which little stays in the process's memory.
llvm::Expected<std::shared_ptr<char>> allocateResults(size_t bytes, size_t mostResidentBytes);

} // namespace stickle
