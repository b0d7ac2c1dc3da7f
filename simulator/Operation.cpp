// The checks and the ending that all operations share.
#include "simulator/Operation.h"

#include "lib/nnpa/DLFloat16.h"
#include "simulator/Machine.h"

#include <cstring>

namespace stickle::sim {

using namespace nnpa;

void requireMachine(Level level) { require(machineHas(level), ZDNN_UNAVAILABLE_FUNCTION); }

void requireShape(Operands operands, const StickShape &shape) {
  for (const Sticks &operand : operands)
    require(operand.shape == shape, ZDNN_INVALID_SHAPE);
}

void requireKind(Operands operands, zdnn_data_types type, zdnn_data_formats format) {
  for (const Sticks &operand : operands) {
    require(operand.type == type, ZDNN_INVALID_TYPE);
    require(operand.format == format, ZDNN_INVALID_FORMAT);
  }
}

void requireAddressable(Operands operands) {
  Level level = machineLevel().value_or(Level::Z16);
  for (const Sticks &operand : operands) {
    require(fitsDimensions(operand.shape, level), ZDNN_EXCEEDS_MDIS);
    require(fits(operand.layout(), level), ZDNN_EXCEEDS_MTS);
    require(operand.buffer != nullptr, ZDNN_INVALID_BUFFER);
    require(isPageAligned(operand.buffer), ZDNN_MISALIGNED_TENSOR);
  }
}

void requireFeatures(Operands operands) {
  const Sticks &first = *operands.begin();
  requireKind(operands, first.type, first.format);
  require(first.format == ZDNN_FORMAT_4DFEATURE, ZDNN_UNSUPPORTED_FORMAT);
  require(first.type == ZDNN_DLFLOAT16, ZDNN_UNSUPPORTED_TYPE);
  requireAddressable(operands);
}

void requireApart(const Sticks &output, Operands inputs) {
  auto endsBefore = [](const Sticks &first, const Sticks &second) {
    return reinterpret_cast<uintptr_t>(first.buffer) + first.layout().byteSize() <=
           reinterpret_cast<uintptr_t>(second.buffer);
  };
  for (const Sticks &input : inputs)
    require(endsBefore(input, output) || endsBefore(output, input), ZDNN_INVALID_BUFFER);
}

bool isPageAligned(const void *address) {
  return reinterpret_cast<uintptr_t>(address) % kPageBytes == 0;
}

float scalarArgument(float value, zdnn_status ifOutOfRange) {
  float rounded = roundToDLFloat16(value);
  require(!std::isnan(rounded), ifOutOfRange);
  return rounded;
}

float clippingBound(const void *argument) {
  float value = argument ? *static_cast<const float *>(argument) : 0;
  require(value >= 0, ZDNN_INVALID_CLIPPING_VALUE);
  float bound = scalarArgument(value, ZDNN_INVALID_CLIPPING_VALUE);
  return bound == 0 ? INFINITY : bound;
}

zdnn_status finish(const Sticks &output, zdnn_ztensor *tensor) {
  output.poisonPadding();
  tensor->is_transformed = true;
  return output.rangeViolated ? ZDNN_ELEMENT_RANGE_VIOLATION : ZDNN_OK;
}

void *allocatePages(int64_t bytes) {
  void *pages = std::aligned_alloc(kPageBytes, bytes);
  require(pages != nullptr, ZDNN_ALLOCATION_FAILURE);
  return pages;
}

WorkArea::WorkArea(void *given, int64_t bytes)
    : owned(given ? nullptr : allocatePages(bytes), std::free),
      next(static_cast<std::byte *>(given ? given : owned.get())) {
  require(isPageAligned(given), ZDNN_MISALIGNED_TENSOR);
  // zDNN may write all of it, so a caller who gives too little or keeps data there should notice.
  if (given)
    std::memset(given, 0xFF, bytes);
}

Sticks WorkArea::take(const StickShape &shape) {
  Sticks sticks(next, shape);
  requireAddressable({sticks});
  next += sticks.layout().byteSize();
  return sticks;
}

} // namespace stickle::sim
