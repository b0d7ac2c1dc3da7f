// Calls of any model, made up from its description. Every buffer borders on a page that faults.
#pragma once

#include "ScaleModel.h"
#include "runtime/ElementTypes.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <span>
#include <sys/mman.h>

/// The hand-written model, unless STICKLE_TEST_LIBRARY names a compiled one. That must accept any
/// size in its dynamic dimensions, and integers that are 0 or 1.
inline const char *libraryUnderTest() {
  const char *path = getenv("STICKLE_TEST_LIBRARY");
  return path ? path : kScaleLibrary;
}

class Workload {
public:
  /// Gives each dynamic dimension `size`. What one thread computes is what all must.
  explicit Workload(int64_t size) : guardsEnd(size % 2) {
    Model model = loadModel(1, libraryUnderTest());
    const stickle_model_info &info = *stickle_describe(model.get());
    for (int64_t index = 0; index < info.input_count; ++index)
      inputs.push_back(makeInput(info.inputs[index], size));
    std::vector<stickle_tensor> outputs(info.output_count);
    EXPECT_EQ(run(model, outputs), STICKLE_OK) << stickle_last_error();
    for (const stickle_tensor &output : outputs) {
      expected.emplace_back(static_cast<char *>(output.data), output.bytes);
      free(output.data);
    }
  }

  /// The status, or -1 for a wrong result. It allocates nothing itself.
  int attempt(const Model &model) const {
    stickle_tensor storage[kMaxOutputs]{};
    std::span outputs(storage, expected.size());
    int status = run(model, outputs);
    if (status == STICKLE_OK && !areExpected(outputs))
      status = -1;
    for (const stickle_tensor &output : outputs)
      free(output.data);
    return status;
  }

  bool runsCorrectly(const Model &model) const { return attempt(model) == STICKLE_OK; }

  bool runsCorrectlyIntoGuardedBuffers(const Model &model) {
    std::vector<stickle_tensor> outputs;
    outputs.reserve(expected.size());
    for (const std::string &bytes : expected)
      outputs.push_back({allocateGuarded(bytes.size()), std::ssize(bytes)});
    return run(model, outputs) == STICKLE_OK && areExpected(outputs);
  }

private:
  static constexpr size_t kMaxOutputs = 16;

  stickle_status run(const Model &model, std::span<stickle_tensor> outputs) const {
    return stickle_run(model.get(), inputs.data(), std::ssize(inputs), outputs.data(),
                       std::ssize(outputs), nullptr);
  }

  bool areExpected(std::span<const stickle_tensor> outputs) const {
    return std::ranges::equal(outputs, expected, {}, [](const stickle_tensor &output) {
      return std::string_view(static_cast<char *>(output.data), output.bytes);
    });
  }

  stickle_tensor makeInput(const stickle_tensor_info &info, int64_t size) {
    int64_t width = stickle::findElementType(info.type)->bytes;
    stickle_tensor input{nullptr, width, info.type, info.rank};
    for (int64_t axis = 0; axis < info.rank; ++axis) {
      input.shape[axis] = info.shape[axis] == STICKLE_DYNAMIC ? size : info.shape[axis];
      input.bytes *= input.shape[axis];
    }
    char *data = allocateGuarded(input.bytes);
    std::minstd_rand random(size + inputs.size());
    for (int64_t offset = 0; offset < input.bytes; offset += width) {
      float real = std::uniform_real_distribution<float>(-1, 1)(random);
      if (info.type == STICKLE_FLOAT32)
        memcpy(data + offset, &real, sizeof real);
      else
        data[offset] = real > 0 ? 1 : 0;
    }
    input.data = data;
    return input;
  }

  char *allocateGuarded(size_t bytes) {
    size_t page = getpagesize(), inner = (bytes + page - 1) / page * page, all = inner + 2 * page;
    void *pages = mmap(nullptr, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mappings.emplace_back(pages, [all](void *start) { munmap(start, all); });
    char *first = static_cast<char *>(pages) + page;
    EXPECT_EQ(mprotect(first, inner, PROT_READ | PROT_WRITE), 0);
    return guardsEnd ? first + inner - bytes : first;
  }

  /// Otherwise it is each buffer's start that borders on the guard.
  bool guardsEnd;
  std::vector<std::shared_ptr<void>> mappings;
  std::vector<stickle_tensor> inputs;
  std::vector<std::string> expected;
};
