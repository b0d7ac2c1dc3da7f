// Turns each plan of fused groups into a kernel and a launch:
//
//   %p = cpu.gemm ins(%x, %panels) ...             %y = nn.launch @matmul_0 items %n ...
//   %y = linalg.generic ins(%p, %bias) ...                ins(%x, %panels, %bias) outs(%empty)
#include "cpu/schedule/Passes.h"

#include "cpu/microkernel/MicroKernel.h"
#include "cpu/schedule/Schedules.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// A symbol for profilers, from the operator of the node that does the most work.
std::string nameKernel(Location loc) {
  std::string name = StringRef(nn::describeNode(loc)).split(' ').first.lower();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name.empty() ? "kernel" : name;
}

/// The nodes of a plan, with the one that does the most work first.
Location locationOf(const KernelPlan &plan) {
  SmallVector<Location> locations;
  for (const FusedGroup *group : plan.groups)
    if (group->anchor)
      locations.push_back(group->anchor->getLoc());
  for (const FusedGroup *group : plan.groups)
    for (Operation *member : llvm::reverse(group->members))
      locations.push_back(member->getLoc());
  return FusedLoc::get(locations.front().getContext(), locations);
}

Size writeBody(Kernel &kernel, const KernelPlan &plan) {
  const FusedGroup &last = *plan.groups.back();
  if (last.schedule)
    return last.schedule->write(kernel, plan);
  return plan.groups.size() == 1 ? writeMap(kernel, last) : writeRows(kernel, plan);
}

/// Moves the aliases of a tensor that come before `position` down to there.
void sinkAliases(Value tensor, Operation *position) {
  for (Operation *user : tensor.getUsers()) {
    if (user->getBlock() == position->getBlock() && user->isBeforeInBlock(position) &&
        offsetOfAlias(user)) {
      user->moveBefore(position);
      sinkAliases(user->getResult(0), position);
    }
  }
}

void outline(const KernelPlan &plan, const OpSet &inlined, KernelLibrary &library) {
  const FusedGroup &last = *plan.groups.back();
  Location loc = locationOf(plan);
  Size cycles, flops;
  for (const FusedGroup *group : plan.groups) {
    cycles += group->cycles();
    flops += group->flops();
  }
  for (bool maySplit = plan.groups.size() == 1; maySplit;) {
    std::optional<FusedGroup> parts = splitOffParts(last, inlined, library);
    if (!parts)
      break;
    Kernel kernel(library, inlined, parts->root, loc);
    parts->addOutputsTo(kernel);
    kernel.launch(nameKernel(loc), writeMap(kernel, *parts), cycles,
                  std::exchange(flops, 0).build(kernel.outside));
    cycles = FusedGroup{last.root, {last.anchor}}.cycles();
    // What is left may be long still. That shows only in fixed sizes.
    maySplit = cycles.constant().has_value();
  }

  Kernel kernel(library, inlined, last.root, loc);
  last.addOutputsTo(kernel);
  for (const FusedGroup *group : plan.exported)
    group->addOutputsTo(kernel);
  Size items = writeBody(kernel, plan);
  Operation *launch = kernel.launch(nameKernel(loc), items, cycles, flops.build(kernel.outside));
  // What the plan exports now comes from later in the block than it did.
  for (Value result : launch->getResults().take_back(plan.exported.size()))
    sinkAliases(result, last.root);
}

void outline(nn::LoopsOp op, const OpSet &inlined, KernelLibrary &library) {
  Kernel kernel(library, inlined, op, op.getLoc());
  Size cycles = cyclesOf(op), items = writeLoops(kernel, op);
  kernel.launch(nameKernel(op.getLoc()), items, cycles);
}

void replaceByView(Operation *op, const Size &offset) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value result = op->getResult(0);
  Value start = offset.build(builder);
  auto reshape = dyn_cast<nn::ReshapeOp>(op);
  ValueRange sizes = reshape ? reshape.getSizes() : cast<tensor::ExtractSliceOp>(op).getSizes();
  result.replaceAllUsesWith(
      nn::ViewOp::create(builder, result.getType(), op->getOperand(0), start, sizes));
  op->erase();
}

/// Nested blocks come last, and find a buffer behind whatever they use from this one.
void outlineBlock(Block &block, KernelLibrary &library) {
  Fusion fusion = fuse(block, makeSchedule);
  SmallVector<KernelPlan, 0> plans = KernelPlanner(fusion, library).run();
  // Fills go last: kernels read one as its scalar for as long as they can see it.
  auto isFill = [](const KernelPlan &plan) {
    return isa<linalg::FillOp>(plan.groups.back()->root);
  };
  for (const KernelPlan &plan : llvm::make_filter_range(plans, std::not_fn(isFill)))
    outline(plan, fusion.inlined, library);
  for (Operation &op : block) {
    if (auto loops = dyn_cast<nn::LoopsOp>(op); loops && !loops->use_empty())
      outline(loops, fusion.inlined, library);
    if (isa<scf::SCFDialect>(op.getDialect()))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          outlineBlock(nested, library);
  }
  for (const KernelPlan &plan : llvm::make_filter_range(plans, isFill))
    outline(plan, fusion.inlined, library);

  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op))
      op.erase();
    else if (std::optional<Size> offset = offsetOfAlias(&op))
      replaceByView(&op, *offset);
  }
}

/// Refuses the few valid ops that the schedules cannot write.
WalkResult checkSupported(Operation *op, const Target &target) {
  if (auto kernel = op->getAttrOfType<MicroKernelAttr>("microkernel")) {
    std::optional<Tile> tile = Tile::read(kernel, target);
    if (!tile)
      return op->emitError("the target ") << target.name << " has no micro-kernel " << kernel;
    if (auto gemm = dyn_cast<GemmOp>(op);
        !tile->kernel->hasPlainPanels() && !(gemm && gemm.getPackedFrom()))
      return op->emitError("the micro-kernel ") << kernel.getName() << " needs packed weights";
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    if (!generic.hasPureTensorSemantics())
      return op->emitError("an op on memrefs cannot be compiled here");
    for (OpResult result : generic.getResults()) {
      AffineMap map = generic.getIndexingMapMatchingResult(result);
      if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
          !llvm::all_of(llvm::seq(map.getNumDims()), [&](unsigned loop) {
            return map.isFunctionOfDim(loop) == nn::resultMapOf(generic).isFunctionOfDim(loop);
          }))
        return op->emitError("each result must be indexed by the same loops, each used once");
    }
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op); pad && !pad.getConstantPaddingValue())
    return op->emitError("the padding must be one value");
  return WalkResult::advance();
}

} // namespace

LogicalResult outlineKernels(ModuleOp module, const Target &target) {
  KernelLibrary library(module, target);
  for (func::FuncOp entry : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (!entry.isPublic())
      continue;
    if (entry.walk([&](Operation *op) { return checkSupported(op, target); }).wasInterrupted())
      return failure();
    outlineBlock(entry.front(), library);
  }
  return success();
}

} // namespace stickle::cpu
