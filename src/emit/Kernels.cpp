#include "emit/Kernels.h"

#include "emit/AbiValues.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::emit {

std::string symbolOfKernel(StringRef kernel) { return ("kernel." + kernel).str(); }

void wrapKernel(Operation *op) {
  auto kernel = cast<func::FuncOp>(op);
  ImplicitLocOpBuilder builder(kernel.getLoc(), op);
  Type pointer = pointerType(builder), index = builder.getIndexType();
  // Inputs may overlap each other, which `noalias` allows for memory that is only read.
  for (auto [position, type] : llvm::enumerate(kernel.getArgumentTypes()))
    if (type == pointer)
      kernel.setArgAttr(position, LLVM::LLVMDialect::getNoAliasAttrName(), builder.getUnitAttr());

  // The wrapper takes the range as `index`, which is lowered to the i64 that the runtime passes.
  static_assert(std::same_as<runtime::Kernel, void (*)(const void *, int64_t, int64_t, void *)>);
  auto wrapper =
      func::FuncOp::create(builder, symbolOfKernel(kernel.getName()),
                           builder.getFunctionType({pointer, index, index, pointer}, {}));
  builder.setInsertionPointToStart(wrapper.addEntryBlock());
  ValueRange rangeAndScratch = wrapper.getArguments().drop_front();
  SmallVector<Value> arguments;
  for (Type type : kernel.getArgumentTypes().drop_back(rangeAndScratch.size()))
    arguments.push_back(
        load(builder, type,
             offsetPointer(builder, wrapper.getArgument(0), arguments.size() * kAbiValueBytes)));
  llvm::append_range(arguments, rangeAndScratch);
  func::CallOp::create(builder, kernel, arguments);
  func::ReturnOp::create(builder);
}

} // namespace stickle::emit
