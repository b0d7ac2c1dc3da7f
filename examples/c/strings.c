/* Passes strings to a model that takes one list of them and gives one, and prints the result. */
#include <stdio.h>
#include <stdlib.h>
#include <stickle.h>

int main(int count, char **arguments) {
  if (count != 2) {
    fputs("usage: strings MODEL.so\n", stderr);
    return 2;
  }

  /* "chip", "" and "Türkiye", whose second letter takes two bytes. */
  char bytes[] = "chipTürkiye";
  int64_t ends[] = {4, 4, 12};
  stickle_tensor inputs[] = {{ends, sizeof ends, STICKLE_INT64, 1, {3}},
                             {bytes, 12, STICKLE_UINT8, 1, {12}}};
  stickle_tensor outputs[2] = {{0}};

  stickle_model *model = NULL;
  if (stickle_load(arguments[1], NULL, &model) || stickle_run(model, inputs, 2, outputs, 2, NULL)) {
    fprintf(stderr, "%s\n", stickle_last_error());
    return 1;
  }

  const int64_t *result_ends = outputs[0].data;
  const char *text = outputs[1].data;
  for (int64_t index = 0, start = 0; index < outputs[0].shape[0]; start = result_ends[index++])
    printf("%.*s\n", (int)(result_ends[index] - start), text + start);

  free(outputs[0].data);
  free(outputs[1].data);
  stickle_release(model);
  return 0;
}
