// Reads a placement file. Users keep these, so whatever version 1 accepts stays accepted:
//
//   {"version": 1, "mode": "all", "rules": [{"op": "Softmax", "device": "cpu", "comment": "why"}]}
#include "nnpa/place/Rules.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace stickle::nnpa {
namespace {

namespace json = llvm::json;

constexpr int64_t kFormatVersion = 1;
/// LLVM's parser recurses without a limit of its own.
constexpr int kMaxNesting = 16;
/// A rule has one of these. The earlier ones win over the later.
constexpr StringRef kSelectors[] = {"id", "node", "op"};

struct Rule {
  StringRef selector;
  /// An id in decimal, or a name.
  std::string wanted;
  std::optional<Device> device;
  std::optional<bool> holdsAtF32;
};

struct Problem {
  std::string message;
};

template <typename... Arguments>
[[noreturn]] void refuse(const char *format, const Arguments &...arguments) {
  throw Problem{llvm::formatv(format, arguments...)};
}

/// What the parser would not tell: it keeps only the last of two equal keys.
struct Outline {
  size_t keys = 0;
  int nesting = 0;

  explicit Outline(StringRef text) {
    bool isQuoted = false;
    for (size_t position = 0, depth = 0; position < text.size(); ++position) {
      char letter = text[position];
      isQuoted ^= letter == '"';
      if (isQuoted)
        position += letter == '\\';
      else if (letter == '[' || letter == '{')
        nesting = std::max<int>(nesting, ++depth);
      else if (letter == ']' || letter == '}')
        depth -= depth > 0;
      else
        keys += letter == ':';
    }
  }
};

/// Windows' editors and shells mark their text, as UTF-8 or UTF-16.
std::string decode(StringRef file) {
  ArrayRef<char> bytes(file.data(), file.size());
  std::string text;
  if (llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, text))
    return text;
  file.consume_front("\xEF\xBB\xBF");
  return file.str();
}

void expectOnlyKeys(const json::Object &object, ArrayRef<StringRef> known) {
  SmallVector<StringRef> unknown;
  for (const auto &entry : object)
    if (!llvm::is_contained(known, StringRef(entry.first)))
      unknown.push_back(entry.first);
  if (!unknown.empty())
    refuse("the key {0} is unknown; the keys are \"{1}\"", json::Value(*llvm::min_element(unknown)),
           llvm::join(known, "\", \""));
}

/// Whether `key` holds the second of its two possible values.
bool readChoice(const json::Object &object, StringRef key, StringRef first, StringRef second) {
  const json::Value *value = object.get(key);
  if (value && value->getAsString() != first && value->getAsString() != second)
    refuse(R"("{0}" is {1}, but must be "{2}" or "{3}")", key, *value, first, second);
  return value && value->getAsString() == second;
}

void expectKnownVersion(const json::Object &top) {
  const json::Value *value = top.get("version");
  int64_t version = value ? value->getAsInteger().value_or(0) : kFormatVersion;
  if (version < 1)
    refuse(R"("version" is {0}, but must be a number such as {1})", *value, kFormatVersion);
  if (version > kFormatVersion)
    refuse("its format has version {0}, but this compiler reads up to version {1}; upgrade Stickle",
           version, kFormatVersion);
}

Rule readRule(const json::Value &value) {
  const json::Object *rule = value.getAsObject();
  if (!rule)
    refuse(R"(it is {0}, but must be like {{"node": "name", "device": "cpu"})", value);
  expectOnlyKeys(*rule, {"id", "node", "op", "device", "precision", "comment"});
  std::optional<Device> device;
  if (rule->get("device"))
    device = readChoice(*rule, "device", "cpu", "nnpa") ? Device::Accelerator : Device::Cpu;
  std::optional<bool> holdsAtF32;
  if (rule->get("precision"))
    holdsAtF32 = !readChoice(*rule, "precision", "f32", "16bit");
  if (!device && !holdsAtF32)
    refuse(R"(it needs a "device", "cpu" or "nnpa", or a "precision", "f32" or "16bit")");
  if (rule->get("comment") && !rule->getString("comment"))
    refuse(R"("comment" is {0}, but must be text in quotes)", *rule->get("comment"));

  auto selectors =
      llvm::filter_to_vector(kSelectors, [&](StringRef key) { return rule->get(key); });
  if (selectors.size() != 1)
    refuse(R"(it needs exactly one of "id", "node" and "op")");
  StringRef selector = selectors.front();
  const json::Value &wanted = *rule->get(selector);
  if (selector == "id" && wanted.getAsInteger())
    return {selector, std::to_string(*wanted.getAsInteger()), device, holdsAtF32};
  if (selector != "id" && wanted.getAsString())
    return {selector, wanted.getAsString()->str(), device, holdsAtF32};
  refuse(R"("{0}" is {1}, but must be {2})", selector, wanted,
         selector == "id" ? "a whole number" : "one name in quotes");
}

