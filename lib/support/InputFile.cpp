#include "lib/support/InputFile.h"

#include <cstring>
#include <fstream>

namespace stickle {

std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  for (char block[1 << 16]; file.read(block, sizeof block) || file.gcount();)
    contents.append(block, file.gcount());
  if (!file.eof())
    throw Failure(concat("cannot read '", path, "': ", strerror(errno)));
  return contents;
}

} // namespace stickle
