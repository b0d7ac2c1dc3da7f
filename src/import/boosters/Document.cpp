#include "import/boosters/Document.h"

#include "import/boosters/Numbers.h"

namespace stickle::boosters {

const Document *Document::find(StringRef key) const {
  if (kind != Kind::Object)
    refuse("'{0}' must be an object", *name);
  auto found =
      std::ranges::find(items, key, [](const Document &item) -> StringRef { return *item.name; });
  return found == items.end() ? nullptr : &*found;
}

const Document &Document::operator[](StringRef key) const {
  const Document *member = find(key);
  if (!member)
    refuse("'{0}' is missing", key);
  return *member;
}

StringRef Document::asText() const {
  if (kind != Kind::Text)
    refuse("'{0}' must be a string", *name);
  return text;
}

ArrayRef<Document> Document::asItems() const {
  if (kind != Kind::List || !numbers.empty())
    refuse("'{0}' must be a list, and not of numbers", *name);
  return items;
}

ArrayRef<double> Document::asNumbers() const {
  if (kind != Kind::List || !items.empty())
    refuse("'{0}' must be a list of numbers", *name);
  return numbers;
}

std::vector<int64_t> Document::asIntegers() const {
  std::vector<int64_t> integers;
  for (auto [position, number] : llvm::enumerate(asNumbers()))
    integers.push_back(longIntegers.contains(position)
                           ? longIntegers.at(position)
                           : expectWithin(number, -kMaxExactInteger, kMaxExactInteger, *name));
  return integers;
}

} // namespace stickle::boosters
