// Files and folders for intermediate results, which not even an interrupt leaves behind.
#pragma once

#include <atomic>
#include <string>

namespace stickle {

/// A new name. Whatever is made there, a file or a folder of files, is removed with this object.
class TemporaryPath {
public:
  /// The name is `prefix` and random hexadecimal digits.
  explicit TemporaryPath(const std::string &prefix);
  TemporaryPath(const TemporaryPath &) = delete;
  ~TemporaryPath();

  /// For a program's signal handlers to call before it ends.
  static void removeAll();

  const std::string path;

private:
  std::atomic<const char *> *registration = nullptr;
};

struct TemporaryFolder : TemporaryPath {
  /// In TMPDIR. Throws a Failure if it cannot be made.
  TemporaryFolder();
};

} // namespace stickle
