// Builds a runtime::Entry: a function that calls the runtime, and returns a status when that fails.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::emit {

class EntryBuilder : public ImplicitLocOpBuilder {
public:
  EntryBuilder(ModuleOp program, StringRef name);

  Value inputs() { return function.getArgument(1); }
  Value null();
  /// A constant C string.
  Value text(StringRef contents);
  /// The text that names the current location's node in a message.
  Value describeNode();
  Value addressOfKernel(StringRef symbol);
  Value allocateWords(int64_t count);
  /// Writes scalars or pointers to the stack, a word apart. They stay until the next such list.
  Value list(ValueRange values);

  /// Calls a function whose first argument is the call's context, which `arguments` leaves out.
  Value callRuntime(StringRef name, Type result, ValueRange arguments);
  /// Calls a function that returns a status, and returns that status unless it is success.
  void callOrReturn(StringRef name, ValueRange arguments, unsigned statusBits = 64);
  /// The memory of one of the runtime's arenas.
  Value reserveArena(Value arena, Value bytes);
  void returnUnless(Value condition, function_ref<Value()> buildStatus);

  Block *addBlock(TypeRange arguments = {});

private:
  void declare(StringRef name, Type result, TypeRange arguments);

  SymbolTable symbols;
  func::FuncOp function;
  llvm::StringMap<LLVM::GlobalOp> texts;
  LLVM::AllocaOp listSpace;
  size_t listCapacity = 1;
  /// Unoptimized code gives each value that crosses a branch a place on the stack of its own. With
  /// one place for all statuses, the frame does not grow with the number of calls.
  Value statusSpace;
};

} // namespace stickle::emit
