#include "runtime/loader/LibraryFile.h"

#include "runtime/Descriptor.h"
#include "runtime/loader/ElfFile.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <sys/stat.h>
#include <sys/statvfs.h>

namespace stickle::loader {
namespace {

#if defined(__x86_64__)
constexpr uint16_t kHostMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr uint16_t kHostMachine = EM_AARCH64;
#elif defined(__s390x__)
constexpr uint16_t kHostMachine = EM_S390;
#endif

const char *nameMachine(uint16_t machine) {
  switch (machine) {
  case EM_X86_64:
    return "x86-64";
  case EM_AARCH64:
    return "AArch64";
  case EM_S390:
    return "IBM Z (s390x)";
  default:
    return "another architecture";
  }
}

struct stat inspectFile(const char *path) {
  struct stat status{};
  if (stat(path, &status))
    throw LoadError{strerror(errno)};
  if (!S_ISREG(status.st_mode))
    throw LoadError{"it is not a regular file"};
  return status;
}

/// The names of the dynamic symbols are the only strings that are loaded. A file that was stripped
/// of its section headers passes.
void expectModelSymbols(ElfFile &file) {
  for (const Elf64_Shdr &section : file.readSections()) {
    if (section.sh_type != SHT_STRTAB || !(section.sh_flags & SHF_ALLOC))
      continue;
    std::vector<char> names = file.readContents(section);
    auto mentions = [&](std::string_view name) {
      return !std::ranges::search(names, name).empty();
    };
    if (mentions(runtime::kDescriptorSymbol))
      return;
    throw LoadError{mentions("run_main_graph")
                        ? "it was compiled by onnx-mlir; compile the model again with Stickle"
                        : kNoModel};
  }
}

/// Looks at the file before dlopen does. That would call a library for another architecture
/// missing, crash on a truncated one, and run the start-up code of one that is no model.
void expectLoadableModel(ElfFile file) {
  if (file.machine() != kHostMachine)
    throw LoadError{std::string("it was compiled for ") + nameMachine(file.machine()) +
                        ", but this machine is " + nameMachine(kHostMachine),
                    STICKLE_ERROR_MACHINE};
  file.expectWholeSegments();
  expectModelSymbols(file);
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
    expectLoadableModel(ElfFile(path));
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
