// Works from the last op to the first. An op joins the stage that uses it when that repeats no
// work:
//
//   a view (reshape, slice, pad, transpose, broadcast)   joins every stage that reads it
//   an elementwise op        joins its one stage, if that reads each element about once
//   a reduction, contraction joins its one stage, if that reads the elements in their own order
#include "cpu/Fusion.h"

#include "dialect/nn/Ops.h"

namespace stickle::cpu {
namespace {

/// Bounds the registers, pointers and recursion that one stage needs.
constexpr size_t kMaxMembers = 48, kMaxNestedPads = 4;
/// Windows over fewer channels than this are gathered from a padded copy, in longer runs.
constexpr int64_t kFewChannels = 16;

/// How a stage reads a tensor, from the best for fusion to the worst.
enum class Access {
  /// At the position that it is writing, through nothing but elementwise ops and scalars.
  Flat,
  /// At the position that it is writing.
  InOrder,
  Once,
  Repeated,
  /// Repeatedly, through a sliding window, one element at a time.
  ScalarWindowed,
  /// Repeatedly, through a sliding window.
  Windowed,
};

/// The stages that read a tensor.
struct Readers {
  llvm::SmallSetVector<Stage *, 2> stages;
  Access access = Access::Flat;
  bool needBuffer = false;
  /// The most inlined pads on the way to one of the stages.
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

class Planner {
public:
  Planner(Block &block, const Target &target) : block(block), target(target) {}

  FusionPlan run() {
    for (Operation &op : llvm::reverse(block))
      visit(&op);
    return std::move(plan);
  }

private:
  void visit(Operation *op) {
    if (op->getNumResults() > 0 && op->use_empty() && isMemoryEffectFree(op))
      return;
    if (!isa<linalg::GenericOp, linalg::FillOp, WinogradOp, nn::ReshapeOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp, tensor::PadOp>(op))
      return requireBuffers(op);

    Readers own = readers.lookup(op->getResult(0));
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (isa<linalg::FillOp>(op)) {
      if (own.needBuffer)
        startStage(op);
    } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
      read(insert.getSource(), startStage(op), Access::InOrder);
      readers[insert.getDest()].needBuffer = true;
    } else if (auto convolution = dyn_cast<WinogradOp>(op)) {
      own = place(op, own, /*isHeavy=*/true, convolution);
      read(convolution.getInput(), own, Access::Windowed);
      read(convolution.getInit(), own, Access::Once);
      readers[convolution.getFilters()].needBuffer = true;
    } else if (generic && !nn::isCopy(generic)) {
      visitComputation(generic, own);
    } else {
      visitView(op, own);
    }
  }

  void visitView(Operation *op, Readers own) {
    Value source = op->getOperand(0);
    if (own.needBuffer && offsetOfAlias(op)) {
      plan.inlined.insert(op);
      readers[source].needBuffer = true;
      return;
    }
    own.pads += isa<tensor::PadOp>(op);
    if (own.needBuffer || own.pads > kMaxNestedPads || hindersWindows(op, own.access))
      own = startStage(op);
    else
      plan.inlined.insert(op);

    if (auto copy = dyn_cast<linalg::GenericOp>(op)) {
      // What follows a contraction is cheaper in its kernel than behind a transpose.
      Access access = accessOf(copy, op->getOpOperand(0));
      if (access > Access::InOrder && followsContraction(source))
        readers[source].needBuffer = true;
      return read(source, own, access);
    }
    if (!isa<nn::ReshapeOp>(op))
      return read(source, own, Access::Once);

    // Vectors need their axis whole. Where a reshape splits it, that holds for readers that never
    // ask for the parts. Where it merges it, it holds if a contraction's own loops will drive.
    Size from = innermostSize(source), to = innermostSize(op->getResult(0));
    bool merges = from.mod(to) != 0;
    if (merges && !(own.access <= Access::InOrder && followsContraction(source)))
      readers[source].needBuffer = true;
    bool keepsOrder = from == to || merges || own.access == Access::Flat;
    read(source, own, keepsOrder ? Access::Flat : Access::Once);
  }

