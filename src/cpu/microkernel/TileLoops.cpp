// Two levels of generated functions:
//
//   multiply   for each slab of depth, for each panel: full tiles, then one for the rows left over
//   tile_N     for each group of N rows: N × panel width accumulators, over the slab
//
// A slab of one panel stays in the first-level cache while rows stream past it, and the tiles
// prefetch the slab that comes next, so that weights arrive from memory while this one is in use.
// Each slab is summed from zero and then added to the result, so that a long sum does not drift.
// A slab of narrow weights is first widened into scratch, unless the rows are too few to repay
// that.
#include "cpu/microkernel/TileLoops.h"

#include "cpu/codegen/Memory.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// Prefetches in one pass, for each cache line in a line of the slab.
constexpr int64_t kPrefetches = 2;
/// After so many slabs, a sum of floats starts from zero once more.
constexpr int64_t kSlabsPerStretch = 64;

class TileWriter {
public:
  TileWriter(KernelLibrary &library, const Tile &tile, const std::optional<NarrowFormat> &narrow)
      : library(library), tuning(library.target.tuning), tile(tile), narrow(narrow),
        word(tile.accumulator), vector(tile.vector()), width(tile.width()),
        stepBytes(tile.panelWordsPerStep() * tile.wordBytes()),
        storedStepBytes(narrow ? width * tile.kernel->depthPerStep * narrow->bitsPerWeight() / 8
                               : stepBytes),
        pointer(LLVM::LLVMPointerType::get(word.getContext())),
        index(IndexType::get(word.getContext())) {}

  /// Takes the fields of a BlockProduct and then the depth of a slab, and the steps to begin and to
  /// end at. For narrow panels there follow their scales and zero points, and room for a slab.
  func::FuncOp multiply() {
    SmallVector<Type> parameters{pointer, index, pointer, pointer};
    parameters.append(7, index);
    parameters.append(narrow ? 3 : 0, pointer);
    return library.helper(nameOf("multiply_" + Twine(tile.rows)) +
                              (narrow ? "_" + narrow->name() : ""),
                          parameters, [&](ImplicitLocOpBuilder &builder, ValueRange in) {
                            flushDenormals(builder, true);
                            narrow ? writeNarrow(builder, in) : writeMultiply(builder, in);
                            flushDenormals(builder, false);
                          });
  }

  int64_t deepestSlab() const { return tuning.residentWeightBytes() / stepBytes; }

private:
  /// The parameters of a tile function, in order.
  enum { Left, LeftStride, Slab, Result, ResultStride, Tiles, Depth, Continues, Ahead, AheadStep };

  /// Pointers for one tile.
  struct Operands : TileOperands {
    Value aheadStep;
    Values results;
  };

  std::string nameOf(const Twine &stem) const {
    return llvm::formatv("{0}x{1}_{2}", stem, width, tile.kernel->name);
  }

  func::FuncOp tileFunction(int64_t rows) {
    Type flag = IntegerType::get(word.getContext(), 1);
    return library.helper(
        nameOf("tile_" + Twine(rows)),
        {pointer, index, pointer, pointer, index, index, index, flag, pointer, index},
        [&](ImplicitLocOpBuilder &builder, ValueRange in) { writeTiles(builder, rows, in); });
  }

  /// Denormal weights would slow every multiply-add that meets them, on some CPUs a hundredfold.
  void flushDenormals(ImplicitLocOpBuilder &builder, bool flush) const {
    if (!word.isFloat() || !library.target.has(Features::FlushDenormals))
      return;
    auto module = builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
    LLVM::LLVMFuncOp function =
        *LLVM::lookupOrCreateFn(builder, module, "stickleFlushDenormals", builder.getI64Type(),
                                builder.getType<LLVM::LLVMVoidType>());
    Value argument = arith::ConstantOp::create(builder, builder.getI64IntegerAttr(flush));
    LLVM::CallOp::create(builder, function, argument);
  }

  NarrowPanel narrowPanel(ImplicitLocOpBuilder &builder, ValueRange in, const Size &panel) const {
    return NarrowPanel{in[2], in[11], in[12]}.skip(builder, tile, *narrow, panel,
                                                   Size::symbol(in[7]));
  }

