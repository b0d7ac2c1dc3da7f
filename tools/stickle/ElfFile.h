// Reads a library for any architecture, without loading it.
#pragma once

#include <optional>
#include <string>

namespace stickle::cli {

bool isElfFile(const std::string &path);

/// The text in a section, if there is one of that name. Throws a Failure for a damaged file.
std::optional<std::string> readTextSection(const std::string &path, std::string_view name);

} // namespace stickle::cli
