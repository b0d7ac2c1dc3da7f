#include "nnpa/place/RangeAnalysis.h"

#include "dialect/nn/Ops.h"
#include "ir/Generics.h"
#include "ir/Views.h"
#include "lib/nnpa/DLFloat16.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace stickle::nnpa {
namespace {

/// The mildest mask in use is BERT's.
constexpr double kMildestMask = -1e4;

/// Whether a number is `lowest` or less, too large, or NaN.
bool holdsOutOfRange(Attribute constant, double lowest) {
  auto isOutOfRange = [&](double number) { return !(number > lowest && number <= kDLFloat16Max); };
  if (auto number = dyn_cast<FloatAttr>(constant))
    return isOutOfRange(number.getValueAsDouble());
  if (auto dense = dyn_cast<DenseFPElementsAttr>(constant))
    return std::any_of(
        dense.begin(), dense.isSplat() ? dense.begin() + 1 : dense.end(),
        [&](const APFloat &x) { return isOutOfRange(FloatAttr::getValueAsDouble(x)); });
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  auto type = resource ? dyn_cast<FloatType>(resource.getElementType()) : nullptr;
  if (!type || (type.getWidth() != 16 && !type.isF32()))
    return false;

  // Floats of one sign are ordered as their bits are.
  auto bitsOf = [&](double number) {
    APFloat narrow(number);
    bool isInexact = false;
    narrow.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
    return narrow.bitcastToAPInt().getZExtValue();
  };
  auto scan = [&]<typename Bits>(Bits) {
    Bits low = bitsOf(lowest), large = bitsOf(kDLFloat16Max), sign = bitsOf(-0.0);
    ArrayRef<char> bytes = resource.getData();
    bool found = false;
    for (size_t offset = 0; offset + sizeof(Bits) <= bytes.size(); offset += sizeof(Bits)) {
      Bits bits;
      memcpy(&bits, bytes.data() + offset, sizeof bits);
      found |= bits >= low || (bits >= large && bits < sign);
    }
    return found;
  };
  return type.isF32() ? scan(uint32_t()) : scan(uint16_t());
}

bool isProduct(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return isa<nn::RecurrentOp>(op) || (generic && nn::matchMultiplyAdd(generic));
}

/// Whether the op's result is in range, or its own concern, whatever its operands are.
bool boundsRange(Operation *op) {
  return isa<linalg::SoftmaxOp, math::ExpOp, math::TanhOp, nn::SigmoidOp>(op) || isProduct(op);
}

bool choosesBySize(Operation *op) {
  return isa_and_nonnull<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(
      op);
}

bool poolsBySize(Operation *op) {
  auto pool = dyn_cast<linalg::GenericOp>(op);
  return pool && nn::hasWindow(pool.getIndexingMapsArray().front()) &&
         choosesBySize(pool.getBody()->getTerminator()->getOperand(0).getDefiningOp());
}

/// The operands whose values can reach the result. A bound is not one, nor is what a maximum starts
/// from or its pool is padded with.
SmallVector<Value> sourcesOf(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return llvm::to_vector_of<Value>(generic.getBody()->getTerminator()->getOperands());
  SmallVector<Value> sources = op->getOperands();
  auto onlyPools = [](Operation *reader) {
    return isa<tensor::DimOp>(reader) || poolsBySize(reader);
  };
  if (auto pad = dyn_cast<tensor::PadOp>(op); pad && !llvm::all_of(nn::readersOf(pad), onlyPools))
    sources.push_back(pad.getBody()->getTerminator()->getOperand(0));
  if (choosesBySize(op))
    llvm::erase_if(sources, [](Value x) { return x.getDefiningOp<arith::ConstantOp>(); });
  return sources;
}

} // namespace

/// A mask can also be an input of the model. It is one of several tensors that the scores are made
/// of, or else the softmax's result is tested for NaN. Or it is the logarithm of constant zeros and
/// ones.
void RangeAnalysis::markMasksOf(Operation *softmax) {
  SetVector<Value> reached(llvm::from_range, softmax->getOperands().take_front());
  SmallVector<Value> inputs;
  int64_t origins = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value tensor = reached[next];
    if (!isa<TensorType>(tensor.getType()) || !isa<FloatType>(getElementTypeOrSelf(tensor)))
      continue;
    Operation *op = tensor.getDefiningOp();
    origins += !op || boundsRange(op);
    if (!op) {
      inputs.push_back(tensor);
    } else if (!boundsRange(op)) {
      reached.insert_range(op->getOperands());
      op->walk([&](tensor::ExtractOp read) { reached.insert(read.getTensor()); });
      if (constants.isConstant(tensor))
        op->walk([&](math::LogOp) { outOfRange.insert(tensor); });
    }
  }
  bool isTested = llvm::any_of(softmax->getUsers(), [](Operation *user) {
    return user->getNumResults() == 1 && getElementTypeOrSelf(user->getResult(0)).isInteger(1);
  });
  if (origins > 1 || isTested)
    outOfRange.insert_range(inputs);
}

RangeAnalysis::RangeAnalysis(ModuleOp module, nn::ConstantAnalysis &constants)
    : constants(constants) {
  module.walk([&](linalg::SoftmaxOp softmax) { markMasksOf(softmax); });
  auto visit = [&](Operation *op) {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    bool isFound = constant ? holdsOutOfRange(constant.getValue(), kMildestMask)
                            : !boundsRange(op) && llvm::any_of(sourcesOf(op), [&](Value source) {
                                return outOfRange.contains(source);
                              });
    for (Value result : op->getResults())
      if (isFound && isa<FloatType>(getElementTypeOrSelf(result)))
        outOfRange.insert(result);
  };
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (generic) {
      for (OpOperand *input : generic.getDpsInputOperands())
        if (outOfRange.contains(input->get()))
          outOfRange.insert(generic.getMatchingBlockArgument(input));
      generic.getBody()->walk(visit);
    }
    if (isa<scf::YieldOp>(op))
      for (auto [yielded, result] : llvm::zip(op->getOperands(), op->getParentOp()->getResults()))
        if (outOfRange.contains(yielded))
          outOfRange.insert(result);
    visit(op);
    return generic ? WalkResult::skip() : WalkResult::advance();
  });
}

bool RangeAnalysis::mayBeOutOfRange(Operation *op) {
  auto isMarked = [&](Value value) { return outOfRange.contains(value); };
  auto structured = dyn_cast<DestinationStyleOpInterface>(op);
  return structured && !isProduct(op) &&
         (llvm::any_of(structured.getDpsInputs(), isMarked) ||
          llvm::any_of(op->getResults(), isMarked));
}

bool RangeAnalysis::hasWeightOutOfRange(Operation *op) {
  SetVector<Value> reached;
  for (Value operand : op->getOperands())
    if (isProduct(op) && outOfRange.contains(operand) && constants.isConstant(operand))
      reached.insert(operand);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *source = reached[next].getDefiningOp();
    if (!source || !outOfRange.contains(reached[next]))
      continue;
    if (auto constant = dyn_cast<arith::ConstantOp>(source);
        constant && holdsOutOfRange(constant.getValue(), -kDLFloat16Max))
      return true;
    source->walk([&](Operation *part) { reached.insert_range(part->getOperands()); });
  }
  return false;
}

} // namespace stickle::nnpa
