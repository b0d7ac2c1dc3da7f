// Replays every row recorded from IBM's library, in $STICKLE_TEST_DATA/nnpa/vectors.
#include "Fixture.h"
#include "lib/nnpa/DLFloat16.h"

#include <dlfcn.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>

namespace {

using Json = nlohmann::ordered_json;

class Recorded : public testing::Test {
public:
  void SetUp() override {
    const char *root = std::getenv("STICKLE_TEST_DATA");
    if (!root)
      GTEST_SKIP() << "STICKLE_TEST_DATA is not set";
    folder = std::filesystem::path(root) / "nnpa" / "vectors";
    abi = Json::parse(std::ifstream(folder / "abi.json"));
    for (const Json &enumeration : abi["enums"])
      for (const auto &[name, value] : enumeration["values"].items())
        enumerators[name] = value;
  }

  std::vector<Json> rowsOf(const char *file) const {
    std::vector<Json> rows;
    std::ifstream stream(folder / file);
    for (std::string line; std::getline(stream, line);)
      rows.push_back(Json::parse(line));
    EXPECT_FALSE(rows.empty()) << file;
    return rows;
  }

  template <typename Enum> Enum enumerator(const Json &value) const {
    return Enum{value.is_string() ? enumerators.at(value) : value.get<uint32_t>()};
  }

  /// `how` holds the arguments of a concatenated or quantized tensor, if it is one.
  Tensor &makeTensor(const Json &description, const Json &shape, const Json &how) {
    zdnn_tensor_desc user = describe(enumerator<zdnn_data_layouts>(description["layout"]),
                                     enumerator<zdnn_data_types>(description["type"]), shape);
    if (how.contains("concat_info"))
      return tensors.emplace_back(user, how["concat_info"].get<zdnn_concat_info>());
    if (how.contains("concat"))
      return tensors.emplace_back(user, how["concat"]["info"].get<zdnn_concat_info>());
    if (how.contains("transform_type"))
      return tensors.emplace_back(
          user, Quantization{enumerator<zdnn_quantized_transform_types>(how["transform_type"]),
                             how.value("scale", 1.0f), how.value("offset", 0.0f)});
    return tensors.emplace_back(user);
  }

  template <typename Parameter> Parameter argument(const Json &value) {
    if constexpr (std::is_enum_v<Parameter>) {
      return enumerator<Parameter>(value);
    } else if constexpr (std::is_arithmetic_v<Parameter>) {
      return value.get<Parameter>();
    } else if constexpr (std::is_void_v<std::remove_pointer_t<Parameter>>) {
      return value.is_null() ? nullptr : &scalars.emplace_back(value.get<float>());
    } else {
      Tensor &tensor = makeTensor(value, value["shape"], value);
      if (tensor->buffer)
        std::memset(tensor->buffer, 0, tensor->buffer_size);
      return tensor;
    }
  }

  template <typename... Parameters>
  zdnn_status call(zdnn_status (*function)(Parameters...), const Json &arguments) {
    EXPECT_EQ(arguments.size(), sizeof...(Parameters));
    auto next = arguments.begin();
    // Braces evaluate from left to right.
    return std::apply(function, std::tuple<Parameters...>{argument<Parameters>(*next++)...});
  }

