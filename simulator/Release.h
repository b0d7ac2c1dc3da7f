// Which release of zDNN is being simulated.
#pragma once

#include <cstdint>

namespace stickle::sim {

/// Reads STICKLE_SIM_ZDNN anew. If that names no release, it says so and returns false.
bool chooseRelease();

/// As zdnn_get_library_version gives it.
uint32_t releaseVersion();

/// Release 1.1 brought the z17's functions and the integer types, and mended the GRU.
inline bool isBeforeRelease11() { return releaseVersion() < 0x010100; }

} // namespace stickle::sim
