// ONNX Runtime's Attention and MultiHeadAttention, with their many forms of mask, input and cache.
#include "import/onnx/ops/Attention.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/Microsoft.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/ops/Quantization.h"

#include <cfloat>

namespace stickle::onnx {
namespace {

/// A list holds each sequence's end. One of twice that length goes on with their starts, and one of
/// 3 × batch + 2 with offsets that only a GPU's kernels read.
Tensor keysInRange(const Shape &scores, const Tensor &list) {
  Size batch = scores[0];
  Scalar length = list.dim(0), hasStarts = length == 2 * batch;
  require(hasStarts || length == batch || length == 3 * batch + 2,
          "the mask has {} entries for a batch of {}", {list.dim(0), batch});
  return generate({batch, 1, 1, scores[3]}, [&](Scalars at) {
    Scalar start = list.at(at[0] + list.dim(0) - batch).size(), end = list.at(at[0]).size();
    return at[3] < end && (!hasStarts || at[3] >= start);
  });
}

/// Which keys count for each query, in a shape that broadcasts to that of the scores.
Tensor keysInUse(const Shape &scores, Tensor mask) {
  Size queries = scores[2], keys = scores[3];
  Scalar isPlaceholder = truth(false);
  switch (mask.expectIntegers("the mask").rank()) {
  case 1:
    return keysInRange(scores, mask);
  case 2:
    // A single column stands for no mask.
    isPlaceholder = Scalar(mask.dim(1)) == 1;
    require(isPlaceholder || Scalar(mask.dim(1)) == keys, "the mask covers {} keys, not {}",
            {mask.dim(1), keys});
    mask = mask.unsqueeze(1).unsqueeze(1);
    break;
  case 3:
    mask = mask.expectShape({mask.dim(0), queries, keys}, "the mask").unsqueeze(1);
    break;
  case 4:
    // Megatron's mask is a square for the longest sequence, with a row for each position.
    mask = mask.expectShape({mask.dim(0), 1, mask.dim(3), mask.dim(3)}, "the mask");
    require(Scalar(queries) <= keys && Scalar(keys) <= mask.dim(3),
            "a mask for {} positions does not cover {} queries and {} keys",
            {mask.dim(3), queries, keys});
    mask = mask.slice({0, 0, keys - queries, 0}, {mask.dim(0), 1, queries, keys});
    break;
  default:
    refuse("the mask has rank {0}, but needs a rank from 1 to 4", mask.rank());
  }
  return broadcastOperand(map(mask, [&](X x) { return isPlaceholder || x > 0; }), scores).tensor;
}

/// Applies the masks. `past` keys come before the first query's own.
void hideKeys(Node &node, Attention &attention, const Tensor &mask, const Size &past) {
  Shape scores = attention.shape();
  auto number = [&](double value) { return Scalar(value).to(attention.dtype); };
  Scalar filter = number(node.real("mask_filter_value", -10000));
  Tensor terms;
  if (mask)
    terms = map(keysInUse(scores, mask), [&](X counts) { return select(counts, 0, filter); });
  if (node.flag("unidirectional")) {
    // The last query sees all keys, even where there are more new keys than queries.
    Tensor visible = generate({scores[2], scores[3]}, [&](Scalars at) {
      return at[1] <= select(at[0] == scores[2] - 1, scores[3], at[0] + past);
    });
    // A finite penalty keeps NaN out of the rows whose earlier keys are all masked.
    terms = map(visible, terms ? terms : Tensor::scalar(number(0)),
                [&](X isVisible, X term) { return select(isVisible, term, number(-FLT_MAX)); });
  }
  if (terms)
    attention.add(terms);
}

/// The keys or the values of earlier calls.
struct Cache {
  /// A cache that is a buffer of fixed size holds `length` entries. Either may be null.
  Cache(const Tensor &past, const Tensor &length, const Tensor &fresh) {
    if (!past) {
      present = entries = fresh;
      return;
    }
    Size capacity = past.expectRank(4, "the past").dim(2);
    Tensor old = past.expectShape({fresh.dim(0), fresh.dim(1), capacity, fresh.dim(3)}, "the past");
    earlier = length ? checkedSize(length.item(), "the past length") : capacity;
    if (!length) {
      present = entries = afterPast(old, fresh);
      return;
    }
    require(Scalar(earlier + fresh.dim(2)) <= capacity,
            "{} past and {} new entries do not fit in a buffer of {}",
            {earlier, fresh.dim(2), capacity});
    present = old.with(2, earlier, fresh.to(old.dtype()));
    entries = present.sliceAxis(2, 0, earlier + fresh.dim(2));
  }

  /// In a beam search, `sources` says which beam of its batch holds each earlier entry of a beam.
  void followBeams(const Tensor &sources) {
    Size beams = sources.expectRank(3, "cache_indirection").dim(1);
    Tensor rows = sources.flattenAt(2)
                      .expectShape({entries.dim(0), present.dim(2)}, "cache_indirection's rows")
                      .sliceAxis(1, 0, entries.dim(2));
    requireWithin(rows.sliceAxis(1, 0, earlier), 0, beams - 1, "beam");
    entries = generate(entries.shape(), [&](Scalars at) {
      Scalar source = at[0] - at[0].size().mod(beams) + rows.at({at[0], at[2]}).size();
      at[0] = select(at[2] < earlier, toPosition(source, entries.dim(0)), at[0]);
      return entries.at(at);
    });
  }

