// Gives defined contents to the tensors that a program may read without having written them, so
// that no stale memory reaches a library or a caller. They hold zeros.
//
// A size of zero would be a silent wrong answer. So a tensor that sizes are read from holds a
// marker, which follows the elements through any copy, loop or branch, and is tested for where the
// sizes are read.
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Ops.h"
#include "import/mlir/Faults.h"
#include "ir/Expr.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::mlir_input {
namespace {

/// Arbitrary, but no size, and the same number in 32 bits as in 64.
constexpr int32_t kMarker = -1'847'361'529;

bool holdsSizes(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isIndex() || element.isInteger(32) || element.isInteger(64);
}

/// The operand that lists the sizes of what `op` works on; or null.
Value shapeOperandOf(Operation *op) {
  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op))
    return reshape.getShape();
  auto shape = llvm::find_if(op->getOperands(), holdsSizes);
  bool takesShape = isa<zlow::BuffersOp, zhigh::StickifiedConstantOfShapeOp, zhigh::ReshapeOp>(op);
  return takesShape && shape != op->operand_end() ? *shape : Value();
}

/// The integers that sizes, offsets and trip counts are computed from.
SetVector<Value> findSourcesOfSizes(func::FuncOp main) {
  SetVector<Value> sources;
  auto include = [&](auto &&values) {
    sources.insert_range(llvm::make_filter_range(values, holdsSizes));
  };
  DenseMap<Value, SmallVector<Value>> senders;
  main.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      for (Value receiver : receiversOf(use))
        senders[receiver].push_back(use.get());
    if (Value shape = shapeOperandOf(op))
      sources.insert(shape);
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      include(op->getOperands().take_front(loop.getNumControlOperands()));
    else if (isa<tensor::TensorDialect, bufferization::BufferizationDialect>(op->getDialect()) &&
             llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      include(llvm::make_filter_range(op->getOperands(),
                                      [](Value x) { return x.getType().isIndex(); }));
  });
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (senders.contains(sources[next])) {
      include(senders[sources[next]]);
    } else if (op && !isa<tensor::DimOp>(op)) {
      SetVector<Value> inputs(llvm::from_range, op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), inputs);
      include(inputs);
    }
  }
  return sources;
}

bool isUnwritten(Operation *op) {
  if (auto allocation = dyn_cast<bufferization::AllocTensorOp>(op))
    return !allocation.getCopy();
  return isa<tensor::EmptyOp, ub::PoisonOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isIntOrIndexOrFloat();
}

/// Whether the elements can show in a result.
bool mayBeRead(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op)
    return !isa<tensor::DimOp>(use.getOwner());
  return op.payloadUsesValueFromOperand(&use) ||
         (op.isDpsInit(&use) && !op.getMatchingIndexingMap(&use).isPermutation());
}

/// Returns whether any element may be read.
bool define(Value unwritten, bool isMarked) {
  SmallVector<OpOperand *> reads(
      llvm::make_pointer_range(llvm::make_filter_range(unwritten.getUses(), mayBeRead)));
  auto type = dyn_cast<RankedTensorType>(unwritten.getType());
  if (reads.empty() || (type && type.getEncoding()))
    return false;
  ImplicitLocOpBuilder builder(unwritten.getLoc(), unwritten.getContext());
  builder.setInsertionPointAfterValue(unwritten);
  Type element = getElementTypeOrSelf(unwritten);
  Value defined = arith::ConstantOp::create(
      builder, isMarked ? builder.getIntegerAttr(element, kMarker) : builder.getZeroAttr(element));
  if (type)
    defined = linalg::FillOp::create(builder, defined, unwritten).getResult(0);
  for (OpOperand *read : reads)
    read->set(defined);
  return true;
}

void requireWritten(ImplicitLocOpBuilder &builder, Value number, const std::string &what) {
  cf::AssertOp::create(builder, nn::Expr(builder, number) != kMarker,
                       what + " has not been written");
}

} // namespace

void defineUnwritten(func::FuncOp main) {
  // A program that has its kernels already went through this step.
  if (main.walk([](nn::LaunchOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  SetVector<Value> sources = findSourcesOfSizes(main);
  bool hasMarkers = false;
  main.walk([&](Operation *op) {
    if (!isUnwritten(op))
      return;
    bool isMarked = sources.contains(op->getResult(0));
    hasMarkers |= define(op->getResult(0), isMarked) && isMarked;
  });
  if (!hasMarkers)
    return;

  for (Value source : sources) {
    Operation *op = source.getDefiningOp();
    // A read that may be discarded is left to the checks of the size, since the marker is negative.
    if (!isa_and_present<tensor::ExtractOp>(op) || op->hasAttr(kInBoundsAttr))
      continue;
    ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
    requireWritten(builder, source, "it reads a size or an offset that");
  }
  main.walk([&](Operation *op) {
    Value shape = shapeOperandOf(op);
    if (!shape || sizesOf(shape.getType()).size() != 1)
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (int64_t position = 0; position < sizesOf(shape.getType()).front(); ++position)
      requireWritten(builder,
                     tensor::ExtractOp::create(builder, shape, nn::Size(position).build(builder)),
                     llvm::formatv("element {0} of its shape", position));
  });
}

} // namespace stickle::mlir_input
