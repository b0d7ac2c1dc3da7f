#include "dialect/zlow/Buffers.h"

#include "dialect/zlow/Ops.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::zlow {
namespace {

using nn::Shape;
using nn::Size;

/// One more than the largest index that each result of `map` reaches, or than any remainder.
Shape extentsOf(AffineMap map, ArrayRef<Size> logical) {
  Shape last = llvm::map_to_vector<4>(logical, [](const Size &size) { return size - 1; }), extents;
  for (AffineExpr result : map.getResults())
    extents.push_back(result.getKind() == AffineExprKind::Mod
                          ? nn::evaluate(cast<AffineBinaryOpExpr>(result).getRHS(), last)
                          : nn::evaluate(result, last) + 1);
  return extents;
}

LogicalResult redirect(OpOperand &use, Value plain, AffineMap map, ArrayRef<Size> logical) {
  Operation *user = use.getOwner();
  ImplicitLocOpBuilder builder(user->getLoc(), user);
  if (auto dimension = dyn_cast<memref::DimOp>(user); dimension && dimension.getConstantIndex()) {
    dimension.replaceAllUsesWith(logical[*dimension.getConstantIndex()].build(builder));
    dimension.erase();
    return success();
  }
  use.set(plain);
  return TypeSwitch<Operation *, LogicalResult>(user)
      .Case<memref::LoadOp, memref::StoreOp, vector::LoadOp, vector::StoreOp>([&](auto access) {
        Shape mapped = nn::evaluate(map, nn::toShape(getAsOpFoldResult(access.getIndices())));
        access.getIndicesMutable().assign(
            llvm::map_to_vector(mapped, [&](const Size &index) { return index.build(builder); }));
        return success();
      })
      .Case<affine::AffineReadOpInterface, affine::AffineWriteOpInterface>([&](auto access) {
        user->setAttr("map", AffineMapAttr::get(map.compose(access.getAffineMap())));
        return success();
      })
      .Default([](Operation *other) -> LogicalResult {
        if (usesBuffers(other) || isa<memref::DeallocOp>(other))
          return success();
        return other->emitOpError("cannot take a stickified buffer");
      });
}

LogicalResult dropMap(Operation *allocation) {
  Value buffer = allocation->getResult(0);
  auto type = cast<MemRefType>(buffer.getType());
  AffineMap map = type.getLayout().getAffineMap();
  if (map.getNumResults() <= map.getNumDims() || map.getNumSymbols() > 0)
    return success();
  ImplicitLocOpBuilder builder(allocation->getLoc(), allocation);
  Shape logical = nn::toShape(getMixedValues(type.getShape(), allocation->getOperands(), builder));
  Value plain = memref::AllocOp::create(builder, nn::foldSizes(builder, extentsOf(map, logical)),
                                        type.getElementType());
  while (!buffer.use_empty())
    if (failed(redirect(*buffer.use_begin(), plain, map, logical)))
      return failure();
  allocation->erase();
  return success();
}

template <typename LaneOp> void convertByLanes(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type element = getElementTypeOrSelf(op->getResult(0));
  SmallVector<Value> lanes;
  for (Value vector : op->getOperands())
    for (int64_t lane : llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
      lanes.push_back(
          LaneOp::create(builder, element, vector::ExtractOp::create(builder, vector, lane)));
  size_t each = lanes.size() / op->getNumResults();
  for (auto [index, result] : llvm::enumerate(op->getResults()))
    result.replaceAllUsesWith(vector::FromElementsOp::create(
        builder, result.getType(), ArrayRef(lanes).slice(index * each, each)));
  op->erase();
}

} // namespace

LogicalResult normalize(func::FuncOp function) {
  SmallVector<Operation *> allocations;
  function.walk([&](Operation *op) {
    if (isa<memref::AllocOp, memref::AllocaOp>(op)) {
      allocations.push_back(op);
    } else if (isa<VectorF32ToDLF16Op>(op)) {
      convertByLanes<F32ToDLF16Op>(op);
    } else if (isa<VectorDLF16ToF32Op>(op)) {
      convertByLanes<DLF16ToF32Op>(op);
    } else if (isa<DummyOp>(op)) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
  return success(llvm::all_of(allocations, [](Operation *op) { return succeeded(dropMap(op)); }));
}

bool usesBuffers(Operation *op) {
  return isa_and_nonnull<ZLowDialect>(op->getDialect()) && op->getNumResults() == 0;
}

MemRefType bufferTypeOf(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Type element = type.getElementType();
  return MemRefType::get(type.getShape(),
                         element.isInteger(16) ? Float16Type::get(type.getContext()) : element);
}

SmallVector<Value> callOnTensors(ImplicitLocOpBuilder &builder, Operation *op,
                                 ArrayRef<Value> tensors) {
  SmallVector<MemoryEffects::EffectInstance> effects;
  cast<MemoryEffectOpInterface>(op).getEffects(effects);
  SmallVector<unsigned> read, written;
  for (const MemoryEffects::EffectInstance &effect : effects) {
    unsigned position = effect.getEffectValue<OpOperand *>()->getOperandNumber();
    if (isa<TensorType>(tensors[position].getType()))
      (isa<MemoryEffects::Write>(effect.getEffect()) ? written : read).push_back(position);
  }
  auto pick = [&](ArrayRef<unsigned> positions) {
    return llvm::map_to_vector(positions, [&](unsigned position) { return tensors[position]; });
  };
  SmallVector<Value> outputs = pick(written);
  auto buffers = BuffersOp::create(builder, ValueRange(outputs).getTypes(), pick(read), outputs);
  Block &body = buffers.getRegion().emplaceBlock();
  Operation *borrower = op->clone();
  body.push_back(borrower);
  for (unsigned position : llvm::concat<unsigned>(read, written))
    borrower->setOperand(position, body.addArgument(bufferTypeOf(tensors[position]), op->getLoc()));
  SmallVector<Value> after(tensors);
  for (auto [position, result] : llvm::zip_equal(written, buffers.getResults()))
    after[position] = result;
  return after;
}

} // namespace stickle::zlow
