// What a model's caller sees. It is kept in attributes of `@main`, so it survives in emitted text.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>
#include <set>
#include <variant>

namespace stickle::nn {

/// On each argument and result of `@main` that is no State: a dictionary with the fields of its
/// Port.
constexpr StringLiteral kPortAttr = "nn.port";
/// On the module: the names of the inputs that were made constants, since they have initializers.
constexpr StringLiteral kConstantInputsAttr = "nn.constant_inputs";

/// A fixed size, or the name of a dynamic one. Dimensions of one name may still differ in a call.
using Dimension = std::variant<int64_t, std::string>;

struct Port {
  std::string name;
  /// NumPy's name, which also gives the signedness that the IR lacks.
  std::string type;
  std::vector<Dimension> shape;
  /// The names of a matrix's columns, if the model has them.
  std::vector<std::string> features;
  /// For a booster that was trained on a DataFrame's categories: which value has which code.
  DictionaryAttr categories;
  /// On the first of several ports that are one input or output to the user, as strings are: what
  /// the library's description says of them. Its field `parts` names them all.
  DictionaryAttr bundle;
};

DictionaryAttr toAttribute(Builder &builder, const Port &port);
Port toPort(DictionaryAttr attribute);

struct Signature {
  std::vector<Port> inputs, outputs;
};

/// What the user said of the calls, with `--dim`, `--shape` and `--accept`.
struct ShapeOverrides {
  std::map<std::string, int64_t> dims;
  /// By input name; -1 leaves a dimension as the model has it.
  std::map<std::string, std::vector<int64_t>> shapes;
  std::set<std::string> accepted;
};

/// Fails on an override that matches no input or contradicts one.
LogicalResult applyOverrides(Location loc, std::vector<Port> &inputs,
                             const ShapeOverrides &overrides);

func::FuncOp mainOf(ModuleOp module);
void setSignature(func::FuncOp main, const Signature &signature);
Signature signatureOf(func::FuncOp main);

/// An input's position, and one of its axes.
using InputAxis = std::pair<unsigned, unsigned>;

/// For each dynamic size whose name an earlier one has, the first of that name.
std::map<InputAxis, InputAxis> findNamesakes(ArrayRef<Port> inputs);
/// The message of a check that `repeat` equals `first`. It takes the two sizes, in that order.
std::string describeMismatch(ArrayRef<Port> inputs, InputAxis repeat, InputAxis first);
/// The arguments of `main`, checked and bound so that dimensions of one name are one size.
SmallVector<Value> bindArguments(ImplicitLocOpBuilder &builder, func::FuncOp main,
                                 ArrayRef<Port> inputs);

} // namespace stickle::nn
