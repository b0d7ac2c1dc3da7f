#include "runtime/model/StateChange.h"

#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/model/Signature.h"

#include <utility>

namespace stickle::runtime {
namespace {

struct Span {
  char *start;
  int64_t bytes;
};

/// Growing by half copies each entry about twice in all. Pages that are not touched cost nothing.
int64_t addHeadroom(int64_t size) { return size + size / 2; }

int64_t countBytes(const stickle_tensor &tensor, const int64_t *shape) {
  return runtime::countBytes(tensor.type, std::span(shape, tensor.rank));
}

} // namespace

bool StateChange::start(int64_t index, const stickle_tensor *inputs) {
  const stickle_tensor_info &info = program->state.tensors[index];
  State &state = states[index];
  stickle_tensor &buffer = state.buffer;
  buffer = {.type = info.type, .rank = info.rank};
  for (int64_t axis = 0; axis < info.rank; ++axis) {
    auto [input, number] = program->stateRules[index].startShape[axis];
    buffer.shape[axis] = state.shape[axis] = input < 0 ? number : inputs[input].shape[number];
  }
  buffer.bytes = countBytes(buffer, buffer.shape);
  buffer.data = allocateState(buffer.bytes);
  if (buffer.data)
    std::memset(buffer.data, 0, buffer.bytes);
  return buffer.data;
}

stickle_status StateChange::begin(const Program &ownProgram, State *ownStates,
                                  const stickle_tensor *inputs, char *message) {
  program = &ownProgram;
  states = ownStates;
  isFirstCall = !states[0].buffer.data;
  int64_t inputCount = program->info.input_count, count = program->state.count;
  if (!allArguments.growTo(inputCount + count) || !nexts.growTo(count))
    return failForMemory(message);
  std::copy_n(inputs, inputCount, allArguments.begin());
  for (int64_t index = 0; index < count; ++index) {
    if (isFirstCall && !start(index, inputs)) {
      Message(message) << "out of memory: state '" << Name{program->state.tensors[index].name}
                       << "' has shape "
                       << std::span<const int64_t>(states[index].shape, states[index].buffer.rank);
      return STICKLE_ERROR_MEMORY;
    }
    const State &state = states[index];
    stickle_tensor &argument = allArguments[inputCount + index] = state.buffer;
    nexts[index] = {.zeroEntries = state.zeroEntries};
    std::ranges::copy(state.shape, argument.shape);
    std::ranges::copy(state.shape, nexts[index].shape);
  }
  return STICKLE_OK;
}

void *StateChange::placeResult(int64_t result, const int64_t *shape) {
  int64_t index = 0;
  while (program->stateRules[index].result != result)
    ++index;
  State &state = states[index];
  std::copy_n(shape, state.buffer.rank, nexts[index].shape);
  int64_t bytes = countBytes(state.buffer, shape);
  if (bytes < 0)
    return nullptr;
  if (!state.spare || state.spareBytes < bytes) {
    free(state.spare);
    state.spareBytes = bytes > state.buffer.bytes ? addHeadroom(bytes) : bytes;
    state.spare = allocateState(state.spareBytes);
  }
  return state.spare;
}

bool StateChange::extend(int64_t index, int64_t axis, int64_t length) {
  constexpr int64_t kFirstEntries = 16;
  State &state = states[index];
  nexts[index].shape[axis] = length;
  if (length <= state.buffer.shape[axis])
    return true;
  if (length > kMaxAllocationBytes)
    return false;

  State larger = state;
  larger.buffer.shape[axis] = addHeadroom(length) + kFirstEntries;
  larger.buffer.bytes = countBytes(larger.buffer, larger.buffer.shape);
  if (larger.buffer.bytes < 0)
    return false;
  larger.buffer.data = allocateTensors(std::max<int64_t>(larger.buffer.bytes, 1), kCacheLineBytes);
  if (!larger.buffer.data)
    return false;
  Runs(state, axis).copy(larger.buffer.data, Runs(larger, axis).strideBytes, state.buffer.data);
  // Kernels that are yet to run may read the old entries at their old address.
  if (nexts[index].isLent)
    larger.spare = state.buffer.data;
  else
    free(state.buffer.data);
  state = larger;
  return true;
}

bool StateChange::remember(char *start, int64_t bytes) {
  if (isFirstCall || bytes <= 0)
    return true;
  Span span{start, bytes};
  int64_t needed = journalBytes + int64_t{sizeof span} + bytes;
  if (needed > journal.end() - journal.begin() && !journal.growTo(addHeadroom(needed)))
    return false;
  std::memcpy(&journal[journalBytes], &span, sizeof span);
  std::memcpy(&journal[needed - bytes], start, bytes);
  journalBytes = needed;
  return true;
}

void StateChange::undoWrites() {
  Span span;
  for (int64_t position = 0; position < journalBytes; position += sizeof span + span.bytes) {
    std::memcpy(&span, &journal[position], sizeof span);
    std::memcpy(span.start, &journal[position + sizeof span], span.bytes);
  }
}

void StateChange::commit(int64_t index) {
  State &state = states[index];
  std::ranges::copy(nexts[index].shape, state.shape);
  state.zeroEntries = nexts[index].zeroEntries;
  if (program->stateRules[index].result < 0)
    return;
  std::swap(state.buffer.data, state.spare);
  std::swap(state.buffer.bytes, state.spareBytes);
  std::ranges::copy(state.shape, state.buffer.shape);
}

void StateChange::finish(bool succeeded) {
  if (!succeeded)
    undoWrites();
  journalBytes = 0;
  for (int64_t index = 0; index < program->state.count; ++index) {
    if (succeeded)
      commit(index);
    else if (isFirstCall)
      clear(states[index]);
    if (program->stateRules[index].result < 0)
      free(std::exchange(states[index].spare, nullptr));
  }
}

const stickle_tensor *stickleStateBuffer(Call *call, int64_t index) {
  StateChange &change = call->workspace.stateChange;
  change.next(index).isLent = true;
  return &change.current(index).buffer;
}

} // namespace stickle::runtime
