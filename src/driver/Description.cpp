// What a library says about itself.
#include "driver/Pipeline.h"

#include "driver/Version.h"
#include "ir/State.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <openssl/sha.h>

namespace stickle {
namespace {

namespace json = llvm::json;

constexpr int kFormatVersion = 1;

/// A model's names may be any bytes, but JSON's must be UTF-8.
std::string text(StringRef name) { return json::isUTF8(name) ? name.str() : json::fixUTF8(name); }

/// A unit attribute is null.
json::Value toJson(Attribute attribute) {
  if (auto string = dyn_cast<StringAttr>(attribute))
    return text(string);
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return flag.getValue();
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return number.getType().isUnsignedInteger() ? json::Value(number.getUInt()) : number.getInt();
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return real.getValueAsDouble();
  if (auto list = dyn_cast<ArrayAttr>(attribute))
    return json::Array(llvm::map_range(list, toJson));
  auto fields = dyn_cast<DictionaryAttr>(attribute);
  if (!fields)
    return nullptr;
  json::Object object;
  for (NamedAttribute field : fields)
    object[field.getName().strref()] = toJson(field.getValue());
  return object;
}

/// The parts of a bundle are one entry.
json::Array describePorts(Builder builder, ArrayRef<nn::Port> ports) {
  json::Array described;
  while (!ports.empty()) {
    DictionaryAttr bundle = ports.front().bundle;
    described.push_back(toJson(bundle ? bundle : nn::toAttribute(builder, ports.front())));
    ports = ports.drop_front(bundle ? bundle.getAs<ArrayAttr>("parts").size() : 1);
  }
  return described;
}

json::Array describeState(ModuleOp module) {
  Builder builder(module);
  json::Array described;
  for (const nn::State &state : nn::statesOf(nn::mainOf(module))) {
    described.push_back(toJson(nn::toAttribute(builder, state.port)));
    json::Object &entry = *described.back().getAsObject();
    entry["output"] = text(state.output);
    entry["in_place"] = !state.result;
  }
  return described;
}

json::Array describeConstantInputs(ModuleOp module) {
  auto names = module->getAttrOfType<ArrayAttr>(nn::kConstantInputsAttr);
  json::Array described;
  for (Attribute entry : names ? names.getValue() : ArrayRef<Attribute>())
    if (auto name = dyn_cast<StringAttr>(entry))
      described.push_back(text(name));
  return described;
}

json::Array describeNodes(const Job &job) {
  json::Array described;
  for (const nnpa::NodePlacement &node : listNodes(job))
    described.push_back(json::Object{{"id", node.id},
                                     {"name", node.name},
                                     {"op", node.op},
                                     {"device", node.isOffloaded ? "nnpa" : "cpu"},
                                     {"reason", node.reason},
                                     {"precision", node.precision},
                                     {"precision_reason", node.precisionReason},
                                     {"flops", node.flops}});
  return described;
}

/// Empty unless calls of different sizes are placed differently.
json::Array describeVariants(const Job &job) {
  json::Array described;
  if (job.costs.variants.size() < 2)
    return described;
  for (const std::vector<bool> &variant : job.costs.variants) {
    std::set<unsigned> ids;
    for (auto [index, unit] : llvm::enumerate(job.costs.units))
      for (unsigned id : unit.ids)
        if (variant[index] && job.nodes.contains(id))
          ids.insert(id);
    described.push_back(json::Object{{"offloaded_nodes", json::Array(ids)}});
  }
  return described;
}

json::Array describeCrossovers(const Job &job) {
  json::Array described;
  for (const nnpa::PlacementCosts::Crossover &crossover : job.costs.crossovers) {
    json::Array ranges;
    for (auto [start, variant] : crossover.changes)
      ranges.push_back(json::Object{{"from", start}, {"variant", variant}});
    described.push_back(json::Object{{"size", text(crossover.size)},
                                     {"other_sizes", crossover.otherSizes},
                                     {"ranges", std::move(ranges)}});
  }
  return described;
}

/// A file goes by its name alone, so that a library's bytes do not depend on the build's folder.
json::Object describeOptions(const CompileOptions &options, StringRef level) {
  json::Object dims, shapes;
  for (const auto &[name, size] : options.dims)
    dims[text(name)] = size;
  for (const auto &[name, shape] : options.shapes)
    shapes[text(name)] = shape;
  return json::Object{{"target", options.target},
                      {"precision", options.precision},
                      {"nnpa", level},
                      {"placement", text(llvm::sys::path::filename(options.placement))},
                      {"nnpa_quantize", options.nnpaQuantize},
                      {"nnpa_fallback", options.nnpaFallback},
                      {"dims", std::move(dims)},
                      {"shapes", std::move(shapes)},
                      {"state", json::Array(llvm::map_range(options.state, text))},
                      {"accept", json::Array(llvm::map_range(options.accepted, text))}};
}

json::Object describeMetadata(const onnx::Metadata &metadata) {
  json::Object properties;
  for (auto [key, value] : metadata.properties)
    properties[text(key)] = text(value);
  return json::Object{{"version", metadata.version},
                      {"properties", std::move(properties)},
                      {"producer_name", text(metadata.producerName)},
                      {"domain", text(metadata.domain)},
                      {"description", text(metadata.description)},
                      {"graph_name", text(metadata.graphName)},
                      {"graph_description", text(metadata.graphDescription)}};
}

} // namespace

std::vector<nnpa::NodePlacement> listNodes(const Job &job) {
  std::vector<nnpa::NodePlacement> listed;
  StringRef usualReason = job.nnpaLevel ? "" : "the accelerator is off";
  const char *usualPrecision = job.precision == Precision::Strict ? "strict" : "f32";
  for (const nn::Node &node : llvm::make_second_range(job.nodes))
    listed.push_back({node.id, text(node.name), text(node.op),
                      text(node.reason.empty() ? usualReason : node.reason), node.onAccelerator,
                      node.flops, node.isSixteenBit ? "16bit" : usualPrecision,
                      node.precisionReason});
  return listed;
}

std::string hashModel(StringRef modelBytes) {
  // LLVM's own is a tenth as fast, and would be half the time that a large model takes to compile.
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest;
  SHA256(modelBytes.bytes_begin(), modelBytes.size(), digest.data());
  return llvm::toHex(digest, /*LowerCase=*/true);
}

std::string describeJob(const Job &job, StringRef modelHash,
                        const std::optional<onnx::Metadata> &metadata) {
  nn::Signature signature = nn::signatureOf(nn::mainOf(job.module));
  StringRef level = job.nnpaLevel ? nnpa::nameOf(*job.nnpaLevel) : "off";
  Builder builder(job.module);
  json::Value description = json::Object{{"version", kFormatVersion},
                                         {"compiler", STICKLE_VERSION},
                                         {"sha256", modelHash.str()},
                                         {"target", job.target.name},
                                         {"nnpa", level},
                                         {"simulated", job.nnpaLevel && !job.target.isIbmZ()},
                                         {"options", describeOptions(job.options, level)},
                                         {"inputs", describePorts(builder, signature.inputs)},
                                         {"constant_inputs", describeConstantInputs(job.module)},
                                         {"outputs", describePorts(builder, signature.outputs)},
                                         {"state", describeState(job.module)},
                                         {"nodes", describeNodes(job)},
                                         {"variants", describeVariants(job)},
                                         {"crossovers", describeCrossovers(job)}};
  if (metadata)
    description.getAsObject()->try_emplace("metadata", describeMetadata(*metadata));
  return llvm::formatv("{0}", description);
}

} // namespace stickle
