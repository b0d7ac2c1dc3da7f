// Gives generated code a known floating-point environment, and the caller its own back.
//
// <fenv.h> would save the x87 state as well, which takes longer than a small model's kernels, and
// it has no way to flush denormals.
#pragma once

#include <cstdint>

namespace stickle::runtime {

/// While it lives, the thread rounds to nearest, traps on nothing and honours denormals.
class FloatEnvironment {
public:
  FloatEnvironment() : saved(read()) {
    if ((saved & ~kFlags) != kDefault)
      write(kDefault);
  }
  FloatEnvironment(const FloatEnvironment &) = delete;
  ~FloatEnvironment() {
    if (read() != saved)
      write(saved);
  }

  /// Many CPUs take a hundred times longer over a denormal, unless told to count it as zero.
  static void flushDenormals(bool flush) { write((read() & ~kFlush) | (flush ? kFlush : 0)); }

private:
#if defined(__x86_64__)
  // MXCSR.
  static constexpr uint64_t kDefault = 0x1f80, kFlags = 0x3f, kFlush = 0x8040;
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t state) { __builtin_ia32_ldmxcsr(state); }
#elif defined(__aarch64__)
  // FPCR in the low half and FPSR in the high one.
  static constexpr uint64_t kDefault = 0, kFlags = ~uint64_t{0} << 32, kFlush = 1 << 24;
  static uint64_t read() {
    uint64_t control, status;
    asm volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(control), "=r"(status));
    return control | status << 32;
  }
  static void write(uint64_t state) {
    asm volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(state & ~kFlags), "r"(state >> 32));
  }
#elif defined(__s390x__)
  // The FPC register, which has no flushing mode.
  static constexpr uint64_t kDefault = 0, kFlags = 0x00ffff00, kFlush = 0;
  static uint64_t read() {
    uint32_t state;
    asm volatile("efpc %0" : "=d"(state));
    return state;
  }
  static void write(uint64_t state) { asm volatile("sfpc %0" : : "d"(uint32_t(state))); }
#endif

  uint64_t saved;
};

} // namespace stickle::runtime
