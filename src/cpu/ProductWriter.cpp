#include "cpu/ProductWriter.h"

#include "cpu/Memory.h"
#include "ir/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {

ProductWriter::ProductWriter(Kernel &kernel, const Stage &stage, const OpSet &inlined)
    : product(std::get<Contraction>(stage.schedule)), batches(product.countOf(product.batch)),
      rowCount(product.countOf(product.rows)), depth(product.countOf(product.depth)),
      columns(product.loopSizes[product.column]), kernel(kernel), builder(kernel.builder),
      stage(stage), elements(kernel, inlined),
      patched(product.right.operand->get().getDefiningOp<PatchedOp>()), tile(product.tile),
      words(depth.ceilDiv(tile.depthPerWord())), loops(product), leftStride(findLeftStride()),
      isVectorizable(Survey(stage, inlined, kernel.library).isVectorizable()) {}

void ProductWriter::prepare(const Blocking &rowBlocks, int64_t mostColumns, bool holdAllPanels) {
  int64_t width = tile.width();
  rows = rowBlocks;
  panels = Blocking::cut(kernel.outside, columns.ceilDiv(width),
                         llvm::divideCeil(mostColumns, width), 1);
  holdsAllPanels = holdAllPanels;
  // A line more than a row needs lets vectors overrun it, and keeps rows out of one cache set.
  gatheredStride = words.roundUp(2 * tile.lanes) + 2 * tile.lanes;
  if (gathersRows())
    gatheredRows = HeldBlock(kernel, tile.accumulator, rows.length * gatheredStride);
  if (!product.isPacked())
    gatheredPanels = HeldBlock(kernel, tile.accumulator,
                               (holdAllPanels ? panels.total : panels.length) * width * words);
  sums = kernel.allocateScratch(tile.accumulator, rows.length * panels.length * width);
}

void ProductWriter::write(const Size &batch, const Size &rowBlock, const Size &panelBlock) {
  loops.set(product.batch, batch);
  if (product.isPacked() || rowCount.constant() || !isVectorizable)
    return multiply(batch, rowBlock, panelBlock);

  // A decoder's step has one row, and gathering panels for it would take longer than the product.
  Value count = rowCount.build(builder);
  Value isLone =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, count, Size(1).build(builder));
  auto branch = scf::IfOp::create(builder, isLone, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  reduceLoneRow(panelBlock);
  builder.setInsertionPointToStart(branch.elseBlock());
  multiply(batch, rowBlock, panelBlock);
}

void ProductWriter::reduceLoneRow(const Size &panelBlock) {
  loops.set(product.rows, 0);
  int64_t width =
      isRightContiguousInDepth() ? 1 : chooseWidth(columns, tile.lanes, tile.vectors * 2);
  Size first = panelBlock * panels.length * tile.width();
  Size count = panels.count == 1
                   ? columns
                   : materialize(builder, Size::min(columns - first, panels.length * tile.width()));
  buildLaneMap(builder, first, count, width, [&](const LaneGroup &along) {
    loops[product.column] = along.index();
    Elements inner = elements.across(along);
    stage.write(inner, stage.indicesOfHeavy(loops.inResult()));
  });
}

void ProductWriter::multiply(const Size &batch, const Size &rowBlock, const Size &panelBlock) {
  Size blockRows = materialize(builder, rows.lengthOf(rowBlock));
  Size blockPanels = materialize(builder, panels.lengthOf(panelBlock));
  BlockProduct block{.left = provideRows(batch, rowBlock, blockRows),
                     .leftStride = leftStride.value_or(gatheredStride),
                     .panels = providePanels(batch, panelBlock, blockPanels),
                     .result = sums,
                     .resultStride = panels.length * tile.width(),
                     .rows = blockRows,
                     .panelCount = blockPanels,
                     .depth = words};
  multiplyBlock(kernel, tile, block);
  if (patched && patched.getPatches().getType().getNumElements() > 0)
    addPatches(block, batch, panelBlock * panels.length);
  finish(block, rowBlock * rows.length, panelBlock * panels.length * tile.width());
}

