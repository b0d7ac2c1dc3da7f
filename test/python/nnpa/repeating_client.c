/* Calls a model of one [2, 3] input three times through onnx-mlir's interface, from another
 * directory than the one that it was loaded in. The last call is out of the accelerator's range. */
#include <OnnxMlirRuntime.h>
#include <unistd.h>

int main(void) {
  float x[] = {1, 2, 3, -4, 5, 6};
  int64_t shape[] = {2, 3};
  OMTensor *tensor = omTensorCreate(x, shape, 2, ONNX_TYPE_FLOAT);
  OMTensorList *inputs = omTensorListCreate(&tensor, 1);
  if (chdir("/") != 0)
    return 2;
  for (int call = 0; call < 3; ++call) {
    x[0] = call < 2 ? 1 : 1e12F;
    OMTensorList *outputs = run_main_graph(inputs);
    if (!outputs)
      return 1;
    omTensorListDestroy(outputs);
  }
  omTensorListDestroy(inputs);
  return 0;
}
