// DequantizePacked, which reads GGUF's quantized blocks. A format is a formula for element `i` of
// a block, in float32 and in the order of operations that the specification gives.
#include "import/onnx/ops/GgufCodebooks.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// `width` bits of a number, from bit `first` up.
Scalar bits(X number, X first, int width) {
  return (number >> first.to(DType::Int32)) & ((1 << width) - 1);
}

Scalar real(X number) { return number.to(DType::Float32); }
Scalar halfFromBits(X number) { return real(number.to(DType::UInt16).bitcast(DType::Float16)); }

/// Reads one block's little-endian fields, at offsets in bytes. Integers come as int32.
struct Packed {
  Tensor blocks;
  Scalar block;

  Scalar byte(X offset) const { return blocks.at({block, offset}).to(DType::Int32); }
  Scalar signedByte(X offset) const { return real(byte(offset).to(DType::Int8)); }
  Scalar pair(X offset) const { return byte(offset) | byte(offset + 1) << 8; }
  Scalar word(X offset) const { return pair(offset) | pair(offset + 2) << 16; }
  Scalar half(X offset) const { return halfFromBits(pair(offset)); }

  /// Entry `i` of a list of fields. They fill the lowest bits of `run` bytes, then the next bits of
  /// the same bytes, and so on until those are full.
  Scalar field(X offset, int width, X i, int run = 1) const {
    int perByte = 8 / width;
    return bits(byte(offset + i / (run * perByte) * run + i % run), i / run % perByte * width,
                width);
  }
};

using B = const Packed &;

Scalar fiveBits(B b, int offset, X i) {
  return b.field(offset + 4, 4, i, 16) | b.field(offset, 1, i) << 4;
}

// The K formats scale each 16 or 32 elements by an integer, and the whole block by a float.

Scalar q2K(B b, X i) {
  Scalar scales = b.byte(i / 16);
  return b.half(80) * real(scales & 15) * real(b.field(16, 2, i, 32)) -
         b.half(82) * real(scales >> 4);
}

Scalar q3K(B b, X i) {
  Scalar scale = b.field(96, 4, i / 16, 8) | b.field(104, 2, i / 16, 4) << 4;
  Scalar code = b.field(32, 2, i, 32) | b.field(0, 1, i, 32) << 2;
  return b.half(108) * real(scale - 32) * real(code - 4);
}

/// Q4_K and Q5_K have eight 6-bit scales and eight minima in 12 bytes. The last four of each keep
/// their high bits above the first four.
Scalar scaleAndShift(B b, X i, X code) {
  Scalar lane = i / 32 % 4;
  auto factor = [&](int which) {
    Scalar shared = b.byte(4 + 4 * which + lane), low = bits(b.byte(12 + lane), 4 * which, 4);
    return b.half(2 * which) * real(select(i < 128, shared & 63, low | shared >> 6 << 4));
  };
  Scalar scaled = factor(0) * real(code);
  return scaled - factor(1);
}

Scalar q5K(B b, X i) {
  return scaleAndShift(b, i, b.field(48, 4, i, 32) | b.field(16, 1, i, 32) << 4);
}

Scalar q6K(B b, X i) {
  Scalar code = b.field(0, 4, i, 64) | b.field(128, 2, i, 32) << 4;
  return b.half(208) * b.signedByte(192 + i / 16) * real(code - 32);
}

// The IQ formats look their elements up.

/// The sign of element `i` among eight, of which an even number are negative. Seven are stored.
Scalar evenSign(X seven, X i) {
  Scalar parity = seven;
  for (int distance : {4, 2, 1})
    parity = parity ^ parity >> distance;
  return bits(seven | parity << 7, i % 8, 1);
}

Scalar withSign(X scale, X magnitude, X isNegative) {
  return scale * real(magnitude) * real(1 - 2 * isNegative);
}

/// A word holds the signs of 32 elements, and above them their scale.
Scalar bySharedWord(B b, X i, X word, double unit, X magnitude) {
  return withSign(b.half(0) * (0.5 + real(bits(word, 28, 4))) * unit, magnitude,
                  evenSign(bits(word, i / 8 % 4 * 7, 7), i));
}

