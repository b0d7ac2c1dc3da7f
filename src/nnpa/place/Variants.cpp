#include "nnpa/place/Variants.h"

namespace stickle::nnpa {
namespace {

/// Each variant adds code and perhaps a copy of the weights. So one is enough if it never takes
/// more than 1.05 times the best time, two if they stay within 1.25, and three in any case.
constexpr double kToleratedSlowdowns[] = {1.05, 1.25, INFINITY};
/// Sums of the same times in another order differ by less.
constexpr double kRoundingSlack = 1 + 1e-9;

/// How far a size is followed, if it is the only one and if it is one of several.
constexpr int64_t kMaxLoneSize = 1 << 16, kMaxSharedSize = 1 << 10;
/// So many sizes, those that cost most, also grow alone.
constexpr size_t kMaxVariedSizes = 4;

/// One of the inputs' sizes, or all of them, growing from 1 while any others stay as they are.
struct Sweep {
  std::string name;
  SmallVector<nn::InputAxis> axes;
  std::optional<int64_t> otherSizes;
  CallSizes others;
  int64_t most;

  CallSizes at(int64_t size) const {
    CallSizes sizes = others;
    for (nn::InputAxis axis : axes)
      sizes[axis] = size;
    return sizes;
  }
};

/// Exporters often give one batch a new name in each input, so the sizes also grow together.
Sweep sweepTogether(const Formulas &formulas, const Formula &time) {
  Sweep sweep{"all sizes together", {}, std::nullopt, {}, Size::kAssumed};
  for (const auto &[name, axes] : formulas.findVariables())
    llvm::append_range(sweep.axes, axes);
  // Sizes that multiply each other stop at as much work as a lone size reaches.
  auto timeAt = [&](int64_t size) {
    return time.evaluate(formulas.evaluateFactors(sweep.at(size)));
  };
  double longest = kRoundingSlack * timeAt(Size::kAssumed) * kMaxLoneSize / Size::kAssumed;
  while (sweep.most < kMaxLoneSize && timeAt(2 * sweep.most) <= longest)
    sweep.most *= 2;
  return sweep;
}

std::vector<Sweep> listSweeps(const Formulas &formulas, const Formula &time) {
  auto variables = formulas.findVariables();
  if (variables.empty())
    return {};
  if (const auto &[name, axes] = *variables.begin(); variables.size() == 1)
    return {{name, axes, std::nullopt, {}, kMaxLoneSize}};

  std::vector<std::pair<double, std::string>> byEffect;
  for (const auto &[name, axes] : variables) {
    Sweep alone{name, axes, Size::kAssumed, {}, kMaxSharedSize};
    byEffect.emplace_back(-time.evaluate(formulas.evaluateFactors(alone.at(alone.most))), name);
  }
  llvm::sort(byEffect);
  std::vector<Sweep> sweeps{sweepTogether(formulas, time)};
  for (const auto &[effect, name] : ArrayRef(byEffect).take_front(kMaxVariedSizes))
    for (int64_t others : {int64_t{1}, Size::kAssumed})
      sweeps.push_back({name, variables[name], others, sweeps.front().at(others), kMaxSharedSize});
  return sweeps;
}

/// The calls that stand for all others.
std::set<CallSizes> sampleCalls(ArrayRef<Sweep> sweeps) {
  if (sweeps.empty())
    return {CallSizes()};
  std::set<CallSizes> calls;
  for (const Sweep &sweep : sweeps)
    for (int64_t size = 1; size <= sweep.most; size *= sweep.otherSizes ? 4 : 2)
      calls.insert(sweep.at(size));
  return calls;
}

struct Contender {
  Placement placement;
  Formula time;
  /// For each sampled call, its time as a multiple of the best one's.
  std::vector<double> slowdowns;
};

/// The placements that are best for some call, after the one that offloads only what it must.
std::vector<Contender> findContenders(const CostModel &model) {
  Placement least;
  for (const Candidate &candidate : model.candidates)
    least.push_back(candidate.device == Device::Accelerator);
  std::vector<Contender> contenders{{least, model.timeOf(least)}};
  if (llvm::all_of(model.candidates, [](const Candidate &each) { return each.device; }))
    return contenders;

  std::set<CallSizes> calls = sampleCalls(listSweeps(model.formulas, contenders.front().time));
  for (const CallSizes &call : calls)
    if (Placement best = model.findBestAt(call);
        !std::ranges::count(contenders, best, &Contender::placement))
      contenders.push_back({best, model.timeOf(best)});
  for (const CallSizes &call : calls) {
    std::vector<double> factors = model.formulas.evaluateFactors(call);
    double best = INFINITY;
    // A nanosecond more keeps the ratios of empty calls finite.
    for (Contender &contender : contenders)
      best = std::min(best, contender.slowdowns.emplace_back(contender.time.evaluate(factors) + 1));
    for (Contender &contender : contenders)
      contender.slowdowns.back() /= best;
  }
  return contenders;
}

/// Some contenders, and how they do together. Less is better.
struct Team {
  double worstSlowdown = INFINITY, totalSlowdown = 0;
  std::vector<size_t> members;
  auto operator<=>(const Team &) const = default;
};

Team rate(std::vector<size_t> members, ArrayRef<Contender> contenders) {
  Team team{1, 0, std::move(members)};
  for (auto [call, withoutOffloading] : llvm::enumerate(contenders.front().slowdowns)) {
    double slowdown = INFINITY;
    for (size_t member : team.members)
      slowdown = std::min(slowdown, contenders[member].slowdowns[call]);
    // No call may lose by being offloaded, however little.
    if (slowdown > kRoundingSlack * withoutOffloading)
      return {};
    team.worstSlowdown = std::max(team.worstSlowdown, slowdown);
    team.totalSlowdown += slowdown;
  }
  return team;
}

/// The best of the teams that add `more` later contenders to `members`.
Team findBestTeam(ArrayRef<Contender> contenders, size_t more, std::vector<size_t> members = {}) {
  if (more == 0)
    return rate(std::move(members), contenders);
  Team best;
  size_t first = members.empty() ? 0 : members.back() + 1;
  members.emplace_back();
  for (members.back() = first; members.back() < contenders.size(); ++members.back())
    best = std::min(best, findBestTeam(contenders, more - 1, members));
  return best;
}

} // namespace

Variants::Variants(const CostModel &model) : formulas(model.formulas) {
  std::vector<Contender> contenders = findContenders(model);
  baseTime = contenders.front().time;
  Team team;
  for (size_t count = 1; count <= std::size(kToleratedSlowdowns); ++count) {
    Team larger = findBestTeam(contenders, count);
    if (larger.worstSlowdown < team.worstSlowdown)
      team = larger;
    if (team.worstSlowdown <= kToleratedSlowdowns[count - 1])
      break;
  }

  std::vector<PlacementCosts::Unit> units = model.costsAt({}).units;
  auto offloadedWork = [&](size_t member) {
    double work = 0;
    for (auto [index, unit] : llvm::enumerate(units))
      work += contenders[member].placement[index] ? 1 + unit.cpuNanoseconds : 0;
    return std::pair(work, member);
  };
  std::ranges::sort(team.members, {}, offloadedWork);
  for (size_t member : team.members) {
    placements.push_back(contenders[member].placement);
    times.push_back(contenders[member].time);
  }
}

size_t Variants::chooseFor(const CallSizes &sizes) const {
  std::vector<double> factors = formulas.evaluateFactors(sizes);
  auto evaluate = [&](const Formula &time) { return time.evaluate(factors); };
  return std::ranges::min_element(times, {}, evaluate) - times.begin();
}

/// Rows are padded to 32, so near a crossover the choice may change back and forth. Small sizes are
/// all tried; among large ones, the steps grow and may pass over such a change.
std::vector<PlacementCosts::Crossover> Variants::findCrossovers() const {
  std::vector<PlacementCosts::Crossover> crossovers;
  if (placements.size() == 1)
    return crossovers;
  for (const Sweep &sweep : listSweeps(formulas, baseTime)) {
    auto &changes = crossovers.emplace_back(sweep.name, sweep.otherSizes).changes;
    changes.emplace_back(1, chooseFor(sweep.at(1)));
    int64_t stepsPerDoubling = sweep.otherSizes ? 32 : 256;
    for (int64_t size = 1, step = 1; size < sweep.most; size += step) {
      step = std::max<int64_t>(size / stepsPerDoubling, 1);
      auto keepsChoice = [&](int64_t next) {
        return chooseFor(sweep.at(next)) == changes.back().second;
      };
      if (keepsChoice(size + step))
        continue;
      int64_t first = *llvm::partition_point(llvm::seq(size + 1, size + step + 1), keepsChoice);
      changes.emplace_back(first, chooseFor(sweep.at(first)));
      step = first - size;
    }
  }
  return crossovers;
}

} // namespace stickle::nnpa
