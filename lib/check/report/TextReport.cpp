// The report for a terminal. It fits a screen, so each list shows its first few entries.
#include "lib/check/Wording.h"
#include "lib/check/report/Report.h"

#include <algorithm>

namespace stickle::check {
namespace {

constexpr size_t kColumns = 100, kNameBytes = 34;
constexpr size_t kMaxFailures = 3, kMaxOutputs = 4, kMaxFlips = 4, kMaxNodes = 5, kMaxGroups = 3;

/// Wraps at spaces. Later lines are indented further.
void writeWrapped(std::ostream &out, std::string_view text, size_t indent = 0) {
  for (size_t margin = indent; !text.empty(); margin = indent + 2) {
    size_t end =
        text.size() + margin <= kColumns ? text.size() : text.rfind(' ', kColumns - margin);
    if (end == text.npos)
      end = std::min(text.find(' '), text.size());
    out << std::string(margin, ' ') << printable(text.substr(0, end)) << '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void writeSentences(std::ostream &out, const std::vector<std::string> &sentences) {
  for (const std::string &sentence : sentences)
    writeWrapped(out, sentence, &sentence == sentences.data() ? 0 : 2);
}

/// Keeps the end, which is where exporters' names differ.
std::string shorten(const std::string &name) {
  if (name.size() <= kNameBytes)
    return name;
  auto start = std::find_if(name.end() - (kNameBytes - 3), name.end(),
                            [](char byte) { return (byte & 0xc0) != 0x80; });
  return "..." + std::string(start, name.end());
}

void writeRemainder(std::ostream &out, size_t all, size_t shown, std::string_view noun) {
  if (all > shown)
    writeWrapped(out, "and " + counted(all - shown, concat("more ", noun)), 2);
}

void writeFirst(std::ostream &out, const std::vector<std::string> &entries, size_t shown,
                std::string_view noun) {
  for (size_t index = 0; index < std::min(entries.size(), shown); ++index)
    writeWrapped(out, entries[index], 2);
  writeRemainder(out, entries.size(), shown, noun);
}

void writeVerdict(std::ostream &out, const Report &report) {
  const std::vector<std::string> &failures = report.outcome.failures;
  writeWrapped(out, (failures.empty() ? "PASS: " : "FAIL: ") + report.describeSubject());
  writeFirst(out, failures, kMaxFailures, "failure");
  writeSentences(out, report.describeNoise());
  if (!report.fault)
    return;
  const NodeReport &node = report.nodes[report.fault->node];
  writeWrapped(out, concat("First node at fault: ", node.label(), " (id ", node.id, ')'));
  writeWrapped(out, concat(report.fault->cause, ": ", report.fault->explanation), 2);
}

void writeOutputs(std::ostream &out, const Report &report) {
  const std::vector<OutputFigures> &outputs = report.outcome.outputs;
  if (outputs.empty())
    return;
  std::vector<std::vector<std::string>> rows = report.tabulateOutputs();
  rows.resize(std::min(rows.size(), 1 + kMaxOutputs));
  for (std::vector<std::string> &row : rows)
    row.front() = shorten(row.front());
  out << '\n' << formatTable(rows, 'l' + std::string(rows[0].size() - 2, 'r') + 'l');
  writeRemainder(out, outputs.size(), kMaxOutputs, "output");

  // Not every float output holds class scores, so flips are listed for those who ask about them.
  if (report.gates.thresholds.empty() && !report.gates.maxFlips)
    return;
  size_t flips = 0, shown = 0;
  for (const OutputFigures &output : outputs) {
    flips += output.flips;
    for (const Flip &flip : output.listedFlips)
      if (shown++ < kMaxFlips)
        writeWrapped(out, report.describeFlip(output, flip), 2);
  }
  writeRemainder(out, flips, kMaxFlips, "flip");
}

/// The node at fault, and those that add the most error, in the order in which they run.
void writeNodes(std::ostream &out, const Report &report) {
  auto interest = [&](size_t node) {
    return std::pair(report.fault && report.fault->node == node,
                     std::fmax(report.nodes[node].figures.ownError, 0));
  };
  std::vector<size_t> chosen = report.order;
  std::erase_if(chosen, [&](size_t node) { return interest(node) == std::pair(false, 0.); });
  std::ranges::sort(chosen, std::greater(), interest);
  chosen.resize(std::min(chosen.size(), kMaxNodes));
  if (chosen.empty())
    return;

  std::vector<std::vector<std::string>> rows{{"nodes that add most error", report.approximation.key,
                                              "own", "inherited", "range", "saturated",
                                              "underflowed"}};
  for (size_t index : report.order) {
    if (!std::ranges::count(chosen, index))
      continue;
    const NodeReport &node = report.nodes[index];
    const NodeFigures &figures = node.figures;
    rows.push_back(
        {shorten(node.name), report.describeWay(node), spellError(figures.ownError),
         spellError(figures.inheritedError),
         figures.hasRange() ? spellValue(figures.least) + ".." + spellValue(figures.most) : "-",
         concat(figures.saturated), concat(figures.underflowed)});
  }
  // The last two columns count what DLFLOAT16 cannot hold.
  std::string_view alignment = report.approximation.isAccelerator() ? "llrrrrr" : "llrrr";
  for (std::vector<std::string> &row : rows)
    row.resize(alignment.size());
  out << '\n' << formatTable(rows, alignment);
}

void writeWork(std::ostream &out, const Report &report) {
  out << '\n';
  std::vector<std::string> groups = report.describeExactGroups();
  writeWrapped(
      out, concat(spellShare(report.approximateShare), " of flops are ",
                  report.approximation.whereApproximate, '.',
                  groups.empty() ? "" : concat(" Still ", report.approximation.whereExact, ':')));
  writeFirst(out, groups, kMaxGroups, "kind");
  writeSentences(out, report.describeTime());
  writeSentences(out, report.describeVariants());
}

} // namespace

std::string formatText(const Report &report) {
  std::ostringstream out;
  writeVerdict(out, report);
  for (const std::string &warning : report.listWarnings())
    writeWrapped(out, "warning: " + warning);
  writeOutputs(out, report);
  writeNodes(out, report);
  writeWork(out, report);
  writeSentences(out, report.describeRepair());
  if (report.fault && report.placementPath.empty())
    writeWrapped(out, "--save-placement FILE.json searches for a placement that passes.");
  return out.str();
}

} // namespace stickle::check
