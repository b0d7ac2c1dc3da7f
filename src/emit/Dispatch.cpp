#include "emit/Dispatch.h"

#include "emit/EntryBuilder.h"
#include "ir/Accelerator.h"
#include "runtime/include/stickle.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::emit {

void buildDispatch(func::FuncOp chooser, ModuleOp program, StringRef name,
                   ArrayRef<std::string> variants) {
  EntryBuilder builder(program, name);
  IRMapping scalars;
  for (BlockArgument size : chooser.getArguments()) {
    auto place =
        chooser.getArgAttrOfType<DenseI64ArrayAttr>(size.getArgNumber(), nn::kInputAxisAttr);
    size_t offset = place[0] * sizeof(stickle_tensor) + offsetof(stickle_tensor, shape) +
                    place[1] * kAbiValueBytes;
    scalars.map(size,
                load(builder, size.getType(), offsetPointer(builder, builder.inputs(), offset)));
  }
  for (Operation &op : chooser.front().without_terminator())
    builder.clone(op, scalars);

  Value chosen = scalars.lookup(chooser.front().getTerminator()->getOperand(0));
  for (size_t position : llvm::seq(variants.size() - 1))
    builder.returnUnless(arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, chosen,
                                               constantI64(builder, position)),
                         [&] { return builder.callEntry(variants[position]); });
  func::ReturnOp::create(builder, builder.callEntry(variants.back()));
}

} // namespace stickle::emit
