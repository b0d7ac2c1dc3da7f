// The report as one page that needs no other file. Whatever comes from the user passes `escape`.
#include "lib/check/Wording.h"
#include "lib/check/report/HtmlAssets.h"
#include "lib/check/report/Report.h"

#include <algorithm>

namespace stickle::check {
namespace {

std::string escape(std::string_view text) {
  std::string escaped;
  for (char letter : printable(toValidUtf8(text))) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos)
      escaped += letter;
    else
      escaped += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : concat("&#", int{letter}, ';');
  }
  return escaped;
}

/// Error on a logarithmic scale, against the nodes in the order in which they run.
class Chart {
public:
  Chart(const Report &report, std::ostream &page) : report(report), page(page) {
    auto include = [&](double error) {
      if (error > 0) {
        lowest = std::min(lowest, std::floor(std::log10(error)));
        highest = std::max(highest, std::ceil(std::log10(error)));
      }
    };
    include(report.gates.maxRelativeError);
    for (const NodeReport &node : report.nodes) {
      include(node.figures.ownError);
      include(node.figures.error);
    }
    lowest = std::max(lowest, -6.);
    highest = std::min(highest, 2.);
  }

  void write() {
    page << "<svg id=chart role=img aria-label='Relative error along the graph' viewBox='0 0 "
         << kWidth << ' ' << kHeight << "'>";
    for (int power = lowest; power <= highest; ++power) {
      double level = y(std::pow(10, power));
      writeLine("", kLeft, level, kWidth, level);
      page << "<text text-anchor=end x=" << kLeft - 8 << " y=" << level + 4 << ">1e" << power
           << "</text>";
    }
    double limit = y(report.gates.maxRelativeError);
    writeLine("bad", kLeft, limit, kWidth, limit);
    page << "<polyline points='";
    for (size_t step = 0; step < report.order.size(); ++step)
      if (double error = report.nodes[report.order[step]].figures.error; !std::isnan(error))
        page << x(step) << ',' << y(error) << ' ';
    page << "'/>";
    for (size_t step = 0; step < report.order.size(); ++step)
      writeNode(step);
    page << "<text text-anchor=middle x=" << (kLeft + kWidth) / 2 << " y=" << kHeight - 4 << '>'
         << counted(report.order.size(), "node") << ", in the order in which they run</text></svg>";
  }

private:
  static constexpr int kWidth = 1200, kHeight = 290, kLeft = 50, kTop = 12, kBottom = 262;

  double x(size_t step) const {
    return kLeft + (step + 0.5) / report.order.size() * (kWidth - kLeft);
  }

  double y(double error) const {
    double power = std::clamp(std::log10(error), lowest, highest);
    return kTop + (highest - power) / (highest - lowest) * (kBottom - kTop);
  }

  void writeLine(const char *style, double x1, double y1, double x2, double y2) {
    page << "<line class='" << style << "' x1=" << x1 << " y1=" << y1 << " x2=" << x2
         << " y2=" << y2 << " />";
  }

  void writeNode(size_t step) {
    const NodeReport &node = report.nodes[report.order[step]];
    bool isAtFault = report.fault && report.fault->node == report.order[step];
    if (!isAtFault && !(node.figures.ownError > 0))
      return;
    double level = y(node.figures.ownError > 0 ? node.figures.ownError : node.figures.error);
    page << "<a href=#node" << node.id << "><circle class=" << (isAtFault ? "bad r=7" : "own r=3")
         << " cx=" << x(step) << " cy=" << (std::isnan(level) ? kTop : level) << "><title>"
         << escape(node.label()) << ": own error " << spellError(node.figures.ownError)
         << ", inherited " << spellError(node.figures.inheritedError) << "</title></circle></a>";
  }

  const Report &report;
  std::ostream &page;
  /// Powers of ten.
  double lowest = -4, highest = -2;
};

void writeParagraph(std::ostream &page, const std::vector<std::string> &sentences) {
  if (!sentences.empty())
    page << "<p>";
  for (const std::string &sentence : sentences)
    page << escape(sentence) << ' ';
}

