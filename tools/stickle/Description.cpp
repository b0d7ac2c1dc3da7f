// Reads the JSON in which the compiler describes a model, and prints it for `stickle inspect`.
#include "Compile.h"
#include "Terminal.h"
#include "lib/support/Text.h"

#include <iostream>
#include <nlohmann/json.hpp>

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

void printNodes(const json &model) {
  double flops = countFlops(model);
  bool accelerated = text(model.at("nnpa")) != "off";
  bool isMixed = hasSixteenBits(model);
  std::vector<std::vector<std::string>> rows{{"id", "flops", isMixed ? "runs in" : "device", "op",
                                              "name", accelerated || isMixed ? "reason" : ""}};
  for (const json &node : model.at("nodes")) {
    std::string place = text(node.at("device")),
                reason = accelerated ? text(node.at("reason")) : "";
    if (isMixed && place == "cpu") {
      place += " " + text(node.at("precision"));
      std::string why = text(node.at("precision_reason"));
      reason += (reason.empty() || why.empty() ? "" : "; ") + why;
    }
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
  return concat(target, " with ", model.at("simulated") == true ? "a simulated " : "a ", nnpa,
                " NNPA, ", percent(countFlops(model, "device", "nnpa"), countFlops(model)),
                " of flops offloaded", narrowed, hasFallback ? ", and a CPU fallback" : "");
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
  printNodes(model);
}

} // namespace stickle::cli
