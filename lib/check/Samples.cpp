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

/// Only this process reads the file, so even a pointer can be stored as it is.
template <typename Plain> void write(std::ostream &file, const Plain *start, size_t count = 1) {
  file.write(reinterpret_cast<const char *>(start), count * sizeof(Plain));
}

template <typename Plain> void read(std::istream &file, Plain *start, size_t count = 1) {
  file.read(reinterpret_cast<char *>(start), count * sizeof(Plain));
}

struct Header {
  const ElementType *type;
  size_t nameBytes, rank, dataBytes, textBytes;
};

void store(std::ostream &file, const std::vector<Tensor> &tensors) {
  size_t count = tensors.size();
  write(file, &count);
  for (const auto &[name, type, shape, data, text] : tensors) {
    Header header{type, name.size(), shape.size(), data.size(), text.size()};
    write(file, &header);
    write(file, name.data(), name.size());
    write(file, shape.data(), shape.size());
    write(file, data.data(), data.size());
    write(file, text.data(), text.size());
  }
}

std::vector<Tensor> load(std::istream &file, const std::string &path) {
  size_t count = 0;
  read(file, &count);
  std::vector<Tensor> tensors(count);
  for (auto &[name, type, shape, data, text] : tensors) {
    Header header{};
    read(file, &header);
    auto fill = [&](auto &container, size_t size) {
      container.resize(size);
      read(file, container.data(), size);
    };
    type = header.type;
    fill(name, header.nameBytes);
    fill(shape, header.rank);
    fill(data, header.dataBytes);
    fill(text, header.textBytes);
  }
  if (!file)
    throw Failure("cannot read '", path, "' back");
  return tensors;
}

/// Visits the first row and the inputs of each call, and tells the listener how far that has come.
template <typename Visit>
void divide(const Sample &sample, const std::vector<Tensor> &inputs, Visit visit) {
  const Rows &rows = sample.rows;
  std::string which =
      sample.total > 1 ? concat("sample ", sample.position + 1, " of ", sample.total) : "";
  if (rows.calls == 1) {
    sample.listener.setPosition(which);
    return visit(0, inputs);
  }
  for (int64_t first = 0, all = rows.calls * rows.perCall; first < all; first += rows.perCall) {
    sample.listener.setPosition(
        concat(which, which.empty() ? "" : ", ", first, " of ", all, " rows"));
    visit(first, rows.take(inputs, first, first + rows.perCall));
  }
}

void recordReference(const Sample &sample, const std::vector<Tensor> &inputs,
                     const Session &reference) {
  std::ofstream file(sample.path, std::ios::binary);
  store(file, inputs);
  divide(sample, inputs, [&](int64_t firstRow, const std::vector<Tensor> &ofCall) {
    try {
      store(file, reference.run(ofCall));
    } catch (const Failure &failure) {
      if (sample.rows.calls == 1)
        throw;
      throw Failure(sample.describeRows(firstRow, sample.rows.perCall), ": ", failure.what());
    }
  });
  if (!file.flush())
    throw Failure("cannot write '", sample.path, "'; set TMPDIR to a folder with more room");
}

} // namespace

std::vector<Tensor> Sample::loadInputs() const {
  std::ifstream file(path, std::ios::binary);
  return load(file, path);
}

void Sample::forEachCall(const std::function<void(const Call &)> &visit) const {
  std::ifstream file(path, std::ios::binary);
  divide(*this, load(file, path), [&](int64_t firstRow, const std::vector<Tensor> &inputs) {
    visit({firstRow, inputs, load(file, path)});
  });
}

std::string Sample::describeRows(int64_t first, int64_t count) const {
  return count == 1 ? concat("row ", first, " of ", name)
                    : concat("rows ", first, " to ", first + count - 1, " of ", name);
}

int64_t countCalls(Samples samples) {
  int64_t calls = 0;
  for (const Sample &sample : samples)
    calls += sample.rows.calls;
  return calls;
}

std::vector<Sample> readSamples(const Session &reference, const Sources &sources,
                                const std::string &folder, const Listener &listener) {
  for (const Port &port : reference.inputPorts)
    if (!port.isTensor())
      throw Failure("input '", port.name,
                    "' is a sequence, a map or an optional, and only models that take tensors can "
                    "be checked");
  std::vector<Sample> samples;
  std::vector<Sources> groups = groupSources(reference.inputs, sources);
  for (const Sources &group : groups) {
    std::string name = group.empty() ? "no input" : group.front();
    try {
      std::vector<Tensor> inputs = reference.readInputs(group);
      samples.emplace_back(samples.size(), groups.size(), name, Rows(reference.inputs, inputs),
                           concat(folder, "/sample", samples.size()), listener);
      recordReference(samples.back(), inputs, reference);
    } catch (const Failure &failure) {
      bool namesSample = group.empty() || std::string_view(failure.what()).find(name) != name.npos;
      throw Failure(namesSample ? failure.what() : concat(name, ": ", failure.what()));
    }
  }
  return samples;
}

} // namespace stickle::check
