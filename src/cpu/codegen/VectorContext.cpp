#include "cpu/codegen/VectorContext.h"

#include "cpu/codegen/Memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

namespace stickle::cpu {
namespace {

bool isVector(Value value) { return isa<VectorType>(value.getType()); }

/// 0, 1, 2 and so on.
Value laneNumbers(ImplicitLocOpBuilder &builder, int64_t width, Type type) {
  SmallVector<Attribute> numbers;
  for (int64_t lane : llvm::seq(width))
    numbers.push_back(builder.getIntegerAttr(type, lane));
  return arith::ConstantOp::create(builder,
                                   DenseElementsAttr::get(VectorType::get(width, type), numbers));
}

/// Lane `i` of the result is lane `source(i)` of the two vectors laid end to end.
Value shuffle(ImplicitLocOpBuilder &builder, Value first, Value second, int64_t width,
              function_ref<int64_t(int64_t)> source) {
  return vector::ShuffleOp::create(builder, first, second,
                                   llvm::map_to_vector(llvm::seq(width), source));
}

Value firstLanes(ImplicitLocOpBuilder &builder, const Size &count, int64_t width) {
  Type type = builder.getI32Type();
  Value limit = builder.createOrFold<arith::IndexCastOp>(type, count.build(builder));
  limit = builder.createOrFold<vector::BroadcastOp>(VectorType::get(width, type), limit);
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                             laneNumbers(builder, width, type), limit);
}

} // namespace

Value pointerTo(ImplicitLocOpBuilder &builder, const Address &address) {
  return advance(builder, address.pointer, address.element, address.offset);
}

VectorContext::VectorContext(Value counter, int64_t width, Value mask)
    : counter(counter), width(width), mask(mask) {}

std::optional<Size> VectorContext::strideOf(const Size &size) const {
  if (width == 1)
    return 0;
  if (llvm::any_of(named, [&](const auto &entry) { return size.dependsOn(entry.first); }))
    return std::nullopt;
  return size.strideAlong(counter);
}

bool VectorContext::varies(const Size &size) const { return strideOf(size) != Size(0); }

VectorContext VectorContext::where(ImplicitLocOpBuilder &builder, Value condition) const {
  VectorContext fewer = *this;
  fewer.mask = mask ? arith::AndIOp::create(builder, mask, condition) : condition;
  return fewer;
}

Size VectorContext::name(ImplicitLocOpBuilder &builder, Value index) {
  if (!isVector(index))
    return Size::symbol(index);
  named.emplace_back(ub::PoisonOp::create(builder, builder.getIndexType()), index);
  return Size::symbol(named.back().first);
}

Value VectorContext::build(ImplicitLocOpBuilder &builder, const Size &size) const {
  if (!varies(size))
    return size.build(builder);
  IRMapping vectors;
  vectors.map(counter, arith::AddIOp::create(builder, broadcast(builder, counter),
                                             laneNumbers(builder, width, counter.getType())));
  for (auto [symbol, vector] : named)
    vectors.map(symbol, vector);

  Block scalarCode;
  ImplicitLocOpBuilder scalarBuilder(builder.getLoc(), builder.getContext());
  scalarBuilder.setInsertionPointToEnd(&scalarCode);
  Value result = size.build(scalarBuilder);
  for (Operation &op : scalarCode) {
    auto operands = llvm::map_to_vector(
        op.getOperands(), [&](Value value) { return vectors.lookupOrDefault(value); });
    vectors.map(op.getResults(), apply(builder, op, operands)->getResults());
  }
  return vectors.lookup(result);
}

Value VectorContext::broadcast(ImplicitLocOpBuilder &builder, Value value) const {
  if (width == 1 || isVector(value))
    return value;
  return builder.createOrFold<vector::BroadcastOp>(vectorOf(value.getType()), value);
}

Operation *VectorContext::apply(ImplicitLocOpBuilder &builder, Operation &op,
                                ValueRange operands) const {
  bool widen = width > 1 && llvm::any_of(operands, isVector);
  auto arguments = llvm::map_to_vector(
      operands, [&](Value operand) { return widen ? broadcast(builder, operand) : operand; });
  Operation *copy = builder.clone(op);
  copy->setOperands(arguments);
  if (widen)
    for (Value result : copy->getResults())
      result.setType(vectorOf(result.getType()));
  return copy;
}

