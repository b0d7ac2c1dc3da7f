// Windows and Fourier transforms. runtime/numeric has the fast transform. A very short one is a
// product with a matrix of sines and cosines instead, which is quicker still.
#include "import/NumberType.h"
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/values/RuntimeTensors.h"

#include <numbers>

namespace stickle::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr int64_t kMaxMultipliedLength = 32;

Scalar exact(X number) { return number.to(DType::Float64); }

/// a - b cos(t) + c cos(2t), over one turn.
Tensor cosineWindow(Node &node, double a, double b, double c) {
  Size size = checkedSize(node[0].item(), "the size");
  Size period = node.flag("periodic", true) ? size : size - 1;
  DType dtype = node.dtype("output_datatype", DType::Float32);
  return generate(size, [&](Scalars i) {
    Scalar angle = exact(i[0]) * kTurn / period;
    return (a - b * cos(angle) + c * cos(2 * angle)).to(dtype);
  });
}

Tensor hammingWindow(Node &node) {
  return cosineWindow(node, node.real("alpha", 0.54), node.real("beta", 0.46), 0);
}

struct Transform {
  Size length;
  bool inverse = false, oneSided = false;

  bool givesReals() const { return inverse && oneSided; }
  Size half() const { return length.floorDiv(2) + 1; }

  /// Transforms the last axis but one. The last holds a real part and perhaps an imaginary one.
  Tensor apply(const Tensor &signal) const {
    require(Scalar(length) > 0, "the length cannot be {}", length);
    const Size &parts = signal.dim(-1);
    require(Scalar(parts) == 1 || Scalar(parts) == 2, "the last axis has size {}, not 1 or 2",
            parts);
    signal.expectFloats("the signal");
    Size taken = givesReals() ? half() : length;
    Shape result{oneSided && !inverse ? half() : length, givesReals() ? 1 : 2};
    if (length.constant() && length.constant() <= kMaxMultipliedLength)
      return multiply(signal, Size::min(signal.dim(-2), taken), result);
    Shape none(signal.rank(), 0), added = none;
    added[signal.axis(-2)] = taken - signal.dim(-2);
    return callRuntime(signal.promoted().pad(none, added, 0), result);
  }

  Tensor callRuntime(const Tensor &signal, const Shape &result) const {
    using enum runtime::Fourier;
    runtime::Fourier kind =
        inverse ? (oneSided ? InverseFromHalf : Inverse) : (oneSided ? ForwardToHalf : Forward);
    Shape rows = signal.dims(0, -2);
    Result<void> transformed(join({rows, result}), signal.dtype());
    STICKLE_RUNTIME(stickleComputeFourier)
        .call(builder(), kAnyAlignment,
              {numberTypeOf(signal.value()), kind, nn::product(rows), length, signal.dim(-1),
               inverse ? length : 1, in<void>(signal), transformed});
    return transformed.tensor();
  }

  Tensor multiply(const Tensor &signal, const Size &read, const Shape &result) const {
    const Size &parts = signal.dim(-1);
    Tensor basis = generate(join({{read, parts}, result}), [&](Scalars at) {
      // Multiplying by i, or asking for the imaginary part, is a quarter turn.
      Scalar turns = exact(at[0] * at[2] % length) / length * (inverse ? 1 : -1);
      Scalar factor = cos((turns + exact(at[1] - at[3]) / 4) * kTurn);
      // The frequencies that a one-sided spectrum leaves out mirror those that it has.
      if (givesReals())
        factor = select(at[0] == 0 || 2 * at[0] == length, factor, 2 * factor);
      return (inverse ? factor / length : factor).to(signal.dtype().promoted());
    });
    return matmul(signal.sliceAxis(-2, 0, read).mergeAxes(-2, 2), basis.flattenAt(2))
        .splitAxis(-1, result);
  }
};

