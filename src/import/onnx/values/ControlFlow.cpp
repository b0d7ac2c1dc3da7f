#include "import/onnx/values/ControlFlow.h"

#include "import/onnx/values/CountedLoops.h"
#include "import/onnx/values/ScratchBlock.h"
#include "ir/Views.h"

namespace stickle::onnx {
namespace {

/// What is common to the tensors that meet at the end of a branch or the start of a step.
class Join {
public:
  explicit Join(const Tensor &first) : first(first), varies(first.rank(), false) {}

  /// Makes room for `other`, and says whether anything had to change.
  bool admit(const Tensor &other) {
    if (other.dtype() != first.dtype())
      refuse("a value is {0} on one path and {1} on another", first.dtype().name(),
             other.dtype().name());
    if (other.rank() != first.rank())
      throw TypeMismatch(llvm::formatv("a value has rank {0} on one path and rank {1} on another",
                                       first.rank(), other.rank())
                             .str());
    bool changed = false;
    for (auto [flag, own, size] : llvm::zip_equal(varies, first.shape(), other.shape()))
      if (own != size)
        changed |= !std::exchange(flag, true);
    return changed;
  }
  void letVary(int64_t axis) { varies[axis] = true; }

  RankedTensorType type() const {
    SmallVector<int64_t> sizes;
    for (auto [flag, size] : llvm::zip_equal(varies, first.shape()))
      sizes.push_back(flag ? ShapedType::kDynamic : size.constant().value_or(ShapedType::kDynamic));
    return RankedTensorType::get(sizes, first.dtype().type());
  }

  /// A value of the common type, with the sizes that all paths agree on.
  Tensor leave(Value value) const {
    Shape shape = first.shape();
    for (auto [axis, size] : llvm::enumerate(shape))
      if (varies[axis])
        size = nn::sizeOf(value, axis);
    Tensor tensor(value, first.dtype(), shape);
    // Counters and flags are worked on as scalars.
    bool isCounter = !tensor.dtype().isFloat() && tensor.count() == 1;
    return isCounter ? Tensor::of(tensor.item(), tensor.dtype(), shape) : tensor;
  }

private:
  Tensor first;
  SmallVector<bool> varies;
};

/// Each tensor as a value of its join's type.
SmallVector<Value> enterAll(ArrayRef<Join> joins, const Tensors &tensors) {
  SmallVector<Value> values;
  for (auto [common, tensor] : llvm::zip_equal(joins, tensors))
    values.push_back(nn::castTo(builder(), tensor.value(), common.type()));
  return values;
}

Tensors leaveAll(ArrayRef<Join> joins, ValueRange values) {
  Tensors tensors;
  for (auto [common, value] : llvm::zip_equal(joins, values))
    tensors.push_back(common.leave(value));
  return tensors;
}

bool isComputedIn(Block &block, const Size &size) {
  auto isRead = [&](Value value) { return size.dependsOn(value); };
  return !size.constant() &&
         (llvm::any_of(block.getArguments(), isRead) || llvm::any_of(block, [&](Operation &op) {
            return llvm::any_of(op.getResults(), isRead);
          }));
}

/// Gives `stack` a row for this step, doubling it when it is full.
Tensor makeRoom(const Tensor &stack, const Tensor &piece, const Size &step) {
  auto grow = [&] {
    constexpr int64_t kFirstRows = 16;
    Tensor larger = empty(join({{2 * stack.dim(0) + kFirstRows}, piece.shape()}), piece.dtype());
    return Tensors{larger.with(0, 0, stack)};
  };
  for (auto [own, size] : llvm::zip_equal(piece.shape(), stack.dims(1)))
    require(Scalar(step) == 0 || Scalar(own) == size,
            "a scan output has size {} in one step and {} in an earlier one", {own, size});
  Tensor roomy = branch(Scalar(step) < stack.dim(0), [&] { return Tensors{stack}; }, grow)[0];
  return roomy.reshape(join({{roomy.dim(0)}, piece.shape()}));
}

/// What the attempts at a loop have shown of one state. It is taken to stay as it is, and then to
/// count the steps, until a step shows otherwise. Exporters pass weights and counters through a
/// loop as states, and this keeps the first constants and the second sizes.
class State {
public:
  explicit State(const Tensor &first) : first(first) {}

