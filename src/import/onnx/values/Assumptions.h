// What the importer assumes of a model's calls, where the model leaves it open. Each assumption is
// checked on every call, and its failure names the case of `--accept` that compiles the model
// without it.
#pragma once

#include "import/onnx/values/Scalar.h"
#include "ir/Signature.h"

namespace stickle::onnx {

/// Sizes of one name broadcast against each other, as any others do.
constexpr StringLiteral kBroadcastCase = "broadcast";
/// Reshape follows the specification to the letter, though its results' sizes are then unknown.
constexpr StringLiteral kReshapeCase = "reshape";
/// These go on with an input's name, a node's name and an axis, and a node's name.
constexpr StringLiteral kFeedCase = "feed:", kSqueezeCase = "squeeze:", kBranchCase = "branch:";

/// Refuses what is none of these cases.
void expectCase(StringRef text);

/// The current thread's, for as long as this lives.
class Assumptions {
public:
  Assumptions(func::FuncOp main, ArrayRef<nn::Port> inputs, const std::set<std::string> &accepted);
  Assumptions(const Assumptions &) = delete;
  ~Assumptions();

  bool accepts(const Twine &remedy) const { return accepted.contains(remedy.str()); }

  Size sizeAt(nn::InputAxis place) const;
  /// Puts in the place of each input's size the one that `choose` gives.
  Size substitute(const Size &size, function_ref<nn::InputAxis(nn::InputAxis)> choose) const;
  /// The first of the inputs' sizes that has the name of this one.
  nn::InputAxis firstNamesake(nn::InputAxis place) const;
  /// What `size` would be if the inputs' sizes of one name were equal.
  Size byName(const Size &size) const;

  /// If a Squeeze kept a dynamic axis, says that a node's refusal may be due to that.
  void suggestFixedSizes(Refusal &refusal) const;

  const ArrayRef<nn::Port> inputs;
  const std::map<nn::InputAxis, nn::InputAxis> namesakes;
  /// The latest one's name.
  mutable std::string squeezeThatKeptAnAxis;
  /// The cases that name a node which has been imported, whether or not they mattered there.
  mutable std::set<std::string> nodeCases;

private:
  Block &entry;
  const std::set<std::string> &accepted;
};

const Assumptions &assumptions();

/// As `require`, for a condition that the model would not need if `remedy` were accepted.
void assume(const Scalar &condition, const Twine &remedy, const Twine &message,
            ArrayRef<Size> values = {});
/// Of two sizes that broadcast, neither is stretched. The message takes the two.
void assumeNoStretch(const Size &one, const Size &other, const Twine &message);

} // namespace stickle::onnx
