#include "import/onnx/values/Items.h"

namespace stickle::onnx {
namespace {

/// Takes items through a branch or a loop, which carries only tensors.
class Carrier {
public:
  /// Runs `attempt` again whenever `pack` finds that a sequence needs a wider kind.
  Items settle(function_ref<Tensors()> attempt) {
    while (true) {
      try {
        return unpack(attempt());
      } catch (const Widened &) {
        continue;
      }
    }
  }

  Tensors pack(const Items &items) {
    if (!slots)
      slots = llvm::map_to_vector<0>(items, slotFor);
    if (slots->size() != items.size())
      reject("one path gives {0} values and another {1}", slots->size(), items.size());
    bool isWider = false;
    for (auto [slot, item] : llvm::zip_equal(*slots, items))
      isWider |= widen(slot, slotFor(item));
    if (isWider)
      throw Widened();

    Tensors tensors;
    for (auto [slot, item] : llvm::zip_equal(*slots, items)) {
      if (slot.holds == Holds::Tensor)
        tensors.push_back(std::get<Tensor>(item));
      else if (slot.kind)
        tensors.append(std::get<Sequence>(item).parts(*slot.kind));
    }
    return tensors;
  }

  /// Any further tensors follow the items.
  Items unpack(ArrayRef<Tensor> tensors) const {
    Items items;
    for (const Slot &slot : *slots) {
      if (slot.holds != Holds::Sequence) {
        items.emplace_back(slot.holds == Holds::Tensor ? tensors.consume_front() : Tensor());
      } else if (slot.kind) {
        items.emplace_back(Sequence(tensors.take_front(Sequence::PartCount), *slot.kind));
        tensors = tensors.drop_front(Sequence::PartCount);
      } else {
        items.emplace_back(Sequence());
      }
    }
    llvm::append_range(items, tensors);
    return items;
  }

private:
  enum class Holds { Nothing, Tensor, Sequence };
  struct Slot {
    Holds holds;
    std::optional<Sequence::Kind> kind;
  };
  struct Widened {};

  static Slot slotFor(const Item &item) {
    if (const auto *sequence = std::get_if<Sequence>(&item))
      return {Holds::Sequence, sequence->kind()};
    return {std::get<Tensor>(item) ? Holds::Tensor : Holds::Nothing};
  }

  static bool widen(Slot &slot, const Slot &other) {
    if (slot.holds != other.holds)
      throw Mismatch("a value is present on one path only, or is a sequence on one path only");
    auto common = Sequence::Kind::common(slot.kind, other.kind);
    return std::exchange(slot.kind, common) != common;
  }

  std::optional<SmallVector<Slot, 0>> slots;
};

} // namespace

Tensors expectTensors(ArrayRef<Item> items, StringRef role) {
  return llvm::map_to_vector<2>(items, [&](const Item &item) {
    const auto *tensor = std::get_if<Tensor>(&item);
    if (!tensor || !*tensor)
      reject("{0} must be tensors", role);
    return *tensor;
  });
}

Items branchOnItems(const Scalar &condition, function_ref<Items()> ifTrue,
                    function_ref<Items()> ifFalse) {
  if (std::optional<int64_t> known = condition.integer())
    return *known ? ifTrue() : ifFalse();
  Carrier carrier;
  return carrier.settle([&] {
    return branch(
        condition, [&] { return carrier.pack(ifTrue()); }, [&] { return carrier.pack(ifFalse()); });
  });
}

Items repeatOnItems(const Size &limit, const Items &initial,
                    function_ref<StepOf<Items>(const Size &, const Items &)> body) {
  Carrier carrier;
  return carrier.settle([&] {
    return repeat(limit, carrier.pack(initial), [&](const Size &position, const Tensors &states) {
      StepOf<Items> step = body(position, carrier.unpack(states));
      return Step{carrier.pack(step.states), step.pieces, step.continues};
    });
  });
}

} // namespace stickle::onnx
