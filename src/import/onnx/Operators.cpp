#include "import/onnx/Operators.h"

#include "import/onnx/Import.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// Each operator's rows, by their first opset.
using Table = std::map<StringRef, std::map<int64_t, const Operator *>>;

const Table &table() {
  static const Table kTable = [] {
    Table table;
    for (const OperatorTable *rows : kOperatorTables)
      for (const Operator &row : *rows)
        table[row.name][row.since] = &row;
    return table;
  }();
  return kTable;
}

Scalar roundLike(DType input, const Scalar &result) {
  return input.isFloat() && result.dtype().isFloat() ? result.to(input) : result;
}

} // namespace

const Operator *findOperator(StringRef name, int64_t opset) {
  auto rows = table().find(name);
  if (rows == table().end())
    return nullptr;
  auto later = rows->second.upper_bound(opset);
  return later == rows->second.begin() ? nullptr : std::prev(later)->second;
}

Tensor importAs(StringRef name, Node &node) {
  return std::get<Tensor>(findOperator(name, kNewestOpset)->import(node).front());
}

Tensors importAs(StringRef name, Node &node, ArrayRef<Tensor> inputs) {
  GraphValues own = node.replaceInputs(valuesOf(inputs));
  GraphValues results = findOperator(name, kNewestOpset)->import(node);
  node.replaceInputs(std::move(own));
  return llvm::map_to_vector<2>(results,
                                [](const GraphValue &value) { return std::get<Tensor>(value); });
}

Tensor mapElements(const Tensor &input, function_ref<Scalar(const Scalar &)> body) {
  return map(input, [&](const Scalar &x) { return roundLike(x.dtype(), body(x)); });
}

Tensor mapPairs(Node &node, function_ref<Scalar(const Scalar &, const Scalar &)> body) {
  Tensor lhs = node[0], rhs = node[1];
  if (node.opset < 7) {
    node.ignore({"broadcast"});
    if (node.hasAttribute("axis"))
      rhs = rhs.alignAt(lhs.axis(node.integer("axis")), lhs.rank());
  }
  return map(lhs, rhs,
             [&](const Scalar &x, const Scalar &y) { return roundLike(x.dtype(), body(x, y)); });
}

GraphValues Operator::import(Node &node) const {
  return std::visit(
      llvm::makeVisitor([&](Unary body) { return GraphValues{mapElements(node[0], body)}; },
                        [&](Binary body) { return GraphValues{mapPairs(node, body)}; },
                        [&](Tensors (*import)(Node &)) { return valuesOf(import(node)); },
                        [&](GraphValues (*import)(Node &)) { return import(node); },
                        [&](auto *import) { return GraphValues{import(node)}; }),
      importer);
}

std::string operatorTable() {
  std::string text = "| Operator | Opsets | Limits |\n|---|---|---|\n";
  for (const auto &[name, rows] : table())
    text += llvm::formatv("| {0} | {1}+ | {2} |\n", name, rows.begin()->first,
                          rows.rbegin()->second->limits);
  return text;
}

} // namespace stickle::onnx
