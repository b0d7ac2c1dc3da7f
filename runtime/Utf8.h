// UTF-8, for code that can use no library but libc and must not depend on a locale.
#pragma once

#include <cstdint>
#include <string_view>

namespace stickle::utf8 {

inline constexpr char32_t kLastCodePoint = 0x10'ffff;
inline constexpr int kMaxBytes = 4;

constexpr bool isContinuation(char byte) { return (byte & 0xc0) == 0x80; }
constexpr bool isCharacter(char32_t code) {
  return code <= kLastCodePoint && (code < 0xd800 || code > 0xdfff);
}

/// The length of the character that starts with `lead`.
constexpr int lengthOf(char lead) {
  auto byte = static_cast<uint8_t>(lead);
  return byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

constexpr int encodedLength(char32_t code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x1'0000 ? 3 : 4;
}

/// Reads a character of valid text, and moves past it.
constexpr char32_t decode(const char *&next) {
  int length = lengthOf(*next);
  char32_t code = *next++ & (length == 1 ? 0x7f : 0x7f >> length);
  while (--length)
    code = code << 6 | (*next++ & 0x3f);
  return code;
}

/// Writes a character, and moves past it.
constexpr void encode(char32_t code, char *&next) {
  int rest = encodedLength(code) - 1;
  *next++ = static_cast<char>(rest ? 0xff80 >> rest | code >> 6 * rest : code);
  while (rest--)
    *next++ = static_cast<char>(0x80 | (code >> 6 * rest & 0x3f));
}

constexpr bool isValid(std::string_view text) {
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    int length = lengthOf(*next);
    if (isContinuation(*next) || static_cast<uint8_t>(*next) > 0xf4 || end - next < length)
      return false;
    for (int place = 1; place < length; ++place)
      if (!isContinuation(next[place]))
        return false;
    if (char32_t code = decode(next); !isCharacter(code) || encodedLength(code) != length)
      return false;
  }
  return true;
}

constexpr int64_t countCharacters(std::string_view text) {
  int64_t count = 0;
  for (char byte : text)
    count += !isContinuation(byte);
  return count;
}

} // namespace stickle::utf8
