#include "runtime/model/Arena.h"

#include "runtime/Abi.h"
#include "runtime/model/Heap.h"

#include <sys/mman.h>

namespace stickle::runtime {

char *allocateTensors(int64_t bytes, int64_t alignment) {
  constexpr int64_t kHugePageBytes = 2 << 20;
  bool huge = bytes >= kHugePageBytes;
  void *memory = allocateAligned(bytes, huge ? kHugePageBytes : alignment);
  if (memory && huge)
    madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return static_cast<char *>(memory);
}

char *Arena::grow(int64_t bytes) {
  if (bytes < 0 || bytes > kMaxAllocationBytes)
    return nullptr;
  free(memory);

  // Pages that are never touched cost nothing, and the headroom serves slowly rising sizes.
  int64_t wanted = bytes + 1 + bytes / 8;
  memory = allocateTensors(wanted + kArenaSlackBytes, kArenaAlignment);
  capacity = memory ? wanted : 0;
  return memory;
}

} // namespace stickle::runtime
