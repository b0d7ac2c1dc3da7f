// The cache of GroupQueryAttention, which holds sequences of different lengths.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx::gqa {

/// GroupQueryAttention's inputs. What belongs to the values follows what belongs to the keys.
enum Input : uint8_t {
  kPastKeys = 3,
  kLastPositions = 5,
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kBias,
  kSinks,
  kKeyScale,
  kQueryNorm = 14,
  kQueryLengths = 16,
};

/// Where a call stands in each sequence of the batch. The tensors are [batch, 1, 1, 1].
struct Progress {
  Progress(Node &node, const Size &batch);

  /// The position of the first of `count` new tokens. A first prompt may be padded at its end, and
  /// so be longer than the sequence that it holds.
  Tensor start(const Size &count) const;
  /// The position of each, along axis 2. Padding repeats the last one.
  Tensor positions(const Size &count) const;

  Size longest;
  /// The tokens after this call, and how many of them are new, if the node says so.
  Tensor total, added;
};

/// The keys and values that a call attends to, and those that it hands on.
struct Caches {
  Caches(Node &node, const Tensors &heads, const Progress &progress, int64_t window);

  Tensors entries, present;
  /// How many tokens of each sequence come before the first entry. Null if none do.
  Tensor dropped;
};

} // namespace stickle::onnx::gqa
