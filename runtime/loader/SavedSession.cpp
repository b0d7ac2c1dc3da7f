#include "runtime/loader/SavedSession.h"

#include "runtime/model/Message.h"

#include <array>
#include <bit>
#include <utility>

namespace stickle::loader {
namespace {

using namespace runtime;

constexpr std::string_view kMagic = "STKLSESS";
constexpr int64_t kVersion = 1, kNumberBytes = sizeof(int64_t);
constexpr int64_t kHeaderBytes = kMagic.size() + 2 * kNumberBytes + kStateIdentityBytes;

/// Converts to or from little-endian, for numbers that are `width` bytes wide.
void reorder(void *numbers, int64_t bytes, int64_t width) {
  if constexpr (std::endian::native == std::endian::big)
    for (auto *number = static_cast<char *>(numbers); bytes > 0; bytes -= width, number += width)
      std::reverse(number, number + width);
}

int64_t numberAt(const char *bytes) {
  int64_t number;
  std::memcpy(&number, bytes, sizeof number);
  reorder(&number, sizeof number, sizeof number);
  return number;
}

/// Table k gives what a byte adds to the remainder when k more bytes follow it.
constexpr auto kCrcTables = [] {
  constexpr uint32_t kPolynomial = 0xedb88320;
  std::array<std::array<uint32_t, 256>, kNumberBytes> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto &table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        remainder = remainder >> 1 ^ (remainder & 1 ? kPolynomial : 0);
      table[byte] = remainder;
    }
  }
  return tables;
}();

uint32_t crc32(std::span<const char> bytes) {
  uint32_t remainder = ~0U;
  for (; bytes.size() >= kNumberBytes; bytes = bytes.subspan(kNumberBytes)) {
    uint64_t word = numberAt(bytes.data()) ^ remainder;
    remainder = 0;
    for (int64_t following = kNumberBytes - 1; following >= 0; --following, word >>= 8)
      remainder ^= kCrcTables[following][word & 0xff];
  }
  for (uint8_t byte : bytes)
    remainder = remainder >> 8 ^ kCrcTables[0][(remainder ^ byte) & 0xff];
  return ~remainder;
}

struct Writer {
  void put(std::string_view text) { next = std::ranges::copy(text, next).out; }

  void put(int64_t number) {
    reorder(&number, sizeof number, sizeof number);
    put({reinterpret_cast<const char *>(&number), sizeof number});
  }

  void put(const State &state) {
    put(state.buffer.type);
    put(state.buffer.rank);
    for (int64_t size : std::span(state.shape, state.buffer.rank))
      put(size);
    Runs runs(state);
    runs.copy(next, runs.bytes, state.buffer.data);
    reorder(next, runs.count * runs.bytes, findElementType(state.buffer.type)->numberBytes());
    next += runs.count * runs.bytes;
  }

  char *next;
};

class Reader {
public:
  Reader(std::span<const char> rest, char *message) : rest(rest), message(message) {}

  template <typename... Parts> stickle_status refuse(Parts... reason) const {
    ((Message(message) << "cannot restore the session: ") << ... << reason);
    return STICKLE_ERROR_INPUT;
  }
  stickle_status refuseAsDamaged() const { return refuse("the bytes are truncated or damaged"); }

  /// Null if there are not so many.
  const char *take(int64_t bytes) {
    if (bytes < 0 || bytes > std::ssize(rest))
      return nullptr;
    return std::exchange(rest, rest.subspan(bytes)).data();
  }

  /// No field is ever negative, so that stands for the end of the bytes.
  int64_t takeNumber() {
    const char *bytes = take(kNumberBytes);
    return bytes ? numberAt(bytes) : -1;
  }

  stickle_status take(const stickle_tensor_info &info, State &state) {
    if (takeNumber() != info.type || takeNumber() != info.rank)
      return refuseAsDamaged();
    const ElementType &type = *findElementType(info.type);
    stickle_tensor &buffer = state.buffer = {.type = info.type, .rank = info.rank};
    // The other sizes of an empty tensor still count, in strides.
    constexpr int64_t kMaxExtentBytes = int64_t{1} << 48;
    int64_t extentBytes = buffer.bytes = type.bytes;
    for (int64_t axis = 0; axis < info.rank; ++axis) {
      int64_t size = buffer.shape[axis] = state.shape[axis] = takeNumber();
      if (size < 0 || size > kMaxExtentBytes / extentBytes)
        return refuseAsDamaged();
      if (info.shape[axis] != STICKLE_DYNAMIC && size != info.shape[axis])
        return refuse("state '", Name{info.name}, "' has size ", size, " on axis ", axis,
                      ", but this library was compiled for ", info.shape[axis]);
      extentBytes *= std::max<int64_t>(size, 1);
      buffer.bytes *= size;
    }
    const char *elements = take(buffer.bytes);
    if (!elements)
      return refuseAsDamaged();
    buffer.data = allocateState(buffer.bytes);
    if (!buffer.data)
      return failForMemory(message);
    std::memcpy(buffer.data, elements, buffer.bytes);
    reorder(buffer.data, buffer.bytes, type.numberBytes());
    return STICKLE_OK;
  }

  std::span<const char> rest;

private:
  char *message;
};

} // namespace

std::span<char> saveSession(const StateInfo &info, const State *states) {
  std::span kept(states, states[0].buffer.data ? info.count : 0);
  int64_t bytes = kHeaderBytes + kNumberBytes;
  for (const State &state : kept)
    bytes += (2 + state.buffer.rank) * kNumberBytes + Runs(state, 0).bytes;
  auto *saved = static_cast<char *>(malloc(bytes));
  if (!saved)
    return {};
  Writer writer{saved};
  writer.put(kMagic);
  writer.put(kVersion);
  writer.put({info.identity, kStateIdentityBytes});
  writer.put(std::ssize(kept));
  for (const State &state : kept)
    writer.put(state);
  writer.put(crc32({saved, writer.next}));
  return {saved, writer.next};
}

stickle_status readSession(const StateInfo &info, std::span<const char> saved, State *states,
                           char *message) {
  Reader reader(saved, message);
  const char *magic = reader.take(kMagic.size());
  if (!magic || std::string_view(magic, kMagic.size()) != kMagic)
    return reader.refuse("the bytes are no saved session");
  int64_t version = reader.takeNumber();
  if (version > kVersion)
    return reader.refuse("its format has version ", version,
                         ", but this runtime reads up to version ", kVersion, "; upgrade Stickle");
  if (version < 1 || std::ssize(saved) < kHeaderBytes + kNumberBytes ||
      numberAt(saved.last(kNumberBytes).data()) != crc32(saved.first(saved.size() - kNumberBytes)))
    return reader.refuseAsDamaged();
  if (std::memcmp(reader.take(kStateIdentityBytes), info.identity, kStateIdentityBytes) != 0)
    return reader.refuse("it belongs to another model, or to one with other pairs in --state");

  int64_t count = reader.takeNumber();
  if (count != 0 && count != info.count)
    return reader.refuseAsDamaged();
  for (int64_t index = 0; index < count; ++index)
    if (stickle_status status = reader.take(info.tensors[index], states[index]))
      return status;
  return reader.rest.size() == kNumberBytes ? STICKLE_OK : reader.refuseAsDamaged();
}

} // namespace stickle::loader
