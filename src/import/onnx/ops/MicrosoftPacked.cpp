// ONNX Runtime's operators on a batch without its padding: one row for each real token. A table of
// [batch, sequence] offsets gives the place of each row in the padded batch, then the other places.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/Microsoft.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

Tensor placesOfTokens(const Tensor &offsets, const Size &tokens) {
  Size room = offsets.expectRank(2, "token_offset").count();
  require(Scalar(tokens) <= room, "{} tokens do not fit in {} places", {tokens, room});
  Tensor places = offsets.flatten().sliceAxis(0, 0, tokens);
  requireWithin(places, 0, room - 1, "token offset");
  return places;
}

Tensor pack(const Tensor &padded, const Tensor &offsets, const Size &tokens) {
  return gather(padded.mergeAxes(0, 2), placesOfTokens(offsets, tokens), 0);
}

/// The padding is zeros.
Tensor unpack(const Tensor &packed, const Tensor &offsets) {
  Tensor places = placesOfTokens(offsets, packed.expectRankAtLeast(2, "the input").dim(0));
  Tensor rows = packed.flattenAt(1);
  Tensor padded =
      update(zeros({offsets.count(), rows.dim(1)}, rows.dtype()), [&](const Buffer &out) {
        forEachIndex(rows.shape(), [&](Scalars at) {
          out.set({toPosition(places.at(at[0]), offsets.count()), at[1]}, rows.at(at));
        });
      });
  return padded.reshape(join({offsets.shape(), packed.dims(1)}));
}

Tensors removePadding(Node &node) {
  Tensor input = node[0].expectRank(3, "the input");
  Size batch = input.dim(0), length = input.dim(1), room = batch * length;
  Tensor counts = node[1].expectShape(batch, "the token counts").to(DType::Int32);
  requireWithin(counts, 0, length, "token count");
  Tensor starts = update(zeros(batch + 1, DType::Int32), [&](const Buffer &out) {
    forEach(batch, [&](X b) { out.set(b + 1, out.at(b) + counts.at(b)); });
  });
  Size tokens = countFrom(starts.at(Scalar(batch)));
  Tensor offsets = update(zeros(room, DType::Int32), [&](const Buffer &out) {
    forEachIndex({batch, length}, [&](Scalars at) {
      Scalar place = at[0] * length + at[1], start = starts.at(at[0]).size();
      Scalar end = starts.at(at[0] + 1).size();
      Scalar row = select(start + at[1] < end, start + at[1], tokens + place - end);
      out.set(toPosition(row, room), place.to(DType::Int32));
    });
  });
  offsets = offsets.reshape({batch, length});
  return {pack(input, offsets, tokens), offsets, starts,
          reduce(counts, 0, Scalar(0).to(DType::Int32), max)};
}

/// Runs attention on the padded batch. The node's inputs from `position` on are the offsets, where
/// each sequence starts, and a bias.
Tensor attendPadded(Node &node, StringRef name, Tensors inputs, size_t position) {
  Tensor offsets = node[position];
  Tensor starts = node[position + 1].expectShape(offsets.dim(0) + 1, "the cumulative lengths");
  Tensor bias = generate({offsets.dim(0), 1, 1, offsets.dim(1)}, [&](Scalars at) {
    Scalar length = starts.at(at[0] + 1) - starts.at(at[0]);
    return select(at[3] < length.size(), 0, Scalar::lowest(DType::Float32));
  });
  // Both operators take the bias as their sixth input.
  inputs.resize(5);
  inputs.push_back(plusOptional(bias, node.optional(position + 2)));
  Tensor padded = importAs(name, node, inputs)[0];
  return pack(padded, offsets, node[0].dim(0));
}

Tensor packedAttention(Node &node) {
  return attendPadded(node, "com.microsoft.Attention", {unpack(node[0], node[3]), node[1], node[2]},
                      3);
}

Tensor packedMultiHeadAttention(Node &node) {
  Tensors inputs = node.firstInputs(4);
  for (Tensor &input : llvm::drop_end(inputs))
    if (input)
      input = unpack(input.expectDim(0, node[0].dim(0), "the keys and values"), node[4]);
  return attendPadded(node, "com.microsoft.MultiHeadAttention", inputs, 4);
}

} // namespace

const OperatorTable kMicrosoftPackedOperators = {
    {"com.microsoft.PackedAttention", 1, packedAttention, "the padding is computed too"},
    {"com.microsoft.PackedMultiHeadAttention", 1, packedMultiHeadAttention,
     "the padding is computed too"},
    {"com.microsoft.RemovePadding", 1, removePadding},
    {"com.microsoft.RestorePadding", 1, [](Node &node) { return unpack(node[0], node[1]); }},
};

} // namespace stickle::onnx
