// Gives an algorithm of the runtime what a generated kernel has: threads, scratch memory, and the
// widest vectors of the library's target.
#pragma once

#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/numeric/Calls.h"
#include "runtime/numeric/Vectors.h"

#include <cstring>

namespace stickle::runtime {

inline constexpr int kMaxVectorBytes = 64;

constexpr int64_t divideUp(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// Calls `body` with a zero of the C++ type.
auto withType(NumberType type, auto body) {
  if (type == NumberType::Float32)
    return body(float());
  if (type == NumberType::Float64)
    return body(double());
  if (type == NumberType::Int32)
    return body(int32_t());
  return body(int64_t());
}

/// The steps of one nn.call. After a step fails, no later one runs. A copy hands out memory that
/// the original hands out again, so pass it by value to a function whose memory is its own.
class Work {
public:
  /// Runs `body(work)`, and gives the status of the first step that failed.
  static int32_t perform(Call *call, auto body) {
    int32_t status = STICKLE_OK;
    body(Work(call, &status));
    return status;
  }

  bool hasFailed() const { return *status != STICKLE_OK; }
  int64_t threads() const { return call->instance.threads; }

  /// Undefined elements that all threads share. Null if this or an earlier step failed.
  template <typename Element> Element *allocate(int64_t count) {
    HeapArray<Arena> &arenas = call->workspace.temporaries;
    char *memory = nullptr;
    if (!hasFailed() && arenas.growTo(++arenasUsed))
      memory = arenas[arenasUsed - 1].reserve(count * sizeof(Element));
    if (!memory && !hasFailed())
      *status = failForMemory(call->message);
    return reinterpret_cast<Element *>(memory);
  }

  struct Items {
    int64_t count;
    /// Of all items, roughly.
    int64_t cycles;
    int64_t scratchBytes = 0;
  };

  /// Runs `body(vectorBytes, item, scratch)` for each item, on as many threads as that is worth.
  template <typename Body> void share(const Items &items, const Body &body) const {
    if (!hasFailed())
      *status = stickleLaunch(call, widestKernel<Body>(), &body, items.count, items.scratchBytes,
                              items.cycles, /*flops=*/0, call->stepName);
  }

private:
  Work(Call *call, int32_t *status) : call(call), status(status) {}

  template <typename Body, int vectorBytes>
  STICKLE_INLINE static void run(const void *body, int64_t begin, int64_t end, void *scratch) {
    for (int64_t item = begin; item < end; ++item)
      (*static_cast<const Body *>(body))(Width<vectorBytes>(), item, static_cast<char *>(scratch));
  }

#if defined(__x86_64__)
  template <typename Body>
  [[gnu::target("arch=x86-64-v3")]] static void runV3(const void *body, int64_t begin, int64_t end,
                                                      void *scratch) {
    run<Body, 32>(body, begin, end, scratch);
  }
  template <typename Body>
  [[gnu::target("arch=x86-64-v4"), clang::min_vector_width(512)]] static void
  runV4(const void *body, int64_t begin, int64_t end, void *scratch) {
    run<Body, 64>(body, begin, end, scratch);
  }

  /// The target decides, and not the machine, so that a library rounds alike wherever it runs.
  template <typename Body> Kernel widestKernel() const {
    const char *features = call->instance.program.cpuFeatures;
    if (strstr(features, "+avx512f"))
      return runV4<Body>;
    return strstr(features, "+avx2") ? runV3<Body> : run<Body, 16>;
  }
#elif defined(__s390x__)
  /// The baseline has no vectors, but the oldest target does.
  template <typename Body>
  [[gnu::target("arch=z15")]] static void runZ15(const void *body, int64_t begin, int64_t end,
                                                 void *scratch) {
    run<Body, 16>(body, begin, end, scratch);
  }
  template <typename Body> Kernel widestKernel() const { return runZ15<Body>; }
#else
  template <typename Body> Kernel widestKernel() const { return run<Body, 16>; }
#endif

  Call *call;
  int32_t *status;
  size_t arenasUsed = 0;
};

} // namespace stickle::runtime
