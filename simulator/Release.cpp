// The choice of zDNN's release, and the queries about it.
#include "simulator/Release.h"

#include "zdnn_sim.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

using namespace stickle::sim;

namespace {

struct Release {
  std::string_view name;
  uint32_t version;
};

/// The header's own, and those that Ubuntu ships.
constexpr Release kReleases[] = {
    {ZDNN_VERSION, ZDNN_VERNUM}, {"1.1.2", 0x010102}, {"1.0.1", 0x010001}, {"0.4.0", 0x000400}};

/// Beside these, every function with "quantized" in its name.
constexpr std::string_view kAddedInRelease11[] = {"zdnn_gelu",
                                                  "zdnn_invsqrt",
                                                  "zdnn_sqrt",
                                                  "zdnn_leaky_relu",
                                                  "zdnn_softmax_mask",
                                                  "zdnn_reduce",
                                                  "zdnn_norm",
                                                  "zdnn_moments",
                                                  "zdnn_layernorm",
                                                  "zdnn_matmul_transpose_op",
                                                  "zdnn_get_max_limit",
                                                  "zdnn_get_min_limit",
                                                  "zdnn_get_max_for_dim",
                                                  "zdnn_getrange_ztensor",
                                                  "zdnn_transform_ztensor_with_saturation"};

constinit std::atomic<const Release *> release = kReleases;

} // namespace

bool stickle::sim::chooseRelease() {
  const char *text = std::getenv("STICKLE_SIM_ZDNN");
  const Release *named =
      text && *text ? std::ranges::find(kReleases, text, &Release::name) : kReleases;
  bool isKnown = named != std::end(kReleases);
  if (!isKnown)
    std::fprintf(stderr, "error: STICKLE_SIM_ZDNN is '%s', not 0.4.0, 1.0.1, 1.1.2 or %s\n", text,
                 ZDNN_VERSION);
  release = isKnown ? named : kReleases;
  return isKnown;
}

uint32_t stickle::sim::releaseVersion() { return release.load()->version; }

bool zdnn_sim_release_has(const char *function) {
  std::string_view name = function;
  return !isBeforeRelease11() || (name.find("quantized") == std::string_view::npos &&
                                  std::ranges::count(kAddedInRelease11, name) == 0);
}

uint32_t zdnn_get_library_version() { return releaseVersion(); }

char *zdnn_get_library_version_str() { return const_cast<char *>(release.load()->name.data()); }
