// Reads the JSON in which the compiler describes a model, and prints it for `stickle inspect`.
#include "Compile.h"
#include "lib/support/Text.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace stickle::cli {
namespace {

using nlohmann::json;

std::string text(const json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

double countFlops(const json &model, std::string_view device = "") {
  double flops = 0;
  for (const json &node : model.at("nodes"))
    if (device.empty() || text(node.at("device")) == device)
      flops += node.at("flops").get<double>();
  return flops;
}

void printPorts(const json &model) {
  std::vector<std::vector<std::string>> rows;
  for (std::string kind : {"input", "output"})
    for (const json &port : model.at(kind + "s"))
      rows.push_back({kind, text(port.at("name")),
                      concat(text(port.at("type")), '[', join(port.at("shape"), text), ']')});
  std::cout << formatTable(rows, "lll");
}

void printNodes(const json &model) {
  double flops = countFlops(model);
  bool accelerated = text(model.at("nnpa")) != "off";
  std::vector<std::vector<std::string>> rows{
      {"id", "flops", "device", "op", "name", accelerated ? "reason" : ""}};
  for (const json &node : model.at("nodes"))
    rows.push_back({text(node.at("id")), percent(node.at("flops"), flops), text(node.at("device")),
                    text(node.at("op")), text(node.at("name")),
                    accelerated ? text(node.at("reason")) : ""});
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
  if (nnpa == "off")
    return target + ", CPU only";
  bool hasFallback = model.at("options").value("nnpa_fallback", false);
  return concat(target, " with ", model.at("simulated") == true ? "a simulated " : "a ", nnpa,
                " NNPA, ", percent(countFlops(model, "nnpa"), countFlops(model)),
                " of flops offloaded", hasFallback ? ", and a CPU fallback" : "");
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
  printPorts(model);
  std::cout << '\n';
  printNodes(model);
}

} // namespace stickle::cli
