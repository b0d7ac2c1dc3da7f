// A vector in a model is a small tensor. Arithmetic needs only the change of type; this file says
// the Vector dialect's own ops with tensors, and the back end picks the real vectors.
#include "import/mlir/Steps.h"

#include "ir/Tensors.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::mlir_input {
namespace {

using nn::Shape;
using nn::Size;

Shape staticShape(Type type) { return Shape(sizesOf(type)); }

/// `shape`, after as many ones as make up `rank`.
Shape withRank(const Shape &shape, size_t rank) {
  Shape longer(rank - shape.size(), 1);
  longer.append(shape);
  return longer;
}

class VectorLowering {
public:
  explicit VectorLowering(Operation *op) : builder(op->getLoc(), op), op(op) {}

  void run() {
    Value tensor =
        TypeSwitch<Operation *, Value>(op)
            .Case<vector::BroadcastOp, vector::ExtractOp, vector::InsertOp, vector::ReductionOp,
                  vector::TransferReadOp, vector::TransferWriteOp>(
                [&](auto known) { return lower(known); })
            .Case([&](vector::FMAOp) { return math::FmaOp::create(builder, op->getOperands()); })
            .Case([&](vector::FromElementsOp list) {
              Type type = nn::tensorType(resultShape(), list.getType().getElementType());
              return tensor::FromElementsOp::create(builder, type, op->getOperands());
            })
            .Case([&](vector::ShapeCastOp cast) {
              return nn::reshape(builder, asTensor(builder, cast.getSource()), resultShape());
            })
            .Case([&](vector::TransposeOp swap) {
              return nn::transpose(builder, asTensor(builder, swap.getVector()),
                                   swap.getPermutation());
            })
            .Case([&](vector::LoadOp load) { return read(load.getBase(), indicesOf(load)); })
            .Case([&](vector::StoreOp store) {
              Shape at = indicesOf(store);
              return write(asPiece(store.getValueToStore(), at.size()), store.getBase(), at);
            })
            .Default(
                [&](Operation *) -> Value { refuse(op->getLoc(), "this op is not supported"); });
    for (Value result : op->getResults())
      result.replaceAllUsesWith(fromTensor(builder, tensor, result.getType()));
    op->erase();
  }

private:
  Shape resultShape() { return staticShape(op->getResultTypes()[0]); }
  static Shape indicesOf(auto access) {
    return nn::toShape(getAsOpFoldResult(access.getIndices()));
  }

  Value asPiece(Value value, size_t rank) {
    return nn::reshape(builder, asTensor(builder, value),
                       withRank(staticShape(value.getType()), rank));
  }

  Value read(Value source, ArrayRef<Size> at) {
    Value part =
        nn::slice(builder, asTensor(builder, source), at, withRank(resultShape(), at.size()));
    return nn::reshape(builder, part, resultShape());
  }

  Value write(Value piece, Value destination, ArrayRef<Size> at) {
    Value updated = nn::insertSlice(builder, piece, asTensor(builder, destination), at);
    if (isa<MemRefType>(destination.getType()))
      bufferization::MaterializeInDestinationOp::create(builder, updated, destination);
    return updated;
  }

  Value lower(vector::BroadcastOp broadcast) {
    Shape shape = resultShape(), own = staticShape(broadcast.getSourceType());
    SmallVector<AffineExpr> subscripts;
    for (auto [axis, size] : llvm::enumerate(own))
      subscripts.push_back(size == 1 ? builder.getAffineConstantExpr(0)
                                     : builder.getAffineDimExpr(shape.size() - own.size() + axis));
    return nn::copy(builder, asTensor(builder, broadcast.getSource()), shape,
                    AffineMap::get(shape.size(), 0, subscripts, builder.getContext()));
  }

  Value lower(vector::ExtractOp extract) {
    Shape at = nn::toShape(extract.getMixedPosition());
    at.resize(at.size() + resultShape().size());
    return read(extract.getSource(), at);
  }

  Value lower(vector::InsertOp insert) {
    Shape at = nn::toShape(insert.getMixedPosition());
    at.resize(resultShape().size());
    return write(asPiece(insert.getValueToStore(), at.size()), insert.getDest(), at);
  }

  Value lower(vector::ReductionOp reduction) {
    Value lanes = asTensor(builder, reduction.getVector());
    auto combine = [&](ImplicitLocOpBuilder &inner, ValueRange pair) {
      return vector::makeArithReduction(inner, inner.getLoc(), reduction.getKind(), pair[0],
                                        pair[1]);
    };
    Value start = reduction.getAcc();
    if (!start) {
      start = tensor::ExtractOp::create(builder, lanes, Size(0).build(builder));
      lanes = nn::slice(builder, lanes, {1}, nn::sizeOf(lanes, 0) - 1);
    }
    return nn::generic(builder, lanes, nn::fill(builder, {}, start),
                       {builder.getDimIdentityMap(), AffineMap::get(1, 0, builder.getContext())},
                       combine);
  }

  /// The part of a transfer's vector that lies within `tensor`.
  Shape partInside(VectorTransferOpInterface transfer, Value tensor) {
    if (transfer.getMask() || !transfer.getPermutationMap().isMinorIdentity())
      refuse(op->getLoc(), "a transfer with a mask or a permutation is not supported");
    Shape at = indicesOf(transfer);
    Shape part = withRank(staticShape(transfer.getVectorType()), at.size());
    for (auto [size, whole, offset] : llvm::zip_equal(part, nn::shapeOf(tensor), at))
      size = Size::min(size, Size::max(whole - offset, 0));
    return part;
  }

  Value lower(vector::TransferReadOp read) {
    Value source = asTensor(builder, read.getBase());
    Shape shape = resultShape(), part = partInside(read, source);
    Shape missing = withRank(shape, part.size());
    for (auto [size, present] : llvm::zip_equal(missing, part))
      size = size - present;
    Value inside = nn::slice(builder, source, indicesOf(read), part);
    return nn::reshape(
        builder, nn::pad(builder, inside, Shape(part.size()), missing, read.getPadding()), shape);
  }

  Value lower(vector::TransferWriteOp transfer) {
    Shape part = partInside(transfer, asTensor(builder, transfer.getBase()));
    Value piece = asPiece(transfer.getValueToStore(), part.size());
    return write(nn::slice(builder, piece, Shape(part.size()), part), transfer.getBase(),
                 indicesOf(transfer));
  }

  ImplicitLocOpBuilder builder;
  Operation *op;
};

} // namespace

void lowerVectors(func::FuncOp main) {
  main.walk([](Operation *op) {
    for (Type type : op->getResultTypes())
      if (auto lanes = dyn_cast<VectorType>(type); lanes && lanes.isScalable())
        refuse(op->getLoc(), "type {0} is not supported", type);
    if (isa<vector::VectorDialect>(op->getDialect()))
      VectorLowering(op).run();
  });
}

} // namespace stickle::mlir_input
