// Threads never write the same element. They share the axes before the one that is scattered along.
// Without such axes, each thread goes through all the updates, and takes those that it owns: some
// of the data's rows if whole rows move, and otherwise some of its columns.
#include "import/onnx/ops/Updates.h"

#include "import/onnx/Operators.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

/// Looking at others' updates must stay a small part of an owner's work.
constexpr int64_t kMaxOwners = 8, kColumnsPerOwner = 32;

using Visit = function_ref<void(const Scalars &at, X position)>;

/// `at` is the start of a row of the updates, and `owner` is one of `owners`.
void visitRow(const Updates &updates, Scalars at, X owner, const Size &owners, Visit visit) {
  Size width = updates.values.dim(-1);
  if (updates.movesRows) {
    Scalar position = Scalar::dimension(updates.positionOf(at).size());
    return when(position % Scalar::dimension(owners) == owner, [&] {
      forEachInLanes(width, [&](X column) {
        at.back() = column;
        visit(at, position);
      });
    });
  }
  Size blockWidth = width.ceilDiv(owners);
  forEach(owners, [&](X block) {
    when(block == owner, [&] {
      forEach(min(width - block * blockWidth, blockWidth).size(), [&](X offset) {
        at.back() = block * blockWidth + offset;
        visit(at, updates.positionOf(at));
      });
    });
  });
}

void visitAll(const Updates &updates, Visit visit) {
  const Tensor &values = updates.values;
  Shape leading = values.dims(0, updates.axis);
  bool hasRows = updates.axis + 1 < values.rank();
  Size owners = 1;
  if (hasRows && nn::product(leading) == 1)
    owners = Size::max(Size::min(values.dim(-1).floorDiv(kColumnsPerOwner), kMaxOwners), 1);
  forEachOnThreads(join({leading, {owners}}), [&](Scalars item) {
    Scalar owner = item.pop_back_val();
    forEachIndex(values.dims(updates.axis, values.rank() - hasRows), [&](const Scalars &rest) {
      Scalars at = join<Scalars>({item, rest});
      if (hasRows)
        visitRow(updates, join<Scalars>({at, {0}}), owner, owners, visit);
      else
        visit(at, updates.positionOf(at));
    });
  });
}

} // namespace

Tensor Updates::applyTo(const Tensor &data, Combine combine) const {
  return update(data, [&](const Buffer &out) {
    visitAll(*this, [&](const Scalars &at, X position) {
      Scalars place = at;
      place[axis] = position;
      out.set(place, combine(out.at(place), values.at(at), place));
    });
  });
}

// Terms are divided first, so that no sum overflows.
Tensor Updates::averageInto(const Tensor &data) const {
  DType dtype = data.dtype();
  if (dtype.isBool())
    refuse("bools have no mean");
  DType wide = dtype.isFloat() ? DType::Float64 : DType::integer(64, dtype.isUnsigned());
  Tensor counts = applyTo(full(data.shape(), Scalar(1).to(wide)),
                          [](X count, X, const Scalars &) { return count + 1; });
  auto sumOf = [&](Operator::Binary share) {
    return applyTo(map(data.to(wide), counts, share), [&](X sum, X x, const Scalars &place) {
      return sum + share(x.to(wide), counts.at(place));
    });
  };
  Tensor quotients = sumOf([](X x, X count) { return x / count; });
  if (dtype.isFloat())
    return quotients.to(dtype);
  Tensor remainders = sumOf([](X x, X count) { return x % count; });
  Tensor carried =
      map(remainders, counts, [](X x, X count) { return (x - floorMod(x, count)) / count; });
  return (quotients + carried).to(dtype);
}

} // namespace stickle::onnx
