#include "emit/EntryBuilder.h"

#include "ir/Nodes.h"
#include "runtime/include/stickle.h"

namespace stickle::emit {
namespace {

/// The type of a function that the runtime calls through a pointer of the given C++ type.
template <typename Result, typename... Parameters>
FunctionType functionTypeOf(Builder &builder, Result (*)(Parameters...)) {
  SmallVector<Type> results;
  if constexpr (!std::is_void_v<Result>)
    results.push_back(abiTypeOf<Result>(builder));
  return builder.getFunctionType({abiTypeOf<Parameters>(builder)...}, results);
}

} // namespace

EntryBuilder::EntryBuilder(ModuleOp program, StringRef name)
    : ImplicitLocOpBuilder(program.getLoc(), program.getContext()), symbols(program) {
  function = func::FuncOp::create(getLoc(), name, functionTypeOf(*this, runtime::Entry()));
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock());
  arraySpace = allocateOnStack(arrayCapacity).getDefiningOp<LLVM::AllocaOp>();
  statusSpace = allocateOnStack(1);
}

Value EntryBuilder::callEntry(StringRef name) {
  return func::CallOp::create(*this, name, function.getResultTypes(), function.getArguments())
      .getResult(0);
}

Pointer EntryBuilder::null() { return Pointer(LLVM::ZeroOp::create(*this, pointerType(*this))); }

Pointer EntryBuilder::text(StringRef contents) {
  LLVM::GlobalOp &global = texts[contents];
  if (!global) {
    ImplicitLocOpBuilder detached(getLoc(), getContext());
    global = LLVM::GlobalOp::create(
        detached, LLVM::LLVMArrayType::get(getI8Type(), contents.size() + 1), /*isConstant=*/true,
        LLVM::Linkage::Private, (function.getName() + ".text." + Twine(texts.size())).str(),
        getStringAttr(contents.str() + '\0'));
    symbols.insert(global);
  }
  return Pointer(LLVM::AddressOfOp::create(*this, global));
}

Pointer EntryBuilder::describeNode() { return text(nn::describeNode(getLoc())); }

void EntryBuilder::declare(StringRef name, FunctionType type) {
  if (symbols.lookup(name))
    return;
  ImplicitLocOpBuilder detached(getLoc(), getContext());
  Type result = type.getNumResults() ? type.getResult(0) : getType<LLVM::LLVMVoidType>();
  auto declaration = LLVM::LLVMFuncOp::create(
      detached, name, LLVM::LLVMFunctionType::get(result, type.getInputs()));
  declaration.setVisibility_(LLVM::Visibility::Hidden);
  symbols.insert(declaration);
}

Pointer EntryBuilder::addressOfKernel(StringRef symbol) {
  declare(symbol, functionTypeOf(*this, runtime::Kernel()));
  return Pointer(LLVM::AddressOfOp::create(*this, pointerType(*this), symbol));
}

Pointer EntryBuilder::allocateOnStack(int64_t count) {
  auto start = ImplicitLocOpBuilder::atBlockBegin(getLoc(), &function.front());
  return Pointer(
      LLVM::AllocaOp::create(start, pointerType(start), getI64Type(), constantI64(start, count)));
}

Pointer EntryBuilder::storeArray(ValueRange values) {
  if (values.size() > arrayCapacity) {
    arrayCapacity = values.size();
    ImplicitLocOpBuilder before(getLoc(), arraySpace.getOperation());
    arraySpace.getArraySizeMutable().assign(constantI64(before, arrayCapacity));
  }
  for (auto [position, value] : llvm::enumerate(values))
    store(*this, value, offsetPointer(*this, arraySpace, position * kAbiValueBytes));
  return Pointer(arraySpace);
}

Value EntryBuilder::callByName(StringRef name, Type result, ValueRange arguments) {
  SmallVector<Value> all{function.getArgument(0)};
  for (Value argument : arguments)
    all.push_back(extendToI64(*this, argument));
  declare(name, getFunctionType(ValueRange(all).getTypes(), result));
  return LLVM::CallOp::create(*this, result, name, all).getResult();
}

void EntryBuilder::returnIfFailed(Value status) {
  status = extendToI64(*this, status);
  store(*this, status, statusSpace);
  continueIf(
      LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, status, constantI64(*this, STICKLE_OK)),
      returnsStatus, [&] { return load(*this, getI64Type(), statusSpace); });
}

Value EntryBuilder::reserveArena(Value arena, Value bytes) {
  Value memory = callRuntime(STICKLE_RUNTIME(stickleArena), {arena, bytes});
  continueIf(LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, memory, null()), lacksMemory,
             [&] { return constantI64(*this, STICKLE_ERROR_MEMORY); });
  return memory;
}

void EntryBuilder::returnUnless(Value condition, function_ref<Value()> buildStatus) {
  Block *failing = nullptr;
  continueIf(condition, failing, buildStatus);
}

void EntryBuilder::continueIf(Value condition, Block *&failing, function_ref<Value()> buildStatus) {
  if (!failing) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(failing = addBlock());
    func::ReturnOp::create(*this, buildStatus());
  }
  Block *next = addBlock();
  LLVM::CondBrOp::create(*this, condition, next, failing);
  setInsertionPointToEnd(next);
}

} // namespace stickle::emit
