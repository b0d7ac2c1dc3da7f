// A model's inputs and outputs, as the tensors that files hold for them.
#pragma once

#include "lib/tensorio/Tensor.h"

namespace stickle::tensorio {

using Declared = std::span<const stickle_tensor_info>;

/// One input or output. A sequence, a map or an optional is several tensors, as docs/c-api.md
/// describes, except that strings are one tensor here.
struct Port {
  enum class Container { Tensor, Sequence, Map, LabeledRows };

  std::string name;
  Declared parts;
  Container container = Container::Tensor;
  bool isOptional = false;
  /// For labeled rows. Integers are spelled out.
  std::vector<std::string> labels;

  bool isTensor() const { return container == Container::Tensor && !isOptional; }
  /// The parts of an optional that is empty.
  std::vector<Tensor> makeAbsent() const;
  /// The last part of an optional.
  Tensor makePresence(bool isPresent) const;
};

using Ports = std::span<const Port>;

} // namespace stickle::tensorio
