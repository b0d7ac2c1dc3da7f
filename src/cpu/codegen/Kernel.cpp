#include "cpu/codegen/Kernel.h"

#include "cpu/codegen/Memory.h"
#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
#include "ir/Tensors.h"
#include "runtime/Abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

namespace stickle::cpu {
namespace {

size_t hashOf(func::FuncOp function) {
  llvm::hash_code hash = hash_value(function.getFunctionType());
  function.getBody().walk(
      [&](Operation *op) { hash = llvm::hash_combine(hash, op->getName(), op->hashProperties()); });
  return hash;
}

func::FuncOp makeFunction(Location loc, StringRef name, TypeRange parameters) {
  auto function =
      func::FuncOp::create(loc, name, FunctionType::get(loc.getContext(), parameters, {}));
  function.setPrivate();
  function.addEntryBlock();
  return function;
}

/// Leaves to `@main` the quotients, minima and maxima of its own sizes. They are then computed once
/// for each launch, and layers that differ only in those share a kernel. Sums and products stay,
/// since LLVM makes addresses of them.
void hoistSizes(func::FuncOp kernel, ImplicitLocOpBuilder &outside) {
  // Reading a size takes long, and most of a kernel's plainly depend on its counters.
  DenseSet<Value> varying;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Block *block) {
    varying.insert_range(block->getArguments());
    for (Operation &op : *block)
      if (llvm::any_of(op.getOperands(), [&](Value operand) { return varying.contains(operand); }))
        varying.insert_range(op.getResults());
  });
  auto isKnownOutside = [&](const Size &size) {
    bool known = true;
    size.substitute([&](Value symbol) {
      known &= !kernel.getBody().isAncestor(symbol.getParentRegion());
      return Size(1);
    });
    return known;
  };
  // It must still be seen that a divisor is positive.
  auto guardsDivisor = [](OpOperand &use) {
    return isa<arith::FloorDivSIOp>(use.getOwner()) && use.getOperandNumber() == 1 &&
           use.get().getDefiningOp<arith::MaxSIOp>();
  };
  kernel.getBody().walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isa<tensor::DimOp, arith::FloorDivSIOp, arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(
            op) &&
        op->getResult(0).getType().isIndex() && !varying.contains(op->getResult(0)) &&
        !llvm::all_of(op->getUses(), guardsDivisor)) {
      Size size = Size::of(op->getResult(0));
      if (isa<tensor::DimOp>(op) || isKnownOutside(size))
        op->getResult(0).replaceUsesWithIf(size.build(outside), std::not_fn(guardsDivisor));
    }
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace

func::FuncOp KernelLibrary::intern(OwningOpRef<func::FuncOp> kernel) {
  auto &candidates = kernelsByHash[hashOf(*kernel)];
  for (func::FuncOp candidate : candidates)
    if (OperationEquivalence::isRegionEquivalentTo(&candidate.getBody(), &kernel->getBody(),
                                                   OperationEquivalence::IgnoreLocations))
      return candidate;
  kernel->setName((kernel->getName() + "_" + Twine(kernelCount++)).str());
  symbols.insert(*kernel);
  return candidates.emplace_back(kernel.release());
}

func::FuncOp KernelLibrary::helper(StringRef name, TypeRange parameters,
                                   function_ref<void(ImplicitLocOpBuilder &, ValueRange)> write) {
  if (auto known = symbols.lookup<func::FuncOp>(name))
    return known;
  Location loc = UnknownLoc::get(symbols.getOp()->getContext());
  func::FuncOp function = makeFunction(loc, name, parameters);
  function.setNoInline(true);
  symbols.insert(function);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, &function.front());
  write(builder, function.getArguments());
  func::ReturnOp::create(builder);
  return function;
}

Kernel::Kernel(KernelLibrary &library, const OpSet &inlined, Operation *position, Location loc)
    : library(library), inlined(inlined), builder(loc, loc.getContext()), outside(loc, position),
      scratchBytes(runtime::kClearedScratchBytes) {
  Type index = builder.getIndexType();
  function = makeFunction(loc, "", {index, index, builder.getType<LLVM::LLVMPointerType>()});
  body = &function->front();
  llvm::copy(body->getArguments(), fixedParameters.begin());
  builder.setInsertionPointToEnd(body);
}

Value Kernel::addParameter(Value argument, Type type) {
  inputs.push_back(argument);
  return body->insertArgument(inputs.size() - 1, type, builder.getLoc());
}

void Kernel::addOutput(Value result, Value initial) {
  buffers[result].pointer = body->insertArgument(inputs.size() + results.size(),
                                                 fixedParameters[2].getType(), builder.getLoc());
  initials.push_back(initial ? initial : nn::emptyLike(outside, result));
  results.push_back(result);
}

