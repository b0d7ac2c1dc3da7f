#include "state/Pairs.h"

#include "llvm/ADT/StringExtras.h"

namespace stickle::state {
namespace {

/// What the pattern's `*` stands for in `name`, or nothing if it does not match.
std::optional<StringRef> match(StringRef pattern, StringRef name) {
  auto [before, after] = pattern.split('*');
  bool matches = name.consume_front(before) && name.consume_back(after) &&
                 (name.empty() || pattern.contains('*'));
  return matches ? std::optional(name) : std::nullopt;
}

std::string fillIn(StringRef pattern, StringRef wildcard) {
  auto [before, after] = pattern.split('*');
  return (before + wildcard + after).str();
}

/// A decoder has scores of them.
std::string listNames(ArrayRef<nn::Port> ports) {
  constexpr size_t kMaxListed = 8;
  auto names = llvm::map_range(ports.take_front(kMaxListed), std::mem_fn(&nn::Port::name));
  return ports.empty() ? "none"
                       : llvm::join(names, ", ") + (ports.size() > kMaxListed ? ", ..." : "");
}

bool isInBundle(ArrayRef<nn::Port> ports, size_t position) {
  return llvm::any_of(llvm::seq(position + 1), [&](size_t first) {
    DictionaryAttr bundle = ports[first].bundle;
    return bundle && position < first + bundle.getAs<ArrayAttr>("parts").size();
  });
}

std::string describeType(const nn::Port &port) {
  auto spell = llvm::makeVisitor([](int64_t size) { return std::to_string(size); },
                                 [](const std::string &name) { return name; });
  auto sizes = llvm::map_to_vector(port.shape, [&](auto &size) { return std::visit(spell, size); });
  return port.type + "[" + llvm::join(sizes, ", ") + "]";
}

bool mayBeEqual(const nn::Dimension &one, const nn::Dimension &other) {
  return one == other || std::holds_alternative<std::string>(one) ||
         std::holds_alternative<std::string>(other);
}

LogicalResult checkPair(Location loc, const nn::Signature &signature, unsigned from, unsigned to) {
  const nn::Port &input = signature.inputs[from], &output = signature.outputs[to];
  auto refuse = [&] {
    return emitError(loc) << "--state cannot pair input '" << input.name << "' with output '"
                          << output.name << "': ";
  };
  if (isInBundle(signature.inputs, from) || isInBundle(signature.outputs, to))
    return refuse() << "a state must be a tensor of numbers";
  if (input.type != output.type || !std::ranges::equal(input.shape, output.shape, mayBeEqual))
    return refuse() << "the first is " << describeType(input) << ", but the second is "
                    << describeType(output);
  return success();
}

LogicalResult addPairs(Location loc, const nn::Signature &signature, StringRef pattern,
                       Pairs &pairs) {
  const auto &[inputs, outputs] = signature;
  auto refuse = [&] { return emitError(loc) << "--state '" << pattern << "' "; };
  auto [from, to] = pattern.split('=');
  if (from.empty() || to.empty() || from.count('*') > 1 || from.count('*') != to.count('*'))
    return refuse() << "is not of the form INPUT=OUTPUT, with one * on each side or none";

  bool matchesAny = false;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    std::optional<StringRef> wildcard = match(from, input.name);
    if (!wildcard)
      continue;
    matchesAny = true;
    std::string name = fillIn(to, *wildcard);
    size_t output = std::ranges::find(outputs, name, &nn::Port::name) - outputs.begin();
    if (output == outputs.size())
      return refuse() << "pairs input '" << input.name << "' with '" << name
                      << "', but the model's outputs are: " << listNames(outputs);
    if (unsigned earlier = pairs.emplace(position, output).first->second; earlier != output)
      return refuse() << "pairs input '" << input.name << "' with '" << name
                      << "', but it is paired with '" << outputs[earlier].name << "' already";
    if (failed(checkPair(loc, signature, position, output)))
      return failure();
  }
  if (!matchesAny)
    return refuse() << "matches no input; the model's inputs are: " << listNames(inputs);
  return success();
}

} // namespace

FailureOr<Pairs> findPairs(Location loc, const nn::Signature &signature,
                           ArrayRef<std::string> patterns) {
  Pairs pairs;
  for (StringRef pattern : patterns)
    if (failed(addPairs(loc, signature, pattern, pairs)))
      return failure();
  return pairs;
}

} // namespace stickle::state
