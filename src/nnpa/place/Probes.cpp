// Prepares a model for `stickle check`. Each node shows its result to a runtime::Observer, and an
// offloaded one is computed on both devices, so that the observer can choose which result goes on:
//
//   %y = op(%x)      =>      %a = op(%x)                  to be offloaded
//                            %c = op(%x)                  stays on the CPU
//                            %takes = nn.call "stickleProbeChoice" ins(%c, %a)
//                            %y = select(%takes, %a, %c)
//
// So one library stands for every placement that offloads less.
#include "nnpa/place/Candidates.h"

#include "ir/RuntimeCall.h"
#include "ir/Signature.h"
#include "ir/Tensors.h"
#include "runtime/zdnn/Calls.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::nnpa {
namespace {

/// The IR does not say whether an integer is signed, and narrower floats have no arithmetic.
bool holdsFloats(Value tensor) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(tensor));
  return isa<TensorType>(tensor.getType()) && element && element.getWidth() >= 16;
}

/// The tensor whose elements `tensor` rearranges, repeats or pads.
Value sourceOf(Value tensor) {
  while (nn::movesData(tensor.getDefiningOp()) &&
         !isa<tensor::ExtractSliceOp, tensor::ConcatOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

constexpr int64_t kAlignment = alignof(float);

/// Probes one candidate. Its ops hand their results to each other directly, on either device, so
/// they merge as they usually do, and what is observed is the node's result.
class ProbeInserter {
public:
  ProbeInserter(const Candidate &candidate, size_t position, nn::ConstantAnalysis &constants)
      : candidate(candidate), position(position), constants(constants),
        builder(candidate.ops.front().first->getLoc(), candidate.ops.front().first) {}

  void run() {
    for (const auto &[op, match] : candidate.ops) {
      builder.setLoc(op->getLoc());
      builder.setInsertionPointAfter(op);
      if (candidate.device == Device::Accelerator)
        probeOnBothDevices(op, /*isOffloaded=*/bool(match.build));
      else
        probeOnCpu(op);
    }
    if (!isa<func::FuncOp>(candidate.ops.back().first->getParentOp()))
      STICKLE_RUNTIME(stickleProbeRun).call(builder, kAlignment, {position});
  }

private:
  static Size countOf(Value tensor) { return nn::product(nn::shapeOf(tensor)); }
  nn::Input<float> asFloats(Value tensor) {
    return {converted(builder, tensor, builder.getF32Type())};
  }

  /// Whether only this node's floating-point arithmetic reads `result`.
  bool staysInside(Value result) {
    return llvm::all_of(nn::readersOf(result), [&](Operation *reader) {
      return candidate.ops.contains(reader) && llvm::all_of(reader->getResults(), holdsFloats);
    });
  }

  void probeOnCpu(Operation *op) {
    for (Value result : op->getResults())
      if (holdsFloats(result) && !staysInside(result))
        STICKLE_RUNTIME(stickleProbeResult)
            .call(builder, kAlignment, {position, countOf(result), asFloats(result)});
  }

  void probeOnBothDevices(Operation *op, bool isOffloaded) {
    bool differs = isOffloaded;
    for (Value operand : op->getOperands())
      differs |= twinOf(operand) != operand;
    if (!differs)
      return probeOnCpu(op);
    if (isOffloaded)
      probeOperands(op);
    Operation *twin = cloneOnTwins(op);
    for (auto [result, onCpu] : llvm::zip_equal(op->getResults(), twin->getResults())) {
      if (result.use_empty())
        continue;
      if (holdsFloats(result) && staysInside(result))
        twins[result] = onCpu;
      else
        probeChoice(result, onCpu);
    }
  }

  void probeOperands(Operation *op) {
    for (Value operand : cast<DestinationStyleOpInterface>(op).getDpsInputs()) {
      Value source = sourceOf(operand);
      if (holdsFloats(source) && twinOf(source) == source && probedOperands.insert(source).second)
        STICKLE_RUNTIME(stickleProbeOperand)
            .call(builder, kAlignment,
                  {position, constants.isConstant(source), countOf(source), asFloats(source)});
    }
  }

  Operation *cloneOnTwins(Operation *op) {
    IRMapping mapping;
    for (Value operand : op->getOperands())
      mapping.map(operand, twinOf(operand));
    return builder.clone(*op, mapping);
  }

  /// `value` as the CPU alone would compute it from the node's operands.
  Value twinOf(Value value) {
    if (Value known = twins.lookup(value))
      return known;
    Operation *op = value.getDefiningOp();
    if (!nn::movesData(op) ||
        llvm::all_of(op->getOperands(), [&](Value operand) { return twinOf(operand) == operand; }))
      return twins[value] = value;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(op);
    Value twin = cloneOnTwins(op)->getResult(0);
    return twins[value] = twin;
  }

  void probeChoice(Value accelerated, Value onCpu) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(accelerated.getUses()));
    Value cell = nn::empty(builder, {}, builder.getI1Type());
    STICKLE_RUNTIME(stickleProbeChoice)
        .call(builder, kAlignment,
              {position, countOf(onCpu), asFloats(onCpu), asFloats(accelerated),
               nn::Output<bool>{cell}});
    Value takesAccelerated = tensor::ExtractOp::create(builder, cell, ValueRange());
    Value chosen = nn::map(builder, {accelerated, onCpu}, getElementTypeOrSelf(onCpu),
                           [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                             return arith::SelectOp::create(inner, takesAccelerated, x[0], x[1]);
                           });
    chosen = castTo(builder, chosen, accelerated.getType());
    for (OpOperand *use : uses)
      use->set(chosen);
  }

  const Candidate &candidate;
  size_t position;
  nn::ConstantAnalysis &constants;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Value> twins;
  DenseSet<Value> probedOperands;
};

} // namespace

void insertProbes(ModuleOp module, ArrayRef<Candidate> candidates) {
  nn::ConstantAnalysis constants;
  for (auto [position, candidate] : llvm::enumerate(candidates))
    ProbeInserter(candidate, position, constants).run();
  func::FuncOp main = nn::mainOf(module);
  auto builder = ImplicitLocOpBuilder::atBlockBegin(main.getLoc(), &main.front());
  STICKLE_RUNTIME(stickleProbeStart).call(builder, kAlignment, {});
}

} // namespace stickle::nnpa
