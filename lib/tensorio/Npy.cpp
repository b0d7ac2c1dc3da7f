// An .npy file is a magic string, a version, the header's length, a header such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
// and the data.
#include "lib/tensorio/Npy.h"

#include "lib/support/Failure.h"
#include "runtime/Utf8.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

namespace stickle::tensorio {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr bool kIsBigEndian = std::endian::native == std::endian::big;

std::string_view take(std::string_view &file, size_t bytes) {
  if (file.size() < bytes)
    throw Failure("it is truncated");
  std::string_view taken = file.substr(0, bytes);
  file.remove_prefix(bytes);
  return taken;
}

std::string_view skipAny(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view takeHeader(std::string_view &file) {
  if (!file.starts_with(kMagic))
    throw Failure("it is not a NumPy file; numpy.save and numpy.savez write those");
  int version = static_cast<unsigned char>(take(file, kMagic.size() + 2)[kMagic.size()]);
  if (version < 1 || version > 3)
    throw Failure("it has format version ", version, ", but only 1 to 3 are known");
  size_t length = 0, shift = 0;
  for (unsigned char byte : take(file, version == 1 ? 2 : 4))
    length |= size_t{byte} << 8 * shift++;
  return take(file, length);
}

/// The header from the start of `key`'s value on.
std::string_view findValue(std::string_view header, std::string_view key) {
  size_t position = header.find(key);
  if (position == std::string_view::npos)
    throw Failure("its header has no '", key, "'");
  return skipAny(header.substr(position + key.size()), "'\": (");
}

std::string spell(const ElementType &type) {
  return concat(static_cast<char>(type.isInNumpy ? type.kind : NumberKind::Raw), type.bytes);
}

const ElementType *parseType(std::string_view descr) {
  if (descr.starts_with('['))
    throw Failure("it holds records, not numbers");
  descr = skipAny(descr.substr(0, descr.find_first_of("'\"")), "<>|=");
  for (const ElementType &type : kRawTypes)
    if (descr == spell(type))
      return &type;
  if (descr == "f1") // Alone among ml_dtypes' types, this one claims to be a float.
    return findElementType(STICKLE_FLOAT8_E5M2);
  for (const ElementType &type : kElementTypes)
    if (descr == spell(type))
      return &type;
  if (descr.starts_with('O'))
    throw Failure("it holds Python objects; if they are strings, save them with astype(str)");
  throw Failure("its element type '", descr.substr(0, 20), "' is none that a model takes");
}

std::vector<int64_t> parseShape(std::string_view text) {
  std::vector<int64_t> shape;
  while (!text.starts_with(')')) {
    auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc())
      throw Failure("its header has a damaged shape");
    text = skipAny({end, text.end()}, "L, "); // Python 2 wrote 3L.
  }
  return shape;
}

void copyFromFortranOrder(std::string_view source, Tensor &tensor) {
  int64_t bytes = tensor.type->bytes;
  for (int64_t index = 0; index < tensor.size(); ++index) {
    int64_t rest = index, sourceIndex = 0;
    for (auto size = tensor.shape.rbegin(); size != tensor.shape.rend(); rest /= *size++)
      sourceIndex = sourceIndex * *size + rest % *size;
    std::copy_n(&source[sourceIndex * bytes], bytes, &tensor.data[index * bytes]);
  }
}

/// NumPy's strings are cells of one width, filled up with zeros. Those of kind U have 32 bits for
/// each character, and those of kind S hold bytes.
std::optional<ElementType> parseCellType(std::string_view descr) {
  descr = skipAny(descr, "<>|=");
  int32_t width = 0;
  if (descr.starts_with('U') || descr.starts_with('S'))
    std::from_chars(descr.begin() + 1, descr.end(), width);
  if (width <= 0)
    return std::nullopt;
  int64_t unitBytes = descr.starts_with('U') ? 4 : 1;
  return ElementType{.code = STICKLE_UINT8,
                     .kind = NumberKind::Raw,
                     .bits = static_cast<int>(8 * unitBytes),
                     .bytes = unitBytes * width};
}

std::string toUtf8(std::string_view cell, bool isBigEndian) {
  std::string text(cell.size(), '\0');
  char *end = text.data();
  for (; !cell.empty(); cell.remove_prefix(4)) {
    char32_t code = 0;
    for (int byte = 0; byte < 4; ++byte)
      code = code << 8 | static_cast<uint8_t>(cell[isBigEndian ? byte : 3 - byte]);
    if (!utf8::isCharacter(code))
      throw Failure("one of its strings has ", uint32_t{code}, ", which is no character");
    utf8::encode(code, end);
  }
  return {text.data(), end};
}

Tensor readStrings(const Tensor &cells, bool isBigEndian) {
  Tensor strings{.type = &kStringType, .shape = cells.shape};
  for (int64_t index = 0; index < cells.size(); ++index) {
    std::string_view cell(&cells.data[index * cells.type->bytes], cells.type->bytes);
    std::string text = cells.type->bits == 8 ? std::string(cell) : toUtf8(cell, isBigEndian);
    strings.appendString(text.erase(text.find_last_not_of('\0') + 1));
  }
  return strings;
}

std::string formatFile(const std::string &type, std::span<const int64_t> shape,
                       std::span<const std::byte> data) {
  std::string header = concat("{'descr': '", kIsBigEndian ? '>' : '<', type,
                              "', 'fortran_order': False, 'shape': (");
  for (int64_t size : shape)
    header += concat(size, ", ");
  header += "), }";
  // Version 1, with the data on a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  std::string file = concat(kMagic, '\1', '\0', static_cast<char>(header.size()),
                            static_cast<char>(header.size() >> 8), header);
  return file.append(reinterpret_cast<const char *>(data.data()), data.size());
}

