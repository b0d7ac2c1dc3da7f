#include "runtime/zdnn/Library.h"

#include "runtime/model/Call.h"
#include "runtime/zdnn/Calls.h"

namespace stickle::runtime::zdnn {

const Library &libraryOf(Call *call) {
  return *static_cast<const Library *>(call->instance.accelerator);
}

Task::Task(Call *call, const char *node, int64_t flops)
    : call(call), library(libraryOf(call)), node(node), flops(flops) {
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
int32_t stickleZdnnFindCounter(Call *call, const char *, int64_t *address) {
  *address = reinterpret_cast<intptr_t>(stickleSaturated(call));
  return STICKLE_OK;
}
}
} // namespace stickle::runtime::zdnn
