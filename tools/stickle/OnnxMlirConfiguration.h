// onnx-mlir's configuration files, in both formats: zDLC's older "device_placement", and 0.5.1's
// "compile_options" and "nnpa_ops_config". `nodes` is always that part of a model's description.
#pragma once

#include "OnnxMlirNames.h"
#include "driver/Compiler.h"

#include <nlohmann/json.hpp>
#include <regex>

namespace stickle::cli {

struct Configuration {
  /// Patterns for a node's type and name, and what is asked for the nodes that match.
  struct Rule {
    std::regex type, name;
    /// The second as it was written, since a saved file has plain names there.
    std::string nameText;
    std::string device; ///< Empty to leave the choice to the compiler.
    std::optional<bool> quantize;
  };

  std::vector<std::string> flags;
  std::vector<Rule> rules;
};

/// Throws a Failure for bad JSON, and for whatever Stickle cannot honour.
Configuration parseConfiguration(const std::string &file);

/// Stickle's own placement file, in which the first matching rule has decided each node.
/// `allNames` also has the nodes that do no work.
std::string translateRules(const std::vector<Configuration::Rule> &rules,
                           const nlohmann::json &nodes, const NodeNames &allNames,
                           const CompileOptions &options);

/// Each gives a file with a rule for every node, which keeps the node where it is.
std::string formatDevicePlacement(const nlohmann::json &nodes);
std::string formatConfiguration(const nlohmann::json &nodes, const std::vector<std::string> &flags);

} // namespace stickle::cli
