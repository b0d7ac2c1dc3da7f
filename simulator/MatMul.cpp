// The matmul instruction, and the three entry points that only choose its form.
#include "simulator/MatMul.h"

#include "simulator/Contraction.h"
#include "simulator/Operation.h"
#include "simulator/Quantizer.h"

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

bool compare(zdnn_matmul_ops op, float product, float c) {
  switch (op) {
  case MATMUL_OP_GREATER:
    return product > c;
  case MATMUL_OP_GREATER_EQUAL:
    return product >= c;
  case MATMUL_OP_EQUAL:
    return product == c;
  case MATMUL_OP_NOT_EQUAL:
    return product != c;
  case MATMUL_OP_LESSER_EQUAL:
    return product <= c;
  default:
    return product < c;
  }
}

/// Reads the transposes of the matrices in `sticks`, one below the other.
RowAccess columnsOf(const Sticks &sticks) {
  return [sticks](int64_t row, Span columns, float *values) {
    sticks.loadColumn(row / sticks.shape.dim1, row % sticks.shape.dim1, columns, values);
  };
}

/// Multiplies every matrix in `a` by the one in `b`, into the rows of `y` from `firstRow` on.
void multiply(const MatMul &matMul, const Sticks &a, const Sticks &b, const Sticks &c, Sticks &y,
              int64_t firstRow) {
  std::vector<float> bias(y.shape.dim1);
  c.load(0, bias.data());

  RowAccess left = matMul.transposeA ? columnsOf(a) : rowsOf(a);
  if (matMul.quantizeA)
    left = [&, load = std::move(left)](int64_t row, Span columns, float *values) {
      load(row, columns, values);
      std::transform(values, values + columns.count, values, *matMul.quantizeA);
    };
  auto store = [&, op = matMul.op, scale = matMul.scale](int64_t row, Span columns, float *sums) {
    const float *terms = &bias[columns.begin];
    if (op == MATMUL_OP_ADDITION)
      for (int64_t j = 0; j < columns.count; ++j)
        sums[j] = sums[j] * scale + terms[j];
    else
      for (int64_t j = 0; j < columns.count; ++j)
        sums[j] =
            std::isunordered(sums[j], terms[j]) ? NAN : compare(op, sums[j] * scale, terms[j]);
    y.store(firstRow + row, columns, sums);
  };
  contract(a.shape.dim4 * y.shape.dim2, matMul.transposeA ? a.shape.dim2 : a.shape.dim1,
           y.shape.dim1, left, matMul.transposeB ? columnsOf(b) : rowsOf(b), store);
}

zdnn_status checkAndRun(const MatMul &matMul, zdnn_ztensor *output) {
  Sticks y(output);
  matMul.requireShapes(y);
  requireFeatures({matMul.a, matMul.b, matMul.c, y});
  matMul.run(y);
  return finish(y, output);
}

} // namespace

void MatMul::requireShapes(const Sticks &y) const {
  const int64_t stacks = a.shape.dim4 == 1 ? b.shape.dim4 : a.shape.dim4;
  const int64_t rightStacks = b.shape.dim4 == 1 ? 1 : stacks;
  const int64_t rows = transposeA ? a.shape.dim1 : a.shape.dim2;
  const int64_t depth = transposeA ? a.shape.dim2 : a.shape.dim1;
  const int64_t columns = y.shape.dim1;
  require(a.shape.dim3 == 1, ZDNN_INVALID_SHAPE);
  requireShape({b}, transposeB ? StickShape{rightStacks, 1, columns, depth}
                               : StickShape{rightStacks, 1, depth, columns});
  requireShape({c}, {rightStacks, 1, 1, columns});
  requireShape({y}, {stacks, 1, rows, columns});
}

void MatMul::run(Sticks &y) const {
  require(op <= MATMUL_OP_LESSER, ZDNN_FUNC_RC_F000);
  requireApart(y, {a, b, c});
  // With one `b`, the stack of `a` is a single tall matrix.
  if (b.shape.dim4 == 1)
    return multiply(*this, a, b, c, y, 0);
  for (int64_t stack = 0; stack < b.shape.dim4; ++stack)
    multiply(*this, a.slice(stack % a.shape.dim4), b.slice(stack), c.slice(stack), y,
             y.rowAt(stack, 0, 0));
}

zdnn_status zdnn_matmul_op(const zdnn_ztensor *a, const zdnn_ztensor *b, const zdnn_ztensor *c,
                           zdnn_matmul_ops op, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    MatMul matMul{a, b, c, op};
    require(matMul.a.shape.dim4 == matMul.b.shape.dim4, ZDNN_INVALID_SHAPE);
    return checkAndRun(matMul, output);
  });
}

zdnn_status zdnn_matmul_bcast_op(const zdnn_ztensor *a, const zdnn_ztensor *b,
                                 const zdnn_ztensor *c, zdnn_matmul_bcast_ops op,
                                 zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    MatMul matMul{a, b, c, static_cast<zdnn_matmul_ops>(op)};
    bool oneA = matMul.a.shape.dim4 == 1, oneB = matMul.b.shape.dim4 == 1;
    if (oneA != oneB && (oneA || op != MATMUL_BCAST_OP_ADDITION))
      requireMachine(infoOf(OpKind::MatMulBroadcastX).since);
    return checkAndRun(matMul, output);
  });
}

zdnn_status zdnn_matmul_transpose_op(const zdnn_ztensor *a, const zdnn_ztensor *b,
                                     const zdnn_ztensor *c, bool transposeA, bool transposeB,
                                     zdnn_matmul_ops op, zdnn_ztensor *output) {
  return operation(infoOf(OpKind::MatMulTransposed).since,
                   [&] { return checkAndRun({a, b, c, op, transposeA, transposeB}, output); });
}
