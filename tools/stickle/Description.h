// Reads the JSON in which the compiler describes a model, and prints it for `stickle inspect`.
#pragma once

#include <string>

namespace stickle::cli {

/// The target, whether the accelerator is real or simulated, and its share of the work.
std::string summarize(const std::string &description);

bool usesAccelerator(const std::string &description);

} // namespace stickle::cli
