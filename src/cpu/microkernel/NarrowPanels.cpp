#include "cpu/microkernel/NarrowPanels.h"

#include "cpu/codegen/Memory.h"
#include "ir/Storage.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

/// How far ahead weights are requested. A line arrives in about the time that so many bytes take.
constexpr int64_t kPrefetchBytes = 2048;

/// The parameters that both functions start with.
enum { Units, Scales, ZeroPoints, Begin, End, FirstOwn };

/// Writes the loops that walk down a panel.
class PanelReader {
public:
  using StepBody =
      function_ref<void(const Size &step, ArrayRef<Value> weights, MutableArrayRef<Value> carried)>;

  PanelReader(ImplicitLocOpBuilder &builder, const Tuning &tuning, const Tile &tile,
              const NarrowFormat &format, ValueRange in)
      : stepsPerUnit(format.depthPerUnit() / tile.kernel->depthPerStep), builder(builder),
        tuning(tuning), tile(tile), format(format), panel{in[Units], in[Scales], in[ZeroPoints]} {}

  Values forEachStep(const Size &begin, const Size &end, ValueRange initial, StepBody body) {
    Size first = materialize(builder, begin.floorDiv(stepsPerUnit));
    Size last = materialize(builder, end.floorDiv(stepsPerUnit));
    int64_t block = format.fields ? format.fields.getBlock() / format.depthPerUnit() : 0;
    if (block == 0) {
      loadParameters(0, 0);
      return forEachUnit(first, last, initial, body);
    }
    return buildLoop(builder, first.floorDiv(block), last.ceilDiv(block), 1, initial,
                     [&](Value counter, ValueRange carried) {
                       Size index = Size::symbol(counter);
                       loadParameters(index, std::max<int64_t>(unitsAhead() / block, 1));
                       return forEachUnit(Size::max(first, index * block),
                                          Size::min(last, (index + 1) * block), carried, body);
                     });
  }

private:
  int64_t unitsAhead() const {
    return kPrefetchBytes / (tile.width() * nn::storageBytes(format.unit));
  }

  /// One element of each column, after a request for those that lie `ahead` lines further on.
  Values loadLine(Value table, Type element, const Size &line, int64_t ahead) {
    constexpr uint32_t kForReading = 0, kIntoFirstLevel = 3, kData = 1;
    Value start = advance(builder, table, element, line * tile.width());
    int64_t perCacheLine = tuning.cacheLineBytes / nn::storageBytes(element);
    for (int64_t column = 0; ahead > 0 && column < tile.width(); column += perCacheLine)
      LLVM::Prefetch::create(builder,
                             advance(builder, start, element, Size(ahead * tile.width() + column)),
                             kForReading, kIntoFirstLevel, kData);
    Values vectors;
    for (int64_t column = 0; column < tile.width(); column += tile.lanes)
      vectors.push_back(load(builder, advance(builder, start, element, Size(column)),
                             VectorType::get(tile.lanes, element)));
    return vectors;
  }

  void loadParameters(const Size &block, int64_t ahead) {
    auto read = [&](Value table, Type element) {
      Values vectors = element ? loadLine(table, element, block, ahead) : Values();
      for (Value &vector : vectors) {
        vector = Expr(builder, vector).to(tile.right);
        if (tile.right.isInteger())
          vector = vector::InterleaveOp::create(builder, vector, vector);
      }
      return vectors;
    };
    scales = read(panel.scales, format.scale);
    zeroPoints = read(panel.zeroPoints, format.zeroPoint);
  }

  Values forEachUnit(const Size &first, const Size &last, ValueRange initial, StepBody body) {
    return buildLoop(builder, first, last, 1, initial, [&](Value counter, ValueRange carried) {
      Values next = carried;
      Values units = loadLine(panel.units, format.unit, Size::symbol(counter), unitsAhead());
      for (int64_t field : llvm::seq(stepsPerUnit)) {
        Values weights;
        for (auto [position, unit] : llvm::enumerate(units))
          weights.push_back(widen({builder, unit}, field, position));
        body(Size::symbol(counter) * stepsPerUnit + field, weights, next);
      }
      return next;
    });
  }

  Value widen(const Expr &unit, int64_t field, size_t position) {
    if (!format.fields)
      return unit.to(tile.right);
    auto centre = [&](const Expr &number) {
      return zeroPoints.empty() ? number : number - Expr(builder, zeroPoints[position]);
    };
    Expr scale(builder, scales[position]);
    int64_t bits = format.fields.getBits();
    if (tile.right.isFloat()) {
      Expr number = unit << (32 - bits - *format.fields.shiftOf(field).constant()) >> (32 - bits);
      if (format.zeroPoint && format.zeroPoint.isFloat())
        number = number + format.fields.getOffset();
      return (centre(number.to(tile.right)) * scale).to(format.fields.getReal()).to(tile.right);
    }
    // The two halves of a word hold the two weights of a step at the same place.
    Expr pairs(builder, vector::BitCastOp::create(builder, scale.type(), unit));
    Expr numbers = centre(pairs << (16 - bits - field * bits) >> (16 - bits));
    int64_t fractionBits = format.fields.fractionBits(/*hasZeroPoints=*/!zeroPoints.empty());
    return vector::BitCastOp::create(builder, unit.type(),
                                     pmulhrsw(builder, numbers << (15 - fractionBits), scale));
  }

