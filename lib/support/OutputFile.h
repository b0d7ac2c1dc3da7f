// Output that appears whole or not at all.
#pragma once

#include "lib/support/Failure.h"
#include "lib/support/TemporaryPath.h"

#include <optional>
#include <system_error>

namespace stickle {

struct WriteFailure : Failure {
  WriteFailure(const std::string &path, int errorNumber);

  /// A value of `errno`.
  int errorNumber;
};

/// The bytes go to a hidden file beside `path`, which `commit` renames. So a failure, a full disk
/// or an interrupt leaves an older file as it was. "-" is standard output, and a device or a pipe
/// is written to directly. Each function throws a WriteFailure.
class OutputFile {
public:
  explicit OutputFile(const std::string &path);
  OutputFile(const OutputFile &) = delete;
  ~OutputFile();

  int descriptor() const { return opened; }
  /// `writing` is the error, if any, that writing to the descriptor met.
  void commit(std::error_code writing);

private:
  std::string path;
  std::optional<TemporaryPath> partial;
  int opened = -1;
};

/// Goes on after a partial or an interrupted write.
std::error_code writeAll(int descriptor, std::string_view bytes);

/// Through an OutputFile.
void writeFile(const std::string &path, std::string_view contents);

} // namespace stickle
