// Room for the constants that the compiler computes, which can be several times a model's size.
#include "evaluate/RunOnHost.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace stickle {
namespace {

/// Huge pages spare most of the page faults.
constexpr size_t kHugePageBytes = 2 << 20;

/// A file's pages, which are handed back to the system's cache soon after each use. That takes a
/// thread, since one kernel may write them all.
class FileMapping {
public:
  FileMapping(void *pages, size_t bytes)
      : pages(pages), bytes(bytes), trimmer([=](const std::stop_token &stop) {
          for (; !stop.stop_requested(); std::this_thread::sleep_for(kTrimPeriod))
            madvise(pages, bytes, MADV_DONTNEED);
        }) {}
  ~FileMapping() {
    trimmer = {};
    munmap(pages, bytes);
  }

private:
  static constexpr std::chrono::milliseconds kTrimPeriod{20};

  void *pages;
  size_t bytes;
  std::jthread trimmer;
};

llvm::Expected<std::shared_ptr<char>> mapTemporaryFile(size_t bytes) {
  SmallString<128> folder, path;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  auto fail = [&](int code) {
    return llvm::createStringError("cannot keep " + Twine(bytes) + " bytes in '" + folder +
                                   "', the folder for temporary files (TMPDIR): " + strerror(code));
  };
  int descriptor = -1;
  if (std::error_code problem = llvm::sys::fs::createTemporaryFile("stickle", "", descriptor, path))
    return fail(problem.value());
  unlink(path.c_str());
  llvm::scope_exit closeFile([&] { close(descriptor); });
  // Without this, a full disk would be a signal at some later store.
  if (int code = posix_fallocate(descriptor, 0, bytes))
    return fail(code);
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (pages == MAP_FAILED)
    return fail(errno);
  return std::shared_ptr<char>(std::make_shared<FileMapping>(pages, bytes),
                               static_cast<char *>(pages));
}

} // namespace

llvm::Expected<std::shared_ptr<char>> allocateResults(size_t bytes, size_t maxResidentBytes) {
  if (bytes > maxResidentBytes)
    return mapTemporaryFile(bytes);
  bytes = llvm::alignTo(bytes + 1, kHugePageBytes);
  auto *memory = static_cast<char *>(aligned_alloc(kHugePageBytes, bytes));
  if (!memory)
    return llvm::createStringError("out of memory");
  madvise(memory, bytes, MADV_HUGEPAGE);
  return std::shared_ptr<char>(memory, free);
}

} // namespace stickle
