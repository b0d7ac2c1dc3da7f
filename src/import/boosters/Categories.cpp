#include "import/boosters/Categories.h"

#include "import/boosters/Numbers.h"
#include "import/onnx/values/Scalar.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <nlohmann/json.hpp>

#include <set>

namespace stickle::boosters {
namespace {

using onnx::builder;
using Values = SmallVector<Attribute, 0>;

struct Column {
  Values values;
  std::optional<int64_t> position;
};

Attribute unknown() { return builder().getUnitAttr(); }

Attribute unsignedAttr(uint64_t number) {
  return builder().getIntegerAttr(builder().getIntegerType(64, /*isSigned=*/false),
                                  APInt(64, number));
}

DictionaryAttr describe(ArrayRef<Column> columns, StringRef unseen) {
  if (columns.empty())
    return {};
  Values described;
  for (const auto &[values, position] : columns)
    described.push_back(builder().getDictionaryAttr(
        {{"position", position ? builder().getI64IntegerAttr(*position) : unknown()},
         {"values", builder().getArrayAttr(values)}}));
  return builder().getDictionaryAttr({{"columns", builder().getArrayAttr(described)},
                                      {"unseen", builder().getStringAttr(unseen)}});
}

/// XGBoost cuts pandas' strings by their lengths in characters, which may split a character.
Values readStrings(ArrayRef<double> offsets, ArrayRef<double> bytes) {
  Values values;
  for (auto [from, to] : llvm::zip(offsets, offsets.drop_front())) {
    int64_t start = expectWithin(from, 0, bytes.size(), "offsets");
    std::string text;
    for (double byte : bytes.slice(start, expectWithin(to, start, bytes.size(), "offsets") - start))
      text += char(expectWithin(byte, INT8_MIN, UINT8_MAX, "values"));
    values.push_back(llvm::json::isUTF8(text) ? builder().getStringAttr(text) : unknown());
  }
  return values;
}

/// Unsigned integers may be saved as the signed ones of the same bits.
Values readIntegers(const Document &column) {
  // The column's only lone number is its type. These are uint8 to uint64, with their widths.
  const std::map<double, unsigned> unsignedTypes{{10, 8}, {12, 16}, {14, 32}, {16, 64}};
  expectLength(column.numbers.size(), 1, "type");
  auto type = unsignedTypes.find(expectWithin(column.numbers.front(), 0, UINT8_MAX, "type"));
  return llvm::map_to_vector<0>(column["values"].asIntegers(), [&](int64_t value) -> Attribute {
    if (type == unsignedTypes.end())
      return builder().getI64IntegerAttr(value);
    return unsignedAttr(value & llvm::maxUIntN(type->second));
  });
}

Attribute toAttribute(const nlohmann::json &value) {
  if (value.is_string())
    return builder().getStringAttr(value.get<std::string>());
  if (value.is_boolean())
    return builder().getBoolAttr(value.get<bool>());
  if (value.is_number_unsigned())
    return unsignedAttr(value.get<uint64_t>());
  if (value.is_number_integer())
    return builder().getI64IntegerAttr(value.get<int64_t>());
  if (value.is_number() && std::isfinite(float(value.get<double>())))
    return builder().getF64FloatAttr(value.get<double>());
  return unknown();
}

StringRef restOfLine(StringRef text, StringRef start) {
  return text.split(start).second.take_until([](char c) { return c == '\n' || c == '\r'; });
}

/// LightGBM does not save which feature each list belongs to. By default they are the categorical
/// features, but pandas' ordered categories count as numbers, and a user may choose other features.
void findPositions(MutableArrayRef<Column> columns, StringRef trailer, StringRef featureInfos,
                   int64_t featureCount) {
  SmallVector<StringRef> chosen, infos;
  restOfLine(trailer, "[categorical_feature:").trim("] \t").split(chosen, ',', -1, false);
  featureInfos.split(infos, ' ', -1, /*KeepEmpty=*/false);
  std::set<int64_t> positions;
  for (StringRef word : chosen)
    if (int64_t position = 0; llvm::to_integer(word, position, 10))
      positions.insert(position);
  if (positions.size() != columns.size() || std::ssize(infos) != featureCount)
    return;
  for (auto [column, position] : llvm::zip_equal(columns, positions)) {
    if (position < 0 || position >= featureCount)
      return;
    // The info of a categorical feature lists the codes that training saw.
    for (StringRef word : llvm::split(infos[position], ':'))
      if (int64_t code = 0; llvm::to_integer(word, code, 10) && code >= std::ssize(column.values))
        return;
  }
  for (auto [column, position] : llvm::zip_equal(columns, positions))
    column.position = position;
}

} // namespace

DictionaryAttr readXGBoostCategories(const Document &model, int64_t featureCount) {
  const Document *stored = model.find("cats");
  ArrayRef<Document> features = stored ? (*stored)["enc"].asItems() : ArrayRef<Document>();
  if (!features.empty())
    expectLength(features.size(), featureCount, "enc");
  std::vector<Column> columns;
  for (auto [position, feature] : llvm::enumerate(features)) {
    const Document *offsets = feature.find("offsets");
    if (!offsets)
      columns.push_back({readIntegers(feature), position});
    else if (ArrayRef<double> ends = offsets->asNumbers(); !ends.empty())
      columns.push_back({readStrings(ends, feature["values"].asNumbers()), position});
  }
  return describe(columns, "error");
}

DictionaryAttr readLightGbmCategories(StringRef trailer, StringRef featureInfos,
                                      int64_t featureCount) {
  StringRef line = restOfLine(trailer, "pandas_categorical:").trim();
  if (line.empty() || line == "null")
    return {};
  auto lists = nlohmann::json::parse(replaceNonfinite(line), nullptr, /*allow_exceptions=*/false);
  if (!lists.is_array() || !llvm::all_of(lists, [](auto &list) { return list.is_array(); }))
    refuse("'pandas_categorical' must be a list of lists");
  std::vector<Column> columns;
  for (const nlohmann::json &list : lists)
    llvm::transform(list, std::back_inserter(columns.emplace_back().values), toAttribute);
  findPositions(columns, trailer, featureInfos, featureCount);
  return describe(columns, "missing");
}

} // namespace stickle::boosters
