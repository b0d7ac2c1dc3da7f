// zDNN, or its simulator, as one load of a model found it.
#pragma once

#include "lib/nnpa/Limits.h"
#include "runtime/Abi.h"
#include "zdnn_sim.h"

// The functions that are called, with the first level that has each.
#define STICKLE_ZDNN_FUNCTIONS(ROW)                                                                \
  ROW(is_nnpa_installed, Z16)                                                                      \
  ROW(is_version_runnable, Z16)                                                                    \
  ROW(get_status_message, Z16)                                                                     \
  ROW(add, Z16)                                                                                    \
  ROW(sub, Z16)                                                                                    \
  ROW(mul, Z16)                                                                                    \
  ROW(div, Z16)                                                                                    \
  ROW(min, Z16)                                                                                    \
  ROW(max, Z16)                                                                                    \
  ROW(log, Z16)                                                                                    \
  ROW(exp, Z16)                                                                                    \
  ROW(relu, Z16)                                                                                   \
  ROW(tanh, Z16)                                                                                   \
  ROW(sigmoid, Z16)                                                                                \
  ROW(softmax, Z16)                                                                                \
  ROW(batchnorm, Z16)                                                                              \
  ROW(matmul_op, Z16)                                                                              \
  ROW(matmul_bcast_op, Z16)                                                                        \
  ROW(conv2d, Z16)                                                                                 \
  ROW(maxpool2d, Z16)                                                                              \
  ROW(avgpool2d, Z16)                                                                              \
  ROW(lstm, Z16)                                                                                   \
  ROW(gru, Z16)                                                                                    \
  ROW(sqrt, Z17)                                                                                   \
  ROW(invsqrt, Z17)                                                                                \
  ROW(gelu, Z17)                                                                                   \
  ROW(leaky_relu, Z17)                                                                             \
  ROW(reduce, Z17)                                                                                 \
  ROW(matmul_transpose_op, Z17)                                                                    \
  ROW(quantized_matmul_op, Z17)

namespace stickle::runtime::zdnn {

struct Library {
  nnpa::Level level;
  /// Null in IBM's library.
  decltype(&zdnn_sim_set_thread_level) setThreadLevel;
#define STICKLE_DECLARE(name, level) decltype(&zdnn_##name) name; // NOLINT(*-macro-parentheses)
  STICKLE_ZDNN_FUNCTIONS(STICKLE_DECLARE)
#undef STICKLE_DECLARE
};

/// One op's calls into zDNN. It keeps the first failure, and calls nothing after that.
class Task {
public:
  Task(Call *call, const char *node, int64_t flops);
  Task(const Task &) = delete;
  ~Task();

  template <typename Function, typename... Arguments>
  void run(Function Library::*function, Arguments &&...arguments) {
    if (status == STICKLE_OK)
      check((library.*function)(arguments...));
  }

  /// Each `{}` in `format` takes the next of `values`.
  void fail(int64_t failure, const char *format, const int64_t *values = nullptr);
  void check(zdnn_status outcome);
  nnpa::Level level() const { return library.level; }

  int64_t status = STICKLE_OK;

private:
  Call *call;
  const Library &library;
  const char *node;
  int64_t flops;
  uint32_t previousLevel = 0;
};

} // namespace stickle::runtime::zdnn
