// onnx-mlir's tensors. Its header calls them opaque, but its loaders make and free them with their
// own copy of its runtime, so these layouts and the use of malloc are part of the interface.
#pragma once

#include "runtime/include/OnnxMlirRuntime.h"

struct OMTensor {
  void *allocated;
  void *data;
  int64_t offset;
  int64_t *shape;
  int64_t *strides;
  int64_t rank;
  OM_DATA_TYPE type;
  int64_t owning;
};

struct OMTensorList {
  OMTensor **tensors;
  int64_t size;
  bool shallow;
};

static_assert(sizeof(OMTensor) == 64 && sizeof(OMTensorList) == 24);

namespace stickle::runtime {

/// Each gives 0 for a type that the other side lacks.
int64_t fromOnnxMlirType(OM_DATA_TYPE type);
OM_DATA_TYPE toOnnxMlirType(int64_t type);

/// "f32", as signatures spell it.
const char *nameOnnxMlirType(OM_DATA_TYPE type);

} // namespace stickle::runtime