  /// Its value after some steps, unless it is carried.
  Tensor after(const Size &steps) const {
    if (!counts)
      return first;
    return Tensor::of(Scalar::dimension(first.item().size() + steps), first.dtype(), first.shape());
  }

  /// Takes in its value after the step at `position`, and says whether anything had to change.
  bool admit(const Tensor &next, const Size &position) {
    if (common)
      return common->admit(next);
    if (counts ? hasCounted(next, position + 1) : next.value() == first.value())
      return false;
    counts = !counts && hasCounted(next, 1);
    if (!counts)
      common.emplace(first).admit(next);
    return true;
  }

  Tensor first;
  /// Set if the loop has to carry it.
  std::optional<Join> common;

private:
  bool hasCounted(const Tensor &next, const Size &steps) const {
    bool isInteger = first.dtype() == DType::Int32 || first.dtype() == DType::Int64;
    if (!isInteger || first.count() != 1 || !first.isKnown() || !next.isKnown() ||
        next.dtype() != first.dtype() || next.shape() != first.shape())
      return false;
    std::optional<int64_t> start = first.item().integer();
    Scalar reached = next.item();
    return start && llvm::isUInt<16>(*start) && reached.expression() &&
           *reached.expression() == steps + *start;
  }

  bool counts = false;
};

/// One attempt at a loop. Its block takes the step, and then the tensors that are carried.
class LoopAttempt {
public:
  LoopAttempt() : step(scratch.block().addArgument(builder().getIndexType(), builder().getLoc())) {}

  Size position() const { return Size::symbol(step); }

  Tensor carry(const Join &join, const Tensor &initial) {
    joins.push_back(join);
    starts.push_back(initial);
    return join.leave(scratch.block().addArgument(join.type(), builder().getLoc()));
  }

  /// Carries a stack for `piece`, and gives it with the piece added. `rows` is null if the number
  /// of steps is not known beforehand.
  Tensor stack(const Tensor &piece, std::optional<Size> rows) {
    Shape shape = join({{0}, piece.shape()});
    SmallVector<int64_t> unknown;
    for (auto [axis, size] : llvm::enumerate(shape)) {
      if (isComputedIn(scratch.block(), size)) {
        unknown.push_back(axis);
        size = 0;
      }
    }
    if (rows && unknown.empty())
      shape[0] = *rows;
    else
      unknown.push_back(0);
    scratch.buildOutside();
    Tensor initial = empty(shape, piece.dtype());
    scratch.buildInside();
    Join common(initial);
    for (int64_t axis : unknown)
      common.letVary(axis);
    Tensor sofar = carry(common, initial);
    Tensor roomy = unknown.empty() ? sofar : makeRoom(sofar, piece, position());
    return roomy.with(0, position(), piece.unsqueeze(0));
  }

  /// The number of steps, if it is known before the loop starts.
  std::optional<Size> count(const Size &limit, const Scalar &continues) {
    scratch.buildOutside();
    std::optional<Size> steps = countSteps(limit, continues, position(), [&](const Size &size) {
      return !isComputedIn(scratch.block(), size);
    });
    scratch.buildInside();
    return steps;
  }

