// The categories of the DataFrame that a booster was trained on. Its trees know only their
// positions, so these go to the library's description, for whoever scores a DataFrame.
#pragma once

#include "import/boosters/Document.h"

namespace stickle::boosters {

/// Both give the field `categories` of docs/cli.md, or null if the model has none.
DictionaryAttr readXGBoostCategories(const Document &model, int64_t featureCount);
/// `trailer` is what follows the trees, and `featureInfos` is the header's field.
DictionaryAttr readLightGbmCategories(StringRef trailer, StringRef featureInfos,
                                      int64_t featureCount);

} // namespace stickle::boosters
