#include "nnpa/place/DiscreteUses.h"

#include "dialect/nn/Ops.h"
#include "ir/Generics.h"
#include "ir/Incoming.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::nnpa {
namespace {

/// A constant factor with no more elements than this may hold strides, and not weights.
constexpr int64_t kMaxStrides = 64;

bool holdsFloats(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

bool holdsWideIntegers(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isInteger(32) || element.isInteger(64);
}

/// Whether `op` applies learned weights, and so gives no exact result anyway.
bool isLayer(Operation *op, nn::ConstantAnalysis &constants) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  if (!generic || generic.getNumReductionLoops() == 0 || !nn::matchMultiplyAdd(generic))
    return isa_and_nonnull<nn::RecurrentOp, nn::ForestOp>(op);
  // Rotary embeddings multiply positions by frequencies in a product that sums nothing.
  if (nn::product(nn::loopSizesOf(generic)) == nn::product(nn::shapeOf(op->getResult(0))))
    return false;
  auto isWeights = [&](Value factor) {
    return isa<TensorType>(factor.getType()) && constants.isConstant(factor) &&
           nn::product(nn::shapeOf(factor)).estimate() > kMaxStrides;
  };
  return !holdsFloats(op->getResult(0)) || llvm::any_of(generic.getInputs(), isWeights) ||
         llvm::any_of(generic.getIndexingMapsArray(), nn::hasWindow);
}

/// The values that the elements of `value` are computed from. It looks into the bodies of generics.
SmallVector<Value> sourcesOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto generic = dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp()))
      return {generic.getMatchingOpOperand(argument)->get()};
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast_or_null<linalg::GenericOp>(op))
    return {
        generic.getBody()->getTerminator()->getOperand(cast<OpResult>(value).getResultNumber())};
  if (!op || isa<RegionBranchOpInterface>(op))
    return nn::incomingValuesOf(value);
  return llvm::filter_to_vector(op->getOperands(),
                                [](Value operand) { return !operand.getType().isIndex(); });
}

/// The integers that are used as indices or sizes, or that the caller may use so.
SetVector<Value> findIndices(ModuleOp module) {
  SetVector<Value> indices;
  module.walk([&](Operation *op) {
    bool isCast = isa<arith::IndexCastOp, arith::IndexCastUIOp>(op);
    // Scatters and the like have loops of their own.
    bool isOpaque = isa<func::ReturnOp>(op) ||
                    (isa<DestinationStyleOpInterface>(op) && isa<nn::NNDialect>(op->getDialect()));
    for (Value operand : op->getOperands())
      if (isCast ? !operand.getType().isIndex() : isOpaque && holdsWideIntegers(operand))
        indices.insert(operand);
  });
  return indices;
}

using Neighbours = function_ref<SmallVector<Value>(Value)>;

SetVector<Value> reachFrom(SetVector<Value> reached, Neighbours neighbours) {
  for (size_t next = 0; next < reached.size(); ++next)
    reached.insert_range(neighbours(reached[next]));
  return reached;
}

/// Whether `comparison` decides something, unlike one that tests for NaN or only picks between two
/// formulas, as that of a leaky ReLU does. To pick a number other than the bound is a jump.
bool decides(arith::CmpFOp comparison) {
  APFloat bound(0.0);
  if (comparison.getLhs() == comparison.getRhs() ||
      (matchPattern(comparison.getRhs(), m_ConstantFloat(&bound)) && bound.isInfinity()))
    return false;
  auto jumpsTo = [&](Value picked) {
    return matchPattern(picked, m_Constant()) &&
           !llvm::is_contained(comparison->getOperands(), picked);
  };
  return llvm::any_of(comparison->getUsers(), [&](Operation *user) {
    auto select = dyn_cast<arith::SelectOp>(user);
    return select ? jumpsTo(select.getTrueValue()) || jumpsTo(select.getFalseValue())
                  : isa<linalg::YieldOp, CastOpInterface>(user);
  });
}

/// The floats that are rounded, compared or taken as angles. A position that is used so needs all
/// its digits: at 1000, DLFLOAT16's steps are a sixth of a turn.
SetVector<Value> findPositions(ModuleOp module) {
  SetVector<Value> positions;
  module.walk([&](Operation *op) {
    auto comparison = dyn_cast<arith::CmpFOp>(op);
    if (comparison ? decides(comparison)
                   : isa<math::FloorOp, math::CeilOp, math::RoundEvenOp, arith::RemFOp, math::SinOp,
                         math::CosOp>(op))
      positions.insert_range(op->getOperands());
  });
  return positions;
}

