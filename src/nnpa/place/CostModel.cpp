// A lone op seldom pays for its conversions, while a chain of them shares the two at its ends. So
// the cost model does not judge ops one by one: it takes the division of the whole graph with the
// least time in all, which is a minimum cut.
#include "nnpa/place/CostModel.h"

#include "nnpa/place/MinimumCut.h"

#include "llvm/ADT/MapVector.h"

namespace stickle::nnpa {
namespace {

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

/// Sixteenths of a nanosecond, capped so that no sum nears MinimumCut::kInfinite.
int64_t weightOf(double nanoseconds) { return std::llround(std::min(nanoseconds * 16, 1e13)); }

/// The accelerator is the source's side.
Placement cut(ArrayRef<Candidate> candidates, const PlacementCosts &costs) {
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

CostModel::CostModel(func::FuncOp main, ArrayRef<Candidate> candidates)
    : candidates(candidates), formulas(main) {
  DenseMap<Operation *, size_t> unitOf;
  for (auto [index, candidate] : llvm::enumerate(candidates)) {
    Unit &unit = units.emplace_back();
    for (const auto &[op, match] : candidate.ops) {
      Size runs = nn::countRuns(op);
      (match.build ? unit.onCpu : unit.remainder).add(formulas.convert(runs * cpuNanoseconds(op)));
      unit.onAccelerator.add(formulas.convert(runs * match.nanoseconds));
      unit.runs =
          isa<func::FuncOp>(op->getParentOp()) ? Formula() : formulas.convert(runs * Cost(1));
      if (match.build)
        unitOf[op] = index;
    }
  }
  findTransfers(main, unitOf);
}

void CostModel::findTransfers(func::FuncOp main, const DenseMap<Operation *, size_t> &unitOf) {
  nn::ConstantAnalysis constants;
  llvm::MapVector<Value, SetVector<Operation *>> readers;
  main.walk([&](Operation *op) {
    if (!nn::movesData(op) && !isa<tensor::DimOp>(op))
      for (Value operand : op->getOperands())
        for (Value origin : originsOf(operand, constants))
          readers[origin].insert(op);
  });

  for (auto &[tensor, ops] : readers) {
    Transfer transfer{unitOf.lookup_or(tensor.getDefiningOp(), PlacementCosts::kOnCpu)};
    // A conversion stands beside the op of the accelerator, and runs as often.
    Size runs =
        transfer.writer == PlacementCosts::kOnCpu ? 0 : nn::countRuns(tensor.getDefiningOp());
    for (Operation *reader : ops) {
      transfer.readers.push_back(unitOf.lookup_or(reader, PlacementCosts::kOnCpu));
      if (unitOf.contains(reader))
        runs = Size::max(runs, nn::countRuns(reader));
    }
    if (runs == 0)
      continue;
    transfer.time = formulas.convert(runs * conversionNanoseconds(nn::shapeOf(tensor)));
    transfers.push_back(std::move(transfer));
  }
}

PlacementCosts CostModel::costsAt(const CallSizes &sizes) const {
  std::vector<double> factors = formulas.evaluateFactors(sizes);
  PlacementCosts costs;
  for (auto [candidate, unit] : llvm::zip_equal(candidates, units)) {
    const OffloadMatch *refusal = candidate.findRefusal();
    costs.units.push_back({.ids = {candidate.ids.begin(), candidate.ids.end()},
                           .remedy = refusal ? std::optional(refusal->remedy.str()) : std::nullopt,
                           .cpuNanoseconds = unit.onCpu.evaluate(factors),
                           .acceleratorNanoseconds = unit.onAccelerator.evaluate(factors),
                           .remainderNanoseconds = unit.remainder.evaluate(factors),
                           .assumedRuns = unit.runs.evaluate(factors)});
  }
  for (const Transfer &transfer : transfers)
    costs.transfers.push_back({transfer.writer, transfer.readers, transfer.time.evaluate(factors)});
  return costs;
}

Placement CostModel::findBestAt(const CallSizes &sizes) const {
  return cut(candidates, costsAt(sizes));
}

Formula CostModel::timeOf(const Placement &placement) const {
  auto isOffloaded = [&](size_t unit) { return unit != PlacementCosts::kOnCpu && placement[unit]; };
  Formula time;
  for (auto [index, unit] : llvm::enumerate(units)) {
    time.add(unit.remainder);
    time.add(isOffloaded(index) ? unit.onAccelerator : unit.onCpu);
  }
  for (const Transfer &transfer : transfers)
    if (llvm::is_contained(llvm::map_range(transfer.readers, isOffloaded),
                           !isOffloaded(transfer.writer)))
      time.add(transfer.time);
  return time;
}

} // namespace stickle::nnpa
