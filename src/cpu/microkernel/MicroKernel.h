// A micro-kernel is the innermost loop of a GEMM. It keeps a tile of sums in registers, and adds to
// them one step of depth at a time. MicroKernel.cpp has the table of them all.
#pragma once

#include "cpu/microkernel/Multiply.h"
#include "cpu/microkernel/Pack.h"

namespace stickle::cpu {

/// The numbers that a micro-kernel takes or sums.
enum class Format { F32, F64, I64, I32, I16, I8, U8 };

Type typeOf(Format format, MLIRContext *context);

struct MicroKernel {
  StringLiteral name;
  Format left, right, accumulator;
  /// The products that one step adds to each sum.
  int64_t depthPerStep;
  /// What one step reads of each column of a panel, in words of the accumulator's width.
  int64_t wordsPerColumn;
  Features features;
  /// The rows that the tile gives up, so that products have a register on their way to the sums.
  int64_t spareRows;
  PackFunction pack;
  MultiplyFunction multiply;
  /// Optional: a quicker way to do kUnrolledSteps steps.
  UnrolledMultiplyFunction multiplyUnrolled = nullptr;

  /// Whether the panels are plain copies, which a kernel can also make as it runs. Any other pack
  /// function is given the weights' values.
  bool hasPlainPanels() const { return pack == packPanels; }
};

/// Those that the target can run and that sum in this type, the fastest first. The last takes any
/// operands.
SmallVector<const MicroKernel *> microKernelsFor(const Target &target, Type accumulator);

/// A micro-kernel, with the shape of its sums in the target's registers.
struct Tile {
  /// The target's own shape, or a narrower one where too many of its lanes would go unused.
  static Tile choose(const MicroKernel &kernel, const Target &target, const nn::Size &columns,
                     MLIRContext *context);
  /// The inverse of attribute(). Gives nothing if the target has no such micro-kernel.
  static std::optional<Tile> read(MicroKernelAttr attribute, const Target &target);
  MicroKernelAttr attribute() const;

  const MicroKernel *kernel;
  Type left, right, accumulator;
  int64_t rows, vectors, lanes;

  /// The columns of a panel, the unit in which the right operand is stored.
  int64_t width() const { return vectors * lanes; }
  VectorType vector() const { return VectorType::get(lanes, accumulator); }
  /// Offsets and strides count words, which are as wide as one sum.
  int64_t wordBytes() const { return accumulator.getIntOrFloatBitWidth() / 8; }
  int64_t leftPerWord() const { return 8 * wordBytes() / left.getIntOrFloatBitWidth(); }
  int64_t leftWordsPerStep() const { return kernel->depthPerStep / leftPerWord(); }
  int64_t panelWordsPerStep() const { return width() * kernel->wordsPerColumn; }
};

} // namespace stickle::cpu
