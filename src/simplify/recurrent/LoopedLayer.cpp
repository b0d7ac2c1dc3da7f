// With each gate a sum of x · W, h · R and biases:
//
//   LSTM   c' = σ(f) c + σ(i) tanh(g)       GRU   n  = tanh(x · W + b + σ(r) (h · R + b'))
//          h' = σ(o) tanh(c')                     h' = σ(z) h + (1 - σ(z)) n
#include "simplify/recurrent/LoopedLayer.h"

namespace stickle::simplify {
namespace {

class Matcher {
public:
  Matcher(StepReader &reader, scf::ForOp loop, LoopedLayer &layer)
      : reader(reader), loop(loop), layer(layer) {}

  bool matchLstm() {
    for (const auto &[shown, squashed] : activationsIn(layer.nextH))
      if (layer.nextH == shown.value * squashed.value)
        for (BlockArgument c : loop.getRegionIterArgs())
          if (c != layer.h && formulaAfter(reader, c) == squashed.argument)
            return matchCell(c, squashed.argument, shown.argument);
    return false;
  }

  bool matchGru() {
    std::optional<Formula> h = formulaBefore(reader, layer.h);
    for (const auto &[gate, candidate] : activationsIn(layer.nextH))
      // Some write the update gate the other way round, and 1 - σ(z) is σ(-z).
      for (bool isFlipped : {false, true}) {
        Formula kept = isFlipped ? 1 - gate.value : gate.value;
        if (h && layer.nextH == kept * *h + (1 - kept) * candidate.value)
          return addGate(gate.argument * (isFlipped ? -1 : 1)) &&
                 matchCandidate(candidate.argument);
      }
    return false;
  }

private:
  struct Activation {
    Formula value, argument;
  };

  SmallVector<Activation, 0> activationsIn(const Formula &formula, Atom::Kind kind) const {
    SetVector<unsigned> atoms;
    for (const Formula::Product &product : llvm::make_first_range(formula.terms))
      atoms.insert_range(product);
    SmallVector<Activation, 0> found;
    for (unsigned atom : atoms)
      if (reader[atom].kind == kind)
        found.push_back({Formula::ofAtom(atom), reader[atom].argument});
    return found;
  }

  /// Each sigmoid that is a factor in `formula`, with each such tanh.
  std::vector<std::pair<Activation, Activation>> activationsIn(const Formula &formula) const {
    std::vector<std::pair<Activation, Activation>> pairs;
    for (const Activation &sigmoid : activationsIn(formula, Atom::Sigmoid))
      for (const Activation &tanh : activationsIn(formula, Atom::Tanh))
        pairs.emplace_back(sigmoid, tanh);
    return pairs;
  }

  bool matchCell(BlockArgument state, const Formula &next, const Formula &output) {
    layer.cell = nn::Cell::Lstm;
    layer.c = state;
    std::optional<Formula> c = formulaBefore(reader, state);
    for (const auto &[input, candidate] : activationsIn(next))
      for (const Activation &forget : activationsIn(next, Atom::Sigmoid))
        if (c && next == forget.value * *c + input.value * candidate.value)
          return addGate(input.argument) && addGate(output) && addGate(forget.argument) &&
                 addGate(candidate.argument);
    return false;
  }

  bool matchCandidate(const Formula &sum) {
    layer.cell = nn::Cell::Gru;
    SmallVector<Activation, 0> resets = activationsIn(sum, Atom::Sigmoid);
    if (resets.size() != 1)
      return false;
    unsigned reset = resets[0].value.terms.begin()->first.front();
    Formula direct, recalled;
    for (const auto &[product, coefficient] : sum.terms) {
      Formula::Product rest = product;
      auto factor = llvm::find(rest, reset);
      bool isReset = factor != rest.end();
      if (isReset)
        rest.erase(factor);
      (isReset ? recalled : direct).terms[rest] = coefficient;
    }
    Gate first, second;
    if (!addGate(resets[0].argument) || !split(direct, first) || !split(recalled, second) ||
        first.ofState.scale != 0 || second.ofInput.scale != 0)
      return false;
    second.ofState.bias = second.ofInput.bias;
    return add({first.ofInput, second.ofState});
  }

  bool addGate(const Formula &sum) {
    Gate gate;
    return split(sum, gate) && add(gate);
  }

  bool add(const Gate &gate) {
    layer.gates.push_back(gate);
    return gate.ofInput.scale != 0 && gate.ofState.scale != 0;
  }

  /// Sorts the terms of a sum into `gate`. All biases count as the input's.
  bool split(const Formula &sum, Gate &gate) {
    return llvm::all_of(sum.terms, [&](const auto &term) {
      const auto &[product, coefficient] = term;
      if (product.size() > 1)
        return false;
      if (!product.empty()) {
        Atom atom = reader[product.front()];
        if (atom.kind == Atom::Contraction)
          return addProduct(atom.reads[0], atom.reads[1], atom.depth, coefficient, gate) ||
                 addProduct(atom.reads[1], atom.reads[0], atom.depth, coefficient, gate);
        if (atom.kind != Atom::Element || !reader.canGather(atom.reads[0], reader.unit))
          return false;
      }
      gate.ofInput.bias.terms.insert(term);
      return true;
    });
  }

  bool addProduct(const Read &data, const Read &weights, const nn::Size &depth, double scale,
                  Gate &gate) {
    Axis term = reader.term(depth);
    bool isOfState = depth == reader.unit.size && reader.stateAt(layer.h, term) == data;
    Projection &projection = isOfState ? gate.ofState : gate.ofInput;
    if (projection.scale != 0 || !reader.canGather(weights, {reader.unit, term}))
      return false;
    if (!isOfState) {
      if (layer.x.tensor ? layer.x != data || layer.features != depth
                         : !reader.canGather(data, {reader.step, reader.row, term}))
        return false;
      layer.x = data;
      layer.features = depth;
    }
    projection.weights = weights;
    projection.scale = scale;
    return true;
  }

  StepReader &reader;
  scf::ForOp loop;
  LoopedLayer &layer;
};

} // namespace

std::optional<Formula> formulaBefore(StepReader &reader, BlockArgument state) {
  std::optional<Read> read = reader.stateAt(state, reader.unit);
  return read ? std::optional(reader.formulaOf({Atom::Element, {*read}})) : std::nullopt;
}

std::optional<Formula> formulaAfter(StepReader &reader, BlockArgument state, bool isUnmasked) {
  auto loop = cast<scf::ForOp>(state.getOwner()->getParentOp());
  return reader.read(loop.getTiedLoopYieldedValue(state)->get(), isUnmasked);
}

std::optional<LoopedLayer> matchLayer(StepReader &reader, scf::ForOp loop, BlockArgument h) {
  std::optional<Formula> next = formulaAfter(reader, h);
  if (!next)
    return std::nullopt;
  for (auto match : {&Matcher::matchLstm, &Matcher::matchGru}) {
    LoopedLayer layer{.h = h, .nextH = *next};
    if ((Matcher(reader, loop, layer).*match)())
      return layer;
  }
  return std::nullopt;
}

} // namespace stickle::simplify
