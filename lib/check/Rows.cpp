#include "lib/check/Rows.h"

#include "lib/support/Failure.h"

#include <algorithm>

namespace stickle::check {
namespace {

/// A recurrent model may have time first: [steps, batch, features].
constexpr int64_t kTimeMajorRank = 3;

/// The axis along which `given` holds several times what the model takes, and nothing else differs.
std::optional<size_t> findRepeatedAxis(const stickle_tensor_info &declared, const Tensor &given) {
  if (std::ssize(given.shape) != declared.rank)
    return std::nullopt;
  std::vector<size_t> differing;
  for (size_t axis = 0; axis < given.shape.size(); ++axis)
    if (declared.shape[axis] != STICKLE_DYNAMIC && declared.shape[axis] != given.shape[axis])
      differing.push_back(axis);
  if (differing.size() != 1)
    return std::nullopt;
  size_t axis = differing.front();
  int64_t batch = declared.shape[axis];
  bool isTimeMajor =
      declared.rank == kTimeMajorRank && axis == 1 && batch == 1 && declared.shape[0] != 1;
  bool repeats = batch > 0 && given.shape[axis] > batch && given.shape[axis] % batch == 0;
  return (axis == 0 || isTimeMajor) && repeats ? std::optional(axis) : std::nullopt;
}

std::optional<size_t> findDynamicBatch(const stickle_tensor_info &declared) {
  auto isDynamic = [&](int64_t axis) {
    return axis < declared.rank && declared.shape[axis] == STICKLE_DYNAMIC;
  };
  if (declared.rank == kTimeMajorRank && isDynamic(1) && declared.shape[0] != 1) {
    std::string_view name = declared.dim_names[1] ? declared.dim_names[1] : "";
    if (!isDynamic(0) || name.find("batch") != name.npos)
      return 1;
  }
  return isDynamic(0) ? std::optional(0) : std::nullopt;
}

Tensor gather(const Tensor &tensor, size_t axis, const std::vector<int64_t> &rows) {
  Tensor part{tensor.name, tensor.type, tensor.shape};
  part.shape[axis] = std::ssize(rows);
  std::span shape(tensor.shape);
  int64_t blocks = tensorio::countElements(shape.first(axis));
  int64_t length = tensorio::countElements(shape.subspan(axis + 1)), bytes = tensor.type->bytes;
  for (int64_t block = 0; block < blocks; ++block)
    for (int64_t row : rows) {
      int64_t start = (block * shape[axis] + row) * length;
      if (tensor.holdsStrings())
        for (int64_t index = start; index < start + length; ++index)
          part.appendString(tensor.stringAt(index));
      else
        part.data.insert(part.data.end(), tensor.data.begin() + start * bytes,
                         tensor.data.begin() + (start + length) * bytes);
    }
  return part;
}

} // namespace

Rows::Rows(tensorio::Declared declared, const std::vector<Tensor> &inputs) : axes(inputs.size()) {
  const Tensor *first = nullptr;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &input = inputs[index];
    std::vector<int64_t> &shape = shapesOfCall[input.name] = input.shape;
    std::optional<size_t> axis = axes[index] = findRepeatedAxis(declared[index], input);
    if (!axis)
      continue;
    int64_t count = input.shape[*axis], batch = shape[*axis] = declared[index].shape[*axis];
    if (first && (count != calls * perCall || batch != perCall))
      throw Failure("input '", input.name, "' has ", counted(count, "row"), " for a batch of ",
                    batch, ", but '", first->name, "' has ", calls * perCall, " for a batch of ",
                    perCall);
    first = &input;
    perCall = batch;
    calls = count / batch;
  }
  if (first)
    return;
  for (size_t index = 0; index < inputs.size(); ++index) {
    std::optional<size_t> axis = findDynamicBatch(declared[index]);
    if (!axis || *axis >= inputs[index].shape.size())
      continue;
    if (int64_t count = inputs[index].shape[*axis];
        count > 1 && (perCall == 1 || perCall == count)) {
      axes[index] = axis;
      perCall = count;
    }
  }
}

std::vector<Tensor> Rows::take(const std::vector<Tensor> &inputs, int64_t first,
                               int64_t end) const {
  std::vector<int64_t> rows(perCall);
  for (int64_t row = 0; row < perCall; ++row)
    rows[row] = first + row % (end - first);
  std::vector<Tensor> taken;
  taken.reserve(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index)
    taken.push_back(axes[index] ? gather(inputs[index], *axes[index], rows) : inputs[index]);
  return taken;
}

std::optional<size_t> Rows::findAxisOf(const Tensor &output) const {
  bool isTimeMajor = std::ssize(output.shape) == kTimeMajorRank && std::ranges::count(axes, 1U);
  size_t axis = isTimeMajor && output.shape[1] == perCall ? 1 : 0;
  return axis < output.shape.size() && output.shape[axis] == perCall ? std::optional(axis)
                                                                     : std::nullopt;
}

} // namespace stickle::check
