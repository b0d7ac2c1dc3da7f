// Two levels of generated functions:
//
//   multiply   for each slab of depth, for each panel: full tiles, then one for the rows left over
//   tile_N     for each group of N rows: N × panel width accumulators, over the slab
//
// A slab of one panel stays in the first-level cache while rows stream past it, and the tiles
// prefetch the slab that comes next, so that weights arrive from memory while this one is in use.
#include "cpu/RegisterTile.h"

#include "cpu/DotProducts.h"
#include "cpu/Memory.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

/// Steps of depth in one pass of a tile's loop.
constexpr int64_t kUnroll = 4;
static_assert(kUnroll % kMaxNarrowSteps == 0);
/// Accumulators that keep two multiply-add units busy at a latency of four cycles.
constexpr int64_t kBusyAccumulators = 8;
/// Prefetches in one pass, for each cache line in a line of the slab.
constexpr int64_t kPrefetches = 2;
constexpr int64_t kSlabBytes = 24 << 10;

class TileWriter {
public:
  TileWriter(KernelLibrary &library, Tile tile)
      : library(library), target(library.target), tile(tile), word(tile.accumulator),
        vector(VectorType::get(tile.lanes, word)), width(tile.width()),
        pointer(LLVM::LLVMPointerType::get(word.getContext())),
        index(IndexType::get(word.getContext())) {}

  /// Takes the fields of a BlockProduct and then the depth of a slab.
  func::FuncOp multiply() {
    return library.helper(
        nameOf("multiply_" + Twine(tile.rows)),
        {pointer, index, pointer, pointer, index, index, index, index, index},
        [&](ImplicitLocOpBuilder &builder, ValueRange in) { writeMultiply(builder, in); });
  }

  int64_t deepestSlab() const { return kSlabBytes / (width * tile.wordBytes()); }

private:
  /// The parameters of a tile function, in order.
  enum { Left, LeftStride, Slab, Result, ResultStride, Tiles, Depth, Continues, Ahead, AheadStep };

  /// Pointers for one tile.
  struct Operands {
    Value slab, aheadStep;
    Values leftRows, results;
  };

  std::string nameOf(const Twine &stem) const {
    std::string name = llvm::formatv("{0}x{1}_{2}", stem, width, tile.factor);
    return tile.narrowSteps > 1 ? name + "_by" + std::to_string(tile.narrowSteps) : name;
  }

  func::FuncOp tileFunction(int64_t rows) {
    Type flag = IntegerType::get(word.getContext(), 1);
    return library.helper(
        nameOf("tile_" + Twine(rows)),
        {pointer, index, pointer, pointer, index, index, index, flag, pointer, index},
        [&](ImplicitLocOpBuilder &builder, ValueRange in) { writeTiles(builder, rows, in); });
  }

  void writeMultiply(ImplicitLocOpBuilder &builder, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    Value left = in[0], panels = in[2], result = in[3];
    Size leftStride = size(1), resultStride = size(4), rows = size(5), panelCount = size(6),
         depth = size(7), slabDepth = size(8);
    int64_t height = tile.rows;
    Size tiles = materialize(builder, rows.floorDiv(height)),
         rest = materialize(builder, rows - tiles * height);

    // The tiles share the prefetching, each prefetch moving on by a line at most.
    Value aheadStep =
        Size::min(Size(kUnroll * kCacheLineBytes / kPrefetches).ceilDiv(rows.ceilDiv(height)),
                  kCacheLineBytes)
            .build(builder);
    auto slabAt = [&](const Size &panel, const Size &start) {
      return advance(builder, panels, word, (panel * depth + start) * width);
    };
    auto isLess = [&](const Size &a, const Size &b) -> Value {
      Value lhs = a.build(builder);
      return arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, lhs, b.build(builder));
    };

