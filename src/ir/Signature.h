// What a model's caller sees. It is kept in attributes of `@main`, so it survives in emitted text.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>
#include <variant>

namespace stickle::nn {

/// On each argument and result of `@main`: a dictionary with the fields of its Port.
constexpr StringLiteral kPortAttr = "nn.port";

/// A fixed size, or the name of a dynamic one. Inputs' dimensions of one name are equal.
using Dimension = std::variant<int64_t, std::string>;

struct Port {
  std::string name;
  /// NumPy's name, which also gives the signedness that the IR lacks.
  std::string type;
  std::vector<Dimension> shape;
};

struct Signature {
  std::vector<Port> inputs, outputs;
};

/// Sizes that the user fixed with `--dim` and `--shape`.
struct ShapeOverrides {
  std::map<std::string, int64_t> dims;
  /// By input name; -1 leaves a dimension as the model has it.
  std::map<std::string, std::vector<int64_t>> shapes;
};

/// Fails on an override that matches no input or contradicts one.
LogicalResult applyOverrides(Location loc, std::vector<Port> &inputs,
                             const ShapeOverrides &overrides);

func::FuncOp mainOf(ModuleOp module);
void setSignature(func::FuncOp main, const Signature &signature);
Signature signatureOf(func::FuncOp main);

/// The arguments of `main`, bound so that dimensions of one name are one size.
SmallVector<Value> bindArguments(ImplicitLocOpBuilder &builder, func::FuncOp main,
                                 ArrayRef<Port> inputs);

} // namespace stickle::nn
