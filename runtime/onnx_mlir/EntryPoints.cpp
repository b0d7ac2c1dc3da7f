// onnx-mlir's entry points, on top of Instance. That interface has no load and no release, so what
// they need is made on first use and freed with the library.
#include "runtime/model/Instance.h"
#include "runtime/model/Message.h"
#include "runtime/onnx_mlir/Tensor.h"

#include <cerrno>
#include <utility>

namespace stickle::runtime {
namespace {

constexpr char kEntryPoint[] = "run_main_graph";
constexpr const char *kEntryPoints[] = {kEntryPoint, stickleTaggedEntryPoint, nullptr};

std::atomic<Instance *> sharedInstance;
std::atomic<char *> inputSignature, outputSignature;
std::atomic<int64_t> runningCalls;
std::atomic<bool> hasWarned;

/// Stores `fresh` unless another thread was quicker, and returns what is stored.
template <typename T> T *publish(std::atomic<T *> &shared, T *fresh) {
  T *winner = nullptr;
  if (shared.compare_exchange_strong(winner, fresh))
    return fresh;
  destroy(fresh);
  return winner;
}

[[gnu::destructor]] void releaseShared() {
  // A process may exit while its other threads are still inside the model.
  Instance *instance = sharedInstance.exchange(nullptr);
  if (runningCalls > 0)
    return;
  destroy(instance);
  free(inputSignature.exchange(nullptr));
  free(outputSignature.exchange(nullptr));
}

/// Some clients search signatures for brackets, so those are escaped as well.
void printJsonText(FILE *stream, const char *text) {
  for (; *text; ++text) {
    bool special = static_cast<unsigned char>(*text) < ' ' || strchr("\"\\{}[]", *text);
    fprintf(stream, special ? "\\u%04x" : "%c", *text);
  }
}

/// With onnx-mlir's own spacing.
char *formatSignature(const stickle_tensor_info *tensors, int64_t count) {
  char *text = nullptr;
  size_t length = 0;
  FILE *stream = open_memstream(&text, &length);
  if (!stream)
    return nullptr;
  fputs("[", stream);
  for (const stickle_tensor_info &info : std::span(tensors, count)) {
    fprintf(stream, R"(%s    { "type" : "%s" , "dims" : [)", &info == tensors ? "" : " ,",
            nameOnnxMlirType(toOnnxMlirType(info.type)));
    for (int64_t axis = 0; axis < info.rank; ++axis)
      fprintf(stream, "%s%lld", axis ? " , " : "", static_cast<long long>(info.shape[axis]));
    fputs(R"(] , "name" : ")", stream);
    printJsonText(stream, info.name);
    fputs("\" }\n", stream);
  }
  fputs("\n]", stream);
  fclose(stream);
  return text;
}

const char *findSignature(const char *entryPoint, std::atomic<char *> &signature,
                          const stickle_tensor_info *tensors, int64_t count) {
  if (!entryPoint ||
      (strcmp(entryPoint, kEntryPoint) != 0 && strcmp(entryPoint, stickleTaggedEntryPoint) != 0))
    return nullptr;
  char *known = signature;
  return known ? known : publish(signature, formatSignature(tensors, count));
}

bool isDense(const OMTensor &tensor) {
  if (omTensorGetNumElems(&tensor) <= 0)
    return true;
  for (int64_t axis = tensor.rank - 1, stride = 1; axis >= 0; stride *= tensor.shape[axis--])
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride)
      return false;
  return true;
}

stickle_status viewInputs(const OMTensorList *list, stickle_tensor *views, char *message) {
  for (int64_t index = 0; index < omTensorListGetSize(list); ++index) {
    const OMTensor *tensor = list->tensors[index];
    if (!tensor || !isDense(*tensor)) {
      Message(message) << "input " << index
                       << (tensor ? " is not dense and row-major" : " is null");
      return STICKLE_ERROR_INPUT;
    }
    views[index] = {tensor->data, omTensorGetBufferSize(tensor), fromOnnxMlirType(tensor->type),
                    tensor->rank};
    std::copy_n(tensor->shape, std::min<int64_t>(tensor->rank, STICKLE_MAX_RANK),
                views[index].shape);
  }
  return STICKLE_OK;
}

/// Takes over the buffers, and frees them if there is no memory to wrap them.
OMTensorList *adoptOutputs(std::span<const stickle_tensor> outputs) {
  OMTensorList *list = omTensorListCreate(nullptr, std::ssize(outputs));
  for (size_t index = 0; index < outputs.size(); ++index) {
    const stickle_tensor &output = outputs[index];
    if (list)
      list->tensors[index] = omTensorCreateWithOwnership(output.data, output.shape, output.rank,
                                                         toOnnxMlirType(output.type), true);
    if (!list || !list->tensors[index]) {
      free(output.data);
      omTensorListDestroy(std::exchange(list, nullptr));
    }
  }
  return list;
}

/// This interface has no other way to tell that every call now runs on the CPU. A call that falls
/// back for its own values says nothing.
void warnOfLastingFallback(const Instance &instance, char *reason) {
  if (hasWarned)
    return;
  bool lasts = instance.confirmAccelerator(reason) != STICKLE_OK ||
               strstr(reason, "ZDNN_UNAVAILABLE_FUNCTION");
  if (lasts && !hasWarned.exchange(true))
    dprintf(STDERR_FILENO, "warning: the model runs on the CPU alone: %s\n", reason);
}

stickle_status run(const OMTensorList *list, OMTensorList *&results, char *message) {
  Instance *instance = sharedInstance;
  if (!instance) {
    if (stickle_status status = Instance::open(stickleProgram, {.threads = 1}, instance, message))
      return status;
    instance = publish(sharedInstance, instance);
  }

  int64_t inputCount = omTensorListGetSize(list), outputCount = stickleProgram.info.output_count;
  HeapArray<stickle_tensor> tensors;
  if (!tensors.growTo(inputCount + outputCount))
    return failForMemory(message);
  stickle_tensor *inputs = tensors.begin(), *outputs = inputs + inputCount;
  if (stickle_status status = viewInputs(list, inputs, message))
    return status;
  stickle_run_details details{.size = sizeof details};
  if (stickle_status status =
          instance->run(inputs, inputCount, outputs, outputCount, &details, message))
    return status;
  if (details.fell_back)
    warnOfLastingFallback(*instance, message);
  results = adoptOutputs(std::span(outputs, outputCount));
  return results ? STICKLE_OK : failForMemory(message);
}

int toErrno(stickle_status status) {
  switch (status) {
  case STICKLE_ERROR_MACHINE:
    return EPERM;
  case STICKLE_ERROR_MEMORY:
    return ENOMEM;
  case STICKLE_ERROR_RANGE:
    return ERANGE;
  case STICKLE_ERROR_ACCELERATOR:
    return EIO;
  default:
    return EINVAL;
  }
}

} // namespace
} // namespace stickle::runtime

using namespace stickle::runtime;

OMTensorList *run_main_graph(OMTensorList *inputs) {
  char message[kMessageBytes];
  OMTensorList *outputs = nullptr;
  ++runningCalls;
  stickle_status status = run(inputs, outputs, message);
  --runningCalls;
  if (status != STICKLE_OK) {
    dprintf(STDERR_FILENO, "error: %s\n", message);
    errno = toErrno(status);
  }
  return outputs;
}

const char *const *omQueryEntryPoints(int64_t *count) {
  if (count)
    *count = std::ssize(kEntryPoints) - 1;
  return kEntryPoints;
}

const char *omInputSignature(const char *entry_point) {
  const stickle_model_info &info = stickleProgram.info;
  return findSignature(entry_point, inputSignature, info.inputs, info.input_count);
}

const char *omOutputSignature(const char *entry_point) {
  const stickle_model_info &info = stickleProgram.info;
  return findSignature(entry_point, outputSignature, info.outputs, info.output_count);
}

const char *omCompilationInfo() { return stickleProgram.info.json; }

// Each step is printed as soon as it ends.
void omInstrumentPrint() {}
