// Writes new entries into a cache, as `state.write_entries` describes. A *row* is the entries at
// one index of the axes before theirs, such as one head's keys of one sequence.
#pragma once

#include <cstdint>

namespace stickle::runtime {

struct Call;

extern "C" {

/// Each row of `cache` holds `length` entries, and gets `count` of `entries`. The `sequences` take
/// equal shares of the rows. `ends` counts only if `hasEnds`.
int32_t stickleWriteEntries(Call *call, const char *node, int64_t rows, int64_t entryBytes,
                            int64_t length, int64_t count, const void *entries, int64_t sequences,
                            const int64_t *starts, int64_t hasEnds, const int64_t *ends,
                            void *cache);

/// The same for a session's state number `index`, which first grows to `length` along `axis`. A
/// call writes to each state at most once.
int32_t stickleWriteState(Call *call, const char *node, int64_t index, int64_t axis, int64_t length,
                          int64_t count, const void *entries, int64_t sequences,
                          const int64_t *starts, int64_t hasEnds, const int64_t *ends);
}

} // namespace stickle::runtime