std::string formatStrings(const Tensor &strings) {
  int64_t width = 1;
  for (int64_t index = 0; index < strings.size(); ++index)
    width = std::max(width, utf8::countCharacters(strings.stringAt(index)));
  std::vector<char32_t> cells(strings.size() * width);
  for (int64_t index = 0; index < strings.size(); ++index) {
    std::string_view text = strings.stringAt(index);
    char32_t *code = &cells[index * width];
    for (const char *next = text.begin(); next != text.end();)
      *code++ = utf8::decode(next);
  }
  return formatFile(concat('U', width), strings.shape, std::as_bytes(std::span(cells)));
}

} // namespace

Tensor parseNpy(std::string_view file) {
  std::string_view header = takeHeader(file), descr = findValue(header, "descr");
  std::optional<ElementType> cell = parseCellType(descr);
  Tensor tensor{.type = cell ? &*cell : parseType(descr),
                .shape = parseShape(findValue(header, "shape"))};
  // Any count that is too large for the file will do, and this one cannot overflow.
  int64_t count = std::min(countElements(tensor.shape), std::ssize(file) / tensor.type->bytes + 1);
  std::string_view data = take(file, count * tensor.type->bytes);
  if (file.starts_with(kMagic))
    throw Failure("it holds several arrays in a row; numpy.savez saves them by name");
  tensor.data.assign(data.begin(), data.end());
  if (findValue(header, "fortran_order").starts_with("True"))
    copyFromFortranOrder(data, tensor);
  if (cell)
    return readStrings(tensor, descr.starts_with('>'));
  if (descr.starts_with(kIsBigEndian ? '<' : '>'))
    tensor.swapByteOrder();
  return tensor;
}

std::string formatNpy(const Tensor &tensor) {
  if (tensor.holdsStrings())
    return formatStrings(tensor);
  return formatFile(spell(*tensor.type), tensor.shape, std::as_bytes(std::span(tensor.data)));
}

} // namespace stickle::tensorio
