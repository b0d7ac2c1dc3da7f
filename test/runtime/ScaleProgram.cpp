// What the compiler would generate for y[rows, columns] = x[rows, columns] * scale[columns]. It
// takes each row through thread scratch and an arena, and claims to be worth many threads.
#include "runtime/Abi.h"

#include <algorithm>

namespace stickle::runtime {
namespace {

struct Arguments {
  const float *x, *scale;
  float *products;
  int64_t columns;
};

void scaleRows(const void *arguments, int64_t begin, int64_t end, void *scratch) {
  auto [x, scale, products, columns] = *static_cast<const Arguments *>(arguments);
  auto *row = static_cast<float *>(scratch);
  for (int64_t index = begin; index < end; ++index) {
    for (int64_t column = 0; column < columns; ++column)
      row[column] = x[index * columns + column] * scale[column];
    std::copy_n(row, columns, products + index * columns);
  }
}

int64_t entry(Call *call, const stickle_tensor *inputs) {
  int64_t rows = inputs[0].shape[0], columns = inputs[0].shape[1], bytes = 4 * rows * columns;
  void *y = nullptr;
  if (int64_t status = stickleOutput(call, 0, inputs[0].shape, &y))
    return status;
  Arguments arguments{static_cast<float *>(inputs[0].data), static_cast<float *>(inputs[1].data),
                      static_cast<float *>(stickleArena(call, 0, bytes)), columns};
  if (!arguments.products)
    return STICKLE_ERROR_MEMORY;
  if (int64_t status = stickleLaunch(call, scaleRows, &arguments, rows, 4 * columns, rows * 50'000,
                                     rows * 1'000'000, "scale"))
    return status;
  std::copy_n(arguments.products, rows * columns, static_cast<float *>(y));
  return STICKLE_OK;
}

constexpr int64_t kShape[] = {STICKLE_DYNAMIC, STICKLE_DYNAMIC};
constexpr const char *kNames[] = {"rows", "columns"};
constexpr stickle_tensor_info kInputs[] = {{"x", STICKLE_FLOAT32, 2, kShape, kNames},
                                           {"scale", STICKLE_FLOAT32, 1, kShape, kNames + 1}};
constexpr stickle_tensor_info kOutput = {"y", STICKLE_FLOAT32, 2, kShape, kNames};

} // namespace

const Program stickleProgram = {
    .info = {2, kInputs, 1, &kOutput, "{}"}, .entry = entry, .target = "any", .cpuFeatures = ""};
const char stickleTaggedEntryPoint[] = "run_main_graph_scale";
const int64_t stickleReportsSteps = 0;

} // namespace stickle::runtime
