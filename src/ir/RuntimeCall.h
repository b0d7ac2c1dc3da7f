// Builds an nn.call from the C++ declaration of its function, so that a wrong name, or a wrong
// number or kind of arguments, does not compile:
//
//   int32_t stickleCopy(Call *, const char *node, int64_t count, const float *from, float *to);
//   STICKLE_RUNTIME(stickleCopy).call(builder, 4, {count, Input<float>{x}, Output<float>{y}});
#pragma once

#include "dialect/nn/Ops.h"
#include "runtime/Abi.h"
#include "size/Size.h"

/// The RuntimeSymbol of something that is declared `extern "C"` in stickle::runtime.
#define STICKLE_RUNTIME(symbol)                                                                    \
  ::stickle::nn::RuntimeSymbol<decltype(::stickle::runtime::symbol)> { #symbol }

namespace stickle::nn {

/// A tensor that the function reads, through a `const Element *`.
template <typename Element> struct Input {
  Value tensor;
};
/// A tensor that it writes, through an `Element *`. The call's result takes the tensor's place.
template <typename Element> struct Output {
  Value &tensor;
};

/// What stands for a parameter of this type. Generated code passes every integer in 64 bits, so
/// there is nothing for a narrower one.
template <typename Parameter> auto argumentFor() {
  using Element = std::remove_pointer_t<Parameter>;
  if constexpr (std::is_const_v<Element>)
    return std::type_identity<Input<std::remove_const_t<Element>>>();
  else if constexpr (std::is_pointer_v<Parameter>)
    return std::type_identity<Output<Element>>();
  else if constexpr (std::is_same_v<Parameter, float>)
    return std::type_identity<FloatAttr>();
  else if constexpr (std::is_enum_v<Parameter> && sizeof(Parameter) == sizeof(int64_t))
    return std::type_identity<Parameter>();
  else if constexpr (std::is_integral_v<Parameter> && sizeof(Parameter) == sizeof(int64_t))
    return std::type_identity<Size>();
}

/// The name of a function or a variable of the runtime, with the type that it is declared with.
template <typename Declared> struct RuntimeSymbol {
  StringLiteral name;
};

/// What the entry function takes the callee of every nn.call to return.
using CallStatus = int32_t;

/// Only a function that nn.call can reach has `call`.
template <typename... Parameters>
struct RuntimeSymbol<CallStatus(runtime::Call *, const char *, Parameters...)> {
  using Arguments = std::tuple<typename decltype(argumentFor<Parameters>())::type...>;
  static_assert(std::ranges::is_sorted(std::array<bool, sizeof...(Parameters)>{
                    (std::is_pointer_v<Parameters> &&
                     !std::is_const_v<std::remove_pointer_t<Parameters>>)...}),
                "nn.call passes its outputs last");

  /// Each tensor starts at a multiple of `alignment` bytes.
  void call(ImplicitLocOpBuilder &builder, int64_t alignment, const Arguments &arguments) const {
    SmallVector<Value> inputs, outputs;
    SmallVector<Value *> replaced;
    auto add = llvm::makeVisitor(
        [&](const Size &number) { inputs.push_back(number.build(builder)); },
        [&](FloatAttr number) { inputs.push_back(arith::ConstantOp::create(builder, number)); },
        [&](auto choice) { inputs.push_back(Size(llvm::to_underlying(choice)).build(builder)); },
        [&]<typename Element>(Input<Element> input) { inputs.push_back(input.tensor); },
        [&]<typename Element>(Output<Element> output) {
          outputs.push_back(output.tensor);
          replaced.push_back(&output.tensor);
        });
    std::apply([&](const auto &...argument) { (add(argument), ...); }, arguments);
    auto op =
        CallOp::create(builder, ValueRange(outputs).getTypes(), name, alignment, inputs, outputs);
    for (auto [tensor, result] : llvm::zip_equal(replaced, op.getResults()))
      *tensor = result;
  }

  StringLiteral name;
};

} // namespace stickle::nn
