// The schedule of an nn.attention, which is AttentionDecode.cpp's for a few queries and otherwise
// AttentionPrefill.cpp's. If the number of queries is not fixed, the kernel holds both.
#include "cpu/schedule/Schedules.h"

#include "cpu/schedule/AttentionWriter.h"
#include "ir/Attention.h"
#include "ir/Generics.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// Whether the ops that fusion could compute along with `tensor` all work on vectors.
bool hasVectorProducers(Value tensor) {
  constexpr size_t kMaxVisited = 256;
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
    if (isa_and_present<nn::ReshapeOp, tensor::ExtractSliceOp, tensor::PadOp>(op))
      reached.insert(op->getOperand(0));
    if (!generic || nn::isReduction(generic))
      continue;
    reached.insert_range(generic.getInputs());
    for (Operation &step : generic.getBody()->without_terminator())
      if (next > kMaxVisited ||
          (step.getNumOperands() + step.getNumRegions() > 0 && !isa<tensor::ExtractOp>(step) &&
           !step.hasTrait<OpTrait::Vectorizable>()))
        return false;
  }
  return true;
}

class AttentionSchedule : public Schedule {
public:
  explicit AttentionSchedule(nn::AttentionOp op)
      : op(op), queries(nn::sizeOf(op.getQueries(), 2)) {}

  SmallVector<std::pair<Value, Access>> reads() override {
    SmallVector<std::pair<Value, Access>> all{{op.getOutput(), Access::InOrder}};
    // So a cache that is scaled or widened on its way here is read as it lies.
    for (Value heads : {op.getQueries(), op.getKeys(), op.getValues()})
      all.emplace_back(heads, hasVectorProducers(heads) ? Access::Once : Access::Repeated);
    for (Value table : op->getOperands().drop_front(3).drop_back())
      all.emplace_back(table, Access::Repeated);
    return all;
  }
  Size flops() override { return nn::countFlopsOfOneRun(op); }
  /// With few queries, the work is in a launch of its own.
  Size eighthsOfCycles() override { return (flops() * hasMany()).floorDiv(4); }

  Size write(Kernel &kernel, const KernelPlan &plan) override {
    const FusedGroup &group = *plan.groups.front();
    if (queries.constant())
      return (hasMany() == 0 ? writeDecode : writePrefill)(kernel, op, group, 1);
    ImplicitLocOpBuilder &builder = kernel.builder;
    auto branch =
        scf::IfOp::create(builder, exprOf(builder, hasMany()) == 0, /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.thenBlock());
    Size items = writeDecode(kernel, op, group, 1 - hasMany());
    builder.setInsertionPointToStart(branch.elseBlock());
    return items + writePrefill(kernel, op, group, hasMany());
  }

private:
  Size hasMany() const { return Size::min(Size::max(queries - nn::kFewQueries, 0), 1); }

  nn::AttentionOp op;
  Size queries;
};

} // namespace

std::unique_ptr<Schedule> scheduleOf(nn::AttentionOp op) {
  return std::make_unique<AttentionSchedule>(op);
}

} // namespace stickle::cpu
