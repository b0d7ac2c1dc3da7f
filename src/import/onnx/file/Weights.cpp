#include "import/onnx/file/Weights.h"

#include "import/FileKind.h"
#include "import/onnx/values/Bits.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/Strings.h"
#include "ir/Constants.h"

#include "llvm/Support/LEB128.h"
#include "llvm/Support/Path.h"

namespace stickle::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are used as they lie");

uint64_t countElements(const TensorProto &proto) {
  expectPossibleShape(toShape(proto.dims));
  return *nn::product(toShape(proto.dims)).constant();
}

/// How far apart the elements lie. Those narrower than a byte are packed, from the low bits up,
/// except for bools, and for 6-bit floats in a list of integers.
unsigned strideBits(const TensorProto &proto, DType dtype) {
  bool isListed = !proto.isExternal && (!proto.varints.empty() || !proto.words.empty());
  return dtype.isBool() || (dtype.bits() == 6 && isListed) ? 8 : dtype.bits();
}

uint64_t packedBytes(const TensorProto &proto, DType dtype) {
  return llvm::divideCeil(countElements(proto) * strideBits(proto, dtype), 8);
}

/// Quantized weights would take several times their room in the file if each had a byte.
bool staysPacked(const TensorProto &proto, DType dtype) {
  constexpr uint64_t kMaxUnpackedElements = 4096;
  return dtype.isInteger() && dtype.bits() < 8 && countElements(proto) > kMaxUnpackedElements;
}

std::string unpack(StringRef packed, uint64_t count, unsigned stride, DType dtype) {
  unsigned bits = dtype.bits();
  std::string bytes(count, 0);
  for (uint64_t position : llvm::seq(count)) {
    uint64_t first = position * stride, last = first + bits - 1;
    uint64_t pair = uint8_t(packed[first / 8]) | uint8_t(packed[last / 8]) << 8;
    uint64_t field = (pair >> first % 8) % (1U << bits);
    bytes[position] = dtype.isSigned() ? llvm::SignExtend64(field, bits) : field;
  }
  return bytes;
}

} // namespace

/// Only the spelling is judged. Links are followed, since Hugging Face's cache is made of them.
SmallString<256> pathBeside(StringRef model, StringRef location) {
  namespace path = llvm::sys::path;
  // A model that was saved on Windows has its separators.
  std::string relative = path::convert_to_slash(location, path::Style::windows);
  if (location.empty() || location.contains('\0') || path::is_absolute(relative) ||
      path::is_absolute(relative, path::Style::windows) ||
      llvm::is_contained(llvm::split(relative, '/'), ".."))
    refuse("its data must be in a file within the model's folder, not at '{0}'", location);
  SmallString<256> whole = path::parent_path(model);
  path::append(whole, relative);
  return whole;
}

Weights::Bytes Weights::externalBytes(const TensorProto &proto, uint64_t expected) {
  StringRef location = proto.location;
  SmallString<256> name = pathBeside(model->getBufferIdentifier(), location);
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(name, status) || !llvm::sys::fs::is_regular_file(status))
    refuse("its data is in '{0}', but there is no such file", name);
  auto &[file, claimedBytes] = externalFiles[status.getUniqueID()];
  if (!file) {
    auto opened = llvm::MemoryBuffer::getFile(name, false, /*RequiresNullTerminator=*/false);
    if (!opened)
      refuse("cannot read its data from '{0}': {1}", name, opened.getError().message());
    if (isLfsPointer((*opened)->getBuffer()))
      refuse("its data is in '{0}', which is a Git LFS pointer; `git lfs pull` fetches it", name);
    file = std::move(*opened);
  }

  uint64_t offset = 0, length = expected;
  if ((!proto.offset.empty() && proto.offset.getAsInteger(10, offset)) ||
      (!proto.length.empty() && proto.length.getAsInteger(10, length)))
    refuse("the offset and length of its data must be whole numbers");
  if (offset > file->getBufferSize() || length > file->getBufferSize() - offset)
    refuse("its data is {0} bytes at offset {1} of '{2}', which has only {3}", length, offset,
           location, file->getBufferSize());
  // Tied weights share their bytes, but each use may take room in the library.
  constexpr uint64_t kMaxUses = 64, kSpareBytes = 64 << 20;
  claimedBytes += length;
  if (claimedBytes > kMaxUses * file->getBufferSize() + kSpareBytes)
    refuse("the model's tensors use the bytes of '{0}' more than {1} times over", location,
           kMaxUses);
  return {file->getBuffer().substr(offset, length), file};
}

