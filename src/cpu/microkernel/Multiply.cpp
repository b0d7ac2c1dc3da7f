#include "cpu/microkernel/Multiply.h"

#include "cpu/codegen/Memory.h"
#include "cpu/microkernel/MicroKernel.h"
#include "ir/Expr.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

using nn::Expr;

int64_t bitsOf(Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return type.getNumElements() * type.getElementTypeBitWidth();
}

/// The type of a register like `vector` that holds integers of `bits`.
VectorType partsOf(Value vector, unsigned bits) {
  return VectorType::get(bitsOf(vector) / bits, IntegerType::get(vector.getContext(), bits));
}

Value split(ImplicitLocOpBuilder &builder, Value vector, unsigned bits) {
  return builder.createOrFold<vector::BitCastOp>(partsOf(vector, bits), vector);
}

Value call(ImplicitLocOpBuilder &builder, const Twine &intrinsic, Type result,
           ArrayRef<Value> operands) {
  return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr(intrinsic), operands)
      .getResult(0);
}

/// LLVM would regroup integer sums, start their products early and move each sum between registers,
/// all of which spills a full tile. It leaves assembly as it stands.
Value addInOrder(ImplicitLocOpBuilder &builder, Value sums, Value products) {
  const char *add = getElementTypeOrSelf(sums).isInteger(16) ? "vpaddw $2, $0, $0"
                    : bitsOf(sums) == 128                    ? "paddd $2, $0"
                                                             : "vpaddd $2, $0, $0";
  return LLVM::InlineAsmOp::create(builder, sums.getType(), ArrayRef{sums, products}, add,
                                   /*constraints=*/"=v,0,v,~{memory}",
                                   /*has_side_effects=*/true, /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr())
      .getRes();
}

/// Neighbouring products of 16-bit integers, added in 32 bits.
Value multiplyPairs(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) {
  const char *name = bitsOf(lhs) == 128   ? "llvm.x86.sse2.pmadd.wd"
                     : bitsOf(lhs) == 256 ? "llvm.x86.avx2.pmadd.wd"
                                          : "llvm.x86.avx512.pmaddw.d.512";
  return call(builder, name, partsOf(lhs, 32), {split(builder, lhs, 16), split(builder, rhs, 16)});
}

/// Neighbouring products of bytes, added in 16 bits.
Value multiplyBytes(ImplicitLocOpBuilder &builder, Value data, Value weights) {
  const char *name =
      bitsOf(data) == 256 ? "llvm.x86.avx2.pmadd.ub.sw" : "llvm.x86.avx512.pmaddubs.w.512";
  return call(builder, name, partsOf(data, 16),
              {split(builder, data, 8), split(builder, weights, 8)});
}

/// Adds neighbouring 16-bit sums into 32 bits.
Value widen(ImplicitLocOpBuilder &builder, Value sums) {
  return multiplyPairs(builder, sums, Expr(builder, sums).like(1));
}

} // namespace

Value multiplyThenAdd(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return Expr(builder, sums) + Expr(builder, data) * Expr(builder, weights);
}

Value fusedMultiplyAdd(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return vector::FMAOp::create(builder, data, weights, sums);
}

Value vpdpwssd(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return call(builder, "llvm.x86.avx512.vpdpwssd." + Twine(bitsOf(sums)), sums.getType(),
              {sums, split(builder, data, 16), split(builder, weights, 16)});
}

Value pmaddwd(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return addInOrder(builder, sums, multiplyPairs(builder, data, weights));
}

Value vmaeh(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  data = split(builder, data, 16);
  weights = split(builder, weights, 16);
  sums = call(builder, "llvm.s390.vmaeh", sums.getType(), {data, weights, sums});
  return call(builder, "llvm.s390.vmaoh", sums.getType(), {data, weights, sums});
}

Value shiftAndMultiply(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  Expr a(builder, data), b(builder, weights);
  Expr high = (a >> 16) * (b >> 16);
  Expr low = (a << 16 >> 16) * (b << 16 >> 16);
  return Expr(builder, sums) + (high + low);
}

Value pmaddubsw(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return addInOrder(builder, sums, widen(builder, multiplyBytes(builder, data, weights)));
}

Value vpdpbusd(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return call(builder, "llvm.x86.avx512.vpdpbusd." + Twine(bitsOf(sums)), sums.getType(),
              {sums, split(builder, data, 8), split(builder, weights, 8)});
}

Value sdot(ImplicitLocOpBuilder &builder, Value data, Value weights, Value sums) {
  return call(builder, "llvm.aarch64.neon.sdot", sums.getType(),
              {sums, split(builder, data, 8), split(builder, weights, 8)});
}

Value pmulhrsw(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return call(builder,
              bitsOf(a) == 256 ? "llvm.x86.avx2.pmul.hr.sw" : "llvm.x86.avx512.pmul.hr.sw.512",
              a.getType(), {a, b});
}

void forEachProduct(ImplicitLocOpBuilder &builder, const TileOperands &operands,
                    const nn::Size &step, function_ref<void(size_t, Value, Value)> body) {
  const Tile &tile = operands.tile;
  Type word = tile.accumulator;
  SmallVector<Value> weights(operands.weights);
  for (int64_t column = 0; operands.weights.empty() && column < tile.width(); column += tile.lanes)
    weights.push_back(load(builder,
                           advance(builder, operands.panel, word, step * tile.width() + column),
                           tile.vector()));
  size_t sum = 0;
  for (Value row : operands.leftRows) {
    Value scalar = load(builder, advance(builder, row, word, step), word);
    Value data = vector::BroadcastOp::create(builder, tile.vector(), scalar);
    for (Value weight : weights)
      body(sum++, data, weight);
  }
}

void multiplyInSixteenBits(ImplicitLocOpBuilder &builder, const TileOperands &operands,
                           const nn::Size &firstStep, ArrayRef<Value> results) {
  SmallVector<Value> sums(results.size());
  for (int64_t step : llvm::seq(kUnrolledSteps))
    forEachProduct(builder, operands, firstStep + step, [&](size_t sum, Value data, Value weights) {
      Value products = multiplyBytes(builder, data, weights);
      sums[sum] = step == 0 ? products : addInOrder(builder, sums[sum], products);
      if (step + 1 < kUnrolledSteps)
        return;
      Expr wide(builder, widen(builder, sums[sum]));
      store(builder, wide + Expr(builder, load(builder, results[sum], wide.type())), results[sum]);
    });
}

} // namespace stickle::cpu
