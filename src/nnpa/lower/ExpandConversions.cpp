// Expands zlow.encode and zlow.decode: into the conversion instructions of a z16 or z17, and
// elsewhere into the integer arithmetic of lib/nnpa/DLFloat16.h.
#include "nnpa/lower/Passes.h"

#include "dialect/nn/Ops.h"
#include "dialect/zlow/Ops.h"
#include "ir/Accelerator.h"
#include "ir/Expr.h"
#include "ir/RuntimeCall.h"
#include "ir/Signature.h"
#include "ir/Tensors.h"
#include "lib/nnpa/DLFloat16.h"
#include "runtime/zdnn/Calls.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cfloat>

namespace stickle::nnpa {
namespace {

using nn::Expr;

Expr encodeWithIntegers(const Expr &x) {
  // Halving first keeps the sum below 2^31, and loses only a bit that rounding drops.
  Expr bits = x.bits(), half = (bits & INT32_MAX) >> 1;
  Expr rounded = (half + kDLFloat16RoundingBit / 2) >> (kDLFloat16DroppedBits - 1);
  Expr magnitude = clamp(rounded - kDLFloat16Rebias, 0, kDLFloat16Ninf);
  return (magnitude | ((bits >> 16) & kDLFloat16Sign)).to(x.builder().getI16Type());
}

Expr decodeWithIntegers(const Expr &code) {
  constexpr int32_t kQuietNan = 0x7FC00000;
  Expr wide = code.to(code.builder().getI32Type()), magnitude = wide & kDLFloat16Ninf;
  Expr bits = select(magnitude == 0, 0, (magnitude + kDLFloat16Rebias) << kDLFloat16DroppedBits);
  bits = select(magnitude == kDLFloat16Ninf, kQuietNan, bits);
  return (bits | (wide & INT32_MIN)).as(code.builder().getF32Type());
}

/// The instructions convert eight codes at a time, from or to two registers of floats.
class Instructions {
public:
  explicit Instructions(ImplicitLocOpBuilder &builder) : builder(builder) {}

  Value encode(Value floats) {
    return byEights(floats, [&](Value eight) {
      return call("vcrnfs", VectorType::get(8, builder.getI16Type()),
                  {lanes(eight, 0, 4), lanes(eight, 4, 4)});
    });
  }

  Value decode(Value codes) {
    auto four = VectorType::get(4, builder.getF32Type());
    return byEights(codes, [&](Value eight) {
      Value front = call("vclfnhs", four, {eight});
      return join(front, call("vclfnls", four, {eight}));
    });
  }

private:
  static int64_t lengthOf(Value vector) { return cast<VectorType>(vector.getType()).getDimSize(0); }

  Value call(StringRef name, Type result, SmallVector<Value> operands) {
    // Format 0 is DLFLOAT16.
    operands.push_back(arith::ConstantOp::create(builder, builder.getI32IntegerAttr(0)));
    return LLVM::CallIntrinsicOp::create(builder, result,
                                         builder.getStringAttr("llvm.s390." + name), operands)
        .getResult(0);
  }

  /// Past its end, the vector's last lane repeats.
  Value lanes(Value vector, int64_t first, int64_t count) {
    SmallVector<int64_t> mask;
    for (int64_t lane : llvm::seq(first, first + count))
      mask.push_back(std::min(lane, lengthOf(vector) - 1));
    return vector::ShuffleOp::create(builder, vector, vector, mask);
  }

  Value join(Value front, Value back) {
    // Operands of one length make a single LLVM shuffle.
    int64_t total = lengthOf(front) + lengthOf(back);
    return vector::ShuffleOp::create(builder, front, lanes(back, 0, lengthOf(front)),
                                     llvm::to_vector(llvm::seq(total)));
  }

  Value byEights(Value value, function_ref<Value(Value)> convert) {
    if (!isa<VectorType>(value.getType())) {
      Value eight =
          vector::BroadcastOp::create(builder, VectorType::get(8, value.getType()), value);
      return vector::ExtractOp::create(builder, convert(eight), 0);
    }
    Value all = convert(lanes(value, 0, 8));
    while (lengthOf(all) < lengthOf(value))
      all = join(all, convert(lanes(value, lengthOf(all), 8)));
    return lanes(all, 0, lengthOf(value));
  }

