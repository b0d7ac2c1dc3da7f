// What generated code calls to reach the accelerator, one function per family of ZLow ops.
//
// Sizes are zDNN's transformed ones, and buffers are stickified and start on a page. A tensor may
// be empty, or past the machine's limits, in which case it is split. Each function returns a
// stickle_status, and names `node` in its message. The compiler builds its calls from these
// declarations, so a pointer is to const unless the function writes through it.
#pragma once

#include "lib/nnpa/Ops.h"
#include "runtime/Abi.h"

namespace stickle::runtime {
extern "C" {

/// Defined by generated code: the ops that it may call, which are all that it asks of zDNN.
extern const nnpa::OpSet stickleZdnnOps;

/// Program::openAccelerator.
int64_t stickleOpenAccelerator(Call *call, int64_t level, const char *simulator);

/// Gives the address of the call's count of saturated values, for kernels to add to.
int32_t stickleZdnnFindCounter(Call *call, const char *node, int64_t *address);

/// `parameter` is the op's attribute, such as a slope or a clipping value, or else 0.
int32_t stickleZdnnUnary(Call *call, const char *node, nnpa::OpKind op, int64_t dim4, int64_t dim3,
                         int64_t dim2, int64_t dim1, float parameter, const char *x, char *out);
int32_t stickleZdnnBinary(Call *call, const char *node, nnpa::OpKind op, int64_t dim4, int64_t dim3,
                          int64_t dim2, int64_t dim1, const char *x, const char *y, char *out);
int32_t stickleZdnnBatchNorm(Call *call, const char *node, int64_t dim4, int64_t dim3, int64_t dim2,
                             int64_t dim1, const char *x, const char *scale, const char *shift,
                             char *out);

int32_t stickleZdnnSoftmax(Call *call, const char *node, int64_t activation, int64_t dim4,
                           int64_t dim2, int64_t dim1, const char *x, char *workArea, char *out);
int32_t stickleZdnnReduce(Call *call, const char *node, int64_t operation, int64_t dim4,
                          int64_t dim3, int64_t dim2, int64_t dim1, const char *x, char *workArea,
                          char *out);

/// `stack` products of [m, n] and [n, p]. An operand that is not stacked is broadcast.
int32_t stickleZdnnMatMul(Call *call, const char *node, int64_t stack, int64_t m, int64_t n,
                          int64_t p, int64_t xIsStacked, int64_t yIsStacked, int64_t transposeX,
                          int64_t transposeY, const char *x, const char *y, const char *bias,
                          char *out);
int32_t stickleZdnnQuantizedMatMul(Call *call, const char *node, int64_t stack, int64_t m,
                                   int64_t n, int64_t p, int64_t yIsStacked, int64_t xIsInt8,
                                   int64_t precomputedBias, int64_t disableClipping,
                                   int64_t dequantize, const float *scalesAndOffsets, const char *x,
                                   const char *y, const char *bias, char *out);

/// `numbers` holds the kernel's height and width, the two strides, and the output's height and
/// width. Each run of `blockFilters` filters reads its own run of `blockChannels` channels.
/// `clip` bounds a ReLU from above, unless it is 0.
int32_t stickleZdnnConvolution(Call *call, const char *node, int64_t images, int64_t height,
                               int64_t width, int64_t channels, int64_t filters,
                               int64_t blockChannels, int64_t blockFilters, int64_t padding,
                               int64_t activation, float clip, const int64_t *numbers,
                               const char *x, const char *kernel, const char *bias, char *out);
int32_t stickleZdnnPool(Call *call, const char *node, nnpa::OpKind op, int64_t images,
                        int64_t height, int64_t width, int64_t channels, int64_t padding,
                        const int64_t *numbers, const char *x, char *out);

int32_t stickleZdnnLstm(Call *call, const char *node, int64_t direction, int64_t allSteps,
                        int64_t steps, int64_t batch, int64_t features, int64_t hidden,
                        const char *x, const char *h0, const char *c0, const char *weights,
                        const char *bias, const char *hiddenWeights, const char *hiddenBias,
                        char *workArea, char *hn, char *cf);
int32_t stickleZdnnGru(Call *call, const char *node, int64_t direction, int64_t allSteps,
                       int64_t steps, int64_t batch, int64_t features, int64_t hidden,
                       const char *x, const char *h0, const char *weights, const char *bias,
                       const char *hiddenWeights, const char *hiddenBias, char *workArea, char *hn);
}
} // namespace stickle::runtime
