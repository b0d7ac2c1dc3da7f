// The style and the script of the report's page. The page reads well without the script.
#pragma once

namespace stickle::check {

inline constexpr char kPageStyle[] = R"css(
:root { color-scheme: light dark; --ink: #1b1f24; --faint: #5b6570; --line: #d9dee3; --paper: #fff;
  --nnpa: #1f6feb; --cpu: #8b949e; --own: #d97706; --bad: #c62828; --good: #1a7f37; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --faint: #9aa4af; --line: #30363d;
  --paper: #0d1117; --nnpa: #58a6ff; --cpu: #6e7681; --bad: #ff7b72; --good: #3fb950; } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 90rem; margin: 2rem auto; padding: 0 1.5rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
header { border-left: 6px solid var(--verdict); padding: .2rem 1rem; }
header.fail { --verdict: var(--bad); }
header.pass { --verdict: var(--good); }
h1 b { color: var(--verdict); }
p, ul { margin: .5rem 0; }
.note { color: var(--faint); font-size: 13px; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .3rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap; vertical-align: top; }
.text { text-align: left; }
.long { text-align: left; white-space: normal; min-width: 9rem; }
.op { min-width: 6.5rem; }
#nodes { width: 100%; }
#nodes, #nodes .note { font-size: 12px; }
#outputs :is(th, td) { padding-inline: .5rem; }
#nodes th { position: sticky; top: 0; background: var(--paper); }
th button { all: unset; cursor: pointer; }
th button:focus-visible { outline: 2px solid var(--nnpa); }
th[aria-sort=ascending] button::after { content: " \25B2"; }
th[aria-sort=descending] button::after { content: " \25BC"; }
tr.fault { color: var(--bad); font-weight: 600; }
tr:target { outline: 2px solid var(--nnpa); }
tr { scroll-margin-top: 3rem; }
.bar { display: flex; height: 1.4rem; gap: 1px; }
.key::before { content: ""; display: inline-block; width: .7rem; height: .7rem;
  margin: 0 .3rem 0 0; background: var(--colour); }
.key { margin-right: 1rem; }
.bar span { background: var(--colour); }
.nnpa { --colour: var(--nnpa); }
.cpu { --colour: var(--cpu); }
.own { --colour: var(--own); }
.bad { --colour: var(--bad); }
.good { --colour: var(--good); }
svg { width: 100%; font-size: 12px; }
svg text { fill: var(--faint); }
svg line { stroke: var(--colour, var(--line)); }
svg line.bad { stroke-dasharray: 5 4; }
svg circle { fill: var(--colour); }
svg polyline { fill: none; stroke: var(--nnpa); stroke-width: 2; stroke-linejoin: round; }
)css";

/// A cell with `data-number` sorts by that, and comes last if it is empty.
inline constexpr char kPageScript[] = R"js(
const table = document.getElementById("nodes");
const headings = [...table.tHead.rows[0].cells];
headings.forEach((heading, column) => heading.addEventListener("click", () => {
  const isText = heading.matches(".text, .long");
  const ascends = heading.ariaSort ? heading.ariaSort === "descending" : isText;
  headings.forEach(other => other.removeAttribute("aria-sort"));
  heading.ariaSort = ascends ? "ascending" : "descending";
  const compare = (a, b) => {
    if (isText)
      return a.textContent.localeCompare(b.textContent, "en", {numeric: true}) * (ascends ? 1 : -1);
    const [x, y] = [a.dataset.number, b.dataset.number];
    return !x || !y ? !x - !y : ascends ? x - y : y - x;
  };
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => compare(a.cells[column], b.cells[column]));
  rows.forEach(row => table.tBodies[0].append(row));
}));
)js";

} // namespace stickle::check
