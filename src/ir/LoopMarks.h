// How the body of an nn.loops says what need not run in order. Each mark is a unit attribute of an
// scf.for that counts from 0 in steps of 1 and carries nothing. It promises that no iteration
// touches an element that another writes.
#pragma once

#include "Mlir.h"

namespace stickle::nn {

/// For a loop that is the whole body. Threads share its iterations.
constexpr StringLiteral kThreadsAttr = "nn.threads";
/// For a loop with no loop or branch inside. Its iterations are the lanes of vectors.
constexpr StringLiteral kLanesAttr = "nn.lanes";

} // namespace stickle::nn
