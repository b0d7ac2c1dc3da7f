/* The C interface of zDNN, the library that drives the NNPA accelerator of IBM Z.
 *
 * Names, values and structure layouts are those of IBM's zDNN 1.2.0, so a program built with this
 * header runs with either libzdnn.so.0 or libzdnn-sim.so. Shapes in comments are transformed
 * shapes, (dim4, dim3, dim2, dim1). */
#ifndef ZDNN_ZDNN_H_
#define ZDNN_ZDNN_H_

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

/* A C caller may pass any value for an enum; in C++ that is defined only with a fixed base. */
#ifdef __cplusplus
#define ZDNN_ENUM_BASE : uint32_t
extern "C" {
#else
#define ZDNN_ENUM_BASE
#endif

#define ZDNN_VERSION "1.2.0"
#define ZDNN_VERNUM 0x010200
#define ZDNN_VER_MAJOR 1
#define ZDNN_VER_MINOR 2
#define ZDNN_VER_PATCH 0

/* ---- Statuses ---- */

/* The upper half of a status is its class. After a warning the result has been written, except by
 * zdnn_lstm, zdnn_gru and zdnn_quantized_matmul_op, which stop where they are. */
#define ZDNN_WARNING 0x00020000
#define ZDNN_PARAMETER_ERROR 0x00040000
#define ZDNN_HW_ERROR 0x000C0000
#define ZDNN_DATA_ERROR 0x00100000

typedef enum zdnn_status ZDNN_ENUM_BASE {
  ZDNN_OK = 0,

  ZDNN_ELEMENT_RANGE_VIOLATION = ZDNN_WARNING + 0x01,

  ZDNN_INVALID_SHAPE = ZDNN_PARAMETER_ERROR + 0x01,
  ZDNN_INVALID_LAYOUT = ZDNN_PARAMETER_ERROR + 0x02,
  ZDNN_INVALID_TYPE = ZDNN_PARAMETER_ERROR + 0x03,
  ZDNN_INVALID_FORMAT = ZDNN_PARAMETER_ERROR + 0x04,
  ZDNN_INVALID_DIRECTION = ZDNN_PARAMETER_ERROR + 0x05,
  ZDNN_INVALID_CONCAT_INFO = ZDNN_PARAMETER_ERROR + 0x06,
  ZDNN_INVALID_STRIDE_PADDING = ZDNN_PARAMETER_ERROR + 0x07,
  ZDNN_INVALID_STRIDES = ZDNN_PARAMETER_ERROR + 0x08,
  ZDNN_MISALIGNED_PARMBLOCK = ZDNN_PARAMETER_ERROR + 0x09,
  ZDNN_INVALID_CLIPPING_VALUE = ZDNN_PARAMETER_ERROR + 0x0A,
  ZDNN_INVALID_ADJUSTMENT_FACTOR = ZDNN_PARAMETER_ERROR + 0x0B,
  ZDNN_INVALID_EPSILON = ZDNN_PARAMETER_ERROR + 0x0C,
  ZDNN_INVALID_TRANSFORM_TYPE = ZDNN_PARAMETER_ERROR + 0x0D,
  ZDNN_INVALID_BETA = ZDNN_PARAMETER_ERROR + 0x0E,
  ZDNN_INVALID_GAMMA = ZDNN_PARAMETER_ERROR + 0x0F,
  ZDNN_INVALID_BESSEL_CORRECTION = ZDNN_PARAMETER_ERROR + 0x10,
  ZDNN_INVALID_SCALE = ZDNN_PARAMETER_ERROR + 0x11,
  ZDNN_INVALID_OFFSET = ZDNN_PARAMETER_ERROR + 0x12,

  ZDNN_ALLOCATION_FAILURE = ZDNN_DATA_ERROR + 0x01,
  ZDNN_INVALID_BUFFER = ZDNN_DATA_ERROR + 0x02,
  ZDNN_CONVERT_FAILURE = ZDNN_DATA_ERROR + 0x03,
  ZDNN_INVALID_STATE = ZDNN_DATA_ERROR + 0x04,
  ZDNN_UNSUPPORTED_AIU_EXCEPTION = ZDNN_DATA_ERROR + 0x05,

  ZDNN_UNSUPPORTED_PARMBLOCK = ZDNN_HW_ERROR + 0x01,
  ZDNN_UNAVAILABLE_FUNCTION = ZDNN_HW_ERROR + 0x02,
  ZDNN_UNSUPPORTED_FORMAT = ZDNN_HW_ERROR + 0x10,
  ZDNN_UNSUPPORTED_TYPE = ZDNN_HW_ERROR + 0x11,
  ZDNN_EXCEEDS_MDIS = ZDNN_HW_ERROR + 0x12,
  ZDNN_EXCEEDS_MTS = ZDNN_HW_ERROR + 0x13,
  ZDNN_MISALIGNED_TENSOR = ZDNN_HW_ERROR + 0x14,
  ZDNN_MISALIGNED_SAVEAREA = ZDNN_HW_ERROR + 0x15,
  ZDNN_FUNC_RC_F000 = ZDNN_HW_ERROR + 0xF000,
  ZDNN_FUNC_RC_F001 = ZDNN_HW_ERROR + 0xF001,
  ZDNN_FUNC_RC_F002 = ZDNN_HW_ERROR + 0xF002,
  ZDNN_FUNC_RC_F003 = ZDNN_HW_ERROR + 0xF003,
  ZDNN_FUNC_RC_F004 = ZDNN_HW_ERROR + 0xF004,
  ZDNN_FUNC_RC_F005 = ZDNN_HW_ERROR + 0xF005,
  ZDNN_FUNC_RC_F006 = ZDNN_HW_ERROR + 0xF006,
  ZDNN_FUNC_RC_F007 = ZDNN_HW_ERROR + 0xF007,
  ZDNN_FUNC_RC_F008 = ZDNN_HW_ERROR + 0xF008,
  ZDNN_FUNC_RC_F009 = ZDNN_HW_ERROR + 0xF009,
} zdnn_status;

/* A static string, "NAME: text". */
const char *zdnn_get_status_message(zdnn_status status);

/* ---- The machine ---- */

typedef enum nnpa_function_code ZDNN_ENUM_BASE {
  NNPA_QAF = 0,
  NNPA_ADD = 16,
  NNPA_SUB = 17,
  NNPA_MUL = 18,
  NNPA_DIV = 19,
  NNPA_MIN = 20,
  NNPA_MAX = 21,
  NNPA_LOG = 32,
  NNPA_EXP = 33,
  NNPA_SQRT = 34,
  NNPA_INVSQRT = 35,
  NNPA_RELU = 49,
  NNPA_TANH = 50,
  NNPA_SIGMOID = 51,
  NNPA_SOFTMAX = 52,
  NNPA_GELU = 53,
  NNPA_BATCHNORMALIZATION = 64,
  NNPA_MOMENTS = 65,
  NNPA_LAYERNORM = 66,
  NNPA_NORM = 67,
  NNPA_MAXPOOL2D = 80,
  NNPA_AVGPOOL2D = 81,
  NNPA_LSTMACT = 96,
  NNPA_GRUACT = 97,
  NNPA_CONVOLUTION = 112,
  NNPA_MATMUL_OP = 113,
  NNPA_MATMUL_OP_BCAST23 = 114,
  NNPA_MATMUL_OP_BCAST1 = 115,
  NNPA_TRANSFORM = 240,
  NNPA_REDUCE = 241,
} nnpa_function_code;

/* Format 1 came with the z17. */
typedef enum nnpa_parmblk_format ZDNN_ENUM_BASE {
  NNPA_PARMBLKFORMAT_0 = 0,
  NNPA_PARMBLKFORMAT_1 = 1,
} nnpa_parmblk_format;

typedef enum nnpa_data_type ZDNN_ENUM_BASE {
  NNPA_DATATYPE_1 = 0,
  NNPA_32_BIT_BINARY_FP_SHORT = 6,
  NNPA_8_BIT_BINARY_INT = 8,
  NNPA_32_BIT_BINARY_INT = 10,
} nnpa_data_type;

typedef enum nnpa_layout_format ZDNN_ENUM_BASE {
  NNPA_LAYOUTFMT_4DFEATURE = 0,
  NNPA_LAYOUTFMT_4DKERNEL = 1,
  NNPA_LAYOUTFMT_4DWEIGHTS = 2,
  NNPA_LAYOUTFMT_4DGENERIC = 31,
} nnpa_layout_format;

typedef enum nnpa_bfp_format ZDNN_ENUM_BASE {
  NNPA_BFPFMT_TINY = 1,
  NNPA_BFPFMT_SHORT = 2,
} nnpa_bfp_format;

typedef enum nnpa_matmul_operations ZDNN_ENUM_BASE {
  NNPA_MATMUL_OP_ADDITION = 0,
  NNPA_MATMUL_OP_COMP_HIGH = 1,
  NNPA_MATMUL_OP_COMP_NOT_LOW = 2,
  NNPA_MATMUL_OP_COMP_EQUAL = 3,
  NNPA_MATMUL_OP_COMP_NOT_EQUAL = 4,
  NNPA_MATMUL_OP_COMP_NOT_HIGH = 5,
  NNPA_MATMUL_OP_COMP_LOW = 6,
} nnpa_matmul_operations;

typedef enum nnpa_matmul_bcast_operations ZDNN_ENUM_BASE {
  NNPA_MATMUL_BCAST_OP_ADDITION = 0,
  NNPA_MATMUL_BCAST_OP_COMP_HIGH = 1,
  NNPA_MATMUL_BCAST_OP_COMP_NOT_LOW = 2,
  NNPA_MATMUL_BCAST_OP_COMP_EQUAL = 3,
  NNPA_MATMUL_BCAST_OP_COMP_NOT_EQUAL = 4,
  NNPA_MATMUL_BCAST_OP_COMP_NOT_HIGH = 5,
  NNPA_MATMUL_BCAST_OP_COMP_LOW = 6,
} nnpa_matmul_bcast_operations;

typedef enum nnpa_softmax_act ZDNN_ENUM_BASE {
  NNPA_SOFTMAX_NONE = 0,
  NNPA_SOFTMAX_LOG = 1,
} nnpa_softmax_act;

typedef enum nnpa_reduce_operations ZDNN_ENUM_BASE {
  NNPA_REDUCE_OP_MINIMUM = 0,
  NNPA_REDUCE_OP_MINIMUM_IDX = 1,
  NNPA_REDUCE_OP_MAXIMUM = 2,
  NNPA_REDUCE_OP_MAXIMUM_IDX = 3,
} nnpa_reduce_operations;

typedef enum zdnn_query_datatypes ZDNN_ENUM_BASE {
  QUERY_DATATYPE_INTERNAL1 = 0x8000,
  QUERY_DATATYPE_BINARY_FP32 = 0x0200,
  QUERY_DATATYPE_BINARY_INT8 = 0x0080,
  QUERY_DATATYPE_BINARY_INT32 = 0x0020,
} zdnn_query_datatypes;

typedef enum zdnn_query_layoutfmts ZDNN_ENUM_BASE {
  QUERY_LAYOUTFMT_4DFEATURE = 0x80000000,
  QUERY_LAYOUTFMT_4DKERNEL = 0x40000000,
  QUERY_LAYOUTFMT_4DWEIGHTS = 0x20000000,
  QUERY_LAYOUTFMT_4DGENERIC = 0x00000001,
} zdnn_query_layoutfmts;

typedef enum zdnn_query_bfpfmts ZDNN_ENUM_BASE {
  QUERY_BFPFMT_TINY = 0x4000,
  QUERY_BFPFMT_SHORT = 0x2000,
} zdnn_query_bfpfmts;

void zdnn_init(void);
zdnn_status zdnn_refresh_nnpa_query_result(void);

/* The queries that take a list or a mask are true when all that it names is installed. */
bool zdnn_is_nnpa_installed(void);
bool zdnn_is_nnpa_function_installed(int count, ...);
bool zdnn_is_nnpa_parmblk_fmt_installed(int count, ...);
bool zdnn_is_nnpa_datatype_installed(uint16_t types_bitmask);
bool zdnn_is_nnpa_layout_fmt_installed(uint32_t layout_bitmask);
bool zdnn_is_nnpa_conversion_installed(nnpa_data_type type, uint16_t format_bitmask);

uint32_t zdnn_get_nnpa_max_dim_idx_size(void);
uint32_t zdnn_get_max_for_dim(uint8_t dimension);
uint64_t zdnn_get_nnpa_max_tensor_size(void);

/* Versions are 0xMMmmpp: major, minor, patch. */
bool zdnn_is_version_runnable(uint32_t ver_num);
uint32_t zdnn_get_max_runnable_version(void);
uint32_t zdnn_get_library_version(void);
char *zdnn_get_library_version_str(void);

/* ---- Tensors ---- */

/* The ZDNN_ types are the accelerator's; the others describe a user's data. */
typedef enum zdnn_data_types ZDNN_ENUM_BASE {
  ZDNN_DLFLOAT16 = 0,
  ZDNN_BINARY_FP32 = 6,
  ZDNN_BINARY_INT8 = 8,
  ZDNN_BINARY_INT32 = 10,
  INT8 = 251,
  INT32 = 252,
  BFLOAT = 253,
  FP16 = 254,
  FP32 = 255,
} zdnn_data_types;

typedef enum zdnn_data_layouts ZDNN_ENUM_BASE {
  ZDNN_1D = 0,
  ZDNN_2D = 1,
  ZDNN_2DS = 2,
  ZDNN_3D = 3,
  ZDNN_3DS = 4,
  ZDNN_ZRH = 5,
  ZDNN_4D = 6,
  ZDNN_4DS = 7,
  ZDNN_NHWC = 8,
  ZDNN_NCHW = 9,
  ZDNN_FICO = 10,
  ZDNN_HWCK = 11,
  ZDNN_BIDIR_ZRH = 12,
  ZDNN_BIDIR_FICO = 13,
} zdnn_data_layouts;

typedef enum zdnn_data_formats ZDNN_ENUM_BASE {
  ZDNN_FORMAT_4DFEATURE = 0,
  ZDNN_FORMAT_4DKERNEL = 1,
  ZDNN_FORMAT_4DWEIGHTS = 2,
  ZDNN_FORMAT_4DGENERIC = 31,
} zdnn_data_formats;

typedef enum zdnn_quantized_transform_types ZDNN_ENUM_BASE {
  QUANTIZED_DLFLOAT16 = 0,
  QUANTIZED_INT8 = 1,
  QUANTIZED_WEIGHTS_INT8 = 2,
} zdnn_quantized_transform_types;

/* The OR of one RNN_TYPE, one PREV_LAYER and one USAGE. */
typedef uint32_t zdnn_concat_info;

#define BITSHIFT_RNN_TYPE 24
#define BITSHIFT_PREV_LAYER 16
#define BITSHIFT_USAGE 8

#define RNN_TYPE_LSTM (0 << BITSHIFT_RNN_TYPE)
#define RNN_TYPE_GRU (1 << BITSHIFT_RNN_TYPE)

#define PREV_LAYER_UNI (0 << BITSHIFT_PREV_LAYER)
#define PREV_LAYER_NONE PREV_LAYER_UNI
#define PREV_LAYER_BIDIR (1 << BITSHIFT_PREV_LAYER)

#define USAGE_WEIGHTS (0 << BITSHIFT_USAGE)
#define USAGE_HIDDEN_WEIGHTS (1 << BITSHIFT_USAGE)
#define USAGE_BIASES (2 << BITSHIFT_USAGE)
#define USAGE_HIDDEN_BIASES (3 << BITSHIFT_USAGE)

#define CONCAT_RNN_TYPE(info) ((info) & (0xFFu << BITSHIFT_RNN_TYPE))
#define CONCAT_PREV_LAYER(info) ((info) & (0xFFu << BITSHIFT_PREV_LAYER))
#define CONCAT_USAGE(info) ((info) & (0xFFu << BITSHIFT_USAGE))

/* dim1 is the innermost. A pre-transformed descriptor uses as many sizes as its layout has. */
typedef struct zdnn_tensor_desc {
  zdnn_data_layouts layout;
  zdnn_data_formats format;
  zdnn_data_types type;
  uint32_t dim4;
  uint32_t dim3;
  uint32_t dim2;
  uint32_t dim1;
} zdnn_tensor_desc;

/* The descriptors are the caller's and must outlive the tensor. The buffer is aligned to 4096.
 * In a quantized tensor, x is stored as x * rec_scale + offset; otherwise rec_scale is zero. */
typedef struct zdnn_ztensor {
  zdnn_tensor_desc *pre_transformed_desc;
  zdnn_tensor_desc *transformed_desc;
  uint64_t buffer_size;
  void *buffer;
  bool is_transformed;
  char reserved[3];
  float rec_scale;
  float offset;
  char reserved2[20];
} zdnn_ztensor;

/* Takes one uint32_t for each dimension of the layout, outermost first. */
void zdnn_init_pre_transformed_desc(zdnn_data_layouts layout, zdnn_data_types type,
                                    zdnn_tensor_desc *pre_tfrmd_desc, ...);
zdnn_status zdnn_generate_transformed_desc(const zdnn_tensor_desc *pre_tfrmd_desc,
                                           zdnn_tensor_desc *tfrmd_desc);
/* pre_tfrmd_desc describes one gate. */
zdnn_status zdnn_generate_transformed_desc_concatenated(const zdnn_tensor_desc *pre_tfrmd_desc,
                                                        zdnn_concat_info info,
                                                        zdnn_tensor_desc *tfrmd_desc);
zdnn_status zdnn_generate_quantized_transformed_desc(const zdnn_tensor_desc *pre_tfrmd_desc,
                                                     zdnn_quantized_transform_types transform_type,
                                                     zdnn_tensor_desc *tfrmd_desc);
uint64_t zdnn_getsize_ztensor(const zdnn_tensor_desc *tfrmd_desc);

/* These two leave buffer and buffer_size to the caller. */
void zdnn_init_ztensor(zdnn_tensor_desc *pre_tfrmd_desc, zdnn_tensor_desc *tfrmd_desc,
                       zdnn_ztensor *output);
void zdnn_init_quantized_ztensor(zdnn_tensor_desc *pre_tfrmd_desc, zdnn_tensor_desc *tfrmd_desc,
                                 float scale, float offset, zdnn_ztensor *output);

/* zdnn_free_ztensor_buffer releases the buffers that these three allocate, and no others. */
zdnn_status zdnn_init_ztensor_with_malloc(zdnn_tensor_desc *pre_tfrmd_desc,
                                          zdnn_tensor_desc *tfrmd_desc, zdnn_ztensor *output);
zdnn_status zdnn_init_quantized_ztensor_with_malloc(zdnn_tensor_desc *pre_tfrmd_desc,
                                                    zdnn_tensor_desc *tfrmd_desc, float scale,
                                                    float offset, zdnn_ztensor *output);
zdnn_status zdnn_allochelper_ztensor(zdnn_ztensor *ztensor);
zdnn_status zdnn_free_ztensor_buffer(const zdnn_ztensor *ztensor);

/* Lets a tensor be transformed again. */
void zdnn_reset_ztensor(zdnn_ztensor *ztensor);
bool zdnn_is_quantized_ztensor(zdnn_ztensor *ztensor);
/* The range always includes zero. */
zdnn_status zdnn_getrange_ztensor(const zdnn_ztensor *ztensor, float *min, float *max);

/* The range of transformed_type, written to *limit as a value of pre_transformed_type. */
zdnn_status zdnn_get_max_limit(zdnn_data_types transformed_type,
                               zdnn_data_types pre_transformed_type, void *limit);
zdnn_status zdnn_get_min_limit(zdnn_data_types transformed_type,
                               zdnn_data_types pre_transformed_type, void *limit);

/* ---- Stickifying ---- */

/* Takes one data pointer, or one for each gate of a concatenated tensor: F, I, C, O or Z, R, H. */
zdnn_status zdnn_transform_ztensor(zdnn_ztensor *ztensor, ...);
/* Clamps finite values to the range of DLFLOAT16. Infinities still become NINF. */
zdnn_status zdnn_transform_ztensor_with_saturation(zdnn_ztensor *ztensor, ...);
zdnn_status zdnn_transform_quantized_ztensor(zdnn_ztensor *ztensor, bool saturation_control,
                                             int8_t clip_min, int8_t clip_max, const void *data);
zdnn_status zdnn_transform_origtensor(const zdnn_ztensor *ztensor, void *out_buf);
/* Copies the elements in row-major order. */
zdnn_status zdnn_reshape_ztensor(const zdnn_ztensor *src, zdnn_ztensor *dest);

/* ---- Operations. Those marked z17 return ZDNN_UNAVAILABLE_FUNCTION on a z16. ---- */

typedef enum zdnn_pool_padding ZDNN_ENUM_BASE {
  VALID_PADDING = 0,
  SAME_PADDING = 1,
} zdnn_pool_padding;

typedef enum zdnn_matmul_ops ZDNN_ENUM_BASE {
  MATMUL_OP_ADDITION = 0,
  MATMUL_OP_GREATER = 1,
  MATMUL_OP_GREATER_EQUAL = 2,
  MATMUL_OP_EQUAL = 3,
  MATMUL_OP_NOT_EQUAL = 4,
  MATMUL_OP_LESSER_EQUAL = 5,
  MATMUL_OP_LESSER = 6,
} zdnn_matmul_ops;

typedef enum zdnn_matmul_bcast_ops ZDNN_ENUM_BASE {
  MATMUL_BCAST_OP_ADDITION = 0,
  MATMUL_BCAST_OP_GREATER = 1,
  MATMUL_BCAST_OP_GREATER_EQUAL = 2,
  MATMUL_BCAST_OP_EQUAL = 3,
  MATMUL_BCAST_OP_NOT_EQUAL = 4,
  MATMUL_BCAST_OP_LESSER_EQUAL = 5,
  MATMUL_BCAST_OP_LESSER = 6,
} zdnn_matmul_bcast_ops;

typedef enum zdnn_softmax_act ZDNN_ENUM_BASE {
  SOFTMAX_ACT_NONE = 0,
  SOFTMAX_ACT_LOG = 1,
} zdnn_softmax_act;

typedef enum zdnn_conv2d_act ZDNN_ENUM_BASE {
  CONV2D_ACT_NONE = 0,
  CONV2D_ACT_RELU = 1,
} zdnn_conv2d_act;

typedef enum zdnn_reduce_ops ZDNN_ENUM_BASE {
  REDUCE_OP_MINIMUM = 0,
  REDUCE_OP_MINIMUM_IDX = 1,
  REDUCE_OP_MAXIMUM = 2,
  REDUCE_OP_MAXIMUM_IDX = 3,
} zdnn_reduce_ops;

typedef enum zdnn_moments_bessel ZDNN_ENUM_BASE {
  MOMENTS_BESSEL_POPULATION = 0,
  MOMENTS_BESSEL_SAMPLE = 1,
} zdnn_moments_bessel;

typedef enum lstm_gru_direction ZDNN_ENUM_BASE {
  FWD = 0,
  BWD = 1,
  BIDIR = 2,
} lstm_gru_direction;

/* Save areas and work areas are aligned to 4096. Given null, a call allocates its own. */
#define ZDNN_SOFTMAX_SAVEAREA_SIZE 8192
#define ZDNN_8K_SAVEAREA_SIZE 8192

/* Elementwise, on equal shapes. */
zdnn_status zdnn_add(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_sub(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_mul(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_div(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_min(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_max(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                     zdnn_ztensor *output);
zdnn_status zdnn_log(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_exp(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_tanh(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_sigmoid(const zdnn_ztensor *input, zdnn_ztensor *output);
/* clipping_value points to a float; null or zero means no upper bound. */
zdnn_status zdnn_relu(const zdnn_ztensor *input, const void *clipping_value, zdnn_ztensor *output);

/* z17. Elementwise; GELU is the tanh form. */
zdnn_status zdnn_sqrt(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_invsqrt(const zdnn_ztensor *input, float epsilon, zdnn_ztensor *output);
zdnn_status zdnn_gelu(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_leaky_relu(const zdnn_ztensor *input, const void *clipping_value,
                            float adjustment_factor, zdnn_ztensor *output);

/* a * b + c, where b and c are (1, 1, 1, dim1). */
zdnn_status zdnn_batchnorm(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                           const zdnn_ztensor *input_c, zdnn_ztensor *output);

/* Along dim1; dim3 is 1. */
zdnn_status zdnn_softmax(const zdnn_ztensor *input, void *save_area, zdnn_softmax_act act_func,
                         zdnn_ztensor *output);
/* z17. Over the first softmax_mask elements of each row (0 means all); the rest become zero. */
zdnn_status zdnn_softmax_mask(const zdnn_ztensor *input, void *save_area, zdnn_softmax_act act_func,
                              uint32_t softmax_mask, zdnn_ztensor *output);
/* z17. Along dim1; the _IDX forms give the first position, as ZDNN_BINARY_INT32. */
zdnn_status zdnn_reduce(const zdnn_ztensor *input, void *save_area, zdnn_reduce_ops op_type,
                        zdnn_ztensor *output);
/* z17. The Euclidean distance between rows; dim3 is 1. */
zdnn_status zdnn_norm(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                      zdnn_ztensor *output);
/* z17. The mean and the variance over dim3, dim2 and dim1, each (dim4, 1, 1, 1). */
zdnn_status zdnn_moments(const zdnn_ztensor *input, zdnn_moments_bessel bessel_correction_type,
                         zdnn_ztensor *output_a, zdnn_ztensor *output_b);
/* z17. (a - b) / sqrt(c + epsilon) * gamma + beta, with b and c as zdnn_moments gives them. */
zdnn_status zdnn_layernorm(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                           const zdnn_ztensor *input_c, float beta_value, float gamma_value,
                           float epsilon_value, zdnn_ztensor *output);

/* (S, 1, M, N) times (S, 1, N, P), then op_type with the row c, (S, 1, 1, P). */
zdnn_status zdnn_matmul_op(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                           const zdnn_ztensor *input_c, zdnn_matmul_ops op_type,
                           zdnn_ztensor *output);
/* S is 1 in b and c, or (z17) in a. Comparisons need a z17. */
zdnn_status zdnn_matmul_bcast_op(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                                 const zdnn_ztensor *input_c, zdnn_matmul_bcast_ops op_type,
                                 zdnn_ztensor *output);
/* z17. Stacked or broadcast; a transposed operand has dim2 and dim1 exchanged. */
zdnn_status zdnn_matmul_transpose_op(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                                     const zdnn_ztensor *input_c, bool transpose_a,
                                     bool transpose_b, zdnn_matmul_ops op_type,
                                     zdnn_ztensor *output);
/* z17. a is int8 or DLFLOAT16, b is int8 weights, and c is int8, or DLFLOAT16 if pre_computed. */
zdnn_status zdnn_quantized_matmul_op(const zdnn_ztensor *input_a, const zdnn_ztensor *input_b,
                                     const zdnn_ztensor *input_c, zdnn_matmul_ops op_type,
                                     int8_t clip_min, int8_t clip_max, bool disable_clipping,
                                     bool dequantize, bool pre_computed, void *work_area,
                                     zdnn_ztensor *output);

/* On (N, H, W, C). With both strides zero, the kernel covers the whole image. */
zdnn_status zdnn_meanreduce2d(const zdnn_ztensor *input, zdnn_ztensor *output);
zdnn_status zdnn_avgpool2d(const zdnn_ztensor *input, zdnn_pool_padding padding_type,
                           uint32_t kernel_height, uint32_t kernel_width, uint32_t stride_height,
                           uint32_t stride_width, zdnn_ztensor *output);
zdnn_status zdnn_maxpool2d(const zdnn_ztensor *input, zdnn_pool_padding padding_type,
                           uint32_t kernel_height, uint32_t kernel_width, uint32_t stride_height,
                           uint32_t stride_width, zdnn_ztensor *output);
/* The kernel is HWCK. clipping_value applies only with CONV2D_ACT_RELU. */
zdnn_status zdnn_conv2d(const zdnn_ztensor *input, const zdnn_ztensor *kernel,
                        const zdnn_ztensor *bias, zdnn_pool_padding padding_type,
                        uint32_t stride_height, uint32_t stride_width, zdnn_conv2d_act act_func,
                        const void *clipping_value, zdnn_ztensor *output);

/* The input is (steps, 1, batch, features); weights and biases are concatenated tensors. The dim4
 * of hn_output selects every step's state or only the last one computed. */
zdnn_status zdnn_lstm(const zdnn_ztensor *input, const zdnn_ztensor *h0, const zdnn_ztensor *c0,
                      const zdnn_ztensor *weights, const zdnn_ztensor *biases,
                      const zdnn_ztensor *hidden_weights, const zdnn_ztensor *hidden_biases,
                      lstm_gru_direction direction, void *work_area, zdnn_ztensor *hn_output,
                      zdnn_ztensor *cf_output);
zdnn_status zdnn_gru(const zdnn_ztensor *input, const zdnn_ztensor *h0, const zdnn_ztensor *weights,
                     const zdnn_ztensor *biases, const zdnn_ztensor *hidden_weights,
                     const zdnn_ztensor *hidden_biases, lstm_gru_direction direction,
                     void *work_area, zdnn_ztensor *hn_output);

#ifdef __cplusplus
}
#endif
#undef ZDNN_ENUM_BASE

#endif
