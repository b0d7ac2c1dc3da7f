// One work item of a cpu.winograd is a block of tiles and a block of result channels:
//
//   transform each 6×6 tile of the input into 36 points, unless scratch holds this block already
//   for each point, multiply [tiles, C] by that point's [C, channels]
//   transform each tile's 36 sums into 4×4 pixels, and run the epilogue over those
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "cpu/microkernel/TileLoops.h"

namespace stickle::cpu {
namespace {

using namespace winograd;

/// The two transforms, along one axis of a tile.
struct Transforms {
  Values ofInput(ArrayRef<Value> d) {
    constexpr double kNear2 = kNear * kNear, kFar2 = kFar * kFar;
    auto outer = [&](int first) {
      return plus(plus(d[first + 4], -(kNear2 + kFar2), d[first + 2]), kNear2 * kFar2, d[first]);
    };
    Values points{outer(0)};
    for (auto [point, other] : {std::pair(kNear, kFar2), std::pair(kFar, kNear2)}) {
      Value even = plus(d[4], -other, d[2]), odd = plus(d[3], -other, d[1]);
      points.append({plus(even, point, odd), plus(even, -point, odd)});
    }
    points.push_back(outer(1));
    return points;
  }

  Values ofSums(ArrayRef<Value> m) {
    Value nearEven = plus(m[1], 1, m[2]), nearOdd = plus(m[1], -1, m[2]);
    Value farEven = plus(m[3], 1, m[4]), farOdd = plus(m[3], -1, m[4]);
    auto power = [&](Value start, int exponent, Value near, Value far) {
      return plus(plus(start, std::pow(kNear, exponent), near), std::pow(kFar, exponent), far);
    };
    return {power(m[0], 0, nearEven, farEven), power({}, 1, nearOdd, farOdd),
            power({}, 2, nearEven, farEven), power(m[5], 3, nearOdd, farOdd)};
  }

  /// Applies a transform down the columns of a tile, and then along its rows.
  void overTile(Values (Transforms::*transform)(ArrayRef<Value>),
                function_ref<Value(int64_t row, int64_t column)> read,
                function_ref<void(int64_t position, Value)> write) {
    SmallVector<Values> rows;
    for (int64_t column : llvm::seq(kSide)) {
      Values line;
      for (int64_t row : llvm::seq(kSide))
        line.push_back(read(row, column));
      line = (this->*transform)(line);
      rows.resize(line.size());
      for (auto [row, value] : llvm::zip_equal(rows, line))
        row.push_back(value);
    }
    int64_t position = 0;
    for (const Values &row : rows)
      for (Value value : (this->*transform)(row))
        write(position++, value);
  }

  /// `sum + factor * value`; a null sum is zero.
  Value plus(Value sum, double factor, Value value) {
    constexpr auto kFuse = arith::FastMathFlags::contract;
    if (factor == -1)
      return arith::SubFOp::create(builder, sum, value);
    if (factor != 1)
      value = arith::MulFOp::create(builder, value, Expr(builder, value).like(factor), kFuse);
    return sum ? arith::AddFOp::create(builder, sum, value, kFuse) : value;
  }

  ImplicitLocOpBuilder &builder;
};

class WinogradWriter {
public:
  WinogradWriter(Kernel &kernel, const FusedGroup &group)
      : kernel(kernel), builder(kernel.builder), group(group), elements(kernel),
        op(cast<WinogradOp>(group.anchor)), shape(nn::shapeOf(op)), f32(builder.getF32Type()),
        channels(nn::sizeOf(op.getInput(), 3)), matrix(nn::sizeOf(op.getFilters(), 2)),
        columns(matrix.floorDiv(channels)), dilation(op.getDilation()),
        tileGrid{shape[0], countTiles(shape[1]), countTiles(shape[2])},
        registers(*Tile::read(op.getMicrokernel(), kernel.library.target)),
        tiles(Blocking::cut(kernel.outside, nn::product(tileGrid),
                            kernel.tuning().winogradBlockTiles, registers.rows)),
        isVectorizable(AccessAnalysis(group, kernel.inlined, kernel.library).isVectorizable()) {}

  Size write() {
    // The spare line keeps a tile's 36 points out of one cache set.
    int64_t line = kernel.tuning().cacheLineBytes / sizeof(float);
    pointStride = channels.roundUp(line);
    pointPlane = tiles.length * pointStride + line;
    sumPlane = tiles.length * columns + line;
    CachedBlock held(kernel, f32, pointPlane * kPoints);
    points = held.pointer;
    sums = kernel.allocateScratch(f32, sumPlane * kPoints);
    pixels = kernel.allocateScratch(f32, columns * kResultSide * kResultSide);

    Shape grid{tiles.count, nn::sizeOf(op.getFilters(), 0)};
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      const Size &tileBlock = place[0], &channelBlock = place[1];
      Size count = materialize(builder, tiles.lengthOf(tileBlock));
      auto forEachTile = [&](function_ref<void(const Size &, ArrayRef<Size>)> body) {
        buildLoop(builder, 0, count, [&](const Size &tile) {
          Shape corner = nn::delinearize(tileBlock * tiles.length + tile, tileGrid);
          for (auto [axis, index] : llvm::enumerate(corner))
            index = materialize(builder, axis == 0 ? index : firstPixelOf(index));
          body(tile, corner);
        });
      };
      held.provide(builder, tileBlock, [&] {
        forEachTile([&](const Size &tile, ArrayRef<Size> corner) { transformInput(tile, corner); });
      });
      multiply(count, channelBlock);
      forEachTile([&](const Size &tile, ArrayRef<Size> corner) {
        transformSums(tile);
        finish(corner, channelBlock * columns);
      });
    });
    return nn::product(grid);
  }

private:
  // Along an axis, `dilation` tiles interleave to cover each stretch of pixels.
  Size countTiles(const Size &pixelCount) {
    return materialize(kernel.outside, pixelCount.ceilDiv(kResultSide * dilation) * dilation);
  }
  Size firstPixelOf(const Size &tile) const {
    return tile.floorDiv(dilation) * (kResultSide * dilation) + tile.mod(dilation);
  }

