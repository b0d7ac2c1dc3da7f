// The contents of a JSON or UBJSON file of XGBoost's, which is mostly long lists of numbers.
#pragma once

#include "Mlir.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace stickle::boosters {

/// Up to here, a double holds every whole number.
constexpr int64_t kMaxExactInteger = int64_t(1) << 53;

/// What finds the wrong kind of value refuses it, by the name of its key.
struct Document {
  enum class Kind { Text, List, Object };

  /// Null if there is no such key.
  const Document *find(StringRef key) const;
  const Document &operator[](StringRef key) const;
  StringRef asText() const;
  /// Of a list of anything but numbers.
  ArrayRef<Document> asItems() const;
  /// True, false and null are 1, 0 and NaN.
  ArrayRef<double> asNumbers() const;
  std::vector<int64_t> asIntegers() const;

  Kind kind = Kind::Text;
  /// A list's items share its name.
  std::shared_ptr<const std::string> name = std::make_shared<std::string>();
  std::string text;
  /// Of a list or an object. Numbers lose their keys, since XGBoost writes lone ones as strings.
  std::vector<double> numbers;
  /// By position, the integers that `numbers` may have rounded.
  std::map<size_t, int64_t> longIntegers;
  std::vector<Document> items;
};

/// `contents` starts with the brace of an object, in either format.
Document parseDocument(StringRef contents);

/// Both libraries write two words that JSON lacks. NaN becomes null, and Infinity a number that is
/// infinite as a float32.
std::string replaceNonfinite(StringRef text);

} // namespace stickle::boosters
