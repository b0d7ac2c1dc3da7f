#include "Conversation.h"

#include "lib/tensorio/ElementValues.h"
#include "lib/tensorio/Inputs.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace stickle::cli {
namespace {

using namespace tensorio;

/// What an input says about the progress of a stream. Only its name can tell.
enum class Role { None, Mask, Positions, PastLength, LastPosition, TotalLength };

Role roleOf(std::string_view name) {
  constexpr std::pair<std::string_view, Role> kRoles[] = {
      {"mask", Role::Mask},
      {"position", Role::Positions},
      {"past_seq", Role::PastLength},
      {"write_ind", Role::PastLength},
      {"seqlens_k", Role::LastPosition},
      {"total_seq", Role::TotalLength},
      {"kv_seqlen", Role::TotalLength},
  };
  for (auto [part, role] : kRoles)
    if (name.find(part) != std::string_view::npos)
      return role;
  return Role::None;
}

/// Empty for a fixed size.
std::string nameAxis(const stickle_tensor_info &input, int64_t axis) {
  return input.dim_names[axis] ? input.dim_names[axis] : "";
}

bool isMaskAxis(const stickle_tensor_info &input, int64_t axis) {
  return roleOf(input.name) == Role::Mask && axis + 1 == input.rank;
}

void fillByRole(Tensor &input, Role role, int64_t past, int64_t count) {
  int64_t columns = input.shape.empty() ? 1 : input.shape.back(), total = past + count;
  fillWithIntegers(input, [&](int64_t position) -> int64_t {
    switch (role) {
    case Role::Mask:
      return position % columns < total;
    case Role::Positions:
      return past + position % columns % count;
    case Role::PastLength:
      return past;
    case Role::LastPosition:
      return total - 1;
    default:
      return total;
    }
  });
}

} // namespace

bool hasState(const session::Session &model) {
  return !nlohmann::json::parse(model.description).value("state", nlohmann::json::array()).empty();
}

Conversation::Conversation(const session::Session &model, const Arguments &arguments)
    : promptTokens(arguments.promptTokens), totalTokens(promptTokens + arguments.newTokens),
      declared(model.inputs) {
  auto description = nlohmann::json::parse(model.description);
  for (const nlohmann::json &state : description.at("state"))
    for (const nlohmann::json &size : state.at("shape"))
      if (size.is_string())
        stateAxes.insert(size.get<std::string>());

  std::map<std::string, int64_t> sizes = arguments.randomSizes;
  for (const stickle_tensor_info &input : declared) {
    bool isFirst = tokenAxis.empty() && roleOf(input.name) == Role::None;
    for (int64_t axis = 0; axis < input.rank; ++axis) {
      std::string name = nameAxis(input, axis);
      if (stateAxes.contains(name))
        sizes.try_emplace(name, isMaskAxis(input, axis) ? totalTokens : 1);
      else if (isFirst && !name.empty() && !arguments.randomSizes.contains(name))
        tokenAxis = name;
    }
  }
  examples = makeRandomInputs(declared, sizes);
}

std::vector<Tensor> Conversation::makeInputs(int64_t past, int64_t count) const {
  std::mt19937_64 random(past);
  std::vector<Tensor> inputs;
  for (size_t index = 0; index < declared.size(); ++index) {
    const stickle_tensor_info &info = declared[index];
    Role role = roleOf(info.name);
    Tensor &input = inputs.emplace_back(info.name, examples[index].type, examples[index].shape);
    for (int64_t axis = 0; axis < info.rank; ++axis) {
      std::string name = nameAxis(info, axis);
      // An axis that a state has too must keep its size.
      if (name.empty() || stateAxes.contains(name))
        continue;
      if (isMaskAxis(info, axis))
        input.shape[axis] = past + count;
      else if (name == tokenAxis || (role == Role::Positions && axis + 1 == info.rank))
        input.shape[axis] = count;
    }
    if (role == Role::None || input.type->isFloat() || input.holdsStrings())
      fillAtRandom(input, random);
    else
      fillByRole(input, role, past, count);
  }
  return inputs;
}

} // namespace stickle::cli
