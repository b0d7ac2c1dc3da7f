// What a model must get right to live for months inside someone else's process.
// test/python/libraries/test_serving.py repeats these on compiled models.
#include "Workload.h"

#include <cfenv>
#include <filesystem>
#include <fstream>
#include <future>
#include <malloc.h>
#include <thread>

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Large enough for a launch to be shared.
constexpr int64_t kLarge = 40;

Model load(int64_t threads) { return loadModel(threads, libraryUnderTest()); }

int64_t countEntries(const char *folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

/// A joined thread stays listed for a moment.
bool threadCountBecomes(int64_t expected) {
  for (int attempt = 0; attempt < 1000 && countEntries("/proc/self/task") != expected; ++attempt)
    std::this_thread::sleep_for(5ms);
  return countEntries("/proc/self/task") == expected;
}

/// After starting one, since a sanitizer adds a thread of its own along with the first.
int64_t countThreadsAtRest() {
  fs::path entry;
  std::thread([&] { entry = "/proc" / fs::read_symlink("/proc/thread-self"); }).join();
  do
    std::this_thread::sleep_for(50ms);
  while (fs::exists(entry));
  return countEntries("/proc/self/task");
}

int64_t heapBytes() { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); }

TEST(Server, StaysWithinTheCallersBuffers) {
  Model model = load(3);
  for (int64_t size : {1, 2, 3, 7, 8, 17, 30, 65})
    EXPECT_TRUE(Workload(size).runsCorrectlyIntoGuardedBuffers(model)) << size;
}

TEST(Server, UsesOnlyTheCoresOfItsAffinityMask) {
  Model loadedEarlier = load(0);
  std::thread([&] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
    int64_t threads = countThreadsAtRest();
    Model model = load(0);
    EXPECT_TRUE(Workload(kLarge).runsCorrectly(model));
    EXPECT_TRUE(Workload(kLarge).runsCorrectly(loadedEarlier));
    EXPECT_TRUE(threadCountBecomes(threads));
  }).join();
}

TEST(Server, EightCallersWithDifferentShapesGetTheirOwnResults) {
  Model model = load(3);
  auto call = [&](int caller) {
    Workload small(1 + caller), large(kLarge + caller);
    int wrong = 0;
    for (int round = 0; round < 40; ++round)
      wrong += !small.runsCorrectly(model) + !large.runsCorrectly(model);
    return wrong;
  };
  std::future<int> callers[8];
  for (int caller = 0; caller < 8; ++caller)
    callers[caller] = std::async(std::launch::async, call, caller);
  for (std::future<int> &caller : callers)
    EXPECT_EQ(caller.get(), 0);
}

TEST(Server, AMillionCallsLeakNothing) {
  Model model = load(1);
  Workload sample(1);
  ASSERT_TRUE(sample.runsCorrectly(model));
  int64_t before = heapBytes();
  for (int call = 0; call < 1'000'000; ++call)
    ASSERT_TRUE(sample.runsCorrectly(model));
  EXPECT_EQ(heapBytes(), before);
}

TEST(Server, TrimmingGivesBackWhatALargeCallLeft) {
  Model model = load(1);
  Workload small(1), large(kLarge);
  ASSERT_TRUE(small.runsCorrectly(model));
  int64_t before = heapBytes();
  ASSERT_TRUE(large.runsCorrectly(model));
  stickle_trim(model.get());
  EXPECT_LE(heapBytes(), before);
  EXPECT_TRUE(large.runsCorrectly(model));
}

TEST(Server, TrimmingLeavesRunningCallsAlone) {
  Model model = load(2);
  Workload sample(kLarge);
  std::future<bool> caller = std::async(std::launch::async, [&] {
    bool correct = true;
    for (int call = 0; call < 50; ++call)
      correct &= sample.runsCorrectly(model);
    return correct;
  });
  while (caller.wait_for(std::chrono::microseconds(50)) != std::future_status::ready)
    stickle_trim(model.get());
  EXPECT_TRUE(caller.get());
}

TEST(Server, AThousandLoadsLeakNothing) {
  Workload sample(kLarge);
  auto cycle = [&](int times) {
    for (int round = 0; round < times; ++round)
      ASSERT_TRUE(sample.runsCorrectly(load(3)));
  };
  int64_t threads = countThreadsAtRest(), descriptors = countEntries("/proc/self/fd");
  cycle(20);
  int64_t before = heapBytes();
  cycle(1000);
  EXPECT_LT(heapBytes() - before, 16 * 1000) << "malloc's smallest block is 32 bytes";
  EXPECT_TRUE(threadCountBecomes(threads));
  EXPECT_EQ(countEntries("/proc/self/fd"), descriptors);
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);)
    EXPECT_FALSE(line.ends_with(fs::path(libraryUnderTest()).filename().string()));
}

TEST(Server, ThreadsStartOnDemandAndSleepWhenIdle) {
  int64_t threads = countThreadsAtRest();
  Model model = load(4);
  ASSERT_TRUE(Workload(1).runsCorrectly(model));
  EXPECT_TRUE(threadCountBecomes(threads));
  ASSERT_TRUE(Workload(kLarge).runsCorrectly(model));
  EXPECT_TRUE(threadCountBecomes(threads + 3));

  std::this_thread::sleep_for(100ms);
  clock_t before = clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(clock() - before, CLOCKS_PER_SEC / 100);
  EXPECT_TRUE(Workload(kLarge).runsCorrectly(model));
}

TEST(Server, WorksInAChildForkedDuringACall) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  Model model = load(3);
  Workload sample(kLarge);
  ASSERT_TRUE(sample.runsCorrectly(model));
  std::jthread busy([&](const std::stop_token &stop) {
    while (!stop.stop_requested())
      EXPECT_TRUE(sample.runsCorrectly(model));
  });
  for (int round = 0; round < 20; ++round) {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      bool works = sample.runsCorrectly(model) && threadCountBecomes(3);
      model.reset();
      _exit(!works);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Server, NeitherDependsOnNorChangesTheFloatingPointEnvironment) {
  Model model = load(3);
  Workload sample(kLarge);
  feclearexcept(FE_ALL_EXCEPT);
  fesetround(FE_UPWARD);
  feenableexcept(FE_INEXACT);

  EXPECT_TRUE(sample.runsCorrectly(model));

  EXPECT_EQ(fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_EQ(fedisableexcept(FE_INEXACT), FE_INEXACT);
  volatile float one = 1, tiny = 1e-20F;
  EXPECT_GT(one + tiny, 1);
  fesetenv(FE_DFL_ENV);
}

} // namespace
