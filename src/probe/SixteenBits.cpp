// Probes for products that take 16 bits. A twin is told from its product by a made-up node, which
// the step that narrows products holds at f32 as it would any other.
#include "probe/Passes.h"

#include "ir/NodeGroups.h"

namespace stickle::probe {
namespace {

constexpr unsigned kTwinId = INT32_MAX;

bool isElementwise(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && generic.getNumReductionLoops() == 0;
}

} // namespace

std::vector<Unit> findSixteenBitUnits(ModuleOp module, const nn::NodeTable &nodes,
                                      std::vector<nnpa::PlacementCosts::Unit> &listed) {
  auto isSixteenBit = [&](unsigned id) { return nodes.contains(id) && nodes.at(id).isSixteenBit; };
  nn::ConstantAnalysis constants;
  std::vector<Unit> units;
  for (const nn::NodeGroup &group : nn::groupByNode(module, constants)) {
    Unit &unit = units.emplace_back(Unit{group.ops});
    if (llvm::any_of(group.ids, isSixteenBit))
      unit.approximated.insert_range(
          llvm::make_filter_range(group.ops, std::not_fn(isElementwise)));
    Operation *last = group.ops.back();
    int64_t runs = isa<func::FuncOp>(last->getParentOp()) ? 0 : nn::countRuns(last).estimate();
    listed.push_back({.ids = {group.ids.begin(), group.ids.end()},
                      .isApproximate = !unit.approximated.empty(),
                      .assumedRuns = std::max<double>(runs, 0)});
  }
  return units;
}

unsigned insertSixteenBitProbes(ModuleOp module, ArrayRef<Unit> units) {
  MLIRContext *context = module.getContext();
  Location mark = nn::nodeLocation(context, kTwinId, "twin", "Twin");
  for (Operation *twin : insertProbes(module, units, /*showsOperands=*/false))
    twin->setLoc(FusedLoc::get(context, {twin->getLoc(), mark}));
  return kTwinId;
}

} // namespace stickle::probe
