// Whole files, in and out. Each function throws a Failure that names the file.
#pragma once

#include "TemporaryFolder.h"
#include "Terminal.h"

namespace stickle::cli {

std::string readFile(const std::string &path);

template <typename Parser> auto parseFile(const std::string &path, Parser parse) {
  std::string contents = readFile(path);
  try {
    if (contents.empty())
      throw Failure("it is empty");
    if (contents.starts_with("version https://git-lfs"))
      throw Failure("it is a Git LFS pointer; `git lfs pull` fetches the file itself");
    return parse(contents);
  } catch (const Failure &failure) {
    throw Failure(concat("cannot read '", path, "': ", failure.what()));
  }
}

/// Writes the file whole or not at all. "-" is standard output.
void writeFile(const std::string &path, std::string_view contents);

} // namespace stickle::cli
