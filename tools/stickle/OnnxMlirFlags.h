// Reads the command line of onnx-mlir and IBM zDLC.
#pragma once

#include <map>
#include <regex>
#include <string>
#include <vector>

namespace stickle::cli {

/// Without the second flag, libstdc++ recurses for each letter, and long text overflows the stack.
constexpr auto kPatternSyntax = std::regex::ECMAScript | std::regex_constants::__polynomial;

struct OnnxMlirFlags {
  /// Throws a Failure that names every flag which Stickle cannot honour.
  explicit OnnxMlirFlags(const std::vector<std::string> &words);

  bool has(const std::string &name) const { return values.contains(name); }
  std::string get(const std::string &name, const std::string &absent = "") const {
    return has(name) ? values.at(name) : absent;
  }

  std::string model;                         ///< Empty if the words ask for help.
  std::map<std::string, std::string> values; ///< By the flag's name, without dashes.
  std::vector<std::string> warnings;
};

/// Whether `stickle onnx-mlir` would know the word. Single letters could be anyone's, and are not.
bool isOnnxMlirFlag(const std::string &word);

/// The command's help.
std::string describeOnnxMlirFlags();

} // namespace stickle::cli
