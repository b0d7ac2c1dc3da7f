#include "cpu/DotProducts.h"

#include "ir/Expr.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

class DotWriter {
public:
  DotWriter(ImplicitLocOpBuilder &builder, const Target &target)
      : builder(builder), target(target),
        words(VectorType::get(target.vectorBytes / 4, builder.getI32Type())) {}

  Value addPairs(Value data, Value weights, Value sums) {
    if (target.has(Features::Vmaeh)) {
      Values halves{split(data, 16), split(weights, 16)};
      sums = call("llvm.s390.vmaeh", words, {halves[0], halves[1], sums});
      return call("llvm.s390.vmaoh", words, {halves[0], halves[1], sums});
    }
    if (target.has(Features::Pmaddwd))
      return addInOrder(sums, pmaddwd(data, weights));
    nn::Expr a(builder, data), b(builder, weights);
    nn::Expr high = (a >> 16) * (b >> 16);
    nn::Expr low = (a << 16 >> 16) * (b << 16 >> 16);
    return nn::Expr(builder, sums) + (high + low);
  }

  Value addQuads(Value data, Value weights, Value sums) {
    data = split(data, 8);
    weights = split(weights, 8);
    if (target.has(Features::Sdot))
      return call("llvm.aarch64.neon.sdot", words, {sums, data, weights});
    if (target.has(Features::Vpdpbusd))
      return call("llvm.x86.avx512.vpdpbusd." + Twine(8 * target.vectorBytes), words,
                  {sums, data, weights});
    return addInOrder(sums, widen(addNarrow(data, weights, {})));
  }

  Value addNarrow(Value data, Value weights, Value sums) {
    const char *name =
        target.vectorBytes == 32 ? "llvm.x86.avx2.pmadd.ub.sw" : "llvm.x86.avx512.pmaddubs.w.512";
    Value products = call(name, partsOf(16), Values{split(data, 8), split(weights, 8)});
    return sums ? addInOrder(sums, products) : products;
  }

  Value widen(Value sums) {
    return pmaddwd(
        sums, arith::ConstantOp::create(builder, DenseElementsAttr::get(partsOf(16), int16_t{1})));
  }

private:
  using Values = SmallVector<Value>;

  VectorType partsOf(unsigned bits) const {
    return VectorType::get(8 * target.vectorBytes / bits, builder.getIntegerType(bits));
  }

  Value split(Value vector, unsigned bits) {
    return builder.createOrFold<vector::BitCastOp>(partsOf(bits), vector);
  }

  Value call(const Twine &intrinsic, Type result, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr(intrinsic),
                                         operands)
        .getResult(0);
  }

  Value pmaddwd(Value lhs, Value rhs) {
    const char *name = target.vectorBytes == 16   ? "llvm.x86.sse2.pmadd.wd"
                       : target.vectorBytes == 32 ? "llvm.x86.avx2.pmadd.wd"
                                                  : "llvm.x86.avx512.pmaddw.d.512";
    return call(name, words, Values{split(lhs, 16), split(rhs, 16)});
  }

  /// LLVM would regroup integer sums, start their products early and move each sum between
  /// registers, all of which spills a full tile. It leaves assembly as it stands.
  Value addInOrder(Value sums, Value products) {
    const char *add = sums.getType() != words    ? "vpaddw $2, $0, $0"
                      : target.vectorBytes == 16 ? "paddd $2, $0"
                                                 : "vpaddd $2, $0, $0";
    return LLVM::InlineAsmOp::create(builder, sums.getType(), Values{sums, products}, add,
                                     /*constraints=*/"=v,0,v,~{memory}",
                                     /*has_side_effects=*/true, /*is_align_stack=*/false,
                                     LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr())
        .getRes();
  }

  ImplicitLocOpBuilder &builder;
  const Target &target;
  VectorType words;
};

} // namespace

std::optional<ByteProducts> ByteProducts::of(const Target &target) {
  if (target.has(Features::Sdot))
    return ByteProducts{.isDataSigned = true, .saturates = false};
  if (target.has(Features::Pmaddubsw))
    return ByteProducts{.isDataSigned = false, .saturates = !target.has(Features::Vpdpbusd)};
  return std::nullopt;
}

bool needsSpareRegister(const Target &target, int64_t partsPerWord) {
  return partsPerWord == 2 ? !target.has(Features::Vmaeh) : ByteProducts::of(target)->saturates;
}

Value addDotProducts(ImplicitLocOpBuilder &builder, const Target &target, int64_t partsPerWord,
                     Value data, Value weights, Value sums) {
  DotWriter writer(builder, target);
  return partsPerWord == 2 ? writer.addPairs(data, weights, sums)
                           : writer.addQuads(data, weights, sums);
}

Value addNarrowProducts(ImplicitLocOpBuilder &builder, const Target &target, Value data,
                        Value weights, Value sums) {
  return DotWriter(builder, target).addNarrow(data, weights, sums);
}

Value widenSums(ImplicitLocOpBuilder &builder, const Target &target, Value sums) {
  return DotWriter(builder, target).widen(sums);
}

} // namespace stickle::cpu