Weights::Bytes Weights::storedBytes(const TensorProto &proto, DType dtype) {
  if (proto.isExternal)
    return externalBytes(proto, packedBytes(proto, dtype));
  if (proto.varints.empty() && proto.words.empty())
    return {proto.raw, model};
  auto bytes = std::make_shared<std::string>(proto.raw);
  auto append = [&, width = llvm::divideCeil(dtype.bits(), 8)](uint64_t word) {
    bytes->append(reinterpret_cast<const char *>(&word), width);
  };
  const char *damage = nullptr;
  for (const uint8_t *next = proto.varints.bytes_begin(); next != proto.varints.bytes_end();) {
    append(llvm::decodeULEB128AndInc(next, proto.varints.bytes_end(), &damage));
    if (damage)
      refuse("its data is damaged");
  }
  llvm::for_each(proto.words, append);
  return {*bytes, bytes};
}

/// With at least a byte for each element, unless the tensor stays packed.
Weights::Bytes Weights::wholeBytes(const TensorProto &proto, DType dtype) {
  uint64_t count = countElements(proto);
  if (dtype == DType::String) {
    if (proto.strings.size() != count)
      refuse("it has {0} strings, but its shape needs {1}", proto.strings.size(), count);
    auto handles =
        std::make_shared<std::vector<int64_t>>(constantStrings().handlesOf(proto.strings));
    return {{reinterpret_cast<const char *>(handles->data()), count * sizeof(int64_t)}, handles};
  }
  Bytes bytes = storedBytes(proto, dtype);
  if (bytes.contents.size() != packedBytes(proto, dtype))
    refuse("it has {0} bytes of data, but {1} elements of {2} take {3}", bytes.contents.size(),
           count, dtype.name(), packedBytes(proto, dtype));
  if (dtype.bits() >= 8 || staysPacked(proto, dtype))
    return bytes;
  auto whole = std::make_shared<std::string>(
      dtype.isBool() ? bytes.contents.str()
                     : unpack(bytes.contents, count, strideBits(proto, dtype), dtype));
  if (dtype.isBool())
    llvm::transform(*whole, whole->begin(), [](char byte) { return byte != 0; });
  return {*whole, whole};
}

Tensor Weights::loadDense(const TensorProto &proto) {
  DType dtype = DType::fromOnnx(proto.type);
  Shape shape = toShape(proto.dims);
  bool isPacked = staysPacked(proto, dtype);
  auto tensorOf = [&](Value constant) {
    if (!isPacked)
      return Tensor(constant, dtype);
    Tensor numbers = unpackBits({constant, DType::UInt8}, dtype.bits(), dtype.isUnsigned());
    return numbers.sliceAxis(0, 0, nn::product(shape)).reshape(shape);
  };
  if (TypedAttr known = loaded.lookup(&proto))
    return tensorOf(arith::ConstantOp::create(builder(), known));
  Bytes bytes = wholeBytes(proto, dtype);
  // Long lists of integers may still be sizes, as Split's are.
  constexpr int64_t kMaxSizeListLength = 1024;
  if (dtype == DType::Int64 && shape.size() == 1 && proto.dims[0] <= kMaxSizeListLength) {
    Scalars elements;
    for (int64_t position : llvm::seq(proto.dims[0]))
      elements.push_back(llvm::support::endian::read64le(bytes.contents.data() + 8 * position));
    return Tensor::of(elements, dtype);
  }
  Value constant = nn::constantFromBytes(
      builder(),
      nn::tensorType(isPacked ? Shape{Size(bytes.contents.size())} : shape, dtype.type()),
      {bytes.contents.data(), bytes.contents.size()}, bytes.owner);
  loaded[&proto] = constant.getDefiningOp<arith::ConstantOp>().getValue();
  return tensorOf(constant);
}

Tensor Weights::load(const TensorProto &proto) {
  Tensor values = loadDense(proto);
  if (!proto.sparseIndices)
    return values;

  // Indices are either positions or rows of coordinates.
  Shape shape = toShape(proto.denseDims);
  expectPossibleShape(shape);
  Tensor indices = loadDense(*proto.sparseIndices);
  Size count = values.expectRank(1, "the values").dim(0), total = nn::product(shape);
  Shape extents = indices.rank() == 1 ? Shape{total} : shape;
  indices = indices.reshapeChecked({count, Size(extents.size())});
  Tensor dense = update(zeros(total, values.dtype()), [&](const Buffer &out) {
    forEach(count, [&](const Scalar &entry) {
      Size position;
      for (auto [axis, extent] : llvm::enumerate(extents))
        position = position * extent + indices.at({entry, axis}).size();
      when(Scalar(position) >= 0 && Scalar(position) < total,
           [&] { out.set({position}, values.at({entry})); });
    });
  });
  return dense.reshape(shape);
}

} // namespace stickle::onnx
