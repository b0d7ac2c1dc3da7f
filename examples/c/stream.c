/* stream MODEL.so FILE: feeds numbers from standard input to a model with state, one in each call.
   It goes on from the session in FILE, if there is one, and saves the session there at the end. */
#include <stickle.h>

#include <stdio.h>
#include <stdlib.h>

static void check(stickle_status status) {
  if (status != STICKLE_OK) {
    fprintf(stderr, "%s\n", stickle_last_error());
    exit(1);
  }
}

static void restore(stickle_session *session, const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return;
  fseek(file, 0, SEEK_END);
  long bytes = ftell(file);
  fseek(file, 0, SEEK_SET);
  void *saved = malloc(bytes);
  check(stickle_session_restore(session, saved, saved ? fread(saved, 1, bytes, file) : 0));
  free(saved);
  fclose(file);
}

static void save(const stickle_session *session, const char *path) {
  void *saved;
  int64_t bytes;
  check(stickle_session_save(session, &saved, &bytes));
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(saved, bytes, 1, file) != 1 || fclose(file) != 0) {
    perror(path);
    exit(1);
  }
  free(saved);
}

int main(int count, char **arguments) {
  if (count != 3) {
    fputs("usage: stream MODEL.so FILE\n", stderr);
    return 2;
  }
  stickle_model *model;
  stickle_session *session;
  check(stickle_load(arguments[1], NULL, &model));
  check(stickle_session_create(model, &session));
  restore(session, arguments[2]);

  for (char word[64]; scanf("%63s", word) == 1;) {
    float x = strtof(word, NULL), y;
    stickle_tensor input = {&x, sizeof x, STICKLE_FLOAT32, 1, {1}}, output = {&y, sizeof y};
    check(stickle_session_run(session, &input, 1, &output, 1, NULL));
    printf("%g\n", y);
  }

  save(session, arguments[2]);
  stickle_session_release(session);
  stickle_release(model);
}
