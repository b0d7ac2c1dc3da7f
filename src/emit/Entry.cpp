// Translates `@main` op by op. A tensor becomes a pointer and its dynamic sizes, and regions become
// plain blocks, so that a failure can return from anywhere.
#include "emit/Entry.h"

#include "dialect/nn/Ops.h"
#include "dialect/state/Ops.h"
#include "emit/Allocator.h"
#include "emit/Library.h"
#include "ir/Accelerator.h"
#include "ir/PureCalls.h"
#include "ir/Storage.h"
#include "runtime/include/stickle.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::emit {
namespace {

/// The name of a kernel in the library's symbol table, which is what `perf` shows.
std::string symbolOfKernel(StringRef kernel) { return ("kernel." + kernel).str(); }

/// A profile's name for a launch or a call of the accelerator: the user's nodes that it computes.
/// In onnx-mlir's reports, an op's type comes first, and dashes join the names.
std::string nameStep(Operation *step) {
  SetVector<StringRef> names;
  StringRef type;
  step->getLoc()->walk([&](Location part) {
    if (auto node = dyn_cast<nn::NodeLocAttr>(LocationAttr(part))) {
      type = names.empty() ? node.getOp() : type;
      names.insert(node.getName());
    }
    return WalkResult::advance();
  });
  bool isOffloaded = isa<nn::CallOp>(step) && !nn::isPureCall(step);
  if (!step->getParentOfType<ModuleOp>()->hasAttr(kReportsStepsAttr))
    return llvm::join(names, ", ") + (isOffloaded ? " (NNPA)" : "");
  if (names.empty())
    return "onnx.Identity, no-node-name";
  return (isOffloaded ? "zhigh." : "onnx.") + type.str() + ", " + llvm::join(names, "-");
}

class EntryTranslator {
public:
  EntryTranslator(func::FuncOp function, ModuleOp program, StringRef name, Weights &weights)
      : plan(function), builder(program, name), allocator(builder, plan, scalars),
        weights(weights) {}

  LogicalResult run(func::FuncOp function) {
    // Folded into the symbol, an offset past 2 GB would overflow its relocation.
    weightsAddress = LLVM::FreezeOp::create(
        builder, LLVM::AddressOfOp::create(builder, pointerType(builder), kWeightsSymbol));
    for (BlockArgument input : function.getArguments())
      readTensor(input, builder.inputs(), input.getArgNumber());
    translateBody(function.front());
    translate(cast<func::ReturnOp>(function.front().getTerminator()));
    return outcome;
  }

private:
  /// Finds `tensor` in an array of stickle_tensor.
  void readTensor(Value tensor, Value array, size_t position) {
    auto readField = [&](Type type, size_t offset) {
      offset += position * sizeof(stickle_tensor);
      return load(builder, type, offsetPointer(builder, array, offset));
    };
    TensorDescriptor &descriptor = tensors[tensor];
    descriptor.data = readField(pointerType(builder), offsetof(stickle_tensor, data));
    for (auto [axis, size] : llvm::enumerate(cast<ShapedType>(tensor.getType()).getShape()))
      if (ShapedType::isDynamic(size))
        descriptor.dynamicSizes.push_back(readField(
            builder.getIndexType(), offsetof(stickle_tensor, shape) + axis * kAbiValueBytes));
  }

  void translateBody(Block &block) {
    for (Operation &op : block) {
      builder.setLoc(op.getLoc());
      if (op.hasTrait<OpTrait::IsTerminator>())
        break;
      TypeSwitch<Operation *>(&op)
          .Case<arith::ConstantOp, ub::PoisonOp, tensor::EmptyOp, tensor::FromElementsOp,
                tensor::ExtractOp, tensor::DimOp, linalg::CopyOp, nn::ViewOp, nn::OpaqueSizeOp,
                nn::ArenaOp, nn::CheckOp, nn::LaunchOp, nn::CallOp, state::BufferOp, scf::IfOp,
                scf::ForOp, scf::WhileOp>([&](auto known) { translate(known); })
          .Default([&](Operation *scalar) { builder.clone(*scalar, scalars); });
      if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
        for (auto [result, destination] : llvm::zip(op.getResults(), update.getDpsInits()))
          tensors[result] = tensors.lookup(destination);
    }
  }

