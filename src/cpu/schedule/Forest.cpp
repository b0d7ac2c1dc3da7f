// The schedule of an nn.forest. A work item is a block of rows:
//
//   for each row                  spread its keys over slots
//   for each group of trees
//     for each row                walk the group's trees together, and add their leaves in order
//   for each row                  run the epilogue on its sums
//
// A step of one walk waits for two loads, so the walks of a group hide each other's waiting, even
// for a single row. The group's nodes then stay in the cache for the block's other rows.
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "dialect/nn/ForestNode.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// Each walk keeps its place in a register, of which x86-64 and IBM Z have 16.
constexpr int64_t kTreesInGroup = 8;
/// A block's slots and sums are read once for each group, so they should stay in the L2 cache.
constexpr int64_t kMaxBlockBytes = 128 << 10, kMaxBlockRows = 64;
/// A small batch is cut finer so that threads can share it, but few rows reuse few nodes.
constexpr int64_t kWantedBlocks = 8, kFewBlockRows = 16;

class ForestWriter {
public:
  ForestWriter(Kernel &kernel, nn::ForestOp op)
      : kernel(kernel), builder(kernel.builder), op(op), word(builder.getI64Type()),
        number(op.getType().getElementType()), columns(op.getType().getDimSize(1)),
        width(op.getLeaves().getType().getDimSize(1)),
        format(op.getKeys().getType().getDimSize(1), op.getKeyBits()) {}

  Size write(const FusedGroup &group) {
    Blocking rows = cutRows();
    slots = kernel.allocateScratch(word, rows.length * slotCount());
    sums = kernel.allocateScratch(number, rows.length * columns);
    forEachItem(kernel, rows.count, [&](ArrayRef<Size> block) {
      Size first = block[0] * rows.length, count = materialize(builder, rows.lengthOf(block[0]));
      buildLoop(builder, 0, count, [&](const Size &row) { startRow(row, first + row); });
      forEachGroup([&](const Size &firstTree, int64_t trees) {
        buildLoop(builder, 0, count, [&](const Size &row) { addGroup(row, firstTree, trees); });
      });
      buildLoop(builder, 0, count, [&](const Size &row) { finishRow(group, row, first + row); });
    });
    return rows.count;
  }

private:
  int64_t slotCount() const { return int64_t(format.slotCount); }

  Blocking cutRows() {
    Size rows = nn::sizeOf(op.getOutput(), 0);
    int64_t fitting =
        std::clamp<int64_t>(kMaxBlockBytes / 8 / (slotCount() + columns), 1, kMaxBlockRows);
    Size shareable = Size::max(rows.ceilDiv(kWantedBlocks), kFewBlockRows);
    return Blocking::cut(kernel.outside, rows, Size::min(shareable, fitting), 1);
  }

  Value slotsOf(const Size &row) { return advance(builder, slots, word, row * slotCount()); }
  Value sumsOf(const Size &row) { return advance(builder, sums, number, row * columns); }
  Value startOf(Value table) { return pointerTo(builder, kernel.addressOf(table, 0)); }
  Expr read(Value pointer, Type type) { return {builder, load(builder, pointer, type)}; }
  Value skip(Value pointer, Type element, const Expr &count) {
    return advance(builder, pointer, element, Value(count.toUnsigned(builder.getIndexType())));
  }

  void startRow(const Size &row, const Size &rowOfBatch) {
    Value own = slotsOf(row);
    store(builder, zeroOf(builder, word), own);
    buildLoop(builder, 0, nn::sizeOf(op.getKeys(), 1), [&](const Size &position) {
      Expr stored(builder, ElementEmitter(kernel).at(op.getKeys(), {rowOfBatch, position}));
      Expr key = stored.toUnsigned(word) & format.missingKey(), shifted = key << format.slotBits;
      store(builder, select(key == format.missingKey(), 0, shifted),
            advance(builder, own, word, position * 2 + 1));
      store(builder, shifted, advance(builder, own, word, position * 2 + 2));
    });
    Expr start = Expr(builder, zeroOf(builder, number)).like(op.getMaximum() ? NAN : 0.0);
    buildLoop(builder, 0, columns, [&](const Size &column) {
      store(builder, start, advance(builder, sumsOf(row), number, column));
    });
  }

