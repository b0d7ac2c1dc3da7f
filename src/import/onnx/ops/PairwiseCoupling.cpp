// The probabilities p are those that minimize p·Qp and add up to 1. They are improved one at a
// time. LIBSVM stops long before they converge, so its result is had only by stopping where it
// does.
#include "import/onnx/ops/PairwiseCoupling.h"

#include "import/onnx/Operators.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

constexpr int64_t kMaxSweeps = 100;
constexpr double kTolerance = 0.005;

Tensor quadraticForm(const Tensor &beats) {
  Tensor losses = sum(beats * beats, 1).squeeze(1);
  return generate(beats.shape(), [&](Scalars at) {
    Scalar product = beats.at(at) * beats.at({at[0], at[2], at[1]});
    return select(at[1] == at[2], losses.at({at[0], at[1]}), -product);
  });
}

/// The work on one row.
struct Descent {
  Scalar zero() const { return Scalar(0).to(form.dtype()); }
  Scalar total(function_ref<Scalar(X)> term) const {
    return accumulate(form.dim(1), {zero()},
                      [&](X i, const Scalars &sum) { return Scalars{sum[0] + term(i)}; })[0];
  }
  /// An element of Qp.
  Scalar slope(X i) const {
    return total([&](X j) { return form.at({row, i, j}) * chances.at({row, j}); });
  }
  void noteSlopes() const {
    forEach(form.dim(1), [&](X i) { slopes.set({row, i}, slope(i)); });
  }
  /// p·Qp, which all the slopes equal at the minimum.
  Scalar level() const {
    return total([&](X i) { return chances.at({row, i}) * slopes.at({row, i}); });
  }

  Scalar isFarFromMinimum() const {
    Scalar wanted = level(), tolerance = kTolerance / Scalar(form.dim(1)).to(form.dtype());
    return accumulate(form.dim(1), {truth(false)}, [&](X i, const Scalars &isFar) {
      return Scalars{isFar[0] || abs(slopes.at({row, i}) - wanted) >= tolerance};
    })[0];
  }

  /// Moves one probability, and scales all so that they add up to 1 again.
  void improve(X i) const {
    Scalar change = (level() - slopes.at({row, i})) / form.at({row, i, i});
    chances.set({row, i}, chances.at({row, i}) + change);
    forEach(form.dim(1), [&](X j) {
      slopes.set({row, j}, (slopes.at({row, j}) + change * form.at({row, i, j})) / (1 + change));
      chances.set({row, j}, chances.at({row, j}) / (1 + change));
    });
  }

  void run(const Buffer &isActive) const {
    isActive.set(row, truth(true));
    forEach(kMaxSweeps, [&](X) {
      when(isActive.at(row), [&] {
        noteSlopes();
        isActive.set(row, isFarFromMinimum());
        when(isActive.at(row), [&] { forEach(form.dim(1), [&](X i) { improve(i); }); });
      });
    });
  }

  const Tensor &form;
  const Buffer &chances, &slopes;
  Scalar row;
};

} // namespace

Tensor couplePairs(const Tensor &beats) {
  Tensor form = quadraticForm(beats);
  const Size &classes = beats.dim(1);
  Tensors buffers{full(beats.dims(0, 2), 1 / Scalar(classes).to(beats.dtype())),
                  empty(beats.dims(0, 2), beats.dtype()), empty(beats.dim(0), DType::Bool)};
  return sequentially(buffers, [&](Buffers &own) {
    forEachOnThreads(beats.dim(0),
                     [&](Scalars row) { Descent{form, own[0], own[1], row[0]}.run(own[2]); });
  })[0];
}

} // namespace stickle::onnx
