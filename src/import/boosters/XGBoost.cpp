// Reads what XGBoost's `save_model` writes. The library computes in float32 throughout.
#include "import/boosters/Booster.h"
#include "import/boosters/Categories.h"
#include "import/boosters/Document.h"
#include "import/boosters/Numbers.h"
#include "import/onnx/values/Iteration.h"

namespace stickle::boosters {
namespace {

using namespace onnx;
using forest::Forest;

/// Up to here, float32 holds every whole number.
constexpr int64_t kMaxCategory = (1 << 24) - 1;

struct Objective {
  StringRef name;
  Tensor (*link)(const Tensor &) = [](const Tensor &margins) { return margins; };
  /// The file holds the base score as a prediction, which this turns back into a margin.
  float (*marginOf)(float) = [](float score) { return score; };
};

Tensor logistic(const Tensor &margins) { return map(margins, sigmoid); }
Tensor exponential(const Tensor &margins) { return map(margins, onnx::exp); }
Tensor isPositive(const Tensor &margins) {
  return map(margins, [](const Scalar &margin) { return (margin > 0).to(DType::Float32); });
}
float logit(float score) { return -std::log(1 / score - 1); }
float logarithm(float score) { return std::log(score); }

const Objective kObjectives[] = {
    {"binary:hinge", isPositive},
    {"binary:logistic", logistic, logit},
    {"binary:logitraw"},
    {"count:poisson", exponential, logarithm},
    {"multi:softmax", [](const Tensor &x) { return findExtreme(x, 1, {}).to(DType::Float32); }},
    {"multi:softprob", [](const Tensor &x) { return softmax(x, 1); }},
    {"rank:map"},
    {"rank:ndcg"},
    {"rank:pairwise"},
    {"reg:absoluteerror"},
    {"reg:gamma", exponential, logarithm},
    {"reg:linear"},
    {"reg:logistic", logistic, logit},
    {"reg:pseudohubererror"},
    {"reg:quantileerror"},
    {"reg:squarederror"},
    {"reg:squaredlogerror"},
    {"reg:tweedie", exponential, logarithm},
    {"survival:aft", exponential, logarithm},
    {"survival:cox", exponential, logarithm},
};

const Objective &findObjective(StringRef name) {
  const Objective *found = std::ranges::find(kObjectives, name, &Objective::name);
  if (found == std::end(kObjectives))
    refuse("XGBoost's objective '{0}' is not supported", name);
  return *found;
}

/// Parameters are numbers written as strings. Older releases lack some, which then are 0.
int64_t readParameter(const Document &parameters, StringRef name) {
  const Document *entry = parameters.find(name);
  std::vector<double> numbers = parseNumbers(entry ? entry->asText() : "0", " ", name);
  expectLength(numbers.size(), 1, name);
  return expectWithin(numbers[0], 0, INT32_MAX, name);
}

/// A feature's fraction is dropped, unless the feature is negative.
forest::Test testCategories(ArrayRef<double> categories) {
  auto members = llvm::map_to_vector(categories, [](double category) {
    return double(expectWithin(category, 0, kMaxCategory, "categories"));
  });
  llvm::sort(members);
  members.erase(llvm::unique(members), members.end());
  forest::Test test;
  for (double member : members)
    test.addInterval(member, member + 1);
  return test;
}

class TreeReader {
public:
  TreeReader(const Document &tree, Booster &booster)
      : tree(tree), forest(booster.forest), featureCount(booster.featureCount),
        count(tree["left_children"].asNumbers().size()), root(forest.addNodes(count)),
        lefts(list("left_children")), rights(list("right_children")),
        conditions(list("split_conditions")) {}

