// What a library says about itself.
#include "driver/Pipeline.h"

#include "driver/Version.h"
#include "ir/Signature.h"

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

json::Array describePorts(ArrayRef<nn::Port> ports) {
  json::Array described;
  for (const nn::Port &port : ports) {
    json::Array shape;
    for (const nn::Dimension &dimension : port.shape) {
      if (const auto *name = std::get_if<std::string>(&dimension))
        shape.push_back(text(*name));
      else
        shape.push_back(std::get<int64_t>(dimension));
    }
    json::Object entry{{"name", text(port.name)}, {"type", port.type}, {"shape", std::move(shape)}};
    if (!port.features.empty())
      entry["features"] = json::Array(llvm::map_range(port.features, text));
    described.push_back(std::move(entry));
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
                      {"accept", json::Array(llvm::map_range(options.accepted, text))}};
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

std::string describeJob(const Job &job, StringRef modelBytes) {
  nn::Signature signature = nn::signatureOf(nn::mainOf(job.module));
  // LLVM's own is a tenth as fast, and would be half the time that a large model takes to compile.
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest;
  SHA256(modelBytes.bytes_begin(), modelBytes.size(), digest.data());
  StringRef level = job.nnpaLevel ? nnpa::nameOf(*job.nnpaLevel) : "off";
  json::Value description = json::Object{{"version", kFormatVersion},
                                         {"compiler", STICKLE_VERSION},
                                         {"sha256", llvm::toHex(digest, /*LowerCase=*/true)},
                                         {"target", job.target.name},
                                         {"nnpa", level},
                                         {"simulated", job.nnpaLevel && !job.target.isIbmZ()},
                                         {"options", describeOptions(job.options, level)},
                                         {"inputs", describePorts(signature.inputs)},
                                         {"constant_inputs", describeConstantInputs(job.module)},
                                         {"outputs", describePorts(signature.outputs)},
                                         {"nodes", describeNodes(job)}};
  return llvm::formatv("{0}", description);
}

} // namespace stickle
