// Stickifying and unstickifying, and the two calls that walk a tensor on the CPU.
//
// zDNN converts on the CPU, or on a z17's accelerator when the tensor is large enough. The values
// are the same, but the CPU fails where the accelerator warns, and leaves padding untouched.
#include "lib/nnpa/DLFloat16.h"
#include "simulator/Descriptors.h"
#include "simulator/Machine.h"
#include "simulator/Operation.h"
#include "simulator/Quantizer.h"
#include "simulator/UserData.h"

#include <array>
#include <cstdarg>
#include <cstring>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

const zdnn_tensor_desc &userDescriptor(const zdnn_ztensor *tensor) {
  require(tensor && tensor->transformed_desc && tensor->pre_transformed_desc, ZDNN_INVALID_BUFFER);
  require(rankOf(tensor->pre_transformed_desc->layout) != 0, ZDNN_INVALID_LAYOUT);
  return *tensor->pre_transformed_desc;
}

Sticks sticksToFill(zdnn_ztensor *tensor) {
  Sticks sticks(tensor);
  requireWellFormed(*tensor->transformed_desc);
  require(sticks.buffer && isPageAligned(sticks.buffer) &&
              tensor->buffer_size >= sticks.layout().byteSize(),
          ZDNN_INVALID_BUFFER);
  require(!tensor->is_transformed, ZDNN_INVALID_STATE);
  return sticks;
}

Sticks sticksToRead(const zdnn_ztensor *tensor) {
  Sticks sticks(tensor);
  requireWellFormed(*tensor->transformed_desc);
  require(sticks.buffer && isPageAligned(sticks.buffer), ZDNN_INVALID_BUFFER);
  require(tensor->is_transformed, ZDNN_INVALID_STATE);
  return sticks;
}

/// zDNN trusts the two descriptors to agree, and overruns the caller's data if they do not.
void requireSameElementCount(const zdnn_tensor_desc &user, const StickShape &shape) {
  StickShape dense = user.layout == ZDNN_4DS ? shapeOf(user) : transformedShapeOf(user);
  // In floating point, which is exact up to the limits and cannot overflow past them.
  require(1.0 * dense.dim4 * dense.dim3 * dense.dim2 * dense.dim1 == shape.elementCount(),
          ZDNN_INVALID_SHAPE);
}

DenseRow denseRow(zdnn_data_layouts layout, const StickShape &shape, int64_t row) {
  if (layout != ZDNN_NCHW)
    return {row * shape.dim1};
  int64_t pixels = shape.dim3 * shape.dim2;
  return {row / pixels * shape.dim1 * pixels + row % pixels, pixels};
}

bool convertsOnAccelerator(const zdnn_tensor_desc &user, const Sticks &sticks) {
  return machineHas(Level::Z17) && user.type == FP32 && user.layout != ZDNN_NCHW &&
         sticks.format == ZDNN_FORMAT_4DFEATURE &&
         sticks.shape.dim3 * sticks.shape.dim2 * sticks.shape.dim1 > 2048;
}

/// zDNN has a CPU routine of its own for rows this short, except with saturation.
bool hasShortRows(const zdnn_ztensor *tensor) { return tensor->transformed_desc->dim1 <= 2; }

/// Fills `sticks` from the caller's data, passing each value through `adjust`.
template <typename Adjust>
void stickify(const zdnn_tensor_desc &user, const void *data, Sticks &sticks, Adjust adjust) {
  require(data != nullptr, ZDNN_INVALID_BUFFER);
  requireSameElementCount(user, sticks.shape);
  std::vector<float> values(sticks.shape.dim1);
  for (int64_t row = 0; row < sticks.rowCount(); ++row) {
    readDense(data, user.type, denseRow(user.layout, sticks.shape, row), values);
    std::ranges::transform(values, values.begin(), adjust);
    sticks.store(row, values.data());
  }
}

void stickifyFloats(const zdnn_tensor_desc &user, const void *data, Sticks &sticks, bool saturate) {
  if (!saturate)
    return stickify(user, data, sticks, std::identity());
  stickify(user, data, sticks, [](float value) {
    return std::isinf(value) ? value : std::clamp(value, -kDLFloat16Max, kDLFloat16Max);
  });
}

using GateData = std::array<const void *, kLstmGates>;

