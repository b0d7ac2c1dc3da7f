// The CPUs that code is generated for.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace stickle {

/// The accumulators of a contraction: `rows` by `vectors` registers.
struct RegisterTile {
  int64_t rows, vectors;
};

/// The instructions that multiply small integers and add neighbouring products. Every x86 CPU also
/// has `pmaddwd`.
enum class DotProducts { None, Pmaddubsw, Vnni, Sdot, EvenOdd };

struct Target {
  /// As `--target` spells it.
  std::string name;
  /// As LLVM spells them.
  std::string triple, cpu, features;
  int64_t vectorRegisters, vectorBytes;
  RegisterTile tile;
  DotProducts dotProducts;
  /// The features, or the CPU name, by which LLVM shows that the host runs this target.
  std::string hostMarks;
  /// The accelerator that this machine comes with: "off", "z16" or "z17".
  std::string nnpa = "off";

  bool isX86() const { return triple.starts_with("x86_64"); }
  bool hasFusedMultiplyAdd() const { return cpu != "x86-64"; }
  bool isIbmZ() const { return triple.starts_with("s390x"); }
  bool isBigEndian() const { return isIbmZ(); }
};

llvm::ArrayRef<Target> allTargets();
/// "native" gives the best of allTargets() that this machine runs.
std::optional<Target> findTarget(llvm::StringRef name);

} // namespace stickle
