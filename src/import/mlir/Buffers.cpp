// Turns a program on memrefs into one on tensors, by following what each allocation holds:
//
//   %v = memref.subview %a[...]            %s = tensor.extract_slice %a0[...]
//   linalg.add ins(...) outs(%v)     →     %r = linalg.add ins(...) outs(%s)
//                                          %a1 = tensor.insert_slice %r into %a0[...]
//
// Loops and branches carry the contents that they change. A nest of plain loads and stores stays
// as it is, in an nn.loops.
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "dialect/zlow/Buffers.h"
#include "import/mlir/Faults.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::mlir_input {
namespace {

bool isBuffer(Value value) { return isa<BaseMemRefType>(value.getType()); }

bool isView(Operation *op) {
  return isa_and_present<memref::SubViewOp, memref::CastOp, memref::ExpandShapeOp,
                         memref::CollapseShapeOp, memref::ReshapeOp, memref::TransposeOp,
                         memref::AssumeAlignmentOp>(op);
}

Value allocationOf(Value buffer) {
  while (isView(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// Whether `buffer` is written to by an op that `where` accepts.
bool isWrittenWhere(Value buffer, function_ref<bool(Operation *)> where) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    if (isView(user))
      return isWrittenWhere(user->getResult(0), where);
    return where(user) && hasEffect<MemoryEffects::Write>(user, buffer);
  });
}

SmallVector<int64_t> permutationOf(memref::TransposeOp op) {
  return llvm::map_to_vector(op.getPermutation().getResults(), [](AffineExpr axis) -> int64_t {
    return cast<AffineDimExpr>(axis).getPosition();
  });
}

bool isScalarNest(Operation *loop) {
  auto visit = [](Operation *op) {
    bool isScalar =
        llvm::is_contained({"arith", "math", "scf", "zlow"}, op->getName().getDialectNamespace()) &&
        llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
    return WalkResult(
        success(isScalar || isa<memref::LoadOp, memref::StoreOp, memref::DimOp, cf::AssertOp>(op)));
  };
  return loop->getNumResults() == 0 && !loop->walk(visit).wasInterrupted();
}

struct Check {
  Location loc;
  StringRef message;
};

/// The body of an nn.loops cannot fail. So it notes in its last buffer which of its checks, counted
/// from 1, was the first not to hold.
SmallVector<Check> recordChecks(ImplicitLocOpBuilder &builder, Block &body) {
  body.walk([&](Operation *step) {
    if (!isa<memref::LoadOp, memref::StoreOp>(step) || step->removeAttr(kInBoundsAttr))
      return;
    ImplicitLocOpBuilder after(builder.getLoc(), step->getNextNode());
    Fault fault = confine(step);
    cf::AssertOp::create(after, fault.holds, fault.reason);
  });
  liftAssertions(body);
  SmallVector<Check> checks;
  nn::Expr failed(builder, arith::ConstantIntOp::create(builder, 0, 32));
  for (cf::AssertOp assertion : llvm::to_vector(body.getOps<cf::AssertOp>())) {
    checks.push_back({assertion.getLoc(), assertion.getMsg()});
    failed = select(nn::Expr(builder, assertion.getArg()) | (failed != 0), failed, checks.size());
    assertion.erase();
  }
  memref::StoreOp::create(builder, failed, body.getArguments().back());
  return checks;
}

class Tensorizer {
public:
  void convert(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block))
      convert(&op);
  }

  void eraseBuffers() {
    for (Operation *op : llvm::reverse(buffers))
      op->erase();
  }

