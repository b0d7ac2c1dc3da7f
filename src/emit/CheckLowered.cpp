// Checks that a module holds only the ops that src/emit can translate.
#include "emit/Library.h"

#include "dialect/nn/Ops.h"
#include "dialect/state/Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::emit {
namespace {

bool hasOnlyTypes(Operation *op, function_ref<bool(Type)> allowed) {
  return llvm::all_of(op->getOperandTypes(), allowed) &&
         llvm::all_of(op->getResultTypes(), allowed);
}

bool isScalar(Type type) {
  return type.isIntOrIndexOrFloat() && (type.isIndex() || type.getIntOrFloatBitWidth() <= 64);
}

bool isData(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? isScalar(tensor.getElementType()) : isScalar(type) || isa<NoneType>(type);
}

bool belongsInEntry(Operation *op) {
  if (isa<arith::ConstantOp, ub::PoisonOp, tensor::EmptyOp, tensor::FromElementsOp,
          tensor::ExtractOp, tensor::DimOp, nn::ViewOp, nn::OpaqueSizeOp, nn::ArenaOp, nn::CheckOp,
          nn::LaunchOp, nn::CallOp, state::BufferOp, scf::IfOp, scf::ForOp, scf::WhileOp,
          scf::YieldOp, scf::ConditionOp, func::ReturnOp>(op))
    return hasOnlyTypes(op, isData);
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         hasOnlyTypes(op, [](Type type) { return !isa<ShapedType>(type); });
}

bool belongsInKernel(Operation *op) {
  return !isa<cf::AssertOp, vector::PrintOp, LLVM::Trap>(op) &&
         isa<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect,
             math::MathDialect, scf::SCFDialect, ub::UBDialect, vector::VectorDialect>(
             op->getDialect()) &&
         hasOnlyTypes(op, [](Type type) { return !isa<TensorType, BaseMemRefType>(type); });
}

} // namespace

LogicalResult checkLowered(ModuleOp module) {
  SymbolTableCollection symbols;
  for (auto function : module.getOps<func::FuncOp>()) {
    WalkResult walk =
        function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
          if (!(function.isPublic() ? belongsInEntry(op) : belongsInKernel(op)))
            return emitError(op->getLoc())
                   << "cannot generate code for '" << op->getName() << "' of type "
                   << FunctionType::get(op->getContext(), op->getOperandTypes(),
                                        op->getResultTypes());
          // An importer may have changed the types of a launch that the user wrote.
          auto launch = dyn_cast<nn::LaunchOp>(op);
          return launch ? launch.verifySymbolUses(symbols) : success();
        });
    if (walk.wasInterrupted())
      return failure();
  }
  return success();
}

} // namespace stickle::emit
