// Operators that draw random numbers. Each time that one runs, it gets a serial number from the
// runtime, and each element is a hash of that number, the node's seed and the element's position.
#include "import/onnx/ops/OperatorTables.h"
#include "ir/RuntimeCall.h"
#include "runtime/Abi.h"

#include <numbers>

namespace stickle::onnx {
namespace {

/// The output of the SplitMix64 generator (Steele, Lea and Flood) after `steps` steps from `state`.
Scalar splitMix(X state, X steps) {
  auto word = [](uint64_t bits) { return Scalar(Size(int64_t(bits)), DType::UInt64); };
  Scalar z = state + (steps.to(DType::UInt64) + 1) * word(0x9e37'79b9'7f4a'7c15);
  z = (z ^ (z >> 30)) * word(0xbf58'476d'1ce4'e5b9);
  z = (z ^ (z >> 27)) * word(0x94d0'49bb'1331'11eb);
  return z ^ (z >> 31);
}

/// 64 random bits for each element.
Tensor drawBits(const Shape &shape, double seed) {
  Value serial = empty({}, DType::UInt64).value();
  STICKLE_RUNTIME(stickleCountDraw)
      .call(builder(), alignof(uint64_t), {nn::Output<uint64_t>{serial}});
  Scalar start(Size(std::bit_cast<int64_t>(seed)), DType::UInt64);
  Scalar key = splitMix(start, Tensor(serial, DType::UInt64).item());
  return generate(nn::product(shape), [&](Scalars i) { return splitMix(key, i[0]); })
      .reshape(shape);
}

/// A float32 strictly between 0 and 1, from the lowest 23 bits.
Scalar toFraction(X bits) {
  return ((bits & 0x7f'ffff).to(DType::Int32).to(DType::Float32) + 0.5) * 0x1p-23;
}

Tensor drawFractions(const Shape &shape, double seed) {
  return map(drawBits(shape, seed), toFraction);
}

Tensor uniform(Node &node, const Shape &shape, DType dtype) {
  double low = node.real("low", 0), high = node.real("high", 1);
  return (drawFractions(shape, node.real("seed", 0)) * (high - low) + low).to(dtype);
}

/// By the transform of Box and Muller.
Tensor normal(Node &node, const Shape &shape, DType dtype) {
  double mean = node.real("mean", 0), scale = node.real("scale", 1);
  return map(drawBits(shape, node.real("seed", 0)), [&](X bits) {
    Scalar radius = sqrt(-2 * log(toFraction(bits >> 32)));
    return (radius * cos(2 * std::numbers::pi * toFraction(bits)) * scale + mean).to(dtype);
  });
}

using Distribution = Tensor (*)(Node &, const Shape &, DType);

template <Distribution draw> Tensor ofGivenShape(Node &node) {
  Shape shape = toShape(node.integers("shape"));
  expectPossibleShape(shape);
  return draw(node, shape, node.dtype("dtype", DType::Float32));
}

template <Distribution draw> Tensor likeInput(Node &node) {
  return draw(node, node[0].shape(), node.dtype("dtype", node[0].dtype()));
}

Tensor bernoulli(Node &node, const Shape &shape, DType dtype) {
  return map(drawFractions(shape, node.real("seed", 0)), node[0], std::less()).to(dtype);
}

/// With Gumbel's noise added to the logits, each class is the greatest with its own probability.
Tensor multinomial(Node &node) {
  Tensor logits = node[0].expectRank(2, "the input");
  require(Scalar(logits.dim(1)) > 0, "there are no classes");
  Shape shape{logits.dim(0), node.positive("sample_size", 1), logits.dim(1)};
  Tensor noisy = map(logits.unsqueeze(1), drawFractions(shape, node.real("seed", 0)),
                     [](X logit, X fraction) { return logit - log(-log(fraction)); });
  return findExtreme(noisy, 2, {}).squeeze(2).to(node.dtype("dtype", DType::Int32));
}

Tensors dropout(Node &node) {
  node.ignore({"is_test", "ratio"});
  Tensor input = node[0];
  double seed = node.integer("seed", 0);
  Scalar ratio = select(node.scalar(2, truth(false)), node.scalar(1, 0.5), 0);
  DType mask = node.opset < 10 ? input.dtype() : DType::Bool;
  if (ratio.real() == 0)
    return {input, node.wants(1) ? full(input.shape(), Scalar(1).to(mask)) : Tensor()};
  require(ratio >= 0 && ratio < 1, "the ratio must be at least 0 and less than 1");
  Tensor kept = map(drawFractions(input.shape(), seed), [&](X x) { return x >= ratio; });
  auto thin = [&](X x, X isKept) { return select(isKept, x / (1 - ratio), 0).to(x.dtype()); };
  return {map(input, kept, thin), kept.to(mask)};
}

} // namespace

const OperatorTable kRandomOperators = {
    {"Bernoulli", 15, likeInput<bernoulli>},
    {"Dropout", 1, dropout},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, ofGivenShape<normal>},
    {"RandomNormalLike", 1, likeInput<normal>},
    {"RandomUniform", 1, ofGivenShape<uniform>},
    {"RandomUniformLike", 1, likeInput<uniform>},
};

} // namespace stickle::onnx
