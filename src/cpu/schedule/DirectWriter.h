// Writes rows of a group that has a cpu.direct:
//
//   for each tile of rows, group and vector of columns:
//     for each step of depth: add to the sum of every row, which stays in registers
//     run the epilogue on those sums, and store
#pragma once

#include "cpu/fuse/FusedGroup.h"
#include "cpu/schedule/ContractionSchedule.h"

namespace stickle::cpu {

class DirectWriter {
public:
  DirectWriter(Kernel &kernel, const FusedGroup &group, Contraction direct);

  /// `first` must be a multiple of the tile's height, and so must `count` but for the last rows.
  void write(ArrayRef<Size> batchIndices, const Size &first, const Size &count);

  const Contraction product;
  const Size rowCount;
  /// The rows of a tile.
  int64_t height;

private:
  void chooseTile(bool isVectorizable);
  void selectSum(int64_t sum);
  void writeTiles(const Size &begin, const Size &end, int64_t rows);
  void writeTile(int64_t rows);
  Values accumulate(ElementEmitter inner, const LoopBlock &block, ArrayRef<unsigned> remaining,
                    Values sums);
  Values addTaps(ElementEmitter &inner, Values sums);

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  const FusedGroup &group;
  ElementEmitter elements;
  LoopIndices loops;
  /// Where the current tile starts.
  Size firstRow, firstColumn;
  VectorContext along;
  /// The taps of a sliding window whose weights stay in registers, or 0.
  int64_t heldTaps = 0;
  /// A row of the tile is `pieces` vectors of `width`, since LLVM handles only powers of two well.
  int64_t width, pieces = 1;
};

} // namespace stickle::cpu