  /// Gives the root. DART weighs each tree by a `scale`.
  uint32_t read(int64_t column, float scale) {
    if (count == 0)
      refuse("it has no nodes");
    readSplits();
    if (int64_t width = readParameter(tree["tree_param"], "size_leaf_vector"); width > 1) {
      readVectorLeaves(width, scale);
      return root;
    }
    for (uint32_t node : llvm::seq(count))
      if (isLeaf(node))
        forest.weights.push_back({root + node, column, float(conditions[node]) * scale});
    return root;
  }

private:
  bool isLeaf(size_t node) const { return lefts[node] == -1; }

  ArrayRef<double> list(StringRef name) const {
    expectLength(tree[name].asNumbers().size(), count, name);
    return tree[name].asNumbers();
  }

  /// By node, the categories that go right.
  std::map<size_t, forest::Test> readSets() const {
    std::map<size_t, forest::Test> sets;
    if (!tree.find("categories_nodes"))
      return sets;
    ArrayRef<double> nodes = tree["categories_nodes"].asNumbers();
    ArrayRef<double> sizes = tree["categories_sizes"].asNumbers();
    ArrayRef<double> rest = tree["categories"].asNumbers();
    expectLength(sizes.size(), nodes.size(), "categories_sizes");
    for (auto [node, stated] : llvm::zip_equal(nodes, sizes)) {
      int64_t size = expectWithin(stated, 0, rest.size(), "categories_sizes");
      sets[expectWithin(node, 0, count - 1, "categories_nodes")] =
          testCategories(rest.take_front(size));
      rest = rest.drop_front(size);
    }
    return sets;
  }

  void readSplits() {
    std::map<size_t, forest::Test> sets = readSets();
    for (auto [node, feature, missingGoesLeft] :
         llvm::enumerate(list("split_indices"), list("default_left"))) {
      if (isLeaf(node))
        continue;
      forest::Test goesRight =
          sets.contains(node) ? sets[node] : forest::Test{.bounds = {float(conditions[node])}};
      goesRight.feature = expectWithin(feature, 0, featureCount - 1, "split_indices");
      goesRight.missingPasses = missingGoesLeft == 0;
      uint32_t left = root + expectWithin(lefts[node], 0, count - 1, "left_children");
      uint32_t right = root + expectWithin(rights[node], 0, count - 1, "right_children");
      forest.split(root + node, goesRight, right, left);
    }
  }

  void readVectorLeaves(int64_t width, float scale) {
    // Since release 3.2, the vectors have a list of their own, and a leaf's right child says which.
    const Document *own = tree.find("leaf_weights");
    ArrayRef<double> vectors = (own ? *own : tree["base_weights"]).asNumbers();
    int64_t vectorCount = own ? llvm::count(lefts, -1) : count;
    expectLength(vectors.size(), vectorCount * width, own ? "leaf_weights" : "base_weights");
    for (uint32_t node : llvm::seq(count)) {
      if (!isLeaf(node))
        continue;
      int64_t row = own ? expectWithin(rights[node], 0, vectorCount - 1, "right_children") : node;
      for (auto [target, value] : llvm::enumerate(vectors.slice(row * width, width)))
        forest.weights.push_back({root + node, int64_t(target), float(value) * scale});
    }
  }

