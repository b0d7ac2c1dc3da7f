#include "runtime/model/Call.h"

#include "runtime/model/Clock.h"
#include "runtime/model/Message.h"
#include "runtime/model/Signature.h"
#include "runtime/model/StepReport.h"

#include <utility>

namespace stickle::runtime {
namespace {

/// It only has to tell small launches from large ones.
constexpr int64_t kCyclesPerNs = 3;
/// With less work than this for each, the threads would spend their time handing it over.
constexpr int64_t kMinThreadNs = 4'000;
constexpr int64_t kMinChunkNs = 1'000;

/// Outputs from this size up are worth aligning for vector stores, which slows malloc down.
constexpr int64_t kLargeOutputBytes = 4096;

stickle_status failForMemory(Call *call, int64_t bytes) {
  if (bytes < 0)
    Message(call->message) << "out of memory: these inputs make a tensor's size overflow";
  else
    Message(call->message) << "out of memory: cannot allocate " << bytes << " bytes";
  return STICKLE_ERROR_MEMORY;
}

stickle_status allocateOutput(Call *call, int64_t index, int64_t bytes) {
  stickle_tensor &output = call->outputs[index];
  output.data =
      bytes >= kLargeOutputBytes ? allocateAligned(bytes, 64) : malloc(std::max<int64_t>(bytes, 1));
  if (!output.data)
    return failForMemory(call, bytes);
  output.bytes = bytes;
  call->workspace.outputHomes[index] = OutputHome::Allocated;
  return STICKLE_OK;
}

stickle_status useCallersBuffer(Call *call, int64_t index, int64_t bytes) {
  const stickle_model_info &model = call->instance.program.info;
  const stickle_tensor &output = call->outputs[index];
  auto refuse = [&](stickle_status status, auto... reason) {
    Message message(call->message);
    message << "output '" << Name{model.outputs[index].name} << "' ";
    (message << ... << reason);
    return status;
  };
  if (output.bytes < bytes)
    return refuse(STICKLE_ERROR_BUFFER, "has shape ", std::span(output.shape, output.rank),
                  " and needs ", bytes, " bytes, but its buffer has ", output.bytes);
  if (!isAligned(output))
    return refuse(STICKLE_ERROR_INPUT, "is not aligned for its element type");
  for (int64_t other = 0; other < model.input_count; ++other)
    if (overlap(output, call->inputs[other]))
      return refuse(STICKLE_ERROR_INPUT, "overlaps input '", Name{model.inputs[other].name}, "'");
  HeapArray<OutputHome> &homes = call->workspace.outputHomes;
  for (int64_t other = 0; other < model.output_count; ++other)
    if (homes[other] == OutputHome::CallersBuffer && overlap(output, call->outputs[other]))
      return refuse(STICKLE_ERROR_INPUT, "overlaps output '", Name{model.outputs[other].name}, "'");
  homes[index] = OutputHome::CallersBuffer;
  return STICKLE_OK;
}

bool hasListener(const Call *call) { return call->details && call->details->on_step; }
bool isProfiled(const Call *call) { return stickleReportsSteps || hasListener(call); }

bool isAskedToStop(Call *call) {
  constexpr int64_t kQuestionIntervalNs = 50'000'000;
  const stickle_run_details &details = *call->details;
  if (details.stop && __atomic_load_n(details.stop, __ATOMIC_RELAXED))
    return true;
  if (!details.should_stop)
    return false;
  int64_t now = coarseMonotonicNs();
  if (!call->lastQuestionNs)
    call->lastQuestionNs = now;
  if (now - call->lastQuestionNs < kQuestionIntervalNs)
    return false;
  call->lastQuestionNs = now;
  return details.should_stop(details.user);
}

} // namespace

stickle_status Call::execute(Entry entry) {
  if (!workspace.outputHomes.growTo(instance.program.info.output_count))
    return runtime::failForMemory(message);
  workspace.strings.clear();
  StateChange &change = workspace.stateChange;
  stickle_status status =
      states ? change.begin(instance.program, states, inputs, message) : STICKLE_OK;
  if (status == STICKLE_OK)
    status = static_cast<stickle_status>(entry(this, states ? change.arguments() : inputs));
  if (states)
    change.finish(status == STICKLE_OK);
  if (std::exchange(hasVariables, false))
    instance.variables.endTurn(status == STICKLE_OK);
  for (int64_t index = 0; index < instance.program.info.output_count; ++index) {
    OutputHome home = std::exchange(workspace.outputHomes[index], OutputHome::NotYetPlaced);
    if (home == OutputHome::Allocated && status != STICKLE_OK)
      free(std::exchange(outputs[index].data, nullptr));
  }
  return status;
}

stickle_status Call::confirmStrings() {
  return workspace.strings.isExhausted() ? runtime::failForMemory(message) : STICKLE_OK;
}

int64_t stickleCountBytes(Call *call, const char *node, int64_t elementBytes, int64_t rank,
                          const int64_t *shape) {
  std::span sizes(shape, rank);
  int64_t bytes = countBytes(STICKLE_UINT8, sizes) * elementBytes;
  if (bytes >= 0 && bytes <= kMaxTensorBytes)
    return bytes;
  bool negative = std::ranges::any_of(sizes, [](int64_t size) { return size < 0; });
  Message(call->message) << Name{node} << (*node ? ": " : "") << "a tensor of shape " << sizes
                         << (negative ? " has a negative size" : " does not fit in memory");
  return negative ? -STICKLE_ERROR_INPUT : -STICKLE_ERROR_MEMORY;
}

void *stickleArena(Call *call, int64_t slot, int64_t bytes) {
  HeapArray<Arena> &slots = call->workspace.slots;
  void *memory = slots.growTo(slot + 1) ? slots[slot].reserve(bytes) : nullptr;
  if (!memory)
    failForMemory(call, bytes);
  return memory;
}

int64_t stickleOutput(Call *call, int64_t index, const int64_t *shape, void **data) {
  if (index >= call->instance.program.info.output_count) {
    *data = call->workspace.stateChange.placeResult(index, shape);
    return *data ? STICKLE_OK : failForMemory(call->message);
  }
  const stickle_tensor_info &info = call->instance.program.info.outputs[index];
  stickle_tensor &output = call->outputs[index];
  output.type = info.type;
  output.rank = info.rank;
  std::copy_n(shape, info.rank, output.shape);
  int64_t bytes = countBytes(info.type, std::span(shape, info.rank));
  if (bytes < 0)
    return failForMemory(call, bytes);
  stickle_status status =
      output.data ? useCallersBuffer(call, index, bytes) : allocateOutput(call, index, bytes);
  *data = output.data;
  return status;
}

int64_t stickleLaunch(Call *call, Kernel kernel, const void *arguments, int64_t items,
                      int64_t scratchBytes, int64_t cycles, int64_t flops, const char *name) {
  if (int64_t status = stickleCheckStop(call); status != STICKLE_OK || items <= 0)
    return status;
  if (scratchBytes < 0 || scratchBytes > kMaxAllocationBytes)
    return failForMemory(call, scratchBytes);

  int64_t costNs = cycles / kCyclesPerNs;
  int64_t threads =
      std::clamp<int64_t>(costNs / kMinThreadNs, 1, std::min(items, call->instance.threads));
  int64_t strideBytes = (scratchBytes + kArenaSlackBytes + kArenaAlignment - 1) & -kArenaAlignment;
  char *scratch = call->workspace.scratch.reserve(threads * strideBytes);
  if (!scratch)
    return failForMemory(call, threads * strideBytes);

  stickleBeginStep(call);
  if (threads > 1 && !call->pool)
    call->pool = call->instance.findPool();
  bool shared = threads > 1 && call->pool &&
                call->pool->tryRun({.kernel = kernel,
                                    .arguments = arguments,
                                    .items = items,
                                    .threads = threads,
                                    .minChunkItems = 1 + items / (costNs / kMinChunkNs),
                                    .scratch = scratch,
                                    .scratchStrideBytes = strideBytes});
  if (!shared) {
    __builtin_memset(scratch, 0, kClearedScratchBytes);
    kernel(arguments, 0, items, scratch);
  }
  stickleEndStep(call, name, flops);
  return STICKLE_OK;
}

int64_t stickleCheckStop(Call *call) {
  if (!hasStopFields(call->details) || !isAskedToStop(call))
    return STICKLE_OK;
  Message(call->message) << "the call was stopped, as its caller asked";
  return STICKLE_ERROR_STOPPED;
}

void stickleFlushDenormals(int64_t flush) { FloatEnvironment::flushDenormals(flush != 0); }

int64_t stickleFail(Call *call, int64_t status, const char *node, const char *format,
                    const int64_t *values) {
  Message message(call->message);
  if (node && *node)
    message << Name{node} << ": ";
  for (; *format; ++format) {
    if (values && format[0] == '{' && format[1] == '}') {
      message << *values++;
      ++format;
    } else {
      message << *format;
    }
  }
  return status;
}

int64_t stickleOfferRemedy(Call *call, const char *remedy) {
  if (hasRemedyField(call->details))
    call->details->remedy = remedy;
  return STICKLE_OK;
}

int64_t *stickleSaturated(Call *call) { return &call->saturated; }

int32_t stickleCountDraw(Call *call, const char *, uint64_t *serial) {
  *serial = call->instance.draws.fetch_add(1, std::memory_order_relaxed);
  return STICKLE_OK;
}

int64_t stickleNameStep(Call *call, const char *name) {
  call->stepName = name;
  return stickleCheckStop(call);
}

void stickleBeginStep(Call *call) {
  if (isProfiled(call))
    call->stepStartNs = monotonicNs();
}

void stickleEndStep(Call *call, const char *name, int64_t flops) {
  if (!isProfiled(call))
    return;
  stickle_step step{name ? name : "", call->stepStartNs, monotonicNs() - call->stepStartNs, flops};
  if (hasListener(call))
    return call->details->on_step(call->details->user, &step);
  if (!call->firstStepStartNs)
    call->firstStepStartNs = call->stepStartNs;
  reportStep(step, call->firstStepStartNs);
}

} // namespace stickle::runtime
