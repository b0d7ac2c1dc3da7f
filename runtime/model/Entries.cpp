#include "runtime/model/Entries.h"

#include "runtime/model/Call.h"

namespace stickle::runtime {
namespace {

/// What to write, and where. `ends` may be null.
struct Entries {
  int64_t count;
  const char *data;
  int64_t sequences;
  const int64_t *starts, *ends;
};

struct Cache {
  bool write(const Entries &entries) const {
    for (int64_t row = 0; length > 0 && entryBytes > 0 && row < rows; ++row) {
      int64_t sequence = row / (rows / entries.sequences), start = entries.starts[sequence];
      const char *own = entries.data + row * entries.count * entryBytes;
      if (!(entries.ends ? writeUpTo(row, start, entries.ends[sequence], own, entries.count)
                         : writeAround(row, start, own, entries.count)))
        return false;
    }
    return true;
  }

  char *data;
  int64_t rows, entryBytes, length, capacity;
  /// For a session's state: the entries that a failure must leave as they are, how many at their
  /// end are known to be zeros, and what keeps the journal.
  int64_t oldLength = 0, zeroEntries = 0;
  StateChange *change = nullptr;

private:
  char *at(int64_t row, int64_t entry) const {
    return data + (row * capacity + entry) * entryBytes;
  }

  bool put(int64_t row, int64_t first, int64_t count, const char *source) const {
    int64_t overwritten = std::min(count, oldLength - first);
    if (overwritten > 0 && !change->remember(at(row, first), overwritten * entryBytes))
      return false;
    if (count > 0)
      std::memcpy(at(row, first), source, count * entryBytes);
    return true;
  }

  bool clearFrom(int64_t row, int64_t first) const {
    int64_t firstNew = std::min(std::max(first, oldLength), length);
    std::memset(at(row, firstNew), 0, (length - firstNew) * entryBytes);
    // Most old entries here are zeros already, and need no room in the journal.
    char *start = at(row, first), *end = at(row, std::max(first, oldLength - zeroEntries));
    while (end != start && end[-1] == 0)
      --end;
    if (end != start && !change->remember(start, end - start))
      return false;
    std::memset(start, 0, end - start);
    return true;
  }

  bool writeUpTo(int64_t row, int64_t start, int64_t end, const char *source, int64_t count) const {
    end = std::clamp<int64_t>(end, 0, length);
    start = std::clamp<int64_t>(start, 0, end);
    count = std::min(count, end - start);
    return put(row, start, count, source) && clearFrom(row, start + count);
  }

  bool writeAround(int64_t row, int64_t start, const char *source, int64_t count) const {
    start = (start % length + length) % length;
    int64_t before = std::min(count, length - start), after = std::min(count - before, start);
    return put(row, start, before, source) && put(row, 0, after, source + before * entryBytes);
  }
};

} // namespace

int32_t stickleWriteEntries(Call *, const char *, int64_t rows, int64_t entryBytes, int64_t length,
                            int64_t count, const void *entries, int64_t sequences,
                            const int64_t *starts, int64_t hasEnds, const int64_t *ends,
                            void *cache) {
  Cache{static_cast<char *>(cache), rows, entryBytes, length, length}.write(
      {count, static_cast<const char *>(entries), sequences, starts, hasEnds ? ends : nullptr});
  return STICKLE_OK;
}

int32_t stickleWriteState(Call *call, const char *node, int64_t index, int64_t axis, int64_t length,
                          int64_t count, const void *entries, int64_t sequences,
                          const int64_t *starts, int64_t hasEnds, const int64_t *ends) {
  StateChange &change = call->workspace.stateChange;
  const State &state = change.current(index);
  auto fail = [&] {
    return stickleFail(call, STICKLE_ERROR_MEMORY, node, "out of memory: cannot keep {} entries",
                       &length);
  };
  if (!change.extend(index, axis, length))
    return fail();
  Cache cache{.data = static_cast<char *>(state.buffer.data),
              .rows = Runs(state, axis).count,
              .entryBytes = Runs(state, axis + 1).bytes,
              .length = length,
              .capacity = state.buffer.shape[axis],
              .oldLength = state.shape[axis],
              .zeroEntries = state.zeroEntries,
              .change = &change};
  if (!cache.write(
          {count, static_cast<const char *>(entries), sequences, starts, hasEnds ? ends : nullptr}))
    return fail();
  int64_t used = hasEnds && sequences > 0 ? *std::max_element(ends, ends + sequences) : length;
  change.next(index).zeroEntries = length - std::clamp<int64_t>(used, 0, length);
  return STICKLE_OK;
}

} // namespace stickle::runtime
