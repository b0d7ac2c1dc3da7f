// Fork-join for kernels that last as little as ten microseconds.
//
// Each thread starts on its own contiguous share of the items, so that consecutive kernels find
// their rows in the same core's cache, and then helps with the others' shares. The caller takes
// part and never waits for a worker that has not begun: a sleeping or descheduled worker costs
// speed, not progress.
#pragma once

#include "runtime/Abi.h"
#include "runtime/model/Heap.h"

#include <atomic>
#include <pthread.h>
#include <unistd.h>

namespace stickle::runtime {

/// IBM Z has the longest cache lines.
inline constexpr size_t kCacheLineBytes = 256;

struct Job {
  Kernel kernel;
  const void *arguments;
  int64_t items;
  int64_t threads;
  int64_t minChunkItems;
  char *scratch;
  int64_t scratchStrideBytes;
};

class ThreadPool {
public:
  /// Starts `threads - 1` workers, or as many as the system allows.
  explicit ThreadPool(int64_t threads);
  ~ThreadPool();

  /// Runs the job to its end, or returns false at once if another caller has the pool.
  bool tryRun(const Job &newJob);

  /// A child of fork() inherits the pool's memory but not its threads.
  bool wasInherited() const { return process != getpid(); }

private:
  enum State : uint32_t {
    Idle,     ///< The worker spins.
    Sleeping, ///< The worker waits in the kernel.
    Offered,  ///< There is a job, which the caller may still take back.
    Running,
    Awaited, ///< Running, while the caller waits in the kernel.
    Stopping,
  };

  /// One thread's mailbox and its share of the items. Lane 0 is the caller's.
  struct alignas(kCacheLineBytes) Lane {
    std::atomic<State> state{Idle};
    std::atomic<int64_t> next{0};
    int64_t end = 0;
    ThreadPool *pool = nullptr;
    pthread_t thread{};

    void post(State newState);
    bool awaitJob();
    void awaitFinish();
  };

  void serve(Lane &lane);
  void work(int64_t self);

  alignas(kCacheLineBytes) std::atomic<bool> busy{false};
  alignas(kCacheLineBytes) Job job{};
  HeapArray<Lane> lanes;
  int64_t laneCount = 1;
  pid_t process = getpid();
};

} // namespace stickle::runtime
