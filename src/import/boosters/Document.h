// The contents of a JSON or UBJSON file of XGBoost's, which is mostly long lists of numbers.
#pragma once

#include "Mlir.h"

#include <string>
#include <vector>

namespace stickle::boosters {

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

  Kind kind = Kind::Text;
  std::string name, text;
  /// Of a list or an object. Numbers lose their keys, since XGBoost writes lone ones as strings.
  std::vector<double> numbers;
  std::vector<Document> items;
};

/// `contents` starts with the brace of an object, in either format.
Document parseDocument(StringRef contents);

} // namespace stickle::boosters
