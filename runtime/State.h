// What a session keeps. The loader owns it, and a model's library advances it, so these layouts are
// as permanent as Descriptor.h's.
#pragma once

#include "ElementTypes.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace stickle::runtime {

inline constexpr int64_t kStateIdentityBytes = 64;

/// The states that a model has, in the order of the inputs that they feed.
struct StateInfo {
  int64_t count;
  const stickle_tensor_info *tensors;
  /// kStateIdentityBytes hexadecimal digits, which differ from model to model.
  const char *identity;
};

/// One tensor of one session. It is all zeros until a call has succeeded.
struct State {
  /// Its `data` is for free(). It may be longer than the state on one axis, to leave room to grow.
  stickle_tensor buffer;
  int64_t shape[STICKLE_MAX_RANK];
  /// So many entries at the end of a cache are known to be zeros.
  int64_t zeroEntries;
  /// Null, or memory for free() that the next call may use.
  void *spare;
  int64_t spareBytes;
};
static_assert(sizeof(State) == 312 && sizeof(StateInfo) == 24);

/// A state's elements, as runs of bytes that lie a stride apart in its buffer.
struct Runs {
  /// Each run covers the axes from `axis` on.
  Runs(const State &state, int64_t axis) : bytes(findElementType(state.buffer.type)->bytes) {
    strideBytes = bytes;
    for (int64_t other = 0; other < state.buffer.rank; ++other) {
      (other < axis ? count : bytes) *= state.shape[other];
      strideBytes *= other < axis ? 1 : state.buffer.shape[other];
    }
  }
  /// The fewest runs that there can be.
  explicit Runs(const State &state) : Runs(state, findAxisWithRoom(state)) {}

  void copy(void *to, int64_t toStrideBytes, const void *from) const {
    for (int64_t run = 0; bytes > 0 && run < count; ++run)
      std::memcpy(static_cast<char *>(to) + run * toStrideBytes,
                  static_cast<const char *>(from) + run * strideBytes, bytes);
  }

  int64_t count = 1, bytes, strideBytes;

private:
  static int64_t findAxisWithRoom(const State &state) {
    int64_t axis = std::max<int64_t>(state.buffer.rank - 1, 0);
    while (axis > 0 && state.shape[axis] == state.buffer.shape[axis])
      --axis;
    return axis;
  }
};

/// Memory for free() that starts on a cache line, or null. A negative size is one that overflowed.
inline void *allocateState(int64_t bytes) {
  void *memory = nullptr;
  return bytes < 0 || posix_memalign(&memory, 64, std::max<int64_t>(bytes, 1)) ? nullptr : memory;
}

/// Frees its memory, and leaves it as in a new session.
inline void clear(State &state) {
  free(state.buffer.data);
  free(state.spare);
  state = {};
}

} // namespace stickle::runtime
