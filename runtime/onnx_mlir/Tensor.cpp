#include "runtime/onnx_mlir/Tensor.h"

#include "runtime/ElementTypes.h"
#include "runtime/model/Signature.h"

#include <algorithm>
#include <cstdio>

namespace stickle::runtime {
namespace {

/// The numbering is ONNX's, but for a gap where ONNX has this type.
constexpr int64_t kSkippedType = STICKLE_FLOAT8_E5M2FNUZ;

int64_t countElementBytes(OM_DATA_TYPE type) {
  const ElementType *found = findElementType(fromOnnxMlirType(type));
  return found ? found->bytes : static_cast<int64_t>(sizeof(char *)); // A string is a pointer.
}

template <typename T> T *allocateZeroed(int64_t count = 1) {
  return static_cast<T *>(calloc(std::max<int64_t>(count, 1), sizeof(T)));
}

template <typename T> void printElements(const OMTensor &tensor) {
  for (int64_t index = 0; index < omTensorGetNumElems(&tensor); ++index)
    printf(std::is_integral_v<T> ? "%s%.0f" : "%s%g", index ? ", " : "",
           static_cast<double>(static_cast<T *>(tensor.data)[index]));
}

void printData(const OMTensor &tensor) {
  switch (tensor.type) {
  case ONNX_TYPE_FLOAT:
    return printElements<float>(tensor);
  case ONNX_TYPE_DOUBLE:
    return printElements<double>(tensor);
  case ONNX_TYPE_FLOAT16:
    return printElements<_Float16>(tensor);
  case ONNX_TYPE_BOOL:
  case ONNX_TYPE_UINT8:
    return printElements<uint8_t>(tensor);
  case ONNX_TYPE_UINT16:
    return printElements<uint16_t>(tensor);
  case ONNX_TYPE_UINT32:
    return printElements<uint32_t>(tensor);
  case ONNX_TYPE_UINT64:
    return printElements<uint64_t>(tensor);
  case ONNX_TYPE_INT8:
    return printElements<int8_t>(tensor);
  case ONNX_TYPE_INT16:
    return printElements<int16_t>(tensor);
  case ONNX_TYPE_INT32:
    return printElements<int32_t>(tensor);
  case ONNX_TYPE_INT64:
    return printElements<int64_t>(tensor);
  default:
    printf("(cannot print %s)", nameOnnxMlirType(tensor.type));
  }
}

void printType(const OMTensor &tensor) {
  for (int64_t size : std::span(tensor.shape, tensor.rank))
    printf("%lldx", static_cast<long long>(size));
  printf("%s", nameOnnxMlirType(tensor.type));
}

} // namespace

int64_t fromOnnxMlirType(OM_DATA_TYPE type) {
  return type > ONNX_TYPE_INT4 ? 0 : type + (type >= kSkippedType);
}

OM_DATA_TYPE toOnnxMlirType(int64_t type) {
  if (type == kSkippedType || type > STICKLE_INT4)
    return ONNX_TYPE_UNDEFINED;
  return static_cast<OM_DATA_TYPE>(type - (type > kSkippedType));
}

const char *nameOnnxMlirType(OM_DATA_TYPE type) {
  if (const ElementType *found = findElementType(fromOnnxMlirType(type)))
    return found->mlirName;
  return type == ONNX_TYPE_STRING ? "string" : "none";
}

} // namespace stickle::runtime

using namespace stickle::runtime;

OMTensor *omTensorCreateWithOwnership(void *data, const int64_t *shape, int64_t rank,
                                      OM_DATA_TYPE type, int64_t owning) {
  auto *tensor = rank < 0 ? nullptr : allocateZeroed<OMTensor>();
  if (!tensor)
    return nullptr;
  *tensor = {data, data, 0, allocateZeroed<int64_t>(rank), allocateZeroed<int64_t>(rank),
             rank, type, 0};
  if (!tensor->shape || !tensor->strides) {
    omTensorDestroy(tensor);
    return nullptr;
  }
  tensor->owning = owning;
  omTensorSetShape(tensor, shape);
  uint64_t stride = 1;
  for (int64_t axis = rank - 1; axis >= 0; stride *= shape[axis--])
    tensor->strides[axis] = static_cast<int64_t>(stride);
  return tensor;
}

OMTensor *omTensorCreate(void *data, const int64_t *shape, int64_t rank, OM_DATA_TYPE type) {
  return omTensorCreateWithOwnership(data, shape, rank, type, false);
}

