// Fails each allocation of a load and a call in turn. The sanitizers have their own allocator.
#include "Workload.h"

#include <utility>

#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

namespace {

/// How many of this thread's allocations succeed before one fails. Negative once one has.
thread_local int64_t allocationsLeft = -1;

/// If there is one, a child that is forked at the failing allocation releases it.
thread_local stickle_model *inheritedModel = nullptr;

bool mayAllocate() {
  if (allocationsLeft-- != 0)
    return true;
  if (inheritedModel) {
    pid_t child = fork();
    if (child == 0) {
      stickle_release(inheritedModel);
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  return false;
}

/// Runs `body` with its first allocation failing, then its second, until none is left to fail.
/// It must make at least `fewest`.
template <typename Body> void failEachAllocation(int64_t fewest, Body body) {
  int64_t position = 0;
  bool hasFailed = false;
  do {
    body([&](auto step) {
      allocationsLeft = position++;
      int status = step();
      hasFailed = std::exchange(allocationsLeft, -1) < 0;
      return status;
    });
  } while (hasFailed);
  EXPECT_GT(position, fewest);
}

TEST(Allocation, AFailureSpoilsOnlyItsCall) {
  Workload workload(40);
  failEachAllocation(/*fewest=*/3, [&](auto withFailure) {
    Model model = loadModel(3, libraryUnderTest());
    // A call does without threads that it cannot start.
    int status = withFailure([&] { return workload.attempt(model); });
    EXPECT_TRUE(status == STICKLE_OK || status == STICKLE_ERROR_MEMORY) << stickle_last_error();
    EXPECT_TRUE(workload.runsCorrectly(model));
  });
}

/// fork() holds the allocator's locks, so that is where it finds other threads.
TEST(Allocation, AChildMayReleaseAModelWhoseCallWasAllocating) {
  Workload small(3), large(60);
  failEachAllocation(/*fewest=*/2, [&](auto withFailure) {
    Model model = loadModel(3, libraryUnderTest());
    EXPECT_TRUE(small.runsCorrectly(model));
    inheritedModel = model.get();
    withFailure([&] { return large.attempt(model); });
    inheritedModel = nullptr;
  });
}

TEST(Allocation, AFailureSpoilsOnlyItsLoad) {
  Workload workload(3);
  failEachAllocation(/*fewest=*/3, [&](auto withFailure) {
    stickle_model *loaded = nullptr;
    int status = withFailure([&] { return stickle_load(libraryUnderTest(), nullptr, &loaded); });
    Model model(loaded, stickle_release);
    ASSERT_EQ(status == STICKLE_OK, loaded != nullptr);
    if (!loaded)
      model = loadModel(1, libraryUnderTest());
    EXPECT_TRUE(workload.runsCorrectly(model));
  });
}

} // namespace

extern "C" {

void *__libc_malloc(size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

void *malloc(size_t bytes) noexcept { return mayAllocate() ? __libc_malloc(bytes) : nullptr; }

int posix_memalign(void **memory, size_t alignment, size_t bytes) noexcept {
  *memory = mayAllocate() ? __libc_memalign(alignment, bytes) : nullptr;
  return *memory ? 0 : ENOMEM;
}
}

#endif
