#include "lib/support/OutputFile.h"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <unistd.h>
#include <utility>

namespace stickle {
namespace {

namespace fs = std::filesystem;

/// `/dev/stdout` and `/dev/fd/3` look like the file that they are redirected to, but cannot be
/// replaced.
bool isStream(const fs::path &path) {
  std::error_code ignored;
  std::string folder = fs::canonical(path.parent_path(), ignored);
  return fs::exists(path, ignored) &&
         (!fs::is_regular_file(path, ignored) || folder == "/dev" || folder.starts_with("/proc/"));
}

} // namespace

WriteFailure::WriteFailure(const std::string &path, int errorNumber)
    : Failure("cannot write '", path, "': ", strerror(errorNumber)), errorNumber(errorNumber) {}

OutputFile::OutputFile(const std::string &path) : path(path) {
  if (path == "-") {
    fflush(stdout);
    opened = dup(STDOUT_FILENO);
  } else if (isStream(path)) {
    opened = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  } else {
    partial.emplace(fs::path(path).replace_filename(".stickle-"));
    opened = open(partial->path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (opened < 0)
    throw WriteFailure(path, errno);
}

OutputFile::~OutputFile() {
  if (opened >= 0)
    close(opened);
}

void OutputFile::commit(std::error_code writing) {
  if (writing)
    throw WriteFailure(path, writing.value());
  // A network file system may report a full disk only on closing.
  if (close(std::exchange(opened, -1)) != 0 ||
      (partial && rename(partial->path.c_str(), path.c_str()) != 0))
    throw WriteFailure(path, errno);
}

std::error_code writeAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    if (ssize_t written = write(descriptor, bytes.data(), bytes.size()); written >= 0)
      bytes.remove_prefix(written);
    else if (errno != EINTR)
      return {errno, std::generic_category()};
  }
  return {};
}

void writeFile(const std::string &path, std::string_view contents) {
  OutputFile file(path);
  file.commit(writeAll(file.descriptor(), contents));
}

} // namespace stickle
