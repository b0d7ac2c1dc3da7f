// Matrix products, split along the stack, the rows, the columns and the shared dimension.
#include "runtime/zdnn/Calls.h"
#include "runtime/zdnn/Pieces.h"

#include <cmath>

namespace stickle::runtime::zdnn {
namespace {

/// The axes of a product's tiles. The shared one is last, so a result's tile is finished at once.
enum Axis { Stack, Rows, Columns, Shared, None };

/// How the tiles of a product reach one of its operands.
struct Operand {
  Operand(const Sizes &extents, const char *data, bool isStacked, Axis rows, Axis columns,
          bool isTransposed = false)
      : axes{isStacked ? Stack : None, None, isTransposed ? columns : rows,
             isTransposed ? rows : columns},
        tensor{boxOf({{}, extents}).sizes, data} {}

  Box boxOf(const Box &tile) const {
    Box box;
    for (size_t own = 0; own < axes.size(); ++own) {
      box.origin[own] = axes[own] == None ? 0 : tile.origin[axes[own]];
      box.sizes[own] = axes[own] == None ? 1 : tile.sizes[axes[own]];
    }
    return box;
  }
  Piece piece(Task &task, const Box &tile, Piece::Use use = Piece::Read) const {
    return {task, tensor, boxOf(tile), use};
  }

  std::array<Axis, 4> axes;
  Tensor tensor;
};

struct Product {
  Sizes extents;
  Operand x, y, bias, out;

  int64_t flops() const {
    return 2 * extents[Stack] * extents[Rows] * extents[Columns] * extents[Shared];
  }

  template <typename Visit> void forEachTile(Task &task, int64_t sharedStep, Visit visit) const {
    auto fit = [&](const Sizes &sizes) {
      return std::ranges::all_of(std::array{&x, &y, &out}, [&](const Operand *operand) {
        return fits(operand->boxOf({{}, sizes}).sizes, task.level());
      });
    };
    zdnn::forEachTile(task, extents, {1, kColumnStep, kColumnStep, sharedStep}, fit, visit);
  }

  /// The product over an empty shared dimension.
  void repeatBias() const {
    for (int64_t matrix = 0; matrix < extents[Stack]; ++matrix)
      for (int64_t row = 0; row < extents[Rows]; ++row)
        copy(bias.tensor, bias.boxOf({{matrix}, {1, 1, extents[Columns]}}), out.tensor,
             {matrix, 0, row, 0});
  }
};

void multiply(Task &task, Piece &x, Piece &y, Piece &bias, bool transposeX, bool transposeY,
              Piece &out) {
  if (transposeX || transposeY)
    task.run(&Library::MatMulTransposed, x, y, bias, transposeX, transposeY, MATMUL_OP_ADDITION,
             out);
  else if (x.tensor().sizes[0] == y.tensor().sizes[0])
    task.run(&Library::MatMul, x, y, bias, MATMUL_OP_ADDITION, out);
  else
    task.run(x.tensor().sizes[0] == 1 ? &Library::MatMulBroadcastX : &Library::MatMulBroadcastY, x,
             y, bias, MATMUL_BCAST_OP_ADDITION, out);
}

} // namespace

extern "C" {
int32_t stickleZdnnMatMul(Call *call, const char *node, int64_t stack, int64_t m, int64_t n,
                          int64_t p, int64_t xIsStacked, int64_t yIsStacked, int64_t transposeX,
                          int64_t transposeY, const char *x, const char *y, const char *bias,
                          char *out) {
  Sizes extents{stack, m, p, n};
  Product product{extents, Operand(extents, x, xIsStacked, Rows, Shared, transposeX),
                  Operand(extents, y, yIsStacked, Shared, Columns, transposeY),
                  Operand(extents, bias, yIsStacked, None, Columns),
                  Operand(extents, out, true, Rows, Columns)};
  Task task(call, node, product.flops());
  if (n == 0)
    product.repeatBias();
  product.forEachTile(task, kColumnStep, [&](const Box &tile) {
    // A later part of the shared dimension is multiplied without the bias, and added to the rest.
    bool isFirst = tile.origin[Shared] == 0;
    Piece left = product.x.piece(task, tile), right = product.y.piece(task, tile);
    Piece addend = product.bias.piece(task, tile, isFirst ? Piece::Read : Piece::Scratch);
    Piece result = product.out.piece(task, tile, isFirst ? Piece::Write : Piece::Scratch);
    multiply(task, left, right, addend, transposeX, transposeY, result);
    if (!isFirst) {
      Piece earlier = product.out.piece(task, tile, Piece::Snapshot);
      task.run(&Library::Add, earlier, result, product.out.piece(task, tile, Piece::Write));
    }
  });
  return task.status;
}

int32_t stickleZdnnQuantizedMatMul(Call *call, const char *node, int64_t stack, int64_t m,
                                   int64_t n, int64_t p, int64_t yIsStacked, int64_t xIsInt8,
                                   int64_t precomputedBias, int64_t disableClipping,
                                   int64_t dequantize, const float *scalesAndOffsets, const char *x,
                                   const char *y, const char *bias, char *out) {
  Sizes extents{stack, m, p, n};
  Product product{extents, Operand(extents, x, true, Rows, Shared),
                  Operand(extents, y, yIsStacked, Shared, Columns),
                  Operand(extents, bias, yIsStacked, None, Columns),
                  Operand(extents, out, true, Rows, Columns)};
  product.x.tensor.type = xIsInt8 ? ZDNN_BINARY_INT8 : ZDNN_DLFLOAT16;
  product.y.tensor.type = ZDNN_BINARY_INT8;
  product.y.tensor.format = ZDNN_FORMAT_4DWEIGHTS;
  product.bias.tensor.type = precomputedBias ? ZDNN_DLFLOAT16 : ZDNN_BINARY_INT8;
  for (Operand *operand : {&product.x, &product.y, &product.bias, &product.out}) {
    operand->tensor.recScale = *scalesAndOffsets++;
    operand->tensor.offset = *scalesAndOffsets++;
  }

  Task task(call, node, product.flops());
  if (n == 0)
    task.fail(STICKLE_ERROR_ACCELERATOR,
              "a quantized product needs a shared dimension of at least 1");
  // A scale that was derived from NaN, or from values past the range, is itself outside it.
  if (!(std::abs(nnpa::roundToDLFloat16(product.x.tensor.recScale)) > 0)) {
    task.check(ZDNN_ELEMENT_RANGE_VIOLATION);
    return task.status;
  }
  // Rounding and clipping follow the sum, so the shared dimension stays whole.
  product.forEachTile(task, n, [&](const Box &tile) {
    task.run(&Library::QuantizedMatMul, product.x.piece(task, tile), product.y.piece(task, tile),
             product.bias.piece(task, tile), MATMUL_OP_ADDITION, int8_t{INT8_MIN}, int8_t{INT8_MAX},
             disableClipping != 0, dequantize != 0, precomputedBias != 0, nullptr,
             product.out.piece(task, tile, Piece::Write));
  });
  return task.status;
}
}
} // namespace stickle::runtime::zdnn
