// The files that people mistake for a model.
#pragma once

#include "lib/support/LfsPointer.h"

#include "llvm/ADT/StringRef.h"

namespace stickle {

/// What a file that did not parse seems to be, and what to do about it. Empty if it is not known.
llvm::StringRef guessFileKind(llvm::StringRef contents);

} // namespace stickle
