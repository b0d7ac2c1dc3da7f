#include "import/onnx/ops/KeyValueCache.h"

#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Quantization.h"

namespace stickle::onnx::gqa {
namespace {

/// How the cache stores its keys (0) or values (1): as they are, or as steps of a scale.
struct Encoding {
  Encoding(Node &node, size_t which, const Tensor &heads) : real(heads.dtype()) {
    StringRef kind = node.choice(which == 0 ? "k_quant_type" : "v_quant_type",
                                 {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    hasNibbles = node.integer("kv_cache_bit_width", 8) == 4;
    if (kind == "NONE")
      return;
    scale = node[kKeyScale + which].reshapeChecked(
        kind == "PER_TENSOR" ? Shape() : Shape{heads.dim(1), 1, heads.dim(3)});
    stored = node.has(kPastKeys + which) ? node[kPastKeys + which].dtype() : DType::Int8;
  }

  Tensor encode(const Tensor &heads) const {
    if (!scale)
      return heads;
    Tensor steps = map(heads, scale, [](X x, X step) { return select(step == 0, 0, x / step); });
    if (!hasNibbles)
      return store(steps, {}, stored);
    // Two steps share a byte, the first in its low half, and each is stored plus 8.
    Size bytes = divideExactly(heads.dim(3), 2, "cannot pair {} elements");
    Tensors halves = (store(steps, {}, DType::Int4).to(DType::Int8) + 8)
                         .to(DType::UInt8)
                         .splitAxis(3, {bytes, 2})
                         .split(4, {1, 1});
    return map(halves[0], halves[1], [](X low, X high) { return low | high << 4; }).squeeze(4);
  }

  Tensor decode(const Tensor &cache) const {
    if (!scale)
      return cache;
    if (!hasNibbles)
      return (cache.to(DType::Float32) * scale).to(real);
    Tensor steps = generate(join({cache.shape(), {2}}), [&](Scalars at) {
      Scalar shift = 4 * at.pop_back_val();
      return ((cache.at(at).to(DType::Int32) >> shift & 15) - 8).to(DType::Float32);
    });
    return (steps.mergeAxes(3, 2) * scale).to(real);
  }

  DType real, stored;
  Tensor scale;
  bool hasNibbles;
};

/// The `count` entries of each sequence that follow its `first`, or zeros where `cache` has none.
Tensor dropFirst(const Tensor &cache, const Tensor &first, const Size &count) {
  return generate({cache.dim(0), cache.dim(1), count, cache.dim(3)}, [&](Scalars at) {
    Scalar entry = at[2] + first.at({at[0], 0, 0, 0}).size();
    at[2] = clamp(entry, 0, cache.dim(2) - 1);
    return select(entry < cache.dim(2), cache.at(at), 0);
  });
}

} // namespace

Progress::Progress(Node &node, const Size &batch)
    : longest(checkedSize(node[kTotalLength].item(), "the total length")) {
  auto perSequence = [&](Input input) {
    return node[input].reshapeChecked({batch, 1, 1, 1}).to(DType::Int64);
  };
  total = perSequence(kLastPositions) + 1;
  if (node.has(kQueryLengths))
    added = perSequence(kQueryLengths);
}

Tensor Progress::start(const Size &count) const {
  return added ? total - added : map(total, [&](X all) { return max(all - count, 0); });
}

Tensor Progress::positions(const Size &count) const {
  return map(start(count) + iota(count).unsqueeze(1), total,
             [](X position, X all) { return min(position, all - 1); });
}

Caches::Caches(Node &node, const Tensors &heads, const Progress &progress, int64_t window) {
  Size old = node.has(kPastKeys) ? node[kPastKeys].expectRank(4, "the past").dim(2) : 0;
  Size fresh = heads[1].dim(2), capacity = Size::max(old, progress.longest);
  Tensor kept = progress.start(fresh), leaving;
  bool slides = node.flag("sliding_window_cache");
  if (slides) {
    require(Scalar(window) > 0 && Scalar(window) <= old,
            "a sliding cache of {} entries cannot hold a window of {}", {old, window});
    // A full cache drops at once all the entries that are outside the window.
    auto droppedBy = [&](X tokens) {
      return Scalar(Size::max(tokens.size() - old, 0).roundUp(old - window + 1));
    };
    dropped = map(kept, droppedBy);
    leaving = map(progress.total, droppedBy) - dropped;
    kept = kept - dropped;
    capacity = old + fresh;
  }
  requireWithin(kept, 0, old, "past length");
  requireWithin(progress.total, 1, slides || node.has(kBias) ? progress.longest : capacity,
                "sequence length");
  Tensor end = progress.added ? kept + progress.added : kept + fresh;

  for (size_t which : {0, 1}) {
    Encoding encoding(node, which, heads[1 + which]);
    Tensor past = node.optional(kPastKeys + which), own = encoding.encode(heads[1 + which]);
    Shape shape{own.dim(0), own.dim(1), old, own.dim(3)};
    past = past ? past.expectShape(shape, "the past") : empty(shape, own.dtype());
    Tensor updated = writeEntries(past, own, 2, capacity, kept, end);
    entries.push_back(encoding.decode(updated));
    present.push_back(slides ? dropFirst(updated, leaving, old) : updated);
  }
}

} // namespace stickle::onnx::gqa