Scalar iq2Xxs(B b, X i) {
  Scalar start = 2 + i / 32 * 8;
  return bySharedWord(b, i, b.word(start + 4), 0.25,
                      lookUp(kIq2Xxs, b.byte(start + i / 8 % 4), i % 8));
}

Scalar iq3Xxs(B b, X i) {
  return bySharedWord(b, i, b.word(66 + i / 32 * 4), 0.5,
                      lookUp(kIq3Xxs, b.byte(2 + i / 4), i % 4));
}

Scalar iq2Scale(B b, int offset, X i) {
  return b.half(0) * (0.5 + real(b.field(offset, 4, i / 16))) * 0.25;
}

Scalar iq2Xs(B b, X i) {
  Scalar code = b.pair(2 + i / 8 * 2);
  return withSign(iq2Scale(b, 66, i), lookUp(kIq2Xs, code & 511, i % 8), evenSign(code >> 9, i));
}

Scalar iq2S(B b, X i) {
  Scalar row = b.byte(2 + i / 8) | b.field(66, 2, i / 8) << 8;
  return withSign(iq2Scale(b, 74, i), lookUp(kIq2S, row, i % 8), b.field(34, 1, i));
}

Scalar iq3S(B b, X i) {
  Scalar row = b.byte(2 + i / 4) | b.field(66, 1, i / 4) << 8;
  return withSign(b.half(0) * real(2 * b.field(106, 4, i / 32) + 1), lookUp(kIq3S, row, i % 4),
                  b.field(74, 1, i));
}

/// -1, 0 or 1, moved an eighth up or down.
Scalar nudged(X row, X i, X goesDown) {
  return real(lookUp(kIq1S, row, i % 8)) + select(goesDown != 0, -0.125, 0.125);
}

Scalar iq1S(B b, X i) {
  Scalar shared = b.pair(34 + i / 32 * 2);
  Scalar row = b.byte(2 + i / 8) | bits(shared, i / 8 % 4 * 3, 3) << 8;
  return b.half(0) * real(2 * bits(shared, 12, 3) + 1) * nudged(row, i, shared >> 15);
}

Scalar iq1M(B b, X i) {
  // The block's scale is spread over the top four bits of four pairs of bytes.
  Scalar spread = 0;
  for (int part : llvm::seq(4))
    spread = spread | b.byte(49 + 2 * part) >> 4 << 4 * part;
  Scalar scale = bits(b.pair(48 + i / 64 * 2), i / 16 % 4 * 3, 3), high = b.field(32, 4, i / 8);
  return halfFromBits(spread) * real(2 * scale + 1) *
         nudged(b.byte(i / 8) | (high & 7) << 8, i, high >> 3);
}

Scalar entry(ArrayRef<Scalar> table, X position) {
  return Tensor::of(table, DType::Int32).at(position);
}

