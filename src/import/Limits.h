// The limits that hold for every kind of model. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stickle {

constexpr size_t kMaxRank = 32;
/// Far more than any machine holds, and small enough that byte counts never overflow.
constexpr uint64_t kMaxElements = uint64_t{1} << 48;
/// How deep subgraphs, regions, calls and views may nest.
constexpr unsigned kMaxNesting = 64;

} // namespace stickle
