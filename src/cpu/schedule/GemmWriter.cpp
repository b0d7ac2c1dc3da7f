#include "cpu/schedule/GemmWriter.h"

#include "cpu/codegen/Memory.h"
#include "cpu/fuse/AccessAnalysis.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

/// The same sums as a linalg.generic that stands in no block.
OwningOpRef<linalg::GenericOp> generalize(const Contraction &product, Location loc) {
  ImplicitLocOpBuilder builder(loc, loc.getContext());
  auto body = [&](ImplicitLocOpBuilder &inner, ValueRange in) {
    Value left = product.left.convert(inner, in[0], product.accumulator());
    return multiplyAdd(inner, left, product.right.convert(inner, in[1], left.getType()), in[2]);
  };
  return nn::generic(builder, {product.left.tensor, product.right.tensor}, product.init,
                     product.maps(), body)
      .getDefiningOp<linalg::GenericOp>();
}

} // namespace

GemmWriter::GemmWriter(Kernel &kernel, const FusedGroup &group)
    : op(cast<GemmOp>(group.anchor)), product(op.getContraction()),
      tile(*Tile::read(op.getMicrokernel(), kernel.library.target)), isPacked(op.getPackedFrom()),
      batches(product.countOf(product.batch)), rowCount(product.countOf(product.rows)),
      depth(product.countOf(product.depth)), columns(product.columns()), kernel(kernel),
      builder(kernel.builder), group(group), elements(kernel), narrow(NarrowFormat::of(op)),
      depthUnit(narrow ? narrow->depthPerUnit() : tile.kernel->depthPerStep),
      steps(depth.ceilDiv(depthUnit) * (depthUnit / tile.kernel->depthPerStep)),
      loops(builder, product), leftStride(findLeftStride()),
      isVectorizable(AccessAnalysis(group, kernel.inlined, kernel.library).isVectorizable()) {}

void GemmWriter::prepare(const Blocking &rowBlocks, int64_t maxColumns, bool holdAllPanels) {
  int64_t width = tile.width();
  rows = rowBlocks;
  panels =
      Blocking::cut(kernel.outside, columns.ceilDiv(width), llvm::divideCeil(maxColumns, width), 1);
  holdsAllPanels = holdAllPanels;
  // A line more than a row needs lets vectors overrun it, and keeps rows out of one cache set.
  gatheredStride = (steps * tile.leftWordsPerStep()).roundUp(2 * tile.lanes) + 2 * tile.lanes;
  if (gathersRows())
    gatheredRows = CachedBlock(kernel, tile.accumulator, rows.length * gatheredStride);
  if (!isPacked)
    gatheredPanels = CachedBlock(kernel, tile.accumulator,
                                 (holdAllPanels ? panels.total : panels.length) * width * steps);
  sums = kernel.allocateScratch(tile.accumulator, rows.length * panels.length * width);
}

