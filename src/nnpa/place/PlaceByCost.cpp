// A lone op seldom pays for its conversions, while a chain of them shares the two at its ends. So
// the cost model does not judge ops one by one: it takes the division of the whole graph with the
// least time in all, which is a minimum cut.
#include "nnpa/place/Candidates.h"

#include "nnpa/offload/Costs.h"
#include "nnpa/place/MinimumCut.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::nnpa {
namespace {

double estimateRuns(Operation *op) { return std::max<int64_t>(nn::countRuns(op).estimate(), 0); }

/// The tensors that `tensor` is moved together from, in 16 bits if they are held.
SetVector<Value> originsOf(Value tensor, nn::ConstantAnalysis &constants) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(tensor)), origins;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    if (!isa<TensorType>(value.getType()) || isa_and_nonnull<tensor::EmptyOp, linalg::FillOp>(op) ||
        constants.isConstant(value))
      continue;
    if (nn::movesData(op))
      reached.insert_range(op->getOperands());
    else
      origins.insert(value);
  }
  return origins;
}

/// `unitOf` has the ops that can move.
std::vector<PlacementCosts::Transfer> findTransfers(ModuleOp module,
                                                    const DenseMap<Operation *, size_t> &unitOf) {
  nn::ConstantAnalysis constants;
  llvm::MapVector<Value, SetVector<Operation *>> readers;
  module.walk([&](Operation *op) {
    if (!nn::movesData(op) && !isa<tensor::DimOp>(op))
      for (Value operand : op->getOperands())
        for (Value origin : originsOf(operand, constants))
          readers[origin].insert(op);
  });

  std::vector<PlacementCosts::Transfer> transfers;
  for (auto &[tensor, ops] : readers) {
    PlacementCosts::Transfer transfer{
        unitOf.lookup_or(tensor.getDefiningOp(), PlacementCosts::kOnCpu)};
    // A conversion stands beside the op of the accelerator, and runs as often.
    double runs =
        transfer.writer == PlacementCosts::kOnCpu ? 0 : estimateRuns(tensor.getDefiningOp());
    for (Operation *reader : ops) {
      transfer.readers.push_back(unitOf.lookup_or(reader, PlacementCosts::kOnCpu));
      if (unitOf.contains(reader))
        runs = std::max(runs, estimateRuns(reader));
    }
    transfer.nanoseconds = runs * conversionNanoseconds(nn::shapeOf(tensor));
    if (runs > 0)
      transfers.push_back(std::move(transfer));
  }
  return transfers;
}

/// Sixteenths of a nanosecond, capped so that no sum nears MinimumCut::kInfinite.
int64_t weightOf(double nanoseconds) { return std::llround(std::min(nanoseconds * 16, 1e13)); }

/// The accelerator is the source's side.
std::vector<bool> cut(ArrayRef<Candidate> candidates, const PlacementCosts &costs) {
  MinimumCut graph;
  SmallVector<unsigned> vertices;
  for (auto [candidate, unit] : llvm::zip_equal(candidates, costs.units)) {
    if (candidate.device) {
      vertices.push_back(candidate.device == Device::Cpu ? MinimumCut::kSink : MinimumCut::kSource);
      continue;
    }
    vertices.push_back(graph.addVertex());
    graph.addEdge(MinimumCut::kSource, vertices.back(), weightOf(unit.cpuNanoseconds));
    graph.addEdge(vertices.back(), MinimumCut::kSink, weightOf(unit.acceleratorNanoseconds));
  }
  auto vertexOf = [&](size_t unit) {
    return unit == PlacementCosts::kOnCpu ? MinimumCut::kSink : vertices[unit];
  };
  // A vertex for each converted copy makes its readers share one conversion.
  for (const PlacementCosts::Transfer &transfer : costs.transfers) {
    unsigned unstuck = graph.addVertex(), stuck = graph.addVertex();
    graph.addEdge(vertexOf(transfer.writer), unstuck, weightOf(transfer.nanoseconds));
    graph.addEdge(stuck, vertexOf(transfer.writer), weightOf(transfer.nanoseconds));
    for (size_t reader : transfer.readers) {
      graph.addEdge(unstuck, vertexOf(reader), MinimumCut::kInfinite);
      graph.addEdge(vertexOf(reader), stuck, MinimumCut::kInfinite);
    }
  }
  std::vector<bool> sides = graph.solve(), isOffloaded;
  for (unsigned vertex : vertices)
    isOffloaded.push_back(sides[vertex]);
  return isOffloaded;
}

} // namespace

PlacementCosts estimateCosts(ModuleOp module, ArrayRef<Candidate> candidates) {
  PlacementCosts costs;
  DenseMap<Operation *, size_t> unitOf;
  for (auto [index, candidate] : llvm::enumerate(candidates)) {
    PlacementCosts::Unit &unit = costs.units.emplace_back();
    unit.ids.assign(candidate.ids.begin(), candidate.ids.end());
    if (const OffloadMatch *refusal = candidate.findRefusal())
      unit.remedy = refusal->remedy;
    for (const auto &[op, match] : candidate.ops) {
      double runs = estimateRuns(op);
      (match.build ? unit.cpuNanoseconds : unit.remainderNanoseconds) += runs * cpuNanoseconds(op);
      unit.acceleratorNanoseconds += runs * match.nanoseconds;
      unit.assumedRuns = isa<func::FuncOp>(op->getParentOp()) ? 0 : runs;
      if (match.build)
        unitOf[op] = index;
    }
  }
  costs.transfers = findTransfers(module, unitOf);
  return costs;
}

void placeByCost(MutableArrayRef<Candidate> candidates, PlacementCosts &costs) {
  std::vector<bool> isOffloaded = cut(candidates, costs);
  for (auto [index, candidate, unit] : llvm::enumerate(candidates, costs.units)) {
    StringRef verdict = "it is faster on this device";
    if (isOffloaded[index] != (unit.acceleratorNanoseconds < unit.cpuNanoseconds))
      verdict = isOffloaded[index] ? "that saves converting between its neighbours"
                                   : "converting its data would cost more than it gains";
    if (!candidate.device)
      unit.verdict = verdict;
    candidate.choose(
        isOffloaded[index] ? Device::Accelerator : Device::Cpu,
        llvm::formatv("{0} (an estimated {1:f1} us on the CPU, {2:f1} us on the accelerator)",
                      verdict, unit.cpuNanoseconds / 1e3, unit.acceleratorNanoseconds / 1e3));
  }
}

} // namespace stickle::nnpa
