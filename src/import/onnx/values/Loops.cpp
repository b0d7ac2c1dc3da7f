#include "import/onnx/values/Loops.h"

#include "dialect/nn/Ops.h"
#include "import/onnx/values/Iteration.h"
#include "ir/LoopMarks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::onnx {
namespace {

SmallVector<Value> buildIndices(ArrayRef<Scalar> indices) {
  return llvm::map_to_vector(indices, [](const Scalar &i) { return i.size().build(builder()); });
}

/// Makes each tensor that the body reads an input, and each such read a load.
void passInputs(nn::LoopsOp op) {
  Block &body = op.getRegion().front();
  IRRewriter rewriter(op.getContext());
  DenseMap<Value, Value> buffers;
  op.walk([&](tensor::ExtractOp read) {
    Value &buffer = buffers[read.getTensor()];
    if (!buffer) {
      RankedTensorType tensor = read.getTensor().getType();
      auto type = MemRefType::get(tensor.getShape(), tensor.getElementType());
      buffer = body.insertArgument(op.getInputs().size(), type, op.getLoc());
      op.getInputsMutable().append(read.getTensor());
    }
    rewriter.setInsertionPoint(read);
    rewriter.replaceOpWithNewOp<memref::LoadOp>(read, buffer, read.getIndices());
  });
}

void forEachMarked(StringRef mark, const Size &count, function_ref<void(const Scalar &)> body) {
  forEach(count, [&](const Scalar &index) {
    if (count != 1)
      builder().getBlock()->getParentOp()->setAttr(mark, builder().getUnitAttr());
    body(index);
  });
}

} // namespace

Scalar Buffer::at(ArrayRef<Scalar> indices) const {
  return {memref::LoadOp::create(builder(), memref, buildIndices(indices)).getResult(), dtype};
}

void Buffer::set(ArrayRef<Scalar> indices, const Scalar &number) const {
  Value stored = number.to(dtype).value();
  memref::StoreOp::create(builder(), stored, memref, buildIndices(indices));
}

Tensors sequentially(ArrayRef<Tensor> destinations, function_ref<void(Buffers &)> body) {
  auto outputs = llvm::map_to_vector(destinations, std::mem_fn(&Tensor::value));
  auto buildBody = [&](ImplicitLocOpBuilder &inner, ValueRange memrefs) {
    BuilderScope scope(inner);
    SmallVector<Buffer> buffers;
    for (auto [memref, tensor] : llvm::zip_equal(memrefs, destinations))
      buffers.emplace_back(memref, tensor.dtype());
    body(buffers);
  };
  auto op = nn::loops(builder(), {}, outputs, buildBody).front().getDefiningOp<nn::LoopsOp>();
  hoistSizes(op);
  passInputs(op);
  Tensors results;
  for (auto [result, tensor] : llvm::zip_equal(op.getResults(), destinations))
    results.emplace_back(result, tensor.dtype(), tensor.shape());
  return results;
}

Tensor update(const Tensor &destination, function_ref<void(const Buffer &)> body) {
  return sequentially(destination, [&](Buffers &buffers) { body(buffers[0]); })[0];
}

Scalars accumulate(const Size &count, const Scalars &initial,
                   function_ref<Scalars(const Scalar &, const Scalars &)> body) {
  auto retype = [&](ValueRange values) {
    Scalars numbers;
    for (auto [value, first] : llvm::zip_equal(values, initial))
      numbers.emplace_back(value, first.dtype());
    return numbers;
  };
  SmallVector<Value> bounds = buildIndices({0, count, 1});
  auto op = scf::ForOp::create(builder(), bounds[0], bounds[1], bounds[2],
                               llvm::map_to_vector(initial, std::mem_fn(&Scalar::value)),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(op.getBody());
  Scalars next =
      body(Scalar::dimension(Size::symbol(op.getInductionVar())), retype(op.getRegionIterArgs()));
  SmallVector<Value> yielded;
  for (auto [number, first] : llvm::zip_equal(next, initial))
    yielded.push_back(number.to(first.dtype()).value());
  scf::YieldOp::create(builder(), yielded);
  return retype(op.getResults());
}

void forEach(const Size &count, function_ref<void(const Scalar &)> body) {
  if (count == 1)
    return body(0);
  accumulate(count, {}, [&](const Scalar &index, const Scalars &) {
    body(index);
    return Scalars();
  });
}

void forEachIndex(ArrayRef<Size> shape, function_ref<void(Scalars)> body) {
  if (shape.empty())
    return body({});
  forEachIndex(shape.drop_back(), [&](Scalars indices) {
    forEach(shape.back(), [&](const Scalar &index) {
      indices.push_back(index);
      body(indices);
    });
  });
}

void forEachOnThreads(ArrayRef<Size> shape, function_ref<void(Scalars)> body) {
  forEachMarked(nn::kThreadsAttr, nn::product(shape), [&](const Scalar &item) {
    Scalars indices;
    for (const Size &index : nn::delinearize(item.size(), shape))
      indices.push_back(Scalar::dimension(nn::materialize(builder(), index)));
    body(indices);
  });
}

void forEachInLanes(const Size &count, function_ref<void(const Scalar &)> body) {
  forEachMarked(nn::kLanesAttr, count, body);
}

void when(const Scalar &condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(builder(), condition.value(), /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(op.thenBlock());
  body();
}

} // namespace stickle::onnx
