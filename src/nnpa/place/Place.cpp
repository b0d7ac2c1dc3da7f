// Chooses a device for each of the user's nodes, and replaces the accelerator's ops by ZHigh.
#include "nnpa/place/Passes.h"

#include "ir/Accelerator.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "nnpa/place/DiscreteUses.h"
#include "nnpa/place/Variants.h"
#include "probe/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Support/FormatVariadic.h"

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
void applyRules(Candidate &candidate, const Rules &rules, nn::ConstantAnalysis &constants) {
  std::optional<Device> requested = findRequestedDevice(candidate, rules);
  if (const OffloadMatch *refusal = candidate.findRefusal()) {
    candidate.choose(Device::Cpu, refusal->obstacle);
    if (requested == Device::Accelerator)
      emitWarning(candidate.ops.front().first->getLoc())
          << "stays on the CPU despite the placement file, because " << refusal->obstacle;
  }
  if (requested)
    candidate.choose(*requested, "the placement file puts it there");
  if (rules.keepsDepthwiseOnCpu &&
      llvm::any_of(candidate.ops, [](const auto &entry) { return entry.second.isDepthwise; }))
    candidate.choose(Device::Cpu, "it is depthwise, and onnx-mlir keeps such convolutions there");
  if (rules.offloadsAll)
    candidate.choose(Device::Accelerator, "the placement is 'all'");
  if (llvm::any_of(llvm::make_first_range(candidate.ops), givesScores))
    candidate.choose(Device::Cpu, "it gives the model's scores, and DLFLOAT16 has only about ten "
                                  "values from 0.99 to 1");
  for (Operation *op : llvm::make_first_range(candidate.ops))
    if (isComparedProduct(op, constants))
      candidate.choose(Device::Cpu, "its result goes straight into a comparison or an index, "
                                    "which rounding to 10 bits would tip");
}

/// Gives each unit its verdict, and each candidate that the cost model places its reason.
void explain(MutableArrayRef<Candidate> candidates, const Placement &usuallyBest,
             PlacementCosts &costs) {
  for (auto [index, candidate, unit] : llvm::enumerate(candidates, costs.units)) {
    if (candidate.device)
      continue;
    auto offloads = [position = index](const Placement &variant) { return variant[position]; };
    if (!llvm::all_equal(llvm::map_range(costs.variants, offloads))) {
      candidate.reason = unit.verdict =
          unit.isApproximate ? "it is offloaded in the calls whose sizes make that pay"
                             : "offloading it pays only at other sizes";
      continue;
    }
    if (unit.isApproximate != usuallyBest[index])
      unit.verdict = "that suits the whole range of sizes better";
    else if (unit.isApproximate == (unit.acceleratorNanoseconds < unit.cpuNanoseconds))
      unit.verdict = "it is faster on this device";
    else
      unit.verdict = unit.isApproximate ? "that saves converting between its neighbours"
                                        : "converting its data would cost more than it gains";
    candidate.reason =
        llvm::formatv("{0} (an estimated {1:f1} us on the CPU, {2:f1} us on the accelerator)",
                      unit.verdict, unit.cpuNanoseconds / 1e3, unit.acceleratorNanoseconds / 1e3);
  }
}

void record(ArrayRef<Candidate> candidates, const Placement &placement, nn::NodeTable &nodes) {
  for (auto [index, candidate] : llvm::enumerate(candidates))
    for (unsigned id : candidate.ids)
      if (auto node = nodes.find(id); node != nodes.end() && !node->second.onAccelerator) {
        node->second.onAccelerator = placement[index];
        node->second.reason = candidate.reason;
      }
  for (nn::Node &node : llvm::make_second_range(nodes))
    if (node.reason.empty())
      node.reason = node.flops ? "it is merged into other nodes" : "it only moves or converts data";
}

/// What the variants that `calls` take offload between them, or all variants if there are no calls.
Placement unite(ArrayRef<Placement> variants, ArrayRef<size_t> calls) {
  Placement united(variants.front().size());
  for (auto [index, variant] : llvm::enumerate(variants))
    if (calls.empty() || llvm::is_contained(calls, index))
      for (size_t candidate : llvm::seq(united.size()))
        united[candidate] = united[candidate] || variant[candidate];
  return united;
}

