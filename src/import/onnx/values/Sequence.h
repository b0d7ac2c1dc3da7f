// A sequence of tensors. It is a list in the importer, which leaves no trace, for as long as its
// structure is known. Once a loop, a branch or a run-time position shapes it, it is stored in
// tensors.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Past this length, sequences are stored.
constexpr int64_t kMaxListLength = 4096;

class Sequence {
public:
  /// What the tensors of a sequence have in common.
  struct Kind {
    DType dtype;
    /// ShapedType::kDynamic unless all of them have the same constant. Null if their ranks may
    /// differ, and then no tensor can be read from a stored sequence.
    std::optional<SmallVector<int64_t>> sizes;

    static Kind of(const Tensor &tensor);
    bool operator==(const Kind &) const = default;
    /// How many sizes a row of the table has. Where ranks differ, a row ends in -1s.
    int64_t width() const;
    /// The kind that covers both, of which either may be that of an empty list.
    static std::optional<Kind> common(std::optional<Kind> one, const std::optional<Kind> &other);
  };

  /// A stored sequence is its tensors' elements, one after another with room to spare; how many of
  /// those are in use; and a table with a row for each tensor, of its offset and its sizes.
  enum Part { Elements, Used, Table, PartCount };

  explicit Sequence(ArrayRef<Tensor> tensors = {});
  Sequence(ArrayRef<Tensor> parts, Kind kind) : tensors(parts), stored(std::move(kind)) {}

  Size length() const { return stored ? tensors[Table].dim(0) : Size(list.size()); }
  /// 0 if it is stored.
  size_t listedCount() const { return list.size(); }
  /// Null for an empty list.
  std::optional<Kind> kind() const;
  Tensors parts(const Kind &kind) const;
  /// All the elements in one list, and a row of sizes for each tensor.
  std::pair<Tensor, Tensor> flatten(const Kind &kind) const;

  // Positions count from the start, and are in range.
  Tensor at(const Size &position) const;
  Sequence insert(const Size &position, const Tensor &tensor) const;
  Sequence erase(const Size &position) const;
  /// Joins the tensors along an axis, which with `isNewAxis` they lack. There is at least one.
  Tensor concatenate(int64_t axis, bool isNewAxis) const;

private:
  /// Each insertion copies the list, so the tensors are shared.
  std::vector<std::shared_ptr<const Tensor>> list;
  /// The parts, if it is stored.
  Tensors tensors;
  std::optional<Kind> stored;
};

} // namespace stickle::onnx
