// Writes an error message without allocating, since running out of memory is one of the errors.
#pragma once

#include "runtime/Descriptor.h"

#include <cstdio>
#include <cstring>
#include <span>

namespace stickle::runtime {

/// A name from the model. A long one loses its middle, so that the rest of the message fits.
struct Name {
  const char *text;
};

/// Fills a buffer of kMessageBytes, and drops what does not fit.
class Message {
public:
  explicit Message(char *buffer) : buffer(buffer) { buffer[0] = '\0'; }

  Message &operator<<(char letter) {
    if (length + 1 < kMessageBytes) {
      buffer[length++] = letter;
      buffer[length] = '\0';
    }
    return *this;
  }

  Message &operator<<(const char *text) {
    for (; *text; ++text)
      *this << *text;
    return *this;
  }

  Message &operator<<(Name name) {
    constexpr size_t kKeptBytes = 150;
    size_t bytes = strlen(name.text);
    if (bytes <= 2 * kKeptBytes)
      return *this << name.text;
    for (char letter : std::span(name.text, kKeptBytes))
      *this << letter;
    return *this << "..." << name.text + bytes - kKeptBytes;
  }

  Message &operator<<(int64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", static_cast<long long>(number));
    return *this << digits;
  }

  Message &operator<<(std::span<const int64_t> shape) {
    *this << '[';
    for (size_t axis = 0; axis < shape.size(); ++axis)
      *this << (axis ? ", " : "") << shape[axis];
    return *this << ']';
  }

private:
  char *buffer;
  int64_t length = 0;
};

inline stickle_status failForMemory(char *message) {
  Message(message) << "out of memory";
  return STICKLE_ERROR_MEMORY;
}

} // namespace stickle::runtime
