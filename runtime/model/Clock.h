// The clock behind profiles and spin limits.
#pragma once

#include <cstdint>
#include <ctime>

namespace stickle::runtime {

inline int64_t monotonicNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// It moves every few milliseconds, and is several times quicker to read.
inline int64_t coarseMonotonicNs() { return monotonicNs(CLOCK_MONOTONIC_COARSE); }

} // namespace stickle::runtime