  std::filesystem::path folder;
  Json abi;
  std::map<std::string, uint32_t> enumerators;
  std::deque<Tensor> tensors;
  std::deque<float> scalars;
};

TEST_F(Recorded, HeaderHasTheSameValuesAndLayouts) {
  std::ostringstream source;
  source << "#include <zdnn.h>\n";
  auto assertEqual = [&](const std::string &expression, const Json &value) {
    source << "_Static_assert(" << expression << " == " << value << ", \"\");\n";
  };
  for (const char *kind : {"structs", "typedefs", "enums"})
    for (const auto &[name, type] : abi[kind].items())
      assertEqual("sizeof(" + name + ")", type["size"]);
  for (const auto &[name, type] : abi["structs"].items()) {
    assertEqual("_Alignof(" + name + ")", type["align"]);
    for (const auto &[field, place] : type["fields"].items()) {
      assertEqual(std::string("offsetof(").append(name).append(", ").append(field) + ")",
                  place["offset"]);
      assertEqual(std::string("sizeof((").append(name).append(" *)0)->").append(field),
                  place["size"]);
    }
  }
  for (const auto &[name, value] : enumerators)
    assertEqual(name, value);
  for (const auto &[name, value] : abi["macros"].items())
    assertEqual(name, value);

  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed when the tests are built.
  FILE *compiler = popen(CHECK_C_COMMAND, "w");
  ASSERT_NE(compiler, nullptr);
  std::fputs(source.str().c_str(), compiler);
  EXPECT_EQ(pclose(compiler), 0);
}

TEST_F(Recorded, EveryFunctionIsExported) {
  for (const Json &name : abi["exported_functions"])
    EXPECT_NE(dlvsym(RTLD_DEFAULT, name.get<std::string>().c_str(), "ZDNN_1.0"), nullptr) << name;
  EXPECT_EQ(abi["zdnn_version"], zdnn_get_library_version_str());
}

TEST_F(Recorded, EveryStatusHasAMessage) {
  for (const auto &[name, value] : abi["enums"]["zdnn_status"]["values"].items())
    EXPECT_TRUE(std::string(zdnn_get_status_message(value)).starts_with(name + ": ")) << name;
}

TEST_F(Recorded, Conversions) {
  for (const Json &row : rowsOf("dlfloat16.jsonl")) {
    SCOPED_TRACE(row.dump());
    auto bits = [&](const char *key) -> uint32_t {
      return std::stoul(row[key].get<std::string>(), nullptr, 16);
    };
    // Long enough to pass through the vector loops.
    const std::vector<float> input(64, std::bit_cast<float>(bits("f32")));
    std::vector<float> back(64);
    Tensor plain(Shape{1, 1, 1, 64}), saturated(Shape{1, 1, 1, 64});

    zdnn_status expected = (bits("dlf16") & 0x7FFF) == 0x7FFF ? ZDNN_CONVERT_FAILURE : ZDNN_OK;
    EXPECT_EQ(zdnn_transform_ztensor(plain, input.data()), expected);
    EXPECT_EQ(plain.codes()[0], bits("dlf16"));
    plain->is_transformed = true;
    EXPECT_EQ(zdnn_transform_origtensor(plain, back.data()), expected);
    EXPECT_EQ(std::bit_cast<uint32_t>(back[0]), bits("back"));

    EXPECT_EQ(zdnn_transform_ztensor_with_saturation(saturated, input.data()),
              std::isfinite(input[0]) ? ZDNN_OK : ZDNN_ELEMENT_RANGE_VIOLATION);
    EXPECT_EQ(saturated.codes()[0], bits("saturated"));
    EXPECT_EQ(stickle::nnpa::toDLFloat16Saturating(input[0]),
              bits(row.contains("onnx_mlir_clipped") ? "onnx_mlir_clipped" : "saturated"));
  }
}

/// Sends the numbers 0 to count - 1 through `move`, one digit at a time, since every type holds 1
/// to 64 exactly. Returns the number that arrived at each place, or -1.
template <typename Move> std::vector<int64_t> trace(size_t count, Move move) {
  std::vector<int64_t> sources;
  for (size_t unit = 1; unit == 1 || unit < count; unit *= 64) {
    std::vector<double> digits(count);
    for (size_t i = 0; i < count; ++i)
      digits[i] = static_cast<int>(i / unit % 64) + 1;
    std::vector<double> arrived = move(digits);
    sources.resize(arrived.size());
    for (size_t i = 0; i < arrived.size(); ++i)
      sources[i] = arrived[i] >= 1 && arrived[i] <= 64 ? sources[i] + (arrived[i] - 1) * unit : -1;
  }
  return sources;
}

/// The cell that each of `count` elements is stickified to.
std::vector<int64_t> cellsWritten(Tensor &tensor, size_t count, size_t cells, int gates) {
  std::vector<int64_t> elements = trace(count, [&](const std::vector<double> &values) {
    std::vector<char> data = encodeAs(tensor.user.type, values);
    auto gate = [&](int index) { return data.data() + index % gates * data.size() / gates; };
    zdnn_reset_ztensor(tensor);
    EXPECT_EQ(zdnn_is_quantized_ztensor(tensor)
                  ? zdnn_transform_quantized_ztensor(tensor, false, INT8_MIN, INT8_MAX, gate(0))
                  : zdnn_transform_ztensor(tensor, gate(0), gate(1), gate(2), gate(3)),
              ZDNN_OK);
    return decodeFrom(tensor.transformed.type, tensor->buffer, cells);
  });
  std::vector<int64_t> result(count, -1);
  for (size_t cell = 0; cell < cells; ++cell)
    if (elements[cell] >= 0)
      result.at(elements[cell]) = cell;
  return result;
}

/// The cell that each of `count` elements is unstickified from.
std::vector<int64_t> cellsRead(Tensor &tensor, size_t count, size_t cells) {
  return trace(cells, [&](const std::vector<double> &values) {
    if (tensor.user.type == INT32)
      std::ranges::copy(values, static_cast<int32_t *>(tensor->buffer));
    else
      std::ranges::transform(values, tensor.codes(), stickle::nnpa::toDLFloat16);
    tensor->is_transformed = true;
    std::vector<float> data(count);
    EXPECT_EQ(zdnn_transform_origtensor(tensor, data.data()), ZDNN_OK);
    return decodeFrom(tensor.user.type, data.data(), count);
  });
}

TEST_F(Recorded, Layouts) {
  for (const Json &row : rowsOf("layouts.jsonl")) {
    SCOPED_TRACE(row["name"]);
    Tensor &tensor = makeTensor(row["pre"], row["shape"], row);
    auto dims = [](const zdnn_tensor_desc &d) { return Json{d.dim4, d.dim3, d.dim2, d.dim1}; };
    const Json &transformed = row["transformed"];
    EXPECT_EQ(dims(tensor.user), row["pre"]["dims"]);
    EXPECT_EQ(dims(tensor.transformed), transformed["dims"]);
    EXPECT_EQ(tensor.transformed.layout, enumerator<uint32_t>(transformed["layout"]));
    EXPECT_EQ(tensor.transformed.format, enumerator<uint32_t>(transformed["format"]));
    EXPECT_EQ(tensor.transformed.type, enumerator<uint32_t>(transformed["type"]));
    ASSERT_EQ(tensor->buffer_size, row["size"]);

    std::vector<size_t> shape = row["shape"];
    const int gates = row.contains("concat") ? row["concat"]["gates"].get<int>() : 1;
    if (gates != 1)
      shape.insert(shape.begin(), gates);
    const size_t count = std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies());
    const size_t cellBytes = row["cell_bytes"], cells = tensor->buffer_size / cellBytes;

    auto expectRecorded = [&](const std::vector<int64_t> &cellOf) {
      uint32_t checksum = 0;
      for (size_t i = 0; i < count; ++i)
        checksum += (i + 1) * cellOf[i] * cellBytes;
      EXPECT_EQ(checksum, row["offset_checksum"]);
      for (const Json &sample : row["samples"]) {
        size_t index = 0;
        for (size_t axis = 0; axis < shape.size(); ++axis)
          index = index * shape[axis] + sample[0][axis].get<size_t>();
        EXPECT_EQ(cellOf[index] * cellBytes, sample[1]);
      }
    };
    if (row["observed"] != "unstickify")
      expectRecorded(cellsWritten(tensor, count, cells, gates));
    if (row["observed"] != "stickify")
      expectRecorded(cellsRead(tensor, count, cells));
  }
}

