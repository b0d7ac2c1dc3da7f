// Derives transformed descriptors from a user's, and checks them.
#include "simulator/Descriptors.h"

#include "simulator/Machine.h"
#include "simulator/Release.h"
#include "simulator/Status.h"
#include "simulator/Sticks.h"

#include <algorithm>
#include <array>
#include <cstdarg>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// Outermost first. A layout of lower rank uses the last ones.
constexpr std::array kDimensions = {&zdnn_tensor_desc::dim4, &zdnn_tensor_desc::dim3,
                                    &zdnn_tensor_desc::dim2, &zdnn_tensor_desc::dim1};

zdnn_tensor_desc describe(zdnn_data_layouts layout, zdnn_data_formats format, zdnn_data_types type,
                          const StickShape &shape) {
  // A size that padding pushed past 32 bits stays too large, rather than wrapping around.
  auto narrow = [](int64_t size) -> uint32_t { return std::min<int64_t>(size, UINT32_MAX); };
  return {layout,
          format,
          type,
          narrow(shape.dim4),
          narrow(shape.dim3),
          narrow(shape.dim2),
          narrow(shape.dim1)};
}

zdnn_data_types transformedType(zdnn_data_types user) {
  if (isFloatType(user))
    return ZDNN_DLFLOAT16;
  // INT8 needs the quantized form of the descriptor.
  require(user == INT32 && !isBeforeRelease11(), ZDNN_INVALID_TYPE);
  return ZDNN_BINARY_INT32;
}

} // namespace

StickShape stickle::sim::transformedShapeOf(const zdnn_tensor_desc &user) {
  int rank = rankOf(user.layout);
  require(rank != 0, ZDNN_INVALID_LAYOUT);
  int64_t sizes[4] = {};
  // Capped far above every limit, so that products of two sizes do not overflow.
  for (int i = 0; i < rank; ++i)
    sizes[i] = std::min<int64_t>(user.*kDimensions[4 - rank + i], INT32_MAX);
  return transformedShape(user.layout, sizes);
}

bool stickle::sim::isQuantizable(zdnn_data_layouts layout) {
  return rankOf(layout) != 0 && layout != ZDNN_4DS && layout != ZDNN_NCHW && layout != ZDNN_HWCK;
}

void stickle::sim::requireWellFormed(const zdnn_tensor_desc &transformed) {
  zdnn_data_layouts layout = transformed.layout;
  zdnn_data_types type = transformed.type;
  require(type == ZDNN_DLFLOAT16 || !isBeforeRelease11(), ZDNN_INVALID_TYPE);
  switch (transformed.format) {
  case ZDNN_FORMAT_4DFEATURE:
    require(layout == ZDNN_NHWC || gatesOf(layout) != 0, ZDNN_INVALID_LAYOUT);
    require(type == ZDNN_DLFLOAT16 || type == ZDNN_BINARY_INT8 || type == ZDNN_BINARY_INT32,
            ZDNN_INVALID_TYPE);
    break;
  case ZDNN_FORMAT_4DKERNEL:
    require(layout == ZDNN_HWCK, ZDNN_INVALID_LAYOUT);
    require(type == ZDNN_DLFLOAT16, ZDNN_INVALID_TYPE);
    break;
  case ZDNN_FORMAT_4DWEIGHTS:
    require(layout == ZDNN_NHWC, ZDNN_INVALID_LAYOUT);
    require(type == ZDNN_BINARY_INT8, ZDNN_INVALID_TYPE);
    break;
  default:
    throw Refusal{ZDNN_INVALID_FORMAT};
  }
  std::optional<Level> level = machineLevel();
  require(level.has_value(), ZDNN_UNSUPPORTED_AIU_EXCEPTION);
  require(fits(layoutOf(shapeOf(transformed), type, transformed.format), *level),
          ZDNN_INVALID_SHAPE);
}

void zdnn_init_pre_transformed_desc(zdnn_data_layouts layout, zdnn_data_types type,
                                    zdnn_tensor_desc *user, ...) {
  if (!user)
    return;
  user->layout = layout;
  user->type = type;
  va_list sizes;
  va_start(sizes, user);
  for (int i = 4 - rankOf(layout); i < 4; ++i)
    user->*kDimensions[i] = va_arg(sizes, uint32_t);
  va_end(sizes);
}

