// Reads the wire format of Protocol Buffers in place, for ONNX's models and its tensor files.
// Damaged data throws a protozero::exception.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace stickle::protobuf {

using protozero::pbf_wire_type;

/// The value of one field. A field of the wrong wire type means that the file is damaged.
class Field {
public:
  explicit Field(protozero::pbf_reader &reader) : wireType(reader.wire_type()) {
    if (wireType == pbf_wire_type::length_delimited) {
      protozero::data_view view = reader.get_view();
      contents = {view.data(), view.size()};
    } else if (wireType == pbf_wire_type::varint) {
      word = reader.get_uint64();
    } else {
      word = wireType == pbf_wire_type::fixed32 ? reader.get_fixed32() : reader.get_fixed64();
    }
  }

  std::string_view bytes() const { return expect(pbf_wire_type::length_delimited).contents; }
  int64_t integer() const { return expect(pbf_wire_type::varint).word; }
  bool isPacked() const { return wireType == pbf_wire_type::length_delimited; }

  /// Visits the elements of a repeated number, packed or not.
  template <typename Visitor> void forEachWord(pbf_wire_type encoding, Visitor visit) const {
    if (!isPacked())
      return visit(expect(encoding).word);
    int width = encoding == pbf_wire_type::fixed32 ? 4 : 8;
    for (const char *next = contents.data(), *end = next + contents.size(); next != end;) {
      if (encoding == pbf_wire_type::varint) {
        visit(protozero::decode_varint(&next, end));
        continue;
      }
      if (end - next < width)
        throw protozero::end_of_buffer_exception();
      uint64_t littleEndian = 0;
      for (int byte = 0; byte < width; ++byte)
        littleEndian |= uint64_t{static_cast<uint8_t>(*next++)} << 8 * byte;
      visit(littleEndian);
    }
  }

  template <typename List>
  void appendTo(List &list, pbf_wire_type encoding = pbf_wire_type::varint) const {
    forEachWord(encoding, [&](uint64_t element) { list.push_back(element); });
  }

private:
  const Field &expect(pbf_wire_type wanted) const {
    if (wireType != wanted)
      throw protozero::unknown_pbf_wire_type_exception();
    return *this;
  }

  pbf_wire_type wireType;
  std::string_view contents;
  uint64_t word = 0;
};

/// Calls `visit` with the number and the Field of each.
template <typename Visitor> void forEachField(std::string_view message, Visitor visit) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    unsigned number = reader.tag();
    visit(number, Field(reader));
  }
}

} // namespace stickle::protobuf
