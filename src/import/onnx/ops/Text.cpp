// Counting the n-grams in rows of tokens.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

Tensor listOf(ArrayRef<int64_t> numbers) { return Tensor::of(llvm::to_vector_of<Scalar>(numbers)); }

/// How often each row of `grams` occurs in each row of `tokens`, with even gaps of up to `skips`.
Tensor countGrams(const Tensor &tokens, const Tensor &grams, const Size &skips) {
  Size length = tokens.dim(1), order = grams.dim(1);
  auto occurs = [&](Scalars at, Scalars term) {
    Scalar gap = term[0] + 1, start = term[1];
    auto compare = [&](X word, const Scalars &sofar) {
      Scalar token = tokens.at({at[0], min(start + word * gap, length - 1)});
      return Scalars{sofar[0] && token == grams.at({at[1], word})};
    };
    return accumulate(order, {start + (order - 1) * gap < length}, compare)[0].to(DType::Float32);
  };
  Size gaps = order == 1 ? 1 : Size::min(skips, length) + 1;
  return generateSum({tokens.dim(0), grams.dim(0)}, {gaps, length}, DType::Float32, occurs);
}

/// The counts of all the pool's n-grams, which it lists by their length.
Tensor countPool(Node &node, const Tensor &tokens) {
  if (node.hasAttribute("pool_strings"))
    refuse("tensors of strings are not supported");
  Integers pool = node.integers("pool_int64s"), bounds = node.integers("ngram_counts");
  bounds.push_back(pool.size());
  if (bounds.front() < 0 || !llvm::is_sorted(bounds))
    refuse("attribute 'ngram_counts' must hold increasing positions in the pool");
  int64_t shortest = node.positive("min_gram_length"), longest = node.positive("max_gram_length");
  Size skips = checkedSize(node.integer("max_skip_count"), "attribute 'max_skip_count'");
  Tensors counts{empty({tokens.dim(0), 0}, DType::Float32)};
  for (int64_t order : llvm::seq<int64_t>(1, bounds.size())) {
    ArrayRef<int64_t> words(pool.begin() + bounds[order - 1], pool.begin() + bounds[order]);
    Size count = divideExactly(words.size(), order, "{} words are no n-grams of length {}");
    counts.push_back(order < shortest || order > longest
                         ? zeros({tokens.dim(0), count}, DType::Float32)
                         : countGrams(tokens, listOf(words).reshape({count, order}), skips));
  }
  return concat(counts, 1);
}

Tensor weigh(Node &node, Tensor counts) {
  StringRef mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    counts = map(counts, [](X count) { return min(count, 1); });
  Scalars weights = llvm::to_vector_of<Scalar, 4>(node.reals("weights"));
  if (mode == "TF" || weights.empty())
    return counts;
  return counts * Tensor::of(weights, DType::Float32).expectShape(counts.dim(1), "the weights");
}

Tensor tfIdfVectorizer(Node &node) {
  Tensor input = node[0].expectIntegers("the input").expectRankAtLeast(1, "the input");
  Tensor counts = weigh(node, countPool(node, input.to(DType::Int64).flattenAt(-1)));
  Integers places = node.integers("ngram_indexes");
  Tensor columns = listOf(places).expectShape(counts.dim(1), "attribute 'ngram_indexes'");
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
    {"TfIdfVectorizer", 9, tfIdfVectorizer, "integer tokens; time grows with the pool's size"},
};

} // namespace stickle::onnx