void GemmWriter::write(const Size &batch, const Size &rowBlock, const Size &panelBlock) {
  loops.set(product.batch, batch);
  if (isPacked || rowCount.constant() || !isVectorizable)
    return multiply(batch, rowBlock, panelBlock);

  // A decoder's step has one row, and gathering panels for it would take longer than the product.
  auto branch = scf::IfOp::create(builder, exprOf(builder, rowCount) == 1, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  reduceLoneRow(panelBlock);
  builder.setInsertionPointToStart(branch.elseBlock());
  multiply(batch, rowBlock, panelBlock);
}

void GemmWriter::reduceLoneRow(const Size &panelBlock) {
  OwningOpRef<linalg::GenericOp> reduction = generalize(product, op.getLoc());
  loops.set(product.rows, 0);
  int64_t width =
      isRightContiguousInDepth() ? 1 : chooseWidth(columns, tile.lanes, tile.vectors * 2);
  Size first = panelBlock * panels.length * tile.width();
  Size count = panels.count == 1
                   ? columns
                   : materialize(builder, Size::min(columns - first, panels.length * tile.width()));
  buildVectorMap(builder, first, count, width, [&](const VectorContext &along) {
    loops[product.column] = along.index();
    ElementEmitter inner = elements.across(along);
    inner.define(op, inner.compute(*reduction, loops.inResult()).front());
    group.write(inner, group.indicesOfAnchor(loops.inResult()));
  });
}

void GemmWriter::multiply(const Size &batch, const Size &rowBlock, const Size &panelBlock) {
  Size blockRows = materialize(builder, rows.lengthOf(rowBlock));
  Size blockPanels = materialize(builder, panels.lengthOf(panelBlock));
  BlockProduct block{.left = provideRows(batch, rowBlock, blockRows),
                     .leftStride = leftStride.value_or(gatheredStride),
                     .result = sums,
                     .resultStride = panels.length * tile.width(),
                     .rows = blockRows,
                     .panelCount = blockPanels,
                     .steps = steps,
                     .maxRows = rows.length,
                     .narrow = narrow};
  providePanels(block, batch, panelBlock);
  multiplyBlock(kernel, tile, block);
  if (!op.getPatches().empty())
    addPatches(block, batch, panelBlock * panels.length);
  finish(block, rowBlock * rows.length, panelBlock * panels.length * tile.width());
}

/// Adds what the block's panels lack of their weights.
void GemmWriter::addPatches(const BlockProduct &block, const Size &batch, const Size &firstPanel) {
  Type word = tile.accumulator;
  Value starts = op.getPatches()[0], patches = op.getPatches()[1];
  auto read = [&](Value table, const Size &position) {
    return Expr(builder,
                load(builder, pointerTo(builder, kernel.addressOf(table, position)), word));
  };
  auto readIndex = [&](Value table, const Size &position) {
    return Size::symbol(read(table, position).to(builder.getIndexType()));
  };
  Size panel = batch * panels.total + firstPanel, begin = readIndex(starts, panel);
  buildLoop(builder, begin, readIndex(starts, panel + block.panelCount), [&](const Size &patch) {
    Size step = readIndex(patches, patch * 3);
    Size column = readIndex(patches, patch * 3 + 1) - firstPanel * tile.width();
    Expr remainder = read(patches, patch * 3 + 2);
    buildLoop(builder, 0, block.rows, [&](const Size &row) {
      Value place = advance(builder, block.left, tile.left,
                            row * block.leftStride * tile.leftPerWord() + step);
      Expr data(builder, product.left.convert(builder, load(builder, place, tile.left), word));
      Value sum = advance(builder, block.result, word, row * block.resultStride + column);
      store(builder, data * remainder + Expr(builder, load(builder, sum, word)), sum);
    });
  });
}

/// Nested loops over `nest`; `body` gets the row-major position among them.
void GemmWriter::forEachIndex(ArrayRef<unsigned> nest, const Size &position,
                              function_ref<void(const Size &)> body) {
  if (nest.empty())
    return body(position);
  const Size &size = product.loopSizes[nest.front()];
  auto step = [&](const Size &index) {
    loops[nest.front()] = index;
    forEachIndex(nest.drop_front(), position * size + index, body);
  };
  constexpr int64_t kMaxUnrolled = 3;
  if (!size.constant() || size.estimate() > kMaxUnrolled || nest.size() > 2)
    return buildLoop(builder, 0, size, step);
  for (int64_t index : llvm::seq(size.estimate()))
    step(index);
}

Size GemmWriter::newSymbol() {
  return Size::symbol(ub::PoisonOp::create(builder, builder.getIndexType()));
}

std::optional<Address> GemmWriter::addressOf(const Contraction::Factor &factor) {
  return elements.addressOf(factor.tensor, loops.in(factor));
}

std::optional<Size> GemmWriter::findLeftStride() {
  Size row = newSymbol(), step = newSymbol();
  loops.set(product.batch, newSymbol());
  loops.set(product.rows, row);
  loops.set(product.depth, step);
  std::optional<Address> address = addressOf(product.left);
  bool isAsStored = address && address->element == tile.left && depth.mod(depthUnit) == 0;
  if (!isAsStored || (depth != 1 && address->offset.strideAlong(step.build(builder)) != Size(1)))
    return std::nullopt;
  std::optional<Size> stride = address->offset.strideAlong(row.build(builder));
  if (!stride || stride->mod(tile.leftPerWord()) != 0)
    return std::nullopt;
  return stride->floorDiv(tile.leftPerWord());
}

bool GemmWriter::isRightContiguousInDepth() {
  Size step = newSymbol();
  loops.set(product.depth, step);
  std::optional<Address> address = addressOf(product.right);
  return address && address->offset.strideAlong(step.build(builder)) == Size(1);
}

/// How many of the innermost depth loops walk the left operand as one run.
size_t GemmWriter::countLoopsInRun() {
  ArrayRef<unsigned> all = product.depth;
  for (size_t count = all.size(); count > 1; --count) {
    Size step = newSymbol();
    loops.set(all.drop_back(count), newSymbol());
    loops.set(all.take_back(count), step);
    std::optional<Address> address = addressOf(product.left);
    if (address && address->offset.strideAlong(step.build(builder)) == Size(1))
      return count;
  }
  return std::min<size_t>(all.size(), 1);
}

/// The columns of some panels that exist.
Size GemmWriter::countColumns(const Size &firstColumn, const Size &panelCount, int64_t unit) {
  Size limit = panelCount * tile.width();
  if (columns.mod(tile.width()) == 0)
    return limit;
  return firstColumn == 0 && panelCount == panels.total
             ? columns
             : countFrom(builder, firstColumn, columns, limit, unit);
}

Value GemmWriter::provideRows(const Size &batch, const Size &rowBlock, const Size &count) {
  Size firstRow = rowBlock * rows.length;
  if (leftStride) {
    loops.set(product.rows, firstRow);
    loops.set(product.depth, 0);
    return pointerTo(builder, *addressOf(product.left));
  }
  return gatheredRows.provide(builder, batch * rows.count + rowBlock, [&] {
    // Counting through the rows' loops spares a division per row and loop.
    Shape sizes = product.sizesOf(product.rows);
    Size done = gatherSquares(firstRow, count);
    Values first = llvm::map_to_vector(nn::delinearize(firstRow + done, sizes),
                                       [&](const Size &index) { return index.build(builder); });
    buildLoop(builder, done, count, 1, first, [&](Value row, ValueRange indices) {
      for (auto [loop, index] : llvm::zip_equal(product.rows, indices))
        loops[loop] = Size::symbol(index);
      gatherRow(Size::symbol(row));
      return nextIndices(builder, indices, sizes);
    });
  });
}

/// Turns a transposed matrix in registers. Gives how many of the `count` rows that has gathered.
Size GemmWriter::gatherSquares(const Size &firstRow, const Size &count) {
  constexpr int64_t kSide = 8;
  if (product.rows.size() != 1 || product.depth.size() != 1 || narrow || tile.leftPerWord() != 1 ||
      depth.estimate() < kSide || nn::hasWindow(product.left.map))
    return 0;
  Size row = newSymbol();
  loops.set(product.rows, row);
  loops.set(product.depth, 0);
  std::optional<Address> address = addressOf(product.left);
  if (!address || address->offset.strideAlong(row.build(builder)) != Size(1))
    return 0;
  Size whole = count - count.mod(kSide);
  // The depth is outermost, so that each line of the source is fetched once.
  buildVectorMap(builder, 0, depth, kSide, [&](const VectorContext &along) {
    loops.set(product.depth, along.index());
    buildLoop(builder, 0, whole, kSide, [&](Value first) {
      elements.across(along).unrollRows(first, kSide, [&](ElementEmitter &inner, const Size &own) {
        loops.set(product.rows, firstRow + own);
        store(builder, loops.read(product.left, tile.left, inner, along),
              advance(builder, gatheredRows.pointer, tile.left,
                      own * gatheredStride + along.index()));
      });
    });
  });
  return whole;
}

void GemmWriter::gatherRow(const Size &row) {
  size_t inRun = countLoopsInRun();
  ArrayRef<unsigned> inner = ArrayRef(product.depth).take_back(inRun);
  Size length = product.countOf(inner), start = row * gatheredStride * tile.leftPerWord();
  int64_t width = chooseWidth(length, tile.lanes, std::max<int64_t>(tile.leftPerWord(), 2));
  if (std::optional<int64_t> known = length.constant(); known > 0 && width > 1)
    width = std::min<int64_t>(llvm::bit_floor<uint64_t>(*known),
                              std::max(width, tile.lanes * tile.leftPerWord()));
  forEachIndex(ArrayRef(product.depth).drop_back(inRun), 0, [&](const Size &run) {
    buildVectorMap(builder, 0, length, width, [&](const VectorContext &along) {
      loops.set(inner, along.index());
      // A masked vector may overrun its run, into space that is written afterwards or spare.
      ElementEmitter across = elements.across(along);
      store(
          builder, loops.read(product.left, tile.left, across, along),
          advance(builder, gatheredRows.pointer, tile.left, start + run * length + along.index()));
    });
  });
  // The fields that pad a word are no zeros once they are widened.
  if (int64_t padding = narrow ? (depth.roundUp(depthUnit) - depth).estimate() : 0)
    store(builder, zeroOf(builder, VectorType::get(padding, tile.left)),
          advance(builder, gatheredRows.pointer, tile.left, start + depth));
}

void GemmWriter::providePanels(BlockProduct &block, const Size &batch, const Size &panelBlock) {
  Size firstPanel = panelBlock * panels.length, earlierPanels = batch * panels.total + firstPanel;
  auto startOf = [&](Value table) {
    return pointerTo(builder, kernel.addressOf(table ? table : op.getRight(), 0));
  };
  if (narrow) {
    NarrowPanel all{startOf(op.getRight()), startOf(op.getScales()), startOf(op.getZeroPoints())};
    NarrowPanel first = all.skip(builder, tile, *narrow, earlierPanels, steps);
    block.panels = first.units;
    block.scales = first.scales;
    block.zeroPoints = first.zeroPoints;
  } else if (isPacked) {
    block.panels = advance(builder, startOf(op.getRight()), tile.accumulator,
                           earlierPanels * steps * tile.panelWordsPerStep());
  } else if (holdsAllPanels) {
    Value all = gatheredPanels.provide(builder, batch, [&] { gatherPanels(0, panels.total); });
    block.panels = advance(builder, all, tile.accumulator, firstPanel * steps * tile.width());
  } else {
    block.panels = gatheredPanels.provide(builder, batch * panels.count + panelBlock,
                                          [&] { gatherPanels(firstPanel, block.panelCount); });
  }
}

/// Neighbouring panels share the lines of a row, so all take a band of rows while it is in the
/// cache.
void GemmWriter::gatherPanels(const Size &firstPanel, const Size &panelCount) {
  constexpr int64_t kBandSteps = 8;
  Size whole = depth.floorDiv(tile.kernel->depthPerStep);
  if (whole != steps || steps.estimate() <= 8 * kBandSteps || isRightContiguousInDepth())
    return gatherBand(firstPanel, panelCount, 0, whole);
  buildLoop(builder, 0, steps, kBandSteps, [&](Value counter) {
    Size first = Size::symbol(counter);
    gatherBand(firstPanel, panelCount, first, Size::min(first + kBandSteps, steps));
  });
}

/// The whole steps from `begin` to `whole`, and any half step that ends the depth.
void GemmWriter::gatherBand(const Size &firstPanel, const Size &panelCount, const Size &begin,
                            const Size &whole) {
  int64_t width = tile.width(), perStep = tile.kernel->depthPerStep;
  int64_t side = std::min<int64_t>(tile.lanes, 8);
  bool isTransposed = perStep == 1 && isRightContiguousInDepth();
  // Lanes past the last column are masked, and so zero.
  Size count = countColumns(firstPanel * width, panelCount, width);
  buildVectorLoop(builder, 0, count, width, {}, [&](const VectorContext &along, ValueRange) {
    loops[product.column] = firstPanel * width + along.index();
    auto gatherParts = [&](ElementEmitter &inner, const Size &step, int64_t partCount) {
      Values parts;
      for (int64_t part : llvm::seq(partCount)) {
        loops.set(product.depth, step * perStep + part);
        parts.push_back(loops.read(product.right, tile.right, inner, along));
      }
      if (partCount < perStep)
        parts.push_back(zeroOf(builder, parts.front().getType()));
      Value line =
          parts.size() == 1 ? parts[0] : vector::InterleaveOp::create(builder, parts[0], parts[1]);
      store(builder, line,
            advance(builder, gatheredPanels.pointer, tile.accumulator,
                    along.index() * steps + step * width));
    };
    auto gatherLine = [&](ElementEmitter &inner, const Size &step) {
      gatherParts(inner, step, perStep);
    };
    ElementEmitter inner = elements.across(along);
    Size unrolled = isTransposed && !along.activeMask() ? steps - steps.mod(side) : begin;
    if (unrolled != begin)
      buildLoop(builder, 0, unrolled, side,
                [&](Value step) { inner.unrollRows(step, side, gatherLine); });
    if (unrolled != whole)
      buildLoop(builder, unrolled, whole, [&](const Size &step) { gatherLine(inner, step); });
    // An odd depth ends in half a step.
    if (depth.floorDiv(perStep) != steps)
      buildLoop(builder, whole, steps, [&](const Size &step) {
        // What `inner` has loaded lies in the loop above.
        ElementEmitter fresh = elements.across(along);
        gatherParts(fresh, step, 1);
      });
    return Values();
  });
}

void GemmWriter::finish(const BlockProduct &block, const Size &firstRow, const Size &firstColumn) {
  // Two vectors at a time halve the loop's overhead and let long chains of arithmetic overlap.
  int64_t width =
      isVectorizable ? chooseWidth(columns, tile.lanes, std::min<int64_t>(tile.vectors, 2)) : 1;
  Size count = countColumns(firstColumn, block.panelCount, width);
  buildLoop(builder, 0, block.rows, [&](const Size &row) {
    loops.set(product.rows, firstRow + row);
    buildVectorMap(builder, 0, count, width, [&](const VectorContext &along) {
      loops[product.column] = firstColumn + along.index();
      ElementEmitter inner = elements.across(along);
      Value sum = along.load(
          builder, {block.result, tile.accumulator, row * block.resultStride + along.index()});
      group.writeFromSum(inner, sum, loops.inResult());
    });
  });
}

} // namespace stickle::cpu
