#include "Files.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>

namespace stickle::cli {

std::string readFile(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  for (char block[1 << 16]; file.read(block, sizeof block) || file.gcount();)
    contents.append(block, file.gcount());
  if (!file.eof())
    throw Failure(concat("cannot read '", path, "': ", strerror(errno)));
  return contents;
}

void writeFile(const std::string &path, std::string_view contents) {
  if (path == "-") {
    std::cout << contents;
    return;
  }
  // Renaming would replace a device or a pipe, such as /dev/stdout, rather than write to it.
  std::error_code ignored;
  bool inPlace = std::filesystem::is_other(path, ignored) || path.starts_with("/dev/std") ||
                 path.starts_with("/dev/fd/");
  std::optional<TemporaryFolder> folder;
  std::string draft = inPlace ? path : folder.emplace(path).path + "/draft";
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (!file || (!inPlace && rename(draft.c_str(), path.c_str()) != 0))
    throw Failure(concat("cannot write '", path, "': ", strerror(errno)));
}

} // namespace stickle::cli