Value VectorContext::load(ImplicitLocOpBuilder &builder, const Address &address) const {
  const auto &[base, element, offset] = address;
  std::optional<Size> stride = strideOf(offset);
  if (stride == Size(0))
    return cpu::load(builder, pointerTo(builder, address), element);
  if (stride == Size(1))
    return cpu::load(builder, pointerTo(builder, address), vectorOf(element), mask);
  if (!stride || mask)
    return cpu::load(builder, advance(builder, base, element, build(builder, offset)),
                     vectorOf(element), mask);

  Value first = pointerTo(builder, address);
  if (std::optional<int64_t> step = stride->constant();
      step >= -kMaxShuffledStride && step <= kMaxShuffledStride)
    return loadSpaced(builder, first, element, *step);
  // Evenly spaced elements come faster one by one than through a gather.
  Values elements;
  for (int64_t lane : llvm::seq(width))
    elements.push_back(
        cpu::load(builder, advance(builder, first, element, *stride * lane), element));
  return vector::FromElementsOp::create(builder, vectorOf(element), elements);
}

Value VectorContext::loadSharingIndices(ImplicitLocOpBuilder &builder,
                                        const Address &address) const {
  if (mask || strideOf(address.offset))
    return load(builder, address);
  const auto &[base, element, offset] = address;
  Size common = offset.substitute(
      [&](Value symbol) { return varies(Size::symbol(symbol)) ? 0 : Size::symbol(symbol); });
  Value start = advance(builder, base, element, common);
  Value rest = broadcast(builder, build(builder, offset - common));
  Values elements;
  for (int64_t lane : llvm::seq(width)) {
    Value own = vector::ExtractOp::create(builder, rest, lane);
    elements.push_back(cpu::load(builder, advance(builder, start, element, own), element));
  }
  return vector::FromElementsOp::create(builder, vectorOf(element), elements);
}

Value VectorContext::loadSpaced(ImplicitLocOpBuilder &builder, Value first, Type element,
                                int64_t stride) const {
  int64_t lowest = std::min<int64_t>(stride * (width - 1), 0);
  int64_t last = std::max<int64_t>(stride * (width - 1), 0) - (width - 1);
  Value picked;
  for (int64_t part : llvm::seq(std::abs(stride))) {
    // The last part starts early, so that nothing past the last element is read.
    int64_t start = std::min(lowest + part * width, last);
    Value loaded = cpu::load(builder, advance(builder, first, element, start), vectorOf(element));
    picked = shuffle(builder, picked ? picked : loaded, loaded, width, [&](int64_t lane) {
      int64_t within = lane * stride - start;
      return within >= 0 && within < width ? width + within : lane;
    });
  }
  return picked;
}

bool VectorContext::canLoadTransposed(const Size &offset, int64_t rows) const {
  std::optional<Size> stride = strideOf(offset);
  return !mask && width % rows == 0 && stride && stride != Size(0) && stride != Size(1);
}

Values VectorContext::loadTransposed(ImplicitLocOpBuilder &builder, const Address &address,
                                     int64_t rows) const {
  Size stride = *strideOf(address.offset);
  Value first = pointerTo(builder, address);
  Values lines;
  for (int64_t lane : llvm::seq(width))
    lines.push_back(cpu::load(builder, advance(builder, first, address.element, stride * lane),
                              VectorType::get(rows, address.element)));

  // A square is transposed by exchanging its off-diagonal quarters, then theirs, and so on.
  for (int64_t half = rows / 2; half > 0; half /= 2) {
    for (int64_t line : llvm::seq(width)) {
      if (line & half)
        continue;
      Value upper = lines[line], lower = lines[line + half];
      lines[line] = shuffle(builder, upper, lower, rows,
                            [&](int64_t i) { return i & half ? rows + i - half : i; });
      lines[line + half] = shuffle(builder, upper, lower, rows,
                                   [&](int64_t i) { return i & half ? rows + i : i + half; });
    }
  }
  // Then the squares go side by side.
  for (int64_t length = rows; length < width; length *= 2)
    for (int64_t start = 0; start < width; start += 2 * length)
      for (int64_t line : llvm::seq(start, start + rows))
        lines[line] = shuffle(builder, lines[line], lines[line + length], 2 * length,
                              [](int64_t i) { return i; });
  lines.resize(rows);
  return lines;
}