  int64_t stepsPerUnit;
  ImplicitLocOpBuilder &builder;
  const Tuning &tuning;
  const Tile &tile;
  const NarrowFormat &format;
  NarrowPanel panel;
  Values scales, zeroPoints;
};

} // namespace

std::optional<NarrowFormat> NarrowFormat::of(GemmOp op) {
  Type unit = getElementTypeOrSelf(op.getRight());
  if (!op.getPackedFrom() || unit == op.getMicrokernel().getRight())
    return std::nullopt;
  auto elementOf = [](Value table) { return table ? getElementTypeOrSelf(table) : Type(); };
  return NarrowFormat{unit, op.getFieldsAttr(), elementOf(op.getScales()),
                      elementOf(op.getZeroPoints())};
}

std::string NarrowFormat::name() const {
  if (!fields)
    return llvm::formatv("{0}", unit);
  std::string name = llvm::formatv("i{0}_{1}_by{2}_as_{3}", fields.getBits(), scale,
                                   fields.getBlock(), fields.getReal());
  return zeroPoint ? llvm::formatv("{0}_less_{1}", name, zeroPoint) : name;
}

NarrowPanel NarrowPanel::skip(ImplicitLocOpBuilder &builder, const Tile &tile,
                              const NarrowFormat &format, const Size &count,
                              const Size &steps) const {
  Size depth = steps * tile.kernel->depthPerStep, columns = count * tile.width();
  Size blocks = format.fields ? format.fields.countBlocks(depth) : 0;
  auto past = [&](Value table, Type element, const Size &lines) {
    return element ? advance(builder, table, element, columns * lines) : table;
  };
  return {past(units, format.unit, depth.floorDiv(format.depthPerUnit())),
          past(scales, format.scale, blocks), past(zeroPoints, format.zeroPoint, blocks)};
}

func::FuncOp widenFunction(KernelLibrary &library, const Tile &tile, const NarrowFormat &format) {
  MLIRContext *context = format.unit.getContext();
  Type pointer = LLVM::LLVMPointerType::get(context), index = IndexType::get(context);
  return library.helper(
      llvm::formatv("widen_{0}_{1}_{2}", tile.width(), tile.right, format.name()).str(),
      {pointer, pointer, pointer, index, index, pointer},
      [&](ImplicitLocOpBuilder &builder, ValueRange in) {
        Size begin = Size::symbol(in[Begin]);
        auto storeLine = [&](const Size &step, ArrayRef<Value> weights, MutableArrayRef<Value>) {
          for (auto [position, vector] : llvm::enumerate(weights))
            store(builder, vector,
                  advance(builder, in[FirstOwn], tile.accumulator,
                          (step - begin) * tile.width() + int64_t(position) * tile.lanes));
        };
        PanelReader(builder, library.target.tuning, tile, format, in)
            .forEachStep(begin, Size::symbol(in[End]), {}, storeLine);
      });
}

func::FuncOp streamFunction(KernelLibrary &library, const Tile &tile, const NarrowFormat &format,
                            int64_t rows) {
  enum { SlabDepth = FirstOwn, Left, LeftStride, Result, ResultStride };
  auto write = [&](ImplicitLocOpBuilder &builder, ValueRange in) {
    auto size = [&](unsigned position) { return Size::symbol(in[position]); };
    const Tuning &tuning = library.target.tuning;
    PanelReader reader(builder, tuning, tile, format, in);
    TileOperands operands{.tile = tile};
    for (int64_t row : llvm::seq(rows))
      operands.leftRows.push_back(
          advance(builder, in[Left], tile.accumulator, size(LeftStride) * row));

    // As in a low tile, alternate steps have accumulators of their own, and slabs start from zero.
    int64_t perSet = rows * tile.vectors;
    int64_t sets = std::clamp<int64_t>(tuning.busyAccumulators / perSet, 1, 2);
    auto multiply = [&](const Size &step, ArrayRef<Value> weights, MutableArrayRef<Value> sums) {
      operands.weights = weights;
      tile.kernel->multiply(builder, operands, step, sums.take_front(perSet));
      std::rotate(sums.begin(), sums.begin() + perSet, sums.end());
    };
    Value zero = zeroOf(builder, tile.vector());
    auto addSlab = [&](Value counter, ValueRange before) {
      Size start = Size::symbol(counter);
      Values totals = before;
      Values sums = reader.forEachStep(start, Size::min(start + size(SlabDepth), size(End)),
                                       Values(sets * perSet, zero), multiply);
      for (auto [position, sum] : llvm::enumerate(sums))
        totals[position % perSet] = Expr(builder, totals[position % perSet]) + Expr(builder, sum);
      return totals;
    };
    Values totals =
        buildLoop(builder, size(Begin), size(End), size(SlabDepth), Values(perSet, zero), addSlab);
    for (int64_t position : llvm::seq(perSet))
      store(builder, totals[position],
            advance(builder, in[Result], tile.accumulator,
                    size(ResultStride) * (position / tile.vectors) +
                        position % tile.vectors * tile.lanes));
  };
  MLIRContext *context = format.unit.getContext();
  Type pointer = LLVM::LLVMPointerType::get(context), index = IndexType::get(context);
  return library.helper(
      llvm::formatv("stream_{0}x{1}_{2}_{3}", rows, tile.width(), tile.kernel->name, format.name())
          .str(),
      {pointer, pointer, pointer, index, index, index, pointer, index, pointer, index}, write);
}

} // namespace stickle::cpu
