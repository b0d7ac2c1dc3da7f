#include "emit/Weights.h"

#include "ir/Storage.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace stickle::emit {
namespace {

/// A few characters of text can describe tensors of one repeated value that would fill the disk.
constexpr int64_t kMaxRepeatedBytes = 256 << 20;

void writeSwapped(raw_ostream &stream, ArrayRef<char> bytes, size_t width) {
  constexpr size_t kChunkBytes = 1 << 20;
  for (size_t start = 0; start < bytes.size(); start += kChunkBytes) {
    auto chunk = llvm::to_vector<0>(bytes.drop_front(start).take_front(kChunkBytes));
    for (char *element = chunk.begin(); element != chunk.end(); element += width)
      std::reverse(element, element + width);
    stream << chunk;
  }
}

/// The elements of a dense or resource constant as a buffer holds them, in the host's order.
/// `storage` keeps them if the attribute has them in another form.
ArrayRef<char> bytesOf(ElementsAttr elements, std::vector<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return resource.getData();
  auto dense = cast<DenseElementsAttr>(elements);
  Type type = dense.getElementType();
  unsigned width = nn::storageBytes(type);
  if (!dense.isSplat() && (type.isIndex() || type.getIntOrFloatBitWidth() == 8 * width))
    return dense.getRawData();

  if (isa<FloatType>(type))
    dense = dense.bitcast(IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth()));
  storage.resize(nn::countBytes(elements.getType()));
  for (auto [position, bits] : llvm::enumerate(dense.getValues<APInt>()))
    llvm::StoreIntToMemory(width == 1 ? bits.zext(8) : bits.sext(8 * width),
                           reinterpret_cast<uint8_t *>(&storage[position * width]), width);
  return storage;
}

} // namespace

FailureOr<int64_t> Weights::add(Location loc, ElementsAttr elements, int64_t alignment) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    if (resource.getData().size() != nn::countBytes(elements.getType()))
      return emitError(loc) << "a constant of type " << elements.getType() << " has "
                            << resource.getData().size() << " bytes of data";
    std::pair contents(nn::storageBytes(elements.getElementType()),
                       StringRef(resource.getData().data(), resource.getData().size()));
    elements = resources.try_emplace(contents, elements).first->second;
  } else if (!isa<DenseIntOrFPElementsAttr>(elements)) {
    return emitError(loc) << "only dense constants are supported";
  }
  if (auto known = offsets.find(elements); known != offsets.end() && known->second % alignment == 0)
    return known->second;
  unsigned width = nn::storageBytes(elements.getElementType());
  ElementsAttr stored = elements;
  int64_t repeats = 1;
  if (auto splat = dyn_cast<SplatElementsAttr>(elements)) {
    if (elements.getNumElements() > (kMaxRepeatedBytes - repeatedBytes) / width)
      return emitError(loc) << "constants of one repeated value may take at most "
                            << kMaxRepeatedBytes << " bytes in all";
    repeatedBytes += nn::countBytes(elements.getType());
    stored = splat.resizeSplat(splat.getType().clone({1}));
    repeats = splat.getNumElements();
  }
  int64_t offset = llvm::alignTo(endOffset, alignment);
  Entry &entry = entries.emplace_back(Entry{offset, repeats, width});
  entry.bytes = bytesOf(stored, entry.storage);
  endOffset = offset + nn::countBytes(elements.getType());
  return offsets[elements] = offset;
}

void Weights::write(raw_ostream &stream, bool bigEndian) const {
  bool swap = bigEndian != (std::endian::native == std::endian::big);
  int64_t written = 0;
  for (const Entry &entry : entries) {
    stream.write_zeros(entry.offset - written);
    for (int64_t repeat = 0; repeat < entry.repeats; ++repeat) {
      if (swap)
        writeSwapped(stream, entry.bytes, entry.elementBytes);
      else
        stream.write(entry.bytes.data(), entry.bytes.size());
    }
    written = entry.offset + entry.repeats * entry.bytes.size();
  }
}

} // namespace stickle::emit
