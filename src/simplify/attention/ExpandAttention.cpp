//   nn.attention  →  a product, the scores, a softmax and a product, as ir/Attention.cpp builds
//   them
#include "simplify/attention/Passes.h"

#include "ir/Attention.h"

namespace stickle::simplify {
namespace {

/// Whether a fixed number of queries each see all of a fixed number of keys.
bool isPlain(nn::AttentionOp op) {
  nn::Shape scores = nn::shapeOfScores(op);
  return !op.getBegins() && !op.getEnds() && !op.getSinks() &&
         scores[nn::kQueryAxis].constant() > 1 && scores[nn::kKeyAxis].constant();
}

} // namespace

LogicalResult expandAttention(ModuleOp module, bool onlyPlain) {
  module.walk([&](nn::AttentionOp op) {
    if (onlyPlain && !isPlain(op))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    op.replaceAllUsesWith(nn::reshapeLike(builder, nn::spellOutResult(builder, op), op));
    op.erase();
  });
  return success();
}

} // namespace stickle::simplify
