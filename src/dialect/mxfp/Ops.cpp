#include "dialect/mxfp/Ops.h"

#define GET_OP_CLASSES
#include "dialect/mxfp/Ops.cpp.inc"

namespace stickle::mxfp {
namespace {

/// `BLOCK_SIZE_32`, or the whole attribute.
ParseResult parseBlockSize(OpAsmParser &parser, tosa::BlockSizeAttr &size) {
  SMLoc start = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseOptionalKeyword(&word))
    return parser.parseAttribute(size);
  std::optional<tosa::BlockSize> known = tosa::symbolizeBlockSize(word);
  if (!known)
    return parser.emitError(start, "the block size must be BLOCK_SIZE_32, but is ") << word;
  size = tosa::BlockSizeAttr::get(parser.getContext(), *known);
  return success();
}

} // namespace

/// MLIR has written the attribute as `{block_size = BLOCK_SIZE_32}`, and since then as
/// `block_size<BLOCK_SIZE_32>`, before any others.
ParseResult Conv2DBlockScaledOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  tosa::BlockSizeAttr &size = state.getOrAddProperties<Properties>().block_size;
  if (parser.parseOperandList(operands))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("block_size")) &&
      (parser.parseLess() || parseBlockSize(parser, size) || parser.parseGreater()))
    return failure();
  auto parseEntry = [&]() -> ParseResult {
    std::string name;
    Attribute value = parser.getBuilder().getUnitAttr();
    if (parser.parseKeywordOrString(&name))
      return failure();
    if (name.empty())
      return parser.emitError(parser.getCurrentLocation(), "an attribute needs a name");
    if (name == "block_size")
      return failure(parser.parseEqual() || parseBlockSize(parser, size));
    if (succeeded(parser.parseOptionalEqual()) && parser.parseAttribute(value))
      return failure();
    state.attributes.set(name, value);
    return success();
  };
  FunctionType type;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalBraces, parseEntry) ||
      parser.parseColonType(type))
    return failure();
  state.addTypes(type.getResults());
  return parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(), state.operands);
}

void Conv2DBlockScaledOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getOperands() << " block_size<" << tosa::stringifyBlockSize(getBlockSize())
          << '>';
  printer.printOptionalAttrDict((*this)->getDiscardableAttrDictionary().getValue());
  printer << " : ";
  printer.printFunctionalType(*this);
}

void extendTosa(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, tosa::TosaDialect *dialect) {
    RegisteredOperationName::insert<Conv2DBlockScaledOp>(*dialect);
  });
}

} // namespace stickle::mxfp
