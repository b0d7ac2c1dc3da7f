#include "Description.h"

#include "Compile.h"
#include "Terminal.h"

#include <algorithm>
#include <bit>
#include <elf.h>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>

namespace stickle::cli {
namespace {

using nlohmann::json;

/// A library for any architecture, read rather than loaded.
class ElfFile {
public:
  explicit ElfFile(const std::string &path) : file(path, std::ios::binary) {
    file.exceptions(std::ios::failbit);
    header = read<Elf64_Ehdr>(0);
  }

  std::optional<std::string> readTextSection(std::string_view name) {
    uint64_t names = native(section(native(header.e_shstrndx)).sh_offset);
    for (int index = 0; index < native(header.e_shnum); ++index)
      if (readText(names + native(section(index).sh_name)) == name)
        return readText(native(section(index).sh_offset));
    return std::nullopt;
  }

private:
  template <typename T> T read(uint64_t offset) {
    T value{};
    file.seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char *>(&value), sizeof value);
    return value;
  }

  std::string readText(uint64_t offset) {
    std::string text;
    std::getline(file.seekg(static_cast<std::streamoff>(offset)), text, '\0');
    return text;
  }

  template <typename T> T native(T number) const {
    if ((header.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big))
      std::ranges::reverse(std::span(reinterpret_cast<char *>(&number), sizeof number));
    return number;
  }

  Elf64_Shdr section(int index) {
    return read<Elf64_Shdr>(native(header.e_shoff) + index * sizeof(Elf64_Shdr));
  }

  std::ifstream file;
  Elf64_Ehdr header{};
};

std::string readDescription(const std::string &path) try {
  std::optional<std::string> description = ElfFile(path).readTextSection(".stickle.json");
  if (!description || !json::accept(*description))
    throw Failure(concat("'", path, "' is a library, but not a model compiled by Stickle"));
  return *description;
} catch (const std::ios::failure &) {
  throw Failure(concat("'", path, "' is truncated or damaged"));
}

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
  for (std::string kind : {"input", "output"}) {
    for (const json &port : model.at(kind + "s")) {
      std::string sizes;
      for (const json &size : port.at("shape"))
        sizes += concat(sizes.empty() ? "" : ", ", text(size).empty() ? "?" : text(size));
      rows.push_back({kind, text(port.at("name")), concat(text(port.at("type")), '[', sizes, ']')});
    }
  }
  printTable(rows, "lll");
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
  printTable(rows, "rrllll");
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
      namesLibrary(arguments) ? readDescription(arguments.model) : describeModel(arguments);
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
