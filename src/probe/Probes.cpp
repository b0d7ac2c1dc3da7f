// Each node shows its result to a runtime::Observer. One that is to be approximated, on the
// accelerator or in 16 bits, gets an exact twin, and the observer chooses which result goes on:
//
//   %y = op(%x)      =>      %a = op(%x)                  to be approximated
//                            %e = op(%x)                  stays exact
//                            %takes = nn.call "stickleProbeChoice" ins(%e, %a)
//                            %y = select(%takes, %a, %e)
//
// So one library stands for every placement that approximates less.
#include "probe/Passes.h"

#include "ir/Constants.h"
#include "ir/RuntimeCall.h"
#include "ir/Signature.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "runtime/model/Probes.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::probe {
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

/// Probes one unit. Its ops hand their results to each other directly, and so do their twins, so
/// they merge as they usually do, and what is observed is the node's result.
class ProbeInserter {
public:
  ProbeInserter(const Unit &unit, size_t position, bool showsOperands,
                nn::ConstantAnalysis &constants)
      : unit(unit), position(position), showsOperands(showsOperands), constants(constants),
        builder(unit.ops.front()->getLoc(), unit.ops.front()) {}

  /// Returns the twins.
  SmallVector<Operation *> run() {
    for (Operation *op : unit.ops) {
      builder.setLoc(op->getLoc());
      builder.setInsertionPointAfter(op);
      probe(op);
    }
    if (!isa<func::FuncOp>(unit.ops.back()->getParentOp()))
      STICKLE_RUNTIME(stickleProbeRun).call(builder, kAlignment, {position});
    return twinOps;
  }

private:
  static nn::Size countOf(Value tensor) { return nn::product(nn::shapeOf(tensor)); }
  nn::Input<float> asFloats(Value tensor) {
    return {nn::converted(builder, tensor, builder.getF32Type())};
  }

  /// Whether only this node's floating-point arithmetic reads `result`.
  bool staysInside(Value result) {
    return llvm::all_of(nn::readersOf(result), [&](Operation *reader) {
      return unit.ops.contains(reader) && llvm::all_of(reader->getResults(), holdsFloats);
    });
  }

  void probeResults(Operation *op) {
    for (Value result : op->getResults())
      if (holdsFloats(result) && !staysInside(result))
        STICKLE_RUNTIME(stickleProbeResult)
            .call(builder, kAlignment, {position, countOf(result), asFloats(result)});
  }

  void probe(Operation *op) {
    bool isApproximated = unit.approximated.contains(op), differs = isApproximated;
    for (Value operand : op->getOperands())
      differs |= twinOf(operand) != operand;
    if (!differs)
      return probeResults(op);
    if (isApproximated && showsOperands)
      probeOperands(op);
    Operation *twin = twinOps.emplace_back(cloneOnTwins(op));
    for (auto [result, exact] : llvm::zip_equal(op->getResults(), twin->getResults())) {
      if (result.use_empty())
        continue;
      if (holdsFloats(result) && staysInside(result))
        twins[result] = exact;
      else
        probeChoice(result, exact);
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

  /// `value` as it is computed exactly from the node's operands.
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

  void probeChoice(Value approximate, Value exact) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(approximate.getUses()));
    Value cell = nn::empty(builder, {}, builder.getI1Type());
    STICKLE_RUNTIME(stickleProbeChoice)
        .call(builder, kAlignment,
              {position, countOf(exact), asFloats(exact), asFloats(approximate),
               nn::Output<bool>{cell}});
    Value takesApproximate = tensor::ExtractOp::create(builder, cell, ValueRange());
    Value chosen = nn::map(builder, {approximate, exact}, getElementTypeOrSelf(exact),
                           [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                             return arith::SelectOp::create(inner, takesApproximate, x[0], x[1]);
                           });
    chosen = nn::castTo(builder, chosen, approximate.getType());
    for (OpOperand *use : uses)
      use->set(chosen);
  }

  const Unit &unit;
  size_t position;
  bool showsOperands;
  nn::ConstantAnalysis &constants;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Value> twins;
  SmallVector<Operation *> twinOps;
  DenseSet<Value> probedOperands;
};

} // namespace

SmallVector<Operation *> insertProbes(ModuleOp module, ArrayRef<Unit> units, bool showsOperands) {
  nn::ConstantAnalysis constants;
  SmallVector<Operation *> twins;
  for (auto [position, unit] : llvm::enumerate(units))
    twins.append(ProbeInserter(unit, position, showsOperands, constants).run());
  func::FuncOp main = nn::mainOf(module);
  auto builder = ImplicitLocOpBuilder::atBlockBegin(main.getLoc(), &main.front());
  STICKLE_RUNTIME(stickleProbeStart).call(builder, kAlignment, {});
  return twins;
}

} // namespace stickle::probe
