// What all the scopes of one model share, and what is checked before any of its nodes is imported.
#pragma once

#include "import/onnx/Budget.h"
#include "import/onnx/EqualSizes.h"
#include "import/onnx/file/Weights.h"
#include "import/onnx/values/Strings.h"

#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {

class Model {
public:
  /// Refuses a model whose nodes are not all supported, or are too many.
  Model(const ModelProto &proto, std::shared_ptr<llvm::MemoryBuffer> file);

  const FunctionProto *findFunction(const NodeProto &node) const;
  Opsets opsetsWithin(const FunctionProto &function) const;
  /// The main graph's nodes count from 0 in the file's order, and the others follow.
  unsigned idOf(const NodeProto &node, std::optional<unsigned> caller);
  /// What `graph` declares as the rank of a value, in its outputs or its `value_info`.
  std::optional<int64_t> declaredRank(const GraphProto &graph, StringRef name);
  /// Whether `name` is an output of the main graph that no node reads.
  bool isFinal(StringRef name);

  const ModelProto &proto;
  ConstantStrings strings;
  Weights weights;
  Budget budget;

  /// By graph, and by the name of the function call that it is in.
  using Equalities = std::map<std::pair<const GraphProto *, std::string>, std::vector<Equality>>;
  /// What earlier imports found that the graphs need, and what more this one has found.
  Equalities needed, found;
  /// Whether an import that has found something early on may end with a StartAgain.
  bool mayStartAgain = false;

private:
  std::map<std::tuple<StringRef, StringRef, StringRef>, const FunctionProto *> functions;
  std::map<std::pair<const NodeProto *, std::optional<unsigned>>, unsigned> ids;
  /// These two are filled when first asked for.
  std::map<const GraphProto *, llvm::StringMap<int64_t>> ranks;
  std::optional<llvm::StringSet<>> finalOutputs;
};

struct StartAgain {};

/// The node's operator, as the table spells it.
std::string qualifiedName(const NodeProto &node);
/// A node without a name goes by its first output's.
StringRef nameOf(const NodeProto &node);
int64_t opsetOf(const NodeProto &node, const Opsets &opsets);

} // namespace stickle::onnx