zdnn_status allocateAgain(zdnn_ztensor *tensor) {
  zdnn_free_ztensor_buffer(tensor);
  return zdnn_allochelper_ztensor(tensor);
}

TEST_F(Recorded, Statuses) {
#define FUNCTION(name)                                                                             \
  {                                                                                                \
    "zdnn_" #name, [this](const Json &arguments) { return call(zdnn_##name, arguments); }          \
  }
  const std::map<std::string, std::function<zdnn_status(const Json &)>> functions = {
      FUNCTION(add),
      FUNCTION(sub),
      FUNCTION(mul),
      FUNCTION(div),
      FUNCTION(min),
      FUNCTION(max),
      FUNCTION(exp),
      FUNCTION(log),
      FUNCTION(sqrt),
      FUNCTION(invsqrt),
      FUNCTION(tanh),
      FUNCTION(sigmoid),
      FUNCTION(gelu),
      FUNCTION(relu),
      FUNCTION(leaky_relu),
      FUNCTION(softmax),
      FUNCTION(matmul_op),
      FUNCTION(matmul_bcast_op),
      FUNCTION(matmul_transpose_op),
      FUNCTION(quantized_matmul_op),
      FUNCTION(batchnorm),
      FUNCTION(moments),
      FUNCTION(layernorm),
      FUNCTION(reduce),
      FUNCTION(meanreduce2d),
      FUNCTION(avgpool2d),
      FUNCTION(maxpool2d),
      FUNCTION(conv2d),
      FUNCTION(lstm),
      FUNCTION(gru),
      {"zdnn_allochelper_ztensor",
       [this](const Json &arguments) { return call(allocateAgain, arguments); }}};
  // The recording ran without an accelerator, which would have refused these.
  const std::map<std::string, zdnn_status> refusedByHardware = {
      {"dim3 != 1: not checked in software", ZDNN_FUNC_RC_F000},
      {"stride 14: not checked in software", ZDNN_FUNC_RC_F004}};

  for (const Json &row : rowsOf("status.jsonl"))
    for (uint32_t level : {16, 17}) {
      OnMachine machine(level);
      auto expected = enumerator<zdnn_status>(row[level == 16 ? "status_z16" : "status"]);
      if (auto refusal = refusedByHardware.find(row["note"]); refusal != refusedByHardware.end())
        expected = refusal->second;
      EXPECT_STREQ(zdnn_get_status_message(functions.at(row["op"])(row["args"])),
                   zdnn_get_status_message(expected))
          << row["op"] << " " << row["note"] << " on z" << level;
    }
}

} // namespace
