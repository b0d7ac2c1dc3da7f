// The table of the accelerator's ops. The compiler, the runtime and the simulator all read it, and
// none of them has a default case. docs/adding-an-nnpa-op.md says how to add a row.
#pragma once

#include "lib/nnpa/Limits.h"

// An OP is an op of both ZHigh and ZLow, whose C++ classes have its name. A VARIANT is what one of
// them becomes for some operands or attributes.
// clang-format off
#define STICKLE_NNPA_OPS(OP, VARIANT)                                                              \
  /* Name                   Family     Function of zDNN          Function code       Since */      \
  OP(Add,                   Binary,    zdnn_add,                 ADD,                Z16)          \
  OP(Sub,                   Binary,    zdnn_sub,                 SUB,                Z16)          \
  OP(Mul,                   Binary,    zdnn_mul,                 MUL,                Z16)          \
  OP(Div,                   Binary,    zdnn_div,                 DIV,                Z16)          \
  OP(Min,                   Binary,    zdnn_min,                 MIN,                Z16)          \
  OP(Max,                   Binary,    zdnn_max,                 MAX,                Z16)          \
  OP(Log,                   Unary,     zdnn_log,                 LOG,                Z16)          \
  OP(Exp,                   Unary,     zdnn_exp,                 EXP,                Z16)          \
  OP(Relu,                  Unary,     zdnn_relu,                RELU,               Z16)          \
  OP(Tanh,                  Unary,     zdnn_tanh,                TANH,               Z16)          \
  OP(Sigmoid,               Unary,     zdnn_sigmoid,             SIGMOID,            Z16)          \
  OP(Sqrt,                  Unary,     zdnn_sqrt,                SQRT,               Z17)          \
  OP(InvSqrt,               Unary,     zdnn_invsqrt,             INVSQRT,            Z17)          \
  OP(Gelu,                  Unary,     zdnn_gelu,                GELU,               Z17)          \
  OP(LeakyRelu,             Unary,     zdnn_leaky_relu,          RELU,               Z17)          \
  OP(BatchNorm,             BatchNorm, zdnn_batchnorm,           BATCHNORMALIZATION, Z16)          \
  OP(Softmax,               Softmax,   zdnn_softmax,             SOFTMAX,            Z16)          \
  OP(ReduceMax,             Reduce,    zdnn_reduce,              REDUCE,             Z17)          \
  OP(ReduceMin,             Reduce,    zdnn_reduce,              REDUCE,             Z17)          \
  OP(MatMul,                MatMul,    zdnn_matmul_op,           MATMUL_OP,          Z16)          \
  VARIANT(MatMulBroadcastY, MatMul,    zdnn_matmul_bcast_op,     MATMUL_OP_BCAST23,  Z16)          \
  VARIANT(MatMulBroadcastX, MatMul,    zdnn_matmul_bcast_op,     MATMUL_OP_BCAST1,   Z17)          \
  VARIANT(MatMulTransposed, MatMul,    zdnn_matmul_transpose_op, MATMUL_OP,          Z17)          \
  OP(QuantizedMatMul,       MatMul,    zdnn_quantized_matmul_op, MATMUL_OP,          Z17)          \
  OP(Conv2D,                Conv,      zdnn_conv2d,              CONVOLUTION,        Z16)          \
  OP(MaxPool2D,             Pool,      zdnn_maxpool2d,           MAXPOOL2D,          Z16)          \
  OP(AvgPool2D,             Pool,      zdnn_avgpool2d,           AVGPOOL2D,          Z16)          \
  OP(MeanReduce2D,          Pool,      zdnn_avgpool2d,           AVGPOOL2D,          Z16)          \
  OP(LSTM,                  Recurrent, zdnn_lstm,                LSTMACT,            Z16)          \
  OP(GRU,                   Recurrent, zdnn_gru,                 GRUACT,             Z16)
// clang-format on
#define STICKLE_SKIP(...)

namespace stickle::nnpa {

/// The ops of a family are verified, lowered and split alike.
enum class OpFamily { Unary, Binary, BatchNorm, Softmax, Reduce, MatMul, Conv, Pool, Recurrent };

/// A row of the table. Generated code passes it to the runtime as an i64.
enum class OpKind : int64_t {
#define STICKLE_ROW(name, ...) name,
  STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
};

struct OpInfo {
  OpFamily family;
  /// What the machine's instruction is given.
  nnpa_function_code code;
  /// The first generation that has the op.
  Level since;
};

constexpr OpInfo kOpInfos[] = {
#define STICKLE_ROW(name, family, function, code, since)                                           \
  {OpFamily::family, NNPA_##code, Level::since},
    STICKLE_NNPA_OPS(STICKLE_ROW, STICKLE_ROW)
#undef STICKLE_ROW
};

constexpr OpInfo infoOf(OpKind kind) { return kOpInfos[static_cast<int64_t>(kind)]; }
constexpr bool isAvailable(OpKind kind, Level level) { return infoOf(kind).since <= level; }

/// A set of ops has one bit for each.
using OpSet = int64_t;
static_assert(std::size(kOpInfos) < 64);
constexpr OpSet bitOf(OpKind kind) { return OpSet{1} << static_cast<int64_t>(kind); }

} // namespace stickle::nnpa
