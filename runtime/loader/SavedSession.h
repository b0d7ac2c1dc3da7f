// A session as bytes. Every later release reads this format, on every architecture:
//
//   "STKLSESS", the version, StateInfo::identity, and the number of states, or 0 in a new session
//   for each state: its stickle_type, its rank, its sizes, and its elements in row-major order
//   zlib's CRC-32 of everything before it
//
// Elements are little-endian, and every other number is a little-endian 64-bit integer.
#pragma once

#include "runtime/State.h"

#include <span>

namespace stickle::loader {

/// Its `data` is memory for free(), or null if that has run out.
std::span<char> saveSession(const runtime::StateInfo &info, const runtime::State *states);

/// Fills `states`, which are as in a new session. After a failure the caller clears them, and
/// `message`, of kMessageBytes, says what is wrong.
stickle_status readSession(const runtime::StateInfo &info, std::span<const char> saved,
                           runtime::State *states, char *message);

} // namespace stickle::loader