  ImplicitLocOpBuilder &builder;
};

/// Adds the number of lanes past the largest DLFLOAT16, and up to `largest`, to the i64 at
/// `address`.
void countSaturated(const Expr &x, float largest, Value address) {
  ImplicitLocOpBuilder &builder = x.builder();
  Expr magnitude = abs(x);
  Expr isClamped = (magnitude > kDLFloat16Max) & (magnitude <= largest);
  auto combine = [&](vector::CombiningKind kind, Value lanes) -> Value {
    return isa<VectorType>(lanes.getType()) ? vector::ReductionOp::create(builder, kind, lanes)
                                            : lanes;
  };
  auto rarely = scf::IfOp::create(builder, combine(vector::CombiningKind::OR, isClamped));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(rarely.thenBlock());
  Value count = combine(vector::CombiningKind::ADD, isClamped.to(builder.getI64Type()));
  Value pointer =
      LLVM::IntToPtrOp::create(builder, builder.getType<LLVM::LLVMPointerType>(), address);
  LLVM::AtomicRMWOp::create(builder, LLVM::AtomicBinOp::add, pointer, count,
                            LLVM::AtomicOrdering::monotonic);
}

/// Asks the runtime for the address of the call's counter, at the start of `entry`.
Value findCounter(func::FuncOp entry) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(entry.getLoc(), &entry.front());
  Value cell = nn::empty(builder, {}, builder.getI64Type());
  STICKLE_RUNTIME(stickleZdnnFindCounter)
      .call(builder, sizeof(int64_t), {nn::Output<int64_t>{cell}});
  return tensor::ExtractOp::create(builder, cell, ValueRange());
}

/// Gives each function that counts the address of the call's counter.
DenseMap<Operation *, Value> passCounter(ModuleOp module) {
  DenseSet<Operation *> counting;
  module.walk([&](zlow::EncodeOp op) {
    if (op.getCounted())
      counting.insert(op->getParentOfType<func::FuncOp>());
  });
  DenseMap<Operation *, Value> addresses;
  if (counting.empty())
    return addresses;

  auto addressIn = [&](func::FuncOp entry) {
    Value &address = addresses[entry];
    return address ? address : address = findCounter(entry);
  };
  for (auto entry : module.getOps<func::FuncOp>())
    if (entry.isPublic() && counting.contains(entry))
      addressIn(entry);
  SymbolTable symbols(module);
  module.walk([&](nn::LaunchOp launch) {
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    if (!counting.contains(kernel))
      return;
    Value address = addressIn(launch->getParentOfType<func::FuncOp>());
    launch.getInputsMutable().slice(0, 0).append(address);
    if (!addresses.contains(kernel) &&
        succeeded(kernel.insertArgument(0, address.getType(), {}, kernel.getLoc())))
      addresses[kernel] = kernel.getArgument(0);
  });
  return addresses;
}

} // namespace

LogicalResult expandConversions(ModuleOp module, const Target &target) {
  bool hasInstructions = target.has(Features::NnpAssist);
  DenseMap<Operation *, Value> counters = passCounter(module);
  // A count makes the call fall back, as an infinity must, being a range violation to zDNN.
  float largestCounted = module.lookupSymbol(nn::kFallbackName) ? INFINITY : FLT_MAX;
  module.walk([&](Operation *op) {
    if (!isa<zlow::EncodeOp, zlow::DecodeOp>(op))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Expr x(builder, op->getOperand(0));
    Value result;
    if (auto encode = dyn_cast<zlow::EncodeOp>(op)) {
      if (encode.getCounted())
        countSaturated(x, largestCounted, counters.at(op->getParentOfType<func::FuncOp>()));
      if (encode.getSaturating())
        x = clamp(x, -kDLFloat16Max, kDLFloat16Max);
      result = hasInstructions ? Instructions(builder).encode(x) : Value(encodeWithIntegers(x));
    } else {
      result = hasInstructions ? Instructions(builder).decode(x) : Value(decodeWithIntegers(x));
    }
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  });
  return success();
}

} // namespace stickle::nnpa
