// The services of Abi.h, as generated code uses them.
#include "runtime/model/Instance.h"
#include "runtime/model/Message.h"

#include <csignal>
#include <gtest/gtest.h>
#include <thread>

/// A request that no machine can meet should fail as it does without a sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" const char *__asan_default_options() { return "allocator_may_return_null=1"; }
extern "C" const char *__tsan_default_options() { return "allocator_may_return_null=1"; }
// NOLINTEND(bugprone-reserved-identifier)

namespace stickle::runtime {
namespace {

constexpr stickle_tensor_info kOutput = {"y", STICKLE_INT64};
constexpr int64_t kManyCycles = int64_t{1} << 40;

/// A model with no inputs and one integer for an output.
class Services : public testing::Test {
protected:
  void TearDown() override { destroy(instance); }

  stickle_status open() { return Instance::open(program, {.threads = 4}, instance, message); }

  stickle_status run(Entry entry) {
    program.entry = entry;
    if (!instance)
      EXPECT_EQ(open(), STICKLE_OK);
    stickle_tensor output{};
    stickle_status status = instance->run(nullptr, 0, &output, 1, &details, message);
    EXPECT_EQ(output.data != nullptr, status == STICKLE_OK);
    result = output.data ? *static_cast<int64_t *>(output.data) : -1;
    free(output.data);
    return status;
  }

  int64_t compute(Entry entry) {
    EXPECT_EQ(run(entry), STICKLE_OK) << message;
    return result;
  }

