// Strings and sequences on their way in and out. Nothing in an input is trusted.
#include "runtime/Utf8.h"
#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/model/Signature.h"
#include "runtime/text/Calls.h"

namespace stickle::runtime {
namespace {

template <typename... Parts> int32_t refuseInput(Call *call, int64_t input, Parts... reason) {
  Message message(call->message);
  message << "input '" << Name{call->instance.program.info.inputs[input].name} << "' ";
  (message << ... << reason);
  return STICKLE_ERROR_INPUT;
}

bool fits(std::span<const int64_t> shape, const int64_t *declared) {
  return std::equal(shape.begin(), shape.end(), declared, [](int64_t size, int64_t wanted) {
    return wanted == STICKLE_DYNAMIC || size == wanted;
  });
}

} // namespace

int32_t stickleUseConstantStrings(Call *call, const char *, int64_t count, const int64_t *offsets,
                                  const char *bytes) {
  call->workspace.strings.useConstants(std::span(offsets, count + 1), bytes);
  return STICKLE_OK;
}

int32_t stickleReadStrings(Call *call, const char *, int64_t input, int64_t count,
                           int64_t *strings) {
  const auto *ends = static_cast<const int64_t *>(call->inputs[input].data);
  const auto *bytes = static_cast<const char *>(call->inputs[input + 1].data);
  int64_t byteCount = call->inputs[input + 1].shape[0];
  for (int64_t index = 0, start = 0; index < count; ++index) {
    int64_t end = ends[index];
    if (end < start || end > byteCount)
      return refuseInput(call, input, "says that string ", index, " ends at byte ", end,
                         ", but it starts at ", start, " and there are ", byteCount, " bytes");
    std::string_view text(bytes + start, end - start);
    if (!utf8::isValid(text))
      return refuseInput(call, input, "has a string that is not UTF-8, at position ", index);
    strings[index] = call->workspace.strings.add(text);
    start = end;
  }
  return call->confirmStrings();
}

int32_t stickleMeasureStrings(Call *call, const char *, int64_t count, const int64_t *strings,
                              int64_t *ends, int64_t *totalBytes) {
  *totalBytes = 0;
  for (int64_t index = 0; index < count; ++index) {
    ends[index] = *totalBytes += std::ssize(call->workspace.strings[strings[index]]);
    if (*totalBytes > kMaxTensorBytes)
      return failForMemory(call->message);
  }
  return STICKLE_OK;
}

int32_t stickleWriteStrings(Call *call, const char *, int64_t count, const int64_t *strings,
                            char *bytes) {
  for (int64_t handle : std::span(strings, count))
    bytes = std::ranges::copy(call->workspace.strings[handle], bytes).out;
  return STICKLE_OK;
}

int32_t stickleLocateTensors(Call *call, const char *, int64_t input, int64_t elements,
                             int64_t ranksVary, const int64_t *declared, int64_t *table) {
  const stickle_tensor &shapes = call->inputs[input];
  int64_t width = shapes.shape[1], offset = 0;
  for (int64_t index = 0; index < shapes.shape[0]; ++index) {
    std::span row(static_cast<const int64_t *>(shapes.data) + index * width, width), shape = row;
    while (ranksVary && !shape.empty() && shape.back() == -1)
      shape = shape.first(shape.size() - 1);
    int64_t count = countBytes(STICKLE_UINT8, shape);
    if (count < 0)
      return refuseInput(call, input, "gives tensor ", index, " the impossible shape ", shape);
    if (!fits(shape, declared))
      return refuseInput(call, input, "gives tensor ", index, " the shape ", shape,
                         ", but the model expects ", std::span(declared, width),
                         ", where -1 is any size");
    if (count > elements - offset)
      return refuseInput(call, input, "needs more than the ", elements, " values that there are");
    *table++ = offset;
    table = std::ranges::copy(row, table).out;
    offset += count;
  }
  if (offset < elements)
    return refuseInput(call, input, "accounts for ", offset, " values, but there are ", elements);
  return STICKLE_OK;
}

} // namespace stickle::runtime
