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
      const auto *optional = std::get_if<Optional>(&value);
      if (slot.isOptional)
        tensors.push_back(optional ? optional->isPresent : Tensor::scalar(truth(!isAbsent(value))));
      GraphValue contents = optional          ? optional->contents()
                            : isAbsent(value) ? placeholderFor(slot)
                                              : value;
      if (slot.holds == Holds::Tensor)
        tensors.push_back(std::get<Tensor>(contents));
      else if (slot.kind)
        tensors.append(std::get<Sequence>(contents).parts(*slot.kind));
    }
    return tensors;
  }

  /// Any further tensors follow the values.
  GraphValues unpack(ArrayRef<Tensor> tensors) const {
    GraphValues values;
    for (const Slot &slot : *slots) {
      Tensor isPresent = slot.isOptional ? tensors.consume_front() : Tensor();
      if (slot.holds != Holds::Sequence) {
        values.emplace_back(slot.holds == Holds::Tensor ? tensors.consume_front() : Tensor());
      } else if (slot.kind) {
        values.emplace_back(Sequence(tensors.take_front(Sequence::PartCount), *slot.kind));
        tensors = tensors.drop_front(Sequence::PartCount);
      } else {
        values.emplace_back(Sequence());
      }
      if (isPresent)
        values.back() = Optional::of(isPresent, values.back());
    }
    llvm::append_range(values, tensors);
    return values;
  }

private:
  enum class Holds { Nothing, Tensor, Sequence };
  struct Slot {
    Holds holds;
    /// For a tensor, that of the first to be seen.
    std::optional<Sequence::Kind> kind;
    bool isOptional = false;

    bool operator==(const Slot &) const = default;
  };
  struct Widened {};

  static Slot slotFor(const GraphValue &value) {
    if (const auto *optional = std::get_if<Optional>(&value)) {
      Slot slot = slotFor(optional->contents());
      return {slot.holds, slot.kind, /*isOptional=*/true};
    }
    if (const auto *sequence = std::get_if<Sequence>(&value))
      return {Holds::Sequence, sequence->kind()};
    const auto *tensor = std::get_if<Tensor>(&value);
    if (!tensor)
      refuse("{0} cannot leave a branch, or be the state of a loop", nameKind(value));
    return *tensor ? Slot{Holds::Tensor, Sequence::Kind::of(*tensor)} : Slot{Holds::Nothing};
  }

  static bool widen(Slot &slot, const Slot &other) {
    Slot wider = slot.holds == Holds::Nothing ? other : slot;
    if (other.holds != wider.holds && other.holds != Holds::Nothing)
      throw TypeMismatch("a value is a sequence on one path only");
    wider.isOptional |= other.isOptional || slot.holds != other.holds;
    if (wider.holds == Holds::Sequence)
      wider.kind = Sequence::Kind::common(slot.kind, other.kind);
    return std::exchange(slot, wider) != wider;
  }

  /// What an empty optional carries in place of its contents.
  static GraphValue placeholderFor(const Slot &slot) {
    if (slot.holds != Holds::Tensor)
      return Sequence();
    Shape shape;
    for (int64_t size : *slot.kind->sizes)
      shape.push_back(ShapedType::isDynamic(size) ? 0 : size);
    return zeros(shape, slot.kind->dtype);
  }

  std::optional<SmallVector<Slot, 0>> slots;
};

} // namespace

GraphValue Optional::of(const Tensor &isPresent, const GraphValue &contents) {
  if (const auto *sequence = std::get_if<Sequence>(&contents))
    return Optional{isPresent, *sequence};
  return Optional{isPresent, std::get<Tensor>(contents)};
}

GraphValue Optional::contents() const {
  return std::visit([](const auto &value) { return GraphValue(value); }, held);
}

bool isAbsent(const GraphValue &value) {
  const auto *tensor = std::get_if<Tensor>(&value);
  return tensor && !*tensor;
}

StringRef nameKind(const GraphValue &value) {
  constexpr StringRef kNames[] = {"a tensor", "a sequence", "a map", "a sequence of maps",
                                  "an optional"};
  static_assert(std::size(kNames) == std::variant_size_v<GraphValue>);
  return kNames[value.index()];
}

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