void insertProbes(ModuleOp module, ArrayRef<Candidate> candidates, const Placement &placement) {
  std::vector<probe::Unit> units;
  for (auto [index, candidate] : llvm::enumerate(candidates)) {
    probe::Unit &unit = units.emplace_back();
    unit.ops.insert_range(candidate.ops.keys());
    if (placement[index])
      unit.approximated.insert_range(llvm::make_first_range(candidate.offloadable()));
  }
  probe::insertProbes(module, units, /*showsOperands=*/true);
}

void offload(func::FuncOp entry, ArrayRef<Candidate> candidates, const Placement &placement) {
  DenseMap<Operation *, const OffloadMatch *> chosen;
  for (auto [index, candidate] : llvm::enumerate(candidates))
    if (placement[index])
      for (const auto &[op, match] : candidate.offloadable())
        chosen[op] = &match;
  Offloader offloader(entry.getContext());
  // Producers come first, so that each op finds which of its operands are held.
  entry.walk([&](Operation *op) {
    if (const OffloadMatch *match = chosen.lookup(op))
      offloader.replace(op, match->build);
  });
  offloader.finish();
}

/// A copy of `main` under `placement`. A match holds on to its op, so the copy is matched anew.
func::FuncOp copyAndOffload(func::FuncOp main, const Placement &placement,
                            const OffloadOptions &options) {
  OwningOpRef<ModuleOp> alone = ModuleOp::create(main.getLoc());
  func::FuncOp copy = main.clone();
  alone->push_back(copy);
  if (llvm::is_contained(placement, true))
    offload(copy, findCandidates(*alone, options), placement);
  copy->remove();
  return copy;
}

/// Adds all variants but the last, which `main` is to become, and the chooser.
LogicalResult addVariants(func::FuncOp main, const Variants &variants,
                          const OffloadOptions &options) {
  SymbolTable symbols(main->getParentOp());
  if (Operation *namesake = symbols.lookup(nn::kChooserName))
    return emitError(namesake->getLoc(), "--placement auto needs the name @") << nn::kChooserName;
  SmallVector<Attribute> names;
  for (const Placement &placement : ArrayRef(variants.placements).drop_back()) {
    func::FuncOp copy = copyAndOffload(main, placement, options);
    copy.setName("variant_" + std::to_string(names.size()));
    names.push_back(FlatSymbolRefAttr::get(symbols.insert(copy)));
  }
  names.push_back(FlatSymbolRefAttr::get(main));
  func::FuncOp chooser = variants.buildChooser();
  chooser->setAttr(nn::kVariantsAttr, ArrayAttr::get(main.getContext(), names));
  symbols.insert(chooser);
  return success();
}

} // namespace

LogicalResult place(ModuleOp module, const PlacementOptions &options, nn::NodeTable &nodes,
                    PlacementCosts &costs) {
  MLIRContext *context = module.getContext();
  auto *zhigh = context->getOrLoadDialect<zhigh::ZHighDialect>();
  func::FuncOp main = nn::mainOf(module);
  if (!main)
    return module.emitError("there is no function @main to place");

  module.walk([](linalg::GenericOp op) {
    if (op.getNumReductionLoops() > 0 && nn::matchMultiplyAdd(op))
      detachStart(op);
  });
  OffloadOptions offloading{options.level, options.quantize};
  std::vector<Candidate> candidates = findCandidates(module, offloading);
  nn::ConstantAnalysis constants;
  for (Candidate &candidate : candidates)
    applyRules(candidate, options.rules, constants);

  CostModel model(main, candidates);
  Variants variants(model);
  costs = model.costsAt({});
  costs.placementFile = options.rules.text;
  costs.variants = variants.placements;
  costs.crossovers = variants.findCrossovers();
  for (const InputShapes &call : options.calls)
    costs.variantOfCall.push_back(variants.chooseFor(model.formulas.sizesOf(call)));
  Placement reported = unite(costs.variants, costs.variantOfCall);
  for (auto [index, unit] : llvm::enumerate(costs.units))
    unit.isApproximate = reported[index];
  explain(candidates, model.findBestAt({}), costs);
  record(candidates, reported, nodes);

  // The observer of a probed build steers each call, so that needs no variants.
  if (options.probed)
    insertProbes(module, candidates, reported);
  else if (costs.variants.size() > 1 && failed(addVariants(main, variants, offloading)))
    return failure();
  offload(main, candidates, options.probed ? reported : costs.variants.back());
  RewritePatternSet patterns(context);
  zhigh->getCanonicalizationPatterns(patterns);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
  return success();
}

} // namespace stickle::nnpa
