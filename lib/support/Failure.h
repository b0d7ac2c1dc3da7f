// The exception with which the libraries under lib/ refuse a request.
#pragma once

#include <stdexcept>
#include <string>

namespace stickle {

struct Failure : std::runtime_error {
  /// The numbers are the exit statuses of the `stickle` command.
  enum Kind { BadInput = 1, BadUsage = 2, FailedCheck = 3 };

  /// `message` is for the user, in their own names.
  explicit Failure(const std::string &message, Kind kind = BadInput)
      : runtime_error(message), kind(kind) {}
  Kind kind;
};

} // namespace stickle
