// zDNN, or its simulator, as one load of a model found it.
#pragma once

#include "lib/nnpa/Ops.h"
#include "runtime/Abi.h"
#include "zdnn_sim.h"

namespace stickle::runtime::zdnn {

/// Three numbers of a byte each, as in 0x010102 for 1.1.2.
struct Version {
  uint32_t number;
};

struct Library {
  /// Whose limits hold.
  nnpa::Level level;
  Version version;
  /// Null in IBM's library.
  decltype(&zdnn_sim_set_thread_level) setThreadLevel;
  decltype(&zdnn_is_nnpa_installed) isNnpaInstalled;
  decltype(&zdnn_get_library_version) getVersion;
  decltype(&zdnn_is_nnpa_parmblk_fmt_installed) hasParameterFormats;
  decltype(&zdnn_get_status_message) getStatusMessage;
  /// Each op's function goes by the op's name. It may be null unless the op is in stickleZdnnOps.
  // NOLINTNEXTLINE(*-macro-parentheses)
#define STICKLE_ROW(name, family, function, ...) decltype(&function) name;
  STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
};

const Library &libraryOf(Call *call);

/// One op's calls into zDNN. It keeps the first failure, and calls nothing after that.
class Task {
public:
  Task(Call *call, const char *node, int64_t flops);
  Task(const Task &) = delete;
  ~Task();

  template <typename Function, typename... Arguments>
  void run(Function Library::*function, Arguments &&...arguments) {
    if (!(library.*function))
      fail(STICKLE_ERROR_ACCELERATOR, "internal error: the op's function was not asked of zDNN");
    if (status == STICKLE_OK)
      check((library.*function)(arguments...));
  }

  /// Gives `visit` the function of `op`, to `run`. Fails unless `op` is of this family.
  template <nnpa::OpFamily family, typename Visit> void select(nnpa::OpKind op, Visit visit) {
#define STICKLE_ROW(name, own, ...)                                                                \
  if constexpr (nnpa::OpFamily::own == family)                                                     \
    if (op == nnpa::OpKind::name)                                                                  \
      return visit(&Library::name);
    STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
    fail(STICKLE_ERROR_ACCELERATOR, "internal error: the op is not one that this call can run");
  }

  /// Each `{}` in `format` takes the next of `values`.
  void fail(int64_t failure, const char *format, const int64_t *values = nullptr);
  void check(zdnn_status outcome);
  nnpa::Level level() const { return library.level; }
  Version version() const { return library.version; }

  int32_t status = STICKLE_OK;

private:
  Call *call;
  const Library &library;
  const char *node;
  int64_t flops;
  uint32_t previousLevel = 0;
};

} // namespace stickle::runtime::zdnn
