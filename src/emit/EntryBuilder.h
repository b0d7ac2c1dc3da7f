// Builds a runtime::Entry: a function that calls the runtime, and returns a status when that fails.
#pragma once

#include "emit/AbiValues.h"
#include "ir/RuntimeCall.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::emit {

/// A value that C++ knows to be an `llvm.ptr`.
struct Pointer : Value {
  explicit Pointer(Value value) : Value(value) {}
};

/// An index or an integer, which a call extends to i64.
struct Integer : Value {
  Integer(Value value) : Value(value) {}
  Integer(Pointer) = delete;
};

template <typename T>
concept AbiType = std::is_pointer_v<T> || std::same_as<T, int64_t>;

/// What generated code has where the runtime has a `T`.
template <AbiType T> using AbiValue = std::conditional_t<std::is_pointer_v<T>, Pointer, Integer>;

template <AbiType T> Type abiTypeOf(Builder &builder) {
  return std::is_pointer_v<T> ? pointerType(builder) : builder.getI64Type();
}

class EntryBuilder : public ImplicitLocOpBuilder {
public:
  EntryBuilder(ModuleOp program, StringRef name);

  /// Runs another entry of the program on this call, and gives its status.
  Value callEntry(StringRef name);
  Value inputs() { return function.getArgument(1); }
  Pointer null();
  /// A constant C string.
  Pointer text(StringRef contents);
  /// The text that names the current location's node in a message.
  Pointer describeNode();
  Pointer addressOfKernel(StringRef symbol);
  /// Room for `count` integers or pointers.
  Pointer allocateOnStack(int64_t count);
  /// Writes scalars or pointers to the stack, kAbiValueBytes apart. The next array replaces them.
  Pointer storeArray(ValueRange values);

  /// Calls a function of the runtime. `arguments` leaves out the first, the call's context. A call
  /// that does not match the function's declaration fails to build.
  template <typename Result, typename... Parameters>
  AbiValue<Result> callRuntime(nn::RuntimeSymbol<Result(runtime::Call *, Parameters...)> callee,
                               const std::tuple<AbiValue<Parameters>...> &arguments) {
    auto values = std::apply([](auto... each) { return SmallVector<Value>{each...}; }, arguments);
    return AbiValue<Result>(callByName(callee.name, abiTypeOf<Result>(*this), values));
  }
  /// The same for the callee of an `nn.call`, whose name is data.
  Value callByName(StringRef name, Type result, ValueRange arguments);
  /// Returns `status` from the entry, unless it is success.
  void returnIfFailed(Value status);
  /// The memory of one of the runtime's arenas.
  Value reserveArena(Value arena, Value bytes);
  void returnUnless(Value condition, function_ref<Value()> buildStatus);

  Block *addBlock() { return function.addBlock(); }

private:
  void declare(StringRef name, FunctionType type);
  /// Branches to `failing` otherwise, which it first builds if that is null.
  void continueIf(Value condition, Block *&failing, function_ref<Value()> buildStatus);

  SymbolTable symbols;
  func::FuncOp function;
  llvm::StringMap<LLVM::GlobalOp> texts;
  LLVM::AllocaOp arraySpace;
  size_t arrayCapacity = 1;
  /// Unoptimized code gives each value that crosses a branch a place on the stack of its own. With
  /// one place for all statuses, the frame does not grow with the number of calls.
  Value statusSpace;
  /// The ways out that many calls share.
  Block *returnsStatus = nullptr, *lacksMemory = nullptr;
};

} // namespace stickle::emit
