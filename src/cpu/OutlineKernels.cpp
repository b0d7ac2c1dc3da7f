// Turns each group of fused ops into a kernel and a launch:
//
//   %p = linalg.generic ins(%x, %panels) ...       %y = nn.launch @matmul_0 items %n ...
//   %y = linalg.generic ins(%p, %bias) ...                ins(%x, %panels, %bias) outs(%empty)
#include "cpu/Passes.h"

#include "cpu/Schedules.h"
#include "dialect/cpu/Ops.h"
#include "ir/Generics.h"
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

/// The nodes of a group, with the one that does the most work first.
Location locationOf(const RowGroup &group) {
  SmallVector<Location> locations;
  for (const Stage *stage : group.stages)
    if (stage->heavy)
      locations.push_back(stage->heavy->getLoc());
  for (const Stage *stage : group.stages)
    for (Operation *member : llvm::reverse(stage->members))
      locations.push_back(member->getLoc());
  return FusedLoc::get(locations.front().getContext(), locations);
}

Size writeGroup(Kernel &kernel, const RowGroup &group, const OpSet &inlined) {
  const Stage &last = *group.stages.back();
  bool isAlone = group.stages.size() == 1;
  if (last.is<Contraction>())
    return isAlone ? writeContraction(kernel, last, inlined)
                   : writeAttention(kernel, group, inlined);
  if (last.is<DirectProduct>())
    return isAlone ? writeDirectProduct(kernel, last, inlined) : writeLines(kernel, group, inlined);
  if (last.is<WinogradOp>())
    return writeWinograd(kernel, last, inlined);
  return isAlone ? writeMap(kernel, last, inlined) : writeRows(kernel, group, inlined);
}

/// Winograd's method is credited with the work of the 3×3 convolution that it stands for.
Size countFlops(const RowGroup &group) {
  Size flops;
  for (const Stage *stage : group.stages) {
    for (Operation *member : stage->members) {
      if (auto convolution = dyn_cast<WinogradOp>(member))
        flops += nn::product(nn::shapeOf(convolution)) * nn::sizeOf(convolution.getInput(), 3) * 18;
      else
        flops += nn::countFlopsOfOneRun(member);
    }
  }
  return flops;
}

void outline(const RowGroup &group, const OpSet &inlined, KernelLibrary &library) {
  const Stage &last = *group.stages.back();
  Location loc = locationOf(group);
  Kernel kernel(library, last.root, loc);
  last.addOutputsTo(kernel);
  Size items = writeGroup(kernel, group, inlined);
  Size cycles;
  for (const Stage *stage : group.stages)
    cycles += stage->cycles();
  Value flops = countFlops(group).build(kernel.outside);
  auto launch = cast<nn::LaunchOp>(kernel.launch(nameKernel(loc), items, cycles));
  launch.getFlopsMutable().assign(flops);
  // Denormal weights would slow every multiply-add that meets them, on some CPUs a hundredfold.
  if (last.usesTile())
    launch->setAttr("flush_denormals", kernel.outside.getUnitAttr());
}

void outline(nn::LoopsOp op, KernelLibrary &library) {
  Kernel kernel(library, op, op.getLoc());
  Size items = writeLoops(kernel, op);
  kernel.launch(nameKernel(op.getLoc()), items, /*cycles=*/0);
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
  FusionPlan plan = planFusion(block, library.target);
  SmallVector<RowGroup, 0> groups = groupByRows(plan, library);
  // Fills go last: kernels read one as its scalar for as long as they can see it.
  auto isFill = [](const RowGroup &group) {
    return isa<linalg::FillOp>(group.stages.back()->root);
  };
  for (const RowGroup &group : llvm::make_filter_range(groups, std::not_fn(isFill)))
    outline(group, plan.inlined, library);
  for (Operation &op : block) {
    if (auto loops = dyn_cast<nn::LoopsOp>(op); loops && !loops->use_empty())
      outline(loops, library);
    if (isa<scf::SCFDialect>(op.getDialect()))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          outlineBlock(nested, library);
  }
  for (const RowGroup &group : llvm::make_filter_range(groups, isFill))
    outline(group, plan.inlined, library);

  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op))
      op.erase();
    else if (std::optional<Size> offset = offsetOfAlias(&op))
      replaceByView(&op, *offset);
  }
}

/// Refuses the few valid ops that the schedules cannot write.
WalkResult checkSupported(Operation *op) {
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
    if (entry.walk(checkSupported).wasInterrupted())
      return failure();
    outlineBlock(entry.front(), library);
  }
  return success();
}

} // namespace stickle::cpu
