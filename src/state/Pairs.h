// Reads the values of `--state`, such as 'past.*=present.*'.
#pragma once

#include "ir/Signature.h"

namespace stickle::state {

/// For the position of each paired input, that of its output.
using Pairs = std::map<unsigned, unsigned>;

/// Fails on a pattern that matches nothing, and where an output cannot be its input's next value.
FailureOr<Pairs> findPairs(Location loc, const nn::Signature &signature,
                           ArrayRef<std::string> patterns);

} // namespace stickle::state
