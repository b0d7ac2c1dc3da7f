// The schedule of an nn.forest. A work item is a block of rows:
//
//   for each row                  spread its keys over slots
//   for each group of trees
//     for each row                walk the group's trees together, and add their leaves in order
//   for each row                  run the epilogue on its sums
//
// A step of one walk waits for two loads, so the walks of a group hide each other's waiting, even
// for a single row. The group's nodes then stay in the cache for the block's other rows. A group
// of few trees takes several rows at once.
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "dialect/nn/ForestNode.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// Each walk keeps its place in a register, of which x86-64 and IBM Z have 16.
constexpr int64_t kWalks = 8;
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
      inRuns(nn::sizeOf(op.getTrees(), 0), kWalks, [&](const Size &tree, int64_t trees) {
        inRuns(count, kWalks / trees,
               [&](const Size &row, int64_t together) { addGroup(tree, trees, row, together); });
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

  /// Covers `count` in runs of `length`. What is left is one more run if its length is known, and
  /// otherwise runs of one.
  void inRuns(const Size &count, int64_t length,
              function_ref<void(const Size &first, int64_t length)> body) {
    Size rest = length == 1 ? 0 : count.mod(length), whole = count - rest;
    if (whole != 0)
      buildLoop(builder, 0, whole, length, [&](Value first) { body(Size::symbol(first), length); });
    if (!rest.constant())
      buildLoop(builder, whole, count, [&](const Size &first) { body(first, 1); });
    else if (rest != 0)
      body(whole, *rest.constant());
  }

  void addGroup(const Size &firstTree, int64_t trees, const Size &firstRow, int64_t rows) {
    auto treeField = [&](int64_t walk, int64_t field) {
      Address address = kernel.addressOf(op.getTrees(), (firstTree + walk % trees) * 2 + field);
      return read(pointerTo(builder, address), address.element);
    };
    Values roots, rowSlots;
    Value firstSlots = slotsOf(firstRow);
    for (int64_t walk : llvm::seq(rows * trees)) {
      roots.push_back(skip(startOf(op.getNodes()), word, treeField(walk, 0)));
      rowSlots.push_back(advance(builder, firstSlots, word, walk / trees * slotCount()));
    }
    for (auto [walk, leaf] : llvm::enumerate(walkToLeaves(roots, rowSlots))) {
      Expr position = read(leaf, word).apply<arith::ShRUIOp>(format.slotBits) * width;
      Value own = sumsOf(firstRow + walk / trees);
      addLeaf(skip(startOf(op.getLeaves()), number, position),
              width == columns ? own : skip(own, number, treeField(walk, 1)));
    }
  }

  /// Takes pointers to nodes, and moves them all until each is at a leaf.
  Values walkToLeaves(ValueRange roots, ValueRange rowSlots) {
    auto step = [&](OpBuilder &, Location, ValueRange places) {
      Expr moved(builder, zeroOf(builder, word));
      Values next;
      for (auto [place, own] : llvm::zip_equal(places, rowSlots)) {
        Expr node = read(place, word);
        Expr key = read(skip(own, word, node & format.slotMask()), word);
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
    inRuns(width, kernel.lanes(), add);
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
