// Works from the last op to the first. An op joins the group that uses it when that repeats no
// work:
//
//   a view (reshape, slice, pad, transpose, broadcast)   joins every group that reads it
//   a step of an attention mask                           likewise
//   an elementwise op        joins its one group, if that reads each element about once
//   a reduction, a GEMM      joins its one group, if that reads the elements in their own order
#include "cpu/fuse/Fusion.h"

#include "dialect/nn/Ops.h"
#include "ir/Attention.h"
#include "ir/Elements.h"
#include "ir/Generics.h"

namespace stickle::cpu {
namespace {

/// Bounds the registers, pointers and recursion that one group needs.
constexpr size_t kMaxMembers = 48, kMaxNestedPads = 4;
/// Windows over fewer channels than this are gathered from a padded copy, in longer runs.
constexpr int64_t kFewChannels = 16;

/// The groups that read a tensor.
struct Readers {
  llvm::SmallSetVector<FusedGroup *, 2> groups;
  Access access = Access::Flat;
  bool needBuffer = false;
  /// The most inlined pads on the way to one of the groups.
  size_t pads = 0;
};

Size innermostSize(Value tensor) {
  Shape shape = nn::shapeOf(tensor);
  for (const Size &size : llvm::reverse(shape))
    if (size != 1)
      return size;
  return 1;
}

/// How one run of a generic reads one of its operands.
Access accessOf(linalg::GenericOp op, OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (nn::hasWindow(map))
    return nn::isReduction(op) ? Access::Windowed : Access::Repeated;
  Shape sizes = nn::loopSizesOf(op);
  auto walked = [&](AffineMap walker) { return nn::dropUnitLoops(nn::loopsOf(walker), sizes); };
  SmallVector<unsigned> loops = walked(map), resultLoops = walked(nn::resultMapOf(op));
  if (loops.size() + llvm::count(sizes, 1) < sizes.size())
    return Access::Repeated;
  bool readsAll = nn::product(nn::shapeOf(operand.get())) == nn::product(sizes);
  if (loops != resultLoops || !readsAll || nn::isReduction(op))
    return Access::Once;

  bool isFlat =
      !op.hasIndexSemantics() && llvm::all_of(op.getIndexingMapsArray(), [&](AffineMap m) {
        return walked(m).empty() || walked(m) == resultLoops;
      });
  return isFlat ? Access::Flat : Access::InOrder;
}

/// Whether windows are better read from a copy than through this view: a transpose, or padding that
/// would have to be tested in every lane or for every few elements.
bool hindersWindows(Operation *view, Access access) {
  if (access < Access::ScalarWindowed)
    return false;
  if (!isa<tensor::PadOp>(view))
    return isa<linalg::GenericOp>(view) && access == Access::Windowed;
  Size length = innermostSize(view->getResult(0));
  return length.estimate() < kFewChannels || length != innermostSize(view->getOperand(0));
}

class Fuser {
public:
  Fuser(Block &block, ScheduleFactory makeSchedule) : block(block), makeSchedule(makeSchedule) {}

  Fusion run() {
    for (Operation &op : llvm::reverse(block))
      visit(&op);
    return std::move(fusion);
  }

private:
  void visit(Operation *op) {
    if (op->getNumResults() > 0 && op->use_empty() && isMemoryEffectFree(op))
      return;
    std::unique_ptr<Schedule> schedule = makeSchedule(op);
    if (!schedule && !isa<linalg::GenericOp, linalg::FillOp, nn::ReshapeOp, tensor::ExtractSliceOp,
                          tensor::InsertSliceOp, tensor::PadOp>(op))
      return requireBuffers(op);

    Readers own = readers.lookup(op->getResult(0));
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (schedule) {
      own = place(op, own, /*isAnchor=*/true);
      for (auto [tensor, access] : schedule->reads())
        read(tensor, own, access);
      own.groups.front()->schedule = std::move(schedule);
    } else if (isa<linalg::FillOp>(op)) {
      if (own.needBuffer)
        startGroup(op);
    } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
      read(insert.getSource(), startGroup(op), Access::InOrder);
      readers[insert.getDest()].needBuffer = true;
    } else if (generic && !nn::isCopy(generic)) {
      visitComputation(generic, own);
    } else {
      visitView(op, own);
    }
  }

  void visitView(Operation *op, Readers own) {
    Value source = op->getOperand(0);
    if (own.needBuffer && offsetOfAlias(op)) {
      fusion.inlined.insert(op);
      readers[source].needBuffer = true;
      return;
    }
    own.pads += isa<tensor::PadOp>(op);
    if (own.needBuffer || own.pads > kMaxNestedPads || hindersWindows(op, own.access))
      own = startGroup(op);
    else
      fusion.inlined.insert(op);

    if (auto copy = dyn_cast<linalg::GenericOp>(op)) {
      // What follows a contraction is cheaper in its kernel than behind a transpose.
      Access access = accessOf(copy, op->getOpOperand(0));
      if (access > Access::InOrder && followsSchedule(source))
        readers[source].needBuffer = true;
      return read(source, own, access);
    }
    if (!isa<nn::ReshapeOp>(op))
      return read(source, own, Access::Once);

    // Vectors need their axis whole. Where a reshape splits it, that holds for readers that never
    // ask for the parts. Where it merges it, it holds if a contraction's own loops will drive.
    Size from = innermostSize(source), to = innermostSize(op->getResult(0));
    bool merges = from.mod(to) != 0;
    if (merges && !(own.access <= Access::InOrder && followsSchedule(source)))
      readers[source].needBuffer = true;
    bool keepsOrder = from == to || merges || own.access == Access::Flat;
    read(source, own, keepsOrder ? Access::Flat : Access::Once);
  }

