// Pack and Unpack. A group of codes is the digits of one number, and those numbers are laid end to
// end in a stream of bits, from the lowest up.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"

#include <numeric>

namespace stickle::onnx {
namespace {

struct Grouping {
  explicit Grouping(Node &node) {
    bool hasBits = node.hasAttribute("bits");
    if (hasBits == node.hasAttribute("radix") || hasBits == node.hasAttribute("group_size"))
      refuse("give either the attribute 'bits', or both 'radix' and 'group_size'");
    if (hasBits && node.positive("bits") > 8)
      refuse("attribute 'bits' must be from 1 to 8, not {0}", node.integer("bits"));
    radix = hasBits ? 1 << node.integer("bits") : node.integer("radix");
    if (radix < 2 || radix > 256)
      refuse("attribute 'radix' must be from 2 to 256, not {0}", radix);
    size = node.positive("group_size", 1);
    int64_t power = 1;
    for (int64_t digit = 0; digit < size; ++digit) {
      placeValues.push_back(power);
      if (llvm::MulOverflow(power, radix, power))
        refuse("{0} digits of radix {1} do not fit in an int64", size, radix);
    }
    bits = llvm::Log2_64_Ceil(power);
  }

  Size wordsFor(const Size &codes, DType word) const {
    return (codes.ceilDiv(size) * bits).ceilDiv(word.bits());
  }
  /// What each digit is worth, along one axis of a tensor.
  Tensor placeValuesAlong(int64_t axis, int64_t rank) const {
    return Tensor::of(placeValues, DType::UInt64).alignAt(axis, rank);
  }

  int64_t radix, size, bits;
  Scalars placeValues;
};

/// Cuts a stream of fields that are `from` bits wide into `count` fields that are `to` bits wide.
Tensor recut(const Tensor &fields, int64_t axis, int64_t from, int64_t to, const Size &count) {
  int64_t mostOverlapping = llvm::divideCeil(from - std::gcd(from, to) + to, from);
  Shape shape = fields.shape();
  Size available = std::exchange(shape[axis], count);
  return generate(shape, [&](Scalars at) {
    Scalar first = at[axis] * to / from, skipped = at[axis] * to % from, joined = 0;
    for (int64_t part : llvm::seq(mostOverlapping)) {
      at[axis] = min(first + part, available - 1);
      Scalar field = fields.at(at).to(DType::UInt64), shift = part * from - skipped;
      Scalar moved = part == 0 ? field >> skipped : field << min(shift, to);
      joined = joined | select(first + part < available, moved, 0);
    }
    return joined & llvm::maxUIntN(to);
  });
}

DType expectWords(DType dtype) {
  if (dtype != DType::UInt8 && dtype != DType::UInt32)
    refuse("packed words must be uint8 or uint32, not {0}", dtype.name());
  return dtype;
}

Tensor pack(Node &node) {
  Grouping group(node);
  Tensor codes = node[0];
  int64_t axis = codes.axis(node.integer("axis", -1));
  DType word = expectWords(node.dtype("output_type", DType::UInt8));
  requireWithin(codes, 0, group.radix - 1, "code");

  const Size &count = codes.dim(axis);
  Size groups = count.ceilDiv(group.size);
  Shape none(codes.rank(), 0), missing = none;
  missing[axis] = groups * group.size - count;
  Tensor digits = codes.pad(none, missing, 0).splitAxis(axis, {groups, group.size});
  Tensor terms = digits.to(DType::UInt64) * group.placeValuesAlong(axis + 1, digits.rank());
  Tensor numbers = sum(terms, axis + 1).squeeze(axis + 1);
  return recut(numbers, axis, group.bits, word.bits(), group.wordsFor(count, word)).to(word);
}

Tensor unpack(Node &node) {
  Grouping group(node);
  int64_t axis = node[0].axis(node.integer("axis", -1));
  DType word = expectWords(node[0].dtype());
  Size count = checkedSize(node[1].item(), "the count"), words = node[0].dim(axis);
  // The first test rules out a count so large that the second overflows.
  require(Scalar(count) <= words * word.bits() && Scalar(words) == group.wordsFor(count, word),
          "{} words do not hold exactly {} codes", {words, count});

  Tensor numbers = recut(node[0], axis, word.bits(), group.bits, count.ceilDiv(group.size));
  Tensor digits =
      map(numbers.unsqueeze(axis + 1), group.placeValuesAlong(axis + 1, numbers.rank() + 1),
          [&](X number, X place) { return (number / place % group.radix).to(DType::UInt8); });
  return digits.mergeAxes(axis, 2).sliceAxis(axis, 0, count);
}

} // namespace

const OperatorTable kPackingOperators = {
    {"Pack", 29, pack},
    {"Unpack", 29, unpack},
};

} // namespace stickle::onnx
