// Changes models field by field. Flipped bytes seldom get past the reader; these changes keep the
// lengths right, and so reach the operators.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(char *bytes, size_t size, size_t mostBytes);

namespace {

using protozero::pbf_wire_type;

/// What a field of onnx.proto holds. Those before Name are messages.
// clang-format off
enum Kind { Model, Graph, Function, Opset, Node, Attribute, Tensor, Sparse, Entry, Info, Type,
            TensorType, Shape, Dimension, Name, Integer, Real, Elements, Other };
// clang-format on

const std::map<std::pair<Kind, unsigned>, Kind> kSchema{
    {{Model, 7}, Graph},       {{Model, 8}, Opset},        {{Model, 25}, Function},
    {{Graph, 1}, Node},        {{Graph, 5}, Tensor},       {{Graph, 11}, Info},
    {{Graph, 12}, Info},       {{Graph, 15}, Sparse},      {{Function, 4}, Name},
    {{Function, 5}, Name},     {{Function, 7}, Node},      {{Function, 11}, Attribute},
    {{Opset, 2}, Integer},     {{Node, 1}, Name},          {{Node, 2}, Name},
    {{Node, 5}, Attribute},    {{Attribute, 2}, Real},     {{Attribute, 3}, Integer},
    {{Attribute, 5}, Tensor},  {{Attribute, 6}, Graph},    {{Attribute, 7}, Real},
    {{Attribute, 8}, Integer}, {{Attribute, 22}, Sparse},  {{Tensor, 1}, Integer},
    {{Tensor, 2}, Integer},    {{Tensor, 8}, Name},        {{Tensor, 9}, Elements},
    {{Tensor, 13}, Entry},     {{Sparse, 1}, Tensor},      {{Sparse, 2}, Tensor},
    {{Sparse, 3}, Integer},    {{Info, 1}, Name},          {{Info, 2}, Type},
    {{Type, 1}, TensorType},   {{TensorType, 1}, Integer}, {{TensorType, 2}, Shape},
    {{Shape, 1}, Dimension},   {{Dimension, 1}, Integer},  {{Dimension, 2}, Name}};

struct Field {
  unsigned number = 0;
  Kind kind = Model;
  pbf_wire_type wireType = pbf_wire_type::length_delimited;
  uint64_t word = 0;
  std::string bytes;
  std::vector<Field> fields;

  Field *find(unsigned wanted) {
    auto found = std::ranges::find(fields, wanted, &Field::number);
    return found == fields.end() ? nullptr : &*found;
  }
};

void parse(Field &message, protozero::data_view bytes, int depth = 0) {
  constexpr int kMaxDepth = 300;
  for (protozero::pbf_reader reader(bytes); reader.next();) {
    auto known = kSchema.find({message.kind, reader.tag()});
    Field field{reader.tag(), known == kSchema.end() ? Other : known->second, reader.wire_type()};
    if (field.wireType == pbf_wire_type::varint)
      field.word = reader.get_uint64();
    else if (field.wireType == pbf_wire_type::fixed32)
      field.word = reader.get_fixed32();
    else if (field.wireType == pbf_wire_type::fixed64)
      field.word = reader.get_fixed64();
    else if (field.kind < Name && depth < kMaxDepth)
      parse(field, reader.get_view(), depth + 1);
    else
      field.bytes = reader.get_string();
    message.fields.push_back(std::move(field));
  }
}

std::string serialize(const Field &message) {
  std::string bytes = message.bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field &field : message.fields) {
    if (field.wireType == pbf_wire_type::varint)
      writer.add_uint64(field.number, field.word);
    else if (field.wireType == pbf_wire_type::fixed32)
      writer.add_fixed32(field.number, field.word);
    else if (field.wireType == pbf_wire_type::fixed64)
      writer.add_fixed64(field.number, field.word);
    else
      writer.add_string(field.number, serialize(field));
  }
  return bytes;
}

struct Place {
  Field *message, *field;
};

void listPlaces(Field &message, std::vector<Place> &places) {
  for (Field &field : message.fields) {
    places.push_back({&message, &field});
    listPlaces(field, places);
  }
}

class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  size_t below(size_t end) { return random() % end; }

  void mutate(Field &model) {
    auto [message, field] = pickPlace(model, [](Place) { return true; });
    if (!field)
      return;
    auto position = message->fields.begin() + (field - message->fields.data());
    switch (below(12)) {
    case 0:
      message->fields.erase(position);
      return;
    case 1:
      message->fields.insert(position, below(20) ? 1 : below(40), Field(*field));
      return;
    case 2:
      return addField(*message);
    case 3:
    case 4:
      return makeInputConstant(model);
    case 5:
      if (Field *dimension = pickKind(model, Dimension))
        dimension->fields = {{.number = 2, .kind = Name, .bytes = below(2) ? "M" : "N"}};
      return;
    case 6:
      if (Field *name = pickKind(model, Name))
        name->bytes = below(8) ? pickKind(model, Name)->bytes : "";
      return;
    case 7:
      return changeValue(*field);
    default:
      if (Field *number = pickKind(model, pick<Kind>({Integer, Integer, Integer, Real, Elements})))
        changeValue(*number);
    }
  }

  /// Gives a message of `model` a field that the same kind of message has in `other`.
  void borrowField(Field &model, Field &other) {
    Place source = pickPlace(other, [](Place place) { return place.message->kind != Model; });
    Field *message = source.field ? pickKind(model, source.message->kind) : nullptr;
    if (!message)
      return;
    if (Field *own = message->find(source.field->number); own && below(2))
      *own = *source.field;
    else
      message->fields.push_back(*source.field);
  }

  /// Makes `other` go on from the first output of `model`.
  void chain(Field &model, Field &other) {
    Field *first = model.find(7), *second = other.find(7);
    Field *output = first ? first->find(12) : nullptr, *input = second ? second->find(11) : nullptr;
    if (!output || !input || !output->find(1) || !input->find(1))
      return;
    std::string from = input->find(1)->bytes, to = output->find(1)->bytes;
    std::string prefix(1, char('a' + below(26)));
    second->fields.erase(second->fields.begin() + (input - second->fields.data()));
    std::vector<Place> places;
    listPlaces(*second, places);
    for (auto [message, field] : places)
      if (field->kind == Name && !field->bytes.empty())
        field->bytes = field->bytes == from ? to : prefix + field->bytes;
    first->fields.insert(first->fields.begin(), second->fields.begin(), second->fields.end());
  }

