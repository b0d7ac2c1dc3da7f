// Counting the n-grams in rows of tokens.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/Lookup.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/RuntimeTensors.h"
#include "import/onnx/values/Strings.h"
#include "runtime/text/KeyTable.h"

namespace stickle::onnx {
namespace {

/// The pool's n-grams, as the trie that stickleCountGrams follows.
struct GramTrie {
  /// A word is known by where the pool first has it.
  int64_t add(ArrayRef<int64_t> pool, int64_t first, int64_t count) {
    int64_t node = 0;
    for (int64_t place : llvm::seq(first, first + count)) {
      int64_t edge = runtime::edgeKey(node, firstPlaces.at(pool[place]));
      auto [target, isNew] = targets.try_emplace(edge, edges.size() + 1);
      if (isNew)
        edges.push_back(edge);
      node = target->second;
    }
    return node;
  }

  std::map<int64_t, int64_t> firstPlaces, targets;
  std::vector<int64_t> edges;
  /// For each n-gram. One whose length does not count has the root, which is never visited.
  std::vector<int64_t> nodes;
};

/// The pool lists its n-grams by their length.
GramTrie readGrams(Node &node, ArrayRef<int64_t> pool) {
  Integers bounds = node.integers("ngram_counts");
  bounds.push_back(pool.size());
  if (bounds.front() < 0 || !llvm::is_sorted(bounds))
    refuse("attribute 'ngram_counts' must hold increasing positions in the pool");
  int64_t shortest = node.positive("min_gram_length"), longest = node.positive("max_gram_length");
  GramTrie trie;
  for (auto [place, word] : llvm::enumerate(pool))
    trie.firstPlaces.try_emplace(word, place);
  for (int64_t order : llvm::seq<int64_t>(1, bounds.size())) {
    if (int64_t words = bounds[order] - bounds[order - 1]; words % order != 0)
      refuse("{0} words are no n-grams of length {1}", words, order);
    for (int64_t first = bounds[order - 1]; first < bounds[order]; first += order)
      trie.nodes.push_back(order < shortest || order > longest ? 0 : trie.add(pool, first, order));
  }
  return trie;
}

/// How often each of the pool's n-grams occurs in each row of `tokens`.
Tensor countPool(Node &node, const Tensor &tokens) {
  if (!holdsStrings(tokens))
    tokens.expectIntegers("an input that is not strings");
  std::vector<int64_t> pool = holdsStrings(tokens)
                                  ? constantStrings().handlesOf(node.texts("pool_strings"))
                                  : ArrayRef<int64_t>(node.integers("pool_int64s")).vec();
  GramTrie trie = readGrams(node, pool);
  KeyTable edges(trie.edges, DType::Int64);
  Size skips = checkedSize(node.integer("max_skip_count"), "attribute 'max_skip_count'");
  Size rows = tokens.dim(0), nodeCount = trie.edges.size() + 1;
  Tensor words = findKeys(tokens, pool);
  Result<float> counted({rows, nodeCount}, DType::Float32);
  STICKLE_RUNTIME(stickleCountGrams)
      .call(builder(), kAnyAlignment,
            {edges.seed, edges.slots.count(), in<int32_t>(edges.slots), in(edges.keys), nodeCount,
             skips, rows, tokens.dim(1), in(words), counted});
  Tensor visits = counted.tensor(), nodes = constantList(std::move(trie.nodes), DType::Int64);
  return generate({rows, nodes.count()},
                  [&](Scalars at) { return visits.at({at[0], nodes.at(at[1])}); });
}

Tensor weigh(Node &node, Tensor counts) {
  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    counts = map(counts, [](X count) { return min(count, 1); });
  SmallVector<double> weights = node.reals("weights");
  if (mode == "TF" || weights.empty())
    return counts;
  return counts * constantReals(weights, DType::Float32).expectShape(counts.dim(1), "the weights");
}

Tensor tfIdfVectorizer(Node &node) {
  Tensor input = node[0].expectRankAtLeast(1, "the input");
  Tensor counts = weigh(node, countPool(node, input.flattenAt(-1)));
  Integers places = node.integers("ngram_indexes");
  Tensor columns = constantList(ArrayRef(places).vec(), DType::Int64)
                       .expectShape(counts.dim(1), "attribute 'ngram_indexes'");
  Size width = places.empty() ? 0 : checkedSize(*llvm::max_element(places), "an index") + 1;
  if (llvm::any_of(places, [](int64_t place) { return place < 0; }))
    refuse("attribute 'ngram_indexes' cannot hold a negative number");
  Tensor result = update(zeros({counts.dim(0), width}, DType::Float32), [&](const Buffer &out) {
    forEachIndex(counts.shape(), [&](Scalars at) {
      Scalars place{at[0], columns.at(at[1])};
      out.set(place, out.at(place) + counts.at(at));
    });
  });
  return result.reshape(join({input.dims(0, -1), {width}}));
}

} // namespace

const OperatorTable kTextOperators = {
    {"TfIdfVectorizer", 9, tfIdfVectorizer},
};

} // namespace stickle::onnx