Tensor dft(Node &node) {
  Tensor input = node[0].expectRankAtLeast(2, "the input");
  Scalar given = node.opset < 20 ? node.integer("axis", 1) : node.scalar(2, -2).to(DType::Index);
  require(given != -1, "the last axis holds the parts of complex numbers");
  Axes axis({select(given < 0, given + 1, given)}, input.rank() - 1);
  Shape around = axis.around(input.dims(0, -1));
  Transform transform{.inverse = node.flag("inverse"), .oneSided = node.flag("onesided")};
  transform.length = checkedSize(
      node.scalar(1, transform.givesReals() ? 2 * around[1] - 2 : around[1]), "the length");
  Tensor result =
      transform.apply(input.reshape(join({around, {input.dim(-1)}})).moveAxis(1, 2)).moveAxis(2, 1);
  Scalars sizes = dimensionsOf(input);
  sizes.back() = result.dim(3);
  sizes = axis.spread(Scalar(result.dim(1)), sizes, "lengths");
  return result.to(input.dtype()).reshape(llvm::map_to_vector(sizes, std::mem_fn(&Scalar::size)));
}

Tensor stft(Node &node) {
  Tensor signal = node[0].rank() == 2 ? node[0].unsqueeze(2) : node[0].expectRank(3, "the signal");
  Size step = node[1].item().size();
  Size length = node.has(2) ? node[2].expectRank(1, "the window").count()
                            : checkedSize(node.scalar(3, signal.dim(1)), "the frame length");
  Size given = node.scalar(3, length).size();
  require(Scalar(given) == length, "the frame length is {}, but the window's is {}",
          {given, length});
  require(Scalar(step) > 0, "the step cannot be {}", step);
  require(Scalar(length) <= signal.dim(1), "a frame of {} is longer than the signal's {}",
          {length, signal.dim(1)});
  Size count = Size::max((signal.dim(1) - length).floorDiv(step) + 1, 0);
  Tensor frames = generate({signal.dim(0), count, length, signal.dim(2)}, [&](Scalars at) {
    Scalar sample = signal.at({at[0], at[1] * step + at[2], at[3]});
    return node.has(2) ? sample * node[2].at(at[2]) : sample;
  });
  return Transform{length, false, node.flag("onesided", true)}.apply(frames).to(signal.dtype());
}

Tensor melWeightMatrix(Node &node) {
  Size bands = checkedSize(node[0].item(), "the number of bins");
  Size length = checkedSize(node[1].item(), "the length");
  Scalar rate = exact(node[2].item()), low = exact(node[3].item()), high = exact(node[4].item());
  // Edges are evenly spaced in mels, which are proportional to log(1 + hertz / 700).
  Tensor edges = generate(bands + 2, [&](Scalars i) {
    Scalar hertz = (700 + low) * pow((700 + high) / (700 + low), exact(i[0]) / (bands + 2)) - 700;
    return floor((length + 1) * hertz / rate);
  });
  DType dtype = node.dtype("output_datatype", DType::Float32);
  return generate({length.floorDiv(2) + 1, bands}, [&](Scalars at) {
    Scalar bin = exact(at[0]), left = edges.at(at[1]), peak = edges.at(at[1] + 1);
    Scalar right = edges.at(at[1] + 2);
    Scalar slope = select(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
    return select(bin == peak, 1, max(slope, 0)).to(dtype);
  });
}

} // namespace

const OperatorTable kSignalOperators = {
    {"BlackmanWindow", 17, [](Node &node) { return cosineWindow(node, 0.42, 0.5, 0.08); }},
    {"DFT", 17, dft},
    {"HammingWindow", 17, [](Node &node) { return cosineWindow(node, 25.0 / 46, 21.0 / 46, 0); }},
    {"HammingWindow", 29, hammingWindow},
    {"HannWindow", 17, [](Node &node) { return cosineWindow(node, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, melWeightMatrix},
    {"STFT", 17, stft},
};

} // namespace stickle::onnx
