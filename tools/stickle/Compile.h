// Calls the compiler on the command line's behalf.
#pragma once

#include "Commands.h"

namespace stickle::cli {

/// Throws a Failure if `output` is the model, or another file that the command reads.
void requireNotAnInput(const Arguments &arguments, const std::string &output);

/// Whether `arguments.model` is compiled already, in which case compile flags are a Failure.
bool namesLibrary(const Arguments &arguments);

/// Each reports the compiler's messages, and returns the model's description.
std::string compileModel(const Arguments &arguments, const std::string &output);
std::string describeModel(const Arguments &arguments);

} // namespace stickle::cli