  Program program{.info = {0, nullptr, 1, &kOutput, "{}"}, .target = "test", .cpuFeatures = ""};
  Instance *instance = nullptr;
  stickle_run_details details{.size = sizeof details};
  char message[kMessageBytes] = "";
  int64_t result = 0;
};

int64_t give(Call *call, int64_t value) {
  void *data = nullptr;
  int64_t status = stickleOutput(call, 0, nullptr, &data);
  *static_cast<int64_t *>(data) = value;
  return status;
}

template <typename Body>
int64_t launch(Call *call, int64_t items, int64_t cycles, const Body &body) {
  auto kernel = [](const void *arguments, int64_t begin, int64_t end, void *) {
    for (int64_t item = begin; item < end; ++item)
      (*static_cast<const Body *>(arguments))(item);
  };
  return stickleLaunch(call, kernel, &body, items, 0, cycles, 0, "");
}

/// Runs `body` on all four threads: no item ends until every one has begun.
template <typename Body> void onEveryThread(Call *call, const Body &body) {
  std::atomic<int> waiting = 4;
  auto meet = [&](int64_t) {
    for (--waiting; waiting > 0;)
      std::this_thread::yield();
    body();
  };
  launch(call, 4, kManyCycles, meet);
}

TEST_F(Services, LaunchRunsEachItemOnce) {
  auto countWrong = [](Call *call, const stickle_tensor *) {
    int64_t wrong = 0;
    for (int64_t items = 0; items < 300; ++items) {
      for (int64_t cycles : {int64_t{0}, int64_t{30'000}, kManyCycles}) {
        std::vector<int> visits(items);
        launch(call, items, cycles, [&](int64_t item) { ++visits[item]; });
        wrong += items - std::ranges::count(visits, 1);
      }
    }
    return give(call, wrong);
  };
  EXPECT_EQ(compute(countWrong), 0);
}

TEST_F(Services, OthersTakeOverFromAStalledThread) {
  auto stallOnFirstItem = [](Call *call, const stickle_tensor *) {
    // The first chunk is at most half of a thread's share of 100, and the rest must move on.
    std::atomic<int64_t> done = 0;
    launch(call, 400, kManyCycles, [&](int64_t item) {
      while (item == 0 && done < 350)
        std::this_thread::yield();
      ++done;
    });
    return give(call, done);
  };
  EXPECT_EQ(compute(stallOnFirstItem), 400);
}

TEST_F(Services, CallerWakesUpAfterASlowWorker) {
  auto slowWorkers = [](Call *call, const stickle_tensor *) {
    std::atomic<int64_t> done = 0;
    onEveryThread(call, [&, caller = std::this_thread::get_id()] {
      if (std::this_thread::get_id() != caller)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      ++done;
    });
    return give(call, done);
  };
  EXPECT_EQ(compute(slowWorkers), 4);
}

TEST_F(Services, WorkersTakeTheirOwnFaultsAndNoOtherSignal) {
  auto countWorkers = [](Call *call, const stickle_tensor *) {
    std::atomic<int64_t> workers = 0;
    onEveryThread(call, [&] {
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      workers += sigismember(&blocked, SIGTERM) && !sigismember(&blocked, SIGBUS);
    });
    return give(call, workers);
  };
  EXPECT_EQ(compute(countWorkers), 3);
}

TEST_F(Services, OutputsMayNotShareABuffer) {
  constexpr stickle_tensor_info kBoth[] = {kOutput, {"z", STICKLE_INT64}};
  program.info = {0, nullptr, 2, kBoth, "{}"};
  program.entry = [](Call *call, const stickle_tensor *) {
    void *data = nullptr;
    return stickleOutput(call, 1, nullptr, &data) + stickleOutput(call, 0, nullptr, &data);
  };
  ASSERT_EQ(open(), STICKLE_OK);
  int64_t block[2];
  stickle_tensor outputs[] = {{block, 16}, {block, 16}};
  EXPECT_EQ(instance->run(nullptr, 0, outputs, 2, nullptr, message), STICKLE_ERROR_INPUT);
  EXPECT_STREQ(message, "output 'y' overlaps output 'z'");
  outputs[1] = {block + 1, 8};
  EXPECT_EQ(instance->run(nullptr, 0, outputs, 2, nullptr, message), STICKLE_OK);
}

#if !defined(__s390x__)
TEST_F(Services, DenormalsAreFlushedOnlyOnRequest) {
  auto countZeros = [](Call *call, const stickle_tensor *) {
    std::atomic<int64_t> zeros = 0;
    volatile float tiny = 1e-20F;
    onEveryThread(call, [&] {
      stickleFlushDenormals(true);
      zeros += tiny * tiny == 0;
      stickleFlushDenormals(false);
      zeros += tiny * tiny == 0 ? 10 : 0;
    });
    return give(call, zeros);
  };
  EXPECT_EQ(compute(countZeros), 4);
}
#endif

TEST_F(Services, ArenasAreAlignedAndKeptForTheNextCall) {
  auto address = [](Call *call, const stickle_tensor *) {
    return give(call, reinterpret_cast<intptr_t>(stickleArena(call, 3, 1000)));
  };
  int64_t first = compute(address);
  EXPECT_EQ(first % kArenaAlignment, 0);
  EXPECT_EQ(compute(address), first);
}

TEST_F(Services, AFailedAllocationSpoilsOnlyItsCall) {
  static int64_t bytes;
  auto allocate = [](Call *call, const stickle_tensor *) -> int64_t {
    give(call, 7);
    return stickleArena(call, 0, bytes) ? STICKLE_OK : STICKLE_ERROR_MEMORY;
  };
  for (int64_t tooMany : {int64_t{1} << 48, INT64_MAX, int64_t{-1}}) {
    bytes = tooMany;
    EXPECT_EQ(run(allocate), STICKLE_ERROR_MEMORY);
    EXPECT_TRUE(std::string_view(message).starts_with("out of memory"));
    bytes = 100;
    EXPECT_EQ(compute(allocate), 7);
  }
}

TEST_F(Services, ANegativeSizeIsAnErrorEvenInAnEmptyTensor) {
  auto count = [](Call *call, const stickle_tensor *) {
    const int64_t shape[] = {0, -5};
    return -stickleCountBytes(call, "Pad 'crop'", 4, 2, shape);
  };
  EXPECT_EQ(run(count), STICKLE_ERROR_INPUT);
  EXPECT_STREQ(message, "Pad 'crop': a tensor of shape [0, -5] has a negative size");
}

TEST_F(Services, FailureNamesTheNodeAndItsValues) {
  auto fail = [](Call *call, const stickle_tensor *) {
    const int64_t values[] = {-9, 4};
    return stickleFail(call, STICKLE_ERROR_INPUT, "Gather '{}%s'", "index {} is not below {}",
                       values);
  };
  EXPECT_EQ(run(fail), STICKLE_ERROR_INPUT);
  EXPECT_STREQ(message, "Gather '{}%s': index -9 is not below 4");

  run([](Call *call, const stickle_tensor *) {
    std::string node(5000, 'n'), text(5000, 't');
    return stickleFail(call, STICKLE_ERROR_INPUT, node.c_str(), text.c_str(), nullptr);
  });
  std::string part(150, 'n');
  EXPECT_EQ(message, part + "..." + part + ": " + std::string(kMessageBytes - 306, 't'));
}

/// Adds 1 to each of two variables, and gives their sum.
int64_t countCalls(Call *call, const stickle_tensor *) {
  int64_t counts[2] = {};
  for (int64_t key : {0, 1}) {
    stickleLoadVariable(call, "", key, 8, &counts[key]);
    std::this_thread::yield();
    ++counts[key];
    stickleStoreVariable(call, "", key, 8, &counts[key]);
  }
  return give(call, counts[0] + counts[1]);
}

TEST_F(Services, CallersTakeTurnsWithVariables) {
  EXPECT_EQ(compute(countCalls), 2);
  auto call = [&] {
    char ownMessage[kMessageBytes];
    int64_t sum = 0;
    stickle_tensor output{&sum, sizeof sum};
    for (int round = 0; round < 50; ++round)
      EXPECT_EQ(instance->run(nullptr, 0, &output, 1, nullptr, ownMessage), STICKLE_OK);
  };
  std::vector<std::jthread> callers(8);
  for (std::jthread &caller : callers)
    caller = std::jthread(call);
  callers.clear();
  EXPECT_EQ(compute(countCalls), 2 * (1 + 8 * 50 + 1));
}

TEST_F(Services, AFailedCallLeavesVariablesAsTheyWere) {
  auto failLate = [](Call *call, const stickle_tensor *inputs) -> int64_t {
    countCalls(call, inputs);
    return STICKLE_ERROR_BUFFER;
  };
  for (int64_t sum : {2, 4, 6}) {
    EXPECT_EQ(run(failLate), STICKLE_ERROR_BUFFER);
    EXPECT_EQ(compute(countCalls), sum);
  }
}

TEST_F(Services, AChildNeedNotWaitForItsParentsTurn) {
  EXPECT_EQ(compute(countCalls), 2);
  instance->variables.awaitTurn();
  *static_cast<int64_t *>(instance->variables.findNext(0, 8)) = 100;
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(compute(countCalls));
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 4);
}

TEST_F(Services, FallbackRepeatsACallThatOverflowed) {
  auto overflow = [](Call *call, const stickle_tensor *) -> int64_t {
    give(call, 1);
    *stickleSaturated(call) += 3;
    return STICKLE_ERROR_RANGE;
  };
  EXPECT_EQ(run(overflow), STICKLE_ERROR_RANGE);
  program.fallback = [](Call *call, const stickle_tensor *) { return give(call, 2); };
  EXPECT_EQ(compute(overflow), 2);
  EXPECT_TRUE(details.fell_back);
  EXPECT_EQ(details.saturated, 3);
  EXPECT_EQ(compute([](Call *call, const stickle_tensor *) { return give(call, 1); }), 1);
  EXPECT_FALSE(details.fell_back);
}

TEST_F(Services, AMissingAcceleratorFailsTheLoadUnlessThereIsAFallback) {
  program.openAccelerator = [](Call *call, int64_t level, const char *) {
    return stickleFail(call, STICKLE_ERROR_MACHINE, nullptr, "no z{}", &level);
  };
  program.nnpaLevel = 17;
  EXPECT_EQ(open(), STICKLE_ERROR_MACHINE);
  EXPECT_STREQ(message, "no z17");
  program.fallback = [](Call *call, const stickle_tensor *) { return give(call, 2); };
  EXPECT_EQ(compute(nullptr), 2);
  EXPECT_TRUE(details.fell_back);
  EXPECT_STREQ(message, "no z17");
}

#if defined(__x86_64__)
TEST_F(Services, AMissingCpuFeatureFailsTheLoad) {
  program.cpuFeatures = "+xop,+avx512f"; // No CPU has both.
  EXPECT_EQ(open(), STICKLE_ERROR_MACHINE);
  EXPECT_TRUE(
      std::string_view(message).starts_with("the model was compiled for test, and this CPU lacks"));
  program.cpuFeatures = "-xop,-avx512f,+sse3,+xopx";
  EXPECT_EQ(open(), STICKLE_OK);
}
#endif

} // namespace
} // namespace stickle::runtime
