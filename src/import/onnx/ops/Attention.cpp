#include "import/onnx/ops/Attention.h"

#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/values/ControlFlow.h"
#include "ir/Attention.h"
#include "ir/Expr.h"

namespace stickle::onnx {
namespace {

Scalar scaleFor(const Tensor &queries, std::optional<double> scale, DType dtype) {
  return scale ? Scalar(*scale).to(dtype) : 1 / sqrt(Scalar(queries.dim(3)).to(dtype));
}

/// Gives each of a group of query heads its own copy of the head that they share.
Tensor repeatHeads(const Tensor &shared, const Size &heads) {
  if (shared.expectRank(4, "the keys and values").dim(1) == heads)
    return shared;
  Shape shape = shared.unsqueeze(2).shape();
  shape[2] = divideExactly(heads, shared.dim(1), "{} query heads cannot share {} others");
  return shared.unsqueeze(2).broadcastTo(shape).reshape(
      join({{shared.dim(0), heads}, shared.dims(2)}));
}

Tensor asHeads(Node &node, size_t position, StringRef countName) {
  if (node[position].rank() == 3)
    return splitHeads(node[position], node.positive(countName));
  node.ignore(countName);
  return node[position].expectRank(4, "the queries, keys and values");
}

/// Scaled products of queries and keys, for the operators that nn.attention cannot say.
Tensor attentionScores(const Tensor &queries, const Tensor &keys, std::optional<double> scale) {
  Tensor own = repeatHeads(keys.expectDim(0, queries.dim(0), "the keys"), queries.dim(1));
  Tensor products = matmul(queries, own, {.rhs = true});
  return products * scaleFor(queries, scale, products.dtype());
}

/// A mask that is too short hides the last keys. In opset 23, a single column broadcasts.
Tensor paddedMask(Node &node, const Size &keys) {
  Tensor mask = node[3];
  Shape none(mask.expectRankAtLeast(1, "the mask").rank(), 0), missing = none;
  if (node.opset > 23 || mask.dim(-1) != 1)
    missing.back() = Size::max(keys - mask.dim(-1), 0);
  return mask.pad(none, missing,
                  mask.dtype().isBool() ? truth(false) : Scalar::lowest(mask.dtype()));
}

/// How many keys a query may see on one side of its own position, if there is a limit.
std::optional<int64_t> windowSize(Node &node, StringRef name) {
  int64_t size = node.opset < 25 ? -1 : node.integer(name, -1);
  if (size < -1)
    refuse("attribute '{0}' must be -1 or more, not {1}", name, size);
  return size < 0 ? std::nullopt : std::optional(std::min<int64_t>(size, kMaxElements));
}

/// Hides the keys that are padding, or too far to the `left` or `right` of a query's position.
void setSpans(Node &node, Attention &attention, std::optional<int64_t> left,
              std::optional<int64_t> right) {
  Size batch = attention.shape()[0], queries = attention.shape()[2];
  Tensor positions = iota(queries).unsqueeze(0), valid;
  if (node.has(6)) {
    // In a padded cache, the queries stand at the last of the valid keys.
    attention.ends = valid = node[6].expectShape(batch, "nonpad_kv_seqlen").unsqueeze(1);
    positions = valid + positions + Scalar(0 - queries);
  } else if (node.has(4)) {
    positions = positions + Scalar(node[4].dim(2));
  }
  if (left)
    attention.begins = positions + -*left;
  if (right) {
    Tensor reach = positions + (*right + 1);
    attention.ends = valid ? map(reach, valid, min) : reach;
  }
}

Tensor softmaxInPrecision(Node &node, const Tensor &scores) {
  bool wantsDoubles = node.dtype("softmax_precision", DType::Float32) == DType::Float64;
  return softmax(wantsDoubles ? scores.to(DType::Float64) : scores, 3).to(scores.dtype());
}

Tensors attention(Node &node) {
  if (node.has(4) != node.has(5))
    refuse("past_key and past_value must be given together");
  if (node.has(4) && node.has(6))
    refuse("nonpad_kv_seqlen cannot be given with past_key and past_value");
  std::optional<int64_t> left = windowSize(node, "left_window_size");
  std::optional<int64_t> right = windowSize(node, "right_window_size");
  Tensor queries = asHeads(node, 0, "q_num_heads");
  Tensor keys = afterPast(node.optional(4), asHeads(node, 1, "kv_num_heads"));
  Tensor values = afterPast(node.optional(5), asHeads(node, 2, "kv_num_heads"));

  uint64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage > 3)
    refuse("attribute 'qk_matmul_output_mode' must be from 0 to 3");
  Tensor shown;
  auto show = [&](uint64_t reached, const Attention &soFar) {
    if (stage == reached && node.wants(3))
      shown = (stage == 3 ? soFar.weights() : soFar.scores()).to(queries.dtype());
  };