void writeVerdict(std::ostream &page, const Report &report) {
  bool passed = report.outcome.passed();
  page << "<header class=" << (passed ? "pass><h1><b>PASS" : "fail><h1><b>FAIL") << "</b> "
       << escape(report.describeSubject()) << "</h1><ul>";
  for (const std::string &failure : report.outcome.failures)
    page << "<li>" << escape(failure);
  for (const std::string &warning : report.listWarnings())
    page << "<li><b>Warning:</b> " << escape(warning);
  page << "</ul>";
  if (report.fault) {
    const NodeReport &node = report.nodes[report.fault->node];
    page << "<p>First node at fault: <a id=fault href=#node" << node.id << '>'
         << escape(node.label()) << "</a>, by <b>" << report.fault->cause
         << "</b>: " << escape(report.fault->explanation) << '.';
  }
  writeParagraph(page, report.describeNoise());
  writeParagraph(page, report.describeRepair());
  page << "</header>";
}

void writeOutputs(std::ostream &page, const Report &report) {
  if (report.outcome.outputs.empty())
    return;
  page << "\n<h2>Outputs</h2><table id=outputs>";
  const char *tag = "th";
  for (const std::vector<std::string> &row : report.tabulateOutputs()) {
    page << (row.back() == "FAIL" ? "<tr class=fault>" : "<tr>");
    for (const std::string &cell : row)
      page << '<' << tag << (&cell == row.data() ? " class=long>" : ">") << escape(cell);
    tag = "td";
  }
  page << "</table>";
  for (const OutputFigures &output : report.outcome.outputs) {
    if (output.listedFlips.empty())
      continue;
    page << "<details><summary>" << counted(output.flips, "flip") << " in " << escape(output.name)
         << "</summary><ul>";
    for (const Flip &flip : output.listedFlips)
      page << "<li>" << escape(report.describeFlip(output, flip));
    page << "</ul></details>";
  }
}

struct Part {
  const char *style;
  std::string label;
  double size;
};

void writeBar(std::ostream &page, const std::vector<Part> &parts) {
  double whole = 0;
  for (const Part &part : parts)
    whole += part.size;
  page << "<div class=bar>";
  for (const Part &part : parts)
    if (part.size > 0)
      page << "<span class=" << part.style << " style='width:" << 100 * part.size / whole
           << "%'></span>";
  page << "</div><p class=note>";
  for (const Part &part : parts)
    page << "<span class='key " << part.style << "'>" << part.label << "</span>";
}

void writeFlops(std::ostream &page, const Report &report) {
  double share = report.approximateShare;
  page << "\n<h2>Where the flops run</h2>";
  writeBar(
      page,
      {{"nnpa", concat(spellShare(share), ' ', report.approximation.whereApproximate), share},
       {"cpu", concat(spellShare(1 - share), ' ', report.approximation.whereExact), 1 - share}});
  page << "<ul>";
  for (const std::string &group : report.describeExactGroups())
    page << "<li>" << escape(group);
  page << "</ul>";
}

void writeEstimatedTime(std::ostream &page, const Report &report) {
  page << "\n<h2>Estimated time</h2>";
  writeBar(page, {{"nnpa", "accelerator", report.time.acceleratorNanoseconds},
                  {"cpu", "CPU", report.time.cpuNanoseconds},
                  {"own", "conversions", report.time.conversionNanoseconds}});
  writeParagraph(page, report.describeTime());
  page << "Nothing was timed on IBM Z hardware.";
  writeParagraph(page, report.describeVariants());
}

void writeMeasuredTime(std::ostream &page, const Report &report) {
  page << "\n<h2>Measured time</h2>";
  if (report.timing && report.approximateShare > 0) {
    auto [call, inF32] = report.timing->call;
    double narrow = 0;
    for (const NodeReport &node : report.nodes)
      narrow += node.isApproximate ? report.timing->ofNode(node.id).nanoseconds : 0;
    writeBar(page, {{"nnpa", "nodes in 16 bits", narrow},
                    {"cpu", "other nodes", std::max(call - narrow, 0.)},
                    {"good", "saved against f32", std::max(inF32 - call, 0.)}});
  }
  writeParagraph(page, report.describeTime());
}

/// NaN leaves the cell empty.
void writeNumber(std::ostream &page, double number, std::string (*spell)(double)) {
  if (std::isnan(number))
    page << "<td data-number>";
  else
    page << "<td data-number=" << std::clamp(number, -1e300, 1e300) << '>' << spell(number);
}

