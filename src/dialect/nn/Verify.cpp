// What the nn dialect's ops require beyond the types that Ops.td states.
#include "dialect/nn/Ops.h"

#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace stickle::nn {
namespace {

/// For an op whose result is elements of its source under other sizes.
template <typename Op> LogicalResult verifySizesAndElementType(Op op) {
  if (op.getType().getNumDynamicDims() != op.getSizes().size())
    return op.emitOpError("needs one size per dynamic dimension of its result");
  if (op.getSource().getType().getElementType() != op.getType().getElementType())
    return op.emitOpError("cannot change the element type");
  return success();
}

LogicalResult verifyAlignment(function_ref<InFlightDiagnostic()> emitError, int64_t bytes) {
  if (!llvm::isPowerOf2_64(bytes) || bytes < 1 || bytes > runtime::kArenaAlignment)
    return emitError() << "needs an alignment that is a power of two up to "
                       << runtime::kArenaAlignment << ", not " << bytes;
  return success();
}

} // namespace

LogicalResult BufferAttr::verify(function_ref<InFlightDiagnostic()> emitError, Storage storage,
                                 std::optional<unsigned> slot, int64_t alignment) {
  if (slot.has_value() == (storage == Storage::Borrowed))
    return emitError() << "a buffer needs a slot unless it is borrowed, and then it has none";
  return verifyAlignment(emitError, alignment);
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (failed(verifySizesAndElementType(*this)))
    return failure();
  if (from.hasStaticShape() && to.hasStaticShape() && from.getNumElements() != to.getNumElements())
    return emitOpError("cannot change the number of elements");
  return success();
}

LogicalResult ViewOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (failed(verifySizesAndElementType(*this)))
    return failure();
  if (from.hasStaticShape() && to.hasStaticShape() && from.getNumElements() < to.getNumElements())
    return emitOpError("cannot have more elements than its source");
  return success();
}

LogicalResult CheckOp::verify() {
  size_t places = getMessage().count("{}");
  if (!getValues().empty() && places != getValues().size())
    return emitOpError() << "has " << getValues().size() << " values for the " << places
                         << " '{}' of its message";
  return success();
}

LogicalResult LoopsOp::verify() {
  if (getRegion().getNumArguments() != getNumOperands())
    return emitOpError("needs one argument of its body per operand");
  for (auto [position, buffer] : llvm::enumerate(getRegion().getArguments())) {
    auto tensor = cast<RankedTensorType>(getOperand(position).getType());
    auto memref = dyn_cast<MemRefType>(buffer.getType());
    if (!memref || !memref.getLayout().isIdentity() || memref.getShape() != tensor.getShape() ||
        memref.getElementType() != tensor.getElementType())
      return emitOpError() << "cannot pass " << tensor << " to its body as " << buffer.getType();
    bool isOutput = position >= getInputs().size();
    for (Operation *user : buffer.getUsers())
      if (!isa<memref::LoadOp, memref::DimOp>(user) && !(isOutput && isa<memref::StoreOp>(user)))
        return emitOpError() << "cannot give an " << (isOutput ? "output" : "input") << " to '"
                             << user->getName() << "'";
  }
  return success();
}

LogicalResult RecurrentOp::verify() {
  bool isLstm = getCell() == Cell::Lstm;
  if (isLstm != bool(getInitialC()) || getOutputs().size() != (isLstm ? 3 : 2))
    return emitOpError(isLstm ? "needs an initial cell state and 3 outputs for an LSTM"
                              : "needs no initial cell state and 2 outputs for a GRU");
  Type element = getX().getType().getElementType();
  if (!isa<FloatType>(element) || getX().getType().getRank() != 3 ||
      getHiddenWeights().getType().getRank() != 3)
    return emitOpError("needs x and hidden_weights to be floating-point tensors of rank 3");

  ArrayRef<int64_t> x = getX().getType().getShape();
  int64_t steps = x[0], batch = x[1], features = x[2];
  int64_t directions = getDirection() == Direction::Bidirectional ? 2 : 1;
  int64_t hidden = getHiddenWeights().getType().getDimSize(2), gates = isLstm ? 4 : 3;
  auto timesHidden = [&](int64_t count) {
    return ShapedType::isDynamic(hidden) ? hidden
                                         : llvm::SaturatingMultiply<uint64_t>(count, hidden);
  };
  int64_t gateUnits = timesHidden(gates), biases = timesHidden(2 * gates);
  SmallVector<int64_t> state{directions, batch, hidden};
  const std::tuple<StringRef, Value, SmallVector<int64_t>> expectations[] = {
      {"weights", getWeights(), {directions, gateUnits, features}},
      {"hidden_weights", getHiddenWeights(), {directions, gateUnits, hidden}},
      {"bias", getBias(), {directions, biases}},
      {"initial_h", getInitialH(), state},
      {"initial_c", getInitialC(), state},
      {"the sequence", getOutputs()[0], {steps, directions, batch, hidden}},
      {"the last hidden state", getOutputs()[1], state},
      {"the last state", getOutputs().back(), state}};
  for (const auto &[name, tensor, shape] : expectations) {
    if (!tensor)
      continue;
    auto type = cast<RankedTensorType>(tensor.getType());
    if (type.getElementType() != element || failed(verifyCompatibleShape(type.getShape(), shape)))
      return emitOpError() << "needs " << name << " to be " << RankedTensorType::get(shape, element)
                           << ", not " << type;
  }
  if (auto lengths = getLengths();
      lengths && (!lengths.getType().getElementType().isInteger() ||
                  failed(verifyCompatibleShape(lengths.getType().getShape(), batch))))
    return emitOpError("needs lengths to hold one integer per sequence");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getKernelAttr());
  if (!kernel || !kernel.isPrivate() || kernel.isExternal())
    return emitOpError() << "needs " << getKernelAttr() << " to be a private function with a body";
  Type pointer = LLVM::LLVMPointerType::get(getContext()), index = IndexType::get(getContext());
  SmallVector<Type> parameters;
  for (Value operand : llvm::concat<Value>(getInputs(), getOutputs()))
    parameters.push_back(isa<TensorType, NoneType>(operand.getType()) ? pointer
                                                                      : operand.getType());
  parameters.append({index, index, pointer});
  if (auto type = FunctionType::get(getContext(), parameters, {}); type != kernel.getFunctionType())
    return emitOpError() << "needs " << getKernelAttr() << " to have the type " << type << ", not "
                         << kernel.getFunctionType();
  return success();
}

LogicalResult CallOp::verify() {
  if (getCallee().empty())
    return emitOpError("needs the name of a function");
  for (Type type : getInputs().getTypes())
    if (!type.isIntOrIndexOrFloat() && !isa<RankedTensorType, NoneType>(type))
      return emitOpError() << "cannot pass " << type << " to a C function";
  return verifyAlignment([&] { return emitOpError(); }, getAlignment());
}

} // namespace stickle::nn