void stickifyGates(const zdnn_tensor_desc &user, zdnn_data_layouts layout, const GateData &data,
                   Sticks &sticks) {
  require(user.layout == ZDNN_2DS || user.layout == ZDNN_3DS, ZDNN_INVALID_LAYOUT);
  const int gates = gatesOf(layout);
  const bool splitRows = hasSplitRows(layout);
  const auto [directions, one, rows, hidden] = transformedShapeOf(user);
  require(!splitRows || rows % 2 == 0, ZDNN_INVALID_SHAPE);
  requireShape({sticks}, concatenatedShape(gates, directions, rows, hidden, splitRows));
  require(std::count(data.begin(), data.begin() + gates, nullptr) == 0, ZDNN_INVALID_BUFFER);

  // The gaps lie inside the transformed shape, so the accelerator computes with them.
  std::memset(sticks.buffer, 0, sticks.layout().byteSize());
  const int64_t gap = splitRows ? padToStick(rows / 2) - rows / 2 : 0;
  std::vector<float> values(hidden);
  for (int gate = 0; gate < gates; ++gate)
    for (int64_t direction = 0; direction < directions; ++direction)
      for (int64_t row = 0; row < rows; ++row) {
        readDense(data[gate], user.type, {(direction * rows + row) * hidden}, values);
        sticks.store(sticks.rowAt(direction, 0, row < rows / 2 ? row : row + gap),
                     {gate * padToStick(hidden), hidden}, values.data());
      }
}

zdnn_status finishOnCpu(const Sticks &sticks, zdnn_ztensor *tensor,
                        zdnn_status ifOutOfRange = ZDNN_CONVERT_FAILURE) {
  zdnn_status status = sticks.rangeViolated ? ifOutOfRange : ZDNN_OK;
  tensor->is_transformed = status != ZDNN_CONVERT_FAILURE;
  return status;
}

zdnn_status transform(zdnn_ztensor *tensor, va_list pointers, bool saturate) {
  const zdnn_tensor_desc &user = userDescriptor(tensor);
  require(isFloatType(user.type) && tensor->transformed_desc->type == ZDNN_DLFLOAT16,
          ZDNN_INVALID_TYPE);
  Sticks sticks = sticksToFill(tensor);

  zdnn_data_layouts layout = tensor->transformed_desc->layout;
  if (int gates = gatesOf(layout)) {
    require(!saturate, ZDNN_INVALID_LAYOUT);
    GateData data = {};
    for (int gate = 0; gate < gates; ++gate)
      data[gate] = va_arg(pointers, const void *);
    stickifyGates(user, layout, data, sticks);
    return finishOnCpu(sticks, tensor);
  }

  stickifyFloats(user, va_arg(pointers, const void *), sticks, saturate);
  if (convertsOnAccelerator(user, sticks) && (saturate || !hasShortRows(tensor)))
    return finish(sticks, tensor);
  bool warns = saturate && user.type != FP16;
  return finishOnCpu(sticks, tensor, warns ? ZDNN_ELEMENT_RANGE_VIOLATION : ZDNN_CONVERT_FAILURE);
}

} // namespace

zdnn_status zdnn_transform_ztensor(zdnn_ztensor *tensor, ...) {
  va_list pointers;
  va_start(pointers, tensor);
  zdnn_status status = statusOf([&] { return transform(tensor, pointers, /*saturate=*/false); });
  va_end(pointers);
  return status;
}

zdnn_status zdnn_transform_ztensor_with_saturation(zdnn_ztensor *tensor, ...) {
  va_list pointers;
  va_start(pointers, tensor);
  zdnn_status status = statusOf([&] { return transform(tensor, pointers, /*saturate=*/true); });
  va_end(pointers);
  return status;
}

zdnn_status zdnn_transform_quantized_ztensor(zdnn_ztensor *tensor, bool saturate, int8_t clipMin,
                                             int8_t clipMax, const void *data) {
  return statusOf([&] {
    const zdnn_tensor_desc &user = userDescriptor(tensor);
    Sticks sticks = sticksToFill(tensor);
    require(tensor->transformed_desc->layout == ZDNN_NHWC && isQuantizable(user.layout),
            ZDNN_INVALID_LAYOUT);

    if (sticks.type == ZDNN_BINARY_INT8 && user.type == INT8) {
      stickify(user, data, sticks, std::identity());
      return finishOnCpu(sticks, tensor);
    }
    require(isFloatType(user.type) && sticks.type != ZDNN_BINARY_INT32 &&
                sticks.format == ZDNN_FORMAT_4DFEATURE,
            ZDNN_INVALID_TYPE);
    if (sticks.type == ZDNN_DLFLOAT16 && user.type != FP32) {
      stickifyFloats(user, data, sticks, /*saturate=*/false);
      return finishOnCpu(sticks, tensor);
    }

    requireMachine(Level::Z17);
    if (sticks.type == ZDNN_DLFLOAT16) {
      stickifyFloats(user, data, sticks, saturate);
      return finish(sticks, tensor);
    }
    Quantizer quantize(*tensor, clipMin, clipMax);
    stickify(user, data, sticks, [&](float value) {
      sticks.rangeViolated |= !std::isfinite(value);
      return quantize(std::isnan(value) ? 0 : value);
    });
    return finish(sticks, tensor);
  });
}

