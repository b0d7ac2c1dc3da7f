// Moves each paired input and output behind the caller's own, where a session supplies it:
//
//   @main(%h, %x) -> (%next_h, %y)      =>      @main(%x, %h {nn.state}) -> (%y, %next_h)
//
// A state that is updated in place loses its result.
#include "state/Passes.h"

#include "ir/Checks.h"
#include "ir/RuntimeCall.h"
#include "ir/State.h"
#include "runtime/text/Calls.h"
#include "state/InPlace.h"
#include "state/Pairs.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace stickle::state {
namespace {

class StateKeeper {
public:
  StateKeeper(func::FuncOp main, Pairs pairs)
      : main(main), terminator(main.front().getTerminator()), signature(nn::signatureOf(main)),
        pairs(std::move(pairs)), sizes(main) {
    for (unsigned position : llvm::seq(main.getNumArguments()))
      if (!this->pairs.contains(position))
        fedInputs.push_back(position);
  }

  void run() {
    // Everything is matched before anything is rewritten, since one state may feed another.
    SmallVector<std::optional<InPlaceUpdate>> updates;
    for (auto [input, output] : pairs) {
      updates.push_back(
          matchInPlace(main.getArgument(input), terminator->getOperand(output), sizes));
      nn::State &state =
          states.emplace_back(signature.inputs[input], signature.outputs[output].name);
      for (unsigned axis : llvm::seq<unsigned>(state.port.shape.size()))
        state.startShape.push_back(findStartSize({input, axis}));
      warnOfOddStart(state, input, output, updates.back());
      checkFixedSizes(state, terminator->getOperand(output));
    }
    for (auto [index, update] : llvm::enumerate(updates))
      if (update)
        writeInPlace(*update, index);
    moveResults(updates);
    moveArguments();
    renumberBundles();
  }

private:
  nn::Size sizeAt(nn::InputAxis place) {
    return nn::sizeOf(main.getArgument(place.first), place.second);
  }
  const nn::Dimension &declaredAt(nn::InputAxis place) const {
    return signature.inputs[place.first].shape[place.second];
  }

  /// Counts among the inputs that stay.
  std::optional<nn::InputAxis> findFedAxis(function_ref<bool(nn::InputAxis)> suits) const {
    for (auto [position, input] : llvm::enumerate(fedInputs))
      for (unsigned axis : llvm::seq<unsigned>(signature.inputs[input].shape.size()))
        if (suits({input, axis}))
          return nn::InputAxis(position, axis);
    return std::nullopt;
  }

  nn::StartSize findStartSize(nn::InputAxis own) {
    if (const auto *fixed = std::get_if<int64_t>(&declaredAt(own)))
      return *fixed;
    if (auto namesake = findFedAxis([&](auto fed) { return declaredAt(fed) == declaredAt(own); }))
      return *namesake;
    // Where the model needs a certain size, an empty axis would fail every call.
    if (std::optional<int64_t> needed = sizes.findConstant(sizeAt(own)))
      return *needed;
    if (auto equal =
            findFedAxis([&](auto fed) { return sizes.areEqual(sizeAt(fed), sizeAt(own)); }))
      return *equal;
    return 0;
  }

  void warnOfOddStart(const nn::State &state, unsigned input, unsigned output,
                      const std::optional<InPlaceUpdate> &update) {
    for (auto [axis, declared, start] : llvm::enumerate(state.port.shape, state.startShape)) {
      const auto *name = std::get_if<std::string>(&declared);
      if (!name)
        continue;
      auto warn = [&] {
        return emitWarning(UnknownLoc::get(main.getContext()))
               << "axis " << axis << " ('" << *name << "') of state '" << state.port.name << "' ";
      };
      nn::Size size = sizeAt({input, axis}),
               next = nn::sizeOf(terminator->getOperand(output), axis);
      bool stays = sizes.areEqual(size, next);
      bool grows =
          (update && isa_and_present<tensor::ConcatOp>(update->writer) && update->axis == axis) ||
          (next - size).constant() > 0 ||
          findFedAxis([&](auto fed) { return next == size + sizeAt(fed); });
      if (const auto *fed = std::get_if<nn::InputAxis>(&start); fed && grows)
        warn() << "grows, yet it will not start empty, since it takes its size from input '"
               << signature.inputs[fedInputs[fed->first]].name << "'";
      else if (start == nn::StartSize(0) && stays)
        warn() << "starts empty and never grows; give it a size with --dim or --shape";
    }
  }

