// What generated code calls to reach the accelerator, one function per family of ZLow ops.
//
// Sizes are zDNN's transformed ones, and buffers are stickified and start on a page. A tensor may
// be empty, or past the machine's limits, in which case it is split. Each function returns a
// stickle_status, and names `node` in its message.
#pragma once

#include "runtime/Abi.h"

namespace stickle::runtime {
extern "C" {

/// Program::openAccelerator.
int64_t stickleOpenAccelerator(Call *call, int64_t level, const char *simulator);

/// Gives the address of the call's count of saturated values, for kernels to add to.
int64_t stickleZdnnFindCounter(Call *call, const char *node, int64_t *address);

/// `function` is an nnpa_function_code. `parameter` is ReLU's slope or InvSqrt's epsilon.
int64_t stickleZdnnUnary(Call *call, const char *node, int64_t function, int64_t dim4, int64_t dim3,
                         int64_t dim2, int64_t dim1, float parameter, char *x, char *out);
int64_t stickleZdnnBinary(Call *call, const char *node, int64_t function, int64_t dim4,
                          int64_t dim3, int64_t dim2, int64_t dim1, char *x, char *y, char *out);
int64_t stickleZdnnBatchNorm(Call *call, const char *node, int64_t dim4, int64_t dim3, int64_t dim2,
                             int64_t dim1, char *x, char *scale, char *shift, char *out);

int64_t stickleZdnnSoftmax(Call *call, const char *node, int64_t activation, int64_t dim4,
                           int64_t dim2, int64_t dim1, char *x, char *workArea, char *out);
int64_t stickleZdnnReduce(Call *call, const char *node, int64_t operation, int64_t dim4,
                          int64_t dim3, int64_t dim2, int64_t dim1, char *x, char *workArea,
                          char *out);

/// `stack` products of [m, n] and [n, p]. An operand that is not stacked is broadcast.
int64_t stickleZdnnMatMul(Call *call, const char *node, int64_t stack, int64_t m, int64_t n,
                          int64_t p, int64_t xIsStacked, int64_t yIsStacked, int64_t transposeX,
                          int64_t transposeY, char *x, char *y, char *bias, char *out);
int64_t stickleZdnnQuantizedMatMul(Call *call, const char *node, int64_t stack, int64_t m,
                                   int64_t n, int64_t p, int64_t yIsStacked, int64_t xIsInt8,
                                   int64_t precomputedBias, int64_t disableClipping,
                                   int64_t dequantize, const float *scalesAndOffsets, char *x,
                                   char *y, char *bias, char *out);

/// `numbers` holds the kernel's height and width, the two strides, and the output's height and
/// width. Each run of `blockFilters` filters reads its own run of `blockChannels` channels.
int64_t stickleZdnnConvolution(Call *call, const char *node, int64_t images, int64_t height,
                               int64_t width, int64_t channels, int64_t filters,
                               int64_t blockChannels, int64_t blockFilters, int64_t padding,
                               int64_t activation, const int64_t *numbers, char *x, char *kernel,
                               char *bias, char *out);
int64_t stickleZdnnPool(Call *call, const char *node, int64_t function, int64_t images,
                        int64_t height, int64_t width, int64_t channels, int64_t padding,
                        const int64_t *numbers, char *x, char *out);

int64_t stickleZdnnLstm(Call *call, const char *node, int64_t direction, int64_t allSteps,
                        int64_t steps, int64_t batch, int64_t features, int64_t hidden, char *x,
                        char *h0, char *c0, char *weights, char *bias, char *hiddenWeights,
                        char *hiddenBias, char *workArea, char *hn, char *cf);
int64_t stickleZdnnGru(Call *call, const char *node, int64_t direction, int64_t allSteps,
                       int64_t steps, int64_t batch, int64_t features, int64_t hidden, char *x,
                       char *h0, char *weights, char *bias, char *hiddenWeights, char *hiddenBias,
                       char *workArea, char *hn);
}
} // namespace stickle::runtime
