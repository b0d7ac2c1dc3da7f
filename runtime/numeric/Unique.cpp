// Unique. Sorting the rows brings the equal ones together.
#include "runtime/numeric/Ranking.h"

namespace stickle::runtime {
namespace {

constexpr int64_t kCyclesPerNumber = 16;

/// Numbers the groups in sorted order, and counts them.
template <typename Number>
int64_t findGroups(Keys<Number> keys, int64_t rows, int64_t length, char *scratch,
                   int64_t *groupOfRow) {
  Ranking<KeyOf<Number>> ranking(scratch, rows);
  for (int64_t row = 0; row < rows; ++row)
    ranking.add(0, row);
  // The sort is stable, so the column that comes last here decides first.
  for (int64_t column = length - 1; column >= 0; --column) {
    for (int64_t place = 0; place < rows; ++place)
      ranking.keys[place] = keys[ranking.positions[place] * length + column];
    ranking.sort();
  }

  int64_t group = 0;
  groupOfRow[ranking.positions[0]] = group;
  for (int64_t place = 1; place < rows; ++place) {
    int64_t row = ranking.positions[place], previous = ranking.positions[place - 1];
    bool differs = ranking.keys[place] != ranking.keys[place - 1];
    for (int64_t column = 1; column < length && !differs; ++column)
      differs = keys[row * length + column] != keys[previous * length + column];
    group += differs;
    groupOfRow[row] = group;
  }
  return group + 1;
}

void renumberByAppearance(int64_t rows, int64_t groups, int64_t *groupOfRow, int64_t *numbers) {
  std::fill_n(numbers, groups, -1);
  for (int64_t row = 0, next = 0; row < rows; ++row) {
    int64_t &number = numbers[groupOfRow[row]];
    if (number < 0)
      number = next++;
    groupOfRow[row] = number;
  }
}

} // namespace

int32_t stickleComputeUnique(Call *call, const char *, NumberType type, int64_t isSorted,
                             int64_t rows, int64_t length, const void *numbers, int64_t *groupCount,
                             int64_t *groupOfRow, int64_t *firsts, int64_t *counts) {
  auto run = [&](auto, int64_t, char *scratch) {
    withType(type, [&]<typename Number>(Number) {
      Keys keys(static_cast<const Number *>(numbers), /*greatestFirst=*/false);
      *groupCount = findGroups(keys, rows, length, scratch, groupOfRow);
    });
    if (!isSorted)
      renumberByAppearance(rows, *groupCount, groupOfRow, /*numbers=*/counts);
    std::fill_n(counts, *groupCount, 0);
    for (int64_t row = rows - 1; row >= 0; --row) {
      firsts[groupOfRow[row]] = row;
      ++counts[groupOfRow[row]];
    }
  };
  *groupCount = 0;
  return Work::perform(call, [&](Work work) {
    work.share({rows > 0, rows * length * kCyclesPerNumber, Ranking<int64_t>::bytesFor(rows)}, run);
  });
}

} // namespace stickle::runtime