/// Adds what the bytes of the block's panels lack of their weights.
void ProductWriter::addPatches(const BlockProduct &block, const Size &batch,
                               const Size &firstPanel) {
  Type word = tile.accumulator;
  auto read = [&](Value table, const Size &position) {
    return nn::Expr(builder,
                    load(builder, pointerTo(builder, kernel.addressOf(table, position)), word));
  };
  auto readIndex = [&](Value table, const Size &position) {
    return Size::symbol(
        arith::IndexCastOp::create(builder, builder.getIndexType(), read(table, position)));
  };
  Size panel = batch * panels.total + firstPanel, begin = readIndex(patched.getStarts(), panel);
  buildLoop(builder, begin, readIndex(patched.getStarts(), panel + block.panelCount),
            [&](const Size &patch) {
              Size step = readIndex(patched.getPatches(), patch * 3);
              Size column =
                  readIndex(patched.getPatches(), patch * 3 + 1) - firstPanel * tile.width();
              nn::Expr remainder = read(patched.getPatches(), patch * 3 + 2);
              buildLoop(builder, 0, block.rows, [&](const Size &row) {
                Value place = advance(builder, block.left, tile.factor,
                                      row * block.leftStride * tile.depthPerWord() + step);
                nn::Expr byte(builder, load(builder, place, tile.factor));
                nn::Expr data = product.left.value.getDefiningOp<arith::ExtSIOp>()
                                    ? byte.to(word)
                                    : byte.toUnsigned(word);
                Value sum = advance(builder, block.result, word, row * block.resultStride + column);
                nn::Expr missing = data * remainder;
                store(builder, missing + nn::Expr(builder, load(builder, sum, word)), sum);
              });
            });
}

/// Nested loops over `group`; `body` gets the row-major position among them.
void ProductWriter::forEachIndex(ArrayRef<unsigned> group, const Size &position,
                                 function_ref<void(const Size &)> body) {
  if (group.empty())
    return body(position);
  const Size &size = product.loopSizes[group.front()];
  auto step = [&](const Size &index) {
    loops[group.front()] = index;
    forEachIndex(group.drop_front(), position * size + index, body);
  };
  constexpr int64_t kMaxUnrolled = 3;
  if (!size.constant() || size.estimate() > kMaxUnrolled || group.size() > 2)
    return buildLoop(builder, 0, size, step);
  for (int64_t index : llvm::seq(size.estimate()))
    step(index);
}

Size ProductWriter::newSymbol() {
  return Size::symbol(ub::PoisonOp::create(builder, builder.getIndexType()));
}

std::optional<Address> ProductWriter::addressOf(const nn::Factor &factor) {
  return elements.addressOf(factor.operand->get(), nn::evaluate(product.mapOf(factor), loops));
}

std::optional<Size> ProductWriter::findLeftStride() {
  Size row = newSymbol(), step = newSymbol();
  loops.set(product.batch, newSymbol());
  loops.set(product.rows, row);
  loops.set(product.depth, step);
  std::optional<Address> address = addressOf(product.left);
  bool isAsStored = address && address->element == tile.factor &&
                    depth.mod(tile.depthPerWord()) == 0 &&
                    (tile.depthPerWord() > 1 || isa<BlockArgument>(product.left.value));
  if (!isAsStored || (depth != 1 && address->offset.strideAlong(step.build(builder)) != Size(1)))
    return std::nullopt;
  std::optional<Size> stride = address->offset.strideAlong(row.build(builder));
  if (!stride || stride->mod(tile.depthPerWord()) != 0)
    return std::nullopt;
  return stride->floorDiv(tile.depthPerWord());
}

bool ProductWriter::isRightContiguousInDepth() {
  Size step = newSymbol();
  loops.set(product.depth, step);
  std::optional<Address> address = addressOf(product.right);
  return address && address->offset.strideAlong(step.build(builder)) == Size(1);
}

