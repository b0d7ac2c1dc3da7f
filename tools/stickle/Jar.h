// A model for Java programs, as one file.
#pragma once

#include "Commands.h"

/// The Java classes and their native bridges, from java/CMakeLists.txt.
extern "C" const char stickleJar[];
extern "C" const uint64_t stickleJarBytes;

namespace stickle::cli {

/// As `compileModel`, but `output` is that jar with the library added.
std::string compileToJar(const Arguments &arguments, const std::string &output);

} // namespace stickle::cli
