// The tensors that a model keeps from one call to the next, such as TOSA's variables.
#pragma once

#include <atomic>
#include <cstdint>
#include <sys/types.h>

namespace stickle::runtime {

struct Call;

/// Calls take turns. Each reads one copy of every variable and writes the other, and only a call
/// that succeeds makes its copies the current ones. So neither a failure nor a fork() in the middle
/// of a call leaves a mixture.
class Variables {
public:
  ~Variables();

  void awaitTurn();
  /// A call that succeeded has stored every variable.
  void endTurn(bool succeeded);

  /// Null until a call has succeeded.
  const void *findCurrent(int64_t key) const;
  /// Where the value for later calls goes. Null when memory has run out.
  void *findNext(int64_t key, int64_t bytes);

private:
  struct Entry;
  Entry *find(int64_t key) const;

  std::atomic<Entry *> entries{nullptr};
  std::atomic<int64_t> successes{0};
  /// The process whose turn it is, or 0. A child of fork() need not wait for its parent's call.
  std::atomic<pid_t> holder{0};
};

extern "C" {

/// Leaves `data`, which holds the initial value, as it is before the first store.
int32_t stickleLoadVariable(Call *call, const char *node, int64_t key, int64_t bytes, void *data);
int32_t stickleStoreVariable(Call *call, const char *node, int64_t key, int64_t bytes,
                             const void *data);
}

} // namespace stickle::runtime