zdnn_status zdnn_transform_origtensor(const zdnn_ztensor *tensor, void *data) {
  return statusOf([&] {
    const zdnn_tensor_desc &user = userDescriptor(tensor);
    require(tensor->transformed_desc->layout == ZDNN_NHWC, ZDNN_INVALID_LAYOUT);
    zdnn_data_types type = tensor->transformed_desc->type;
    require(type == ZDNN_DLFLOAT16 ? isFloatType(user.type)
                                   : type == ZDNN_BINARY_INT32 && user.type == INT32,
            ZDNN_INVALID_TYPE);
    Sticks sticks = sticksToRead(tensor);
    require(data != nullptr, ZDNN_INVALID_BUFFER);
    require(type == ZDNN_DLFLOAT16 || sticks.shape.dim1 == 1, ZDNN_INVALID_SHAPE);

    // Two directions side by side have the bytes of twice as many steps.
    if (user.layout == ZDNN_4DS && user.dim3 != 1) {
      require(user.dim3 == 2, ZDNN_INVALID_SHAPE);
      requireShape({sticks}, transformedShapeOf(user));
      sticks.shape = {2 * sticks.shape.dim4, 1, user.dim2, user.dim1};
    }
    requireSameElementCount(user, sticks.shape);

    bool inRange = true;
    sticks.forEachRow([&](int64_t row, Row values) {
      inRange &= writeDense(values, user.type, denseRow(user.layout, sticks.shape, row), data);
    });
    if (inRange)
      return ZDNN_OK;
    bool warns = convertsOnAccelerator(user, sticks) && !hasShortRows(tensor);
    return warns ? ZDNN_ELEMENT_RANGE_VIOLATION : ZDNN_CONVERT_FAILURE;
  });
}

zdnn_status zdnn_reshape_ztensor(const zdnn_ztensor *source, zdnn_ztensor *destination) {
  return statusOf([&] {
    const Sticks from = sticksToRead(source);
    Sticks to = sticksToFill(destination);
    require(from.shape.elementCount() == to.shape.elementCount(), ZDNN_INVALID_SHAPE);
    zdnn_data_layouts layout = source->transformed_desc->layout;
    require(layout == destination->transformed_desc->layout && gatesOf(layout) == 0,
            ZDNN_INVALID_LAYOUT);
    requireKind({from, to}, ZDNN_DLFLOAT16, from.format);

    std::vector<float> values(from.shape.elementCount());
    if (from.shape.dim1 == to.shape.dim1) {
      for (int64_t row = 0; row < from.rowCount(); ++row)
        from.load(row, &values[row * from.shape.dim1]);
      for (int64_t row = 0; row < to.rowCount(); ++row)
        to.store(row, &values[row * to.shape.dim1]);
      return finishOnCpu(to, destination, /*ifOutOfRange=*/ZDNN_OK);
    }

    // When rows change their length, zDNN unstickifies and stickifies again, with all that implies
    // for NCHW, kernels and NINF.
    auto asFloats = [](zdnn_tensor_desc user) { return user.type = FP32, user; };
    zdnn_tensor_desc sourceUser = asFloats(userDescriptor(source));
    zdnn_tensor_desc destinationUser = asFloats(userDescriptor(destination));
    zdnn_ztensor floatSource = *source, floatDestination = *destination;
    floatSource.pre_transformed_desc = &sourceUser;
    floatDestination.pre_transformed_desc = &destinationUser;
    zdnn_status status = zdnn_transform_origtensor(&floatSource, values.data());
    if (status == ZDNN_OK)
      status = zdnn_transform_ztensor(&floatDestination, values.data());
    destination->is_transformed = status == ZDNN_OK;
    return status;
  });
}

zdnn_status zdnn_getrange_ztensor(const zdnn_ztensor *tensor, float *min, float *max) {
  return statusOf([&] {
    const Sticks sticks = sticksToRead(tensor);
    require(tensor->transformed_desc->layout == ZDNN_NHWC, ZDNN_INVALID_LAYOUT);
    requireKind({sticks}, ZDNN_DLFLOAT16, ZDNN_FORMAT_4DFEATURE);
    require(min && max, ZDNN_INVALID_BUFFER);

    float low = -0.0f, high = 0;
    sticks.forEachRow([&](int64_t, Row values) {
      for (float value : values) {
        low = minimum(low, value);
        high = maximum(high, value);
      }
    });
    *min = low;
    *max = high;
    return ZDNN_OK;
  });
}
