// What `--placement` asks for: a mode, and perhaps a file's rules. docs/nnpa.md has the format.
#pragma once

#include "ir/Nodes.h"

#include <set>

namespace stickle::nnpa {

enum class Device { Cpu, Accelerator };

struct Rules {
  /// Whether every op that can be is offloaded, whatever it costs.
  bool offloadsAll = false;
  /// Whether a depthwise convolution is offloaded only if a rule asks for that.
  bool keepsDepthwiseOnCpu = false;
  /// The file's choices, by node id.
  std::map<unsigned, Device> devices;
  /// The nodes that it holds at f32.
  std::set<unsigned> heldAtF32;
  /// The file as strict JSON in UTF-8, to which `stickle check` adds rules.
  std::string text;
};

/// Warns of rules that match none of `nodes`.
FailureOr<Rules> readRules(Location loc, StringRef placement, const nn::NodeTable &nodes);

} // namespace stickle::nnpa
