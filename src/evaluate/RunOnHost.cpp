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

} // namespace

FailureOr<HostOutcome> runOnHost(ModuleOp model, ArrayRef<DenseResourceElementsAttr> arguments,
                                 LowerToKernels lower) {
  Location nowhere = UnknownLoc::get(model.getContext());
  auto fail = [&](StringRef reason) {
    return emitError(nowhere) << "cannot compute the model's constants: " << reason;
  };
  func::FuncOp main = nn::mainOf(model);
  declareRawPorts(main);
  // The compiler may take twice the model's weights, of which the mapped model itself is one half.
  // The rest of its 500 MB is for its own code, and for the copies that later steps make.
  constexpr size_t kSpareBytes = 128 << 20;
  llvm::Expected<std::shared_ptr<char>> memory =
      allocateResults(countBlockBytes(main.getResultTypes()),
                      countBlockBytes(main.getArgumentTypes()) + kSpareBytes);
  if (!memory)
    return fail(toString(memory.takeError()));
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
  emit::MemoryFile library;
  if (failed(lower(model, host)) ||
      failed(emit::writeLibrary(model, host, "{}", library, "constants")))
    return failure();
  llvm::Expected<std::string> path = library.publish();
  if (!path)
    return fail(toString(path.takeError()));

  stickle_model *loaded = nullptr;
  if (stickle_load(path->c_str(), nullptr, &loaded) != STICKLE_OK)
    return fail(stickle_last_error());
  stickle_status status = stickle_run(loaded, inputs.data(), std::ssize(inputs), outputs.data(),
                                      std::ssize(outputs), nullptr);
  stickle_release(loaded);
  if (status == STICKLE_ERROR_INPUT)
    return HostOutcome{.failedCheck = stickle_last_error()};
  if (status != STICKLE_OK)
    return fail(stickle_last_error());
  HostOutcome outcome;
  for (const stickle_tensor &output : outputs)
    outcome.results.emplace_back(*memory, static_cast<char *>(output.data));
  return outcome;
}

} // namespace stickle