  void writeNarrow(ImplicitLocOpBuilder &builder, ValueRange in) {
    Expr rows(builder, in[5]);
    auto branch = scf::IfOp::create(builder, rows > kMaxStreamedRows, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    writeMultiply(builder, in);
    builder.setInsertionPointToStart(branch.elseBlock());
    buildLoop(builder, 0, Size::symbol(in[6]), [&](const Size &panel) {
      auto [units, scales, zeroPoints] = narrowPanel(builder, in, panel);
      Value result = advance(builder, in[3], word, panel * width);
      for (int64_t count : llvm::seq_inclusive<int64_t>(1, kMaxStreamedRows)) {
        OpBuilder::InsertionGuard inner(builder);
        builder.setInsertionPointToStart(scf::IfOp::create(builder, rows == count).thenBlock());
        func::CallOp::create(builder, streamFunction(library, tile, *narrow, count),
                             ValueRange{units, scales, zeroPoints, in[9], in[10], in[8], in[0],
                                        in[1], result, in[4]});
      }
    });
  }

  void writeMultiply(ImplicitLocOpBuilder &builder, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    Value left = in[0], panels = in[2], result = in[3];
    Size leftStride = size(1), resultStride = size(4), rows = size(5), panelCount = size(6),
         depth = size(7), slabDepth = size(8), begin = size(9), end = size(10);
    int64_t height = tile.rows;
    Size tiles = materialize(builder, rows.floorDiv(height)),
         rest = materialize(builder, rows - tiles * height);

    // The tiles share the prefetching, each prefetch moving on by a line at most.
    Value aheadStep = Size::min(Size(kUnrolledSteps * tuning.cacheLineBytes / kPrefetches)
                                    .ceilDiv(rows.ceilDiv(height)),
                                tuning.cacheLineBytes)
                          .ceilDiv(stepBytes / storedStepBytes)
                          .build(builder);
    auto slabAt = [&](const Size &panel, const Size &start) {
      return advance(builder, panels, builder.getI8Type(),
                     (panel * depth + start) * storedStepBytes);
    };

    // Even without depth there is one slab, which writes the zeros.
    buildLoop(builder, begin, Size::max(end, 1), slabDepth, [&](Value counter) {
      Size start = Size::symbol(counter);
      Value length = Size::min(depth - start, slabDepth).build(builder);
      Size aheadPerTile = materialize(
          builder, Size::symbol(length).floorDiv(kUnrolledSteps) * Size::symbol(aheadStep) *
                       (kPrefetches * stepBytes / tuning.cacheLineBytes));
      Value continues = exprOf(builder, start) > exprOf(builder, begin);
      Expr next = exprOf(builder, start + slabDepth);
      Value moreSlabs = next < exprOf(builder, depth);
      Value deeper = slabAt(0, start + slabDepth);
      Value afterLast = arith::SelectOp::create(builder, moreSlabs, deeper, slabAt(panelCount, 0));
      buildLoop(builder, 0, panelCount, [&](const Size &panel) {
        Value slab = slabAt(panel, start), beside = slabAt(panel + 1, start);
        Value ahead = arith::SelectOp::create(
            builder, exprOf(builder, panel + 1) < exprOf(builder, panelCount), beside, afterLast);
        if (narrow) {
          auto [units, scales, zeroPoints] = narrowPanel(builder, in, panel);
          slab = in[13];
          func::CallOp::create(builder, widenFunction(library, tile, *narrow),
                               ValueRange{units, scales, zeroPoints, counter,
                                          (start + Size::symbol(length)).build(builder), slab});
        }
        auto callWhen = [&](Value condition, int64_t tileRows, const Size &firstRow,
                            const Size &count) {
          OpBuilder::InsertionGuard guard(builder);
          builder.setInsertionPointToStart(scf::IfOp::create(builder, condition).thenBlock());
          func::CallOp::create(
              builder, tileFunction(tileRows),
              ValueRange{advance(builder, left, word,
                                 firstRow * leftStride + start * tile.leftWordsPerStep()),
                         in[1], slab,
                         advance(builder, result, word, firstRow * resultStride + panel * width),
                         in[4], count.build(builder), length, continues,
                         advance(builder, ahead, builder.getI8Type(),
                                 firstRow.floorDiv(height) * aheadPerTile),
                         aheadStep});
        };
        callWhen(exprOf(builder, tiles) > 0, height, 0, tiles);
        for (int64_t tileRows : llvm::seq<int64_t>(1, height))
          callWhen(exprOf(builder, rest) == tileRows, tileRows, tiles * height, 1);
      });
    });
  }

  void writeTiles(ImplicitLocOpBuilder &builder, int64_t rows, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    Size whole = materialize(builder, size(Depth) - size(Depth).mod(kUnrolledSteps));

    buildLoop(builder, 0, size(Tiles), 1, in[Ahead], [&](Value counter, ValueRange ahead) {
      Size firstRow = Size::symbol(counter) * rows;
      Operands operands{{.tile = tile, .panel = in[Slab]}, in[AheadStep]};
      for (int64_t row : llvm::seq(rows)) {
        operands.leftRows.push_back(
            advance(builder, in[Left], word, (firstRow + row) * size(LeftStride)));
        for (int64_t column = 0; column < width; column += tile.lanes)
          operands.results.push_back(
              advance(builder, in[Result], word, (firstRow + row) * size(ResultStride) + column));
      }

      bool isInMemory = tile.kernel->multiplyUnrolled;
      Values sums(operands.results.size(), zeroOf(builder, vector));
      if (isInMemory)
        sums = addEarlierSlabs(builder, in[Continues], operands.results, sums);
      Value nextAhead = isInMemory ? sumInMemory(builder, operands, whole, ahead.front(), sums)
                                   : sumInRegisters(builder, operands, whole, ahead.front(), sums);
      sums = buildLoop(builder, whole, size(Depth), 1, sums, [&](Value step, ValueRange carried) {
        Values next = carried;
        tile.kernel->multiply(builder, operands, Size::symbol(step), next);
        return next;
      });
      if (!isInMemory)
        sums = addEarlierSlabs(builder, in[Continues], operands.results, sums);
      for (auto [sum, result] : llvm::zip_equal(sums, operands.results))
        store(builder, sum, result);
      return Values{nextAhead};
    });
  }

  /// Adds the steps before `end` to `sums`, and gives where prefetching has got to.
  Value sumInRegisters(ImplicitLocOpBuilder &builder, const Operands &operands, const Size &end,
                       Value ahead, Values &sums) const {
    int64_t perSet = sums.size();
    // A low tile has too few accumulators, so alternate steps get sets of their own.
    int64_t sets = std::clamp<int64_t>(tuning.busyAccumulators / perSet, 1, kUnrolledSteps);
    sums.resize(sets * perSet, zeroOf(builder, vector));
    sums.push_back(ahead);
    sums = buildLoop(builder, 0, end, kUnrolledSteps, sums, [&](Value step, ValueRange carried) {
      Values next = carried;
      next.back() = prefetch(builder, next.back(), operands.aheadStep);
      for (int64_t offset : llvm::seq(kUnrolledSteps))
        tile.kernel->multiply(builder, operands, Size::symbol(step) + offset,
                              MutableArrayRef(next).slice(offset % sets * perSet, perSet));
      return next;
    });
    ahead = sums.pop_back_val();
    for (int64_t position : llvm::seq(perSet, sets * perSet))
      sums[position % perSet] =
          Expr(builder, sums[position % perSet]) + Expr(builder, sums[position]);
    sums.resize(perSet);
    return ahead;
  }

  /// The same for a micro-kernel that needs the registers, and leaves the sums to the result.
  Value sumInMemory(ImplicitLocOpBuilder &builder, const Operands &operands, const Size &end,
                    Value ahead, Values &sums) const {
    for (auto [sum, result] : llvm::zip_equal(sums, operands.results))
      store(builder, sum, result);
    Values last =
        buildLoop(builder, 0, end, kUnrolledSteps, ahead, [&](Value step, ValueRange carried) {
          Values next{prefetch(builder, carried.front(), operands.aheadStep)};
          tile.kernel->multiplyUnrolled(builder, operands, Size::symbol(step), operands.results);
          return next;
        });
    for (auto [sum, result] : llvm::zip_equal(sums, operands.results))
      sum = load(builder, result, vector);
    return last.front();
  }

  /// `sums` plus what earlier slabs, if there were any, left in the result.
  Values addEarlierSlabs(ImplicitLocOpBuilder &builder, Value continues, ValueRange results,
                         ValueRange sums) const {
    auto branch = scf::IfOp::create(builder, sums.getTypes(), continues, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    Values totals;
    for (auto [sum, result] : llvm::zip_equal(sums, results))
      totals.push_back(Expr(builder, sum) + Expr(builder, load(builder, result, vector)));
    scf::YieldOp::create(builder, totals);
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, sums);
    return branch.getResults();
  }

  Value prefetch(ImplicitLocOpBuilder &builder, Value ahead, Value aheadStep) const {
    constexpr uint32_t kForReading = 0, kIntoSecondLevel = 2, kData = 1;
    for (int64_t bytes = 0; bytes < kPrefetches * stepBytes; bytes += tuning.cacheLineBytes) {
      LLVM::Prefetch::create(builder, ahead, kForReading, kIntoSecondLevel, kData);
      ahead = advance(builder, ahead, builder.getI8Type(), aheadStep);
    }
    return ahead;
  }

  KernelLibrary &library;
  const Tuning &tuning;
  const Tile &tile;
  std::optional<NarrowFormat> narrow;
  Type word;
  VectorType vector;
  /// What a tile reads in one step, and what the panels hold for it.
  int64_t width, stepBytes, storedStepBytes;
  Type pointer, index;
};

/// Adds `partial`, which is laid out like the product's result, to that.
void addToResult(ImplicitLocOpBuilder &builder, const Tile &tile, const BlockProduct &product,
                 Value partial) {
  buildLoop(builder, 0, product.rows, [&](const Size &row) {
    buildLoop(builder, 0, product.panelCount * tile.width(), tile.lanes, [&](Value column) {
      Size offset = row * product.resultStride + Size::symbol(column);
      auto read = [&](Value block) {
        return Expr(builder, load(builder, advance(builder, block, tile.accumulator, offset),
                                  tile.vector()));
      };
      store(builder, read(product.result) + read(partial),
            advance(builder, product.result, tile.accumulator, offset));
    });
  });
}

} // namespace

