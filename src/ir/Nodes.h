// The user's nodes. An importer gives each op a NodeLocAttr, and a rewrite that merges ops fuses
// their locations, so any op can say which nodes it stands for.
#pragma once

#include "size/Size.h"

#include <map>

namespace stickle::nn {

Location nodeLocation(MLIRContext *context, unsigned id, StringRef name, StringRef op);
/// The ids of the nodes behind a location, each once.
SmallVector<unsigned> nodeIdsAt(Location loc);
/// The first node behind a location, as in "Conv 'stem'"; empty if there is none.
std::string describeNode(Location loc);

struct Node {
  unsigned id = 0;
  std::string name, op;
  /// Unknown sizes count as 32.
  int64_t flops = 0;
  bool onAccelerator = false;
  /// Why the node runs where it does.
  std::string reason;
  /// Whether a product of the node takes 16-bit operands, and why or why not.
  bool isSixteenBit = false;
  std::string precisionReason;
};

/// The nodes that do work, by id.
using NodeTable = std::map<unsigned, Node>;

/// Arithmetic operations done by one op of the hub; a multiply-add counts as two.
Size countFlopsOfOneRun(Operation *op);
/// How often the loops around an op run it in one call, as ir/TripCount.h estimates it.
Size countRuns(Operation *op);
/// An estimate of an op's flops for a whole call.
int64_t countFlops(Operation *op);
/// Reads the table from a freshly imported module.
NodeTable collectNodes(ModuleOp module);

} // namespace stickle::nn
