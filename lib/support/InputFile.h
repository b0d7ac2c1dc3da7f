// Reads whole files. Each function throws a Failure that names the file.
#pragma once

#include "lib/support/Failure.h"
#include "lib/support/LfsPointer.h"

#include <cstring>
#include <fstream>

namespace stickle {

inline std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  for (char block[1 << 16]; file.read(block, sizeof block) || file.gcount();)
    contents.append(block, file.gcount());
  if (!file.eof())
    throw Failure("cannot read '", path, "': ", strerror(errno));
  return contents;
}

template <typename Parser> auto parseFile(const std::string &path, Parser parse) {
  std::string contents = readFile(path);
  try {
    if (contents.empty())
      throw Failure("it is empty");
    if (isLfsPointer(contents))
      throw Failure("it is a Git LFS pointer; `git lfs pull` fetches the file itself");
    return parse(contents);
  } catch (const Failure &failure) {
    throw Failure("cannot read '", path, "': ", failure.what());
  }
}

} // namespace stickle
