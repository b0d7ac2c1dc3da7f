// Costs as formulas in the dynamic sizes of a model's inputs. The compiler evaluates them to place
// nodes, and a library to choose a variant.
#pragma once

#include "ir/Signature.h"
#include "lib/support/Compilation.h"
#include "nnpa/offload/Costs.h"

namespace stickle::nnpa {

/// The dynamic sizes of one call's inputs. One that is left out counts as Size::kAssumed.
using CallSizes = std::map<nn::InputAxis, int64_t>;

/// A sum of terms: the nanoseconds for each product of factors, which go by their numbers.
struct Formula {
  void add(const Formula &other);
  /// `factors` has the value of each.
  double evaluate(ArrayRef<double> factors) const;

  std::map<SmallVector<unsigned, 4>, double> terms;
};

/// Numbers the factors of a model's formulas, since thousands of costs share a handful.
class Formulas {
public:
  explicit Formulas(func::FuncOp main);

  /// A size that depends on data counts as Size::kAssumed.
  Formula convert(const Cost &cost);
  std::vector<double> evaluateFactors(const CallSizes &sizes) const;
  /// The inputs' axes that some formula depends on, by the name of their size.
  std::map<std::string, SmallVector<nn::InputAxis>> findVariables() const;
  CallSizes sizesOf(const InputShapes &call) const;

  /// A function, in no module yet, from sizes to the position of the first least of `choices`.
  func::FuncOp buildChooser(ArrayRef<Formula> choices) const;

private:
  /// `size` in terms of the inputs' sizes alone.
  Size resolve(const Size &size);
  Size resolveDimension(Value tensor, unsigned axis);

  func::FuncOp main;
  std::vector<nn::Port> inputs;
  /// Each factor as it was given, with its number, or its value if it resolves to one.
  std::vector<std::pair<Size, std::variant<unsigned, double>>> seen;
  std::vector<Size> factors;
  std::set<nn::InputAxis> variables;
  DenseMap<std::pair<Value, unsigned>, Size> resolved;
};

} // namespace stickle::nnpa