zdnn_status zdnn_generate_transformed_desc(const zdnn_tensor_desc *user,
                                           zdnn_tensor_desc *transformed) {
  return statusOf([&] {
    require(user && transformed, ZDNN_INVALID_BUFFER);
    StickShape shape = transformedShapeOf(*user);
    zdnn_data_types type = transformedType(user->type);
    *transformed = user->layout == ZDNN_HWCK
                       ? describe(ZDNN_HWCK, ZDNN_FORMAT_4DKERNEL, type, shape)
                       : describe(ZDNN_NHWC, ZDNN_FORMAT_4DFEATURE, type, shape);
    return ZDNN_OK;
  });
}

zdnn_status zdnn_generate_transformed_desc_concatenated(const zdnn_tensor_desc *user,
                                                        zdnn_concat_info info,
                                                        zdnn_tensor_desc *transformed) {
  return statusOf([&] {
    require(user && transformed, ZDNN_INVALID_BUFFER);
    require(isFloatType(user->type), ZDNN_INVALID_TYPE);
    uint32_t usage = CONCAT_USAGE(info);
    require(usage <= USAGE_HIDDEN_BIASES && CONCAT_PREV_LAYER(info) <= PREV_LAYER_BIDIR &&
                CONCAT_RNN_TYPE(info) <= RNN_TYPE_GRU,
            ZDNN_INVALID_CONCAT_INFO);
    bool splitRows = usage == USAGE_WEIGHTS && CONCAT_PREV_LAYER(info) == PREV_LAYER_BIDIR;
    require(!splitRows || user->dim2 % 2 == 0, ZDNN_INVALID_SHAPE);
    bool isBias = usage == USAGE_BIASES || usage == USAGE_HIDDEN_BIASES;
    require(user->layout == (isBias ? ZDNN_2DS : ZDNN_3DS), ZDNN_INVALID_LAYOUT);

    zdnn_data_layouts layout = CONCAT_RNN_TYPE(info) == RNN_TYPE_LSTM
                                   ? (splitRows ? ZDNN_BIDIR_FICO : ZDNN_FICO)
                                   : (splitRows ? ZDNN_BIDIR_ZRH : ZDNN_ZRH);
    StickShape gate = transformedShapeOf(*user);
    *transformed =
        describe(layout, ZDNN_FORMAT_4DFEATURE, ZDNN_DLFLOAT16,
                 concatenatedShape(gatesOf(layout), gate.dim4, gate.dim2, gate.dim1, splitRows));
    return ZDNN_OK;
  });
}

zdnn_status zdnn_generate_quantized_transformed_desc(const zdnn_tensor_desc *user,
                                                     zdnn_quantized_transform_types kind,
                                                     zdnn_tensor_desc *transformed) {
  return statusOf([&] {
    require(user && transformed, ZDNN_INVALID_BUFFER);
    require(!isBeforeRelease11(), ZDNN_UNAVAILABLE_FUNCTION);
    require(isQuantizable(user->layout), ZDNN_INVALID_LAYOUT);
    require(kind <= QUANTIZED_WEIGHTS_INT8, ZDNN_INVALID_TRANSFORM_TYPE);
    *transformed = describe(
        ZDNN_NHWC, kind == QUANTIZED_WEIGHTS_INT8 ? ZDNN_FORMAT_4DWEIGHTS : ZDNN_FORMAT_4DFEATURE,
        kind == QUANTIZED_DLFLOAT16 ? ZDNN_DLFLOAT16 : ZDNN_BINARY_INT8, transformedShapeOf(*user));
    return ZDNN_OK;
  });
}

uint64_t zdnn_getsize_ztensor(const zdnn_tensor_desc *transformed) {
  // One strip's size times their number, unsigned because no limit has been checked yet.
  StickLayout layout = layoutOf(shapeOf(*transformed), transformed->type, transformed->format);
  return uint64_t{transformed->dim4} * transformed->dim3 * layout.sticksPerRow() *
         layout.stripBytes();
}
