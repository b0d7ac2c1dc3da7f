// The operations that treat each element, or each row, by itself.
#include "runtime/zdnn/Calls.h"
#include "runtime/zdnn/Pieces.h"

#include <cmath>

namespace stickle::runtime::zdnn {
namespace {

int64_t countElements(const Sizes &sizes) { return Tensor{sizes}.sticks().shape.elementCount(); }

/// Visits boxes that fit and whose rows are split, if at all, at multiples of `columnStep`.
template <typename Visit>
int32_t forEachBox(Call *call, const char *node, const Sizes &sizes, int64_t columnStep,
                   Visit visit) {
  Task task(call, node, countElements(sizes));
  forEachTile(
      task, sizes, {1, 1, 1, columnStep},
      [&](const Sizes &tile) { return fits(tile, task.level()); },
      [&](const Box &box) { visit(task, box); });
  return task.status;
}

/// A unary function of zDNN may take a parameter. For a plain ReLU, that is the clipping value.
template <typename Function>
void runUnary(Task &task, Function Library::*function, Piece &x, float parameter, Piece &out) {
  if constexpr (std::is_invocable_v<Function, Piece &, Piece &>)
    task.run(function, x, out);
  else if constexpr (std::is_invocable_v<Function, Piece &, float, Piece &>)
    task.run(function, x, parameter, out);
  else if constexpr (std::is_invocable_v<Function, Piece &, const void *, Piece &>)
    task.run(function, x, parameter == 0 ? nullptr : &parameter, out);
  else
    task.run(function, x, nullptr, parameter, out);
}

/// A row that is too long for the accelerator cannot be split, so the CPU takes it.
void softmaxOnCpu(Task &task, const Tensor &x, bool logarithm, const Tensor &out) {
  nnpa::StickLayout layout = x.sticks();
  for (int64_t row = 0; row < x.sizes[0] * x.sizes[2]; ++row) {
    auto at = [&](const Tensor &tensor, int64_t column) -> nnpa::DLFloat16 & {
      int64_t offset = layout.byteOffset(row / x.sizes[2], 0, row % x.sizes[2], column);
      return *reinterpret_cast<nnpa::DLFloat16 *>(tensor.writable() + offset);
    };
    float largest = -nnpa::kDLFloat16Max;
    for (int64_t column = 0; column < x.sizes[3]; ++column)
      largest = std::max(largest, nnpa::toFloat(at(x, column)));
    double sum = 0;
    for (int64_t column = 0; column < x.sizes[3]; ++column)
      sum += expf(nnpa::toFloat(at(x, column)) - largest);
    if (std::isnan(sum))
      return task.check(ZDNN_ELEMENT_RANGE_VIOLATION);
    float logSum = logf(static_cast<float>(sum));
    for (int64_t column = 0; column < x.sizes[3]; ++column) {
      float logShare = nnpa::toFloat(at(x, column)) - largest - logSum;
      at(out, column) = nnpa::toDLFloat16Saturating(logarithm ? logShare : expf(logShare));
    }
  }
}

} // namespace

extern "C" {
int32_t stickleZdnnUnary(Call *call, const char *node, nnpa::OpKind op, int64_t dim4, int64_t dim3,
                         int64_t dim2, int64_t dim1, float parameter, const char *x, char *out) {
  Sizes sizes{dim4, dim3, dim2, dim1};
  return forEachBox(call, node, sizes, kColumnStep, [&](Task &task, const Box &box) {
    Piece input(task, {sizes, x}, box), output(task, {sizes, out}, box, Piece::Write);
    task.select<nnpa::OpFamily::Unary>(
        op, [&](auto function) { runUnary(task, function, input, parameter, output); });
  });
}

int32_t stickleZdnnBinary(Call *call, const char *node, nnpa::OpKind op, int64_t dim4, int64_t dim3,
                          int64_t dim2, int64_t dim1, const char *x, const char *y, char *out) {
  Sizes sizes{dim4, dim3, dim2, dim1};
  return forEachBox(call, node, sizes, kColumnStep, [&](Task &task, const Box &box) {
    task.select<nnpa::OpFamily::Binary>(op, [&](auto function) {
      task.run(function, Piece(task, {sizes, x}, box), Piece(task, {sizes, y}, box),
               Piece(task, {sizes, out}, box, Piece::Write));
    });
  });
}

int32_t stickleZdnnBatchNorm(Call *call, const char *node, int64_t dim4, int64_t dim3, int64_t dim2,
                             int64_t dim1, const char *x, const char *scale, const char *shift,
                             char *out) {
  Sizes sizes{dim4, dim3, dim2, dim1}, row{1, 1, 1, dim1};
  return forEachBox(call, node, sizes, kColumnStep, [&](Task &task, const Box &box) {
    Box columns{{0, 0, 0, box.origin[3]}, {1, 1, 1, box.sizes[3]}};
    task.run(&Library::BatchNorm, Piece(task, {sizes, x}, box), Piece(task, {row, scale}, columns),
             Piece(task, {row, shift}, columns), Piece(task, {sizes, out}, box, Piece::Write));
  });
}

int32_t stickleZdnnSoftmax(Call *call, const char *node, int64_t activation, int64_t dim4,
                           int64_t dim2, int64_t dim1, const char *x, char *workArea, char *out) {
  Sizes sizes{dim4, 1, dim2, dim1};
  if (dim1 > nnpa::maxShape(libraryOf(call).level).dim1) {
    Task task(call, node, countElements(sizes));
    softmaxOnCpu(task, {sizes, x}, activation == SOFTMAX_ACT_LOG, {sizes, out});
    return task.status;
  }
  return forEachBox(call, node, sizes, dim1, [&](Task &task, const Box &box) {
    task.run(&Library::Softmax, Piece(task, {sizes, x}, box), workArea,
             static_cast<zdnn_softmax_act>(activation),
             Piece(task, {sizes, out}, box, Piece::Write));
  });
}

int32_t stickleZdnnReduce(Call *call, const char *node, int64_t operation, int64_t dim4,
                          int64_t dim3, int64_t dim2, int64_t dim1, const char *x, char *workArea,
                          char *out) {
  if (dim1 == 0)
    return stickleFail(call, STICKLE_ERROR_INPUT, node, "cannot reduce empty rows", nullptr);
  Sizes sizes{dim4, dim3, dim2, dim1};
  return forEachBox(call, node, sizes, dim1, [&](Task &task, const Box &box) {
    Box column = box;
    column.sizes[3] = 1;
    // Both reductions are one function of zDNN.
    task.run(&Library::ReduceMax, Piece(task, {sizes, x}, box), workArea,
             static_cast<zdnn_reduce_ops>(operation),
             Piece(task, {{dim4, dim3, dim2, 1}, out}, column, Piece::Write));
  });
}
}
} // namespace stickle::runtime::zdnn
