#include "driver/WholeFile.h"

#include "lib/support/Failure.h"
#include "lib/support/OutputFile.h"

namespace stickle {

LogicalResult writeWholeFile(Location loc, const std::string &path,
                             function_ref<LogicalResult(raw_ostream &)> write) try {
  OutputFile file(path);
  llvm::raw_fd_ostream stream(file.descriptor(), /*shouldClose=*/false);
  LogicalResult written = write(stream);
  stream.flush();
  // An error that is left on a stream ends the process.
  std::error_code problem = stream.error();
  stream.clear_error();
  if (succeeded(written))
    file.commit(problem);
  return written;
} catch (const Failure &refusal) {
  return emitError(loc, refusal.what());
}

} // namespace stickle
