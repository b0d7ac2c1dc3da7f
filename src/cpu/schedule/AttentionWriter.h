// What the two schedules of an nn.attention share: reading its operands, and the softmax.
#pragma once

#include "cpu/fuse/FusedGroup.h"
#include "dialect/nn/attention/Ops.h"

namespace stickle::cpu {

struct Query {
  Size batch, head, position;
};

/// Consecutive keys.
struct Span {
  Size length() const { return end - begin; }
  /// The part that lies in `outer`. It may be empty, but never has a negative length.
  Span within(ImplicitLocOpBuilder &builder, const Span &outer) const;

  Size begin, end;
};

/// A softmax over some of a query's keys: the greatest score, and the sum of e^(score - greatest).
struct Softmax {
  Expr greatest, total;
};

class AttentionWriter {
public:
  AttentionWriter(Kernel &kernel, nn::AttentionOp op);

protected:
  /// Elements of an operand as numbers, and zero in the lanes that are masked.
  Expr read(Value tensor, ArrayRef<Size> indices, const VectorContext &along = {});
  /// The element of a table that may repeat some of its axes.
  Expr readRepeated(Value tensor, ArrayRef<Size> indices, const VectorContext &along = {});
  /// Copies a query or a key to scratch, and fills its last vector with zeros.
  void copyRow(Value heads, const Size &batch, const Size &head, const Size &position, Value row);
  Value at(Value scratch, const Size &offset);
  Expr loadNumber(Value scratch, const Size &offset);
  Expr loadVector(Value scratch, const Size &offset);
  Expr constant(double value, Type type = {});
  /// A number in every lane of `type`.
  Expr spread(const Expr &scalar, Type type = {});
  Expr reduceLanes(Expr all, function_ref<Expr(const Expr &, const Expr &)> combine);

  /// As the op states it, even if that is only a hint.
  Span spanOf(const Size &batch, const Size &position);
  /// Before any key: the sink, if there is one.
  Softmax startSoftmax(const Size &head);
  /// Turns a row of products into scores, and gives the greatest. Like the next two, it may
  /// overrun the row by less than a vector.
  Expr score(Value row, const Query &query, const Span &keys);
  /// Turns scores into e^(score - greatest), and gives their sum.
  Expr exponentiate(Value row, const Size &count, const Expr &greatest);
  /// Divides those by the total.
  void normalize(Value row, const Size &count, const Expr &total);
  /// The total of a part, as it counts where the greatest score is another.
  Expr rescale(const Softmax &part, const Expr &greatest);
  /// `amount / total`, or zero where the row's weights are zero, or are so far.
  Expr share(const Expr &amount, const Expr &total);
  /// Runs the epilogue on a query's result, of which `mixed` gives `width` numbers at a time.
  void finish(const FusedGroup &group, const Query &query, const Expr &total,
              function_ref<Expr(const VectorContext &)> mixed);

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  nn::AttentionOp op;
  const Type number;
  const int64_t lanes;
  const VectorType vector;
  /// `groupSize` query heads share each of the `keyHeads`.
  const Size batches, keyHeads, groupSize, queryCount, keyCount, depth, features;
  /// Between the rows that copyRow writes.
  const Size rowStride;

private:
  Expr applyBody(Value row, const Size &count, function_ref<Values(const VectorContext &)> terms);
  Expr power(const Expr &scores, const Expr &greatest);
};

// Each fills in a kernel's body and gives its number of work items. `isChosen` is 1 if the call
// takes this schedule, and 0 if it does not, when it needs no memory either.

/// For many queries. An item is a block of them.
Size writePrefill(Kernel &kernel, nn::AttentionOp op, const FusedGroup &group,
                  const Size &isChosen);
/// For a few queries. An item is one in one head, whose parts an earlier launch has attended to.
Size writeDecode(Kernel &kernel, nn::AttentionOp op, const FusedGroup &group, const Size &isChosen);

} // namespace stickle::cpu