void multiplyBlock(Kernel &kernel, const Tile &tile, const BlockProduct &product) {
  TileWriter writer(kernel.library, tile, product.narrow);
  // Slabs of equal depth, so that none is left too shallow to pay for its start.
  Size slabs = product.steps.ceilDiv(writer.deepestSlab());
  int64_t unit = product.narrow ? product.narrow->depthPerUnit() / tile.kernel->depthPerStep : 1;
  Size evenDepth =
      Size::max(product.steps.ceilDiv(slabs), 1).roundUp(std::max(unit, kUnrolledSteps));
  ImplicitLocOpBuilder &builder = kernel.builder;
  Size slabDepth = materialize(builder, evenDepth);

  Value widened;
  if (product.narrow)
    widened = kernel.allocateScratch(tile.accumulator, evenDepth * tile.panelWordsPerStep());
  auto multiplyInto = [&](Value result, const Size &begin, const Size &end) {
    Values arguments{product.left, product.leftStride.build(builder), product.panels, result};
    for (const Size &size : {product.resultStride, product.rows, product.panelCount, product.steps,
                             slabDepth, begin, end})
      arguments.push_back(size.build(builder));
    if (product.narrow)
      arguments.append({product.scales, product.zeroPoints, widened});
    func::CallOp::create(builder, writer.multiply(), arguments);
  };
  if (!tile.accumulator.isFloat() || slabs.constant().value_or(INT64_MAX) <= kSlabsPerStretch)
    return multiplyInto(product.result, 0, product.steps);

  Size stretch = slabDepth * kSlabsPerStretch;
  multiplyInto(product.result, 0, Size::min(stretch, product.steps));
  Value partial = kernel.allocateScratch(tile.accumulator, product.maxRows * product.resultStride);
  buildLoop(builder, stretch, product.steps, stretch, [&](Value counter) {
    Size begin = Size::symbol(counter);
    multiplyInto(partial, begin, Size::min(begin + stretch, product.steps));
    addToResult(builder, tile, product, partial);
  });
}

} // namespace stickle::cpu
