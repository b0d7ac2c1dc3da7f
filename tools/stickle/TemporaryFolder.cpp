#include "TemporaryFolder.h"

#include "Terminal.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <filesystem>
#include <sys/syscall.h>
#include <unistd.h>

namespace stickle::cli {
namespace {

std::atomic<const TemporaryFolder *> innermost;

/// With system calls alone, since a signal handler must not allocate.
void removeFolder(const char *path) {
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) char entries[4096];
  for (int64_t bytes = 0; (bytes = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
    for (int64_t offset = 0; offset < bytes;) {
      const auto *entry = reinterpret_cast<dirent64 *>(entries + offset);
      unlinkat(folder, entry->d_name, 0);
      offset += entry->d_reclen;
    }
  }
  close(folder);
  rmdir(path);
}

} // namespace

TemporaryFolder::TemporaryFolder() {
  const char *chosen = getenv("TMPDIR");
  path = concat(chosen && *chosen ? chosen : "/tmp", "/stickle-XXXXXX");
  create("cannot create a temporary folder (TMPDIR says where)");
}

TemporaryFolder::TemporaryFolder(const std::string &file)
    : path(std::filesystem::path(file).replace_filename(".stickle-XXXXXX")) {
  create(concat("cannot write '", file, "'"));
}

void TemporaryFolder::create(const std::string &complaint) {
  // Listed first, so that there is no moment at which an interrupt would miss it.
  outer = innermost;
  innermost = this;
  if (mkdtemp(path.data()))
    return;
  innermost = outer;
  throw Failure(concat(complaint, ": ", strerror(errno)));
}

TemporaryFolder::~TemporaryFolder() {
  removeFolder(path.c_str());
  innermost = outer;
}

void TemporaryFolder::removeAllOnInterrupt() {
  auto handle = [](int interrupt) {
    for (const TemporaryFolder *folder = innermost; folder; folder = folder->outer)
      removeFolder(folder->path.c_str());
    signal(interrupt, SIG_DFL);
    raise(interrupt);
  };
  for (int interrupt : {SIGHUP, SIGINT, SIGPIPE, SIGTERM})
    if (signal(interrupt, handle) == SIG_IGN)
      signal(interrupt, SIG_IGN);
}

} // namespace stickle::cli
