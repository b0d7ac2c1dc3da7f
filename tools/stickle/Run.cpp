// `stickle run`: one call, whose outputs are saved, summarized, or compared with recorded ones.
#include "Comparison.h"
#include "Compile.h"
#include "Terminal.h"
#include "lib/support/OutputFile.h"
#include "lib/tensorio/ElementValues.h"
#include "lib/tensorio/Inputs.h"
#include "lib/tensorio/Npy.h"
#include "lib/tensorio/TestData.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <numeric>

namespace stickle::cli {
namespace {

using namespace tensorio;
using session::Session;

std::vector<Tensor> runOnce(const Session &model, const std::vector<std::string> &sources) {
  stickle_run_details details{.size = sizeof details};
  std::vector<Tensor> outputs = model.run(model.readInputs(sources), &details);
  if (details.fell_back)
    printWarning(concat("the CPU variant gave these outputs: ", stickle_last_error()));
  else if (details.saturated)
    printWarning(concat(details.saturated, " values were clamped to the accelerator's range"));
  return outputs;
}

constexpr size_t kMaxListed = 10;

std::string summarizeStrings(const Tensor &strings) {
  std::string summary;
  for (int64_t index = 0; index < std::min<int64_t>(strings.size(), kMaxListed); ++index)
    summary += concat('\'', abbreviate(strings.stringAt(index)), "' ");
  return strings.size() > kMaxListed ? summary + "..." : summary;
}

std::string summarizeValues(const Tensor &tensor) {
  if (tensor.holdsStrings())
    return summarizeStrings(tensor);
  std::vector<double> numbers = toNumbers(tensor);
  auto spell = [&](double number) {
    return concat(std::setprecision(tensor.type->isFloat() ? 5 : 16), number);
  };
  std::string summary;
  if (numbers.size() <= kMaxListed) {
    for (double number : numbers)
      summary += spell(number) + ' ';
    return summary;
  }
  size_t nans = std::erase_if(numbers, [](double number) { return std::isnan(number); });
  if (!numbers.empty()) {
    auto [least, most] = std::ranges::minmax(numbers);
    double mean = std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
    summary = concat("min ", spell(least), "  mean ", mean, "  max ", spell(most), "  ");
  }
  return nans ? concat(summary, nans, " NaN") : summary;
}

void save(const std::vector<Tensor> &outputs, const std::string &path) {
  bool single = path.ends_with(".npy");
  if (single && outputs.size() != 1)
    throw UsageFailure("the model has ", outputs.size(), " outputs, which need an .npz file");
  writeFile(path, single ? formatNpy(outputs.front()) : formatNpz(outputs));
}

/// The recorded tensor of an output's name, or else the one in its place.
const Tensor &findRecorded(const std::vector<Tensor> &recorded, const Tensor &output,
                           size_t index) {
  auto named = std::ranges::find(recorded, output.name, &Tensor::name);
  return named == recorded.end() ? recorded[index] : *named;
}

/// Prints a line for each output that the data set records.
bool matches(const std::vector<Tensor> &outputs, Ports ports, const std::string &dataSet,
             double maxRelativeError) {
  std::vector<Tensor> expected = readDataSet(dataSet, "output", ports);
  if (expected.size() != outputs.size())
    throw Failure("'", dataSet, "' records ", expected.size(), " outputs, but the model has ",
                  outputs.size());
  bool passed = true;
  std::vector<std::vector<std::string>> rows;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor &output = outputs[index];
    Verdict verdict = compareWhole(output, findRecorded(expected, output, index), maxRelativeError);
    rows.push_back({verdict.passed ? "pass" : "FAIL", dataSet, output.name, verdict.detail});
    passed &= verdict.passed;
  }
  std::cout << formatTable(rows, "llll");
  return passed;
}

double chooseLimit(const Session &model, const Arguments &arguments, double onCpu) {
  return arguments.maxRelativeError.value_or(usesAccelerator(model.description) ? 1e-2 : onCpu);
}

void runDataSets(const Session &model, const Arguments &arguments) {
  std::vector<std::string> dataSets;
  for (const std::string &folder : arguments.inputs)
    std::ranges::copy(findDataSets(folder), std::back_inserter(dataSets));
  if (dataSets.size() > 1 && !arguments.output.empty())
    throw UsageFailure("-o saves the outputs of one data set, but there are several");

  double limit = chooseLimit(model, arguments, 1e-3);
  size_t failed = 0;
  for (const std::string &dataSet : dataSets) {
    std::vector<Tensor> outputs = runOnce(model, {dataSet});
    if (!arguments.output.empty())
      save(outputs, arguments.output);
    failed += !matches(outputs, model.outputPorts, dataSet, limit);
  }
  if (failed)
    throw CheckFailure("outputs differ in ", failed, " of ", dataSets.size(),
                       " data sets; --max-relative-error is ", limit);
}

/// An array that was saved without a name stands for the output in its place.
const Tensor &findOutput(const std::vector<Tensor> &outputs, const Tensor &recorded, size_t index,
                         const std::string &path) {
  std::vector<std::string> names;
  std::ranges::transform(outputs, std::back_inserter(names), &Tensor::name);
  if (auto named = std::ranges::find(outputs, recorded.name, &Tensor::name); named != outputs.end())
    return *named;
  if (index < outputs.size() && (recorded.name.empty() || recorded.name == concat("arr_", index)))
    return outputs[index];
  throw Failure("'", path, "' records '", recorded.name, "', but the model's outputs are ",
                join(names), suggest(recorded.name, names));
}

void runAgainstExpected(const Session &model, const Arguments &arguments) {
  std::vector<Tensor> recorded = readTensors(arguments.expect);
  if (recorded.empty())
    throw Failure("'", arguments.expect, "' records no outputs");
  std::vector<Tensor> outputs = runOnce(model, arguments.inputs);
  double limit = chooseLimit(model, arguments, 1e-4);
  std::vector<std::vector<std::string>> rows;
  std::string listings;
  size_t failed = 0;
  for (size_t index = 0; Tensor &expected : recorded) {
    const Tensor &output = findOutput(outputs, expected, index++, arguments.expect);
    if (expected.type->kind == NumberKind::Raw && !output.type->isInNumpy &&
        expected.type->bytes == output.type->bytes)
      expected.type = output.type;
    Verdict verdict = compareRows(output, expected, limit);
    rows.push_back({verdict.passed ? "pass" : "FAIL", output.name, verdict.detail});
    listings += verdict.listing.empty() ? "" : '\n' + verdict.listing;
    failed += !verdict.passed;
  }
  if (!arguments.output.empty())
    save(outputs, arguments.output);
  std::cout << formatTable(rows, "lll") << listings << std::flush;
  if (failed)
    throw CheckFailure("the model differs from '", arguments.expect, "' in ", failed, " of ",
                       counted(std::ssize(recorded), "output"), "; --max-relative-error is ",
                       limit);
}

/// Whether `-o` is to save the outputs of a data set that records none to compare them with.
bool onlyCollectsOutputs(const Session &model, const Arguments &arguments) {
  std::vector<std::string> dataSets = findDataSets(arguments.inputs.front());
  return !arguments.output.empty() && dataSets.size() == 1 &&
         readDataSet(dataSets.front(), "output", model.outputPorts).empty();
}

} // namespace

