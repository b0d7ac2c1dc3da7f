#include "driver/WholeFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

namespace stickle {

namespace fs = llvm::sys::fs;

namespace {

/// `/dev/stdout` and `/dev/fd/3` look like the file that they are redirected to, but cannot be
/// replaced.
bool isStream(const std::string &path) {
  SmallString<256> folder;
  std::ignore = fs::real_path(llvm::sys::path::parent_path(path), folder);
  return path == "-" || (fs::exists(path) && (!fs::is_regular_file(path) || folder == "/dev" ||
                                              folder.starts_with("/proc/")));
}

} // namespace

LogicalResult writeWholeFile(Location loc, const std::string &path,
                             function_ref<LogicalResult(raw_ostream &)> write) {
  auto report = [&](std::error_code problem) -> LogicalResult {
    return problem ? emitError(loc) << "cannot write '" << path << "': " << problem.message()
                   : success();
  };
  auto fill = [&](llvm::raw_fd_ostream &stream) {
    LogicalResult written = write(stream);
    stream.flush();
    // An error that is left on a stream ends the process.
    std::error_code problem = stream.error();
    stream.clear_error();
    return failed(written) ? written : report(problem);
  };

  if (isStream(path)) {
    std::error_code problem;
    llvm::raw_fd_ostream stream(path, problem);
    return problem ? report(problem) : fill(stream);
  }

  // Each % of the model becomes a random digit, so the user's folder must not be part of it.
  SmallString<256> draft(llvm::sys::path::parent_path(path)), name;
  fs::createUniquePath(".stickle-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  llvm::sys::path::append(draft, name);
  llvm::sys::RemoveFileOnSignal(draft);
  auto cleanUp = llvm::scope_exit([&] {
    std::ignore = fs::remove(draft);
    llvm::sys::DontRemoveFileOnSignal(draft);
  });

  int descriptor = -1;
  if (failed(report(fs::openFileForWrite(draft, descriptor, fs::CD_CreateNew))))
    return failure();
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/false);
  LogicalResult filled = fill(stream);
  // A network file system may report a full disk only now.
  std::error_code closing = fs::closeFile(descriptor);
  return failure(failed(filled) || failed(report(closing ? closing : fs::rename(draft, path))));
}

} // namespace stickle
