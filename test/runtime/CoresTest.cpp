// Containers' CPU quotas, as both versions of control groups write them.
#include "runtime/model/AvailableCores.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>

namespace {

namespace fs = std::filesystem;
using namespace stickle::runtime;

TEST(Cores, FollowTheTightestQuota) {
  fs::path root = fs::temp_directory_path() / ("stickle-cgroup-" + std::to_string(getpid()));
  auto write = [&](const char *name, const char *text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  auto cores = [&](const char *membership) {
    write("membership", membership);
    return readQuotaCores((root / "membership").c_str(), root.c_str());
  };
  write("pod/cpu.max", "250000 100000\n");
  write("pod/app/cpu.max", "max 100000\n");
  write("cpu/job/cpu.cfs_quota_us", "-1\n");
  write("cpu/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cores("0::/pod/app\n"), 3);
  EXPECT_EQ(cores("0::/\n"), INT64_MAX);
  EXPECT_EQ(cores("4:cpu,cpuacct:/job\n"), INT64_MAX);

  // A container sees its own group as the root, whatever the membership calls it.
  write("cpu/cpu.cfs_quota_us", "50000\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cores("5:cpuset:/other\n4:cpu,cpuacct:/docker/1f2e\n"), 1);
  EXPECT_EQ(cores("5:cpuset:/other\n"), INT64_MAX);
  fs::remove_all(root);
}

} // namespace
