// Which machine is being simulated.
#pragma once

#include "lib/nnpa/Limits.h"

#include <optional>

namespace stickle::sim {

/// The level that the calling thread can use, which an old release of zDNN keeps below the
/// machine's own; empty on a machine without the accelerator.
std::optional<nnpa::Level> machineLevel();

inline bool machineHas(nnpa::Level needed) { return machineLevel() >= needed; }

} // namespace stickle::sim
