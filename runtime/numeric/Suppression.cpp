// NonMaxSuppression. One class of one image is a work item. It filters by score first, and sorts
// only as many of the rest as it comes to.
#include "runtime/numeric/Ranking.h"

namespace stickle::runtime {
namespace {

constexpr int64_t kMaxLanes = kMaxVectorBytes / sizeof(float);

struct Box {
  STICKLE_INLINE Box(const float *numbers, bool isCentred) {
    for (int axis : {0, 1}) {
      float a = numbers[axis], b = numbers[axis + 2];
      low[axis] = isCentred ? a - b / 2 : a < b ? a : b;
      high[axis] = isCentred ? a + b / 2 : a < b ? b : a;
      area *= high[axis] - low[axis];
    }
  }

  float low[2], high[2], area = 1;
};

/// The boxes that were kept so far, with a vector for each of their numbers.
template <int lanes> class KeptBoxes {
public:
  explicit KeptBoxes(char *memory) : groups(reinterpret_cast<Group *>(memory)) {}

  STICKLE_INLINE void add(const Box &box) {
    Group &group = groups[count / lanes];
    int64_t lane = count++ % lanes;
    // No box overlaps the lanes that are still to be filled.
    if (lane == 0)
      group = {.area = NAN};
    for (int axis : {0, 1}) {
      group.low[axis][lane] = box.low[axis];
      group.high[axis][lane] = box.high[axis];
    }
    group.area[lane] = box.area;
  }

  STICKLE_INLINE bool hides(const Box &box, float mostOverlap) const {
    for (const Group *group = groups; group < groups + divideUp(count, lanes); ++group) {
      Lanes shared = 1;
      for (int axis : {0, 1}) {
        Lanes low = group->low[axis] > box.low[axis] ? group->low[axis] : box.low[axis];
        Lanes high = group->high[axis] < box.high[axis] ? group->high[axis] : box.high[axis];
        shared *= high > low ? high - low : 0;
      }
      if (bitsOf(shared / (group->area + box.area - shared) > mostOverlap))
        return true;
    }
    return false;
  }

  int64_t count = 0;

private:
  using Lanes = Vector<float, lanes>;
  struct Group {
    Lanes low[2], high[2], area;
  };

  Group *groups;
};

struct Suppression {
  int64_t keptBytes() const { return divideUp(most, kMaxLanes) * kMaxLanes * sizeof(Box); }
  int64_t scratchBytes() const {
    return keptBytes() + Ranking<int32_t>::bytesFor(boxCount) +
           boxCount * (sizeof(int64_t) + sizeof(float));
  }

  /// Lists the boxes that one class keeps, and counts them.
  template <int vectorBytes>
  STICKLE_INLINE int64_t run(const float *boxes, const float *scores, char *scratch,
                             int64_t *kept) const {
    constexpr int lanes = vectorBytes / sizeof(float);
    char *rankingMemory = scratch + keptBytes();
    auto *candidates =
        reinterpret_cast<int64_t *>(rankingMemory + Ranking<int32_t>::bytesFor(boxCount));
    auto *candidateScores = reinterpret_cast<float *>(candidates + boxCount);
    int64_t candidateCount = 0;
    forEachWhere<lanes>(
        0, boxCount,
        [&, least = leastScore, takesAll = -int32_t(!filters)](auto width, int64_t box)
            STICKLE_INLINE { return (load<width>(scores + box) > least) | takesAll; },
        [&](int64_t box) STICKLE_INLINE {
          candidateScores[candidateCount] = scores[box];
          candidates[candidateCount++] = box;
        });

    KeptBoxes<lanes> keptBoxes(scratch);
    Ranking<int32_t> ranking(rankingMemory, boxCount);
    for (int64_t rank = 0; rank < candidateCount && keptBoxes.count < most; ++rank) {
      // Sorting several times as many as before keeps the repeated work small.
      if (rank == ranking.count)
        Selection(candidateCount, std::min(std::max(8 * rank, 2 * most), candidateCount))
            .run<vectorBytes>(Keys(candidateScores, /*greatestFirst=*/true), ranking);
      int64_t position = candidates[ranking.positions[rank]];
      Box box(boxes + 4 * position, areCentred);
      if (keptBoxes.hides(box, mostOverlap))
        continue;
      kept[keptBoxes.count] = position;
      keptBoxes.add(box);
    }
    return keptBoxes.count;
  }

  int64_t boxCount, most;
  bool areCentred, filters;
  float mostOverlap, leastScore;
};

} // namespace

int32_t stickleComputeSuppression(Call *call, const char *, int64_t images, int64_t classes,
                                  int64_t boxCount, int64_t most, int64_t areCentred,
                                  int64_t filters, const float *thresholds, const float *boxes,
                                  const float *scores, int64_t *counts, int64_t *kept) {
  Suppression task{boxCount, most, areCentred != 0, filters != 0, thresholds[0], thresholds[1]};
  int64_t rows = images * classes;
  return Work::perform(call, [&](Work work) {
    work.share({rows, rows * (boxCount / 2 + 16 * most), task.scratchBytes()},
               [&](auto vectorBytes, int64_t row, char *scratch) STICKLE_INLINE {
                 counts[row] =
                     task.run<vectorBytes>(boxes + row / classes * boxCount * 4,
                                           scores + row * boxCount, scratch, kept + row * most);
               });
  });
}

} // namespace stickle::runtime
