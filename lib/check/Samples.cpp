#include "lib/check/Samples.h"

#include "lib/support/Failure.h"
#include "lib/tensorio/Inputs.h"
#include "lib/tensorio/TestData.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace stickle::check {
namespace {

using namespace tensorio;
using Sources = std::vector<std::string>;

/// The input that a source of the form NAME=FILE gives.
const stickle_tensor_info *findNamedInput(Declared declared, const std::string &source) {
  auto found = std::ranges::find_if(declared, [&](const stickle_tensor_info &input) {
    return source.starts_with(concat(input.name, '='));
  });
  return found == declared.end() ? nullptr : &*found;
}

/// Each file or data set is a sample, and shares any inputs that are given by name. Without those,
/// a name that comes again starts the next sample.
std::vector<Sources> groupSources(Declared declared, const Sources &sources) {
  Sources whole, named;
  for (const std::string &source : sources) {
    if (findNamedInput(declared, source))
      named.push_back(source);
    else if (std::filesystem::is_directory(source))
      std::ranges::copy(findDataSets(source), std::back_inserter(whole));
    else
      whole.push_back(source);
  }
  std::vector<Sources> groups;
  for (const std::string &source : whole) {
    groups.push_back({source});
    std::ranges::copy(named, std::back_inserter(groups.back()));
  }
  if (!groups.empty())
    return groups;

  groups.emplace_back();
  auto inputOf = [&](const std::string &source) { return findNamedInput(declared, source); };
  for (const std::string &source : named) {
    if (std::ranges::count(groups.back(), inputOf(source), inputOf))
      groups.emplace_back();
    groups.back().push_back(source);
  }
  return groups;
}

} // namespace

StoredTensors::StoredTensors(std::vector<Tensor> tensors, std::string path)
    : outlines(std::move(tensors)), path(std::move(path)) {
  std::ofstream file(this->path, std::ios::binary);
  for (Tensor &tensor : outlines) {
    std::vector<char> data = std::move(tensor.data);
    file.write(data.data(), std::ssize(data));
  }
  if (!file.flush())
    throw Failure("cannot write '", this->path, "'; set TMPDIR to a folder with more room");
}

std::vector<Tensor> StoredTensors::load() const {
  std::vector<Tensor> tensors = outlines;
  std::ifstream file(path, std::ios::binary);
  for (Tensor &tensor : tensors) {
    tensor.data.resize(countElements(tensor.shape) * tensor.type->bytes);
    file.read(tensor.data.data(), std::ssize(tensor.data));
  }
  if (!file)
    throw Failure("cannot read '", path, "' back");
  return tensors;
}

std::vector<Sample> readSamples(const Session &reference, const Sources &sources,
                                const std::string &folder) {
  std::vector<Sample> samples;
  for (const Sources &group : groupSources(reference.inputs, sources)) {
    std::string name = group.empty() ? "no input" : group.front();
    std::string stem = concat(folder, "/sample", samples.size());
    try {
      std::vector<Tensor> inputs = reference.readInputs(group);
      std::vector<Tensor> expected = reference.run(inputs);
      samples.emplace_back(samples.size(), name, StoredTensors(std::move(inputs), stem + ".inputs"),
                           StoredTensors(std::move(expected), stem + ".outputs"));
    } catch (const Failure &failure) {
      bool namesSample = group.empty() || std::string_view(failure.what()).find(name) != name.npos;
      throw Failure(namesSample ? failure.what() : concat(name, ": ", failure.what()));
    }
  }
  return samples;
}

} // namespace stickle::check
