#include "lib/support/TemporaryPath.h"

#include "lib/support/Failure.h"

#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <random>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace stickle {
namespace {

/// A signal handler can take no lock. Any further paths are left to their destructors.
std::atomic<const char *> registeredPaths[64];

/// With system calls alone, since a signal handler must not allocate.
void removeFileOrFolder(const char *path) {
  if (unlink(path) == 0)
    return;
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

std::string appendRandomDigits(const std::string &prefix) {
  std::random_device random;
  return concat(prefix, std::hex, uint64_t{random()} << 32 | random());
}

const char *chooseTemporaryRoot() {
  const char *chosen = getenv("TMPDIR");
  return chosen && *chosen ? chosen : "/tmp";
}

} // namespace

TemporaryPath::TemporaryPath(const std::string &prefix) : path(appendRandomDigits(prefix)) {
  for (std::atomic<const char *> &slot : registeredPaths)
    if (const char *none = nullptr; slot.compare_exchange_strong(none, path.c_str())) {
      registration = &slot;
      break;
    }
}

TemporaryPath::~TemporaryPath() {
  removeFileOrFolder(path.c_str());
  if (registration)
    *registration = nullptr;
}

void TemporaryPath::removeAll() {
  for (const char *path : registeredPaths)
    if (path)
      removeFileOrFolder(path);
}

TemporaryFolder::TemporaryFolder() : TemporaryPath(concat(chooseTemporaryRoot(), "/stickle-")) {
  if (mkdir(path.c_str(), S_IRWXU) != 0)
    throw Failure("cannot create a temporary folder (TMPDIR says where): ", strerror(errno));
}

} // namespace stickle
