// Looks strings, numbers and n-grams up in the tables of KeyTable.h.
#include "runtime/model/Call.h"
#include "runtime/text/Calls.h"
#include "runtime/text/KeyTable.h"

namespace stickle::runtime {
namespace {

struct NumberTable {
  int64_t find(int64_t number) const {
    return findSlot(slots, slotCount, hashKey(seed, number),
                    [&](int32_t position) { return keys[position] == number; });
  }

  int64_t seed, slotCount;
  const int32_t *slots;
  const int64_t *keys;
};

/// Counts the n-grams of `words` that start at `start`, and whose words are `gap` apart.
void followGram(const NumberTable &edges, std::span<const int64_t> words, size_t start, size_t gap,
                float *visits) {
  int64_t node = 0;
  for (size_t place = start; place < words.size() && words[place] >= 0; place += gap) {
    node = edges.find(edgeKey(node, words[place])) + 1;
    if (node == 0)
      return;
    // A lone word has no gaps, so only one of them may count it.
    if (place > start || gap == 1)
      ++visits[node];
  }
}

} // namespace

int32_t stickleFindStrings(Call *call, const char *, int64_t seed, int64_t slotCount,
                           const int32_t *slots, const int64_t *keys, int64_t count,
                           const int64_t *strings, int64_t *positions) {
  const StringStore &store = call->workspace.strings;
  std::transform(strings, strings + count, positions, [&](int64_t handle) {
    std::string_view text = store[handle];
    return findSlot(slots, slotCount, hashKey(seed, text),
                    [&](int32_t position) { return store[keys[position]] == text; });
  });
  return STICKLE_OK;
}

int32_t stickleFindNumbers(Call *, const char *, int64_t seed, int64_t slotCount,
                           const int32_t *slots, const int64_t *keys, int64_t count,
                           const int64_t *numbers, int64_t *positions) {
  NumberTable table{seed, slotCount, slots, keys};
  std::transform(numbers, numbers + count, positions,
                 [&](int64_t number) { return table.find(number); });
  return STICKLE_OK;
}

int32_t stickleCountGrams(Call *, const char *, int64_t seed, int64_t slotCount,
                          const int32_t *slots, const int64_t *keys, int64_t nodeCount,
                          int64_t maxSkip, int64_t rows, int64_t length, const int64_t *words,
                          float *visits) {
  NumberTable edges{seed, slotCount, slots, keys};
  std::fill_n(visits, rows * nodeCount, 0);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t start = 0; start < length; ++start)
      for (int64_t skip = 0; skip <= std::min(maxSkip, length - start); ++skip)
        followGram(edges, std::span(words + row * length, length), start, skip + 1,
                   visits + row * nodeCount);
  return STICKLE_OK;
}

} // namespace stickle::runtime
