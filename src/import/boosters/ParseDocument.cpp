// Builds a Document from the events of nlohmann's parsers.
#include "import/Limits.h"
#include "import/Refusal.h"
#include "import/boosters/Document.h"

#include <nlohmann/json.hpp>

namespace stickle::boosters {
namespace {

using enum Document::Kind;

class DocumentBuilder : public nlohmann::json_sax<nlohmann::json> {
public:
  explicit DocumentBuilder(size_t fileBytes) : fileBytes(fileBytes), open(1, {List}) {}
  Document finish() { return std::move(open.front().items.front()); }

  bool null() override { return addNumber(NAN); }
  bool boolean(bool truth) override { return addNumber(truth); }
  bool number_integer(int64_t number) override {
    if (number < -kMaxExactInteger || number > kMaxExactInteger)
      open.back().longIntegers[open.back().numbers.size()] = number;
    return addNumber(double(number));
  }
  bool number_unsigned(uint64_t number) override {
    return number > INT64_MAX ? addNumber(double(number)) : number_integer(int64_t(number));
  }
  bool number_float(double number, const std::string &) override { return addNumber(number); }
  bool string(std::string &text) override { return add({Text, nextName(), text}); }
  bool binary(binary_t &) override { return null(); }

  bool key(std::string &text) override {
    return lastKey = std::make_shared<std::string>(text), true;
  }
  bool start_object(size_t) override { return start(Object); }
  bool start_array(size_t) override { return start(List); }
  bool end_object() override { return add(open.pop_back_val()); }
  bool end_array() override { return add(open.pop_back_val()); }

  bool parse_error(size_t position, const std::string &,
                   const nlohmann::json::exception &error) override {
    if (position > fileBytes)
      refuse("it is cut short");
    // The rest of the message may quote much of the file.
    refuse("it is damaged: {0}", StringRef(error.what()).split("] ").second.split(';').first);
  }

private:
  std::shared_ptr<const std::string> nextName() const {
    return open.back().kind == Object ? lastKey : open.back().name;
  }

  bool start(Document::Kind kind) {
    if (open.size() > kMaxNesting)
      refuse("it nests more than {0} deep", kMaxNesting);
    open.push_back({kind, nextName()});
    return true;
  }

  bool add(Document item) {
    open.back().items.push_back(std::move(item));
    return true;
  }

  bool addNumber(double number) {
    // UBJSON can state any number of nulls in a few bytes.
    if (++numberCount > fileBytes)
      refuse("it is damaged: it has more numbers than bytes");
    open.back().numbers.push_back(number);
    return true;
  }

  size_t fileBytes, numberCount = 0;
  /// The objects and lists that have not ended, after one that receives the whole.
  SmallVector<Document, 0> open;
  std::shared_ptr<const std::string> lastKey;
};

Document parse(StringRef bytes, nlohmann::json::input_format_t format) {
  DocumentBuilder builder(bytes.size());
  nlohmann::json::sax_parse(bytes.begin(), bytes.end(), &builder, format);
  return builder.finish();
}

} // namespace

std::string replaceNonfinite(StringRef text) {
  std::string plain;
  for (bool isQuoted = false; !text.empty();) {
    if (!isQuoted && text.front() == 'N' && text.consume_front("NaN")) {
      plain += "null";
    } else if (!isQuoted && text.front() == 'I' && text.consume_front("Infinity")) {
      plain += "1e39";
    } else {
      isQuoted ^= text.front() == '"';
      size_t length = text.front() == '\\' ? 2 : 1;
      plain += text.take_front(length);
      text = text.substr(length);
    }
  }
  return plain;
}

Document parseDocument(StringRef contents) {
  // In JSON, the first key starts with a quote. In UBJSON it starts with the type of its length.
  if (contents.size() > 1 && llvm::isAlpha(contents[1]))
    return parse(contents, nlohmann::json::input_format_t::ubjson);
  return parse(replaceNonfinite(contents), nlohmann::json::input_format_t::json);
}

} // namespace stickle::boosters
