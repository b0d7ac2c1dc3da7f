// An nn.loops is its own kernel already, but for reaching memory through pointers.
#include "cpu/schedule/Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace stickle::cpu {

Size writeLoops(Kernel &kernel, nn::LoopsOp op) {
  for (auto [result, initial] : llvm::zip_equal(op.getResults(), op.getOutputs()))
    kernel.addOutput(result, initial);
  Values tensors = op.getInputs();
  llvm::append_range(tensors, op.getResults());
  auto tensorOf = [&](Value buffer) { return tensors[cast<BlockArgument>(buffer).getArgNumber()]; };

  ImplicitLocOpBuilder &builder = kernel.builder;
  Block *body = builder.getInsertionBlock();
  body->getOperations().splice(body->end(), op.getBody()->getOperations());
  auto addressOf = [&](auto access) {
    Value tensor = tensorOf(access.getMemRef());
    Shape indices = llvm::map_to_vector<4>(access.getIndices(), Size::symbol);
    return kernel.addressOf(tensor, nn::linearize(indices, nn::shapeOf(tensor)));
  };
  body->walk([&](Operation *access) {
    builder.setInsertionPoint(access);
    if (auto load = dyn_cast<memref::LoadOp>(access))
      load.replaceAllUsesWith(VectorContext().load(builder, addressOf(load)));
    else if (auto store = dyn_cast<memref::StoreOp>(access))
      VectorContext().store(builder, store.getValue(), addressOf(store));
    else if (auto dim = dyn_cast<memref::DimOp>(access))
      dim.replaceAllUsesWith(
          nn::sizeOf(tensorOf(dim.getSource()), *dim.getConstantIndex()).build(builder));
    else
      return;
    access->erase();
  });
  return 1;
}

} // namespace stickle::cpu
