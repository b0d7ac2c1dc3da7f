// A temporary block, for ops that are built speculatively and may be thrown away.
#pragma once

#include "import/onnx/values/DType.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::onnx {

/// Sends the builder into a block of its own. Whatever is still there when this object ends is
/// dropped.
class ScratchBlock {
public:
  ScratchBlock() : holder(scf::ExecuteRegionOp::create(builder(), TypeRange())) {
    builder().createBlock(&holder.getRegion());
  }
  ScratchBlock(const ScratchBlock &) = delete;
  ~ScratchBlock() {
    builder().setInsertionPoint(holder->getBlock(), std::next(holder->getIterator()));
    holder.erase();
  }

  Region &region() { return holder.getRegion(); }
  Block &block() { return region().front(); }
  void buildInside() { builder().setInsertionPointToEnd(&block()); }
  /// Sends the builder to where this block was made.
  void buildOutside() { builder().setInsertionPoint(holder); }
  /// Puts the ops where this block was made.
  void keep() {
    holder->getBlock()->getOperations().splice(holder->getIterator(), block().getOperations());
  }
  /// Makes the ops the body of `other`, whose arguments stand for this block's.
  void moveTo(Block &other) {
    for (auto [own, replacement] : llvm::zip_equal(block().getArguments(), other.getArguments()))
      own.replaceAllUsesWith(replacement);
    other.getOperations().splice(other.end(), block().getOperations());
  }

private:
  scf::ExecuteRegionOp holder;
};

} // namespace stickle::onnx
