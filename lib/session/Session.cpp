#include "lib/session/Session.h"

#include "lib/support/Failure.h"
#include "lib/tensorio/Inputs.h"
#include "runtime/Descriptor.h"
#include "runtime/loader/ElfFile.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

namespace stickle::session {
namespace {

void call(stickle_model &model, std::span<const stickle_tensor> arguments,
          std::span<stickle_tensor> results, stickle_run_details *details) {
  if (stickle_run(&model, arguments.data(), std::ssize(arguments), results.data(),
                  std::ssize(results), details) != STICKLE_OK)
    throw Failure(stickle_last_error());
}

/// Fills `tensors` with the library's `parts`, of which each two that hold strings become one.
std::vector<tensorio::Port> groupParts(const nlohmann::json &entries,
                                       const stickle_tensor_info *parts, int64_t partCount,
                                       std::vector<stickle_tensor_info> &tensors) {
  using enum tensorio::Port::Container;
  static const std::map<std::string, tensorio::Port::Container> kContainers = {
      {"tensor", Tensor}, {"sequence", Sequence}, {"map", Map}, {"labeled_rows", LabeledRows}};
  tensors.reserve(partCount); // The ports point into it.
  std::vector<tensorio::Port> ports;
  for (const nlohmann::json &entry : entries) {
    size_t first = tensors.size(), count = entry.contains("parts") ? entry["parts"].size() : 1;
    for (const stickle_tensor_info *end = parts + count; parts != end; ++parts) {
      if (tensors.size() > first && parts->name == concat(tensors.back().name, ".bytes"))
        tensors.back().type = kStringType.code;
      else
        tensors.push_back(*parts);
    }
    ports.push_back({entry.at("name"), std::span(tensors).subspan(first),
                     kContainers.at(entry.value("container", "tensor")),
                     entry.value("optional", false)});
    for (const nlohmann::json &label : entry.value("labels", nlohmann::json::array()))
      ports.back().labels.push_back(label.is_string() ? label.get<std::string>() : label.dump());
  }
  return ports;
}

/// Frees the buffer.
template <typename Bytes> Bytes takeBytes(const stickle_tensor &result) {
  std::unique_ptr<char, decltype(&free)> data(static_cast<char *>(result.data), free);
  return Bytes(data.get(), data.get() + result.bytes);
}

} // namespace

bool isElfFile(const std::string &path) {
  std::string magic(SELFMAG, '\0');
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored))
    std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == ELFMAG;
}

std::string readDescription(const std::string &path) {
  loader::ElfFile file(path.c_str());
  std::string text(file.readTextSection(runtime::kDescriptionSection));
  if (file.fault())
    throw Failure("'", path, "' is truncated or damaged");
  if (!nlohmann::json::accept(text))
    throw Failure("'", path, "' is a library, but not a model compiled by Stickle");
  return text;
}

Session::Session(const std::string &library, const SessionOptions &options) {
  stickle_load_options loading{sizeof loading, options.threads, options.simulate};
  stickle_model *loaded = nullptr;
  if (stickle_load(library.c_str(), &loading, &loaded) != STICKLE_OK) {
    std::string message = stickle_last_error();
    if (size_t start = message.find(library); !options.name.empty() && start != std::string::npos)
      message.replace(start, library.size(), options.name);
    throw Failure(message);
  }
  model.reset(loaded);
  const stickle_model_info &info = *stickle_describe(loaded);
  auto described = nlohmann::json::parse(info.json);
  inputPorts = groupParts(described.at("inputs"), info.inputs, info.input_count, inputs);
  outputPorts = groupParts(described.at("outputs"), info.outputs, info.output_count, outputs);
  resultCount = info.output_count;
  description = info.json;
}

std::vector<Tensor> Session::readInputs(const std::vector<std::string> &sources) const try {
  return tensorio::readInputs(inputs, inputPorts, sources);
} catch (const tensorio::UnknownInput &unknown) {
  auto constants =
      nlohmann::json::parse(description).value("constant_inputs", std::vector<std::string>());
  if (std::ranges::count(constants, unknown.name))
    throw Failure("input '", unknown.name,
                  "' has an initializer, and became a constant; to feed "
                  "it, compile with --accept 'feed:",
                  unknown.name, "'");
  throw;
}

std::vector<Tensor> Session::run(const std::vector<Tensor> &arguments,
                                 stickle_run_details *details) const {
  std::vector<stickle_tensor> results(resultCount);
  call(*model, viewAll(arguments), results, details);
  std::vector<Tensor> tensors;
  for (auto next = results.begin(); const stickle_tensor_info &output : outputs) {
    const stickle_tensor &result = *next++;
    tensors.push_back({output.name,
                       findElementType(output.type),
                       {result.shape, result.shape + result.rank},
                       takeBytes<std::vector<char>>(result)});
    if (tensors.back().holdsStrings())
      tensors.back().text = takeBytes<std::string>(*next++);
  }
  return tensors;
}

Stream Session::startStream() const {
  stickle_session *stream = nullptr;
  if (stickle_session_create(model.get(), &stream) != STICKLE_OK)
    throw Failure(stickle_last_error());
  return {stream, stickle_session_release};
}

void Session::runForTiming(std::span<const stickle_tensor> arguments,
                           std::span<stickle_tensor> results, stickle_run_details *details,
                           stickle_session *stream) const {
  if (!stream)
    call(*model, arguments, results, details);
  else if (stickle_session_run(stream, arguments.data(), std::ssize(arguments), results.data(),
                               std::ssize(results), details) != STICKLE_OK)
    throw Failure(stickle_last_error());
  for (stickle_tensor &result : results)
    free(std::exchange(result.data, nullptr));
}

std::vector<stickle_tensor> viewAll(const std::vector<Tensor> &tensors) {
  std::vector<stickle_tensor> views;
  for (const Tensor &tensor : tensors) {
    // The C API only reads an input.
    views.push_back({const_cast<char *>(tensor.data.data()), std::ssize(tensor.data),
                     tensor.holdsStrings() ? STICKLE_INT64 : tensor.type->code,
                     std::ssize(tensor.shape)});
    std::ranges::copy(tensor.shape, views.back().shape);
    if (int64_t bytes = std::ssize(tensor.text); tensor.holdsStrings())
      views.push_back({const_cast<char *>(tensor.text.data()), bytes, STICKLE_UINT8, 1, {bytes}});
  }
  return views;
}

} // namespace stickle::session
