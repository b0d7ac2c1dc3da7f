// Writes one block of a group that has a cpu.gemm:
//
//   gather its rows of the left operand into scratch, unless they already lie there as a matrix
//   gather its panels of the right operand into scratch, unless they were packed at compile time
//   multiply into a block of scratch
//   run the epilogue, the rest of the group, over that block, and store
//
// Gathering goes through ElementEmitter, so a convolution's windows, padding and casts need no code
// here.
#pragma once

#include "cpu/codegen/Blocking.h"
#include "cpu/fuse/FusedGroup.h"
#include "cpu/microkernel/TileLoops.h"
#include "cpu/schedule/ContractionSchedule.h"

namespace stickle::cpu {

class GemmWriter {
public:
  GemmWriter(Kernel &kernel, const FusedGroup &group);

  bool gathersRows() const { return !leftStride; }
  /// Reserves scratch. With `holdAllPanels`, a batch's whole right operand is gathered at once.
  void prepare(const Blocking &rowBlocks, int64_t maxColumns, bool holdAllPanels);
  const Size &panelBlockCount() const { return panels.count; }
  void write(const Size &batch, const Size &rowBlock, const Size &panelBlock);

  GemmOp op;
  const Contraction product;
  const Tile tile;
  const bool isPacked;
  const Size batches, rowCount, depth, columns;

private:
  void forEachIndex(ArrayRef<unsigned> nest, const Size &position,
                    function_ref<void(const Size &)> body);
  Size newSymbol();
  std::optional<Address> addressOf(const Contraction::Factor &factor);
  bool isRightContiguousInDepth();
  std::optional<Size> findLeftStride();
  size_t countLoopsInRun();
  Size countColumns(const Size &firstColumn, const Size &panelCount, int64_t unit);

  void reduceLoneRow(const Size &panelBlock);
  void multiply(const Size &batch, const Size &rowBlock, const Size &panelBlock);
  void addPatches(const BlockProduct &block, const Size &batch, const Size &firstPanel);
  Value provideRows(const Size &batch, const Size &rowBlock, const Size &count);
  void providePanels(BlockProduct &block, const Size &batch, const Size &panelBlock);
  Size gatherSquares(const Size &firstRow, const Size &count);
  void gatherRow(const Size &row);
  void gatherPanels(const Size &firstPanel, const Size &panelCount);
  void gatherBand(const Size &firstPanel, const Size &panelCount, const Size &begin,
                  const Size &whole);
  void finish(const BlockProduct &block, const Size &firstRow, const Size &firstColumn);

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  const FusedGroup &group;
  ElementEmitter elements;
  const std::optional<NarrowFormat> narrow;
  /// The depth is padded to a multiple of this.
  const int64_t depthUnit;
  const Size steps;
  LoopIndices loops;
  /// The distance in words between rows, if the tile can read the left operand where it lies.
  const std::optional<Size> leftStride;
  const bool isVectorizable;

  Blocking rows, panels;
  bool holdsAllPanels = false;
  Size gatheredStride;
  CachedBlock gatheredRows, gatheredPanels;
  Value sums;
};

} // namespace stickle::cpu