  /// Builds the loop, and gives the number of steps it took and the last value of what it carries.
  std::pair<Size, Tensors> finish(const Size &limit, const Scalar &continues, const Tensors &next) {
    bool isCounted = continues.integer() == 1;
    SmallVector<Value> yielded;
    if (!isCounted) {
      Scalar following = position() + 1;
      yielded = {(continues && following < limit).value(), following.value()};
    }
    llvm::append_range(yielded, enterAll(joins, next));
    scf::YieldOp::create(builder(), yielded);

    scratch.buildOutside();
    SmallVector<Value> initial = enterAll(joins, starts);
    ValueRange results = isCounted ? buildFor(limit, initial) : buildWhile(limit, initial);
    Tensors last = leaveAll(joins, results.take_back(joins.size()));
    return {isCounted ? limit : Size::symbol(results.front()), last};
  }

private:
  ValueRange buildFor(const Size &limit, ValueRange initial) {
    Value zero = Scalar(0).value(), end = limit.build(builder()), one = Scalar(1).value();
    auto op = scf::ForOp::create(builder(), zero, end, one, initial,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
    scratch.moveTo(*op.getBody());
    return op.getResults();
  }

  ValueRange buildWhile(const Size &limit, ValueRange initial) {
    SmallVector<Value> operands{(Scalar(limit) > 0).value(), Scalar(0).value()};
    llvm::append_range(operands, initial);
    auto op = scf::WhileOp::create(
        builder(), ValueRange(operands).drop_front().getTypes(), operands,
        [](OpBuilder &inner, Location loc, ValueRange arguments) {
          scf::ConditionOp::create(inner, loc, arguments.front(), arguments.drop_front());
        },
        [](OpBuilder &, Location, ValueRange) {});
    scratch.moveTo(*op.getAfterBody());
    return op.getResults();
  }

  ScratchBlock scratch;
  Value step;
  SmallVector<Join, 0> joins;
  Tensors starts;
};

} // namespace

Tensors branch(const Scalar &condition, function_ref<Tensors()> ifTrue,
               function_ref<Tensors()> ifFalse) {
  if (std::optional<int64_t> known = condition.integer())
    return *known ? ifTrue() : ifFalse();
  ScratchBlock first;
  Tensors firstResults = ifTrue();
  first.buildOutside();
  ScratchBlock second;
  Tensors secondResults = ifFalse();
  if (firstResults.size() != secondResults.size())
    refuse("one branch has {0} outputs and the other {1}", firstResults.size(),
           secondResults.size());

  SmallVector<Join, 0> joins;
  for (auto [one, other] : llvm::zip_equal(firstResults, secondResults))
    joins.emplace_back(one).admit(other);
  second.buildOutside();
  auto types = llvm::to_vector_of<Type>(llvm::map_range(joins, std::mem_fn(&Join::type)));
  auto op = scf::IfOp::create(builder(), types, condition.value(), /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  auto finish = [&](ScratchBlock &scratch, const Tensors &results, Block &block) {
    scratch.buildInside();
    scf::YieldOp::create(builder(), enterAll(joins, results));
    scratch.moveTo(block);
  };
  finish(first, firstResults, *op.thenBlock());
  finish(second, secondResults, *op.elseBlock());
  second.buildOutside();
  return leaveAll(joins, op.getResults());
}

Tensors repeat(const Size &limit, const Tensors &initial, StepBuilder body) {
  std::vector<State> known(initial.begin(), initial.end());
  while (true) {
    LoopAttempt loop;
    Tensors states;
    for (const State &state : known)
      states.push_back(state.common ? loop.carry(*state.common, state.first)
                                    : state.after(loop.position()));
    Step step = body(loop.position(), states);

    bool isSettled = true;
    Tensors next;
    for (auto [state, value] : llvm::zip_equal(known, step.states)) {
      isSettled &= !state.admit(value, loop.position());
      if (state.common)
        next.push_back(value);
    }
    if (!isSettled)
      continue;

    std::optional<Size> steps = loop.count(limit, step.continues);
    for (const Tensor &piece : step.pieces)
      next.push_back(loop.stack(piece, steps));
    auto [count, last] =
        loop.finish(steps.value_or(limit), steps ? truth(true) : step.continues, next);
    Tensors results;
    const Tensor *carried = last.begin();
    for (const State &state : known)
      results.push_back(state.common ? *carried++ : state.after(count));
    for (; carried != last.end(); ++carried)
      results.push_back(carried->sliceAxis(0, 0, count));
    return results;
  }
}

} // namespace stickle::onnx
