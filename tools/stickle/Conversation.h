// The calls with which `stickle bench` drives a model that has state: a prompt, and then one token
// at a time. For a recurrent model, a token is a step of time.
#pragma once

#include "Commands.h"
#include "lib/session/Session.h"

#include <set>

namespace stickle::cli {

bool hasState(const session::Session &model);

class Conversation {
public:
  Conversation(const session::Session &model, const Arguments &arguments);

  /// The whole prompt, unless the model takes only a token at a time.
  int64_t tokensPerPrefill() const { return tokenAxis.empty() ? 1 : promptTokens; }
  /// The inputs of a call that adds `count` tokens to `past` earlier ones.
  std::vector<tensorio::Tensor> makeInputs(int64_t past, int64_t count) const;

  const int64_t promptTokens, totalTokens;

private:
  tensorio::Declared declared;
  std::set<std::string> stateAxes;
  /// The last dynamic axis of the first input of data that is neither a state's nor in `--size`.
  std::string tokenAxis;
  /// Each has the sizes that stay the same from call to call.
  std::vector<tensorio::Tensor> examples;
};

} // namespace stickle::cli
