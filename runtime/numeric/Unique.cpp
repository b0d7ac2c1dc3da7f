// Unique. Sorting the rows brings the equal ones together. They are sorted by their first column,
// and then only the runs that are still tied by the next, so rows that differ early are not read
// on.
#include "runtime/numeric/Ranking.h"

#include <span>

namespace stickle::runtime {
namespace {

constexpr int64_t kCyclesPerNumber = 16;
/// Tied rows mostly stay tied, which is quicker to see in this many columns at once.
constexpr int64_t kColumnsAtOnce = 16;

struct Groups {
  int64_t count = 0;
  int64_t *ofRow, *firsts, *sizes;
};

template <typename Number> class Grouping {
public:
  static int64_t bytesFor(int64_t rows) {
    return rows * sizeof(int64_t) + Ranking<Key>::bytesFor(rows);
  }

  Grouping(const Number *numbers, int64_t rows, int64_t length, char *scratch, Groups &groups)
      : keys(numbers, /*greatestFirst=*/false), rows(rows), length(length),
        order(reinterpret_cast<int64_t *>(scratch)),
        ranking(scratch + rows * sizeof(int64_t), rows), groups(groups), runSizes(groups.sizes),
        runColumns(groups.firsts) {}

  /// Numbers the groups in sorted order.
  void run() {
    std::iota(order, order + rows, 0);
    runSizes[0] = rows;
    runColumns[0] = 0;
    for (int64_t place = 0; place < rows;) {
      std::span tied(order + place, runSizes[place]);
      int64_t column = tied.size() == 1 ? length : skipEqualColumns(tied, runColumns[place]);
      if (column < length) {
        splitRun(place, column);
        continue;
      }
      const int64_t group = groups.count++;
      for (int64_t row : tied)
        groups.ofRow[row] = group;
      groups.firsts[group] = tied.front();
      groups.sizes[group] = tied.size();
      place += tied.size();
    }
  }

private:
  using Key = KeyOf<Number>;

  int64_t skipEqualColumns(std::span<const int64_t> tied, int64_t column) const {
    for (; column + kColumnsAtOnce <= length; column += kColumnsAtOnce) {
      auto bitsOfRow = [&](int64_t row) {
        return load<kColumnsAtOnce>(
            reinterpret_cast<const Key *>(keys.numbers + row * length + column));
      };
      for (int64_t row : tied.subspan(1))
        if (__builtin_reduce_or(bitsOfRow(row) ^ bitsOfRow(tied.front())))
          return column;
    }
    return column;
  }

  void splitRun(int64_t start, int64_t column) {
    const int64_t size = ranking.count = runSizes[start];
    std::copy_n(order + start, size, ranking.positions);
    for (int64_t rank = 0; rank < size; ++rank)
      ranking.keys[rank] = keys[order[start + rank] * length + column];
    ranking.sort();
    std::copy_n(ranking.positions, size, order + start);
    for (int64_t first = 0, end = 1; first < size; first = end++) {
      while (end < size && ranking.keys[end] == ranking.keys[first])
        ++end;
      runSizes[start + first] = end - first;
      runColumns[start + first] = column + 1;
    }
  }

  const Keys<Number> keys;
  const int64_t rows, length;
  int64_t *order;
  Ranking<Key> ranking;
  Groups &groups;
  /// At the first place of each run in `order`: its size, and the columns in which it is tied. The
  /// groups that are finished never reach that far, so these share their memory.
  int64_t *runSizes, *runColumns;
};

void renumberByAppearance(Groups &groups, int64_t rows, int64_t *scratch) {
  int64_t *numbers = scratch, *sizes = scratch + groups.count;
  std::fill_n(numbers, groups.count, -1);
  std::copy_n(groups.sizes, groups.count, sizes);
  for (int64_t row = 0, next = 0; row < rows; ++row) {
    const int64_t group = groups.ofRow[row];
    if (numbers[group] < 0) {
      groups.firsts[next] = row;
      groups.sizes[next] = sizes[group];
      numbers[group] = next++;
    }
    groups.ofRow[row] = numbers[group];
  }
}

} // namespace

int32_t stickleComputeUnique(Call *call, const char *, NumberType type, int64_t isSorted,
                             int64_t rows, int64_t length, const void *numbers, int64_t *groupCount,
                             int64_t *groupOfRow, int64_t *firsts, int64_t *counts) {
  Groups groups{.ofRow = groupOfRow, .firsts = firsts, .sizes = counts};
  auto run = [&](auto, int64_t, char *scratch) {
    withType(type, [&]<typename Number>(Number) {
      Grouping(static_cast<const Number *>(numbers), rows, length, scratch, groups).run();
    });
    if (!isSorted)
      renumberByAppearance(groups, rows, reinterpret_cast<int64_t *>(scratch));
  };
  int32_t status = Work::perform(call, [&](Work work) {
    work.share({rows > 0, rows * length * kCyclesPerNumber, Grouping<int64_t>::bytesFor(rows)},
               run);
  });
  *groupCount = groups.count;
  return status;
}

} // namespace stickle::runtime
