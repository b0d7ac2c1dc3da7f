// Where the command's errors, warnings and progress go: to a person on standard error, or to a
// program as data.
#pragma once

#include "lib/support/Failure.h"

#include <future>
#include <mutex>
#include <optional>

namespace stickle::cli {

/// From now on each message is a line of JSON on `descriptor`, and none goes to standard error:
///   {"kind":"error","text":"..."}
/// The other kinds are "warning" and "progress". If an output could not be written, the error also
/// has the number "errno". python/stickle/_command.py reads them.
void sendMessagesTo(int descriptor);

/// A message that is ready to be written, which even a signal handler can do.
struct PreparedMessage {
  int descriptor;
  std::string bytes;

  void write() const;
};

PreparedMessage prepareError(const std::string &message);
void printError(const std::string &message, int errorNumber = 0);
void printWarning(const std::string &message);
/// A line that only a person at the command line has a use for.
void printHint(const std::string &hint);

/// The start of a text that may be too long for a table.
std::string abbreviate(std::string_view text, size_t maxBytes = 40);

/// While it lives, shows on a terminal what the command is doing, and the seconds it has taken.
class Progress {
public:
  /// Whether it also shows where there is no terminal. A log gets whole lines, but few, and none
  /// for work that is short. A program gets each activity, and a line every second.
  enum class Logging { Off, On };

  explicit Progress(std::string activity, Logging logging = Logging::Off);
  ~Progress();

  void setActivity(std::string next);
  /// How far the activity has come.
  void setPosition(std::string next);
  /// Makes room on a terminal for a message.
  void erase();

private:
  void show(int seconds);

  std::mutex mutex;
  std::string activity, position;
  bool isOnScreen = false;
  std::promise<void> finished;
  std::future<void> display;
};

} // namespace stickle::cli
