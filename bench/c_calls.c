/* Prints the nanoseconds of one stickle_run on the caller's buffers, for java_calls.py.
   Usage: c_calls LIBRARY CALLS. It times a block of calls for each byte on its standard input.
   Every tensor is float32 and has a fixed shape. */
#include <stdio.h>
#include <stdlib.h>
#include <stickle.h>
#include <time.h>

static stickle_tensor *allocate(const stickle_tensor_info *infos, int64_t count) {
  stickle_tensor *tensors = calloc(count, sizeof *tensors);
  for (int64_t index = 0; index < count; ++index) {
    stickle_tensor *tensor = tensors + index;
    *tensor = (stickle_tensor){NULL, sizeof(float), STICKLE_FLOAT32, infos[index].rank};
    for (int64_t axis = 0; axis < tensor->rank; ++axis)
      tensor->bytes *= tensor->shape[axis] = infos[index].shape[axis];
    tensor->data = calloc(1, tensor->bytes);
  }
  return tensors;
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

int main(int argc, char **argv) {
  stickle_load_options options = {.size = sizeof options, .threads = 1};
  stickle_model *model = NULL;
  if (argc != 3 || stickle_load(argv[1], &options, &model) != STICKLE_OK)
    return 1;
  const stickle_model_info *info = stickle_describe(model);
  stickle_tensor *inputs = allocate(info->inputs, info->input_count);
  stickle_tensor *outputs = allocate(info->outputs, info->output_count);
  long calls = strtol(argv[2], NULL, 10);
  while (getchar() != EOF) {
    double start = now_ns();
    for (long call = 0; call < calls; ++call)
      if (stickle_run(model, inputs, info->input_count, outputs, info->output_count, NULL))
        return 1;
    printf("%f\n", (now_ns() - start) / calls);
    fflush(stdout);
  }
  return 0;
}
