// Fails each allocation of a load and a call in turn. The sanitizers have their own allocator.
#include "CacheModel.h"
#include "Workload.h"

#include <numeric>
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

using stickle::runtime::CacheModel;

/// Calls `use` with a session that has seen 1 to `count`. Afterwards it must be as it was, unless
/// that succeeded and `changes` it.
template <typename Use> void failEachAllocationOfSession(int64_t count, bool changes, Use use) {
  failEachAllocation(/*fewest=*/1, [&](auto withFailure) {
    CacheModel cache;
    stickle_session *session = nullptr;
    ASSERT_EQ(stickle_session_create(&cache.model, &session), STICKLE_OK);
    std::vector<int64_t> seen(count), results(1000);
    std::iota(seen.begin(), seen.end(), 1);
    std::span<int64_t> output = results;
    if (count > 0)
      ASSERT_EQ(CacheModel::run(session, seen, output), STICKLE_OK) << stickle_last_error();

    int status = withFailure([&] { return use(session); });
    EXPECT_TRUE(status == STICKLE_OK || status == STICKLE_ERROR_MEMORY) << stickle_last_error();
    if (status != STICKLE_OK || !changes) {
      std::vector<int64_t> expected(2 * count + CacheModel::kRingLength);
      for (int64_t start : {int64_t{0}, count, count + CacheModel::kRingLength})
        std::ranges::copy(seen, expected.begin() + start);
      EXPECT_EQ(CacheModel::run(session, {}, output = results), STICKLE_OK);
      EXPECT_EQ(std::vector(output.begin(), output.end()), expected);
    }
    stickle_session_release(session);
  });
}

TEST(Allocation, AFailedCallLeavesItsSessionAsItWas) {
  std::vector<int64_t> numbers(90, -1), results(1000);
  for (int64_t count : {0, 7})
    failEachAllocationOfSession(count, /*changes=*/true, [&](stickle_session *session) {
      std::span<int64_t> output = results;
      return CacheModel::run(session, numbers, output);
    });
}

TEST(Allocation, CopyingSavingAndRestoringFailCleanly) {
  failEachAllocationOfSession(7, /*changes=*/false, [](stickle_session *session) {
    stickle_session *copy = nullptr;
    void *saved = nullptr;
    int64_t bytes = 0;
    int status = stickle_session_copy(session, &copy);
    status = status ? status : stickle_session_save(copy, &saved, &bytes);
    status = status ? status : stickle_session_restore(session, saved, bytes);
    free(saved);
    stickle_session_release(copy);
    return status;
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
