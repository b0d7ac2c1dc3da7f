#include "evaluate/RunOnHost.h"

#include "emit/Library.h"
#include "emit/MemoryFile.h"
#include "ir/Constants.h"
#include "ir/Signature.h"
#include "runtime/include/stickle.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace stickle {
namespace {

/// Arguments are declared as bytes, so that weights are read where they lie, however misaligned.
void declareRawPorts(func::FuncOp main) {
  nn::Signature signature;
  for (Type type : main.getArgumentTypes())
    signature.inputs.push_back({"constant", "uint8", {int64_t(nn::countBytes(type))}});
  for (Type type : main.getResultTypes()) {
    auto tensor = cast<ShapedType>(type);
    std::string bits = std::to_string(8 * nn::storageBytes(tensor.getElementType()));
    signature.outputs.push_back({"constant", "uint" + bits, {tensor.getNumElements()}});
  }
  nn::setSignature(main, signature);
}

/// Each starts on a cache line of one block.
size_t countBlockBytes(TypeRange types) {
  size_t total = 0;
  for (Type type : types)
    total += llvm::alignTo(nn::countBytes(type), 64);
  return total;
}

HostOutcome loadAndRun(emit::WriteLibrary writeLibrary, const std::vector<stickle_tensor> &inputs,
                       std::vector<stickle_tensor> outputs) {
  emit::MemoryFile library;
  if (llvm::Error problem = writeLibrary(library))
    return {.problem = toString(std::move(problem))};
  llvm::Expected<std::string> path = library.publish();
  if (!path)
    return {.problem = toString(path.takeError())};

  stickle_model *loaded = nullptr;
  if (stickle_load(path->c_str(), nullptr, &loaded) != STICKLE_OK)
    return {.problem = stickle_last_error()};
  stickle_status status = stickle_run(loaded, inputs.data(), std::ssize(inputs), outputs.data(),
                                      std::ssize(outputs), nullptr);
  stickle_release(loaded);
  if (status == STICKLE_ERROR_INPUT)
    return {.failedCheck = stickle_last_error()};
  return {.problem = status == STICKLE_OK ? "" : stickle_last_error()};
}

} // namespace

LogicalResult HostOutcome::reportProblem(MLIRContext *context) const {
  if (problem.empty())
    return success();
  return emitError(UnknownLoc::get(context)) << "cannot compute the model's constants: " << problem;
}

FailureOr<HostRun> startOnHost(ModuleOp model, ArrayRef<DenseResourceElementsAttr> arguments,
                               LowerToKernels lower) {
  func::FuncOp main = nn::mainOf(model);
  declareRawPorts(main);
  // The compiler may take twice the model's weights, of which the mapped model itself is one half.
  // The rest of its 500 MB is for its own code, and for the copies that later steps make.
  constexpr size_t kSpareBytes = 128 << 20;
  llvm::Expected<std::shared_ptr<char>> memory =
      allocateResults(countBlockBytes(main.getResultTypes()),
                      countBlockBytes(main.getArgumentTypes()) + kSpareBytes);
  if (!memory)
    return HostOutcome{.problem = toString(memory.takeError())}.reportProblem(model.getContext());
  std::vector<stickle_tensor> inputs, outputs;
  for (char *next = memory->get(); Type type : main.getResultTypes()) {
    outputs.push_back({next, int64_t(nn::countBytes(type))});
    next += countBlockBytes(type);
  }
  for (DenseResourceElementsAttr argument : arguments) {
    ArrayRef<char> data = argument.getData();
    int64_t bytes = std::ssize(data);
    inputs.push_back({const_cast<char *>(data.data()), bytes, STICKLE_UINT8, 1, {bytes}});
  }

  Target host = *findTarget("native");
  if (failed(lower(model, host)))
    return failure();
  FailureOr<emit::WriteLibrary> writeLibrary = emit::startLibrary(model, host, "{}", "constants");
  if (failed(writeLibrary))
    return failure();
  HostRun run;
  for (const stickle_tensor &output : outputs)
    run.results.emplace_back(*memory, static_cast<char *>(output.data));
  // The thread keeps the memory alive, even if the results are dropped.
  run.outcome = std::async([=, keepsMemory = *memory, write = std::move(*writeLibrary)]() mutable {
    return loadAndRun(std::move(write), inputs, outputs);
  });
  return run;
}

} // namespace stickle
