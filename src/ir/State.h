// The tensors that a session keeps from one call to the next, as attributes of `@main`. Their
// arguments follow the caller's inputs, and their results follow the caller's outputs.
#pragma once

#include "ir/Signature.h"

namespace stickle::nn {

/// On the module: a digest of the model and its pairs, by which a saved session is known as its
/// own.
constexpr StringLiteral kStateIdentityAttr = "nn.state_identity";

/// What a size is in a new session: fixed, or that of an input in the first call.
using StartSize = std::variant<int64_t, InputAxis>;

struct State {
  /// The input that it feeds.
  Port port;
  /// The name of the output that gives its next value.
  std::string output;
  /// The result of `@main` that replaces it. Without one it is updated where it lies, and its
  /// argument tells only its sizes.
  std::optional<unsigned> result;
  SmallVector<StartSize> startShape;
};

/// The attributes of the state's argument.
DictionaryAttr toAttributes(Builder &builder, const State &state);
std::vector<State> statesOf(func::FuncOp main);

} // namespace stickle::nn
