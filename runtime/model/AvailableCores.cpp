#include "runtime/model/AvailableCores.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstring>
#include <sched.h>

namespace stickle::runtime {
namespace {

/// The `position`th number in a file; 0 if it has none, as when it says "max".
int64_t readNumber(const char *folder, const char *name, int position = 0) {
  char text[PATH_MAX + 32];
  snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE *file = fopen(text, "re");
  if (!file)
    return 0;
  int64_t number = 0;
  // Since glibc 2.38, the headers rename strtoll to a function that older releases lack.
  for (const char *rest = fgets(text, sizeof text, file); rest && position >= 0; --position) {
    number = 0;
    rest = std::from_chars(rest + strspn(rest, " "), rest + strlen(rest), number).ptr;
  }
  fclose(file);
  return number;
}

int64_t readFolderQuota(const char *folder, bool unified) {
  int64_t quota = readNumber(folder, unified ? "cpu.max" : "cpu.cfs_quota_us");
  int64_t period =
      unified ? readNumber(folder, "cpu.max", 1) : readNumber(folder, "cpu.cfs_period_us");
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT64_MAX;
}

} // namespace

int64_t readQuotaCores(const char *membership, const char *root) {
  FILE *file = fopen(membership, "re");
  if (!file)
    return INT64_MAX;
  int64_t cores = INT64_MAX;
  // Lines are "0::/group" in version 2 of control groups, and "4:cpu,cpuacct:/group" in version 1.
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    line[strcspn(line, "\n")] = '\0';
    const char *group = strchr(line, '/');
    bool unified = strncmp(line, "0::", 3) == 0;
    if (!group || !(unified || strstr(line, ":cpu,") || strstr(line, "cpu:")))
      continue;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s/", root, unified ? "" : "/cpu", group);
    while (char *slash = strrchr(folder + strlen(root), '/')) {
      *slash = '\0';
      cores = std::min(cores, readFolderQuota(folder, unified));
    }
  }
  fclose(file);
  return cores;
}

int64_t countAvailableCores() {
  cpu_set_t mask[8]; // Linux supports up to 8,192 cores, and one set holds 1,024.
  if (sched_getaffinity(0, sizeof mask, mask))
    return 1;
  return std::min<int64_t>(CPU_COUNT_S(sizeof mask, mask),
                           readQuotaCores("/proc/self/cgroup", "/sys/fs/cgroup"));
}

} // namespace stickle::runtime
