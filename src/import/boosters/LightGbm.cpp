// Reads what LightGBM's `save_model` writes: a header and then each tree, as lines of `key=value`.
// The library computes in float64.
#include "import/boosters/Booster.h"
#include "import/boosters/Categories.h"
#include "import/boosters/Numbers.h"
#include "import/onnx/values/Iteration.h"

namespace stickle::boosters {
namespace {

using namespace onnx;
using X = const Scalar &;

constexpr StringLiteral kSpaces = " \t";
/// LightGBM reads a feature as 0 unless it is farther from 0 than this.
constexpr double kZero = 1e-35F;

/// The header, or one tree.
struct Section {
  StringRef text(StringRef key) const {
    auto found = fields.find(key);
    if (found == fields.end())
      refuse("'{0}' is missing", key);
    return found->second;
  }
  std::vector<double> numbers(StringRef key, size_t count) const {
    if (count == 0 && !fields.contains(key))
      return {};
    std::vector<double> all = parseNumbers(text(key), kSpaces, key);
    expectLength(all.size(), count, key);
    return all;
  }
  SmallVector<int64_t> integers(StringRef key, size_t count, int64_t least, int64_t most) const {
    return llvm::map_to_vector(
        numbers(key, count), [&](double number) { return expectWithin(number, least, most, key); });
  }
  int64_t integer(StringRef key, int64_t least) const {
    return integers(key, 1, least, INT32_MAX).front();
  }
  bool flag(StringRef key) const { return fields.contains(key) && text(key) != "0"; }

