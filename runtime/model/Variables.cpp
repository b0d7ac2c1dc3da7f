#include "runtime/model/Variables.h"

#include "runtime/model/Call.h"
#include "runtime/model/Futex.h"

#include <cstring>
#include <utility>

namespace stickle::runtime {
namespace {

Variables &takeVariables(Call *call) {
  if (!std::exchange(call->hasVariables, true))
    call->instance.variables.awaitTurn();
  return call->instance.variables;
}

} // namespace

struct Variables::Entry {
  int64_t key = 0;
  Entry *next = nullptr;
  HeapArray<char> copies[2];
};

Variables::~Variables() {
  for (Entry *entry = entries; entry;)
    destroy(std::exchange(entry, entry->next));
}

void Variables::awaitTurn() {
  for (pid_t self = getpid(); holder.exchange(self) == self;)
    sleepWhile(holder, self);
}

void Variables::endTurn(bool succeeded) {
  successes += succeeded;
  holder = 0;
  wake(holder);
}

Variables::Entry *Variables::find(int64_t key) const {
  Entry *entry = entries;
  while (entry && entry->key != key)
    entry = entry->next;
  return entry;
}

const void *Variables::findCurrent(int64_t key) const {
  return successes ? find(key)->copies[successes % 2].begin() : nullptr;
}

void *Variables::findNext(int64_t key, int64_t bytes) {
  Entry *entry = find(key);
  if (!entry) {
    entry = create<Entry>();
    size_t count = std::max<int64_t>(bytes, 1);
    if (!entry || !entry->copies[0].growTo(count) || !entry->copies[1].growTo(count)) {
      destroy(entry);
      return nullptr;
    }
    entry->key = key;
    entry->next = entries;
    entries = entry;
  }
  return entry->copies[(successes + 1) % 2].begin();
}

int32_t stickleLoadVariable(Call *call, const char *, int64_t key, int64_t bytes, void *data) {
  if (const void *current = takeVariables(call).findCurrent(key))
    std::memcpy(data, current, bytes);
  return STICKLE_OK;
}

int32_t stickleStoreVariable(Call *call, const char *node, int64_t key, int64_t bytes,
                             const void *data) {
  void *next = takeVariables(call).findNext(key, bytes);
  if (!next)
    return stickleFail(call, STICKLE_ERROR_MEMORY, node, "out of memory: cannot keep {} bytes",
                       &bytes);
  std::memcpy(next, data, bytes);
  return STICKLE_OK;
}

} // namespace stickle::runtime