  Attention attention(queries, keys, values, scaleOf(node));
  if (node.dtype("softmax_precision", DType::Float32) == DType::Float64)
    attention.dtype = DType::Float64;
  show(0, attention);
  attention.softcap = node.real("softcap", 0);
  show(1, attention);
  if (node.has(3))
    attention.add(paddedMask(node, keys.dim(2)));
  setSpans(node, attention, left, node.flag("is_causal") ? 0 : right);
  show(2, attention);
  if (node.has(3) || node.has(6) || left)
    attention.zeroed = nn::Zeroed::HiddenRows;
  show(3, attention);
  Tensor output = attention.output().to(queries.dtype());
  return {node[0].rank() == 3 ? output.mergeAxes(2, 2) : output.moveAxis(2, 1), keys, values,
          shown};
}

Tensor flexAttention(Node &node) {
  Tensor scores = attentionScores(node[0].expectRank(4, "Q"), node[1], scaleOf(node));
  DType precision = node.dtype("softmax_precision", scores.dtype());
  auto modify = [&](StringRef name, const Tensor &tensor) {
    if (!node.hasAttribute(name))
      return tensor;
    Tensors results =
        expectTensors(node.call(node.graph(name), {tensor.to(precision)}), "its outputs");
    if (results.size() != 1)
      refuse("'{0}' must have one output", name);
    return results[0].expectShape(tensor.shape(), name).to(scores.dtype());
  };
  Tensor weights = modify("prob_mod", softmaxInPrecision(node, modify("score_mod", scores)));
  Tensor values = repeatHeads(node[2].expectDim(0, weights.dim(0), "the values"), weights.dim(1));
  return matmul(weights, values).to(node[2].dtype());
}

Tensor rotaryEmbedding(Node &node) {
  Tensor heads = asHeads(node, 0, "num_heads");
  int64_t rotated = node.integer("rotary_embedding_dim", 0);
  Size pairs = (rotated == 0 ? heads.dim(3) : rotated).floorDiv(2);
  auto table = [&](size_t position) {
    Tensor rows = node.has(3) ? gather(node[position], node[3], 0) : node[position];
    return rows.expectRank(3, "each table").expectDim(2, pairs, "each table").unsqueeze(1);
  };
  Tensor output = rotate(heads, table(1), table(2), node.flag("interleaved"));
  return node[0].rank() == 3 ? mergeHeads(output) : output;
}

Tensors linearAttention(Node &node) {
  node.ignore({"chunk_size"});
  StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  Size batch = node[0].expectRank(3, "the query").dim(0), length = node[0].dim(1);
  int64_t queryHeads = node.positive("q_num_heads"), keyHeads = node.positive("kv_num_heads");
  // Either groups of queries share a state, or groups of states share a query and a key.
  bool sharesKeys = node.opset >= 29 && node.integer("v_num_heads", 0) != 0;
  int64_t heads = sharesKeys ? node.positive("v_num_heads") : keyHeads;
  if (sharesKeys && (queryHeads != keyHeads || heads % keyHeads != 0))
    refuse("q_num_heads and kv_num_heads must be equal, and divide v_num_heads");
  if (rule.contains("gated") != node.has(4) || rule.contains("delta") != node.has(5))
    refuse("the rule '{0}' takes {1} decay and {2} beta", rule, rule.contains("gated") ? "a" : "no",
           rule.contains("delta") ? "a" : "no");
  auto unpack = [&](size_t position, const Size &count) {
    Tensor packed = node[position].expectShape({batch, length, node[position].dim(-1)}, "an input");
    return splitHeads(packed.promoted(), count);
  };
  Tensor queries = repeatHeads(unpack(0, queryHeads), sharesKeys ? heads : queryHeads);
  Tensor keys = repeatHeads(unpack(1, keyHeads), heads), values = unpack(2, heads);
  Tensor decays =
      node.has(4) ? map(broadcastOperand(unpack(4, heads), keys.shape()).tensor, exp) : Tensor();
  Tensor rates =
      node.has(5) ? broadcastOperand(unpack(5, node[5].dim(-1)), values.shape()).tensor : Tensor();
  Shape shape{batch, heads, keys.dim(3), values.dim(3)};
  Tensor initial =
      node.has(3) ? node[3].expectShape(shape, "the past state") : zeros(shape, node[0].dtype());
  std::optional<double> scale = scaleOf(node);
  bool wantsStates = node.opset >= 29 && node.wants(2);

  Tensors results = repeat(length, {initial.promoted()}, [&](const Size &t, const Tensors &before) {
    auto row = [&](const Tensor &all) { return all.sliceAxis(2, t, 1); };
    auto column = [&](const Tensor &all) { return row(all).squeeze(2).unsqueeze(3); };
    Tensor state = decays ? before[0] * column(decays) : before[0], value = row(values);
    if (rates)
      value = row(rates) * (value - matmul(row(keys), state));
    state = state + column(keys) * value;
    Step step{{state}, {attentionScores(row(queries), state.moveAxis(2, 3), scale)}};
    if (wantsStates)
      step.pieces.push_back(state.to(initial.dtype()));
    return step;
  });
  Tensors outputs{results[1].moveAxis(0, 1).mergeAxes(2, 3).to(node[0].dtype()),
                  results[0].to(initial.dtype())};
  if (wantsStates)
    outputs.push_back(results[2].moveAxis(0, 1));
  return outputs;
}

} // namespace

