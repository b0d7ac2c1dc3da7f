#include "runtime/loader/LibraryFile.h"

#include "runtime/loader/Loadable.h"

#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <sys/stat.h>
#include <sys/statvfs.h>

namespace stickle::loader {
namespace {

struct stat inspectFile(const char *path) {
  struct stat status{};
  if (stat(path, &status))
    throw LoadError{strerror(errno)};
  if (!S_ISREG(status.st_mode))
    throw LoadError{"it is not a regular file"};
  return status;
}

/// dlopen matches by name before it looks at the file. So the name spells out the file's identity
/// in components that leave the path's meaning alone: "/." for a one and "/" for a zero.
std::string nameByIdentity(const char *path, const struct stat &status) {
  std::string name;
  for (uint64_t number : {uint64_t{status.st_dev}, uint64_t{status.st_ino}}) {
    for (; number; number >>= 1)
      name += number & 1 ? "/." : "/";
    name += "/..";
  }
  return name + std::filesystem::absolute(path).string();
}

/// Why dlopen refused `name`, which stands for `path`.
std::string explainRefusal(const char *path, const std::string &name) {
  std::string reason = dlerror();
  if (struct statvfs system{}; statvfs(path, &system) == 0 && system.f_flag & ST_NOEXEC)
    return "the library lies on a file system that is mounted noexec; put it elsewhere, or set "
           "TMPDIR if it is a temporary one";
  return reason.starts_with(name + ": ") ? reason.substr(name.size() + 2) : reason;
}

} // namespace

Library openLibrary(const char *path) {
  for (;;) {
    struct stat status = inspectFile(path);
    char message[runtime::kMessageBytes];
    if (stickle_status refusal = checkLoadable(path, message))
      throw LoadError{message, refusal};
    std::string name = nameByIdentity(path, status);
    Library library(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose);
    if (!library)
      throw LoadError{explainRefusal(path, name)};
    // If the file was replaced meanwhile, the name lies, and must not stay in use.
    if (inspectFile(path).st_ino == status.st_ino)
      return library;
  }
}

} // namespace stickle::loader
