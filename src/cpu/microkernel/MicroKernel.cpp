#include "cpu/microkernel/MicroKernel.h"

namespace stickle::cpu {
namespace {

using enum Format;
using enum Features;

/// A contraction takes the first row that suits the target and its operands.
// clang-format off
constexpr MicroKernel kMicroKernels[] = {
    // name                left right sum depth words features       spare pack          multiply
    {"u8i8_vpdpbusd",      U8,  I8,  I32, 4,    1,    Vpdpbusd,         0, packBytes<0>, multiplyWords<vpdpbusd>},
    {"u8i8_pmaddubsw_by4", U8,  I8,  I32, 4,    1,    Pmaddubsw,        1, packBytes<4>, multiplyWords<pmaddubsw>, multiplyInSixteenBits},
    {"u8i8_pmaddubsw",     U8,  I8,  I32, 4,    1,    Pmaddubsw,        1, packBytes<1>, multiplyWords<pmaddubsw>},
    {"i8_sdot",            I8,  I8,  I32, 4,    1,    Sdot,             0, packBytes<0>, multiplyWords<sdot>},
    {"i16_vpdpwssd",       I16, I16, I32, 2,    1,    Vpdpbusd,         0, packPanels,   multiplyWords<vpdpwssd>},
    {"i16_pmaddwd",        I16, I16, I32, 2,    1,    Pmaddwd,          1, packPanels,   multiplyWords<pmaddwd>},
    {"i16_vmaeh",          I16, I16, I32, 2,    1,    Vmaeh,            0, packPanels,   multiplyWords<vmaeh>},
    {"i16",                I16, I16, I32, 2,    1,    None,             1, packPanels,   multiplyWords<shiftAndMultiply>},
    {"i32",                I32, I32, I32, 1,    1,    None,             0, packPanels,   multiplyWords<multiplyThenAdd>},
    {"i64",                I64, I64, I64, 1,    1,    None,             0, packPanels,   multiplyWords<multiplyThenAdd>},
    {"f32_fma",            F32, F32, F32, 1,    1,    FusedMultiplyAdd, 0, packPanels,   multiplyWords<fusedMultiplyAdd>},
    {"f32",                F32, F32, F32, 1,    1,    None,             0, packPanels,   multiplyWords<multiplyThenAdd>},
    {"f64_fma",            F64, F64, F64, 1,    1,    FusedMultiplyAdd, 0, packPanels,   multiplyWords<fusedMultiplyAdd>},
    {"f64",                F64, F64, F64, 1,    1,    None,             0, packPanels,   multiplyWords<multiplyThenAdd>},
};
// clang-format on

} // namespace

Type typeOf(Format format, MLIRContext *context) {
  Builder builder(context);
  switch (format) {
  case F32:
    return builder.getF32Type();
  case F64:
    return builder.getF64Type();
  case I64:
    return builder.getI64Type();
  case I32:
    return builder.getI32Type();
  case I16:
    return builder.getI16Type();
  case I8:
  case U8:
    return builder.getI8Type();
  }
  llvm_unreachable("not a format");
}

SmallVector<const MicroKernel *> microKernelsFor(const Target &target, Type accumulator) {
  SmallVector<const MicroKernel *> kernels;
  for (const MicroKernel &kernel : kMicroKernels)
    if (target.has(kernel.features) &&
        typeOf(kernel.accumulator, accumulator.getContext()) == accumulator)
      kernels.push_back(&kernel);
  return kernels;
}

Tile Tile::choose(const MicroKernel &kernel, const Target &target, const nn::Size &columns,
                  MLIRContext *context) {
  // A tile one vector wide loads a word for each multiply-add, which costs it about this much.
  constexpr double kNarrowSpeed = 0.85;
  Tile tile{.kernel = &kernel,
            .left = typeOf(kernel.left, context),
            .right = typeOf(kernel.right, context),
            .accumulator = typeOf(kernel.accumulator, context),
            .rows = target.tuning.tileRows,
            .vectors = target.tuning.tileVectors};
  tile.lanes = target.vectorBytes / tile.wordBytes();
  std::optional<int64_t> count = columns.constant();
  while (count && tile.vectors > 1 &&
         llvm::alignTo(*count, tile.width() / 2) <
             kNarrowSpeed * llvm::alignTo(*count, tile.width())) {
    tile.vectors /= 2;
    tile.rows = target.tuning.narrowTileRows;
  }
  tile.rows -= kernel.spareRows;
  return tile;
}

std::optional<Tile> Tile::read(MicroKernelAttr attribute, const Target &target) {
  for (const MicroKernel *kernel : microKernelsFor(target, attribute.getAccumulator())) {
    if (kernel->name != attribute.getName())
      continue;
    // For a result exactly one panel wide, the choice is that panel's.
    Tile tile = choose(*kernel, target, attribute.getColumns(), attribute.getContext());
    if (tile.attribute() == attribute)
      return tile;
  }
  return std::nullopt;
}

MicroKernelAttr Tile::attribute() const {
  return MicroKernelAttr::get(left.getContext(), kernel->name, left, right, accumulator, rows,
                              width(), kernel->depthPerStep, panelWordsPerStep() * wordBytes());
}

} // namespace stickle::cpu