  std::map<StringRef, StringRef> fields;
};

/// Leaves in `text` what follows the trees.
std::vector<Section> splitSections(StringRef &text) {
  std::vector<Section> sections(1);
  for (StringRef line : llvm::split(text, text.contains('\n') ? '\n' : '\r')) {
    auto [key, value] = line.trim().split('=');
    if (key == "end of trees") {
      text = text.drop_front(line.end() - text.begin());
      return sections;
    }
    if (key == "Tree")
      sections.emplace_back();
    sections.back().fields[key] = value;
  }
  refuse("it lacks the line 'end of trees', so it may be cut short");
}

/// Since the numbers around 0 are read as 0, a bound among them moves to one end.
double avoidZero(double bound) {
  if (bound < -kZero || bound > kZero || std::isnan(bound))
    return bound;
  return bound <= 0 ? -kZero : forest::after(kZero);
}

/// The values that go left. `decision` is the node's `decision_type`.
forest::Test testNumber(double threshold, int64_t decision) {
  enum Missing { None, Zero, NotANumber };
  int64_t missing = decision >> 2;
  bool goesLeftByDefault = decision & 2, zeroGoesLeft = threshold >= 0;
  forest::Test test{.bounds = {avoidZero(forest::after(threshold))},
                    .lowestPasses = !std::isnan(threshold),
                    .missingPasses = missing == None ? zeroGoesLeft : goesLeftByDefault};
  if (missing == Zero && zeroGoesLeft != goesLeftByDefault)
    test.bounds.insert(test.bounds.begin() + !(zeroGoesLeft || std::isnan(threshold)),
                       {-kZero, forest::after(kZero)});
  return test;
}

/// Each bit of `words` is a category that goes left. A feature's fraction is dropped.
forest::Test testCategories(ArrayRef<int64_t> words) {
  forest::Test test;
  for (size_t category : llvm::seq(32 * words.size()))
    if (words[category / 32] >> category % 32 & 1)
      test.addInterval(category == 0 ? forest::after(-1) : double(category), category + 1);
  return test;
}

/// The tests of the sets of categories, each of which belongs to one split.
std::vector<std::optional<forest::Test>> readSets(const Section &tree) {
  int64_t count = tree.integer("num_cat", 0);
  if (count == 0)
    return {};
  SmallVector<int64_t> starts = tree.integers("cat_boundaries", count + 1, 0, INT32_MAX);
  if (!llvm::is_sorted(starts))
    refuse("'cat_boundaries' must not decrease");
  SmallVector<int64_t> words = tree.integers("cat_threshold", starts.back(), 0, UINT32_MAX);
  std::vector<std::optional<forest::Test>> sets;
  for (int64_t set : llvm::seq(count))
    sets.emplace_back(testCategories({words.data() + starts[set], words.data() + starts[set + 1]}));
  return sets;
}

/// A tree's nodes are its splits and then its leaves. A negative child is a leaf.
void readSplits(const Section &tree, uint32_t root, int64_t count, Booster &booster) {
  std::vector<std::optional<forest::Test>> sets = readSets(tree);
  auto children = [&](StringRef key) { return tree.integers(key, count, -count - 1, count - 1); };
  auto place = [&](int64_t child) { return root + (child < 0 ? count + ~child : child); };
  for (auto [node, feature, threshold, decision, left, right] : llvm::enumerate(
           tree.integers("split_feature", count, 0, booster.featureCount - 1),
           tree.numbers("threshold", count), tree.integers("decision_type", count, 0, 11),
           children("left_child"), children("right_child"))) {
    std::optional<forest::Test> test;
    if (decision & 1)
      test.swap(sets[expectWithin(threshold, 0, int64_t(sets.size()) - 1, "threshold")]);
    else
      test = testNumber(threshold, decision);
    if (!test)
      refuse("two splits have one set of categories");
    test->feature = feature;
    booster.forest.split(root + node, *test, place(left), place(right));
  }
}

void readLinearLeaves(const Section &tree, uint32_t firstLeaf, ArrayRef<double> values,
                      Booster &booster) {
  // A model that was trained further may have both kinds of tree.
  bool isLinear = tree.flag("is_linear");
  SmallVector<int64_t> lengths(values.size());
  if (isLinear)
    lengths = tree.integers("num_features", values.size(), 0, booster.featureCount);
  int64_t terms = llvm::sum_of(lengths), first = 0;
  auto features = tree.integers("leaf_features", terms, 0, booster.featureCount - 1);
  std::vector<double> coefficients = tree.numbers("leaf_coeff", terms);
  std::vector<double> constants =
      isLinear ? tree.numbers("leaf_const", values.size()) : values.vec();
  for (auto [leaf, length] : llvm::enumerate(lengths)) {
    booster.linearLeaves->add(firstLeaf + leaf, booster.forest.trees.size(), values[leaf],
                              constants[leaf], ArrayRef(features).slice(first, length),
                              ArrayRef(coefficients).slice(first, length));
    first += length;
  }
}

void readTree(const Section &tree, Booster &booster) {
  forest::Forest &forest = booster.forest;
  std::vector<double> values = tree.numbers("leaf_value", tree.integer("num_leaves", 1));
  int64_t splits = values.size() - 1, number = forest.trees.size();
  uint32_t root = forest.addNodes(splits + values.size());
  readSplits(tree, root, splits, booster);
  if (booster.linearLeaves)
    readLinearLeaves(tree, root + splits, values, booster);
  else
    for (auto [leaf, value] : llvm::enumerate(values))
      forest.weights.push_back({uint32_t(root + splits + leaf), number % forest.columns, value});
  forest.trees.push_back({root, number});
}

Link eachMargin(std::function<Scalar(X)> function) {
  return [function = std::move(function)](const Tensor &margins) { return map(margins, function); };
}

/// `objective` is a name and its settings, as in "binary sigmoid:1".
Link linkOf(StringRef objective) {
  auto [name, settings] = objective.split(' ');
  auto isAny = [&](ArrayRef<StringRef> names) { return llvm::is_contained(names, name); };
  if (isAny({"", "custom", "lambdarank", "rank_xendcg", "huber"}))
    return std::identity();
  if (isAny({"regression", "regression_l1", "fair", "quantile", "mape"}))
    return settings.contains("sqrt") ? eachMargin([](X x) { return x * abs(x); }) : std::identity();
  if (isAny({"poisson", "gamma", "tweedie"}))
    return eachMargin(onnx::exp);
  if (isAny({"binary", "multiclassova"})) {
    std::vector<double> slope =
        parseNumbers(settings.split("sigmoid:").second.split(' ').first, kSpaces, "sigmoid");
    expectLength(slope.size(), 1, "sigmoid");
    return eachMargin([slope](X x) { return sigmoid(x * slope[0]); });
  }
  if (name == "multiclass")
    return [](const Tensor &margins) { return softmax(margins, 1); };
  if (isAny({"cross_entropy", "cross_entropy_lambda"}))
    return eachMargin(name == "cross_entropy" ? sigmoid : softplus);
  refuse("LightGBM's objective '{0}' is not supported", name);
}

/// LightGBM makes up names for the columns of an array, which mean nothing to anybody.
std::vector<std::string> readFeatureNames(const Section &header) {
  SmallVector<StringRef> names;
  header.text("feature_names").split(names, ' ', -1, /*KeepEmpty=*/false);
  for (auto [position, name] : llvm::enumerate(names))
    if (name != "Column_" + std::to_string(position))
      return {names.begin(), names.end()};
  return {};
}

} // namespace

Booster readLightGbm(StringRef text) {
  std::vector<Section> sections = splitSections(text);
  const Section &header = sections.front();
  ArrayRef<Section> trees = ArrayRef(sections).drop_front();
  if (StringRef version = header.text("version"); !llvm::is_contained({"v2", "v3", "v4"}, version))
    refuse("LightGBM's format '{0}' is not supported, only v2 to v4", version);

  Booster booster{"LightGBM", DType::Float64, header.integer("max_feature_idx", 0) + 1,
                  readFeatureNames(header)};
  StringRef infos = header.fields.contains("feature_infos") ? header.text("feature_infos") : "";
  booster.categories = readLightGbmCategories(text, infos, booster.featureCount);
  int64_t columns = booster.forest.columns = header.integer("num_tree_per_iteration", 1);
  if (trees.size() % columns != 0)
    refuse("it has {0} trees, but each iteration needs {1}", trees.size(), columns);
  if (llvm::any_of(trees, [](const Section &tree) { return tree.flag("is_linear"); }))
    booster.linearLeaves.emplace();
  for (auto [number, tree] : llvm::enumerate(trees)) {
    try {
      readTree(tree, booster);
    } catch (const Refusal &refusal) {
      refuse("tree {0}: {1}", number, refusal.what());
    }
  }

  booster.link = linkOf(header.fields.contains("objective") ? header.text("objective") : "");
  if (header.flag("average_output"))
    booster.link = [link = booster.link, rounds = trees.size() / columns](const Tensor &sums) {
      return link(sums / rounds);
    };
  return booster;
}

} // namespace stickle::boosters
