#include "Terminal.h"

#include "runtime/Utf8.h"

#include "lib/support/OutputFile.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <unistd.h>

namespace stickle::cli {
namespace {

constexpr char kRed[] = "\033[1;31m", kYellow[] = "\033[1;33m";

std::optional<int> messageDescriptor;

bool isTerminal() {
  const char *kind = getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && std::string_view(kind) == "dumb");
}

PreparedMessage prepareRecord(const char *kind, const std::string &text, int errorNumber = 0) {
  using nlohmann::json;
  json record{{"kind", kind}, {"text", text}};
  if (errorNumber)
    record["errno"] = errorNumber;
  return {*messageDescriptor, record.dump(-1, ' ', false, json::error_handler_t::replace) + '\n'};
}

PreparedMessage prepare(const char *kind, const char *colour, const std::string &message,
                        int errorNumber = 0) {
  std::string text;
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);)
    text += printable(line) + '\n';
  if (messageDescriptor)
    return prepareRecord(kind, text.substr(0, text.size() - 1), errorNumber);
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

PreparedMessage prepareError(const std::string &message) { return prepare("error", kRed, message); }

void printError(const std::string &message, int errorNumber) {
  print(prepare("error", kRed, message, errorNumber));
}

void printWarning(const std::string &message) { print(prepare("warning", kYellow, message)); }

void printHint(const std::string &hint) {
  if (!messageDescriptor)
    std::cerr << hint << '\n';
}

std::string abbreviate(std::string_view text, size_t maxBytes) {
  size_t shown = std::min(text.size(), maxBytes);
  while (shown < text.size() && utf8::isContinuation(text[shown]))
    ++shown;
  return concat(text.substr(0, shown), shown < text.size() ? "..." : "");
}

Progress::Progress(std::string activity, Logging logging) : activity(std::move(activity)) {
  if (logging == Logging::Off && !isTerminal())
    return;
  display = std::async(std::launch::async, [this, end = finished.get_future()] {
    for (int seconds = 1; end.wait_for(std::chrono::seconds(1)) == std::future_status::timeout;)
      show(seconds++);
  });
}

Progress::~Progress() {
  finished.set_value();
  if (display.valid())
    display.wait();
  erase();
}

void Progress::setActivity(std::string next) {
  std::scoped_lock lock(mutex);
  activity = std::move(next);
  position.clear();
  if (messageDescriptor)
    prepareRecord("progress", printable(activity)).write();
}

void Progress::setPosition(std::string next) {
  std::scoped_lock lock(mutex);
  position = std::move(next);
}

void Progress::erase() {
  std::scoped_lock lock(mutex);
  if (std::exchange(isOnScreen, false))
    std::cerr << "\r\033[K";
}

void Progress::show(int seconds) {
  constexpr int kSecondsBetweenLoggedLines = 5;
  std::scoped_lock lock(mutex);
  std::string line = printable(position.empty() ? activity : activity + ", " + position);
  if (messageDescriptor) {
    prepareRecord("progress", line).write();
  } else if (isTerminal()) {
    std::cerr << concat('\r', line, ": ", seconds, " s\033[K");
    isOnScreen = true;
  } else if (seconds % kSecondsBetweenLoggedLines == 0) {
    std::cerr << concat(line, ": ", seconds, " s\n");
  }
}

} // namespace stickle::cli
