#include "import/onnx/values/Lookup.h"

#include "import/onnx/values/Iteration.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/RuntimeTensors.h"
#include "import/onnx/values/Strings.h"
#include "ir/Storage.h"
#include "runtime/text/KeyTable.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

namespace stickle::onnx {
namespace {

constexpr int64_t kKeyOfNaN = 0x7ff8'0000'0000'0000;

Scalar toKey(const Scalar &number) {
  if (!number.dtype().isFloat())
    return number.to(DType::Int64);
  Scalar wide = number.to(DType::Float64);
  return select(isNaN(wide), kKeyOfNaN, select(wide == 0, 0, wide.bitcast(DType::Int64)));
}

void claim(int32_t &slot, size_t position, Repeated repeated) {
  if (slot < 0 || repeated == Repeated::Last)
    slot = static_cast<int32_t>(position);
}

/// Integers that lie close together index a table, which fuses with the ops around it.
std::optional<Tensor> findCloseKeys(const Tensor &input, ArrayRef<int64_t> keys,
                                    Repeated repeated) {
  auto [least, most] = std::ranges::minmax(keys);
  if (!llvm::isInt<32>(least) || !llvm::isInt<32>(most) || most - least > 4 * keys.size() + 256)
    return std::nullopt;
  std::vector<int32_t> positions(most - least + 1, -1);
  for (auto [position, key] : llvm::enumerate(keys))
    claim(positions[key - least], position, repeated);
  Tensor table = constantList(std::move(positions), DType::Int32);
  return map(input, [&](const Scalar &number) {
    Scalar key = toKey(number), nearest = clamp(key, least, most);
    return select(key == nearest, table.at({nearest - least}).to(DType::Int64), -1);
  });
}

} // namespace

KeyTable::KeyTable(ArrayRef<int64_t> list, DType dtype, Repeated repeated) {
  auto hash = [&](uint64_t start, int64_t key) {
    return dtype == DType::String ? runtime::hashKey(start, constantStrings().textOf(key))
                                  : runtime::hashKey(start, key);
  };
  uint32_t ofAllKeys = std::accumulate(list.begin(), list.end(), uint64_t{0}, hash);
  std::vector<int32_t> positions(llvm::NextPowerOf2(2 * list.size()), -1);
  for (auto [position, key] : llvm::enumerate(list))
    claim(runtime::findSlot(positions.data(), std::ssize(positions), hash(ofAllKeys, key),
                            [&](int32_t other) { return list[other] == key; }),
          position, repeated);
  seed = int64_t{ofAllKeys};
  slots = constantList(std::move(positions), DType::Int32);
  keys = constantList(list.vec(), DType::Int64);
}

Tensor findKeys(const Tensor &input, ArrayRef<int64_t> keys, Repeated repeated) {
  if (keys.empty())
    return full(input.shape(), -1);
  if (input.dtype().isInteger())
    if (std::optional<Tensor> positions = findCloseKeys(input, keys, repeated))
      return *positions;
  KeyTable table(keys, input.dtype(), repeated);
  Tensor sought = holdsStrings(input) || input.dtype() == DType::Int64 ? input : map(input, toKey);
  Result<> positions(input.shape(), DType::Int64);
  (holdsStrings(input) ? STICKLE_RUNTIME(stickleFindStrings) : STICKLE_RUNTIME(stickleFindNumbers))
      .call(builder(), kAnyAlignment,
            {table.seed, table.slots.count(), in<int32_t>(table.slots), in(table.keys),
             input.count(), in(sought), positions});
  return positions.tensor();
}

int64_t keyOfFloat(double number) {
  return std::isnan(number) ? kKeyOfNaN : number == 0 ? 0 : std::bit_cast<int64_t>(number);
}

std::vector<int64_t> keysIn(const Tensor &stored) {
  DType dtype = stored.dtype();
  std::vector<int64_t> keys;
  if (stored.isKnown()) {
    for (const Scalar &key : stored.elements())
      keys.push_back(dtype.isFloat() ? keyOfFloat(*key.real()) : *key.integer());
    return keys;
  }
  DenseResourceElementsAttr resource;
  if (!matchPattern(stored.value(), m_Constant(&resource)))
    refuse("its keys cannot be a sparse tensor");
  unsigned width = nn::storageBytes(dtype.type());
  for (ArrayRef<char> rest = resource.getData(); !rest.empty(); rest = rest.drop_front(width)) {
    APInt bits(8 * width, 0);
    llvm::LoadIntFromMemory(bits, reinterpret_cast<const uint8_t *>(rest.data()), width);
    if (auto real = dyn_cast<FloatType>(dtype.type()))
      keys.push_back(keyOfFloat(
          APFloat(real.getFloatSemantics(), bits.trunc(real.getWidth())).convertToDouble()));
    else
      keys.push_back(dtype.isSigned() ? bits.getSExtValue() : bits.getZExtValue());
  }
  return keys;
}

Tensor valuesAt(const Tensor &positions, const Tensor &values, const Scalar &fallback) {
  return map(positions, [&](const Scalar &position) {
    return select(position < 0, fallback.to(values.dtype()), values.at({max(position, 0)}));
  });
}

} // namespace stickle::onnx
