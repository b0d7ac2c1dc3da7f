/* The C interface of libraries made by onnx-mlir and IBM zDLC, which every library made by Stickle
   exports as well. A client links with the model's library itself, or opens it with dlopen.
   New code is better served by stickle.h. */
#ifndef STICKLE_ONNX_MLIR_RUNTIME_H
#define STICKLE_ONNX_MLIR_RUNTIME_H

#include <stdbool.h>
#include <stdint.h>
/* onnx-mlir's header brings these, and its clients rely on that. */
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum OM_DATA_TYPE {
  ONNX_TYPE_UNDEFINED,
  ONNX_TYPE_FLOAT,
  ONNX_TYPE_UINT8,
  ONNX_TYPE_INT8,
  ONNX_TYPE_UINT16,
  ONNX_TYPE_INT16,
  ONNX_TYPE_INT32,
  ONNX_TYPE_INT64,
  ONNX_TYPE_STRING,
  ONNX_TYPE_BOOL,
  ONNX_TYPE_FLOAT16,
  ONNX_TYPE_DOUBLE,
  ONNX_TYPE_UINT32,
  ONNX_TYPE_UINT64,
  ONNX_TYPE_COMPLEX64,
  ONNX_TYPE_COMPLEX128,
  ONNX_TYPE_BFLOAT16,
  ONNX_TYPE_FLOAT8E4M3FN,
  ONNX_TYPE_FLOAT8E4M3FNUZ,
  ONNX_TYPE_FLOAT8E5M2,
  ONNX_TYPE_UINT4,
  ONNX_TYPE_INT4
} OM_DATA_TYPE;

typedef struct OMTensor OMTensor;
typedef struct OMTensorList OMTensorList;

/** Runs the model on the calling thread. The caller keeps its inputs, which must be dense, and
    destroys the result. A failure prints a message to stderr, returns NULL and sets errno: EINVAL
    for bad inputs, EPERM for a missing CPU feature or accelerator, ENOMEM, ERANGE for an overflow
   on the accelerator, or EIO for another of its errors. */
OMTensorList *run_main_graph(OMTensorList *inputs);

/** The results of these four belong to the library. `count` may be NULL. */
const char *const *omQueryEntryPoints(int64_t *count);
const char *omInputSignature(const char *entry_point);
const char *omOutputSignature(const char *entry_point);
const char *omCompilationInfo(void);

/** There is never instrumentation to print: `stickle bench --profile` takes its place. */
void omInstrumentPrint(void);

/** Each copies `shape`, and returns NULL on failure. A tensor that owns its data free()s it. */
OMTensor *omTensorCreate(void *data, const int64_t *shape, int64_t rank, OM_DATA_TYPE type);
OMTensor *omTensorCreateWithOwnership(void *data, const int64_t *shape, int64_t rank,
                                      OM_DATA_TYPE type, int64_t owning);
OMTensor *omTensorCreateEmpty(const int64_t *shape, int64_t rank, OM_DATA_TYPE type);
void omTensorDestroy(OMTensor *tensor);

void *omTensorGetDataPtr(const OMTensor *tensor);
void *omTensorGetAllocatedPtr(const OMTensor *tensor);
const int64_t *omTensorGetShape(const OMTensor *tensor);
void omTensorSetShape(OMTensor *tensor, const int64_t *shape);
/** Strides count elements, except NumPy's, which count bytes. */
const int64_t *omTensorGetStrides(const OMTensor *tensor);
void omTensorSetStrides(OMTensor *tensor, const int64_t *strides);
void omTensorSetStridesWithPyArrayStrides(OMTensor *tensor, const int64_t *byte_strides);
OM_DATA_TYPE omTensorGetDataType(const OMTensor *tensor);
void omTensorSetDataType(OMTensor *tensor, OM_DATA_TYPE type);
int64_t omTensorGetRank(const OMTensor *tensor);
int64_t omTensorGetNumElems(const OMTensor *tensor);
int64_t omTensorGetBufferSize(const OMTensor *tensor);
int64_t omTensorGetOwning(const OMTensor *tensor);
void omTensorSetOwning(OMTensor *tensor, int64_t owning);

/** Prints `message` to stdout, with the tensor's type for %t or %s and its data for %d. */
void omTensorPrint(const char *message, const OMTensor *tensor);

/** Copies the array of pointers. The other list functions accept NULL. */
OMTensorList *omTensorListCreate(OMTensor **tensors, int64_t count);
/** Destroys the tensors too, which the shallow form leaves alive. */
void omTensorListDestroy(OMTensorList *list);
void omTensorListDestroyShallow(OMTensorList *list);
OMTensor **omTensorListGetOmtArray(const OMTensorList *list);
int64_t omTensorListGetSize(const OMTensorList *list);
/** NULL for an index out of range. */
OMTensor *omTensorListGetOmtByIndex(const OMTensorList *list, int64_t index);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
