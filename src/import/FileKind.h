// The files that people mistake for a model.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace stickle {

/// What a file that did not parse seems to be, and what to do about it. Empty if it is not known.
llvm::StringRef guessFileKind(llvm::StringRef contents);

/// Whether the file only stands for one that Git LFS has yet to fetch.
inline bool isLfsPointer(llvm::StringRef contents) {
  return contents.starts_with("version https://git-lfs");
}

} // namespace stickle
