// What all operations share: the checks before they start, and the way they end.
//
// Checks come in zDNN's order: the machine, the shapes, types and formats (its optional precheck),
// and then what the accelerator itself refuses.
#pragma once

#include "lib/nnpa/Ops.h"
#include "simulator/Status.h"
#include "simulator/Sticks.h"

#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <memory>

namespace stickle::sim {

using Operands = std::initializer_list<Sticks>;

void requireMachine(nnpa::Level level);

/// Runs an entry point that machines from `level` on provide.
template <typename Body> zdnn_status operation(nnpa::Level level, Body body) {
  return statusOf([&] {
    requireMachine(level);
    return body();
  });
}

void requireShape(Operands operands, const nnpa::StickShape &shape);
void requireKind(Operands operands, zdnn_data_types type, zdnn_data_formats format);
/// Within the machine's limits, and aligned.
void requireAddressable(Operands operands);
/// Addressable, and all DLFLOAT16 in the feature format.
void requireFeatures(Operands operands);
/// For operations that cannot work in place. zDNN would compute garbage rather than refuse.
void requireApart(const Sticks &output, Operands inputs);

bool isPageAligned(const void *address);

/// A scalar argument as the accelerator receives it.
float scalarArgument(float value, zdnn_status ifOutOfRange);
/// The bound that a ReLU's clipping argument sets; infinite if it sets none.
float clippingBound(const void *argument);

/// Unlike std::min and std::max, these keep a NaN on either side.
inline float minimum(float a, float b) { return a < b || std::isnan(a) ? a : b; }
inline float maximum(float a, float b) { return a > b || std::isnan(a) ? a : b; }

/// Poisons the padding of `output`, marks its tensor transformed, and gives the call's status.
zdnn_status finish(const Sticks &output, zdnn_ztensor *tensor);

/// Release with std::free.
void *allocatePages(int64_t bytes);

/// The caller's work area, or one that lasts for the call if the caller gave none.
class WorkArea {
public:
  WorkArea(void *given, int64_t bytes);

  /// Takes the next pages, for a DLFLOAT16 tensor.
  Sticks take(const nnpa::StickShape &shape);

private:
  std::unique_ptr<void, decltype(&std::free)> owned;
  std::byte *next;
};

} // namespace stickle::sim
