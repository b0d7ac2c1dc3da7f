// Replaces tensors that depend on constants alone by their values:
//
//   %packed = linalg.generic ins(%weights)      =>      %packed = arith.constant dense_resource<..>
//
// Their ops are cloned into a model of its own, which our back end compiles and runs on the host.
#include "evaluate/EvaluateConstants.h"

#include "dialect/nn/Ops.h"
#include "evaluate/RunOnHost.h"
#include "ir/Constants.h"
#include "ir/Dequantization.h"
#include "ir/Nodes.h"
#include "ir/PureCalls.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace stickle {
namespace {

/// So that a small file can neither keep the compiler busy nor fill its memory, what lies past its
/// budget is left to run time. The budget grows with the bytes of the model's own constants.
struct Budget {
  explicit Budget(uint64_t constantBytes)
      : storedBytes((256 << 20) + 8 * constantBytes),
        computedBytes((320 << 20) + 128 * constantBytes),
        flops((uint64_t{1} << 33) + 512 * constantBytes) {}

  /// Of the results that reach the library.
  uint64_t storedBytes;
  /// Of all results on the way there.
  uint64_t computedBytes;
  uint64_t flops;
};

/// What a sort or a scatter is taken to cost, for want of a count.
constexpr uint64_t kSequentialFlopsPerByte = 256;
/// Conversions to a wider type are the largest growth that is not mere repetition.
constexpr uint64_t kWidestGrowth = 8;
/// A computed table up to this size, such as a mask or a position encoding, is quicker to read.
constexpr uint64_t kTableBytes = 4 << 20;
/// nn::constantFromBytes does not copy a result of this size, so its elements may come later.
constexpr uint64_t kMinWaitingBytes = 1024;
/// Each run on the host takes a library of its own.
constexpr uint64_t kBytesWorthSecondRun = 1 << 20;

/// Saturated for a tensor that is too large, or whose size is unknown.
uint64_t countBytes(ValueRange values) {
  uint64_t total = 0;
  for (Value value : values)
    if (auto type = dyn_cast<RankedTensorType>(value.getType()))
      total = llvm::SaturatingAdd(total, nn::countBytes(nn::shapeOf(value), type.getElementType()));
  return total;
}

SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

uint64_t countConstantBytes(ModuleOp module) {
  uint64_t total = 0;
  module.walk([&](arith::ConstantOp op) {
    // One repeated value takes no room in the model's file, whatever its size.
    if (!isa<SplatElementsAttr>(op.getValue()))
      total += countBytes(op.getResult());
  });
  return total;
}

bool canRunNow(Operation *op) {
  if (isa<nn::ReshapeOp, nn::LoopsOp, nn::CheckOp>(op) || nn::isPureCall(op))
    return true;
  // A loop in a body might never end.
  return isa<arith::ArithDialect, linalg::LinalgDialect, math::MathDialect, tensor::TensorDialect>(
             op->getDialect()) &&
         !op->walk([](LoopLikeOpInterface) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether the op's results have no elements to compute.
bool isFree(Operation *op) {
  return isa<arith::ConstantOp, tensor::EmptyOp, linalg::FillOp, nn::ReshapeOp>(op);
}

/// Tensors to replace, and the ops that compute and check them, in order.
struct Computation {
  /// The part of this one that the results which pass `test` need.
  Computation narrowTo(function_ref<bool(Value)> test, bool withChecks) const {
    Computation part{llvm::filter_to_vector(results, test)};
    DenseSet<Value> needed(llvm::from_range, part.results);
    auto isNeeded = [&](Value result) { return needed.contains(result); };
    for (Operation *op : llvm::reverse(ops)) {
      if ((withChecks && isa<nn::CheckOp>(op)) || llvm::any_of(op->getResults(), isNeeded)) {
        part.ops.push_back(op);
        needed.insert_range(inputsOf(op));
      }
    }
    std::ranges::reverse(part.ops);
    return part;
  }

  SmallVector<Value> results;
  SmallVector<Operation *> ops;
};

/// Chooses what to compute now.
class Selection {
public:
  /// Without `wanted`, it works back from all that run time needs.
  explicit Selection(ModuleOp module, ArrayRef<Value> wanted = {})
      : budget(countConstantBytes(module)) {
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        findCandidates(function.front());
    if (!wanted.empty())
      neededAtRunTime = {wanted.begin(), wanted.end()};
    choose(/*takesAny=*/!wanted.empty());
  }

  Computation chosen;

private:
  struct Candidate {
    bool worthStoring;
    /// What the library must hold to have this op's results: they themselves, or their sources.
    uint64_t storedBytes;
  };

  static bool isWorthStoring(Operation *op, uint64_t bytes, uint64_t sourceBytes) {
    if (op->hasAttr(nn::kPrecomputeAttr))
      return true;
    if (isFree(op) || llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      return false;
    if (bytes <= sourceBytes)
      return true;
    if (nn::isLargeDequantized(op->getResult(0)))
      return false;
    return bytes <= kTableBytes && (nn::countFlops(op) > 0 || bytes <= kWidestGrowth * sourceBytes);
  }

  std::optional<Candidate> consider(Operation *op) {
    if (!canRunNow(op))
      return std::nullopt;
    uint64_t sourceBytes = 0;
    for (Value input : inputsOf(op)) {
      auto *source = candidates.find(input.getDefiningOp());
      if (source == candidates.end())
        return std::nullopt;
      sourceBytes = std::min(sourceBytes + source->second.storedBytes, budget.storedBytes);
    }
    uint64_t bytes = countBytes(op->getResults()), computedBytes = isFree(op) ? 0 : bytes;
    if (bytes > budget.storedBytes || computedBytes > budget.computedBytes)
      return std::nullopt;
    uint64_t flops = isa<nn::LoopsOp, nn::CallOp>(op)
                         ? kSequentialFlopsPerByte * countBytes(inputsOf(op).getArrayRef())
                         : nn::countFlops(op);
    if (flops > budget.flops)
      return std::nullopt;
    budget.computedBytes -= computedBytes;
    budget.flops -= flops;
    bool worthStoring = isWorthStoring(op, bytes, sourceBytes);
    return Candidate{worthStoring,
                     worthStoring || isa<arith::ConstantOp>(op) ? bytes : sourceBytes};
  }

  void findCandidates(Block &block) {
    for (Operation &op : block) {
      auto check = dyn_cast<nn::CheckOp>(op);
      // What follows a failing check never runs, and may not be safe to.
      if (check && matchPattern(check.getCondition(), m_Zero()))
        return;
      if (isa<scf::SCFDialect>(op.getDialect())) {
        neededAtRunTime.insert_range(op.getOperands());
        for (Region &region : op.getRegions())
          for (Block &nested : region)
            findCandidates(nested);
      } else if (std::optional<Candidate> candidate = consider(&op)) {
        candidates[&op] = *candidate;
      } else {
        neededAtRunTime.insert_range(inputsOf(&op));
      }
    }
  }

  /// Works back from what run time needs, to the last tensors that are worth storing.
  void choose(bool takesAny) {
    Computation all;
    for (auto [op, candidate] : llvm::reverse(candidates)) {
      for (Value result : op->getResults()) {
        if (!neededAtRunTime.contains(result))
          continue;
        if (uint64_t bytes = countBytes(result);
            (takesAny || candidate.worthStoring) && bytes <= budget.storedBytes) {
          budget.storedBytes -= bytes;
          all.results.push_back(result);
        } else {
          neededAtRunTime.insert_range(inputsOf(op));
        }
      }
    }
    std::ranges::reverse(all.results);
    all.ops = llvm::to_vector(candidates.keys());
    chosen = all.narrowTo([](Value) { return true; }, /*withChecks=*/true);
  }

  llvm::MapVector<Operation *, Candidate> candidates;
  DenseSet<Value> neededAtRunTime;
  Budget budget;
};

/// Runs a copy of the ops, as a model that takes the large constants as its arguments.
FailureOr<HostRun> start(Location loc, const Computation &computation, LowerToKernels lower) {
  if (computation.ops.empty())
    return HostRun{.outcome = std::async(std::launch::deferred, [] { return HostOutcome(); })};
  SmallVector<DenseResourceElementsAttr> arguments;
  OwningOpRef<ModuleOp> model = ModuleOp::create(loc);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, model->getBody());
  auto main = func::FuncOp::create(builder, "main", builder.getFunctionType({}, {}));
  Block *body = main.addEntryBlock();
  builder.setInsertionPointToEnd(body);

  IRMapping mapping;
  for (Operation *op : computation.ops) {
    if (DenseResourceElementsAttr weights; matchPattern(op, m_Constant(&weights))) {
      arguments.push_back(weights);
      mapping.map(op->getResult(0), body->addArgument(weights.getType(), op->getLoc()));
    } else {
      builder.clone(*op, mapping)->removeAttr(nn::kPrecomputeAttr);
    }
  }
  SmallVector<Value> results;
  for (Value result : computation.results)
    results.push_back(
        nn::reshape(builder, mapping.lookup(result), nn::product(nn::shapeOf(result))));
  func::ReturnOp::create(builder, results);
  main.setType(builder.getFunctionType(body->getArgumentTypes(), ValueRange(results).getTypes()));
  return startOnHost(*model, arguments, lower);
}

Value replaceByConstant(Value tensor, const std::shared_ptr<char> &bytes) {
  ImplicitLocOpBuilder builder(tensor.getLoc(), tensor.getDefiningOp());
  RankedTensorType type = nn::tensorType(nn::shapeOf(tensor), getElementTypeOrSelf(tensor));
  Value constant = nn::constantFromBytes(builder, type, {bytes.get(), countBytes(tensor)}, bytes);
  tensor.replaceAllUsesWith(nn::reshapeLike(builder, constant, tensor));
  return constant;
}

/// Empties constants that another thread is still writing, and gives them their elements back when
/// its outcome is asked for. A step that reads one too early then finds it empty every time,
/// rather than seeing whatever had been written by then.
std::future<HostOutcome> withholdElements(ArrayRef<Value> constants,
                                          std::future<HostOutcome> outcome) {
  std::vector<std::pair<DenseResourceElementsHandle, AsmResourceBlob>> withheld;
  for (Value constant : constants) {
    Attribute elements = constant.getDefiningOp<arith::ConstantOp>().getValue();
    DenseResourceElementsHandle handle = cast<DenseResourceElementsAttr>(elements).getRawHandle();
    withheld.emplace_back(handle, std::exchange(*handle.getBlob(), AsmResourceBlob()));
  }
  return std::async(std::launch::deferred,
                    [withheld = std::move(withheld), outcome = std::move(outcome)]() mutable {
                      outcome.wait();
                      for (auto &[handle, blob] : withheld)
                        handle.getResource()->setBlob(std::move(blob));
                      return outcome.get();
                    });
}

/// The elements of an f32 tensor that is a constant, or a reshape of one; otherwise null.
const char *findStoredFloats(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>())
    tensor = reshape.getSource();
  if (!getElementTypeOrSelf(tensor).isF32())
    return nullptr;
  if (DenseResourceElementsAttr resource; matchPattern(tensor, m_Constant(&resource)))
    return resource.getData().data();
  DenseElementsAttr dense;
  bool isWhole =
      matchPattern(tensor, m_Constant(&dense)) && (!dense.isSplat() || dense.size() == 1);
  return isWhole ? dense.getRawData().data() : nullptr;
}

} // namespace

LogicalResult evaluateConstants(ModuleOp module, LowerToKernels lower,
                                std::future<HostOutcome> *pending) {
  Computation all = Selection(module).chosen;
  auto canWait = [](Value result) { return countBytes(result) >= kMinWaitingBytes; };
  Computation later = all.narrowTo(canWait, /*withChecks=*/false);
  Computation now = all.narrowTo(std::not_fn(canWait), /*withChecks=*/true);
  if (!pending || (!now.ops.empty() && countBytes(later.results) < kBytesWorthSecondRun)) {
    now = all;
    later = {};
  }

  FailureOr<HostRun> first = start(module.getLoc(), now, lower);
  if (failed(first))
    return failure();
  HostOutcome outcome = first->outcome.get();
  if (failed(outcome.reportProblem(module.getContext())))
    return failure();
  auto checks = llvm::make_filter_range(all.ops, llvm::IsaPred<nn::CheckOp>);
  if (!outcome.failedCheck.empty()) {
    // A check in a branch may never be reached. Then it is run time that has to find out.
    if (llvm::any_of(checks, [](Operation *op) { return !isa<func::FuncOp>(op->getParentOp()); }))
      return success();
    return emitError(UnknownLoc::get(module.getContext())) << outcome.failedCheck;
  }

  FailureOr<HostRun> second = start(module.getLoc(), later, lower);
  if (failed(second))
    return failure();
  for (auto [tensor, bytes] : llvm::zip_equal(now.results, first->results))
    replaceByConstant(tensor, bytes);
  SmallVector<Value> unfinished;
  for (auto [tensor, bytes] : llvm::zip_equal(later.results, second->results))
    unfinished.push_back(replaceByConstant(tensor, bytes));
  if (pending)
    *pending = withholdElements(unfinished, std::move(second->outcome));
  for (Operation *op : llvm::reverse(all.ops))
    if (op->use_empty())
      op->erase();
  return success();
}

FailureOr<nn::ConstantValues> evaluateTensors(ModuleOp module, ArrayRef<Value> tensors,
                                              LowerToKernels lower) {
  nn::ConstantValues values;
  SmallVector<Value> computed;
  for (Value tensor : tensors) {
    if (const char *stored = findStoredFloats(tensor))
      values[tensor] = {std::shared_ptr<void>(), stored};
    else
      computed.push_back(tensor);
  }
  if (computed.empty())
    return values;

  Computation chosen = Selection(module, computed).chosen;
  FailureOr<HostRun> run = start(module.getLoc(), chosen, lower);
  if (failed(run))
    return failure();
  HostOutcome outcome = run->outcome.get();
  if (failed(outcome.reportProblem(module.getContext())))
    return failure();
  // A check that fails leaves no results, and evaluateConstants will report it.
  if (outcome.failedCheck.empty())
    for (auto [tensor, bytes] : llvm::zip_equal(chosen.results, run->results))
      values[tensor] = bytes;
  return values;
}

} // namespace stickle