OMTensor *omTensorCreateEmpty(const int64_t *shape, int64_t rank, OM_DATA_TYPE type) {
  int64_t elements = rank < 0 ? -1 : countBytes(STICKLE_UINT8, std::span(shape, rank));
  void *data = elements < 0 ? nullptr : allocateZeroed<char>(elements * countElementBytes(type));
  OMTensor *tensor = data ? omTensorCreateWithOwnership(data, shape, rank, type, true) : nullptr;
  if (!tensor)
    free(data);
  return tensor;
}

void omTensorDestroy(OMTensor *tensor) {
  if (!tensor)
    return;
  if (tensor->owning)
    free(tensor->allocated);
  free(tensor->shape);
  free(tensor->strides);
  free(tensor);
}

void *omTensorGetDataPtr(const OMTensor *tensor) { return tensor->data; }
void *omTensorGetAllocatedPtr(const OMTensor *tensor) { return tensor->allocated; }
const int64_t *omTensorGetShape(const OMTensor *tensor) { return tensor->shape; }
const int64_t *omTensorGetStrides(const OMTensor *tensor) { return tensor->strides; }
OM_DATA_TYPE omTensorGetDataType(const OMTensor *tensor) { return tensor->type; }
int64_t omTensorGetRank(const OMTensor *tensor) { return tensor->rank; }
int64_t omTensorGetOwning(const OMTensor *tensor) { return tensor->owning; }
void omTensorSetDataType(OMTensor *tensor, OM_DATA_TYPE type) { tensor->type = type; }
void omTensorSetOwning(OMTensor *tensor, int64_t owning) { tensor->owning = owning; }

void omTensorSetShape(OMTensor *tensor, const int64_t *shape) {
  std::copy_n(shape, tensor->rank, tensor->shape);
}

void omTensorSetStrides(OMTensor *tensor, const int64_t *strides) {
  std::copy_n(strides, tensor->rank, tensor->strides);
}

void omTensorSetStridesWithPyArrayStrides(OMTensor *tensor, const int64_t *byte_strides) {
  for (int64_t axis = 0; axis < tensor->rank; ++axis)
    tensor->strides[axis] = byte_strides[axis] / countElementBytes(tensor->type);
}

int64_t omTensorGetNumElems(const OMTensor *tensor) {
  return countBytes(STICKLE_UINT8, std::span(tensor->shape, tensor->rank));
}

int64_t omTensorGetBufferSize(const OMTensor *tensor) {
  return omTensorGetNumElems(tensor) * countElementBytes(tensor->type);
}

void omTensorPrint(const char *message, const OMTensor *tensor) {
  for (; *message; ++message) {
    char code = message[0] == '%' && message[1] ? *++message : '\0';
    if (code == 'e')
      break;
    if (code == 'd')
      printData(*tensor);
    else if (code == 't' || code == 's')
      printType(*tensor);
    else if (code != 'i')
      putchar(*message);
  }
}

OMTensorList *omTensorListCreate(OMTensor **tensors, int64_t count) {
  // IBM's Triton backend declares the count as int, which leaves its upper half undefined.
  int64_t size = static_cast<int32_t>(count);
  auto *list = size < 0 ? nullptr : allocateZeroed<OMTensorList>();
  if (!list)
    return nullptr;
  *list = {allocateZeroed<OMTensor *>(size), size, false};
  if (!list->tensors) {
    free(list);
    return nullptr;
  }
  if (tensors)
    std::copy_n(tensors, size, list->tensors);
  return list;
}

void omTensorListDestroy(OMTensorList *list) {
  for (int64_t index = 0; index < omTensorListGetSize(list) && !list->shallow; ++index)
    omTensorDestroy(list->tensors[index]);
  omTensorListDestroyShallow(list);
}

void omTensorListDestroyShallow(OMTensorList *list) {
  free(static_cast<void *>(omTensorListGetOmtArray(list)));
  free(list);
}

OMTensor **omTensorListGetOmtArray(const OMTensorList *list) {
  return list ? list->tensors : nullptr;
}
int64_t omTensorListGetSize(const OMTensorList *list) { return list ? list->size : 0; }

OMTensor *omTensorListGetOmtByIndex(const OMTensorList *list, int64_t index) {
  return index >= 0 && index < omTensorListGetSize(list) ? list->tensors[index] : nullptr;
}
