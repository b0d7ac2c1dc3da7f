// A block of working memory that only ever grows, so that steady-state calls allocate nothing.
#pragma once

#include <cstdint>
#include <cstdlib>

namespace stickle::runtime {

/// Memory for free(), or null. Much of it comes in huge pages, since kernels would otherwise wait
/// for the TLB.
char *allocateTensors(int64_t bytes, int64_t alignment);

/// No machine has this much. Staying below it keeps sums and small multiples of sizes in range.
inline constexpr int64_t kMaxAllocationBytes = int64_t{1} << 48;

class Arena {
public:
  Arena() = default;
  Arena(const Arena &) = delete;
  ~Arena() { free(memory); }

  /// At least `bytes` bytes, aligned and with slack as Abi.h promises, or null. Old contents are
  /// lost.
  char *reserve(int64_t bytes) { return bytes >= 0 && bytes < capacity ? memory : grow(bytes); }

private:
  char *grow(int64_t bytes);

  char *memory = nullptr;
  int64_t capacity = 0;
};

} // namespace stickle::runtime
