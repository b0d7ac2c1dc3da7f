#include "Terminal.h"

#include "runtime/Utf8.h"

#include "lib/support/OutputFile.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <unistd.h>

namespace stickle::cli {
namespace {

std::optional<int> messageDescriptor;

bool isTerminal() {
  const char *kind = getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && std::string_view(kind) == "dumb");
}

PreparedMessage prepareRecord(const char *kind, const std::string &text) {
  using nlohmann::json;
  json record{{"kind", kind}, {"text", text}};
  return {*messageDescriptor, record.dump(-1, ' ', false, json::error_handler_t::replace) + '\n'};
}

PreparedMessage prepare(const char *kind, const char *colour, const std::string &message) {
  std::string text;
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);)
    text += printable(line) + '\n';
  if (messageDescriptor)
    return prepareRecord(kind, text.substr(0, text.size() - 1));
  const char *noColour = getenv("NO_COLOR");
  if (isTerminal() && !(noColour && *noColour))
    return {STDERR_FILENO, concat(colour, kind, ":\033[0m ", text)};
  return {STDERR_FILENO, concat(kind, ": ", text)};
}

/// After any output so far.
void print(const PreparedMessage &message) {
  std::cout.flush();
  message.write();
}

} // namespace

void sendMessagesTo(int descriptor) { messageDescriptor = descriptor; }

void PreparedMessage::write() const { std::ignore = writeAll(descriptor, bytes); }

PreparedMessage prepareError(const std::string &message) {
  return prepare("error", "\033[1;31m", message);
}

void printError(const std::string &message) { print(prepareError(message)); }
void printWarning(const std::string &message) { print(prepare("warning", "\033[1;33m", message)); }

void printHint(const std::string &hint) {
  if (!messageDescriptor)
    std::cerr << hint << '\n';
}

void printProgress(const std::string &line) {
  if (messageDescriptor)
    return prepareRecord("progress", line).write();
  auto now = std::chrono::steady_clock::now();
  static auto last = now;
  if (now - last >= std::chrono::seconds(5)) {
    last = now;
    std::cerr << line << '\n';
  }
}

std::string abbreviate(std::string_view text, size_t maxBytes) {
  size_t shown = std::min(text.size(), maxBytes);
  while (shown < text.size() && utf8::isContinuation(text[shown]))
    ++shown;
  return concat(text.substr(0, shown), shown < text.size() ? "..." : "");
}

Progress::Progress(const std::string &activity) {
  if (!isTerminal())
    return;
  display =
      std::async(std::launch::async, [label = printable(activity), end = finished.get_future()] {
        int seconds = 0;
        while (end.wait_for(std::chrono::seconds(1)) == std::future_status::timeout)
          std::cerr << '\r' << label << ": " << ++seconds << " s";
        if (seconds)
          std::cerr << "\r\033[K";
      });
}

} // namespace stickle::cli
