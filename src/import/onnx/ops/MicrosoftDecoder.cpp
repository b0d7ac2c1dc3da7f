// The operators of ONNX Runtime's language models: GroupQueryAttention, which keeps a cache for
// sequences of different lengths, and RotaryEmbedding.
#include "import/onnx/ops/Attention.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/KeyValueCache.h"
#include "import/onnx/ops/Normalization.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

using namespace gqa;

Tensor rotaryTable(const Tensor &table, const Tensor &positions) {
  return gather(table.expectRank(2, "a table"), positions.expectRank(2, "the positions"), 0)
      .unsqueeze(1);
}

/// The queries, keys and values, which may come packed in one input.
Tensors groupedHeads(Node &node) {
  Size own = node.positive("num_heads"), shared = node.positive("kv_num_heads");
  if (!node.has(1))
    return splitHeads(node[0], own + 2 * shared).split(1, {own, shared, shared});
  Tensor queries = splitHeads(node[0], own);
  Tensor keys = splitHeads(node[1], shared).expectDim(0, queries.dim(0), "the keys");
  return {queries, keys, splitHeads(node[2], shared).expectShape(keys.shape(), "the values")};
}

/// What happens to the queries (0) or the keys (1) before their product.
Tensor normalizeAndRotate(Node &node, size_t which, Tensor heads, const Progress &progress) {
  double epsilon = node.real(which == 0 ? "q_norm_epsilon" : "k_norm_epsilon",
                             node.real("qk_norm_epsilon", 1e-6));
  if (node.has(kQueryNorm + which)) {
    Tensor weights = node[kQueryNorm + which].expectShape(heads.dim(3), "a norm's weights");
    heads = (divideByRms(heads, 3, epsilon) * weights).to(heads.dtype());
  }
  bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary"))
    return heads;
  Size batch = heads.dim(0), length = heads.dim(2);
  Tensor ids = progress.added ? progress.positions(length).reshape({batch, length})
                              : progress.start(length).reshape({batch, 1}) + iota(length);
  if (node.has(kPositionIds)) {
    Tensor given = node[kPositionIds].expectRank(2, "position_ids");
    require(Scalar(length) <= given.dim(1), "there are {} position_ids for {} tokens",
            {given.dim(1), length});
    // A first prompt counts up from the first of them.
    Scalar isPrompt = truth(!progress.added) && Scalar(progress.longest) == length;
    ids = generate({given.dim(0), length}, [&](Scalars at) {
      return select(isPrompt, given.at({0, 0}) + at[1], given.at(at));
    });
  }
  return rotate(heads, rotaryTable(node[kCosines], ids), rotaryTable(node[kSines], ids),
                interleaved);
}

/// The bias has a column for each position, whatever the cache holds.
Tensor biasOfKeys(const Tensor &bias, const Shape &scores, const Tensor &dropped,
                  const Size &longest) {
  Scalar columns = bias.expectRank(4, "attention_bias").dim(3);
  require(columns >= longest || columns == 1, "attention_bias covers {} keys, not {}",
          {bias.dim(3), longest});
  Shape rows{dropped ? scores[0] : bias.dim(0), bias.dim(1), bias.dim(2)};
  Tensor whole = bias.broadcastTo(join({rows, {bias.dim(3)}}));
  return generate(join({rows, {scores[3]}}), [&](Scalars at) {
    at[3] = toPosition(dropped ? at[3] + dropped.at({at[0], 0, 0, 0}) : at[3], bias.dim(3));
    return whole.at(at);
  });
}

Tensors groupQueryAttention(Node &node) {
  Tensors heads = groupedHeads(node);
  Size length = heads[0].dim(2);
  require(Scalar(length) > 0, "there are no queries");
  // Without new keys, a layer reads a cache that another layer has filled.
  Scalar fresh = heads[1].dim(2);
  require(fresh == length || fresh == 0, "there are {} new keys for {} queries",
          {fresh.size(), length});
  Progress progress(node, heads[0].dim(0));
  if (progress.added)
    requireWithin(progress.added, 0, fresh.size(), "query length");
  for (size_t which : {0, 1})
    heads[which] = normalizeAndRotate(node, which, heads[which], progress);
  int64_t window = node.integer("local_window_size", -1);
  Caches caches(node, heads, progress, window);

  Attention attention(heads[0], caches.entries[0], caches.entries[1], scaleOf(node));
  attention.softcap = node.real("softcap", 0);
  if (node.has(kBias))
    attention.add(biasOfKeys(node[kBias], attention.shape(), caches.dropped, progress.longest));
  Tensor ends = node.flag("causal", true) ? progress.positions(length) + 1 : progress.total;
  attention.ends = (caches.dropped ? ends - caches.dropped : ends).flattenAt(1);
  if (window >= 0)
    attention.begins = attention.ends + -window;
  if (node.has(kBias) || window == 0)
    attention.zeroed = nn::Zeroed::HiddenRows;
  if (bool isSmooth = node.integer("smooth_softmax", 0) == 1; isSmooth || node.has(kSinks))
    attention.sinks =
        node.has(kSinks)
            ? node[kSinks].expectFloats("head_sink").expectShape(heads[0].dim(1), "head_sink")
            : zeros(heads[0].dim(1), attention.dtype);

  DType dtype = node[0].dtype();
  Tensors results{attention.output().mergeAxes(2, 2).to(dtype), caches.present[0],
                  caches.present[1]};
  if (int64_t stage = node.integer("qk_output", 0); stage != 0 && node.wants(3)) {
    if (caches.dropped)
      refuse("a sliding cache has no output_qk");
    Tensor shown = stage == 2 ? attention.weights() : attention.scores(/*outside=*/0);
    results.push_back(shown.sliceAxis(3, 0, progress.longest).to(dtype));
  }
  return results;
}

Tensor rotaryEmbedding(Node &node) {
  // ONNX Runtime's kernels give the same results whatever these two are.
  node.ignore({"is_packed_batching", "scale"});
  Tensor input = node[0], heads = input, positions = node[1];
  Size pairs = node[2].dim(1), count = node.integer("num_heads", 0);
  if (Size rotated = node.integer("rotary_embedding_dim", 0); rotated != 0)
    require(Scalar(rotated) == 2 * pairs, "tables of {} columns cannot rotate {} elements",
            {pairs, rotated});
  if (input.rank() == 3)
    heads = splitHeads(input, count == 0 ? input.dim(2).floorDiv(2 * pairs) : count);
  // A single position is that of the first token.
  if (positions.rank() < 2)
    positions = (iota(heads.expectRank(4, "the input").dim(2)) + positions.item()).unsqueeze(0);
  Tensor output = rotate(heads.expectRank(4, "the input"), rotaryTable(node[2], positions),
                         rotaryTable(node[3], positions), node.flag("interleaved"));
  return input.rank() == 3 ? mergeHeads(output) : output;
}

} // namespace

const OperatorTable kMicrosoftDecoderOperators = {
    {"com.microsoft.GroupQueryAttention", 1, groupQueryAttention},
    {"com.microsoft.RotaryEmbedding", 1, rotaryEmbedding},
};

} // namespace stickle::onnx