void VectorContext::store(ImplicitLocOpBuilder &builder, Value value,
                          const Address &address) const {
  std::optional<Size> stride = strideOf(address.offset);
  bool contiguous = width == 1 || stride == Size(1);
  if (!contiguous && stride && !mask) {
    // Evenly spaced elements go faster one by one than through a scatter.
    Value first = pointerTo(builder, address), all = broadcast(builder, value);
    for (int64_t lane : llvm::seq(width))
      cpu::store(builder, vector::ExtractOp::create(builder, all, lane),
                 advance(builder, first, address.element, *stride * lane));
    return;
  }
  Value offset = contiguous ? address.offset.build(builder)
                            : broadcast(builder, build(builder, address.offset));
  cpu::store(builder, broadcast(builder, value),
             advance(builder, address.pointer, address.element, offset), mask);
}

void VectorContext::storeInterleaved(ImplicitLocOpBuilder &builder, ValueRange values,
                                     const Address &address) const {
  int64_t count = values.size();
  for (int64_t part : llvm::seq(count)) {
    auto laneAt = [&](int64_t place) { return (part * width + place) / count; };
    Value mixed = broadcast(builder, values.front());
    for (int64_t next : llvm::seq<int64_t>(1, count))
      mixed = shuffle(builder, mixed, broadcast(builder, values[next]), width, [&](int64_t place) {
        if ((part * width + place) % count == next)
          return width + laneAt(place);
        return next == 1 ? laneAt(place) : place;
      });
    cpu::store(builder, mixed,
               advance(builder, address.pointer, address.element, address.offset + part * width),
               mask ? shuffle(builder, mask, mask, width, laneAt) : nullptr);
  }
}

Values buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end,
                 const Size &step, ValueRange initial,
                 function_ref<Values(Value, ValueRange)> body) {
  Values bounds{begin.build(builder), end.build(builder), step.build(builder)};
  auto loop = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2], initial);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  Values next = body(loop.getInductionVar(), loop.getRegionIterArgs());
  if (!initial.empty())
    scf::YieldOp::create(builder, next);
  return loop.getResults();
}

void buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end, const Size &step,
               function_ref<void(Value)> body) {
  buildLoop(builder, begin, end, step, {}, [&](Value counter, ValueRange) {
    body(counter);
    return Values();
  });
}

void buildLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &end,
               function_ref<void(const Size &)> body) {
  if (end - begin == 1)
    return body(begin);
  buildLoop(builder, begin, end, 1, [&](Value counter) { body(Size::symbol(counter)); });
}

Values buildVectorLoop(ImplicitLocOpBuilder &builder, const Size &begin, const Size &count,
                       int64_t width, ValueRange initial,
                       function_ref<Values(VectorContext, ValueRange)> body) {
  Size rest = count.mod(width), whole = count - rest;
  Values carried = initial;
  auto steps = [&](const Size &from, const Size &to, Value mask) {
    carried = buildLoop(builder, begin + from, begin + to, width, carried,
                        [&](Value counter, ValueRange values) {
                          return body(VectorContext(counter, width, mask), values);
                        });
  };
  if (whole != 0)
    steps(0, whole, {});
  if (rest != 0)
    steps(whole, count, firstLanes(builder, rest, width));
  return carried;
}

void buildVectorMap(ImplicitLocOpBuilder &builder, const Size &begin, const Size &count,
                    int64_t width, function_ref<void(const VectorContext &)> body) {
  auto run = [&](const Size &first, const Size &length) {
    buildVectorLoop(builder, first, length, width, {}, [&](const VectorContext &lanes, ValueRange) {
      body(lanes);
      return Values();
    });
  };
  Size rest = count.mod(width);
  if (rest == 0 || count.constant() < width)
    return run(begin, count);
  run(begin, count - rest);
  run(begin + count - width, width);
}

int64_t chooseWidth(const Size &count, int64_t lanes, int64_t registers) {
  // Masks cost more than a few scalar steps.
  constexpr int64_t kMinLanes = 4;
  std::optional<int64_t> fixed = count.constant();
  if (fixed && *fixed < lanes)
    return *fixed < kMinLanes ? 1 : int64_t(llvm::PowerOf2Ceil(*fixed));
  // After so many steps, one more for the rest hardly counts.
  constexpr int64_t kManySteps = 16;
  if (int64_t widest = llvm::bit_floor<uint64_t>(lanes * registers); fixed >= kManySteps * widest)
    return widest;
  for (int64_t width = lanes * registers; width >= lanes; width -= lanes)
    if (count.mod(width) == 0 && llvm::isPowerOf2_64(width))
      return width;
  return registers > 1 && count.estimate() >= 4 * lanes ? 2 * lanes : lanes;
}

} // namespace stickle::cpu
