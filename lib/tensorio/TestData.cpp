#include "lib/tensorio/TestData.h"

#include "lib/support/InputFile.h"
#include "lib/support/Protobuf.h"

#include <algorithm>
#include <bit>
#include <filesystem>

namespace stickle::tensorio {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_wire_type;

/// The fields of onnx.TensorProto.
enum FieldNumber : unsigned {
  Dims = 1,
  DataType = 2,
  FloatData = 4,
  Int32Data = 5,
  StringData = 6,
  Int64Data = 7,
  Name = 8,
  RawData = 9,
  DoubleData = 10,
  Uint64Data = 11,
};

void appendLittleEndian(std::string &bytes, uint64_t value, int64_t count) {
  for (int64_t byte = 0; byte < count; ++byte, value >>= 8)
    bytes += static_cast<char>(value);
}

/// The elements lie `stride` bits apart, lowest bits first.
void setData(Tensor &tensor, const std::string &bytes, int64_t stride) {
  int64_t count = countElements(tensor.shape), bits = tensor.type->bits;
  if (std::ssize(bytes) != (count * stride + 7) / 8)
    throw Failure("it has ", bytes.size(), " bytes of data for ", tensor.describeType());
  if (bits >= 8)
    tensor.data.assign(bytes.begin(), bytes.end());
  else
    for (int64_t bit = 0; bit < count * stride; bit += stride) {
      int pair = uint8_t(bytes[bit / 8]) | uint8_t(bytes[(bit + bits - 1) / 8]) << 8;
      tensor.data.push_back(static_cast<char>(pair >> bit % 8 & ((1 << bits) - 1)));
    }
  if (std::endian::native == std::endian::big)
    tensor.swapByteOrder();
}

} // namespace

Tensor parseTensorProto(std::string_view file) try {
  Tensor tensor;
  std::vector<uint64_t> integers;
  std::string bytes;
  std::vector<std::string_view> strings;
  protobuf::forEachField(file, [&](unsigned number, const protobuf::Field &field) {
    if (number == Dims)
      field.appendTo(tensor.shape);
    else if (number == DataType)
      tensor.type = findElementType(field.integer());
    else if (number == Name)
      tensor.name = field.bytes();
    else if (number == StringData)
      strings.push_back(field.bytes());
    else if (number == RawData)
      bytes += field.bytes();
    else if (number == Int32Data || number == Int64Data || number == Uint64Data)
      field.appendTo(integers);
    else if (number == FloatData)
      field.forEachWord(pbf_wire_type::fixed32,
                        [&](uint64_t bits) { appendLittleEndian(bytes, bits, 4); });
    else if (number == DoubleData)
      field.forEachWord(pbf_wire_type::fixed64,
                        [&](uint64_t bits) { appendLittleEndian(bytes, bits, 8); });
  });
  if (!tensor.type)
    throw Failure("it is no ONNX tensor of numbers or strings");
  if (tensor.holdsStrings()) {
    if (std::ssize(strings) != countElements(tensor.shape))
      throw Failure("it has ", counted(std::ssize(strings), "string"), " for ",
                    tensor.describeType());
    std::ranges::for_each(strings, [&](std::string_view text) { tensor.appendString(text); });
    return tensor;
  }
  for (uint64_t integer : integers)
    appendLittleEndian(bytes, integer, tensor.type->bytes);
  // Narrow elements are packed, except for 6-bit floats in a list of integers.
  setData(tensor, bytes, tensor.type->bits == 6 && !integers.empty() ? 8 : tensor.type->bits);
  return tensor;
} catch (const protozero::exception &) {
  throw Failure("it is truncated, or no ONNX tensor");
}

std::vector<std::string> findDataSets(const std::string &folder) {
  if (fs::exists(fs::path(folder) / "input_0.pb") || fs::exists(fs::path(folder) / "output_0.pb"))
    return {folder};
  std::vector<std::string> sets;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    if (entry.is_directory() && entry.path().filename().string().starts_with("test_data_set_"))
      sets.push_back(entry.path());
  if (sets.empty())
    throw Failure("the folder '", folder, "' has neither input_0.pb nor test_data_set_0");
  std::ranges::sort(sets, {}, [](const std::string &set) { return std::pair(set.size(), set); });
  return sets;
}

std::vector<Tensor> readDataSet(const std::string &folder, const std::string &stem, Ports ports) {
  bool hasContainers = !std::ranges::all_of(ports, &Port::isTensor);
  std::vector<Tensor> tensors;
  for (size_t index = 0;; ++index) {
    std::string path = fs::path(folder) / concat(stem, '_', index, ".pb");
    if (!fs::exists(path))
      return tensors;
    auto parse = [&](std::string_view file) {
      return hasContainers && index < ports.size() ? parsePortProto(file, ports[index])
                                                   : std::vector{parseTensorProto(file)};
    };
    // An empty sequence or optional that has no name is a message of no bytes.
    bool isBlank = index < ports.size() && !ports[index].isTensor() && fs::is_empty(path);
    std::ranges::move(isBlank ? parse("") : parseFile(path, parse), std::back_inserter(tensors));
  }
}

} // namespace stickle::tensorio
