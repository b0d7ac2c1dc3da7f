// Reads the JSON in which the compiler describes a model, and prints it for `stickle inspect`.
#include "Compile.h"
#include "Terminal.h"
#include "lib/support/Text.h"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

namespace stickle::cli {
namespace {

using nlohmann::json;

std::string text(const json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Of all nodes, or of those whose `key` has this value.
double countFlops(const json &model, const char *key = nullptr, std::string_view value = "") {
  double flops = 0;
  for (const json &node : model.at("nodes"))
    if (!key || text(node.at(key)) == value)
      flops += node.at("flops").get<double>();
  return flops;
}

/// A library of the first release names no precision.
bool hasSixteenBits(const json &model) {
  return model.at("options").value("precision", "") == "16bit";
}

std::string describeType(const json &port) {
  std::string type = text(port.at("type")), container = port.value("container", "tensor");
  if (container == "map")
    return concat("map from ", text(port.at("key_type")), " to ", type);
  if (!port.at("shape").is_null())
    type += concat('[', join(port.at("shape"), text), ']');
  if (container == "labeled_rows") {
    constexpr ptrdiff_t kMaxListed = 10;
    std::vector<json> labels = port.at("labels");
    type += concat(", labeled ",
                   join(std::span(labels).first(std::min(std::ssize(labels), kMaxListed)), text),
                   std::ssize(labels) > kMaxListed ? ", ..." : "");
  }
  if (port.contains("categories")) {
    size_t count = port.at("categories").at("columns").size();
    type += concat(", with category codes in ", std::to_string(count),
                   count == 1 ? " column" : " columns");
  }
  return concat(port.value("optional", false) ? "optional " : "",
                container == "sequence" ? "sequence of " : "", type);
}

void printPorts(const json &model) {
  std::vector<std::vector<std::string>> rows;
  for (std::string kind : {"input", "output"})
    for (const json &port : model.at(kind + "s"))
      rows.push_back({kind, text(port.at("name")), describeType(port)});
  for (const json &state : model.value("state", json::array()))
    rows.push_back({"state", text(state.at("name")),
                    concat(describeType(state),
                           state.at("in_place") ? ", updated in place as " : ", replaced by ",
                           text(state.at("output")))});
  std::cout << formatTable(rows, "lll");
}

/// Only what somebody chose to record: an exporter fills in the rest, and `--json` has it.
void printMetadata(const json &model) {
  constexpr size_t kMaxValueBytes = 80;
  if (!model.contains("metadata"))
    return;
  const json &metadata = model.at("metadata");
  std::vector<std::vector<std::string>> rows;
  if (const json &version = metadata.at("version"); !version.is_null() && version != 0)
    rows.push_back({"version", text(version)});
  for (const auto &[key, value] : metadata.at("properties").items())
    rows.push_back({abbreviate(key), abbreviate(text(value), kMaxValueBytes)});
  if (!rows.empty())
    std::cout << formatTable(rows, "ll") << '\n';
}

/// The ids of the nodes that each variant offloads. A library of the first release has no variants.
std::vector<std::set<unsigned>> listVariants(const json &model) {
  std::vector<std::set<unsigned>> variants;
  for (const json &variant : model.value("variants", json::array()))
    variants.push_back(variant.at("offloaded_nodes"));
  return variants;
}

/// "variant 0 up to 3, variant 1 from 4"
std::string describeRanges(const json &ranges) {
  auto describeFrom = [](const json &range) {
    return concat("variant ", text(range.at("variant")), " from ", text(range.at("from")));
  };
  std::string first = "variant " + text(ranges.at(0).at("variant"));
  if (ranges.size() == 1)
    return first + " throughout";
  first += concat(" up to ", ranges[1].at("from").get<int64_t>() - 1, ", ");
  constexpr size_t kMaxListed = 4;
  if (ranges.size() > kMaxListed)
    return concat(first, "then by turns, and ", describeFrom(ranges.back()));
  return first + join(std::vector<json>(ranges.begin() + 1, ranges.end()), describeFrom);
}

void printVariants(const json &model) {
  std::vector<std::set<unsigned>> variants = listVariants(model);
  if (variants.empty())
    return;
  std::cout << "Each call takes the variant that the cost model finds fastest for its sizes.\n";
  for (size_t position = 0; position < variants.size(); ++position) {
    double flops = 0;
    for (const json &node : model.at("nodes"))
      flops += variants[position].contains(node.at("id")) ? node.at("flops").get<double>() : 0;
    std::cout << "  variant " << position << " offloads "
              << counted(variants[position].size(), "node") << ", "
              << percent(flops, countFlops(model)) << " of flops\n";
  }
  for (const json &crossover : model.at("crossovers")) {
    const json &others = crossover.at("other_sizes");
    std::cout << printable(concat("  crossover in ", text(crossover.at("size")),
                                  others.is_null() ? "" : ", with other sizes at " + text(others),
                                  ": ", describeRanges(crossover.at("ranges"))))
              << '\n';
  }
  std::cout << '\n';
}

void printNodes(const json &model) {
  double flops = countFlops(model);
  bool accelerated = text(model.at("nnpa")) != "off";
  bool isMixed = hasSixteenBits(model);
  std::vector<std::vector<std::string>> rows{{"id", "flops", isMixed ? "runs in" : "device", "op",
                                              "name", accelerated || isMixed ? "reason" : ""}};
  std::vector<std::set<unsigned>> variants = listVariants(model);
  for (const json &node : model.at("nodes")) {
    std::string place = text(node.at("device")),
                reason = accelerated ? text(node.at("reason")) : "";
    if (isMixed && place == "cpu") {
      place += " " + text(node.at("precision"));
      std::string why = text(node.at("precision_reason"));
      reason += (reason.empty() || why.empty() ? "" : "; ") + why;
    }
    auto offloads = [&](const auto &variant) { return variant.contains(node.at("id")); };
    if (std::ranges::any_of(variants, offloads) && !std::ranges::all_of(variants, offloads))
      place = "by size";
    rows.push_back({text(node.at("id")), percent(node.at("flops"), flops), place,
                    text(node.at("op")), text(node.at("name")), reason});
  }
  std::cout << formatTable(rows, "rrllll");
}

} // namespace

bool usesAccelerator(const std::string &description) {
  return text(json::parse(description).at("nnpa")) != "off";
}

std::string summarize(const std::string &description) {
  json model = json::parse(description);
  std::string target = printable(text(model.at("target"))),
              nnpa = printable(text(model.at("nnpa")));
  std::string narrowed =
      hasSixteenBits(model)
          ? concat(", ", percent(countFlops(model, "precision", "16bit"), countFlops(model)),
                   " of flops in 16 bits")
          : "";
  if (nnpa == "off")
    return target + ", CPU only" + narrowed;
  bool hasFallback = model.at("options").value("nnpa_fallback", false);
  size_t variants = listVariants(model).size();
  return concat(target, " with ", model.at("simulated") == true ? "a simulated " : "a ", nnpa,
                " NNPA, ", percent(countFlops(model, "device", "nnpa"), countFlops(model)),
                " of flops offloaded", narrowed, hasFallback ? ", and a CPU fallback" : "",
                variants ? concat("; each call takes one of ", variants, " variants") : "");
}

void inspectCommand(const Arguments &arguments) {
  std::string description =
      namesLibrary(arguments) ? session::readDescription(arguments.model) : compileModel(arguments);
  json model = json::parse(description);
  if (arguments.json) {
    std::cout << model.dump(2) << '\n';
    return;
  }
  std::cout << printable(arguments.model) << ": " << summarize(description) << "\n\n";
  printMetadata(model);
  printPorts(model);
  std::cout << '\n';
  printVariants(model);
  printNodes(model);
}

} // namespace stickle::cli