Tensor splitHeads(const Tensor &packed, const Size &heads) {
  Size size = divideExactly(packed.expectRank(3, "an input").dim(2), heads,
                            "{} features do not divide into {} heads");
  return packed.splitAxis(2, {heads, size}).moveAxis(2, 1);
}

Tensor mergeHeads(const Tensor &heads) { return heads.moveAxis(1, 2).mergeAxes(2, 2); }

Tensor afterPast(const Tensor &past, const Tensor &fresh) {
  return past ? concat({past, fresh}, 2) : fresh;
}

Attention::Attention(const Tensor &queries, const Tensor &keys, const Tensor &values,
                     std::optional<double> scale)
    : dtype(queries.expectFloats("the queries").dtype().promoted()), queries(queries),
      scale(scale) {
  Size batch = queries.expectRank(4, "the queries").dim(0);
  Size shared = keys.expectFloats("the keys").expectRank(4, "the keys").dim(1);
  Size features = values.expectFloats("the values").expectRank(4, "the values").dim(3);
  if (shared != queries.dim(1))
    divideExactly(queries.dim(1), shared, "{} query heads cannot share {} others");
  this->keys = keys.expectShape({batch, shared, keys.dim(2), queries.dim(3)}, "the keys");
  this->values = values.expectShape({batch, shared, keys.dim(2), features}, "the values");
  if (keys.dtype() == DType::Float64 || values.dtype() == DType::Float64)
    dtype = DType::Float64;
}

