// A folder for drafts and intermediate files, which not even an interrupt leaves behind.
#pragma once

#include <string>

namespace stickle::cli {

/// Holds files, but no folders. It is for the main thread's local variables.
class TemporaryFolder {
public:
  /// In TMPDIR. Throws a Failure if it cannot be made.
  TemporaryFolder();
  /// Hidden beside `file`, so that a draft can be renamed to it.
  explicit TemporaryFolder(const std::string &file);
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  /// To be called before compiling: LLVM's handlers pass a signal on to those that they replace.
  static void removeAllOnInterrupt();

  std::string path;

private:
  void create(const std::string &complaint);

  const TemporaryFolder *outer = nullptr;
};

} // namespace stickle::cli