  /// The next call takes the fixed sizes of its arguments on trust.
  void checkFixedSizes(const nn::State &state, Value next) {
    ImplicitLocOpBuilder builder(UnknownLoc::get(main.getContext()), terminator);
    for (auto [axis, declared] : llvm::enumerate(state.port.shape))
      if (const auto *fixed = std::get_if<int64_t>(&declared);
          fixed && nn::sizeOf(next, axis) != *fixed)
        nn::checkSizes(builder, nn::sizeOf(next, axis), arith::CmpIPredicate::eq, *fixed,
                       "output '" + nn::escapeBraces(state.output) + "' has size {} on axis " +
                           Twine(axis) + ", but the state '" + nn::escapeBraces(state.port.name) +
                           "' holds {}");
  }

  void moveResults(ArrayRef<std::optional<InPlaceUpdate>> updates) {
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (auto [position, result] : llvm::enumerate(terminator->getOperands())) {
      if (llvm::is_contained(llvm::make_second_range(pairs), position))
        continue;
      results.push_back(result);
      attributes.push_back(main.getResultAttrDict(position));
    }
    for (auto [pair, state, update] : llvm::zip_equal(pairs, states, updates)) {
      if (update)
        continue;
      state.result = results.size();
      results.push_back(terminator->getOperand(pair.second));
      attributes.push_back(DictionaryAttr::get(main.getContext()));
    }
    terminator->setOperands(results);
    main.setType(FunctionType::get(main.getContext(), main.getArgumentTypes(),
                                   terminator->getOperandTypes()));
    main.setAllResultAttrs(attributes);
  }

  void moveArguments() {
    Builder builder(main);
    Block &body = main.front();
    auto attributes =
        llvm::map_to_vector(fedInputs, [&](unsigned input) { return main.getArgAttrDict(input); });
    for (auto [input, state] : llvm::zip_equal(llvm::make_first_range(pairs), states)) {
      BlockArgument old = body.getArgument(input);
      old.replaceAllUsesWith(body.addArgument(old.getType(), old.getLoc()));
      attributes.push_back(nn::toAttributes(builder, state));
    }
    for (unsigned input : llvm::reverse(llvm::make_first_range(pairs)))
      body.eraseArgument(input);
    main.setType(builder.getFunctionType(body.getArgumentTypes(), main.getResultTypes()));
    main.setAllArgAttrs(attributes);
  }

  /// The runtime finds an input's strings or tensors by that input's position.
  void renumberBundles() {
    main.walk([&](nn::CallOp call) {
      if (call.getCallee() != STICKLE_RUNTIME(stickleReadStrings).name &&
          call.getCallee() != STICKLE_RUNTIME(stickleLocateTensors).name)
        return;
      ImplicitLocOpBuilder builder(call.getLoc(), call);
      unsigned old = *nn::Size::of(call->getOperand(0)).constant();
      call->setOperand(0, nn::Size(llvm::find(fedInputs, old) - fedInputs.begin()).build(builder));
    });
  }

  func::FuncOp main;
  Operation *terminator;
  const nn::Signature signature;
  const Pairs pairs;
  const CheckedSizes sizes;
  SmallVector<unsigned> fedInputs;
  std::vector<nn::State> states;
};

} // namespace

LogicalResult keepState(ModuleOp module, ArrayRef<std::string> patterns) {
  func::FuncOp main = nn::mainOf(module);
  FailureOr<Pairs> pairs =
      findPairs(UnknownLoc::get(module.getContext()), nn::signatureOf(main), patterns);
  if (failed(pairs))
    return failure();
  StateKeeper(main, std::move(*pairs)).run();
  return success();
}

} // namespace stickle::state