private:
  template <typename T> T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  template <typename Predicate> Place pickPlace(Field &model, Predicate wanted) {
    std::vector<Place> places;
    listPlaces(model, places);
    std::erase_if(places, [&](Place place) { return !wanted(place); });
    return places.empty() ? Place{} : places[below(places.size())];
  }

  Field *pickKind(Field &model, Kind kind) {
    return pickPlace(model, [&](Place place) { return place.field->kind == kind; }).field;
  }

  int64_t pickInteger() {
    if (below(4))
      return below(3) ? int64_t(below(7)) - 2 : int64_t(below(29));
    uint64_t nearPower = (uint64_t{1} << pick({6, 12, 20, 30, 31, 32, 40, 62, 63})) + below(3) - 1;
    return below(4) ? nearPower : -nearPower;
  }

  uint32_t pickRealBits() {
    return std::bit_cast<uint32_t>(
        pick<float>({0, -1, 0.5, 1, 2, 3, 1e9, 1e30, 1e-30, INFINITY, -INFINITY, NAN}));
  }

  void changeValue(Field &field) {
    std::string &bytes = field.bytes;
    if (field.wireType != pbf_wire_type::length_delimited) {
      field.word = field.kind == Real ? pickRealBits() : pickInteger();
    } else if (field.kind == Elements && bytes.size() >= 4) {
      size_t width = bytes.size() % 8 == 0 && below(3) ? 8 : 4;
      uint64_t element = width == 8 || below(2) ? pickInteger() : pickRealBits();
      memcpy(&bytes[below(bytes.size() / width) * width], &element, width);
    } else if (field.kind >= Name) {
      size_t size = bytes.size();
      bytes.resize(size + 16);
      bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
    }
  }

  void addField(Field &message) {
    auto first = kSchema.lower_bound({message.kind, 0});
    size_t count = std::distance(first, kSchema.upper_bound({message.kind, ~0U}));
    if (count == 0)
      return;
    auto [key, kind] = *std::next(first, below(count));
    Field &field = message.fields.emplace_back(Field{key.second, kind});
    if (kind == Integer || kind == Real)
      field.wireType = kind == Real ? pbf_wire_type::fixed32 : pbf_wire_type::varint;
    changeValue(field);
  }

  /// Operators do the most with sizes, axes and indices that they can read.
  void makeInputConstant(Field &model) {
    auto [graph, input] = pickPlace(
        model, [](Place place) { return place.field->kind == Info && place.field->number == 11; });
    if (!input || !input->find(1))
      return;
    Field tensor{5, Tensor};
    tensor.fields.push_back({.number = 8, .kind = Name, .bytes = input->find(1)->bytes});
    constexpr uint64_t kMaxElements = 100, kFloat = 1;
    uint64_t count = 1, type = kFloat;
    std::vector<Place> places;
    listPlaces(*input, places);
    for (auto [message, field] : places) {
      if (field->kind != Integer)
        continue;
      bool isSize = message->kind == Dimension;
      tensor.fields.push_back({isSize ? 1U : 2U, Integer, pbf_wire_type::varint, field->word});
      count *= isSize ? field->word : 1;
      type = isSize ? type : field->word;
    }
    if (count > kMaxElements)
      return;
    while (count--)
      tensor.fields.push_back(
          type == kFloat ? Field{4, Real, pbf_wire_type::fixed32, pickRealBits()}
                         : Field{7, Integer, pbf_wire_type::varint, uint64_t(pickInteger())});
    graph->fields.push_back(tensor);
  }

  std::mt19937 random;
};

size_t writeIfItFits(const Field &model, char *bytes, size_t mostBytes) {
  std::string serialized = serialize(model);
  return serialized.size() > mostBytes ? 0 : serialized.copy(bytes, mostBytes);
}

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char *bytes, size_t size, size_t mostBytes,
                                          unsigned seed) try {
  Mutator mutator(seed);
  if (mutator.below(16) == 0)
    return LLVMFuzzerMutate(bytes, size, mostBytes);
  Field model;
  parse(model, {bytes, size});
  mutator.mutate(model);
  return writeIfItFits(model, bytes, mostBytes);
} catch (const protozero::exception &) {
  return LLVMFuzzerMutate(bytes, size, mostBytes);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char *first, size_t firstSize, const char *second,
                                            size_t secondSize, char *bytes, size_t mostBytes,
                                            unsigned seed) try {
  Mutator mutator(seed);
  Field model, other;
  parse(model, {first, firstSize});
  parse(other, {second, secondSize});
  if (mutator.below(2))
    mutator.borrowField(model, other);
  else
    mutator.chain(model, other);
  return writeIfItFits(model, bytes, mostBytes);
} catch (const protozero::exception &) {
  return 0;
}