private:
  Value read(ImplicitLocOpBuilder &builder, Value buffer) {
    Operation *view = buffer.getDefiningOp();
    if (!isView(view))
      return contents.lookup(buffer);
    Value source = read(builder, view->getOperand(0));
    Type type = memref::getTensorTypeFromMemRefType(buffer.getType());
    return TypeSwitch<Operation *, Value>(view)
        .Case([&](memref::SubViewOp op) {
          return tensor::ExtractSliceOp::create(builder, cast<RankedTensorType>(type), source,
                                                op.getMixedOffsets(), op.getMixedSizes(),
                                                op.getMixedStrides());
        })
        .Case([&](memref::ExpandShapeOp op) {
          return tensor::ExpandShapeOp::create(builder, type, source, op.getReassociationIndices(),
                                               op.getMixedOutputShape());
        })
        .Case([&](memref::CollapseShapeOp op) {
          return tensor::CollapseShapeOp::create(builder, type, source,
                                                 op.getReassociationIndices());
        })
        .Case([&](memref::ReshapeOp op) {
          return tensor::ReshapeOp::create(builder, type, source, read(builder, op.getShape()));
        })
        .Case([&](memref::TransposeOp op) {
          return castTo(builder, nn::transpose(builder, source, permutationOf(op)), type);
        })
        .Default([&](Operation *) { return castTo(builder, source, type); });
  }

  void write(ImplicitLocOpBuilder &builder, Value buffer, Value tensor) {
    tensor = castTo(builder, tensor, memref::getTensorTypeFromMemRefType(buffer.getType()));
    Operation *view = buffer.getDefiningOp();
    if (!isView(view)) {
      contents[buffer] = tensor;
      return;
    }
    Value source = view->getOperand(0), before = read(builder, source);
    if (auto part = dyn_cast<memref::SubViewOp>(view))
      tensor = tensor::InsertSliceOp::create(builder, tensor, before, part.getMixedOffsets(),
                                             part.getMixedSizes(), part.getMixedStrides());
    else if (auto swap = dyn_cast<memref::TransposeOp>(view))
      tensor = nn::transpose(builder, tensor, invertPermutationVector(permutationOf(swap)));
    else
      tensor = nn::reshape(builder, tensor, nn::shapeOf(before));
    write(builder, source, tensor);
  }

  void convert(Operation *op) {
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      return convertControlFlow(op);
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (isa<linalg::LinalgOp, tensor::GenerateOp>(op))
      convertLoadsInBody(builder, op);
    if (llvm::any_of(op->getResults(), isBuffer))
      return define(builder, op);
    if (llvm::any_of(op->getOperands(), isBuffer))
      replaceOp(builder, op, access(builder, op));
  }

  void define(ImplicitLocOpBuilder &builder, Operation *op) {
    buffers.push_back(op);
    if (isView(op))
      return;
    auto type = dyn_cast<MemRefType>(op->getResultTypes()[0]);
    if (type && isa<memref::AllocOp, memref::AllocaOp>(op))
      contents[op->getResult(0)] =
          tensor::EmptyOp::create(builder, type.getShape(), type.getElementType(),
                                  op->getOperands().take_front(type.getNumDynamicDims()));
    else if (type && isa<bufferization::ToBufferOp>(op))
      write(builder, op->getResult(0), op->getOperand(0));
    else if (type && isa<bufferization::CloneOp>(op))
      write(builder, op->getResult(0), read(builder, op->getOperand(0)));
    else
      refuse(op->getLoc(), "a memref must be an argument, an allocation, a global or a view");
  }

  /// Does on tensors what `op` does on buffers, and returns its results.
  SmallVector<Value> access(ImplicitLocOpBuilder &builder, Operation *op) {
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value each) { return isBuffer(each) ? read(builder, each) : each; });
    ValueRange rest = ValueRange(operands).drop_front();
    if (isa<bufferization::ToTensorOp>(op))
      return operands;
    if (isa<memref::LoadOp>(op)) {
      auto extract = tensor::ExtractOp::create(builder, operands[0], rest);
      extract->setDiscardableAttrs(op->getDiscardableAttrDictionary());
      return {extract};
    }
    if (isa<memref::DimOp>(op))
      return {tensor::DimOp::create(builder, operands[0], operands[1])};

    if (isa<memref::StoreOp>(op)) {
      write(builder, op->getOperand(1),
            tensor::InsertOp::create(builder, operands[0], operands[1], rest.drop_front()));
    } else if (isa<memref::CopyOp, bufferization::MaterializeInDestinationOp>(op)) {
      write(builder, op->getOperand(1),
            linalg::CopyOp::create(builder, operands[0], operands[1]).getResult(0));
    } else if (isa<linalg::LinalgOp, linalg::SoftmaxOp>(op)) {
      OperandRange outputs = cast<DestinationStyleOpInterface>(op).getDpsInits();
      Operation *twin =
          clone(builder, op, ValueRange(operands).take_back(outputs.size()).getTypes(), operands);
      for (auto [buffer, tensor] : llvm::zip_equal(outputs, twin->getResults()))
        write(builder, buffer, tensor);
    } else if (zlow::usesBuffers(op)) {
      SmallVector<Value> after = zlow::callOnTensors(builder, op, operands);
      for (auto [buffer, before, tensor] : llvm::zip_equal(op->getOperands(), operands, after))
        if (tensor != before)
          write(builder, buffer, tensor);
    } else if (!isa<memref::DeallocOp>(op)) {
      refuse(op->getLoc(), "this op is not supported on memrefs");
    }
    return {};
  }

  void convertLoadsInBody(ImplicitLocOpBuilder &outside, Operation *op) {
    op->walk([&](memref::LoadOp load) {
      if (!contents.contains(allocationOf(load.getMemref())) ||
          op->isAncestor(load.getMemref().getDefiningOp()))
        return;
      ImplicitLocOpBuilder inside(load.getLoc(), load);
      Value element =
          tensor::ExtractOp::create(inside, read(outside, load.getMemref()), load.getIndices());
      replaceOp(inside, load, element);
    });
  }

  void convertControlFlow(Operation *op) {
    if (llvm::any_of(op->getResults(), isBuffer) || llvm::any_of(op->getOperands(), isBuffer))
      refuse(op->getLoc(), "a loop or branch cannot yield a memref");
    SetVector<Value> used;
    getUsedValuesDefinedAbove(op->getRegions(), used);
    used.remove_if([](Value value) { return !isBuffer(value); });
    SetVector<Value> allocations(llvm::from_range, llvm::map_range(used, allocationOf));
    auto changes = [&](Value allocation) {
      return isWrittenWhere(allocation, [&](Operation *user) { return op->isAncestor(user); });
    };
    SmallVector<Value> changed = llvm::filter_to_vector(allocations, changes);
    bool hasAliases = allocations.size() < used.size();
    if (!changed.empty() && !hasAliases && isScalarNest(op))
      keepAsLoops(op, used.getArrayRef(), changed);
    else
      carry(op, changed);
  }

  void keepAsLoops(Operation *op, ArrayRef<Value> used, ArrayRef<Value> changed) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    auto isChanged = [&](Value view) { return llvm::is_contained(changed, allocationOf(view)); };
    SmallVector<Value> views = llvm::filter_to_vector(used, std::not_fn(isChanged));
    size_t inputCount = views.size();
    llvm::copy_if(used, std::back_inserter(views), isChanged);
    auto tensors = llvm::map_to_vector(views, [&](Value view) { return read(builder, view); });
    tensors.push_back(nn::zeros(builder, {}, builder.getI32Type()));
    SmallVector<Check> checks;
    auto body = [&](ImplicitLocOpBuilder &inner, ValueRange arguments) {
      IRMapping mapping;
      mapping.map(views, arguments);
      inner.clone(*op, mapping);
      checks = recordChecks(inner, *inner.getBlock());
    };
    ValueRange results = nn::loops(builder, ValueRange(tensors).take_front(inputCount),
                                   ValueRange(tensors).drop_front(inputCount), body);
    Value failed = tensor::ExtractOp::create(builder, results.back(), ValueRange());
    for (auto [position, check] : llvm::enumerate(checks)) {
      ImplicitLocOpBuilder at(check.loc, op);
      require(at, nn::Expr(at, failed) != position + 1, check.message);
    }
    for (auto [view, tensor] : llvm::zip(llvm::drop_begin(views, inputCount), results))
      write(builder, view, tensor);
    op->erase();
  }

  /// Appends the contents of `changed` to what a loop or branch takes, yields and returns.
  void carry(Operation *op, ArrayRef<Value> changed) {
    auto present = [&] {
      return llvm::map_to_vector(changed, [&](Value buffer) { return contents.lookup(buffer); });
    };
    SmallVector<Value> before = present(), operands(op->getOperands());
    // A buffer never changes its size, which a loop or a branch would not tell.
    auto receive = [&](ImplicitLocOpBuilder &at, ValueRange tensors) {
      for (auto [buffer, tensor, sized] : llvm::zip_equal(changed, tensors, before))
        write(at, buffer, nn::reshape(at, tensor, nn::shapeOf(sized)));
    };
    bool isLoop = !isa<scf::IfOp>(op);
    if (isLoop)
      operands.append(before);
    SmallVector<Type> types(op->getResultTypes());
    llvm::append_range(types, ValueRange(before).getTypes());
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Operation *wider = cloneWithoutRegions(builder, op, types, operands);

    for (auto [region, original] : llvm::zip_equal(wider->getRegions(), op->getRegions())) {
      region.takeBody(original);
      if (region.empty())
        scf::IfOp::ensureTerminator(region, builder, op->getLoc());
      // Yielded unchanged until the body is converted, so that the op is whole when sizes are read.
      Operation *terminator = region.front().getTerminator();
      unsigned first = terminator->getNumOperands();
      auto inside = ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &region.front());
      SmallVector<Value> carried = before;
      for (Value &tensor : carried)
        tensor = isLoop ? region.addArgument(tensor.getType(), op->getLoc()) : tensor;
      terminator->insertOperands(first, carried);
      receive(inside, carried);
      convert(region.front());
      terminator->setOperands(first, changed.size(), present());
    }
    receive(builder, wider->getResults().take_back(changed.size()));
    replaceOp(builder, op, wider->getResults().drop_back(changed.size()));
  }

  /// By allocation.
  DenseMap<Value, Value> contents;
  SmallVector<Operation *> buffers;
};

} // namespace

bool isWritten(Value memref) {
  return isWrittenWhere(memref, [](Operation *) { return true; });
}

void buffersToTensors(func::FuncOp main) {
  Tensorizer tensorizer;
  tensorizer.convert(main.front());
  tensorizer.eraseBuffers();
}

} // namespace stickle::mlir_input