struct Figure {
  const char *title;
  double number;
  std::string (*spell)(double);
};

std::string spellWhole(double count) { return std::to_string(std::llround(count)); }

/// The columns of numbers, which are the same for any node.
std::vector<Figure> listFigures(const Report &report, const NodeReport &node) {
  auto unlessZero = [](double number) { return number ? number : NAN; };
  const NodeFigures &figures = node.figures;
  std::vector<Figure> all{{"own", figures.ownError, spellError},
                          {"inherited", figures.inheritedError, spellError},
                          {"min", figures.hasRange() ? figures.least : NAN, spellValue},
                          {"max", figures.hasRange() ? figures.most : NAN, spellValue},
                          {"flops", unlessZero(node.flops), spellValue}};
  if (report.approximation.isAccelerator()) {
    all.push_back({"saturated", unlessZero(figures.saturated), spellWhole});
    all.push_back({"underflowed", unlessZero(figures.underflowed), spellWhole});
    all.push_back({"time", unlessZero(node.time.computeNanoseconds()), spellTime});
    all.push_back({"conversions", unlessZero(node.time.conversionNanoseconds), spellTime});
  } else if (report.timing) {
    Timing::Pair times = report.timing->ofNode(node.id);
    all.push_back({"time", unlessZero(times.nanoseconds), spellTime});
    all.push_back({"time in f32", unlessZero(times.referenceNanoseconds), spellTime});
  }
  return all;
}

void writeNode(std::ostream &page, const Report &report, size_t index) {
  const NodeReport &node = report.nodes[index];
  bool isAtFault = report.fault && report.fault->node == index;
  page << "\n<tr id=node" << node.id << (isAtFault ? " class=fault>" : ">");
  writeNumber(page, node.id, spellWhole);
  page << "<td class=long>" << escape(node.name) << "<td class='long op'>" << escape(node.op)
       << "<td class=text>" << report.describeWay(node);
  for (const Figure &figure : listFigures(report, node))
    writeNumber(page, figure.number, figure.spell);
  page << "<td class='long note'>";
  if (node.mergedInto)
    page << "merged into <a href=#node" << *node.mergedInto << '>' << *node.mergedInto << "</a>";
  else
    page << escape(report.approximation.isAccelerator() ? node.reason : node.precisionReason)
         << (node.remedy.empty() ? "" : ". To move: ") << escape(node.remedy);
}

void writeNodes(std::ostream &page, const Report &report) {
  page << "\n<h2>Nodes</h2><p class=note>A node's own error is what it gives from exact operands,"
          " and its inherited error what it would give if it were exact itself. "
       << (report.approximation.isAccelerator()
               ? "Times are estimates."
               : "A kernel's time is charged to the first node that it computes.")
       << " A heading sorts its column.<table id=nodes><thead><tr>";
  auto writeHeading = [&](const char *title, const char *style) {
    page << "<th class='" << style << "'><button>" << title << "</button>";
  };
  writeHeading("id", "");
  writeHeading("node", "long");
  writeHeading("op", "long op");
  writeHeading(report.approximation.key, "text");
  for (const Figure &figure : listFigures(report, {}))
    writeHeading(figure.title, "");
  writeHeading("reason", "long");
  page << "<tbody>";
  for (size_t node = 0; node < report.nodes.size(); ++node)
    writeNode(page, report, node);
  page << "\n</table>";
}

} // namespace

std::string formatHtml(const Report &report) {
  std::ostringstream page;
  page << "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
          "<meta name=viewport content='width=device-width, initial-scale=1'>\n<title>"
       << escape(report.describeSubject()) << "</title>\n<style>" << kPageStyle << "</style>\n";
  writeVerdict(page, report);
  writeOutputs(page, report);
  page << "\n<h2>Error along the graph</h2>";
  Chart(report, page).write();
  page << "<p class=note><span class='key nnpa'>relative error of each result</span>"
          "<span class='key own'>what a node adds itself</span>"
          "<span class='key bad'>the outputs' limit, and the node at fault</span>";
  writeFlops(page, report);
  if (report.approximation.isAccelerator())
    writeEstimatedTime(page, report);
  else
    writeMeasuredTime(page, report);
  writeNodes(page, report);
  page << "\n<script>" << kPageScript << "</script>\n</html>\n";
  return page.str();
}

} // namespace stickle::check