  const Document &tree;
  Forest &forest;
  int64_t featureCount, count;
  uint32_t root;
  ArrayRef<double> lefts, rights, conditions;
};

/// Since release 3.2, the library keeps a probability away from 0 and 1, but saves it as it was.
bool boundsProbabilities(const Document &document) {
  const Document *version = document.find("version");
  return !version || version->asNumbers().vec() >= std::vector<double>{3, 2};
}

/// The library's sums start from the base scores, so those become the first trees.
void addBaseScores(const Document &parameters, const Objective &objective, bool isBounded,
                   Forest &forest) {
  std::vector<double> scores =
      parseNumbers(parameters["base_score"].asText(), "[], ", "base_score");
  if (scores.size() != 1)
    expectLength(scores.size(), forest.columns, "base_score");
  constexpr float kLeastProbability = 1e-6F;
  if (isBounded && objective.marginOf == logit)
    for (double &score : scores)
      score = std::clamp(float(score), kLeastProbability, 1 - kLeastProbability);
  for (int64_t column : llvm::seq(forest.columns)) {
    uint32_t leaf = forest.addNodes(1);
    forest.trees.push_back({leaf, -1});
    forest.weights.push_back({leaf, column, objective.marginOf(scores[column % scores.size()])});
  }
}

const Document &findModel(const Document &gradientBooster) {
  StringRef kind = gradientBooster["name"].asText();
  if (kind != "gbtree" && kind != "dart")
    refuse("XGBoost's booster '{0}' is not supported, only gbtree and dart", kind);
  return (kind == "dart" ? gradientBooster["gbtree"] : gradientBooster)["model"];
}

void readTrees(const Document &gradientBooster, const Document &model, Booster &booster) {
  ArrayRef<Document> trees = model["trees"].asItems();
  ArrayRef<double> columns = model["tree_info"].asNumbers();
  expectLength(columns.size(), trees.size(), "tree_info");
  std::vector<double> scales(trees.size(), 1);
  for (const Document *owner : {&gradientBooster, &model})
    if (const Document *drops = owner->find("weight_drop"); drops && !drops->asNumbers().empty())
      scales = drops->asNumbers();
  expectLength(scales.size(), trees.size(), "weight_drop");

  for (auto [number, tree, column, scale] : llvm::enumerate(trees, columns, scales)) {
    try {
      int64_t own = expectWithin(column, 0, booster.forest.columns - 1, "tree_info");
      booster.forest.trees.push_back({TreeReader(tree, booster).read(own, scale), int64_t(number)});
    } catch (const Refusal &refusal) {
      refuse("tree {0}: {1}", number, refusal.what());
    }
  }
}

int64_t countRounds(const Document &model, int64_t columns) {
  if (const Document *starts = model.find("iteration_indptr"))
    return std::ssize(starts->asNumbers()) - 1;
  int64_t parallel = readParameter(model["gbtree_model_param"], "num_parallel_tree");
  return std::ssize(model["trees"].asItems()) / columns / std::max<int64_t>(parallel, 1);
}

void warnOfEarlyStopping(const Document &learner, const Document &model, int64_t columns) {
  const Document *attributes = learner.find("attributes");
  const Document *best = attributes ? attributes->find("best_iteration") : nullptr;
  if (best && best->asText() != std::to_string(countRounds(model, columns) - 1))
    emitWarning(builder().getLoc())
        << "all trees are compiled, as Booster.predict uses them, though scikit-learn's interface "
           "stops after best_iteration "
        << best->asText() << "; to stop there too, save booster[: booster.best_iteration + 1]";
}

} // namespace

Booster readXGBoost(StringRef contents) {
  Document document = parseDocument(contents);
  const Document &learner = document["learner"], &parameters = learner["learner_model_param"];
  if (learner.find("learner_train_param"))
    refuse("it holds only XGBoost's configuration; save the model with save_model");
  const Objective &objective = findObjective(learner["objective"]["name"].asText());

  Booster booster{"XGBoost", DType::Float32, readParameter(parameters, "num_feature")};
  booster.link = objective.link;
  if (const Document *names = learner.find("feature_names"))
    for (const Document &name : names->asItems())
      booster.featureNames.push_back(name.asText().str());
  int64_t columns =
      std::max(readParameter(parameters, "num_class"), readParameter(parameters, "num_target"));
  // Each has a tree or a weight somewhere in the file.
  booster.forest.columns =
      expectWithin(std::max<int64_t>(columns, 1), 1, contents.size(), "num_class");
  addBaseScores(parameters, objective, boundsProbabilities(document), booster.forest);
  const Document &gradientBooster = learner["gradient_booster"],
                 &model = findModel(gradientBooster);
  readTrees(gradientBooster, model, booster);
  booster.categories = readXGBoostCategories(model, booster.featureCount);
  warnOfEarlyStopping(learner, model, booster.forest.columns);
  return booster;
}

} // namespace stickle::boosters
