#include "import/onnx/values/GraphValue.h"

namespace stickle::onnx {
namespace {

/// Takes values through a branch or a loop, which carries only tensors.
class TensorPacker {
public:
  /// Runs `attempt` again whenever `pack` finds that a sequence needs a wider kind.
  GraphValues settle(function_ref<Tensors()> attempt) {
    while (true) {
      try {
        return unpack(attempt());
      } catch (const Widened &) {
        continue;
      }
    }
  }

  Tensors pack(const GraphValues &values) {
    if (!slots)
      slots = llvm::map_to_vector<0>(values, slotFor);
    if (slots->size() != values.size())
      refuse("one path gives {0} values and another {1}", slots->size(), values.size());
    bool isWider = false;
    for (auto [slot, value] : llvm::zip_equal(*slots, values))
      isWider |= widen(slot, slotFor(value));
    if (isWider)
      throw Widened();

    Tensors tensors;
    for (auto [slot, value] : llvm::zip_equal(*slots, values)) {
      if (slot.holds == Holds::Tensor)
        tensors.push_back(std::get<Tensor>(value));
      else if (slot.kind)
        tensors.append(std::get<Sequence>(value).parts(*slot.kind));
    }
    return tensors;
  }

  /// Any further tensors follow the values.
  GraphValues unpack(ArrayRef<Tensor> tensors) const {
    GraphValues values;
    for (const Slot &slot : *slots) {
      if (slot.holds != Holds::Sequence) {
        values.emplace_back(slot.holds == Holds::Tensor ? tensors.consume_front() : Tensor());
      } else if (slot.kind) {
        values.emplace_back(Sequence(tensors.take_front(Sequence::PartCount), *slot.kind));
        tensors = tensors.drop_front(Sequence::PartCount);
      } else {
        values.emplace_back(Sequence());
      }
    }
    llvm::append_range(values, tensors);
    return values;
  }

private:
  enum class Holds { Nothing, Tensor, Sequence };
  struct Slot {
    Holds holds;
    std::optional<Sequence::Kind> kind;
  };
  struct Widened {};

  static Slot slotFor(const GraphValue &value) {
    if (const auto *sequence = std::get_if<Sequence>(&value))
      return {Holds::Sequence, sequence->kind()};
    return {std::get<Tensor>(value) ? Holds::Tensor : Holds::Nothing};
  }

  static bool widen(Slot &slot, const Slot &other) {
    if (slot.holds != other.holds)
      throw TypeMismatch("a value is present on one path only, or is a sequence on one path only");
    auto common = Sequence::Kind::common(slot.kind, other.kind);
    return std::exchange(slot.kind, common) != common;
  }

  std::optional<SmallVector<Slot, 0>> slots;
};

} // namespace

Tensors expectTensors(ArrayRef<GraphValue> values, StringRef role) {
  return llvm::map_to_vector<2>(values, [&](const GraphValue &value) {
    const auto *tensor = std::get_if<Tensor>(&value);
    if (!tensor || !*tensor)
      refuse("{0} must be tensors", role);
    return *tensor;
  });
}

GraphValues branchOnValues(const Scalar &condition, function_ref<GraphValues()> ifTrue,
                           function_ref<GraphValues()> ifFalse) {
  if (std::optional<int64_t> known = condition.integer())
    return *known ? ifTrue() : ifFalse();
  TensorPacker packer;
  return packer.settle([&] {
    return branch(
        condition, [&] { return packer.pack(ifTrue()); }, [&] { return packer.pack(ifFalse()); });
  });
}

GraphValues
repeatOnValues(const Size &limit, const GraphValues &initial,
               function_ref<StepOf<GraphValues>(const Size &, const GraphValues &)> body) {
  TensorPacker packer;
  return packer.settle([&] {
    return repeat(limit, packer.pack(initial), [&](const Size &position, const Tensors &states) {
      StepOf<GraphValues> step = body(position, packer.unpack(states));
      return Step{packer.pack(step.states), step.pieces, step.continues};
    });
  });
}

} // namespace stickle::onnx
