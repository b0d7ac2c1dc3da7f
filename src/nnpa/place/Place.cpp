// Chooses a device for each of the user's nodes, and replaces the accelerator's ops by ZHigh.
#include "nnpa/place/Passes.h"

#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "nnpa/place/Candidates.h"
#include "probe/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace stickle::nnpa {
namespace {

/// `out + a * b`, from some start, becomes the same from zero and then a sum, which may be a bias.
void detachStart(linalg::GenericOp op) {
  Value start = op.getOutputs()[0];
  if (numberIn(start) == 0 || !isa<FloatType>(getElementTypeOrSelf(start)))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Shape shape = nn::shapeOf(start);
  Type element = getElementTypeOrSelf(start);
  op.setDpsInitOperand(0, castTo(builder, nn::zeros(builder, shape, element), start.getType()));

  AffineMap each = builder.getMultiDimIdentityMap(shape.size()), read = each;
  Value destination = castTo(builder, nn::empty(builder, shape, element), start.getType());
  if (auto copy = start.getDefiningOp<linalg::GenericOp>(); copy && nn::isCopy(copy)) {
    read = copy.getIndexingMapsArray()[0].compose(inversePermutation(nn::resultMapOf(copy)));
    start = copy.getInputs()[0];
  }
  builder.setInsertionPointAfter(op);
  Value sums = nn::generic(builder, {op.getResult(0), start}, destination, {each, read, each},
                           [](ImplicitLocOpBuilder &inner, ValueRange x) {
                             return arith::AddFOp::create(inner, x[0], x[1]);
                           });
  op.getResult(0).replaceAllUsesExcept(sums, sums.getDefiningOp());
}

/// Whether `op` is a sigmoid or a softmax whose result the caller gets.
bool givesScores(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (generic ? !generic.getBody()->getTerminator()->getOperand(0).getDefiningOp<nn::SigmoidOp>()
              : !isa<linalg::SoftmaxOp>(op))
    return false;
  return llvm::any_of(nn::readersOf(op->getResult(0)), llvm::IsaPred<func::ReturnOp>);
}

/// What the placement file asks for. Where it divides nodes that were merged, the CPU wins.
std::optional<Device> findRequestedDevice(const Candidate &candidate, const Rules &rules) {
  std::optional<Device> requested;
  for (unsigned id : candidate.ids)
    if (auto rule = rules.devices.find(id); rule != rules.devices.end() && requested != Device::Cpu)
      requested = rule->second;
  return requested;
}

/// Makes every choice that does not depend on cost, the strongest first.
void applyRules(Candidate &candidate, const Rules &rules) {
  std::optional<Device> requested = findRequestedDevice(candidate, rules);
  if (const OffloadMatch *refusal = candidate.findRefusal()) {
    candidate.choose(Device::Cpu, refusal->obstacle);
    if (requested == Device::Accelerator)
      emitWarning(candidate.ops.front().first->getLoc())
          << "stays on the CPU despite the placement file, because " << refusal->obstacle;
  }
  if (requested)
    candidate.choose(*requested, "the placement file puts it there");
  if (rules.offloadsAll)
    candidate.choose(Device::Accelerator, "the placement is 'all'");
  if (llvm::any_of(llvm::make_first_range(candidate.ops), givesScores))
    candidate.choose(Device::Cpu, "it gives the model's scores, and DLFLOAT16 has only about ten "
                                  "values from 0.99 to 1");
}

void record(ArrayRef<Candidate> candidates, nn::NodeTable &nodes) {
  for (const Candidate &candidate : candidates)
    for (unsigned id : candidate.ids)
      if (auto node = nodes.find(id); node != nodes.end() && !node->second.onAccelerator) {
        node->second.onAccelerator = candidate.device == Device::Accelerator;
        node->second.reason = candidate.reason;
      }
  for (nn::Node &node : llvm::make_second_range(nodes))
    if (node.reason.empty())
      node.reason = node.flops ? "it is merged into other nodes" : "it only moves or converts data";
}

void insertProbes(ModuleOp module, ArrayRef<Candidate> candidates) {
  std::vector<probe::Unit> units;
  for (const Candidate &candidate : candidates) {
    probe::Unit &unit = units.emplace_back();
    unit.ops.insert_range(candidate.ops.keys());
    if (candidate.device == Device::Accelerator)
      unit.approximated.insert_range(llvm::make_first_range(candidate.offloadable()));
  }
  probe::insertProbes(module, units, /*showsOperands=*/true);
}

void offload(ModuleOp module, ArrayRef<Candidate> candidates) {
  DenseMap<Operation *, const OffloadMatch *> chosen;
  for (const Candidate &candidate : candidates)
    if (candidate.device == Device::Accelerator)
      for (const auto &[op, match] : candidate.offloadable())
        chosen[op] = &match;
  Offloader offloader(module.getContext());
  // Producers come first, so that each op finds which of its operands are held.
  module.walk([&](Operation *op) {
    if (const OffloadMatch *match = chosen.lookup(op))
      offloader.replace(op, match->build);
  });
  offloader.finish();
}

} // namespace

LogicalResult place(ModuleOp module, const PlacementOptions &options, nn::NodeTable &nodes,
                    PlacementCosts &costs) {
  MLIRContext *context = module.getContext();
  auto *zhigh = context->getOrLoadDialect<zhigh::ZHighDialect>();

  module.walk([](linalg::GenericOp op) {
    if (op.getNumReductionLoops() > 0 && nn::matchMultiplyAdd(op))
      detachStart(op);
  });
  std::vector<Candidate> candidates = findCandidates(module, {options.level, options.quantize});
  for (Candidate &candidate : candidates)
    applyRules(candidate, options.rules);
  costs = estimateCosts(module, candidates);
  placeByCost(candidates, costs);

  record(candidates, nodes);
  costs.placementFile = options.rules.text;
  for (auto [candidate, unit] : llvm::zip_equal(candidates, costs.units))
    unit.isApproximate = candidate.device == Device::Accelerator;

  if (options.probed)
    insertProbes(module, candidates);
  offload(module, candidates);
  RewritePatternSet patterns(context);
  zhigh->getCanonicalizationPatterns(patterns);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
  return success();
}

} // namespace stickle::nnpa
