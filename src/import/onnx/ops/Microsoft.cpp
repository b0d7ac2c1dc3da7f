// The fused operators that ONNX Runtime's optimizers leave in files, taken apart again.
#include "dialect/nn/Ops.h"
#include "import/onnx/ops/Attention.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/Normalization.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/ops/Quantization.h"

namespace stickle::onnx {
namespace {

Tensor plusOptional(const Tensor &tensor, const Tensor &term) {
  return term ? tensor + term : tensor;
}

template <typename Op> Tensor biasedGelu(Node &node) {
  return map(plusOptional(node[0], node.optional(1)), apply<Op>).to(node[0].dtype());
}

Tensor quickGelu(Node &node) {
  double alpha = node.real("alpha", 1.702);
  return mapElements(node[0], [&](X x) { return x * sigmoid(alpha * x); });
}

Tensor fusedMatMul(Node &node) {
  auto factor = [&](size_t position, StringRef batchIsTransposed) {
    return node.flag(batchIsTransposed) ? node[position].moveAxis(0, -2) : node[position];
  };
  Tensor product = matmul(factor(0, "transBatchA"), factor(1, "transBatchB"),
                          {node.flag("transA"), node.flag("transB")});
  return (product * node.real("alpha", 1)).to(node[0].dtype());
}

/// The activation that FusedConv or FusedGemm names. Missing parameters are 0.
Tensor activate(Node &node, const Tensor &input, SmallVector<double> parameters) {
  parameters.resize(2);
  double a = parameters[0], b = parameters[1];
  StringRef name = node.choice("activation",
                               {"", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "Clip", "HardSigmoid"});
  return mapElements(input, [&](X x) {
    if (name.ends_with("Relu"))
      return name == "Relu" ? max(x, 0) : select(x < 0, a * x, x);
    if (name.ends_with("Sigmoid"))
      return name == "Sigmoid" ? sigmoid(x) : clamp(a * x + b, 0, 1);
    return name == "Tanh" ? tanh(x) : name == "Clip" ? clamp(x, a, b) : x;
  });
}

Tensor fusedConv(Node &node) {
  Tensor sums = plusOptional(importAs("Conv", node), node.optional(3));
  return activate(node, sums, node.reals("activation_params")).to(node[0].dtype());
}

Tensor fusedGemm(Node &node) {
  return activate(node, importAs("Gemm", node),
                  {node.real("activation_alpha", 0), node.real("activation_beta", 0)});
}

constexpr double kEpsilon = 1e-12;

Tensors skipLayerNormalization(Node &node) {
  Tensor total = plusOptional(node[0], node.optional(4)) + node[1];
  Standardized standard(total, total.axis(-1), node.real("epsilon", kEpsilon));
  return {standard.rescale(node[2], node.optional(3)).to(node[0].dtype()), standard.average,
          standard.inverseDeviation, total.to(node[0].dtype())};
}

Tensors skipSimplifiedLayerNormalization(Node &node) {
  Tensor total = plusOptional(node[0], node.optional(3)) + node[1];
  Tensor output = divideByRms(total, total.axis(-1), node.real("epsilon", kEpsilon)) * node[2];
  return {output.to(node[0].dtype()), {}, {}, total.to(node[0].dtype())};
}

Tensors embedLayerNormalization(Node &node) {
  node.ignore({"mask_index_type"});
  Tensor ids = node[0].expectRank(2, "input_ids");
  Tensor positions = node.has(8) ? node[8] : iota(ids.dim(1));
  Tensor total = gather(node[2], ids, 0) + gather(node[3], positions, 0);
  if (node.has(1))
    total = total + gather(node[4], node[1].expectShape(ids.shape(), "segment_ids"), 0);
  Tensor output =
      Standardized(total, total.axis(-1), node.real("epsilon", kEpsilon)).rescale(node[5], node[6]);
  Tensor lengths = zeros(ids.dim(0), DType::Int32);
  if (node.has(7)) {
    Tensor mask = node[7].expectShape(ids.shape(), "the mask");
    lengths = sum(map(mask, [](X x) { return (x == 1).to(DType::Int32); }), 1).flatten();
  }
  return {output.to(node[2].dtype()), lengths, total.to(node[2].dtype())};
}

/// Which keys count. A list holds each sequence's end and perhaps then each one's start; any other
/// mask has a number for each key.
Tensor keysInUse(const Tensor &scores, const Tensor &mask) {
  Size batch = scores.dim(0);
  if (mask.rank() > 1) {
    Shape shape{mask.dim(0), 1, mask.rank() == 2 ? 1 : scores.dim(2), scores.dim(3)};
    if (mask.rank() > 3)
      refuse("a mask of rank {0} is not supported", mask.rank());
    return map(mask.expectDim(-1, shape[3], "the mask").reshapeChecked(shape),
               [](X x) { return x > 0; });
  }
  Scalar hasStarts = Scalar(mask.dim(0)) == 2 * batch;
  require(hasStarts || Scalar(mask.dim(0)) == batch, "the mask has {} entries for a batch of {}",
          {mask.dim(0), batch});
  return generate({batch, 1, 1, scores.dim(3)}, [&](Scalars at) {
    Scalar start = mask.at(at[0] + mask.dim(0) - batch).size(), end = mask.at(at[0]).size();
    return at[3] < end && (!hasStarts || at[3] >= start);
  });
}

/// What Attention and MultiHeadAttention do once they have heads.
Tensor attend(Node &node, const Tensors &heads, const Tensor &mask, const Tensor &bias) {
  Tensor scores = attentionScores(heads[0], heads[1], scaleOf(node));
  double penalty = node.real("mask_filter_value", -10000);
  if (bias)
    scores = scores + broadcastOperand(bias, scores.shape()).tensor;
  if (mask)
    scores = maskScores(scores, broadcastOperand(keysInUse(scores, mask), scores.shape()).tensor,
                        penalty);
  if (node.flag("unidirectional"))
    scores = maskScores(scores, causalMask(scores, scores.dim(3) - scores.dim(2)));
  return mergeHeads(weighValues(softmax(scores, 3), heads[2])).to(heads[0].dtype());
}

void refuseIfSet(Node &node, ArrayRef<StringRef> names) {
  for (StringRef name : names)
    if (node.flag(name))
      refuse("attribute '{0}' is not supported", name);
}

/// Attention on one input, which `project` multiplies by a range of the weights' columns.
Tensors selfAttention(Node &node, const Tensor &mask, const Tensor &past, const Tensor &bias,
                      function_ref<Tensor(const Size &first, const Size &count)> project) {
  refuseIfSet(node, {"do_rotary", "past_present_share_buffer", "rotary_embedding_dim"});
  Shape sizes = toShape(node.integers("qkv_hidden_sizes", Integers()));
  if (sizes.size() != 3)
    sizes.assign(3, node[1].dim(1).floorDiv(3));
  expectPossibleShape(sizes);
  node[1].expectRank(2, "the weights").expectDim(1, sizes[0] + sizes[1] + sizes[2], "the weights");
  Tensors biases = node.has(2) ? node[2].split(0, sizes) : Tensors(3), heads;
  Size first;
  for (auto [count, own] : llvm::zip_equal(sizes, biases)) {
    Tensor sums = project(first, count);
    DType dtype = node[0].dtype().isFloat() ? node[0].dtype() : sums.dtype();
    heads.push_back(splitHeads(plusOptional(sums, own).to(dtype), node.positive("num_heads")));
    first += count;
  }
  if (past)
    for (auto [earlier, own] : llvm::zip(past.split(0, {1, 1}), llvm::drop_begin(heads)))
      own = afterPast(earlier.squeeze(0), own);
  return {attend(node, heads, mask, bias),
          node.wants(1) ? concat({heads[1].unsqueeze(0), heads[2].unsqueeze(0)}, 0) : Tensor()};
}

Tensors attention(Node &node) {
  auto project = [&](const Size &first, const Size &count) {
    return matmul(node[0], node[1].sliceAxis(1, first, count));
  };
  return selfAttention(node, node.optional(3), node.optional(4), node.optional(5), project);
}

Tensors qAttention(Node &node) {
  auto project = [&](const Size &first, const Size &count) {
    auto columns = [&](const Tensor &all) {
      if (!all || all.count() == 1)
        return perColumn(all);
      return all.expectDim(-1, node[1].dim(1), "a scale or zero point").sliceAxis(-1, first, count);
    };
    Tensor sums =
        integerMatmul(node[0], node.optional(6), columns(node[1]), columns(node.optional(7)));
    return rescale(sums, columns(node[4]) * node[3].item()).to(node[3].dtype());
  };
  return selfAttention(node, node.optional(5), node.optional(8), {}, project);
}

Tensors multiHeadAttention(Node &node) {
  if (node[0].rank() != 3 || !node.has(2) || node.has(8))
    refuse("packed inputs and shared caches are not supported");
  Size count = node.positive("num_heads");
  auto width = [&](size_t i) {
    return node[i].rank() == 3 ? node[i].dim(2) : count * node[i].dim(3);
  };
  Tensors biases = node.has(3) ? node[3].split(0, {width(0), width(1), width(2)}) : Tensors(3),
          heads;
  // Keys and values that come as heads already have their bias.
  for (auto [position, bias] : llvm::enumerate(biases)) {
    Tensor input = node[position];
    heads.push_back(
        input.rank() == 4 ? input : splitHeads(plusOptional(input, bias).to(input.dtype()), count));
  }
  heads[1] = afterPast(node.optional(6), heads[1]);
  heads[2] = afterPast(node.optional(7), heads[2]);
  return {attend(node, heads, node.optional(4), node.optional(5)), heads[1], heads[2]};
}

Tensor rotaryTable(const Tensor &table, const Tensor &positions) {
  return gather(table.expectRank(2, "a table"), positions.expectRank(2, "the positions"), 0)
      .unsqueeze(1);
}

/// The queries, keys and values of GroupQueryAttention, which may come packed in one input.
Tensors groupedHeads(Node &node) {
  Size own = node.positive("num_heads"), shared = node.positive("kv_num_heads");
  if (!node.has(1))
    return splitHeads(node[0], own + 2 * shared).split(1, {own, shared, shared});
  return {splitHeads(node[0], own), splitHeads(node[1], shared), splitHeads(node[2], shared)};
}

/// A cache of `capacity` entries: each sequence's first `kept` old ones, its new ones, then zeros.
Tensor updateCache(const Tensor &past, const Tensor &fresh, const Tensor &kept,
                   const Size &capacity) {
  Tensor both = afterPast(past, fresh);
  Size length = fresh.dim(2), old = both.dim(2) - length;
  return generate({both.dim(0), both.dim(1), capacity, both.dim(3)}, [&](Scalars at) {
    Scalar step = at[2] - kept.at(at[0]).size();
    at[2] = clamp(select(step < 0, at[2], old + step), 0, both.dim(2) - 1);
    return select(step < length, both.at(at), 0);
  });
}

Tensors groupQueryAttention(Node &node) {
  if (node.has(11) || node.integer("smooth_softmax", 0) == 1)
    refuse("attention sinks and smooth softmax are not supported");
  Tensors heads = groupedHeads(node);
  Size batch = heads[0].dim(0), length = heads[0].dim(2), old = node.has(3) ? node[3].dim(2) : 0;
  require(Scalar(length) > 0, "there are no queries");
  // A first prompt may be padded at its end, and so be longer than the sequence that it holds.
  Tensor totals = node[5].reshapeChecked(batch).to(DType::Int64) + 1;
  Tensor kept = map(totals, [&](X total) { return max(total - length, 0); });
  requireWithin(kept, 0, old, "past length");
  Tensor positions = kept.unsqueeze(1) + iota(length);

  bool interleaved = node.flag("rotary_interleaved");
  for (size_t i : llvm::seq(node.flag("do_rotary") ? 2 : 0)) {
    Tensor ids = node.has(9) ? node[9] : positions;
    heads[i] = rotate(heads[i], rotaryTable(node[7], ids), rotaryTable(node[8], ids), interleaved);
  }
  Size capacity = Size::max(old, checkedSize(node[6].item(), "the total length"));
  Tensor keys = updateCache(node.optional(3), heads[1], kept, capacity);
  Tensor values = updateCache(node.optional(4), heads[2], kept, capacity);

  Tensor scores = softCap(attentionScores(heads[0], keys, scaleOf(node)), node.real("softcap", 0));
  if (node.has(10))
    scores = scores + broadcastOperand(node[10], scores.shape()).tensor;
  int64_t window = node.integer("local_window_size", -1);
  Tensor allowed =
      map(positions.reshape({batch, 1, length, 1}), positionsAlong(scores, 3),
          [&](X own, X key) { return key <= own && (truth(window < 0) || own - key < window); });
  Tensor output = weighValues(softmax(maskScores(scores, allowed), 3), values);
  return {mergeHeads(output).to(node[0].dtype()), keys, values};
}

Tensor rotaryEmbedding(Node &node) {
  refuseIfSet(node, {"is_packed_batching"});
  if (node.real("scale", 1) != 1)
    refuse("attribute 'scale' is not supported");
  Tensor input = node[0], heads = input, positions = node[1];
  Size pairs = node[2].dim(1), count = node.integer("num_heads", 0);
  node.ignore({"rotary_embedding_dim"});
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

const OperatorTable kMicrosoftOperators = {
    {"com.microsoft.Attention", 1, attention, "no rotation, shared cache or mask of rank 4"},
    {"com.microsoft.BiasGelu", 1, biasedGelu<nn::GeluOp>},
    {"com.microsoft.EmbedLayerNormalization", 1, embedLayerNormalization},
    {"com.microsoft.FastGelu", 1, biasedGelu<nn::TanhGeluOp>},
    {"com.microsoft.FusedConv", 1, fusedConv},
    {"com.microsoft.FusedGemm", 1, fusedGemm},
    {"com.microsoft.FusedMatMul", 1, fusedMatMul},
    {"com.microsoft.Gelu", 1, biasedGelu<nn::GeluOp>},
    {"com.microsoft.GroupQueryAttention", 1, groupQueryAttention,
     "no attention sinks or quantized cache"},
    {"com.microsoft.MultiHeadAttention", 1, multiHeadAttention, "no packed inputs or shared cache"},
    {"com.microsoft.QAttention", 1, qAttention, "as Attention"},
    {"com.microsoft.QuickGelu", 1, quickGelu},
    {"com.microsoft.RotaryEmbedding", 1, rotaryEmbedding, "no packed batches or `scale`"},
    {"com.microsoft.SkipLayerNormalization", 1, skipLayerNormalization},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skipSimplifiedLayerNormalization},
};

} // namespace stickle::onnx
