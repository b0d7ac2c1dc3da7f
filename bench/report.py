"""Prints the benchmark's results as two Markdown tables: times with errors, and speeds."""

import re
import statistics
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from peak import Peak
from peers import PACKAGES
from table import Table
from timing import Result


@dataclass
class Speed:
    """The time of the fastest of some rivals over that of one of Stickle's precisions."""

    heading: str
    precision: str
    rivals: Sequence[str]

    def of(self, seconds: dict[str, float]) -> float | None:
        times = [seconds[rival] for rival in self.rivals if rival in seconds]
        return min(times) / seconds[self.precision] if times else None


def list_speeds(precisions: Sequence[str], peers: Sequence[str]) -> list[Speed]:
    speeds = [Speed(f"f32 over {peer}", "f32", [peer]) for peer in peers]
    if "16bit" in precisions:
        # OpenVINO as it comes is the last of its precisions.
        rivals = ["ORT", *[peer for peer in peers if peer.startswith("OpenVINO")][-1:]]
        speeds.append(Speed("16bit over f32", "16bit", ["f32"]))
        speeds.append(Speed(f"16bit over {' and '.join(rivals)}", "16bit", rivals))
    return speeds


def print_setting(peers: Sequence[str], peaks: dict[str, Peak]) -> None:
    fields = subprocess.check_output(["lscpu"], text=True, env={"LC_ALL": "C"})
    # A virtual machine may give only the brand as the name, so the numbers follow it.
    cpu = re.findall(r"^ *(Model name|CPU family|Model): *(.*)", fields, re.MULTILINE)
    print("; ".join(f"{name}: {value}" for name, value in dict(cpu).items()))
    for precision, peak in peaks.items():
        print(
            f"The {precision} peak is {peak.flops / 1e9:.0f} GOP/s a core, by {peak.instructions}."
        )
    print(", ".join(f"{peer} {version(PACKAGES[peer])}" for peer in peers if peer in PACKAGES))


class TimeTable(Table):
    """Each engine's milliseconds, and its error against ONNX Runtime."""

    def __init__(self, titles: Sequence[str], engines: Sequence[str]) -> None:
        self.engines = engines
        headings = ["Model", "Compile, s", "Threads"]
        for engine in engines:
            headings += [f"{engine}, ms"] if engine == "ORT" else [f"{engine}, ms", "Its error"]
        super().__init__(headings, titles)

    def add_result(self, title: str, result: Result) -> None:
        for count, seconds in result.seconds.items():
            cells = []
            for engine in self.engines:
                if engine not in seconds:
                    cells += ["failed", ""]
                    continue
                cells.append(f"{seconds[engine] * 1e3:#.4g}")
                if engine != "ORT":
                    cells.append(f"{result.errors[count][engine]:.1e}")
            self.add(title, f"{result.compile_seconds:.1f}", count, *cells)


def print_speeds(
    results: dict[str, Result],
    speeds: Sequence[Speed],
    peaks: dict[str, Peak],
    aside: Collection[str],
) -> None:
    """For each thread count, the models' speeds, their summary, and then the rows set aside."""
    summaries = {"Geometric mean": statistics.geometric_mean, "Lowest": min}
    headings = ["Model", "Threads", *(speed.heading for speed in speeds)]
    table = Table([*headings, *(f"{name} of peak" for name in peaks)], [*results, *summaries])

    def show(values: Sequence[float | None]) -> list[str]:
        return ["" if value is None else f"{value:.2f}" for value in values]

    def add_row(title: str, count: int) -> list[float | None]:
        flops, seconds = results[title].flops, results[title].seconds[count]
        row = [speed.of(seconds) for speed in speeds]
        shares = [flops / seconds[name] / (count * peak.flops) for name, peak in peaks.items()]
        table.add(title, count, *show(row), *(f"{share:.0%}" for share in shares))
        return row

    for count in next(iter(results.values())).seconds:
        rows = [add_row(title, count) for title in results if title not in aside]
        columns = [[value for value in column if value] for column in zip(*rows, strict=True)]
        for title, combine in summaries.items():
            table.add(title, count, *show([combine(c) if c else None for c in columns]))
        for title in [title for title in results if title in aside]:
            add_row(title, count)