    // Even without depth there is one slab, which writes the zeros.
    buildLoop(builder, 0, Size::max(depth, 1), slabDepth, {}, [&](Value counter, ValueRange) {
      Size start = Size::symbol(counter);
      Value length = Size::min(depth - start, slabDepth).build(builder);
      Size aheadPerTile =
          materialize(builder, Size::symbol(length).floorDiv(kUnroll) * Size::symbol(aheadStep) *
                                   (kPrefetches * width * tile.wordBytes() / kCacheLineBytes));
      Value continues = isLess(0, start), moreSlabs = isLess(start + slabDepth, depth);
      Value deeper = slabAt(0, start + slabDepth);
      Value afterLast = arith::SelectOp::create(builder, moreSlabs, deeper, slabAt(panelCount, 0));
      buildLoop(builder, 0, panelCount, [&](const Size &panel) {
        Value slab = slabAt(panel, start), beside = slabAt(panel + 1, start);
        Value ahead =
            arith::SelectOp::create(builder, isLess(panel + 1, panelCount), beside, afterLast);
        auto callWhen = [&](Value condition, int64_t tileRows, const Size &firstRow,
                            const Size &count) {
          OpBuilder::InsertionGuard guard(builder);
          builder.setInsertionPointToStart(scf::IfOp::create(builder, condition).thenBlock());
          func::CallOp::create(
              builder, tileFunction(tileRows),
              ValueRange{advance(builder, left, word, firstRow * leftStride + start), in[1], slab,
                         advance(builder, result, word, firstRow * resultStride + panel * width),
                         in[4], count.build(builder), length, continues,
                         advance(builder, ahead, builder.getI8Type(),
                                 firstRow.floorDiv(height) * aheadPerTile),
                         aheadStep});
        };
        callWhen(isLess(0, tiles), height, 0, tiles);
        for (int64_t tileRows : llvm::seq<int64_t>(1, height)) {
          Value leftOver = rest.build(builder);
          callWhen(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, leftOver,
                                         Size(tileRows).build(builder)),
                   tileRows, tiles * height, 1);
        }
      });
      return Values();
    });
  }

  void writeTiles(ImplicitLocOpBuilder &builder, int64_t rows, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    Size whole = materialize(builder, size(Depth) - size(Depth).mod(kUnroll));

    buildLoop(builder, 0, size(Tiles), 1, in[Ahead], [&](Value counter, ValueRange ahead) {
      Size firstRow = Size::symbol(counter) * rows;
      Operands operands{.slab = in[Slab], .aheadStep = in[AheadStep]};
      for (int64_t row : llvm::seq(rows)) {
        operands.leftRows.push_back(
            advance(builder, in[Left], word, (firstRow + row) * size(LeftStride)));
        for (int64_t column = 0; column < width; column += tile.lanes)
          operands.results.push_back(
              advance(builder, in[Result], word, (firstRow + row) * size(ResultStride) + column));
      }

      Values sums = startingSums(builder, in[Continues], operands.results);
      Value nextAhead = tile.narrowSteps > 1
                            ? sumNarrowly(builder, operands, whole, ahead.front(), sums)
                            : sumInRegisters(builder, operands, whole, ahead.front(), sums);
      sums = buildLoop(builder, whole, size(Depth), 1, sums, [&](Value step, ValueRange carried) {
        Values next = carried;
        accumulate(builder, operands, Size::symbol(step), next);
        return next;
      });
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
    int64_t sets = std::clamp<int64_t>(kBusyAccumulators / perSet, 1, kUnroll);
    sums.resize(sets * perSet, zeroOf(builder, vector));
    sums.push_back(ahead);
    sums = buildLoop(builder, 0, end, kUnroll, sums, [&](Value step, ValueRange carried) {
      Values next = carried;
      next.back() = prefetch(builder, next.back(), operands.aheadStep);
      for (int64_t offset : llvm::seq(kUnroll))
        accumulate(builder, operands, Size::symbol(step) + offset,
                   MutableArrayRef(next).slice(offset % sets * perSet, perSet));
      return next;
    });
    ahead = sums.pop_back_val();
    for (int64_t position : llvm::seq(perSet, sets * perSet))
      sums[position % perSet] = add(builder, sums[position % perSet], sums[position]);
    sums.resize(perSet);
    return ahead;
  }

  /// The same with 16-bit sums in the registers, which leaves the 32-bit ones to the result.
  Value sumNarrowly(ImplicitLocOpBuilder &builder, const Operands &operands, const Size &end,
                    Value ahead, Values &sums) const {
    for (auto [sum, result] : llvm::zip_equal(sums, operands.results))
      store(builder, sum, result);
    Values last = buildLoop(builder, 0, end, kUnroll, ahead, [&](Value step, ValueRange carried) {
      Values next{prefetch(builder, carried.front(), operands.aheadStep)}, narrow(sums.size());
      for (int64_t offset : llvm::seq(kUnroll))
        forEachProduct(builder, operands, Size::symbol(step) + offset,
                       [&](size_t position, Value data, Value weights) {
                         narrow[position] =
                             addNarrowProducts(builder, target, data, weights, narrow[position]);
                         if ((offset + 1) % tile.narrowSteps != 0)
                           return;
                         Value wide =
                                   widenSums(builder, target, std::exchange(narrow[position], {})),
                               result = operands.results[position];
                         store(builder, add(builder, wide, load(builder, result, vector)), result);
                       });
      return next;
    });
    for (auto [sum, result] : llvm::zip_equal(sums, operands.results))
      sum = load(builder, result, vector);
    return last.front();
  }

  /// What earlier slabs left in the result, or zeros.
  Values startingSums(ImplicitLocOpBuilder &builder, Value continues, ValueRange results) const {
    size_t count = results.size();
    auto branch = scf::IfOp::create(builder, SmallVector<Type>(count, vector), continues, true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    Values sums;
    for (Value result : results)
      sums.push_back(load(builder, result, vector));
    scf::YieldOp::create(builder, sums);
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, Values(count, zeroOf(builder, vector)));
    return branch.getResults();
  }

  Value prefetch(ImplicitLocOpBuilder &builder, Value ahead, Value stepBytes) const {
    constexpr uint32_t kForReading = 0, kIntoSecondLevel = 2, kData = 1;
    for (int64_t bytes = 0; bytes < kPrefetches * width * tile.wordBytes();
         bytes += kCacheLineBytes) {
      LLVM::Prefetch::create(builder, ahead, kForReading, kIntoSecondLevel, kData);
      ahead = advance(builder, ahead, builder.getI8Type(), stepBytes);
    }
    return ahead;
  }

  /// One step of depth: a word of each row times one line of the slab.
  void forEachProduct(ImplicitLocOpBuilder &builder, const Operands &operands, const Size &step,
                      function_ref<void(size_t position, Value data, Value weights)> body) const {
    Values weights;
    for (int64_t column = 0; column < width; column += tile.lanes)
      weights.push_back(
          load(builder, advance(builder, operands.slab, word, step * width + column), vector));
    size_t position = 0;
    for (Value row : operands.leftRows) {
      Value scalar = load(builder, advance(builder, row, word, step), word);
      Value data = vector::BroadcastOp::create(builder, vector, scalar);
      for (Value weight : weights)
        body(position++, data, weight);
    }
  }

  void accumulate(ImplicitLocOpBuilder &builder, const Operands &operands, const Size &step,
                  MutableArrayRef<Value> sums) const {
    forEachProduct(builder, operands, step, [&](size_t position, Value data, Value weights) {
      sums[position] = multiplyAdd(builder, data, weights, sums[position]);
    });
  }

  Value add(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) const {
    if (word.isInteger())
      return arith::AddIOp::create(builder, lhs, rhs);
    return arith::AddFOp::create(builder, lhs, rhs);
  }

  Value multiplyAdd(ImplicitLocOpBuilder &builder, Value lhs, Value rhs, Value sum) const {
    if (tile.depthPerWord() > 1)
      return addDotProducts(builder, target, tile.depthPerWord(), lhs, rhs, sum);
    if (word.isInteger())
      return add(builder, sum, arith::MulIOp::create(builder, lhs, rhs));
    if (target.has(Features::FusedMultiplyAdd))
      return vector::FMAOp::create(builder, lhs, rhs, sum);
    return add(builder, sum, arith::MulFOp::create(builder, lhs, rhs));
  }

  KernelLibrary &library;
  const Target &target;
  Tile tile;
  Type word;
  VectorType vector;
  int64_t width;
  Type pointer, index;
};

} // namespace

void multiplyBlock(Kernel &kernel, Tile tile, const BlockProduct &product) {
  TileWriter writer(kernel.library, tile);
  // Slabs of equal depth, so that none is left too shallow to pay for its start.
  Size slabs = product.depth.ceilDiv(writer.deepestSlab());
  Size slabDepth =
      materialize(kernel.outside, Size::max(product.depth.ceilDiv(slabs), 1).roundUp(kUnroll));

  ImplicitLocOpBuilder &builder = kernel.builder;
  func::CallOp::create(builder, writer.multiply(),
                       ValueRange{product.left, product.leftStride.build(builder), product.panels,
                                  product.result, product.resultStride.build(builder),
                                  product.rows.build(builder), product.panelCount.build(builder),
                                  product.depth.build(builder), slabDepth.build(builder)});
}

} // namespace stickle::cpu
