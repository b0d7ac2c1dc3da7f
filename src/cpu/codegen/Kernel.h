// A kernel while it is being written.
#pragma once

#include "cpu/codegen/VectorContext.h"
#include "target/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::cpu {

using OpSet = DenseSet<Operation *>;

/// The functions of one module, each written once.
class KernelLibrary {
public:
  KernelLibrary(ModuleOp module, const Target &target) : target(target), symbols(module) {}

  /// Adds `kernel`, unless an equal one is there already, and gives the one that stays.
  func::FuncOp intern(OwningOpRef<func::FuncOp> kernel);
  /// The helper function of this name; `write` fills it in on first use.
  func::FuncOp helper(StringRef name, TypeRange parameters,
                      function_ref<void(ImplicitLocOpBuilder &, ValueRange)> write);

  const Target &target;

private:
  SymbolTable symbols;
  std::map<size_t, SmallVector<func::FuncOp, 1>> kernelsByHash;
  unsigned kernelCount = 0;
};

/// Code is written against the tensors and scalars of `@main`. What it uses becomes its parameters.
class Kernel {
public:
  /// The launch will stand before `position`.
  Kernel(KernelLibrary &library, const OpSet &inlined, Operation *position, Location loc);

  /// The work items of one call are [begin, end).
  Size begin() const { return Size::symbol(fixedParameters[0]); }
  Size end() const { return Size::symbol(fixedParameters[1]); }

  const Tuning &tuning() const { return library.target.tuning; }
  /// The 32-bit elements in a vector register.
  int64_t lanes() const { return library.target.vectorBytes / 4; }

  /// Gives `result` a buffer that starts with the contents of `initial`, or undefined if that is
  /// null.
  void addOutput(Value result, Value initial = {});
  bool isOutput(Value tensor) const { return llvm::is_contained(results, tensor); }
  /// Keeps one row of `tensor` at a time in scratch memory; `start` is the current row's position.
  void addLocalRow(Value tensor, const Size &start, const Size &length);
  /// Keeps the latest `lines` lines of one image of `tensor` in scratch memory; see
  /// LineBuffering.cpp.
  void addLocalLines(Value tensor, int64_t lines);
  Value allocateScratch(Type element, const Size &count);
  /// Scratch for one index, which is zero when a thread starts on a launch.
  Value allocateClearedIndex();
  /// Scratch that holds `length` copies of a constant, or of a scalar of `@main`.
  Value rowOf(Value scalar, int64_t length);
  /// How many elements into its buffer an element of `tensor` lies.
  Size positionOf(Value tensor, ArrayRef<Size> indices) const;
  Address addressOf(Value tensor, const Size &position);

  /// Finishes the function, and replaces the outputs by the results of a launch of it.
  Operation *launch(StringRef name, const Size &items, const Size &cycles, Value flops = {});

  KernelLibrary &library;
  /// The ops whose elements are computed where they are used.
  const OpSet &inlined;
  /// Build in the kernel, and in `@main` just before its launch.
  ImplicitLocOpBuilder builder, outside;

private:
  Value addParameter(Value argument, Type type);
  void captureScalars();

  struct Buffer {
    Value pointer;
    Size start;
  };

  OwningOpRef<func::FuncOp> function;
  Block *body;
  std::array<Value, 3> fixedParameters;
  Values inputs, initials, results;
  DenseMap<Value, Buffer> buffers;
  DenseMap<Value, int64_t> localLines;
  DenseMap<std::pair<Value, int64_t>, Value> filledRows;
  Size scratchBytes;
  int64_t clearedIndices = 0;
};

} // namespace stickle::cpu
