// Reads whole files. Each function throws a Failure that names the file.
#pragma once

#include "lib/support/Failure.h"
#include "lib/support/LfsPointer.h"
#include "lib/support/Text.h"

namespace stickle {

std::string readFile(const std::string &path);

template <typename Parser> auto parseFile(const std::string &path, Parser parse) {
  std::string contents = readFile(path);
  try {
    if (contents.empty())
      throw Failure("it is empty");
    if (isLfsPointer(contents))
      throw Failure("it is a Git LFS pointer; `git lfs pull` fetches the file itself");
    return parse(contents);
  } catch (const Failure &failure) {
    throw Failure(concat("cannot read '", path, "': ", failure.what()));
  }
}

} // namespace stickle