void Kernel::addLocalRow(Value tensor, const Size &start, const Size &length) {
  buffers[tensor] = {allocateScratch(getElementTypeOrSelf(tensor), length), start};
}

void Kernel::addLocalLines(Value tensor, int64_t lines) {
  addLocalRow(tensor, 0, nn::product(ArrayRef<Size>(nn::shapeOf(tensor)).drop_front(2)) * lines);
  localLines[tensor] = lines;
}

Value Kernel::allocateScratch(Type element, const Size &count) {
  Value pointer = advance(builder, fixedParameters[2], builder.getI8Type(), scratchBytes);
  scratchBytes = materialize(
      outside, scratchBytes + (count * nn::storageBytes(element)).roundUp(tuning().cacheLineBytes));
  return pointer;
}

Value Kernel::allocateClearedIndex() {
  assert(clearedIndices < runtime::kClearedScratchBytes / 8);
  return advance(builder, fixedParameters[2], builder.getIndexType(), clearedIndices++);
}

Value Kernel::rowOf(Value scalar, int64_t length) {
  Value &row = filledRows[{scalar, length}];
  if (row)
    return row;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(body);
  int64_t rounded = llvm::alignTo(length, lanes());
  row = allocateScratch(scalar.getType(), rounded);
  buildVectorMap(builder, 0, rounded, lanes(), [&](const VectorContext &along) {
    along.store(builder, scalar, {row, scalar.getType(), along.index()});
  });
  return row;
}

Size Kernel::positionOf(Value tensor, ArrayRef<Size> indices) const {
  Shape stored(indices);
  if (int64_t lines = localLines.lookup(tensor)) {
    stored[0] = 0;
    stored[1] = stored[1].mod(lines);
  }
  return nn::linearize(stored, nn::shapeOf(tensor));
}

Address Kernel::addressOf(Value tensor, const Size &position) {
  Buffer &buffer = buffers[tensor];
  if (!buffer.pointer)
    buffer.pointer = addParameter(tensor, fixedParameters[2].getType());
  return {buffer.pointer, getElementTypeOrSelf(tensor), position - buffer.start};
}

void Kernel::captureScalars() {
  // Each use of a size came with its own copy of the arithmetic.
  IRRewriter rewriter(builder.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, *function);
  hoistSizes(*function, outside);

  // Equal sizes share a parameter, and constants need none.
  SmallVector<std::pair<Size, Value>> sizes;
  DenseMap<Value, Value> captured;
  auto prologue = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(), body);
  auto capture = [&](Value value) -> Value {
    if (matchPattern(value, m_Constant()))
      return prologue.clone(*value.getDefiningOp())->getResult(0);
    if (!value.getType().isIndex())
      return addParameter(value, value.getType());
    Size size = Size::of(value);
    for (auto &[known, parameter] : sizes)
      if (known == size)
        return parameter;
    return sizes.emplace_back(size, addParameter(value, value.getType())).second;
  };
  body->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (function->getBody().isAncestor(use.get().getParentRegion()))
        continue;
      Value &inside = captured[use.get()];
      if (!inside)
        inside = capture(use.get());
      use.set(inside);
    }
  });
}

Operation *Kernel::launch(StringRef name, const Size &items, const Size &cycles, Value flops) {
  builder.setInsertionPointToEnd(body);
  func::ReturnOp::create(builder);
  captureScalars();
  // Asking where a tensor lies makes it a parameter, even if it then turns out to be local.
  for (size_t position : llvm::reverse(llvm::seq(inputs.size()))) {
    if (body->getArgument(position).use_empty()) {
      body->eraseArgument(position);
      inputs.erase(inputs.begin() + position);
    }
  }
  function->setName(name);
  function->setFunctionType(builder.getFunctionType(body->getArgumentTypes(), {}));
  for (BlockArgument parameter : body->getArguments())
    if (isa<LLVM::LLVMPointerType>(parameter.getType()))
      function->setArgAttr(parameter.getArgNumber(), LLVM::LLVMDialect::getNoAliasAttrName(),
                           builder.getUnitAttr());

  func::FuncOp kernel = library.intern(std::move(function));
  Values sizes{items.build(outside), scratchBytes.build(outside), cycles.build(outside)};
  auto op = nn::LaunchOp::create(outside, TypeRange(ValueRange(initials)), kernel.getName(),
                                 sizes[0], sizes[1], sizes[2], flops, inputs, initials);
  for (auto [result, replacement] : llvm::zip_equal(results, op.getResults()))
    result.replaceAllUsesWith(replacement);
  return op;
}

} // namespace stickle::cpu
