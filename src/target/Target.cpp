#include "target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace stickle {
namespace {

bool runsOnHost(const Target &target) {
  static const llvm::StringMap<bool> kFeatures = llvm::sys::getHostCPUFeatures();
  if (llvm::Triple(target.triple).getArch() !=
      llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    return false;
  return llvm::all_of(llvm::split(target.hostMarks, ' '), [](llvm::StringRef mark) {
    return mark.empty() || kFeatures.lookup(mark) || mark == llvm::sys::getHostCPUName();
  });
}

} // namespace

llvm::ArrayRef<Target> allTargets() {
  constexpr const char *kX86 = "x86_64-unknown-linux-gnu", *kArm = "aarch64-unknown-linux-gnu",
                       *kZ = "s390x-unknown-linux-gnu";
  using enum Features;
  constexpr Features kV1 = FlushDenormals | Pmaddwd;
  constexpr Features kV3 = kV1 | FusedMultiplyAdd | F16Conversions | Pmaddubsw;
  constexpr Features kNeon = FlushDenormals | FusedMultiplyAdd | F16Conversions;
  constexpr Features kZ15 = FusedMultiplyAdd | Vmaeh;
  // Within an architecture, later rows are better.
  // clang-format off
  static const Target kTargets[] = {
      {"x86-64",          kX86, "x86-64",    "",                            16, 16, kV1,              {4, 2}, ""},
      {"x86-64-v3",       kX86, "x86-64-v3", "",                            16, 32, kV3,              {6, 2}, "avx2 bmi bmi2 f16c fma lzcnt movbe"},
      {"x86-64-v3-vnni",  kX86, "x86-64-v3", "+avxvnni",                    16, 32, kV3 | Vpdpbusd,   {6, 2}, "avx2 bmi bmi2 f16c fma lzcnt movbe avxvnni"},
      {"x86-64-v4",       kX86, "x86-64-v4", "-prefer-256-bit",             32, 64, kV3,              {6, 4}, "avx512f avx512bw avx512cd avx512dq avx512vl"},
      {"x86-64-v4-vnni",  kX86, "x86-64-v4", "-prefer-256-bit,+avx512vnni", 32, 64, kV3 | Vpdpbusd,   {6, 4}, "avx512f avx512bw avx512cd avx512dq avx512vl avx512vnni"},
      {"aarch64",         kArm, "generic",   "+neon",                       32, 16, kNeon,            {5, 4}, ""},
      {"aarch64-dotprod", kArm, "generic",   "+neon,+dotprod",              32, 16, kNeon | Sdot,     {5, 4}, "dotprod"},
      {"z15",             kZ,   "z15",       "",                            32, 16, kZ15,             {6, 4}, ""},
      {"z16",             kZ,   "z16",       "",                            32, 16, kZ15 | NnpAssist, {6, 4}, "z16", "z16"},
      {"z17",             kZ,   "z17",       "",                            32, 16, kZ15 | NnpAssist, {6, 4}, "z17", "z17"},
  };
  // clang-format on
  return kTargets;
}

std::optional<Target> findTarget(llvm::StringRef name) {
  for (const Target &target : llvm::reverse(allTargets()))
    if (name == "native" ? runsOnHost(target) : target.name == name)
      return target;
  return std::nullopt;
}

} // namespace stickle
