#include "ir/State.h"

namespace stickle::nn {
namespace {

constexpr StringLiteral kStateAttr = "nn.state";

} // namespace

DictionaryAttr toAttributes(Builder &builder, const State &state) {
  auto spell =
      llvm::makeVisitor([&](int64_t size) -> Attribute { return builder.getI64IntegerAttr(size); },
                        [&](InputAxis like) -> Attribute {
                          return builder.getDenseI64ArrayAttr({like.first, like.second});
                        });
  auto sizes = llvm::map_to_vector(state.startShape,
                                   [&](const StartSize &size) { return std::visit(spell, size); });
  SmallVector<NamedAttribute> fields{{"port", toAttribute(builder, state.port)},
                                     {"output", builder.getStringAttr(state.output)},
                                     {"start_shape", builder.getArrayAttr(sizes)}};
  if (state.result)
    fields.emplace_back("result", builder.getI64IntegerAttr(*state.result));
  return builder.getDictionaryAttr(
      builder.getNamedAttr(kStateAttr, builder.getDictionaryAttr(fields)));
}

std::vector<State> statesOf(func::FuncOp main) {
  std::vector<State> states;
  for (unsigned position : llvm::seq(main.getNumArguments())) {
    auto fields = main.getArgAttrOfType<DictionaryAttr>(position, kStateAttr);
    if (!fields)
      continue;
    State &state = states.emplace_back(toPort(fields.getAs<DictionaryAttr>("port")),
                                       fields.getAs<StringAttr>("output").str());
    if (auto result = fields.getAs<IntegerAttr>("result"))
      state.result = result.getInt();
    for (Attribute size : fields.getAs<ArrayAttr>("start_shape")) {
      if (auto like = dyn_cast<DenseI64ArrayAttr>(size))
        state.startShape.push_back(InputAxis(like[0], like[1]));
      else
        state.startShape.push_back(cast<IntegerAttr>(size).getInt());
    }
  }
  return states;
}

} // namespace stickle::nn
