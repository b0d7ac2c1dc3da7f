#include "runtime/zdnn/Library.h"

#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/zdnn/Calls.h"

#include <dlfcn.h>

namespace stickle::runtime::zdnn {
namespace {

using nnpa::Level;

/// The first versions of zDNN that drive each level.
constexpr uint32_t neededVersion(Level level) { return level == Level::Z16 ? 0x010001 : 0x010101; }

/// Returns the name of a function that `library.level` needs and `handle` lacks, or null.
const char *bind(Library &library, void *handle) {
  const char *missing = nullptr;
  auto find = [&]<typename Function>(Function &function, const char *name, bool isNeeded = true) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (!function && isNeeded && !missing)
      missing = name;
  };
  find(library.setThreadLevel, "zdnn_sim_set_thread_level", /*isNeeded=*/false);
  find(library.isNnpaInstalled, "zdnn_is_nnpa_installed");
  find(library.isVersionRunnable, "zdnn_is_version_runnable");
  find(library.getStatusMessage, "zdnn_get_status_message");
#define STICKLE_ROW(name, family, function, ...)                                                   \
  find(library.name, #function, isAvailable(nnpa::OpKind::name, library.level));
  STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
  return missing;
}

bool load(Library &library, const char *simulator, Message &complaint) {
  const char *path = simulator ? simulator : "libzdnn.so.0";
  // It stays loaded, since other models share it.
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    complaint << (simulator ? "the simulator" : "zDNN") << " cannot be loaded: " << dlerror();
  else if (const char *missing = bind(library, handle))
    complaint << path << " lacks " << missing << "; install a newer zDNN";
  else if (!library.isNnpaInstalled())
    complaint << "this machine has none";
  else if (!library.isVersionRunnable(neededVersion(library.level)))
    complaint << "this machine's accelerator, or its zDNN, is older";
  else
    return true;
  return false;
}

} // namespace

Task::Task(Call *call, const char *node, int64_t flops)
    : call(call), library(*static_cast<const Library *>(call->instance.accelerator)), node(node),
      flops(flops) {
  stickleBeginStep(call);
  if (library.setThreadLevel)
    previousLevel = library.setThreadLevel(static_cast<uint32_t>(library.level));
  // With a variant at hand that gives the right answer, a clamped one will not do.
  if (call->saturated && call->instance.program.fallback)
    fail(STICKLE_ERROR_RANGE, "an operand is past 8.6e9, the accelerator's largest value");
}

Task::~Task() {
  if (library.setThreadLevel)
    library.setThreadLevel(previousLevel);
  stickleEndStep(call, call->stepName, flops);
}

void Task::fail(int64_t failure, const char *format, const int64_t *values) {
  if (status == STICKLE_OK)
    status = stickleFail(call, failure, node, format, values);
}

void Task::check(zdnn_status outcome) {
  if (outcome == ZDNN_ELEMENT_RANGE_VIOLATION && call->rangeViolations)
    ++*call->rangeViolations;
  else if (outcome == ZDNN_ELEMENT_RANGE_VIOLATION)
    fail(STICKLE_ERROR_RANGE,
         "range violation on the accelerator: an operand or a result is NaN, or overflows "
         "DLFLOAT16, whose largest value is 8.6e9; a placement file can keep this node on the CPU");
  else if (outcome != ZDNN_OK)
    fail(outcome == ZDNN_ALLOCATION_FAILURE ? STICKLE_ERROR_MEMORY : STICKLE_ERROR_ACCELERATOR,
         library.getStatusMessage(outcome));
}

extern "C" {
int64_t stickleOpenAccelerator(Call *call, int64_t level, const char *simulator) {
  auto *library = create<Library>();
  if (!library)
    return stickleFail(call, STICKLE_ERROR_MEMORY, nullptr, "out of memory", nullptr);
  call->instance.accelerator = library;
  library->level = static_cast<nnpa::Level>(level);

  char text[kMessageBytes];
  Message complaint(text);
  complaint << "the model needs the NNPA accelerator of a z" << level << ", and ";
  if (!load(*library, simulator, complaint))
    return stickleFail(call, STICKLE_ERROR_MACHINE, nullptr, text, nullptr);
  // zDNN answers this one query from the machine's facility list, rather than from its cache.
  call->instance.hasAccelerator = library->isNnpaInstalled;
  return STICKLE_OK;
}

int32_t stickleZdnnFindCounter(Call *call, const char *, int64_t *address) {
  *address = reinterpret_cast<intptr_t>(stickleSaturated(call));
  return STICKLE_OK;
}
}
} // namespace stickle::runtime::zdnn
