// The exception with which the libraries under lib/ refuse a request.
#pragma once

#include "lib/support/Text.h"

#include <stdexcept>

namespace stickle {

struct Failure : std::runtime_error {
  /// The numbers are the exit statuses of the `stickle` command.
  enum Kind { BadInput = 1, BadUsage = 2, FailedCheck = 3 };

  /// The `parts` make a message for the user, in their own names.
  template <typename... Parts>
  explicit Failure(const Parts &...parts) : runtime_error(concat(parts...)) {}
  virtual Kind kind() const { return BadInput; }
};

template <Failure::Kind kKind> struct FailureOfKind : Failure {
  using Failure::Failure;
  Kind kind() const override { return kKind; }
};
using UsageFailure = FailureOfKind<Failure::BadUsage>;
using CheckFailure = FailureOfKind<Failure::FailedCheck>;

} // namespace stickle
