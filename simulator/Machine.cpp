// The choice of machine, and zDNN's queries about it.
#include "simulator/Machine.h"

#include "lib/nnpa/Ops.h"
#include "simulator/Release.h"
#include "zdnn_sim.h"

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

std::optional<Level> readEnvironment() {
  if (!chooseRelease())
    return std::nullopt;
  const char *text = std::getenv("STICKLE_SIM_MACHINE");
  std::string_view name = text ? text : "";
  if (name.empty())
    return Level::Z17;
  if (std::optional<Level> level = parseLevel(name))
    return level;
  if (name != "none")
    std::fprintf(stderr, "error: STICKLE_SIM_MACHINE is '%s', not z16, z17 or none\n", text);
  return std::nullopt;
}

std::atomic<std::optional<Level>> processLevel = readEnvironment();
thread_local std::optional<Level> threadLevel;

/// What the machine answers to a query, whichever release passes that on.
std::optional<Level> installedLevel() {
  return threadLevel ? std::min(threadLevel, processLevel.load()) : processLevel.load();
}

bool isInstalled(nnpa_function_code code, Level level) {
  // These are in no op of the compiler's.
  constexpr nnpa_function_code kAlsoOnZ17[] = {NNPA_MOMENTS, NNPA_LAYERNORM, NNPA_NORM,
                                               NNPA_TRANSFORM};
  return code == NNPA_QAF || (level >= Level::Z17 && std::ranges::count(kAlsoOnZ17, code) != 0) ||
         std::ranges::any_of(kOpInfos,
                             [&](OpInfo op) { return op.code == code && op.since <= level; });
}

/// Whether all of `mask` is installed, given what each level brought.
bool installsAll(uint32_t mask, uint32_t sinceZ16, uint32_t sinceZ17) {
  uint32_t installed = (installedLevel() >= Level::Z16 ? sinceZ16 : 0) |
                       (installedLevel() >= Level::Z17 ? sinceZ17 : 0);
  return (mask & ~installed) == 0;
}

} // namespace

std::optional<Level> stickle::sim::machineLevel() {
  return isBeforeRelease11() ? std::min(installedLevel(), std::optional(Level::Z16))
                             : installedLevel();
}

uint32_t zdnn_sim_set_thread_level(uint32_t level) {
  uint32_t previous = threadLevel ? static_cast<uint32_t>(*threadLevel) : 0;
  bool known = std::ranges::count(kLevels, Level{level}) != 0;
  threadLevel = known ? std::optional(Level{level}) : std::nullopt;
  return previous;
}

void zdnn_init() { processLevel = readEnvironment(); }

zdnn_status zdnn_refresh_nnpa_query_result() {
  zdnn_init();
  return zdnn_is_nnpa_installed() ? ZDNN_OK : ZDNN_UNAVAILABLE_FUNCTION;
}

bool zdnn_is_nnpa_installed() { return machineHas(Level::Z16); }

bool zdnn_is_nnpa_function_installed(int count, ...) {
  std::optional<Level> level = installedLevel();
  va_list functions;
  va_start(functions, count);
  bool all = true;
  for (int i = 0; all && i < count; ++i)
    all = level && isInstalled(nnpa_function_code{va_arg(functions, uint32_t)}, *level);
  va_end(functions);
  return all;
}

bool zdnn_is_nnpa_parmblk_fmt_installed(int count, ...) {
  va_list formats;
  va_start(formats, count);
  bool all = true;
  for (int i = 0; all && i < count; ++i) {
    uint32_t format = va_arg(formats, uint32_t);
    all = format < 32 &&
          installsAll(1U << format, 1U << NNPA_PARMBLKFORMAT_0, 1U << NNPA_PARMBLKFORMAT_1);
  }
  va_end(formats);
  return all;
}

bool zdnn_is_nnpa_datatype_installed(uint16_t mask) {
  return installsAll(mask, QUERY_DATATYPE_INTERNAL1,
                     QUERY_DATATYPE_BINARY_FP32 | QUERY_DATATYPE_BINARY_INT8 |
                         QUERY_DATATYPE_BINARY_INT32);
}

bool zdnn_is_nnpa_layout_fmt_installed(uint32_t mask) {
  return installsAll(mask, QUERY_LAYOUTFMT_4DFEATURE | QUERY_LAYOUTFMT_4DKERNEL,
                     QUERY_LAYOUTFMT_4DWEIGHTS | QUERY_LAYOUTFMT_4DGENERIC);
}

bool zdnn_is_nnpa_conversion_installed(nnpa_data_type type, uint16_t mask) {
  return type == NNPA_DATATYPE_1 && installsAll(mask, QUERY_BFPFMT_TINY | QUERY_BFPFMT_SHORT, 0);
}

uint32_t zdnn_get_max_for_dim(uint8_t dimension) {
  std::optional<Level> level = machineLevel();
  if (!level || dimension < 1 || dimension > 4)
    return 0;
  StickShape max = maxShape(*level);
  const int64_t sizes[] = {max.dim1, max.dim2, max.dim3, max.dim4};
  return sizes[dimension - 1];
}

// The size that every dimension may have; dim4 has the lowest limit.
uint32_t zdnn_get_nnpa_max_dim_idx_size() { return zdnn_get_max_for_dim(4); }

uint64_t zdnn_get_nnpa_max_tensor_size() { return zdnn_is_nnpa_installed() ? kMaxTensorBytes : 0; }

uint32_t zdnn_get_max_runnable_version() {
  std::optional<Level> level = machineLevel();
  return level ? std::min(maxRunnableVersion(*level), releaseVersion() | 0xFF) : 0;
}

bool zdnn_is_version_runnable(uint32_t version) {
  return version >> 16 == releaseVersion() >> 16 && version <= zdnn_get_max_runnable_version();
}