  //===----------------------------------------------------------------------------------------===//
  // Tensors
  //===----------------------------------------------------------------------------------------===//

  /// A tensor's pointer, or a scalar.
  Value lookUp(Value value) {
    return isa<TensorType>(value.getType()) ? tensors.at(value).data : scalars.lookup(value);
  }

  SmallVector<Value> lookUp(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return lookUp(value); });
  }

  SmallVector<Value> shapeOf(Value tensor) {
    return buildShape(builder, tensor.getType(), tensors.at(tensor).dynamicSizes);
  }

  Value addressOfElement(Value tensor, Value position) {
    Value width = constantI64(builder, nn::storageBytes(getElementTypeOrSelf(tensor)));
    return offsetPointer(builder, lookUp(tensor),
                         builder.createOrFold<arith::MulIOp>(position, width));
  }

  void copy(Value tensor, Value destination) {
    Value bytes = constantI64(builder, nn::storageBytes(getElementTypeOrSelf(tensor)));
    for (Value size : shapeOf(tensor))
      bytes = builder.createOrFold<arith::MulIOp>(bytes, size);
    LLVM::MemcpyOp::create(builder, destination, lookUp(tensor), bytes, /*isVolatile=*/false);
  }

  void translate(arith::ConstantOp op) {
    if (!isa<TensorType>(op.getType())) {
      builder.clone(*op, scalars);
      return;
    }
    FailureOr<int64_t> offset =
        weights.add(op.getLoc(), cast<ElementsAttr>(op.getValue()),
                    std::max(plan.bufferOf(op).alignment, memory::kBufferAlignment));
    if (failed(offset))
      outcome = failure();
    tensors[op] = {offsetPointer(builder, weightsAddress, offset.value_or(0))};
  }

  /// A poison tensor is left only for its sizes, since each reader was given a buffer.
  void translate(ub::PoisonOp op) {
    if (auto type = dyn_cast<ShapedType>(op.getType()))
      tensors[op] = {
          builder.null(),
          SmallVector<Value>(type.getNumDynamicDims(), arith::ConstantIndexOp::create(builder, 0))};
    else if (isa<NoneType>(op.getType()))
      scalars.map(op.getResult(), Value(builder.null()));
    else
      scalars.map(op.getResult(),
                  arith::ConstantOp::create(builder, builder.getZeroAttr(op.getType())));
  }

  void translate(tensor::EmptyOp op) { tensors[op] = allocator.allocate(op); }

  void translate(tensor::FromElementsOp op) {
    tensors[op] = allocator.allocate(op);
    for (auto [position, element] : llvm::enumerate(op.getElements()))
      store(builder, lookUp(element), addressOfElement(op, constantI64(builder, position)));
  }

  void translate(tensor::ExtractOp op) {
    Value position = constantI64(builder, 0);
    for (auto [index, size] : llvm::zip(op.getIndices(), shapeOf(op.getTensor())))
      position = builder.createOrFold<arith::AddIOp>(
          builder.createOrFold<arith::MulIOp>(position, size), extendToI64(builder, lookUp(index)));
    scalars.map(op.getResult(),
                load(builder, op.getType(), addressOfElement(op.getTensor(), position)));
  }

  void translate(tensor::DimOp op) {
    Value axis = extendToI64(builder, lookUp(op.getIndex())), result = constantI64(builder, 0);
    for (auto [position, size] : llvm::enumerate(shapeOf(op.getSource()))) {
      Value isAxis = builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, axis,
                                                         constantI64(builder, position));
      result = builder.createOrFold<arith::SelectOp>(isAxis, size, result);
    }
    scalars.map(op.getResult(), builder.createOrFold<arith::IndexCastOp>(op.getType(), result));
  }

  void translate(nn::OpaqueSizeOp op) { scalars.map(op.getResult(), lookUp(op.getSize())); }

  void translate(nn::ViewOp op) {
    tensors[op] = {addressOfElement(op.getSource(), extendToI64(builder, lookUp(op.getOffset()))),
                   lookUp(op.getSizes())};
  }

  void translate(state::BufferOp op) {
    Value index = constantI64(builder, op.getIndex());
    readTensor(op, builder.callRuntime(STICKLE_RUNTIME(stickleStateBuffer), {index}), 0);
  }

  void translate(linalg::CopyOp op) { copy(op.getInputs()[0], lookUp(op.getOutputs()[0])); }

  void translate(func::ReturnOp op) {
    for (auto [position, result] : llvm::enumerate(op.getOperands())) {
      const memory::Buffer &buffer = plan.bufferOf(result);
      if (buffer.storage != nn::Storage::Output || buffer.slot != position)
        copy(result, allocator.allocateOutput(position, shapeOf(result)));
    }
    func::ReturnOp::create(builder, constantI64(builder, STICKLE_OK));
  }

  //===----------------------------------------------------------------------------------------===//
  // What can fail
  //===----------------------------------------------------------------------------------------===//

  void translate(nn::ArenaOp) { allocator.layOutSlots(); }

  void translate(nn::CheckOp op) {
    builder.returnUnless(lookUp(op.getCondition()), [&] {
      if (op.getRemedy())
        builder.callRuntime(STICKLE_RUNTIME(stickleOfferRemedy), {builder.text(*op.getRemedy())});
      // A message without values may be the user's own, braces and all.
      Pointer values =
          op.getValues().empty() ? builder.null() : builder.storeArray(lookUp(op.getValues()));
      return builder.callRuntime(STICKLE_RUNTIME(stickleFail),
                                 {constantI64(builder, STICKLE_ERROR_INPUT), builder.describeNode(),
                                  builder.text(op.getMessage()), values});
    });
  }

  void translate(nn::LaunchOp op) {
    SmallVector<Value> arguments = lookUp(op.getInputs());
    llvm::append_range(arguments, lookUp(op.getOutputs()));
    Value flops = op.getFlops() ? lookUp(op.getFlops()) : constantI64(builder, 0);
    builder.returnIfFailed(builder.callRuntime(
        STICKLE_RUNTIME(stickleLaunch),
        {builder.addressOfKernel(symbolOfKernel(op.getKernel())), builder.storeArray(arguments),
         lookUp(op.getItems()), lookUp(op.getScratchBytes()), lookUp(op.getCost()), flops,
         builder.text(nameStep(op))}));
  }

  void translate(nn::CallOp op) {
    if (op.getCallee().starts_with(nn::kZdnnCallPrefix) || nn::isPureCall(op))
      builder.returnIfFailed(
          builder.callRuntime(STICKLE_RUNTIME(stickleNameStep), {builder.text(nameStep(op))}));
    SmallVector<Value> arguments{builder.describeNode()};
    llvm::append_range(arguments, lookUp(op->getOperands()));
    Type status = builder.getIntegerType(8 * sizeof(nn::CallStatus));
    builder.returnIfFailed(builder.callByName(op.getCallee(), status, arguments));
  }

  //===----------------------------------------------------------------------------------------===//
  // Control flow
  //===----------------------------------------------------------------------------------------===//

  /// A block whose arguments stand for `values`.
  Block *addBlockFor(ValueRange values) {
    Block *block = builder.addBlock();
    auto receive = [&](Type type) { return block->addArgument(type, builder.getLoc()); };
    for (Value value : values) {
      auto type = dyn_cast<RankedTensorType>(value.getType());
      if (!type) {
        scalars.map(value, receive(value.getType()));
        continue;
      }
      TensorDescriptor &descriptor = tensors[value];
      descriptor.data = receive(pointerType(builder));
      while (descriptor.dynamicSizes.size() < type.getNumDynamicDims())
        descriptor.dynamicSizes.push_back(receive(builder.getIndexType()));
    }
    return block;
  }

  /// Branches with `leading` and whatever `op` forwards.
  void jump(Operation *op, Block *target, ValueRange leading = {}) {
    allocator.exchangeArenas(op);
    SmallVector<Value> arguments(leading);
    for (auto [from, to] : memory::forwardedBy(op)) {
      arguments.push_back(lookUp(from));
      llvm::append_range(arguments, tensors.lookup(from).dynamicSizes);
    }
    cf::BranchOp::create(builder, target, arguments);
  }

  /// Goes on where `condition` holds, and returns the block where it does not.
  Block *fork(Value condition) {
    Block *taken = builder.addBlock(), *otherwise = builder.addBlock();
    LLVM::CondBrOp::create(builder, condition, taken, otherwise);
    builder.setInsertionPointToEnd(taken);
    return otherwise;
  }

  /// A loop may go on for ever without a launch.
  void checkStop() {
    builder.returnIfFailed(builder.callRuntime(STICKLE_RUNTIME(stickleCheckStop), {}));
  }

  void leaveLoop(Block *exit, ValueRange results, ValueRange carried) {
    builder.setInsertionPointToEnd(exit);
    for (auto [result, last] : llvm::zip_equal(results, carried)) {
      if (isa<TensorType>(result.getType()))
        tensors[result] = tensors.lookup(last);
      else
        scalars.map(result, lookUp(last));
    }
  }

  void translate(scf::IfOp op) {
    Block *otherwise = fork(lookUp(op.getCondition())), *join = addBlockFor(op.getResults());
    translateBody(*op.thenBlock());
    jump(op.thenYield(), join);
    builder.setInsertionPointToEnd(otherwise);
    if (op.elseBlock()) {
      translateBody(*op.elseBlock());
      jump(op.elseYield(), join);
    } else {
      cf::BranchOp::create(builder, join);
    }
    builder.setInsertionPointToEnd(join);
  }

  void translate(scf::ForOp op) {
    Block *header = addBlockFor(op.getBody()->getArguments());
    jump(op, header, lookUp(op.getLowerBound()));
    builder.setInsertionPointToEnd(header);
    Value counter = lookUp(op.getInductionVar());
    auto below = op.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt;
    Block *exit = fork(arith::CmpIOp::create(builder, below, counter, lookUp(op.getUpperBound())));
    checkStop();
    translateBody(*op.getBody());
    Value next = arith::AddIOp::create(builder, counter, lookUp(op.getStep()));
    jump(op.getBody()->getTerminator(), header, next);
    leaveLoop(exit, op.getResults(), op.getRegionIterArgs());
  }

  void translate(scf::WhileOp op) {
    Block *before = addBlockFor(op.getBeforeArguments());
    jump(op, before);
    builder.setInsertionPointToEnd(before);
    translateBody(*op.getBeforeBody());
    Block *decision = addBlockFor(op.getAfterArguments());
    jump(op.getConditionOp(), decision);
    builder.setInsertionPointToEnd(decision);
    Block *exit = fork(lookUp(op.getConditionOp().getCondition()));
    checkStop();
    translateBody(*op.getAfterBody());
    jump(op.getYieldOp(), before);
    leaveLoop(exit, op.getResults(), op.getAfterArguments());
  }

  memory::MemoryPlan plan;
  EntryBuilder builder;
  IRMapping scalars;
  DenseMap<Value, TensorDescriptor> tensors;
  Allocator allocator;
  Weights &weights;
  Value weightsAddress;
  LogicalResult outcome = success();
};

} // namespace

LogicalResult buildEntry(func::FuncOp function, ModuleOp program, StringRef name,
                         Weights &weights) {
  return EntryTranslator(function, program, name, weights).run(function);
}

void wrapKernel(func::FuncOp kernel) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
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
