// The steps that the attention operators share. Heads are [batch, heads, sequence, size].
#pragma once

#include "dialect/nn/attention/Ops.h"
#include "import/onnx/Node.h"

namespace stickle::onnx {

/// From [batch, sequence, heads × size], and back.
Tensor splitHeads(const Tensor &packed, const Size &heads);
Tensor mergeHeads(const Tensor &heads);
/// The keys or values of earlier calls, unless `past` is null, followed by the new ones.
Tensor afterPast(const Tensor &past, const Tensor &fresh);

/// An nn.attention while an operator describes it.
class Attention {
public:
  /// The keys and values may have fewer heads than the queries. Without a scale, it is
  /// 1 / sqrt(size).
  Attention(const Tensor &queries, const Tensor &keys, const Tensor &values,
            std::optional<double> scale);

  /// Of the scores: [batch, heads, queries, keys].
  Shape shape() const { return join({queries.dims(0, 3), {keys.dim(2)}}); }
  /// Adds numbers to the scores, or -inf where bools are false.
  void add(const Tensor &bias);
  /// The same, for a bias that has a column for each key unless it has the fixed size 1.
  void addToEachKey(const Tensor &bias, StringRef name);

  /// [batch, queries, heads, size]
  Tensor output() const;
  /// For the operators that also give these. A key outside a query's span scores `outside`.
  Tensor scores(double outside = -HUGE_VAL) const;
  Tensor weights() const;

  /// What the scores are computed in.
  DType dtype;
  /// Unless it is 0, squeezes the scaled products into (-softcap, softcap).
  double softcap = 0;
  /// As nn.attention takes them. Each may be null.
  Tensor begins, ends, sinks;
  nn::Zeroed zeroed = nn::Zeroed::None;

private:
  Tensor build(const Shape &shape, function_ref<Value(nn::AttentionOp)> pick) const;

  Tensor queries, keys, values;
  std::optional<double> scale;
  Tensors biases;
};

/// Rotates pairs of a head's first elements. The tables broadcast to [batch, heads, sequence,
/// pairs].
Tensor rotate(const Tensor &heads, const Tensor &cosines, const Tensor &sines, bool interleaved);

/// The `scale` attribute, where 0 stands for the default too.
std::optional<double> scaleOf(Node &node);

} // namespace stickle::onnx