Scalar nonLinear(X code) {
  return real(
      entry({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, code));
}

Scalar iq4Xs(B b, X i) {
  Scalar scale = b.field(4, 4, i / 32) | b.field(2, 2, i / 32) << 4;
  return b.half(0) * real(scale - 32) * nonLinear(b.field(8, 4, i, 16));
}

/// A byte is a fraction of 256, with up to five ternary digits. They fill runs of 32, 16 and 4
/// bytes, a digit at a time.
Scalar tq1(B b, X i) {
  Scalar offset = select(i < 160, i % 32, select(i < 240, 32 + i % 16, 48 + i % 4));
  Scalar digit = select(i < 160, i / 32, select(i < 240, i / 16 - 10, i / 4 - 60));
  Scalar fraction = (b.byte(offset) * entry({1, 3, 9, 27, 81}, digit)) & 255;
  return b.half(52) * real((fraction * 3 >> 8) - 1);
}

// The FP4 formats hold 4-bit floats. Here these are doubled, to be whole, and their scales halved.

Scalar doubledFloat4(X code) {
  return real(entry({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code));
}

/// The scale is a power of two. The least two are denormal once they are halved.
Scalar mxFp4(B b, X i) {
  Scalar exponent = b.byte(0);
  Scalar scale = select(exponent < 2, (exponent + 1) << 21, (exponent - 1) << 23);
  return scale.bitcast(DType::Float32) * doubledFloat4(b.field(1, 4, i, 16));
}

/// The scales are 8-bit floats without a sign, whose NaN counts as 0.
Scalar nvFp4(B b, X i) {
  Scalar code = b.byte(i / 16), exponent = bits(code, 3, 4), mantissa = code & 7;
  Scalar units = select(exponent == 0, 2 * mantissa, (8 + mantissa) << exponent);
  return real(select(code == 127, 0, units)) * 0x1p-11 * doubledFloat4(b.field(4, 4, i, 8));
}

struct Format {
  StringRef name;
  /// In each block.
  int64_t elements, bytes;
  Scalar (*decode)(B block, X i);
};

const Format kFormats[] = {
    {"gguf:q1_0", 128, 18, [](B b, X i) { return b.half(0) * real(2 * b.field(2, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](B b, X i) { return b.half(0) * real(b.field(2, 2, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](B b, X i) { return b.half(0) * real(b.field(2, 4, i, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](B b, X i) { return b.half(0) * real(b.field(4, 4, i, 16)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b, X i) { return b.half(0) * real(fiveBits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b, X i) { return b.half(0) * real(fiveBits(b, 4, i)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b, X i) { return b.half(0) * b.signedByte(2 + i); }},
    {"gguf:q8_1", 32, 36, [](B b, X i) { return b.half(0) * b.signedByte(4 + i); }},
    {"gguf:q2_k", 256, 84, q2K},
    {"gguf:q3_k", 256, 110, q3K},
    {"gguf:q4_k", 256, 144, [](B b, X i) { return scaleAndShift(b, i, b.field(16, 4, i, 32)); }},
    {"gguf:q5_k", 256, 176, q5K},
    {"gguf:q6_k", 256, 210, q6K},
    {"gguf:q8_k", 256, 292,
     [](B b, X i) { return b.word(0).bitcast(DType::Float32) * b.signedByte(4 + i); }},
    {"gguf:iq1_s", 256, 50, iq1S},
    {"gguf:iq1_m", 256, 56, iq1M},
    {"gguf:iq2_xxs", 256, 66, iq2Xxs},
    {"gguf:iq2_xs", 256, 74, iq2Xs},
    {"gguf:iq2_s", 256, 82, iq2S},
    {"gguf:iq3_xxs", 256, 98, iq3Xxs},
    {"gguf:iq3_s", 256, 110, iq3S},
    {"gguf:iq4_nl", 32, 18, [](B b, X i) { return b.half(0) * nonLinear(b.field(2, 4, i, 16)); }},
    {"gguf:iq4_xs", 256, 136, iq4Xs},
    {"gguf:tq1_0", 256, 54, tq1},
    {"gguf:tq2_0", 256, 66, [](B b, X i) { return b.half(64) * real(b.field(0, 2, i, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, mxFp4},
    {"gguf:nvfp4", 64, 36, nvFp4},
};

Tensor dequantizePacked(Node &node) {
  StringRef name = node.text("format");
  const Format *format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats))
    refuse("'{0}' is not one of ONNX's packed formats", name);
  DType dtype = node.dtype("output_dtype", DType::Float32);
  if (!dtype.isFloat() || dtype.bits() < 16)
    refuse("attribute 'output_dtype' must be a float of 16 bits or more, not {0}", dtype.name());
  Shape shape = toShape(node.integers("shape"));
  if (shape.empty())
    refuse("attribute 'shape' is empty");
  expectPossibleShape(shape);
  divideExactly(shape.back(), format->elements, "rows of {} do not divide into blocks of {}");
  if (node[0].dtype() != DType::UInt8)
    refuse("the input must hold uint8, not {0}", node[0].dtype().name());

  Size count = nn::product(shape).floorDiv(format->elements);
  Tensor blocks =
      node[0].expectShape(count * format->bytes, "the input").reshape({count, format->bytes});
  return generate({count, format->elements},
                  [&](Scalars at) { return format->decode({blocks, at[0]}, at[1]).to(dtype); })
      .reshape(shape);
}

} // namespace

const OperatorTable kGgufOperators = {
    {"DequantizePacked", 29, dequantizePacked},
};

} // namespace stickle::onnx
