// How the command talks to a person: errors, progress, and text from a model kept harmless.
#pragma once

#include <future>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace stickle::cli {

enum ExitStatus { kSuccess = 0, kBadModelOrInput = 1, kBadUsage = 2, kFailedCheck = 3 };

/// Ends the command with "error: " and its message.
struct Failure : std::runtime_error {
  explicit Failure(const std::string &message, ExitStatus status = kBadModelOrInput)
      : runtime_error(message), status(status) {}
  ExitStatus status;
};

template <typename... Parts> std::string concat(const Parts &...parts) {
  std::ostringstream text;
  text.precision(4);
  (text << ... << parts);
  return text.str();
}

/// "a, b, c"
inline std::string join(const std::vector<std::string> &parts) {
  std::string text;
  for (const std::string &part : parts)
    text += (&part == parts.data() ? "" : ", ") + part;
  return text;
}

void printError(const std::string &message);
void printWarning(const std::string &message);

/// Replaces control characters, so that a model's names cannot move the cursor or start a line.
std::string printable(std::string_view text);

/// "97.3%"
std::string percent(double part, double whole);

/// "; did you mean 'x'?" if one of `known` is close to `given`, and otherwise nothing.
std::string suggest(std::string_view given, const std::vector<std::string> &known);

/// Prints aligned columns. `alignment` has an 'l' or an 'r' for each.
void printTable(const std::vector<std::vector<std::string>> &rows, std::string_view alignment);

/// While it lives, and only on a terminal, shows an activity and the seconds it has taken.
class Progress {
public:
  explicit Progress(const std::string &activity);
  ~Progress() { finished.set_value(); }

private:
  std::promise<void> finished;
  std::future<void> display;
};

} // namespace stickle::cli