void runCommand(const Arguments &arguments) {
  requireNotAnInput(arguments, arguments.output);
  std::string extension = std::filesystem::path(arguments.output).extension();
  if (!extension.empty() && extension != ".npz" && extension != ".npy")
    printWarning(concat("'", arguments.output, "' is written in NumPy's .npz format"));
  Session model = loadModel(arguments);
  if (!arguments.expect.empty())
    return runAgainstExpected(model, arguments);
  auto isFolder = [](const std::string &source) { return std::filesystem::is_directory(source); };
  if (!arguments.inputs.empty() && std::ranges::all_of(arguments.inputs, isFolder) &&
      !onlyCollectsOutputs(model, arguments))
    return runDataSets(model, arguments);
  if (arguments.maxRelativeError)
    throw UsageFailure("--max-relative-error needs recorded outputs: --input test_data_set_0, or "
                       "--expect FILE.npz");

  std::vector<Tensor> outputs = runOnce(model, arguments.inputs);
  if (!arguments.output.empty())
    return save(outputs, arguments.output);
  std::vector<std::vector<std::string>> rows;
  rows.reserve(outputs.size());
  for (const Tensor &output : outputs)
    rows.push_back({output.name, output.describeType(), summarizeValues(output)});
  std::cout << formatTable(rows, "lll");
}

} // namespace stickle::cli