  void transformInput(const Size &tile, ArrayRef<Size> corner) {
    buildVectorMap(builder, 0, channels, kernel.lanes(), [&](const VectorContext &along) {
      ElementEmitter inner = elements.across(along);
      auto read = [&](int64_t row, int64_t column) {
        return along.broadcast(
            builder, inner.at(op.getInput(), {corner[0], corner[1] + row * dilation,
                                              corner[2] + column * dilation, along.index()}));
      };
      Transforms{builder}.overTile(&Transforms::ofInput, read, [&](int64_t point, Value value) {
        store(
            builder, value,
            advance(builder, points, f32, pointPlane * point + tile * pointStride + along.index()));
      });
    });
  }

  void multiply(const Size &count, const Size &channelBlock) {
    buildLoop(builder, 0, kPoints, [&](const Size &point) {
      Address filters =
          kernel.addressOf(op.getFilters(), (channelBlock * kPoints + point) * matrix);
      multiplyBlock(kernel, registers,
                    {.left = advance(builder, points, f32, point * pointPlane),
                     .leftStride = pointStride,
                     .panels = pointerTo(builder, filters),
                     .result = advance(builder, sums, f32, point * sumPlane),
                     .resultStride = columns,
                     .rows = count,
                     .panelCount = columns.floorDiv(registers.width()),
                     .steps = channels,
                     .maxRows = tiles.length});
    });
  }

  void transformSums(const Size &tile) {
    buildVectorMap(builder, 0, columns, kernel.lanes(), [&](const VectorContext &along) {
      auto read = [&](int64_t row, int64_t column) {
        return along.load(
            builder,
            {sums, f32, sumPlane * (row * kSide + column) + tile * columns + along.index()});
      };
      Transforms{builder}.overTile(&Transforms::ofSums, read, [&](int64_t pixel, Value value) {
        along.store(builder, value, {pixels, f32, columns * pixel + along.index()});
      });
    });
  }

  void finish(ArrayRef<Size> corner, const Size &firstChannel) {
    int64_t width = isVectorizable ? kernel.lanes() : 1;
    Size count = shape[3].mod(columns) == 0
                     ? columns
                     : countFrom(builder, firstChannel, shape[3], columns, width);
    auto extent = [&](unsigned axis) {
      return Size::min((shape[axis] - corner[axis]).ceilDiv(dilation), kResultSide);
    };
    buildLoop(builder, 0, extent(1), [&](const Size &row) {
      buildLoop(builder, 0, extent(2), [&](const Size &column) {
        buildVectorMap(builder, 0, count, width, [&](const VectorContext &along) {
          Value sum = along.load(
              builder, {pixels, f32, (row * kResultSide + column) * columns + along.index()});
          ElementEmitter inner = elements.across(along);
          group.writeFromSum(inner, sum,
                             {corner[0], corner[1] + row * dilation, corner[2] + column * dilation,
                              firstChannel + along.index()});
        });
      });
    });
  }

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  const FusedGroup &group;
  ElementEmitter elements;
  WinogradOp op;
  Shape shape;
  Type f32;
  /// Input channels; the elements of one point's filters; the result channels of one block.
  Size channels, matrix, columns;
  int64_t dilation;
  Shape tileGrid;
  Tile registers;
  Blocking tiles;
  bool isVectorizable;

  /// Scratch: [36, tiles, C], [36, tiles, columns] and [16, columns].
  Value points, sums, pixels;
  Size pointStride, pointPlane, sumPlane;
};

class WinogradSchedule : public Schedule {
public:
  explicit WinogradSchedule(WinogradOp op) : op(op) {}

  SmallVector<std::pair<Value, Access>> reads() override {
    return {{op.getInput(), Access::Windowed},
            {op.getFilters(), Access::Buffer},
            {op.getInit(), Access::Once}};
  }
  /// The method is credited with the work of the convolution that it stands for.
  Size flops() override { return countChannelPairs() * (2 * kFilterSide * kFilterSide); }
  Size eighthsOfCycles() override { return countChannelPairs() * 2; }
  Size write(Kernel &kernel, const KernelPlan &plan) override {
    return WinogradWriter(kernel, *plan.groups.front()).write();
  }

private:
  Size countChannelPairs() { return nn::product(nn::shapeOf(op)) * nn::sizeOf(op.getInput(), 3); }

  WinogradOp op;
};

} // namespace

std::unique_ptr<Schedule> scheduleOf(WinogradOp op) {
  return std::make_unique<WinogradSchedule>(op);
}

} // namespace stickle::cpu
