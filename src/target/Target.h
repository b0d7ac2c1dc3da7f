// The CPUs that code is generated for: what each can do, and the sizes that suit it.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/BitmaskEnum.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace stickle {

/// The instructions that the compiler asks about. `|` makes a set of them.
enum class Features {
  None = 0,
  FusedMultiplyAdd = 1 << 0,
  /// Between f16 and f32.
  F16Conversions = 1 << 1,
  /// The integer dot products, by their instructions' names: x86's three, Arm's and IBM Z's.
  /// A CPU with `vpdpbusd` has `vpdpwssd` too.
  Pmaddwd = 1 << 2,
  Pmaddubsw = 1 << 3,
  Vpdpbusd = 1 << 4,
  Sdot = 1 << 5,
  Vmaeh = 1 << 6,
  /// IBM Z's conversions to and from DLFLOAT16.
  NnpAssist = 1 << 7,
  /// A mode in which denormal numbers count as zero. Strict precision does without it.
  FlushDenormals = 1 << 8,
  LLVM_MARK_AS_BITMASK_ENUM(FlushDenormals)
};
LLVM_ENABLE_BITMASK_ENUMS_IN_NAMESPACE();

/// How far the arithmetic may depart from what the model says, for speed; see docs/numbers.md.
enum class Precision { Strict, F32, SixteenBit };

/// What schedules take their block sizes from. The defaults were measured on an AMD Zen 3.
struct Tuning {
  /// The accumulators of a micro-kernel, as rows of vector registers. They leave a register for
  /// each vector of weights, and one for the broadcast activation.
  int64_t tileRows, tileVectors;
  /// The rows of a tile that is narrower than that, and of a direct contraction's. More would each
  /// need a pointer.
  int64_t narrowTileRows = 8;
  /// So many independent sums keep two multiply-add units busy at a latency of four cycles.
  int64_t busyAccumulators = 8;
  /// Of one core's data caches.
  int64_t l1Bytes = 32 << 10, l2Bytes = 512 << 10, cacheLineBytes = 64;

  /// Rows in a block of a GEMM: enough to hide fetching each weight, and few enough for the L2.
  int64_t maxBlockRows = 144, minBlockRows = 64, minAttentionRows = 24;
  /// Narrow blocks share well between threads. Where an item would be short, they are wide.
  int64_t narrowBlockColumns = 64, wideBlockColumns = 256, shallowBlockDepth = 64;
  /// Few enough for a block's points and sums to stay in the L2.
  int64_t winogradBlockTiles = 24, winogradBlockChannels = 64;
  /// Enough work to hide a work item's set-up, and little enough to share between threads.
  int64_t cyclesPerItem = 2048, productsPerItem = 64 << 10;

  /// The weights that stay in the L1 while rows stream past them.
  int64_t residentWeightBytes() const { return l1Bytes * 3 / 4; }
  /// The activations that stay in the L2 beside the weights and the results.
  int64_t residentActivationBytes() const { return l2Bytes * 3 / 8; }
};

struct Target {
  /// As `--target` spells it.
  std::string name;
  /// As LLVM spells them.
  std::string triple, cpu, llvmFeatures;
  int64_t vectorRegisters, vectorBytes;
  Features features;
  Tuning tuning;
  /// The features, or the CPU name, by which LLVM shows that the host runs this target.
  std::string hostMarks;
  /// The accelerator that this machine comes with: "off", "z16" or "z17".
  std::string nnpa = "off";

  bool has(Features wanted) const { return (features & wanted) == wanted; }
  bool isIbmZ() const { return triple.starts_with("s390x"); }
  bool isBigEndian() const { return isIbmZ(); }
};

llvm::ArrayRef<Target> allTargets();
/// "native" gives the best of allTargets() that this machine runs.
std::optional<Target> findTarget(llvm::StringRef name);

} // namespace stickle