  void forEachGroup(function_ref<void(const Size &firstTree, int64_t trees)> body) {
    int64_t trees = op.getTrees().getType().getDimSize(0), rest = trees % kTreesInGroup;
    if (trees > rest)
      buildLoop(builder, 0, trees - rest, kTreesInGroup,
                [&](Value first) { body(Size::symbol(first), kTreesInGroup); });
    if (rest > 0)
      body(trees - rest, rest);
  }

  void addGroup(const Size &row, const Size &firstTree, int64_t trees) {
    auto field = [&](int64_t tree, int64_t position) {
      Address address = kernel.addressOf(op.getTrees(), (firstTree + tree) * 2 + position);
      return read(pointerTo(builder, address), address.element);
    };
    Values roots;
    for (int64_t tree : llvm::seq(trees))
      roots.push_back(skip(startOf(op.getNodes()), word, field(tree, 0)));
    Value own = sumsOf(row);
    for (auto [tree, leaf] : llvm::enumerate(walk(roots, slotsOf(row)))) {
      Expr position = read(leaf, word).apply<arith::ShRUIOp>(format.slotBits) * width;
      addLeaf(skip(startOf(op.getLeaves()), number, position),
              width == columns ? own : skip(own, number, field(tree, 1)));
    }
  }

  /// Takes pointers to nodes, and moves them all until each is at a leaf.
  Values walk(ValueRange roots, Value rowSlots) {
    auto step = [&](OpBuilder &, Location, ValueRange places) {
      Expr moved(builder, zeroOf(builder, word));
      Values next;
      for (Value place : places) {
        Expr node = read(place, word);
        Expr key = read(skip(rowSlots, word, node & format.slotMask()), word);
        Expr distance = (node + key).apply<arith::ShRUIOp>(format.distanceShift());
        next.push_back(skip(place, word, distance));
        moved = moved | distance;
      }
      scf::ConditionOp::create(builder, moved != 0, next);
    };
    auto goOn = [&](OpBuilder &, Location, ValueRange places) {
      scf::YieldOp::create(builder, places);
    };
    return scf::WhileOp::create(builder, roots.getTypes(), roots, step, goOn).getResults();
  }

  void addLeaf(Value leaf, Value target) {
    auto add = [&](const Size &first, int64_t count) {
      Type type = count == 1 ? number : VectorType::get(count, number);
      Value place = advance(builder, target, number, first);
      Expr sum = read(place, type), term = read(advance(builder, leaf, number, first), type);
      store(builder, op.getMaximum() ? select(isNan(sum) | (term > sum), term, sum) : sum + term,
            place);
    };
    int64_t lanes = kernel.lanes(), rest = width % lanes;
    if (width > rest)
      buildLoop(builder, 0, width / lanes, [&](const Size &step) { add(step * lanes, lanes); });
    if (rest > 0)
      add(width - rest, rest);
  }

  void finishRow(const FusedGroup &group, const Size &row, const Size &rowOfBatch) {
    buildLoop(builder, 0, columns, [&](const Size &column) {
      ElementEmitter elements(kernel);
      Value sum = read(advance(builder, sumsOf(row), number, column), number);
      group.writeFromSum(elements, sum, {rowOfBatch, column});
    });
  }

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  nn::ForestOp op;
  Type word, number;
  /// Of the result, and of a leaf.
  int64_t columns, width;
  nn::ForestNodeFormat format;
  /// Scratch for a block of rows.
  Value slots, sums;
};

class ForestSchedule : public Schedule {
public:
  explicit ForestSchedule(nn::ForestOp op) : op(op) {}

  SmallVector<std::pair<Value, Access>> reads() override {
    return {{op.getKeys(), Access::Once},
            {op.getNodes(), Access::Buffer},
            {op.getTrees(), Access::Buffer},
            {op.getLeaves(), Access::Buffer},
            {op.getOutput(), Access::InOrder}};
  }
  Size flops() override { return nn::countFlopsOfOneRun(op); }
  Size eighthsOfCycles() override {
    // A walk of about ten steps, at two cycles a step.
    constexpr int64_t kWalk = 160;
    return nn::sizeOf(op.getOutput(), 0) * nn::sizeOf(op.getTrees(), 0) * kWalk + flops();
  }
  Size write(Kernel &kernel, const KernelPlan &plan) override {
    return ForestWriter(kernel, op).write(*plan.groups.front());
  }

private:
  nn::ForestOp op;
};

} // namespace

std::unique_ptr<Schedule> scheduleOf(nn::ForestOp op) {
  return std::make_unique<ForestSchedule>(op);
}

} // namespace stickle::cpu
