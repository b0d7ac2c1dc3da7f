// `stickle bench`: the latency of calls, and where their time goes.
#include "Compile.h"
#include "Conversation.h"
#include "lib/support/OutputFile.h"
#include "lib/support/Text.h"
#include "lib/tensorio/Inputs.h"
#include "runtime/model/AvailableCores.h"
#include "runtime/model/Clock.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

namespace stickle::cli {
namespace {

using namespace session;
using namespace tensorio;
using nlohmann::ordered_json;
using runtime::monotonicNs;

/// A model, its inputs, and how long to keep calling it.
struct Workload {
  const Session &model;
  std::vector<stickle_tensor> inputs;
  int64_t durationNs;
  /// If there is one, the calls are its steps after the prompt, and `inputs` go unused.
  const std::optional<Conversation> &conversation;

  /// Calls at least `minCalls` times, and passes each call's start and end to `record`. Gives the
  /// prompts' tokens a second, if there are any.
  template <typename Record>
  double repeat(int64_t forNs, int minCalls, stickle_run_details *details, Record record) const {
    std::vector<stickle_tensor> outputs(model.resultCount);
    int64_t deadlineNs = monotonicNs() + forNs, calls = 0, startNs = 0, endNs = 0;
    auto call = [&](const std::vector<stickle_tensor> &given, stickle_run_details *wanted,
                    stickle_session *stream) {
      startNs = monotonicNs();
      model.runForTiming(given, outputs, wanted, stream);
      endNs = monotonicNs();
    };
    auto goesOn = [&] { return calls < minCalls || endNs < deadlineNs; };
    if (!conversation) {
      for (; goesOn(); ++calls) {
        call(inputs, details, nullptr);
        record(startNs, endNs);
      }
      return 0;
    }

    int64_t prefilled = 0, prefillNs = 0, count = conversation->tokensPerPrefill();
    while (goesOn()) {
      Stream stream = model.startStream();
      int64_t past = 0;
      for (; past < conversation->promptTokens; past += count, prefilled += count) {
        call(viewAll(conversation->makeInputs(past, count)), nullptr, stream.get());
        prefillNs += endNs - startNs;
      }
      for (; past < conversation->totalTokens; ++past, ++calls) {
        call(viewAll(conversation->makeInputs(past, 1)), details, stream.get());
        record(startNs, endNs);
      }
    }
    return 1e9 * prefilled / prefillNs;
  }
};

/// Adds the latencies and the throughput of `callers` threads that call at once.
void measureLatency(const Workload &workload, int64_t callers, ordered_json &report) {
  std::atomic<double> prefillRate = 0;
  std::atomic<int64_t> fallbacks = 0;
  auto call = [&] {
    // The first calls page the weights in, start the threads and size the arenas.
    workload.repeat(workload.durationNs / 10, 1, nullptr, [](int64_t, int64_t) {});
    std::vector<int64_t> latenciesNs;
    stickle_run_details details{.size = sizeof details};
    prefillRate +=
        workload.repeat(workload.durationNs, 3, &details, [&](int64_t startNs, int64_t endNs) {
          latenciesNs.push_back(endNs - startNs);
          if (details.fell_back)
            ++fallbacks;
        });
    return latenciesNs;
  };
  std::vector<std::future<std::vector<int64_t>>> results(callers);
  for (auto &result : results)
    result = std::async(std::launch::async, call);

  std::vector<int64_t> latenciesNs;
  double callsPerSecond = 0;
  for (auto &result : results) {
    std::vector<int64_t> own = result.get();
    callsPerSecond += 1e9 * std::ssize(own) / std::reduce(own.begin(), own.end());
    latenciesNs.insert(latenciesNs.end(), own.begin(), own.end());
  }
  std::ranges::sort(latenciesNs);
  auto percentileMs = [&](size_t rank) {
    return latenciesNs[latenciesNs.size() * rank / 100] / 1e6;
  };
  report["calls"] = latenciesNs.size();
  report["fell_back"] = fallbacks.load();
  report["min_ms"] = percentileMs(0);
  report["median_ms"] = percentileMs(50);
  report["p99_ms"] = percentileMs(99);
  report["calls_per_second"] = callsPerSecond;
  if (const auto &conversation = workload.conversation) {
    report["prefill"] = {{"tokens", conversation->promptTokens},
                         {"tokens_per_second", prefillRate.load()}};
    report["decode"] = {{"tokens", conversation->totalTokens - conversation->promptTokens},
                        {"tokens_per_second", callsPerSecond}};
  }
}

struct Profile {
  struct Total {
    double launches = 0, ns = 0, flops = 0;
  };
  std::map<std::string_view, Total> byName;
  double calls = 0, callsNs = 0;
  std::vector<stickle_step> lastCall;
};

Profile measureSteps(const Workload &workload) {
  std::vector<stickle_step> steps;
  stickle_run_details details{.size = sizeof details,
                              .on_step =
                                  [](void *user, const stickle_step *step) {
                                    static_cast<decltype(steps) *>(user)->push_back(*step);
                                  },
                              .user = &steps};
  Profile profile;
  workload.repeat(workload.durationNs, 3, &details, [&](int64_t startNs, int64_t endNs) {
    profile.calls += 1;
    profile.callsNs += endNs - startNs;
    for (const stickle_step &step : steps) {
      Profile::Total &total = profile.byName[step.name];
      total = {total.launches + 1, total.ns + step.duration_ns, total.flops + step.flops};
    }
    std::swap(profile.lastCall, steps);
    steps.clear();
  });
  return profile;
}

/// A row for each name, the slowest first, with figures for one call.
ordered_json tabulate(const Profile &profile) {
  std::vector<std::pair<std::string_view, Profile::Total>> totals(profile.byName.begin(),
                                                                  profile.byName.end());
  std::ranges::sort(totals, std::greater(), [](const auto &row) { return row.second.ns; });
  ordered_json rows = ordered_json::array();
  for (const auto &[name, total] : totals)
    rows.push_back({{"name", name},
                    {"launches", total.launches / profile.calls},
                    {"ms", total.ns / profile.calls / 1e6},
                    {"share", total.ns / profile.callsNs},
                    {"gflops", total.flops / std::max(total.ns, 1.0)}});
  return rows;
}

/// In Chrome's trace event format, whose unit is the microsecond.
ordered_json trace(const std::vector<stickle_step> &steps) {
  ordered_json events = ordered_json::array();
  for (const stickle_step &step : steps)
    events.push_back({{"name", step.name},
                      {"ph", "X"},
                      {"ts", (step.start_ns - steps.front().start_ns) / 1e3},
                      {"dur", step.duration_ns / 1e3},
                      {"pid", 0},
                      {"tid", 0},
                      {"args", {{"flops", step.flops}}}});
  return {{"traceEvents", events}};
}

std::string format(const ordered_json &value) {
  return value.dump(2, ' ', false, ordered_json::error_handler_t::replace) + '\n';
}

void printReport(const ordered_json &report, const std::vector<Tensor> &inputs) {
  auto number = [](double value, int decimals) {
    return concat(std::fixed, std::setprecision(decimals), value);
  };
  bool isBrief = report["median_ms"] < 1;
  std::string unit = isBrief ? "us" : "ms";
  auto time = [&](double ms) { return isBrief ? number(ms * 1e3, 2) : number(ms, 3); };
  std::vector<std::vector<std::string>> rows;
  rows.reserve(inputs.size());
  for (const Tensor &input : inputs)
    rows.push_back({"input", input.name + ' ' + input.describeType()});
  rows.push_back(
      {"threads", concat(report["threads"], " per call, ", report["callers"], " calling")});
  rows.push_back({"median", time(report["median_ms"]) + ' ' + unit});
  rows.push_back({"p99", time(report["p99_ms"]) + ' ' + unit});
  rows.push_back({"calls", concat(report["calls"], ", at ", number(report["calls_per_second"], 1),
                                  " a second")});
  for (const char *phase : {"prefill", "decode"})
    if (report.contains(phase))
      rows.push_back(
          {phase, concat(number(report[phase]["tokens_per_second"], 1), " tokens a second, over ",
                         counted(report[phase]["tokens"], "token"))});
  if (report["fell_back"] != 0)
    rows.push_back({"fell back", concat(report["fell_back"], " calls, to the CPU variant")});
  std::cout << formatTable(rows, "ll");
  if (!report.contains("profile"))
    return;

  rows = {{unit, "share", "GFLOP/s", "launches", "nodes"}};
  for (const ordered_json &row : report["profile"])
    rows.push_back({time(row["ms"]), percent(row["share"], 1), number(row["gflops"], 1),
                    number(row["launches"], 0), row["name"]});
  std::cout << '\n' << formatTable(rows, "rrrrl");
}

} // namespace

void benchCommand(const Arguments &arguments) {
  requireNotAnInput(arguments, arguments.trace);
  Session model = loadModel(arguments);
  for (const Port &port : model.inputPorts)
    if (!port.isTensor() && arguments.inputs.empty())
      throw UsageFailure("input '", port.name,
                         "' is no tensor, so it cannot be drawn at random; give --input");
  std::optional<Conversation> conversation;
  if (arguments.inputs.empty() && hasState(model))
    conversation.emplace(model, arguments);
  else if (arguments.countsTokens)
    throw UsageFailure("--prompt and --tokens need a model that is compiled with --state");
  std::vector<Tensor> inputs = conversation ? conversation->makeInputs(arguments.promptTokens, 1)
                               : arguments.inputs.empty()
                                   ? makeRandomInputs(model.inputs, arguments.randomSizes)
                                   : model.readInputs(arguments.inputs);
  Workload workload{model, viewAll(inputs), std::llround(arguments.seconds * 1e9), conversation};

  ordered_json report{
      {"threads", arguments.threads ? arguments.threads : runtime::countAvailableCores()},
      {"callers", arguments.callers},
      {"inputs", ordered_json::array()}};
  for (const Tensor &input : inputs)
    report["inputs"].push_back(
        {{"name", input.name}, {"type", input.type->name}, {"shape", input.shape}});
  measureLatency(workload, arguments.callers, report);

  // Profiling has calls of its own, which keeps its cost out of the latencies.
  if (arguments.profile || !arguments.trace.empty()) {
    Profile profile = measureSteps(workload);
    if (arguments.profile)
      report["profile"] = tabulate(profile);
    if (!arguments.trace.empty())
      writeFile(arguments.trace, format(trace(profile.lastCall)));
  }
  if (arguments.json)
    std::cout << format(report);
  else
    printReport(report, inputs);
}

} // namespace stickle::cli
