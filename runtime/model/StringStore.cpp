#include "runtime/model/StringStore.h"

namespace stickle::runtime {

void StringStore::clear() {
  constantCount = 1;
  viewCount = 0;
  usedBlocks = 0;
  room = {};
  exhausted = false;
}

void StringStore::useConstants(std::span<const int64_t> offsets, const char *bytes) {
  constantOffsets = offsets.data();
  constantBytes = bytes;
  constantCount = std::ssize(offsets) - 1;
}

int64_t StringStore::add(std::string_view text) {
  constexpr int64_t kFirstViews = 64;
  if (!exhausted && views.begin() + viewCount == views.end())
    exhausted = !views.growTo(2 * viewCount + kFirstViews);
  if (exhausted)
    return 0;
  views[viewCount] = text;
  return constantCount + viewCount++;
}

int64_t StringStore::addCopy(std::string_view first, std::string_view second) {
  char *text = allocate(std::ssize(first) + std::ssize(second));
  return text ? add({text, std::ranges::copy(second, std::ranges::copy(first, text).out).out}) : 0;
}

char *StringStore::allocate(int64_t bytes) {
  constexpr int64_t kFirstBlockBytes = 4096;
  if (!exhausted && bytes >= std::ssize(room)) {
    int64_t wanted = std::max(bytes, kFirstBlockBytes << usedBlocks);
    char *block = usedBlocks < blocks.size() ? blocks[usedBlocks++].reserve(wanted) : nullptr;
    room = std::span(block, block ? wanted : 0);
    exhausted = !block;
  }
  if (exhausted)
    return nullptr;
  char *text = room.data();
  room = room.subspan(bytes);
  return text;
}

} // namespace stickle::runtime
