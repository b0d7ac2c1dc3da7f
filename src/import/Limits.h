// The limits that hold for every kind of model. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stickle {

constexpr size_t kMostRank = 32;
/// Far more than any machine holds, and small enough that byte counts never overflow.
constexpr uint64_t kMostElements = uint64_t{1} << 48;
/// How deep subgraphs, regions, calls and views may nest.
constexpr unsigned kMostNesting = 64;

} // namespace stickle
