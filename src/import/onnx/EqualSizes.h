// Which of the inputs' sizes are equal. Exporters reuse a name for sizes that differ, so a name
// proves nothing. But code is much faster where sizes are known to be equal, so:
//
//   1. The model is imported with each size on its own. Where two of one name meet, as in an Add or
//      a MatMul, the node leaves a check that they are equal.
//   2. Each graph's checks are read back, as a list of equalities.
//   3. If there are any, the model is imported again. Each graph now starts by checking its
//      equalities, and has one size for each set of equal ones.
//
// So what one branch of an If needs binds neither the other one nor the graph around them.
#pragma once

#include "import/onnx/values/Assumptions.h"

namespace stickle::onnx {

struct Equality {
  nn::InputAxis first, repeat;
  /// The node that needs it.
  Location loc;
  /// The case of `--accept` in which it would not, if there is one.
  std::string remedy;
};

/// The equalities that hold at some place in the model.
class EqualSizes {
public:
  /// Builds the check, unless this is known already.
  void require(const Equality &equality);
  /// `size`, in terms of the first of each set of equal sizes.
  Size simplify(const Size &size) const;
  /// The further equalities without which `block` cannot run to its end.
  std::vector<Equality> findMore(Block &block) const;

private:
  nn::InputAxis firstOf(nn::InputAxis place) const;
  /// Whether the equality is new.
  bool add(const Equality &equality);
  /// What follows from `difference` being 0, which a check with this place and remedy says.
  std::optional<Equality> deduce(const Size &difference, Location loc, StringRef remedy) const;

  /// For some sizes, an earlier one that is equal.
  std::map<nn::InputAxis, nn::InputAxis> earlier;
};

} // namespace stickle::onnx
