#include "Files.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <unistd.h>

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
  bool inPlace = std::filesystem::is_other(path, ignored) || path.starts_with("/dev/std");
  std::string draft = inPlace ? path : concat(path, '.', getpid(), ".tmp");
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (file && (inPlace || rename(draft.c_str(), path.c_str()) == 0))
    return;
  std::string reason = strerror(errno);
  if (!inPlace)
    unlink(draft.c_str());
  throw Failure(concat("cannot write '", path, "': ", reason));
}

TemporaryFolder::TemporaryFolder()
    : path(std::filesystem::temp_directory_path() / "stickle-XXXXXX") {
  if (!mkdtemp(path.data()))
    throw Failure(concat("cannot create '", path, "': ", strerror(errno)));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

} // namespace stickle::cli