  /// Whether `tensor` comes from a register tile, through elementwise ops that nothing else reads.
  bool followsContraction(Value tensor) const {
    auto op = tensor.getDefiningOp<linalg::GenericOp>();
    if (!op || !tensor.hasOneUse() || op.getNumDpsInputs() == 0)
      return false;
    if (nn::isReduction(op))
      return !std::holds_alternative<Map>(scheduleOf(op));
    OpOperand &first = op->getOpOperand(0);
    return accessOf(op, first) <= Access::InOrder && followsContraction(first.get());
  }

  Schedule scheduleOf(linalg::GenericOp op) const {
    if (std::optional<DirectProduct> direct = DirectProduct::match(op);
        direct && direct->isAligned())
      return *direct;
    std::optional<Contraction> product = Contraction::match(op, target);
    return product && product->suitsTile() ? Schedule(*product) : Map();
  }

  void visitComputation(linalg::GenericOp op, Readers own) {
    Schedule schedule = scheduleOf(op);
    bool usesTile = !std::holds_alternative<Map>(schedule);
    bool isHeavy = usesTile || nn::isReduction(op);
    own = place(op, own, isHeavy, schedule);
    if (const auto *product = std::get_if<Contraction>(&schedule); product && product->isPacked())
      readers[product->right.operand->get()].needBuffer = true;

    const auto *direct = std::get_if<DirectProduct>(&schedule);
    for (OpOperand &operand : op->getOpOperands()) {
      bool isRead = op.payloadUsesValueFromOperand(&operand) || (isHeavy && op.isDpsInit(&operand));
      if (!isRead || !isa<TensorType>(operand.get().getType()))
        continue;
      Access access = accessOf(op, operand);
      if (usesTile)
        access = std::max(access, Access::Repeated);
      if (direct && access == Access::Windowed && !direct->uses(direct->left, direct->column))
        access = Access::ScalarWindowed;
      read(operand.get(), own, access);
    }
    op.getBody()->walk(
        [&](tensor::ExtractOp extract) { read(extract.getTensor(), own, Access::Repeated); });
  }

  /// Puts a computation in its reader's stage or in a new one, and gives that stage.
  Readers place(Operation *op, Readers own, bool isHeavy, const Schedule &schedule) {
    if (canJoin(op, own, isHeavy)) {
      plan.inlined.insert(op);
      own.stages.front()->members.push_back(op);
    } else {
      own = startStage(op);
    }
    if (isHeavy) {
      own.stages.front()->heavy = op;
      own.stages.front()->schedule = schedule;
    }
    return own;
  }

  static bool canJoin(Operation *op, const Readers &own, bool isHeavy) {
    if (op->getNumResults() != 1 || own.needBuffer || own.stages.size() != 1)
      return false;
    Stage &stage = *own.stages.front();
    if (stage.members.size() >= kMaxMembers)
      return false;
    if (isHeavy)
      return !stage.heavy && own.access <= Access::InOrder;
    return own.access <= Access::Once;
  }

  Readers startStage(Operation *root) {
    Readers own;
    own.stages.insert(&plan.stages.emplace_front(Stage{root, {root}}));
    return own;
  }

  void read(Value tensor, const Readers &by, Access access) {
    Readers &all = readers[tensor];
    all.stages.insert_range(by.stages);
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
        if (!use.get().getDefiningOp<linalg::FillOp>() || !isa<linalg::GenericOp>(user))
          readers[use.get()].needBuffer = true;
      }
    });
  }

  Block &block;
  const Target &target;
  FusionPlan plan;
  DenseMap<Value, Readers> readers;
};

} // namespace

FusionPlan planFusion(Block &block, const Target &target) { return Planner(block, target).run(); }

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
  return nn::linearize(sliceIndices(slice, Shape(part.size())), whole);
}

} // namespace stickle::cpu
