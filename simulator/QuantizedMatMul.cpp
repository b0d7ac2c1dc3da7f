// zdnn_quantized_matmul_op. A real x is stored as q = x * R + Z. The accelerator computes only
//
//   y = M * (qa * qb) + bias,   M = Ry / (Ra * Rb),
//
// so zDNN folds the offsets into the bias before, and corrects, rounds and clips after. Each stage
// leaves its result in DLFLOAT16, which decides the accuracy and is reproduced here.
#include "lib/nnpa/DLFloat16.h"
#include "simulator/MatMul.h"
#include "simulator/Operation.h"
#include "simulator/Quantizer.h"

#include <numeric>
#include <optional>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// R and Z of the operands and the result.
struct Scales {
  float ra, za, rb, zb, rc, zc, ry, zy;

  float m() const { return ry / (ra * rb); }
};

struct OutputStage {
  bool clips;
  float clipMin, clipMax;
  bool dequantizes;
};

std::vector<float> columnSums(const Sticks &matrix) {
  std::vector<int32_t> sums(matrix.shape.dim1);
  matrix.forEachRow([&](int64_t, Row values) {
    for (size_t j = 0; j < sums.size(); ++j)
      sums[j] += static_cast<int32_t>(values[j]);
  });
  return {sums.begin(), sums.end()};
}

/// Writes the bias that stands for the int8 `c`: each is scale * qc + offset + weight * sum(qb).
void foldBias(const MatMul &matMul, const Scales &s, Sticks &bias) {
  const bool adds = matMul.op == MATMUL_OP_ADDITION;
  const float scale = (adds ? s.ry : s.ra * s.rb) / s.rc;
  float offset = (adds ? s.zy : 0) - scale * s.zc;
  float weight = s.za;
  if (adds) {
    weight = s.zb == 0 ? -s.m() * s.za : 0;
    if (matMul.a.type == ZDNN_BINARY_INT8)
      offset += s.m() * matMul.a.shape.dim1 * s.za * s.zb;
  }

  std::vector<float> values(bias.shape.dim1);
  for (int64_t stack = 0; stack < bias.shape.dim4; ++stack) {
    std::vector<float> sums = columnSums(matMul.b.slice(stack));
    matMul.c.load(stack, values.data());
    for (size_t j = 0; j < values.size(); ++j)
      values[j] = scale * values[j] + offset + weight * sums[j];
    bias.store(stack, values.data());
  }
}

/// M as the accelerator derives it, from scales rounded to DLFLOAT16.
float acceleratorScale(const Scales &s) {
  auto rounded = [](float scale) {
    float value = scalarArgument(scale, ZDNN_FUNC_RC_F002);
    require(value != 0, ZDNN_FUNC_RC_F002);
    return value;
  };
  return rounded(s.ry) / (rounded(s.ra) * rounded(s.rb));
}

/// The comparison that holds after both sides are multiplied by a negative number.
zdnn_matmul_ops mirrored(zdnn_matmul_ops op) {
  bool isOrdering = op != MATMUL_OP_EQUAL && op != MATMUL_OP_NOT_EQUAL && op <= MATMUL_OP_LESSER;
  return isOrdering ? static_cast<zdnn_matmul_ops>(MATMUL_OP_GREATER + MATMUL_OP_LESSER - op) : op;
}

/// Subtracts the terms that a nonzero Zb brings, then rounds, clips and dequantizes.
void adjustResult(const MatMul &matMul, const Scales &s, const OutputStage &stage, Sticks &y) {
  const Sticks &a = matMul.a, &b = matMul.b;
  // zDNN sums a DLFLOAT16 `a` unquantized, and scales the sum.
  const float rowWeight = s.m() * s.zb * (a.type == ZDNN_DLFLOAT16 ? s.ra : 1);
  const float columnWeight = s.m() * s.za;

  std::vector<float> left(a.shape.dim1), sums;
  y.forEachRow([&](int64_t row, Row values) {
    if (s.zb != 0) {
      int64_t stack = row / y.shape.dim2;
      if (row % y.shape.dim2 == 0 && stack < b.shape.dim4)
        sums = columnSums(b.slice(stack));
      a.load(row % a.rowCount(), left.data());
      float rowTerm = rowWeight * std::accumulate(left.begin(), left.end(), 0.0);
      for (size_t j = 0; j < values.size(); ++j)
        values[j] -= rowTerm + columnWeight * sums[j];
    }
    if (stage.clips)
      for (float &value : values)
        value = std::min(std::max(std::rint(value), stage.clipMin), stage.clipMax);
    if (stage.dequantizes)
      for (float &value : values)
        value = (value - s.zy) / s.ry;
    y.store(row, values.data());
  });
}

} // namespace

zdnn_status zdnn_quantized_matmul_op(const zdnn_ztensor *a, const zdnn_ztensor *b,
                                     const zdnn_ztensor *c, zdnn_matmul_ops op, int8_t clipMin,
                                     int8_t clipMax, bool disableClipping, bool dequantize,
                                     bool preComputed, void *workArea, zdnn_ztensor *output) {
  return statusOf([&] {
    MatMul matMul{a, b, c, op};
    Sticks y(output);
    require(!preComputed || b->offset == 0, ZDNN_INVALID_OFFSET);
    requireMachine(infoOf(OpKind::QuantizedMatMul).since);
    matMul.requireShapes(y);
    std::optional<Quantizer> quantizer;
    if (matMul.a.type == ZDNN_DLFLOAT16)
      matMul.quantizeA = &quantizer.emplace(*a, clipMin, clipMax);
    requireKind({matMul.a}, quantizer ? ZDNN_DLFLOAT16 : ZDNN_BINARY_INT8, ZDNN_FORMAT_4DFEATURE);
    requireKind({matMul.b}, ZDNN_BINARY_INT8, ZDNN_FORMAT_4DWEIGHTS);
    requireKind({matMul.c}, preComputed ? ZDNN_DLFLOAT16 : ZDNN_BINARY_INT8, ZDNN_FORMAT_4DFEATURE);
    requireKind({y}, ZDNN_DLFLOAT16, ZDNN_FORMAT_4DFEATURE);
    requireAddressable({matMul.a, matMul.b, matMul.c, y});

    const Scales scales{a->rec_scale, a->offset, b->rec_scale,      b->offset,
                        c->rec_scale, c->offset, output->rec_scale, output->offset};
    std::optional<WorkArea> work;
    if (!preComputed) {
      StickShape shape = matMul.c.shape;
      Sticks bias = work.emplace(workArea, StickLayout{shape}.byteSize()).take(shape);
      foldBias(matMul, scales, bias);
      matMul.c = bias;
    }

    if (op != MATMUL_OP_ADDITION) {
      if (scales.ra * scales.rb / scales.rc < 0)
        matMul.op = mirrored(op);
      matMul.run(y);
      return finish(y, output);
    }
    matMul.scale = acceleratorScale(scales);
    matMul.run(y);
    // zDNN stops at the accelerator's warning, and does not look for overflow in its own stage.
    zdnn_status status = finish(y, output);
    if (status == ZDNN_OK)
      adjustResult(matMul, scales, {!disableClipping, float(clipMin), float(clipMax), dequantize},
                   y);
    return status;
  });
}