void Attention::add(const Tensor &bias) {
  Tensor term = broadcastOperand(bias, shape()).tensor;
  term = term.reshape(join({Shape(4 - term.rank(), 1), term.shape()}));
  biases.push_back(term.dtype().isInteger() ? term.to(dtype) : term);
}

void Attention::addToEachKey(const Tensor &bias, StringRef name) {
  // Each layer's cache has a length of its own. If all go by the length of the bias that they
  // share, whatever is found out about that bias serves them all.
  if (bias.rank() > 0 && !bias.dim(-1).constant() && !keys.dim(2).constant()) {
    Size columns = bias.dim(-1);
    require(Scalar(columns) == keys.dim(2), name.str() + " covers {} keys, not {}",
            {columns, keys.dim(2)});
    keys = keys.sliceAxis(2, 0, columns);
    values = values.sliceAxis(2, 0, columns);
  }
  add(bias);
}

Tensor Attention::build(const Shape &result, function_ref<Value(nn::AttentionOp)> pick) const {
  if (nn::product(shape()) == 0 || nn::product(result) == 0)
    return zeros(result, dtype);
  Value factor = scaleFor(queries, scale, dtype).value();
  auto score = [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
    nn::Expr x = nn::Expr(inner, elements[0]) * nn::Expr(inner, factor);
    if (softcap > 0)
      x = (x / softcap).apply<math::TanhOp>() * softcap;
    for (Value element : elements.drop_front()) {
      nn::Expr term(inner, element);
      x = x + (term.isFloat() ? term.to(x.type()) : select(term, x.like(0), -HUGE_VAL));
    }
    return x;
  };
  nn::AttentionOperands operands{.queries = queries.value(),
                                 .keys = keys.value(),
                                 .values = values.value(),
                                 .terms = llvm::map_to_vector(biases, std::mem_fn(&Tensor::value)),
                                 .begins = begins.value(),
                                 .ends = ends.value(),
                                 .sinks = sinks.value(),
                                 .zeroed = zeroed};
  return {pick(nn::buildAttention(builder(), operands, dtype.type(), score)), dtype, result};
}

Tensor Attention::output() const {
  return build({queries.dim(0), queries.dim(2), queries.dim(1), values.dim(3)},
               [](nn::AttentionOp op) { return op.getResult(); });
}

Tensor Attention::scores(double outside) const {
  return build(shape(),
               [&](nn::AttentionOp op) { return nn::spellOutScores(builder(), op, outside); });
}

Tensor Attention::weights() const {
  return build(shape(), [](nn::AttentionOp op) { return nn::spellOutWeights(builder(), op); });
}

Tensor rotate(const Tensor &heads, const Tensor &cosines, const Tensor &sines, bool interleaved) {
  Size pairs = cosines.dim(-1), rest = checkedSize(heads.dim(3) - 2 * pairs, "the unrotated size");
  int64_t member = interleaved ? 4 : 3;
  Tensor paired = heads.sliceAxis(3, 0, 2 * pairs)
                      .splitAxis(3, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  Tensor x = paired.sliceAxis(member, 0, 1), y = paired.sliceAxis(member, 1, 1);
  Tensor c = broadcastOperand(cosines.unsqueeze(member), x.shape()).tensor;
  Tensor s = broadcastOperand(sines.unsqueeze(member), x.shape()).tensor;
  Tensor turned = concat({x * c - y * s, x * s + y * c}, member).mergeAxes(3, 2);
  return concat({turned.to(heads.dtype()), heads.sliceAxis(3, 2 * pairs, rest)}, 3);
}

std::optional<double> scaleOf(Node &node) {
  double scale = node.real("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

const OperatorTable kAttentionOperators = {
    {"Attention", 23, attention},
    {"LinearAttention", 27, linearAttention},
    {"RotaryEmbedding", 23, rotaryEmbedding},
    {"ai.onnx.preview.FlexAttention", 1, flexAttention},
};

} // namespace stickle::onnx