  Size earlier;
  /// What the queries attend to, and what the next call gets.
  Tensor entries, present;
};

/// The output and, if the node's fourth output asks for them, the scores that the softmax took.
Tensors attend(Node &node, const Tensor &queries, const Cache &keys, const Cache &values,
               const Tensor &mask, const Tensor &bias) {
  Attention attention(queries, keys.entries, values.entries, scaleOf(node));
  if (bias)
    attention.addToEachKey(bias, "attention_bias");
  hideKeys(node, attention, mask, keys.earlier);
  return {attention.output().mergeAxes(2, 2).to(queries.dtype()),
          node.wants(3) ? attention.scores().to(queries.dtype()) : Tensor()};
}

/// GPT-NeoX's rotation of the first `size` elements of each head, from position `first` on.
Tensor rotateAsNeox(const Tensor &heads, const Size &first, const Size &size) {
  Size pairs = divideExactly(checkedSize(size, "the rotated size"), 2, "cannot pair {} elements");
  Tensor frequencies = generate(pairs, [&](Scalars i) {
    return exp(i[0].to(DType::Float64) / pairs * -std::log(10000.0)).to(DType::Float32);
  });
  Tensor angles = (iota(heads.dim(2)) + first).to(DType::Float32).unsqueeze(1) * frequencies;
  angles = angles.unsqueeze(0).unsqueeze(0);
  return rotate(heads, map(angles, cos), map(angles, sin), /*interleaved=*/false);
}

/// The optional inputs of Attention, which QAttention has in other places.
struct Extras {
  Tensor mask, past, bias, pastLength;
};

/// Attention on one input, which `project` multiplies by a range of the weights' columns.
Tensors selfAttention(Node &node, Extras extras,
                      function_ref<Tensor(const Size &first, const Size &count)> project) {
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

  if (!node.flag("past_present_share_buffer"))
    extras.pastLength = {};
  else if (extras.past && !extras.pastLength)
    refuse("a shared buffer needs the input past_sequence_length");
  auto cache = [&](int64_t which) {
    Tensor past = extras.past;
    if (past)
      past = past.expectRank(5, "the past").split(0, {1, 1})[which].squeeze(0);
    return Cache(past, extras.pastLength, heads[1 + which]);
  };
  Cache values = cache(1);
  int64_t rotated = node.integer("rotary_embedding_dim", 0);
  for (size_t i : llvm::seq(node.flag("do_rotary") ? 2 : 0))
    heads[i] = rotateAsNeox(heads[i], values.earlier, rotated == 0 ? heads[i].dim(3) : rotated);
  Cache keys = cache(0);
  return {attend(node, heads[0], keys, values, extras.mask, extras.bias)[0],
          node.wants(1) ? concat({keys.present.unsqueeze(0), values.present.unsqueeze(0)}, 0)
                        : Tensor()};
}

Tensors attention(Node &node) {
  auto project = [&](const Size &first, const Size &count) {
    return matmul(node[0], node[1].sliceAxis(1, first, count));
  };
  return selfAttention(
      node, {node.optional(3), node.optional(4), node.optional(5), node.optional(6)}, project);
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
  return selfAttention(node, {.mask = node.optional(5), .past = node.optional(8)}, project);
}

/// MultiHeadAttention's queries, keys and values. An input of rank 5 holds those after it too, as
/// [batch, sequence, heads, 3 or 2, size].
Tensors unpackInputs(Node &node, const Size &heads) {
  Tensors inputs;
  while (inputs.size() < 3) {
    Tensor input = node[inputs.size()];
    if (input.rank() != 5) {
      inputs.push_back(input);
      continue;
    }
    Shape parts(3 - inputs.size(), 1);
    if (node.has(inputs.size() + 1) || node.has(2))
      refuse("a packed input must be the last of the queries, keys and values");
    input =
        input.expectDim(2, heads, "a packed input").expectDim(3, parts.size(), "a packed input");
    for (const Tensor &part : input.split(3, parts))
      inputs.push_back(part.mergeAxes(2, 3));
  }
  return inputs;
}

Tensors multiHeadAttention(Node &node) {
  Size count = node.positive("num_heads");
  Tensors heads = unpackInputs(node, count);
  heads[0].expectRank(3, "the queries");
  Shape widths = llvm::map_to_vector<4>(heads, [&](const Tensor &input) {
    return input.rank() == 4 ? count * input.dim(3) : input.dim(-1);
  });
  Tensors biases = node.has(3) ? node[3].expectRank(1, "the bias").split(0, widths) : Tensors(3);
  // Keys and values that come as heads already have their bias.
  for (auto [input, bias] : llvm::zip_equal(heads, biases))
    input = input.rank() == 4 ? input.expectDim(1, count, "the keys and values")
                              : splitHeads(plusOptional(input, bias).to(input.dtype()), count);

  Cache keys(node.optional(6), node.optional(8), heads[1]);
  Cache values(node.optional(7), node.optional(8), heads[2]);
  if (node.has(6) && node.has(9)) {
    keys.followBeams(node[9]);
    values.followBeams(node[9]);
  }
  Tensors results = attend(node, heads[0], keys, values, node.optional(4), node.optional(5));
  return {results[0], keys.present, values.present, results[1]};
}

} // namespace

const OperatorTable kMicrosoftAttentionOperators = {
    {"com.microsoft.Attention", 1, attention},
    {"com.microsoft.MultiHeadAttention", 1, multiHeadAttention},
    {"com.microsoft.QAttention", 1, qAttention},
};

} // namespace stickle::onnx
