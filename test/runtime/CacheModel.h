// A hand-written model with state, behind the C API. It appends its input to a cache, overwrites
// the first elements of a second state, and replaces a third by its input. It gives all three.
#pragma once

#include "runtime/loader/Model.h"
#include "runtime/model/Entries.h"
#include "runtime/model/Instance.h"

#include <span>
#include <vector>

namespace stickle::runtime {

extern "C" const Descriptor stickleDescriptor;

class CacheModel {
public:
  static constexpr int64_t kRingLength = 100;

  CacheModel() {
    descriptor.state = &kProgram.state;
    model.descriptor = &descriptor;
    model.instance = &instance;
  }

  /// `output` has room for the results. It allocates nothing itself.
  static stickle_status run(stickle_session *session, std::span<int64_t> numbers,
                            std::span<int64_t> &output) {
    stickle_tensor input{
        numbers.data(), int64_t(numbers.size_bytes()), STICKLE_INT64, 1, {std::ssize(numbers)}};
    stickle_tensor result{output.data(), int64_t(output.size_bytes())};
    stickle_status status = stickle_session_run(session, &input, 1, &result, 1, nullptr);
    if (status == STICKLE_OK)
      output = output.first(result.shape[0]);
    return status;
  }

  stickle_model model{{nullptr, nullptr}};

private:
  static int64_t entry(Call *call, const stickle_tensor *inputs) {
    const stickle_tensor &x = inputs[0], &last = inputs[3];
    int64_t count = x.shape[0], past = inputs[1].shape[0], zero = 0;
    int64_t all = past + kRingLength + last.shape[0];
    // As a fused kernel may, it reads the old entries after the new ones are written.
    const auto *earlier = static_cast<const int64_t *>(stickleStateBuffer(call, 0)->data);
    void *y = nullptr, *next = nullptr;
    int64_t status =
        stickleWriteState(call, "", 0, 0, past + count, count, x.data, 1, &past, 0, &past);
    if (!status)
      status = stickleWriteState(call, "", 1, 0, kRingLength, count, x.data, 1, &zero, 0, &zero);
    if (!status)
      status = stickleOutput(call, 1, x.shape, &next);
    if (!status)
      status = stickleOutput(call, 0, &all, &y);
    if (status)
      return status;
    std::memcpy(next, x.data, x.bytes);
    int64_t *end = std::copy_n(earlier, past, static_cast<int64_t *>(y));
    end = std::copy_n(static_cast<const int64_t *>(stickleStateBuffer(call, 1)->data), kRingLength,
                      end);
    std::copy_n(static_cast<const int64_t *>(last.data), last.shape[0], end);
    return STICKLE_OK;
  }

  static constexpr int64_t kDynamic = STICKLE_DYNAMIC;
  static constexpr const char *kNoName = nullptr;
  static constexpr stickle_tensor_info kList = {"list", STICKLE_INT64, 1, &kDynamic, &kNoName};
  static constexpr stickle_tensor_info kStates[] = {
      kList, {"ring", STICKLE_INT64, 1, &kRingLength, &kNoName}, kList};
  static constexpr StateRule::StartSize kEmpty = {-1, 0}, kRing = {-1, kRingLength};
  static constexpr StateRule kRules[] = {{-1, &kEmpty}, {-1, &kRing}, {1, &kEmpty}};
  static constexpr char kIdentity[kStateIdentityBytes] = "cache";
  static constexpr Program kProgram = {.info = {1, &kList, 1, &kList, "{}"},
                                       .entry = entry,
                                       .state = {3, kStates, kIdentity},
                                       .stateRules = kRules};

  Descriptor descriptor = stickleDescriptor;
  Instance instance{kProgram, 1};
};

} // namespace stickle::runtime
