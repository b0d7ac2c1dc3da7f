// Looks at a library for any architecture, without loading it.
#pragma once

#include <string>

namespace stickle::session {

bool isElfFile(const std::string &path);

/// The JSON in which a library describes its model. Throws a Failure for any other file.
std::string readDescription(const std::string &path);

} // namespace stickle::session
