// Builds an nn.attention, and the ordinary ops that compute the same.
#pragma once

#include "dialect/nn/attention/Ops.h"
#include "ir/Tensors.h"

namespace stickle::nn {

/// A unit attribute on an elementwise generic that each reader computes anew, because that is
/// cheaper than the memory for its result. The steps of a mask have it.
constexpr StringLiteral kRecomputeAttr = "nn.recompute";

/// The axes of the scores, and of each term.
enum ScoreAxis : uint8_t { kBatchAxis, kHeadAxis, kQueryAxis, kKeyAxis };

/// Up to so many queries each read the keys and values where they lie. More repay packing them.
constexpr int64_t kFewQueries = 4;

struct AttentionOperands {
  Value queries, keys, values;
  SmallVector<Value> terms;
  /// These may be null.
  Value begins, ends, sinks;
  Zeroed zeroed = Zeroed::None;
};

/// Computes in the type `number`. `score` gets a product, and an element of each term.
AttentionOp buildAttention(ImplicitLocOpBuilder &builder, const AttentionOperands &operands,
                           Type number, BodyBuilder score);

Shape shapeOfScores(AttentionOp op);
/// Reads `tensor` at these indices, but at 0 along the axes that it repeats.
AffineMap repeatingMap(Value tensor, unsigned loops, ArrayRef<AffineExpr> indices);
/// Copies the steps of a body, and gives what it makes of `arguments`.
Value applyBody(ImplicitLocOpBuilder &builder, Block &body, ValueRange arguments);

/// A key outside a query's span scores `outside`.
Value spellOutScores(ImplicitLocOpBuilder &builder, AttentionOp op, double outside);
Value spellOutWeights(ImplicitLocOpBuilder &builder, AttentionOp op);
Value spellOutResult(ImplicitLocOpBuilder &builder, AttentionOp op);

} // namespace stickle::nn