struct File {
  bool offloadsAll;
  std::string strictText;
  std::vector<Rule> rules;
};

File parse(StringRef text) {
  Outline outline(text);
  if (text.trim().empty())
    refuse("it is empty");
  if (outline.nesting > kMaxNesting)
    refuse("its brackets nest more than {0} deep", kMaxNesting);
  llvm::Expected<json::Value> parsed = json::parse(text);
  if (!parsed)
    refuse("it is not valid JSON: {0}", toString(parsed.takeError()));
  const json::Object *top = parsed->getAsObject();
  if (!top)
    refuse(R"(it must be like {{"mode": "auto", "rules": [...]})");
  if (top->get("device_placement") || top->get("nnpa_ops_config"))
    refuse("it is in onnx-mlir's format, which 'stickle onnx-mlir --config-file' reads");
  expectKnownVersion(*top);
  expectOnlyKeys(*top, {"version", "mode", "rules"});

  File file{readChoice(*top, "mode", "auto", "all"), llvm::formatv("{0}", *parsed)};
  size_t keys = top->size();
  const json::Array none, *rules = top->get("rules") ? top->getArray("rules") : &none;
  if (!rules)
    refuse(R"("rules" is {0}, but must be a list in square brackets)", *top->get("rules"));
  for (const json::Value &rule : *rules) {
    try {
      file.rules.push_back(readRule(rule));
    } catch (const Problem &problem) {
      refuse("rule {0}: {1}", file.rules.size() + 1, problem.message);
    }
    keys += rule.getAsObject()->size();
  }
  if (keys != outline.keys)
    refuse("a key appears twice within one pair of braces; give each node a rule of its own");
  return file;
}

/// The nodes' ids by what `selector` would call them, which for a name is what `inspect` prints.
llvm::StringMap<SmallVector<unsigned>> indexBy(StringRef selector, const nn::NodeTable &nodes) {
  llvm::StringMap<SmallVector<unsigned>> index;
  for (const auto &[id, node] : nodes) {
    std::string key = selector == "id"   ? std::to_string(id)
                      : selector == "op" ? node.op
                                         : node.name;
    index[json::isUTF8(key) ? key : json::fixUTF8(key)].push_back(id);
  }
  return index;
}

} // namespace

FailureOr<Rules> readRules(Location loc, StringRef placement, const nn::NodeTable &nodes) {
  if (placement == "auto" || placement == "all")
    return Rules{placement == "all"};
  std::string subject = llvm::formatv("placement file '{0}': ", placement);
  auto bytes = llvm::MemoryBuffer::getFile(placement);
  if (!bytes)
    return emitError(loc, subject)
           << bytes.getError().message() << "; a placement is auto, all or a JSON file";
  File file;
  try {
    file = parse(decode((*bytes)->getBuffer()));
  } catch (const Problem &problem) {
    return emitError(loc, subject + problem.message);
  }

  Rules rules{.offloadsAll = file.offloadsAll, .text = file.strictText};
  std::set<unsigned> givenPrecision;
  for (StringRef selector : kSelectors) {
    auto index = indexBy(selector, nodes);
    for (const Rule &rule : file.rules) {
      if (rule.selector != selector)
        continue;
      StringRef quote = selector == "id" ? "" : "\"";
      if (!index.contains(rule.wanted))
        emitWarning(loc, subject + "the rule for " + selector + " " + quote + rule.wanted + quote +
                             " matches no node");
      for (unsigned id : index.lookup(rule.wanted)) {
        if (rule.device)
          rules.devices.try_emplace(id, *rule.device);
        if (rule.holdsAtF32 && givenPrecision.insert(id).second && *rule.holdsAtF32)
          rules.heldAtF32.insert(id);
      }
    }
  }
  return rules;
}

} // namespace stickle::nnpa
