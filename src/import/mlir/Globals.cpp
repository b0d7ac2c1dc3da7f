// Globals of `ml_program` and `memref` become buffers of `@main`, which start as their initial
// values. buffersToTensors then makes a constant of each that is only read. One that is written is
// a variable: the runtime keeps it from the end of one call to the start of the next.
#include "import/mlir/Steps.h"

#include "ir/Constants.h"
#include "ir/RuntimeCall.h"
#include "ir/Tensors.h"
#include "runtime/model/Variables.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace stickle::mlir_input {
namespace {

class Globals {
public:
  explicit Globals(func::FuncOp main) : main(main), symbols(main->getParentOp()) {}

  /// The buffer of the global that `user` names.
  Value bufferOf(Operation *user, SymbolRefAttr name) {
    Operation *global = symbols.lookup(name.getRootReference());
    Value &buffer = buffers[global];
    if (buffer)
      return buffer;
    auto builder = ImplicitLocOpBuilder::atBlockBegin(user->getLoc(), &main.front());
    Value initial = initialValue(builder, global);
    auto type = cast<RankedTensorType>(initial.getType());
    return buffer = bufferization::ToBufferOp::create(
               builder, MemRefType::get(type.getShape(), type.getElementType()), initial);
  }

  void keepVariablesBetweenCalls() {
    for (auto [number, buffer] : llvm::enumerate(buffers.values())) {
      if (!isWritten(buffer))
        continue;
      auto start = buffer.getDefiningOp<bufferization::ToBufferOp>();
      auto type = cast<RankedTensorType>(start.getTensor().getType());
      int64_t width = nn::storageBytes(type.getElementType());
      ImplicitLocOpBuilder builder(start.getLoc(), start);
      nn::Size key = number, bytes = type.getNumElements() * width;
      Value first = start.getTensor();
      STICKLE_RUNTIME(stickleLoadVariable)
          .call(builder, width, {key, bytes, nn::Output<void>{first}});
      start->setOperands(first);
      builder.setInsertionPoint(main.front().getTerminator());
      Value last = bufferization::ToTensorOp::create(builder, type, buffer);
      STICKLE_RUNTIME(stickleStoreVariable)
          .call(builder, width, {key, bytes, nn::Input<void>{last}});
    }
  }

private:
  static Value initialValue(ImplicitLocOpBuilder &builder, Operation *global) {
    StringRef name = SymbolTable::getSymbolName(global);
    auto declared = global->getAttrOfType<TypeAttr>("type");
    auto shaped = declared ? dyn_cast<ShapedType>(simplifiedType(declared.getValue())) : nullptr;
    if (!shaped || !shaped.hasStaticShape() || !shaped.getElementType().isIntOrIndexOrFloat())
      refuse(builder.getLoc(), "global @{0} must be a tensor or memref of a fixed shape", name);
    auto type = RankedTensorType::get(shaped.getShape(), shaped.getElementType());
    auto buffer = dyn_cast<memref::GlobalOp>(global);
    Attribute value = buffer ? buffer.getInitialValueAttr() : global->getAttr("value");
    if (isa_and_present<ElementsAttr>(value))
      return importConstant(builder, value, type);
    if (buffer ? buffer.isExternal() : value || !global->hasAttr("is_mutable"))
      refuse(builder.getLoc(), "the value of global @{0} is not in the file", name);
    if (buffer)
      return tensor::EmptyOp::create(builder, type, ValueRange());
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  }

  func::FuncOp main;
  SymbolTable symbols;
  llvm::MapVector<Operation *, Value> buffers;
};

} // namespace

void lowerGlobals(func::FuncOp main) {
  Globals globals(main);
  main.walk([&](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (auto get = dyn_cast<memref::GetGlobalOp>(op)) {
      replaceOp(builder, op, globals.bufferOf(op, get.getNameAttr()));
    } else if (isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp>(op)) {
      Value buffer = globals.bufferOf(op, op->getAttrOfType<SymbolRefAttr>("global"));
      Type type = memref::getTensorTypeFromMemRefType(buffer.getType());
      replaceOp(builder, op, bufferization::ToTensorOp::create(builder, type, buffer).getResult());
    } else if (auto store = dyn_cast<ml_program::GlobalStoreOp>(op)) {
      bufferization::MaterializeInDestinationOp::create(builder, store.getValue(),
                                                        globals.bufferOf(op, store.getGlobal()));
      op->erase();
    }
  });
  globals.keepVariablesBetweenCalls();
  // Kernels may call the runtime, through a declaration.
  auto isUsedDeclaration = [](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    return function && function.isExternal() &&
           !SymbolTable::symbolKnownUseEmpty(op, op->getParentOp());
  };
  for (Operation &op : llvm::make_early_inc_range(*main->getBlock()))
    if (!isa<func::FuncOp>(op) && !isUsedDeclaration(&op))
      op.erase();
}

} // namespace stickle::mlir_input
