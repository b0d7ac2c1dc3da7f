#include "emit/EntryBuilder.h"

#include "emit/Words.h"
#include "ir/Nodes.h"
#include "runtime/include/stickle.h"

namespace stickle::emit {

EntryBuilder::EntryBuilder(ModuleOp program, StringRef name)
    : ImplicitLocOpBuilder(program.getLoc(), program.getContext()), symbols(program) {
  Type pointer = pointerType(*this);
  function =
      func::FuncOp::create(getLoc(), name, getFunctionType({pointer, pointer}, getI64Type()));
  symbols.insert(function);
  setInsertionPointToStart(function.addEntryBlock());
  listSpace = allocateWords(listCapacity).getDefiningOp<LLVM::AllocaOp>();
  statusSpace = allocateWords(1);
}

Value EntryBuilder::null() { return LLVM::ZeroOp::create(*this, pointerType(*this)); }

Value EntryBuilder::text(StringRef contents) {
  LLVM::GlobalOp &global = texts[contents];
  if (!global) {
    ImplicitLocOpBuilder detached(getLoc(), getContext());
    global = LLVM::GlobalOp::create(
        detached, LLVM::LLVMArrayType::get(getI8Type(), contents.size() + 1), /*isConstant=*/true,
        LLVM::Linkage::Private, (function.getName() + ".text." + Twine(texts.size())).str(),
        getStringAttr(contents.str() + '\0'));
    symbols.insert(global);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value EntryBuilder::describeNode() { return text(nn::describeNode(getLoc())); }

void EntryBuilder::declare(StringRef name, Type result, TypeRange arguments) {
  if (symbols.lookup(name))
    return;
  ImplicitLocOpBuilder detached(getLoc(), getContext());
  auto declaration = LLVM::LLVMFuncOp::create(
      detached, name, LLVM::LLVMFunctionType::get(result, llvm::to_vector(arguments)));
  declaration.setVisibility_(LLVM::Visibility::Hidden);
  symbols.insert(declaration);
}

Value EntryBuilder::addressOfKernel(StringRef symbol) {
  Type pointer = pointerType(*this);
  declare(symbol, getType<LLVM::LLVMVoidType>(), {pointer, getI64Type(), getI64Type(), pointer});
  return LLVM::AddressOfOp::create(*this, pointer, symbol);
}

Value EntryBuilder::allocateWords(int64_t count) {
  auto start = ImplicitLocOpBuilder::atBlockBegin(getLoc(), &function.front());
  return LLVM::AllocaOp::create(start, pointerType(start), getI64Type(), word(start, count));
}

Value EntryBuilder::list(ValueRange values) {
  if (values.size() > listCapacity) {
    listCapacity = values.size();
    ImplicitLocOpBuilder before(getLoc(), listSpace.getOperation());
    listSpace.getArraySizeMutable().assign(word(before, listCapacity));
  }
  for (auto [position, value] : llvm::enumerate(values))
    store(*this, value, advance(*this, listSpace, position * kWordBytes));
  return listSpace;
}

Value EntryBuilder::callRuntime(StringRef name, Type result, ValueRange arguments) {
  SmallVector<Value> all{function.getArgument(0)};
  for (Value argument : arguments)
    all.push_back(widen(*this, argument));
  declare(name, result, ValueRange(all).getTypes());
  return LLVM::CallOp::create(*this, result, name, all).getResult();
}

void EntryBuilder::callOrReturn(StringRef name, ValueRange arguments, unsigned statusBits) {
  Value status = widen(*this, callRuntime(name, getIntegerType(statusBits), arguments));
  store(*this, status, statusSpace);
  returnUnless(
      LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::eq, status, word(*this, STICKLE_OK)),
      [&] { return load(*this, getI64Type(), statusSpace); });
}

Value EntryBuilder::reserveArena(Value arena, Value bytes) {
  Value memory = callRuntime("stickleArena", pointerType(*this), {arena, bytes});
  returnUnless(LLVM::ICmpOp::create(*this, LLVM::ICmpPredicate::ne, memory, null()),
               [&] { return word(*this, STICKLE_ERROR_MEMORY); });
  return memory;
}

Block *EntryBuilder::addBlock(TypeRange arguments) {
  InsertionGuard stay(*this);
  return createBlock(&function.getBody(), function.end(), arguments,
                     SmallVector<Location>(arguments.size(), getLoc()));
}

void EntryBuilder::returnUnless(Value condition, function_ref<Value()> buildStatus) {
  Block *failing = addBlock(), *next = addBlock();
  LLVM::CondBrOp::create(*this, condition, next, failing);
  setInsertionPointToEnd(failing);
  func::ReturnOp::create(*this, buildStatus());
  setInsertionPointToEnd(next);
}

} // namespace stickle::emit
