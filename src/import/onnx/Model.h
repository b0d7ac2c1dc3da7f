// What all the scopes of one model share, and what is checked before any of its nodes is imported.
#pragma once

#include "import/onnx/Budget.h"
#include "import/onnx/file/Weights.h"

namespace stickle::onnx {

class Model {
public:
  /// Refuses a model whose nodes are not all supported, or are too many.
  Model(const ModelProto &proto, std::shared_ptr<llvm::MemoryBuffer> file);

  const FunctionProto *findFunction(const NodeProto &node) const;
  Opsets opsetsWithin(const FunctionProto &function) const;
  /// The main graph's nodes count from 0 in the file's order, and the others follow.
  unsigned idOf(const NodeProto &node, std::optional<unsigned> caller);

  const ModelProto &proto;
  Weights weights;
  Budget budget;

private:
  std::map<std::tuple<StringRef, StringRef, StringRef>, const FunctionProto *> functions;
  std::map<std::pair<const NodeProto *, std::optional<unsigned>>, unsigned> ids;
};

/// The node's operator, as the table spells it.
std::string qualifiedName(const NodeProto &node);
/// A node without a name goes by its first output's.
StringRef nameOf(const NodeProto &node);
int64_t opsetOf(const NodeProto &node, const Opsets &opsets);

} // namespace stickle::onnx