  /// Whether `tensor` comes from an op with a schedule, through elementwise ops that nothing else
  /// reads.
  bool followsSchedule(Value tensor) const {
    if (!tensor.getDefiningOp() || !tensor.hasOneUse())
      return false;
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!op)
      return bool(makeSchedule(tensor.getDefiningOp()));
    if (op.getNumDpsInputs() == 0 || nn::isReduction(op))
      return false;
    OpOperand &first = op->getOpOperand(0);
    return accessOf(op, first) <= Access::InOrder && followsSchedule(first.get());
  }

  void visitComputation(linalg::GenericOp op, Readers own) {
    bool isAnchor = nn::isReduction(op);
    // An op that may sum a reduction's terms again stays with it, or they would have to be stored.
    if (llvm::any_of(*op.getBody(), [](Operation &step) { return step.hasAttr(kRareAttr); }))
      own.needBuffer |= !canJoin(op, own, /*isAnchor=*/true);
    if (op->hasAttr(nn::kRecomputeAttr) && !own.needBuffer)
      fusion.inlined.insert(op);
    else
      own = place(op, own, isAnchor);
    for (OpOperand &operand : op->getOpOperands()) {
      bool isRead =
          op.payloadUsesValueFromOperand(&operand) || (isAnchor && op.isDpsInit(&operand));
      if (isRead && isa<TensorType>(operand.get().getType()))
        read(operand.get(), own, accessOf(op, operand));
    }
    op.getBody()->walk(
        [&](tensor::ExtractOp extract) { read(extract.getTensor(), own, Access::Repeated); });
  }

  /// Puts a computation in its reader's group or in a new one, and gives that group.
  Readers place(Operation *op, Readers own, bool isAnchor) {
    if (canJoin(op, own, isAnchor)) {
      fusion.inlined.insert(op);
      own.groups.front()->members.push_back(op);
    } else {
      own = startGroup(op);
    }
    if (isAnchor)
      own.groups.front()->anchor = op;
    return own;
  }

  static bool canJoin(Operation *op, const Readers &own, bool isAnchor) {
    if (op->getNumResults() != 1 || own.needBuffer || own.groups.size() != 1)
      return false;
    FusedGroup &group = *own.groups.front();
    if (group.members.size() >= kMaxMembers)
      return false;
    if (isAnchor)
      return !group.anchor && own.access <= Access::InOrder;
    return own.access <= Access::Once;
  }

  Readers startGroup(Operation *root) {
    Readers own;
    own.groups.insert(&fusion.groups.emplace_front(FusedGroup{root, {root}}));
    return own;
  }

  void read(Value tensor, const Readers &by, Access access) {
    Readers &all = readers[tensor];
    all.needBuffer |= access == Access::Buffer;
    all.groups.insert_range(by.groups);
    all.access = std::max({all.access, by.access, access});
    all.pads = std::max(all.pads, by.pads);
  }

  void requireBuffers(Operation *op) {
    op->walk([&](Operation *user) {
      if (isa<tensor::DimOp>(user))
        return;
      for (OpOperand &use : user->getOpOperands()) {
        if (!isa<TensorType>(use.get().getType()))
          continue;
        // Kernels in nested blocks read a fill as its scalar.
        if (!use.get().getDefiningOp<linalg::FillOp>() ||
            !(isa<linalg::GenericOp>(user) || makeSchedule(user)))
          readers[use.get()].needBuffer = true;
      }
    });
  }

  Block &block;
  ScheduleFactory makeSchedule;
  Fusion fusion;
  DenseMap<Value, Readers> readers;
};

} // namespace

Fusion fuse(Block &block, ScheduleFactory makeSchedule) { return Fuser(block, makeSchedule).run(); }

std::optional<Size> offsetOfAlias(Operation *op) {
  if (isa<nn::ReshapeOp>(op))
    return 0;
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return std::nullopt;
  Shape whole = nn::shapeOf(slice.getSource()), part = nn::shapeOf(slice);
  bool isOutermost = true;
  for (auto [size, full, stride] : llvm::zip_equal(part, whole, slice.getMixedStrides())) {
    if ((size != 1 && !isOneInteger(stride)) || (!isOutermost && size != full))
      return std::nullopt;
    isOutermost &= size == 1;
  }
  return nn::linearize(nn::sliceIndices(slice, Shape(part.size())), whole);
}

} // namespace stickle::cpu