/// How many of the innermost depth loops walk the left operand as one run.
size_t ProductWriter::countLoopsInRun() {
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
Size ProductWriter::countColumns(const Size &firstColumn, const Size &panelCount, int64_t unit) {
  Size most = panelCount * tile.width();
  if (columns.mod(tile.width()) == 0)
    return most;
  return firstColumn == 0 && panelCount == panels.total
             ? columns
             : countFrom(builder, firstColumn, columns, most, unit);
}

/// A vector of one factor at the current loop indices, in the type that the tile multiplies.
Value ProductWriter::factorAt(const nn::Factor &factor, Elements inner, const LaneGroup &along) {
  Value value = along.broadcast(builder, inner.inBody(product.op, factor.value, loops));
  if (tile.depthPerWord() == 1)
    return value;
  auto vector = dyn_cast<VectorType>(value.getType());
  return arith::TruncIOp::create(builder, vector ? vector.clone(tile.factor) : tile.factor, value);
}

Value ProductWriter::provideRows(const Size &batch, const Size &rowBlock, const Size &count) {
  Size firstRow = rowBlock * rows.length;
  if (leftStride) {
    loops.set(product.rows, firstRow);
    loops.set(product.depth, 0);
    return pointerTo(builder, *addressOf(product.left));
  }
  return gatheredRows.provide(builder, batch * rows.count + rowBlock, [&] {
    // Counting through the rows' loops spares a division per row and loop.
    Shape sizes = product.sizesOf(product.rows);
    Values first = llvm::map_to_vector(nn::delinearize(firstRow, sizes),
                                       [&](const Size &index) { return index.build(builder); });
    buildLoop(builder, 0, count, 1, first, [&](Value row, ValueRange indices) {
      for (auto [loop, index] : llvm::zip_equal(product.rows, indices))
        loops[loop] = Size::symbol(index);
      gatherRow(Size::symbol(row));
      return nextIndices(builder, indices, sizes);
    });
  });
}

void ProductWriter::gatherRow(const Size &row) {
  size_t inRun = countLoopsInRun();
  ArrayRef<unsigned> inner = ArrayRef(product.depth).take_back(inRun);
  Size length = product.countOf(inner), start = row * gatheredStride * tile.depthPerWord();
  int64_t width = chooseWidth(length, tile.lanes, std::max<int64_t>(tile.depthPerWord(), 2));
  if (std::optional<int64_t> known = length.constant(); known > 0 && width > 1)
    width = std::min<int64_t>(llvm::bit_floor<uint64_t>(*known),
                              std::max(width, tile.lanes * tile.depthPerWord()));
  forEachIndex(ArrayRef(product.depth).drop_back(inRun), 0, [&](const Size &run) {
    buildLaneMap(builder, 0, length, width, [&](const LaneGroup &along) {
      loops.set(inner, along.index());
      // A masked vector may overrun its run, into space that is written afterwards or spare.
      store(builder, factorAt(product.left, elements.across(along), along),
            advance(builder, gatheredRows.pointer, tile.factor,
                    start + run * length + along.index()));
    });
  });
}

Value ProductWriter::providePanels(const Size &batch, const Size &panelBlock, const Size &count) {
  Size firstPanel = panelBlock * panels.length;
  if (product.isPacked()) {
    Size position =
        (batch * panels.total + firstPanel) * words * tile.depthPerWord() * tile.width();
    return pointerTo(builder, kernel.addressOf(patched ? Value(patched.getBytes())
                                                       : product.right.operand->get(),
                                               position));
  }
  if (!holdsAllPanels)
    return gatheredPanels.provide(builder, batch * panels.count + panelBlock,
                                  [&] { gatherPanels(firstPanel, count); });
  Value all = gatheredPanels.provide(builder, batch, [&] { gatherPanels(0, panels.total); });
  return advance(builder, all, tile.accumulator, firstPanel * words * tile.width());
}

void ProductWriter::gatherPanels(const Size &firstPanel, const Size &panelCount) {
  int64_t width = tile.width();
  int64_t side = std::min<int64_t>(tile.lanes, 8);
  bool isTransposed = tile.depthPerWord() == 1 && isRightContiguousInDepth();
  // Lanes past the last column are masked, and so zero.
  Size count = countColumns(firstPanel * width, panelCount, width);
  buildLaneLoop(builder, 0, count, width, {}, [&](const LaneGroup &along, ValueRange) {
    loops[product.column] = firstPanel * width + along.index();
    auto gatherLine = [&](Elements &inner, const Size &word) {
      Values parts;
      for (int64_t part : llvm::seq(tile.depthPerWord())) {
        loops.set(product.depth, word * tile.depthPerWord() + part);
        parts.push_back(factorAt(product.right, inner, along));
      }
      Value line =
          parts.size() == 1 ? parts[0] : vector::InterleaveOp::create(builder, parts[0], parts[1]);
      store(builder, line,
            advance(builder, gatheredPanels.pointer, tile.accumulator,
                    along.index() * words + word * width));
    };
    Elements inner = elements.across(along);
    Size unrolled = isTransposed && !along.activeMask() ? words - words.mod(side) : 0;
    if (unrolled != 0)
      buildLoop(builder, 0, unrolled, side, {}, [&](Value word, ValueRange) {
        inner.unrollRows(word, side, gatherLine);
        return Values();
      });
    if (unrolled != words)
      buildLoop(builder, unrolled, words, [&](const Size &word) { gatherLine(inner, word); });
    return Values();
  });
}

void ProductWriter::finish(const BlockProduct &block, const Size &firstRow,
                           const Size &firstColumn) {
  // Two vectors at a time halve the loop's overhead and let long chains of arithmetic overlap.
  int64_t width =
      isVectorizable ? chooseWidth(columns, tile.lanes, std::min<int64_t>(tile.vectors, 2)) : 1;
  Size count = countColumns(firstColumn, block.panelCount, width);
  buildLoop(builder, 0, block.rows, [&](const Size &row) {
    loops.set(product.rows, firstRow + row);
    buildLaneMap(builder, 0, count, width, [&](const LaneGroup &along) {
      loops[product.column] = firstColumn + along.index();
      Elements inner = elements.across(along);
      Value sum = along.load(
          builder, {block.result, tile.accumulator, row * block.resultStride + along.index()});
      stage.writeFromSum(inner, sum, loops.inResult());
    });
  });
}

} // namespace stickle::cpu