/// Whether each reader of the truth values that `comparing` gives also reads what it compared, as
/// in `Where(x > 0, x, 0.1 * x)`.
bool spellsActivation(linalg::GenericOp comparing, Value compared) {
  return llvm::all_of(comparing->getUsers(), [&](Operation *user) {
    return isa<tensor::DimOp>(user) ||
           (isa<linalg::GenericOp>(user) && llvm::is_contained(user->getOperands(), compared));
  });
}

/// Whether `op` only converts, scales or shifts `tensor`, by constants.
bool adjusts(linalg::GenericOp op, Value tensor, nn::ConstantAnalysis &constants) {
  auto isAdjustment = [](Operation &step) {
    return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp,
               arith::ExtFOp, arith::TruncFOp, arith::ConstantOp>(step);
  };
  return llvm::all_of(op.getBody()->without_terminator(), isAdjustment) &&
         llvm::all_of(op.getInputs(),
                      [&](Value input) { return input == tensor || constants.isConstant(input); });
}

/// Whether `op` compares the elements of its operand `use`, or cuts them to indices.
bool discretizes(linalg::GenericOp op, OpOperand &use) {
  return llvm::any_of(op.getMatchingBlockArgument(&use).getUsers(), [&](Operation *step) {
    if (auto comparison = dyn_cast<arith::CmpFOp>(step))
      return decides(comparison) && !spellsActivation(op, use.get());
    return isa<arith::FPToSIOp, arith::FPToUIOp>(step) && holdsWideIntegers(op.getResult(0));
  });
}

} // namespace

DenseSet<Operation *> findIndexArithmetic(ModuleOp module, nn::ConstantAnalysis &constants) {
  auto followBack = [&](Value value) {
    return isLayer(value.getDefiningOp(), constants) ? SmallVector<Value>() : sourcesOf(value);
  };
  SetVector<Value> indices = findIndices(module), ends = findPositions(module);
  ends.insert_range(indices);
  SetVector<Value> relevant = reachFrom(ends, followBack);
  SetVector<Value> converted = reachFrom(indices, [&](Value value) {
    SmallVector<Value> sources = followBack(value);
    if (!holdsFloats(value) &&
        !isa_and_nonnull<arith::FPToSIOp, arith::FPToUIOp>(value.getDefiningOp()))
      llvm::erase_if(sources, holdsFloats);
    return sources;
  });

  DenseMap<Value, SmallVector<Value>> readers;
  SetVector<Value> integers, layers;
  for (Value value : relevant) {
    for (Value source : followBack(value))
      readers[source].push_back(value);
    Operation *op = value.getDefiningOp();
    if (isLayer(op, constants))
      layers.insert(value);
    else if (isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp>(op))
      integers.insert(value);
  }
  auto followOn = [&](Value value) { return readers.lookup(value); };
  SetVector<Value> fromIntegers = reachFrom(integers, followOn);
  SetVector<Value> fromLayers = reachFrom(layers, followOn);

  DenseSet<Operation *> arithmetic;
  for (Value value : relevant)
    if (value.getDefiningOp() && holdsFloats(value) && !layers.contains(value) &&
        (converted.contains(value) ||
         (fromIntegers.contains(value) && !fromLayers.contains(value))))
      arithmetic.insert(value.getDefiningOp());
  return arithmetic;
}

bool isComparedProduct(Operation *op, nn::ConstantAnalysis &constants) {
  auto product = dyn_cast<linalg::GenericOp>(op);
  if (!product || product.getNumReductionLoops() == 0 || !nn::matchMultiplyAdd(product) ||
      !holdsFloats(op->getResult(0)))
    return false;
  SetVector<Value> reached(llvm::from_range, op->getResults());
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : reached[next].getUses()) {
      auto reader = dyn_cast<linalg::GenericOp>(use.getOwner());
      bool isElementwise = reader && reader.getNumReductionLoops() == 0 && reader.isDpsInput(&use);
      if (isElementwise && discretizes(reader, use))
        return true;
      if (nn::movesData(use.getOwner()) || (isElementwise && adjusts(reader, use.get(), constants)))
        reached.insert_range(use.getOwner()->getResults());
      // A gather picks some of the elements, and so does the making of a forest's keys.
      auto picker = dyn_cast<linalg::GenericOp>(use.getOwner()->getParentOp());
      if (!picker || !isa<tensor::ExtractOp>(use.getOwner()))
        continue;
      if (llvm::any_of(picker->getUsers(), llvm::IsaPred<nn::ForestOp>))
        return true;
      if (llvm::any_of(use.getOwner()->getUsers(), llvm::IsaPred<linalg::YieldOp>))
        reached.insert_range(picker->getResults());
    }
  return false;
}

} // namespace stickle::nnpa
