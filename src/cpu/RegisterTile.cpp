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
    return library.helper(nameOf("multiply_" + Twine(tile.rows)),
                          {pointer, index, pointer, pointer, index, index, index, index, index},
                          [&](NodeBuilder &builder, ValueRange in) { writeMultiply(builder, in); });
  }

  int64_t deepestSlab() const { return kSlabBytes / (width * tile.wordBytes()); }

private:
  /// The parameters of a tile function, in order.
  enum { Left, LeftStride, Slab, Result, ResultStride, Tiles, Depth, Continues, Ahead, AheadStep };

  std::string nameOf(const Twine &stem) const {
    return llvm::formatv("{0}x{1}_{2}", stem, width, tile.factor);
  }

  func::FuncOp tileFunction(int64_t rows) {
    Type flag = IntegerType::get(word.getContext(), 1);
    return library.helper(
        nameOf("tile_" + Twine(rows)),
        {pointer, index, pointer, pointer, index, index, index, flag, pointer, index},
        [&](NodeBuilder &builder, ValueRange in) { writeTiles(builder, rows, in); });
  }

  void writeMultiply(NodeBuilder &builder, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    Value left = in[0], panels = in[2], result = in[3];
    Size leftStride = size(1), resultStride = size(4), rows = size(5), panelCount = size(6),
         depth = size(7), slabDepth = size(8);
    int64_t height = tile.rows;
    Size tiles = pin(builder, rows.floorDiv(height)), rest = pin(builder, rows - tiles * height);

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
          pin(builder, Size::symbol(length).floorDiv(kUnroll) * Size::symbol(aheadStep) *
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
          Value left = rest.build(builder);
          callWhen(arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, left,
                                         Size(tileRows).build(builder)),
                   tileRows, tiles * height, 1);
        }
      });
      return Values();
    });
  }

  void writeTiles(NodeBuilder &builder, int64_t rows, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    int64_t vectors = tile.vectors, perSet = rows * vectors;
    // A low tile has too few accumulators, so alternate steps get sets of their own.
    int64_t sets = std::clamp<int64_t>(kBusyAccumulators / perSet, 1, kUnroll);
    Size whole = pin(builder, size(Depth) - size(Depth).mod(kUnroll));

    buildLoop(builder, 0, size(Tiles), 1, in[Ahead], [&](Value counter, ValueRange ahead) {
      Size firstRow = Size::symbol(counter) * rows;
      Values leftRows;
      for (int64_t row : llvm::seq(rows))
        leftRows.push_back(advance(builder, in[Left], word, (firstRow + row) * size(LeftStride)));
      auto resultAt = [&](int64_t position) {
        return advance(builder, in[Result], word,
                       (firstRow + position / vectors) * size(ResultStride) +
                           position % vectors * vector.getNumElements());
      };

      Values state = startingSums(builder, in[Continues], perSet, resultAt);
      state.resize(sets * perSet, zeroOf(builder, vector));
      state.push_back(ahead.front());
      state = buildLoop(builder, 0, whole, kUnroll, state, [&](Value step, ValueRange carried) {
        Values next = carried;
        next.back() = prefetch(builder, next.back(), in[AheadStep]);
        for (int64_t offset : llvm::seq(kUnroll))
          accumulate(builder, leftRows, in[Slab], Size::symbol(step) + offset,
                     MutableArrayRef(next).slice(offset % sets * perSet, perSet));
        return next;
      });
      Value nextAhead = state.pop_back_val();
      for (int64_t position : llvm::seq(perSet, sets * perSet))
        state[position % perSet] = add(builder, state[position % perSet], state[position]);
      state.resize(perSet);

      state = buildLoop(builder, whole, size(Depth), 1, state, [&](Value step, ValueRange carried) {
        Values next = carried;
        accumulate(builder, leftRows, in[Slab], Size::symbol(step), next);
        return next;
      });
      for (auto [position, sum] : llvm::enumerate(state))
        store(builder, sum, resultAt(position));
      return Values{nextAhead};
    });
  }

  /// What earlier slabs left in the result, or zeros.
  Values startingSums(NodeBuilder &builder, Value continues, int64_t count,
                      function_ref<Value(int64_t)> resultAt) const {
    auto branch = scf::IfOp::create(builder, SmallVector<Type>(count, vector), continues, true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    Values sums;
    for (int64_t position : llvm::seq(count))
      sums.push_back(load(builder, resultAt(position), vector));
    scf::YieldOp::create(builder, sums);
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, Values(count, zeroOf(builder, vector)));
    return branch.getResults();
  }

  Value prefetch(NodeBuilder &builder, Value ahead, Value stepBytes) const {
    constexpr uint32_t kForReading = 0, kIntoSecondLevel = 2, kData = 1;
    for (int64_t bytes = 0; bytes < kPrefetches * width * tile.wordBytes();
         bytes += kCacheLineBytes) {
      LLVM::Prefetch::create(builder, ahead, kForReading, kIntoSecondLevel, kData);
      ahead = advance(builder, ahead, builder.getI8Type(), stepBytes);
    }
    return ahead;
  }

  /// One step of depth: a word of each row times one line of the slab.
  void accumulate(NodeBuilder &builder, ValueRange leftRows, Value slab, const Size &step,
                  MutableArrayRef<Value> sums) const {
    Values weights;
    for (int64_t column = 0; column < width; column += vector.getNumElements())
      weights.push_back(load(builder, advance(builder, slab, word, step * width + column), vector));
    auto *sum = sums.begin();
    for (Value row : leftRows) {
      Value scalar = load(builder, advance(builder, row, word, step), word);
      Value factor = vector::BroadcastOp::create(builder, vector, scalar);
      for (Value weight : weights) {
        *sum = multiplyAdd(builder, factor, weight, *sum);
        ++sum;
      }
    }
  }

  Value add(NodeBuilder &builder, Value lhs, Value rhs) const {
    if (word.isInteger())
      return arith::AddIOp::create(builder, lhs, rhs);
    return arith::AddFOp::create(builder, lhs, rhs);
  }

  Value multiplyAdd(NodeBuilder &builder, Value lhs, Value rhs, Value sum) const {
    if (tile.depthPerWord() > 1)
      return addDotProducts(builder, target, tile.depthPerWord(), lhs, rhs, sum);
    if (word.isInteger())
      return add(builder, sum, arith::MulIOp::create(builder, lhs, rhs));
    if (target.hasFusedMultiplyAdd())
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
  Size slabDepth = pin(kernel.outside, Size::max(product.depth.ceilDiv(slabs), 1).roundUp(kUnroll));

  NodeBuilder &builder = kernel.builder;
  func::CallOp::create(builder, writer.multiply(),
                       ValueRange{product.left, product.leftStride.build(builder), product.panels,
                                  product.result, product.resultStride.build(builder),
                                  product.rows.build(builder), product.panelCount.build(builder),
                                  product.depth.build(builder), slabDepth.build(builder)});
}

} // namespace stickle::cpu
