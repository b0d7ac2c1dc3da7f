/* Runs the digits model on one image through the C API. docs/c-api.md builds it. */
#include <stdio.h>
#include <stickle.h>

/* A handwritten 1, with 8 x 8 pixels. */
#define ROW 0, 0, 0, 0.9f, 1, 0.2f, 0, 0
static float pixels[64] = {ROW, ROW, ROW, ROW, ROW, ROW, ROW, ROW};

int main(int argc, char **argv) {
  float probabilities[10];
  stickle_tensor input = {pixels, sizeof pixels, STICKLE_FLOAT32, 2, {1, 64}};
  stickle_tensor output = {.data = probabilities, .bytes = sizeof probabilities};
  stickle_load_options options = {.size = sizeof options, .threads = 1};

  stickle_model *model = NULL;
  stickle_status status = stickle_load(argc > 1 ? argv[1] : "digits.so", &options, &model);
  if (status == STICKLE_OK)
    status = stickle_run(model, &input, 1, &output, 1, NULL);
  stickle_release(model);
  if (status != STICKLE_OK) {
    fprintf(stderr, "error: %s\n", stickle_last_error());
    return 1;
  }

  for (int digit = 0; digit < 10; ++digit)
    printf("%d %.6f\n", digit, probabilities[digit]);
  return 0;
}
