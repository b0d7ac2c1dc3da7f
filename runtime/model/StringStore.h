// The strings of one call. Generated code knows a string only by its handle, an int64 that it moves
// about like any other number. The model's constants have the first handles, and 0 is "".
//
// Every string here is valid UTF-8. It may lie in an input or in another string, so a token costs
// no copy, and it lasts until the call ends.
#pragma once

#include "runtime/model/Arena.h"
#include "runtime/model/Heap.h"

#include <array>
#include <span>
#include <string_view>

namespace stickle::runtime {

class StringStore {
public:
  /// Forgets the strings, and keeps their memory for the next call.
  void clear();
  /// Constant `handle` is the bytes from `offsets[handle]` up to `offsets[handle + 1]`.
  void useConstants(std::span<const int64_t> offsets, const char *bytes);

  /// A number that is no handle gives "".
  std::string_view operator[](int64_t handle) const {
    if (handle > 0 && handle < constantCount)
      return {constantBytes + constantOffsets[handle], constantBytes + constantOffsets[handle + 1]};
    return handle >= constantCount && handle < nextHandle() ? views[handle - constantCount] : "";
  }

  /// Handles are given out in order.
  int64_t nextHandle() const { return constantCount + viewCount; }
  /// `text` must last as long as the call.
  int64_t add(std::string_view text);
  /// Adds a copy of the two, joined.
  int64_t addCopy(std::string_view first, std::string_view second = {});
  /// Room for new text, or null.
  char *allocate(int64_t bytes);

  /// Whether memory has run out since `clear`. What could not be added got the handle 0.
  bool isExhausted() const { return exhausted; }

private:
  const int64_t *constantOffsets = nullptr;
  const char *constantBytes = nullptr;
  int64_t constantCount = 1;

  HeapArray<std::string_view> views;
  int64_t viewCount = 0;

  /// Text never moves, so it lies in blocks, each at least twice as large as the one before.
  std::array<Arena, 36> blocks;
  size_t usedBlocks = 0;
  std::span<char> room;
  bool exhausted = false;
};

} // namespace stickle::runtime
