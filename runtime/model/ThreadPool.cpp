#include "runtime/model/ThreadPool.h"

#include "runtime/model/Clock.h"
#include "runtime/model/FloatEnvironment.h"
#include "runtime/model/Futex.h"

#include <csignal>
#include <sched.h>

namespace stickle::runtime {
namespace {

/// Long enough to bridge the serial kernels of a call, since a wake-up takes about 50 µs.
constexpr int64_t kSpinNs = 1'000'000;
/// From here on a spinning thread lets others use its core.
constexpr int64_t kYieldAfterNs = 50'000;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// False if `done` has not come true within kSpinNs.
template <typename Predicate> bool spinUntil(Predicate done) {
  for (int64_t startNs = 0;;) {
    for (int poll = 0; poll < 64; ++poll, relax())
      if (done())
        return true;
    int64_t nowNs = monotonicNs();
    startNs = startNs ? startNs : nowNs;
    if (nowNs - startNs > kSpinNs)
      return false;
    if (nowNs - startNs > kYieldAfterNs)
      sched_yield();
  }
}

template <typename T> bool change(std::atomic<T> &word, T from, T to) {
  return word.compare_exchange_strong(from, to);
}

} // namespace

void ThreadPool::Lane::post(State newState) {
  State old = state.exchange(newState);
  if (old == Sleeping || old == Awaited)
    wake(state);
}

/// The worker's side. False when the pool stops.
bool ThreadPool::Lane::awaitJob() {
  while (state != Stopping) {
    if (!spinUntil([&] { return state != Idle; }) && change(state, Idle, Sleeping))
      sleepWhile(state, Sleeping);
    if (change(state, Offered, Running))
      return true;
  }
  return false;
}

/// The caller's side, once no items are left to take.
void ThreadPool::Lane::awaitFinish() {
  if (state == Offered && change(state, Offered, Idle))
    return;
  if (!spinUntil([&] { return state != Running; }) && change(state, Running, Awaited))
    sleepWhile(state, Awaited);
}

ThreadPool::ThreadPool(int64_t threads) {
  if (!lanes.growTo(threads))
    return;
  // Workers inherit this mask, which leaves the process's signals to the application's threads.
  // A blocked fault, such as a read from a mapped input that has gone, would skip its handler.
  sigset_t blocked, callers;
  sigfillset(&blocked);
  for (int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  auto start = [](void *argument) -> void * {
    Lane &lane = *static_cast<Lane *>(argument);
    lane.pool->serve(lane);
    return nullptr;
  };
  for (; laneCount < threads; ++laneCount) {
    Lane &lane = lanes[laneCount];
    lane.pool = this;
    if (pthread_create(&lane.thread, nullptr, start, &lane))
      break;
  }
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
}

ThreadPool::~ThreadPool() {
  if (wasInherited())
    return;
  for (int64_t index = 1; index < laneCount; ++index)
    lanes[index].post(Stopping);
  for (int64_t index = 1; index < laneCount; ++index)
    pthread_join(lanes[index].thread, nullptr);
}

bool ThreadPool::tryRun(const Job &newJob) {
  if (laneCount == 1 || busy.exchange(true, std::memory_order_acquire))
    return false;
  job = newJob;
  job.threads = std::min(job.threads, laneCount);

  int64_t share = job.items / job.threads, longerShares = job.items % job.threads;
  for (int64_t index = 0, begin = 0; index < job.threads; ++index) {
    lanes[index].next.store(begin, std::memory_order_relaxed);
    begin += share + (index < longerShares);
    lanes[index].end = begin;
  }
  for (int64_t index = 1; index < job.threads; ++index)
    lanes[index].post(Offered);
  work(0);
  for (int64_t index = 1; index < job.threads; ++index)
    lanes[index].awaitFinish();

  busy.store(false, std::memory_order_release);
  return true;
}

void ThreadPool::serve(Lane &lane) {
  FloatEnvironment environment;
  while (lane.awaitJob()) {
    work(&lane - lanes.begin());
    lane.post(Idle);
  }
}

void ThreadPool::work(int64_t self) {
  char *scratch = job.scratch + self * job.scratchStrideBytes;
  __builtin_memset(scratch, 0, kClearedScratchBytes);
  for (int64_t offset = 0; offset < job.threads; ++offset) {
    Lane &lane = lanes[(self + offset) % job.threads];
    for (int64_t begin = lane.next.load(std::memory_order_relaxed); begin < lane.end;) {
      // Taking half of what is left makes few chunks, and the last ones small.
      int64_t left = lane.end - begin;
      int64_t end = begin + std::min(left, std::max(left / 2, job.minChunkItems));
      if (lane.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) {
        job.kernel(job.arguments, begin, end, scratch);
        begin = lane.next.load(std::memory_order_relaxed);
      }
    }
  }
}

} // namespace stickle::runtime
