// The operators that read the text of strings. Where ONNX leaves room, they do as ONNX Runtime
// does.
#include "import/onnx/values/Strings.h"

#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/text/Regex.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/Lookup.h"
#include "import/onnx/values/RuntimeTensors.h"

namespace stickle::onnx {
namespace {

nn::Input<int32_t> automatonFor(StringRef pattern) {
  return in<int32_t>(constantList(compileRegex(pattern), DType::Int32));
}

Tensor regexFullMatch(Node &node) {
  Tensor input = expectStrings(node[0], "the input");
  Result<bool> matches(input.shape(), DType::Bool);
  STICKLE_RUNTIME(stickleMatchWhole)
      .call(builder(), kAnyAlignment,
            {automatonFor(node.text("pattern")), input.count(), in(input), matches});
  return matches.tensor();
}

Tensor changeCase(const Tensor &strings, LetterCase wanted) {
  const CaseMapping &mapping = CaseMapping::to(wanted);
  Result<> changed(strings.shape(), DType::String);
  STICKLE_RUNTIME(stickleReplaceCharacters)
      .call(builder(), kAnyAlignment,
            {mapping.before.size(), in<int32_t>(constantList(mapping.before, DType::Int32)),
             in<int32_t>(constantList(mapping.after, DType::Int32)), strings.count(), in(strings),
             changed});
  return changed.tensor();
}

/// If no word remains, one empty string does.
Tensor dropStopWords(Node &node, const Tensor &words, bool mindsCase) {
  ConstantStrings &constants = constantStrings();
  std::vector<int64_t> stops = constants.handlesOf(node.texts("stopwords"));
  if (stops.empty())
    return words;
  if (!mindsCase)
    for (int64_t &stop : stops)
      stop = constants.handleOf(CaseMapping::to(LetterCase::Lower).apply(constants.textOf(stop)));
  Tensor found = findKeys(mindsCase ? words : changeCase(words, LetterCase::Lower), stops);
  Tensor kept = importAs("Compress", node, {words, map(found, [](X x) { return x < 0; })})[0];
  return kept.pad(Size(0), 1 - Size::min(kept.count(), 1), stringOf(""));
}

Tensor stringNormalizer(Node &node) {
  Tensor input = expectStrings(node[0], "the input");
  if (input.rank() != 1)
    input = input.expectRank(2, "the input").expectDim(0, 1, "the input");
  StringRef locale = node.hasAttribute("locale") ? node.text("locale") : "";
  if (llvm::is_contained({"tr", "az", "crh"}, locale.take_while(llvm::isAlpha)))
    refuse("locale '{0}', which has its own capital of 'i', is not supported", locale);
  Tensor words = dropStopWords(node, input.flatten(), node.flag("is_case_sensitive"));
  if (StringRef action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
      action != "NONE")
    words = changeCase(words, action == "LOWER" ? LetterCase::Lower : LetterCase::Upper);
  return input.rank() == 1 ? words : words.unsqueeze(0);
}

/// For each string of a tensor, the run of handles that it was cut into.
struct Pieces {
  Tensor firsts, lengths;

  Size longest() const {
    Tensor all = lengths.flatten();
    return countFrom(reduce(all, 0, Scalar(0).to(DType::Int64), max).item());
  }

  /// Lays them out along a new last axis. `choose` gets a place on it, and the string's number of
  /// pieces, and may ask for the piece at any place.
  using PieceAt = function_ref<Scalar(X place)>;
  Tensor arrange(const Size &width, function_ref<Scalar(X place, X length, PieceAt)> choose) const {
    Subscripts axes = loopRange(0, firsts.rank());
    LoopNest nest{join({firsts.shape(), {width}}),
                  {{firsts, axes}, {lengths, axes}},
                  loopRange(0, firsts.rank() + 1)};
    return iterate(nest, [&](const Point &point) {
      auto pieceAt = [&](X place) {
        return Scalar((point.elements[0] + place).value(), DType::String);
      };
      return Scalars{choose(point.indices.back(), point.elements[1], pieceAt)};
    })[0];
  }
};

Tensors stringSplit(Node &node) {
  Tensor input = expectStrings(node[0], "the input");
  Tensor delimiter = stringsOf(node.hasAttribute("delimiter") ? node.text("delimiter") : "");
  Result<> firsts(input.shape(), DType::Int64), lengths(input.shape(), DType::Int64);
  STICKLE_RUNTIME(stickleSplitStrings)
      .call(
          builder(), kAnyAlignment,
          {in(delimiter), node.integer("maxsplit", -1), input.count(), in(input), firsts, lengths});
  Pieces pieces{firsts.tensor(), lengths.tensor()};
  auto padded = [](X place, X length, Pieces::PieceAt pieceAt) {
    return select(place < length, pieceAt(place), stringOf(""));
  };
  return {pieces.arrange(pieces.longest(), padded), pieces.lengths};
}

Pieces cutTokens(Node &node, const Tensor &input) {
  // Each string starts as a run of one: itself.
  Pieces pieces{Tensor(input.value(), DType::Int64, input.shape()), full(input.shape(), 1)};
  int64_t minCharacters = node.positive("mincharnum");
  auto cut = [&](StringRef pattern, bool keepsGaps) {
    Result<> firsts(pieces.firsts), lengths(pieces.lengths);
    STICKLE_RUNTIME(stickleCutPieces)
        .call(builder(), kAnyAlignment,
              {automatonFor(pattern), int64_t{keepsGaps}, minCharacters, input.count(), firsts,
               lengths});
    pieces = {firsts.tensor(), lengths.tensor()};
  };

  SmallVector<StringRef> separators = node.texts("separators");
  StringRef token = separators.empty() ? node.text("tokenexp") : "";
  node.ignore({"tokenexp"});
  if (token == "." || (separators.size() == 1 && separators[0].empty()))
    cut("(?s).", /*keepsGaps=*/false);
  else if (separators.empty())
    cut(token, /*keepsGaps=*/false);
  else
    for (StringRef separator : separators)
      cut(separator, /*keepsGaps=*/true);
  return pieces;
}

Tensor tokenizer(Node &node) {
  Pieces pieces = cutTokens(node, expectStrings(node[0], "the input"));
  Scalar padding = stringOf(node.text("pad_value"));
  Size longest = pieces.longest();
  if (!node.flag("mark"))
    return pieces.arrange(longest, [&](X place, X length, Pieces::PieceAt pieceAt) {
      return select(place < length, pieceAt(place), padding);
    });
  // ASCII's "start of text" and "end of text" enclose the tokens, unless no string has any.
  return pieces.arrange(longest + 2 * Size::min(longest, 1), [&](X place, X length,
                                                                 Pieces::PieceAt pieceAt) {
    Scalar after = select(place == length + 1, stringOf("\x03"), padding);
    return select(place == 0, stringOf("\x02"), select(place <= length, pieceAt(place - 1), after));
  });
}

} // namespace

const OperatorTable kStringOperators = {
    {"RegexFullMatch", 20, regexFullMatch, "see [strings](#strings)"},
    {"StringConcat", 20, [](Node &node) { return joinStrings(node[0], node[1]); }},
    {"StringNormalizer", 10, stringNormalizer, "no Turkic `locale`"},
    {"StringSplit", 20, stringSplit},
    {"com.microsoft.Tokenizer", 1, tokenizer, "see [strings](#strings)"},
};

} // namespace stickle::onnx
