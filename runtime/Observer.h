// How `stickle check` watches a library that was compiled with probes (src/probe/Probes.cpp).
// Such a library never leaves that command, so this is private, like Abi.h.
#pragma once

#include <cstdint>
#include <span>

namespace stickle::runtime {

/// Every call of the library passes one as its details' `user`. A `unit` is a position in
/// nnpa::PlacementCosts::units.
struct Observer {
  using Floats = std::span<const float>;

  /// What an offloaded unit sends to the accelerator.
  virtual void seeOperand(int64_t unit, bool isConstant, Floats operand) noexcept = 0;
  /// A result that is computed in one way only.
  virtual void seeResult(int64_t unit, Floats result) noexcept = 0;
  /// A result that is computed in both ways. Returns whether the model goes on with `approximate`.
  virtual bool choose(int64_t unit, Floats exact, Floats approximate) noexcept = 0;
  /// Follows each run of a unit in a loop or a branch.
  virtual void countRun(int64_t unit) noexcept = 0;

  /// The accelerator's range violations are added to this, and do not end the call.
  int64_t rangeViolations = 0;

protected:
  ~Observer() = default;
};

} // namespace stickle::runtime
