#include "lib/tensorio/Inputs.h"

#include "lib/support/InputFile.h"
#include "lib/tensorio/ElementValues.h"
#include "lib/tensorio/Npy.h"
#include "lib/tensorio/TestData.h"

#include <algorithm>
#include <filesystem>

namespace stickle::tensorio {
namespace {

std::string describe(const stickle_tensor_info &info) {
  std::vector<std::string> sizes;
  for (int64_t axis = 0; axis < info.rank; ++axis) {
    if (info.shape[axis] != STICKLE_DYNAMIC)
      sizes.push_back(std::to_string(info.shape[axis]));
    else
      sizes.emplace_back(info.dim_names[axis] ? info.dim_names[axis] : "?");
  }
  return concat("'", info.name, "' (", findElementType(info.type)->name, '[', join(sizes), "])");
}

std::string describeAll(Declared declared) {
  return declared.empty() ? "none" : join(declared, describe);
}

bool isDeclared(Declared declared, const std::string &name) {
  return std::ranges::count(declared, name, &stickle_tensor_info::name);
}

size_t findInput(Declared declared, const std::string &name) {
  std::vector<std::string> names;
  for (const stickle_tensor_info &info : declared)
    names.emplace_back(info.name);
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw UnknownInput(name, concat("the model has no input '", name, "'; it expects ",
                                    describeAll(declared), suggest(name, names)));
  return found - names.begin();
}

/// Tensors that came without names take those of the inputs, if there is one for each.
void nameInOrder(Declared declared, std::vector<Tensor> &tensors, const std::string &source) {
  if (tensors.size() != declared.size())
    throw Failure("'", source, "' has ", counted(tensors.size(), "unnamed array"),
                  ", but the model expects ", describeAll(declared));
  for (size_t index = 0; index < tensors.size(); ++index)
    tensors[index].name = declared[index].name;
}

/// Both a name and a path may contain '=', so the split is the one that gives a known name.
size_t findEqualsSign(Declared declared, const std::string &source) {
  for (size_t at = source.rfind('='); at && at != std::string::npos; at = source.rfind('=', at - 1))
    if (isDeclared(declared, source.substr(0, at)))
      return at;
  return std::filesystem::exists(source) ? std::string::npos : source.find('=');
}

std::vector<Tensor> readSource(Declared declared, Ports ports, const std::string &source) {
  if (size_t equals = findEqualsSign(declared, source); equals != std::string::npos) {
    Declared named = declared.subspan(findInput(declared, source.substr(0, equals)), 1);
    std::vector<Tensor> tensors = readTensors(source.substr(equals + 1));
    nameInOrder(named, tensors, source.substr(equals + 1));
    return tensors;
  }

  bool isDataSet = std::filesystem::is_directory(source);
  std::vector<Tensor> tensors =
      isDataSet ? readDataSet(findDataSets(source).front(), "input", ports) : readTensors(source);
  // numpy.savez calls arrays that were passed by position arr_0, arr_1 and so on.
  auto isUnnamed = [&](const Tensor &tensor) {
    return !isDeclared(declared, tensor.name) &&
           (isDataSet || source.ends_with(".pb") || tensor.name.empty() ||
            tensor.name == concat("arr_", &tensor - tensors.data()));
  };
  if (!tensors.empty() && std::ranges::all_of(tensors, isUnnamed))
    nameInOrder(declared, tensors, source);
  return tensors;
}

/// Gives raw bytes their meaning.
void settleType(Tensor &tensor, const stickle_tensor_info &info) {
  const ElementType *expected = findElementType(info.type);
  // The library checks the types of numbers.
  if (tensor.type->kind != NumberKind::Raw && tensor.holdsStrings() == (expected == &kStringType))
    return;
  if (tensor.type->kind != NumberKind::Raw || expected->isInNumpy ||
      expected->bytes != tensor.type->bytes)
    throw Failure("input '", info.name, "' has type ", tensor.type->name,
                  ", but the model expects ", expected->name);
  tensor.type = expected;
}

void completeOptional(const Port &port, std::span<Tensor> parts) {
  auto isGiven = [](const Tensor &part) { return part.type != nullptr; };
  if (std::ranges::none_of(parts, isGiven))
    std::ranges::move(port.makeAbsent(), parts.begin());
  else if (!isGiven(parts.back()))
    parts.back() = port.makePresence(true);
}

bool hasSize(const stickle_tensor_info &info, const std::string &name) {
  for (int64_t axis = 0; axis < info.rank; ++axis)
    if (info.shape[axis] == STICKLE_DYNAMIC && info.dim_names[axis] && info.dim_names[axis] == name)
      return true;
  return false;
}

} // namespace

std::vector<Tensor> readTensors(const std::string &path) {
  return parseFile(path, [&](std::string_view file) {
    if (path.ends_with(".pb"))
      return std::vector{parseTensorProto(file)};
    return isNpz(file) ? parseNpz(file) : std::vector{parseNpy(file)};
  });
}

std::vector<Tensor> readInputs(Declared declared, Ports ports,
                               const std::vector<std::string> &sources) {
  std::vector<Tensor> inputs(declared.size());
  for (const std::string &source : sources) {
    for (Tensor &tensor : readSource(declared, ports, source)) {
      size_t index = findInput(declared, tensor.name);
      if (inputs[index].type)
        throw Failure("input '", tensor.name, "' is given twice");
      settleType(tensor, declared[index]);
      inputs[index] = std::move(tensor);
    }
  }
  for (const Port &port : ports)
    if (port.isOptional)
      completeOptional(
          port, std::span(inputs).subspan(port.parts.data() - declared.data(), port.parts.size()));
  std::vector<stickle_tensor_info> missing;
  for (size_t index = 0; index < inputs.size(); ++index)
    if (!inputs[index].type)
      missing.push_back(declared[index]);
  if (!missing.empty())
    throw Failure("missing input ", describeAll(missing),
                  "; pass --input FILE.npz or --input NAME=FILE.npy");
  return inputs;
}

std::vector<Tensor> makeRandomInputs(Declared declared, std::map<std::string, int64_t> sizes) {
  for (const auto &[name, size] : sizes)
    if (std::ranges::none_of(declared, [&](const auto &info) { return hasSize(info, name); }))
      throw Failure("no input has a size '", name, "'; they are ", describeAll(declared));

  std::mt19937_64 random; // NOLINT(bugprone-random-generator-seed): timings should repeat.
  std::vector<Tensor> inputs;
  for (const stickle_tensor_info &info : declared) {
    Tensor input{info.name, findElementType(info.type), {info.shape, info.shape + info.rank}};
    for (int64_t axis = 0; axis < info.rank; ++axis) {
      if (input.shape[axis] != STICKLE_DYNAMIC)
        continue;
      input.shape[axis] = axis == 0 ? 1 : 32;
      if (const char *name = info.dim_names[axis])
        input.shape[axis] = sizes.try_emplace(name, input.shape[axis]).first->second;
    }
    fillAtRandom(input, random);
    inputs.push_back(std::move(input));
  }
  return inputs;
}

} // namespace stickle::tensorio
