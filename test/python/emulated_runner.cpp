// Runs a model library once: emulated_runner LIBRARY [SIMULATOR]. Each tensor, from standard input
// and to standard output, is a stickle_tensor followed by its bytes. With IN_SESSION in the
// environment, the bytes of a saved session follow the inputs and the outputs, as one more tensor.
#include "runtime/Descriptor.h"
#include "runtime/loader/SavedSession.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

using namespace stickle::loader;
using namespace stickle::runtime;

static int fail(const char *message) {
  fputs(message, stderr);
  return 1;
}

int main(int, char **arguments) {
  void *library = dlopen(arguments[1], RTLD_NOW);
  if (!library)
    return fail(dlerror());
  const auto &model = *static_cast<const Descriptor *>(dlsym(library, kDescriptorSymbol));
  int64_t inputCount = model.info->input_count, outputCount = model.info->output_count;
  bool isInSession = getenv("IN_SESSION");
  auto *inputs =
      static_cast<stickle_tensor *>(calloc(inputCount + outputCount + 2, sizeof(stickle_tensor)));
  stickle_tensor *outputs = inputs + inputCount + isInSession;
  for (stickle_tensor *input = inputs; input != outputs; ++input) {
    fread(input, sizeof *input, 1, stdin);
    input->data = malloc(input->bytes + 1);
    fread(input->data, 1, input->bytes, stdin);
  }

  const char *simulator = arguments[2];
  stickle_load_options options{sizeof options, /*threads=*/2, simulator != nullptr, simulator};
  Instance *instance = nullptr;
  char message[kMessageBytes];
  if (model.open(&options, &instance, message))
    return fail(message);
  if (isInSession) {
    auto *states = static_cast<State *>(calloc(model.state->count, sizeof(State)));
    std::span saved(static_cast<char *>(inputs[inputCount].data), inputs[inputCount].bytes);
    if (readSession(*model.state, saved, states, message) ||
        model.advance(instance, states, inputs, inputCount, outputs, outputCount, nullptr, message))
      return fail(message);
    saved = saveSession(*model.state, states);
    outputs[outputCount++] = {
        saved.data(), std::ssize(saved), STICKLE_UINT8, 1, {std::ssize(saved)}};
  } else if (model.run(instance, inputs, inputCount, outputs, outputCount, nullptr, message)) {
    return fail(message);
  }
  for (stickle_tensor *output = outputs; output != outputs + outputCount; ++output) {
    fwrite(output, sizeof *output, 1, stdout);
    fwrite(output->data, 1, output->bytes, stdout);
  }
  model.close(instance);
}
