"""Times each exported model under Stickle and under ONNX Runtime (ORT), side by side.

All engines are called from Python in one process, after their outputs have been compared. A time
is the 20th percentile of single calls, and a speed is a peer's time over Stickle's. The exit status
is 1 if Stickle fails to compile a model, crashes or disagrees with ONNX Runtime.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

import stickle
from peak import measure_peak_flops
from peers import PEERS, Engine, Inputs
from samples import draw_inputs, dynamic_axes, read_inputs

BLOCKS = 5
# ONNX Runtime's workers spin for about 40 ms after a call, and would slow whatever ran next.
PAUSE_SECONDS = 0.2
FLOAT_TOLERANCE = 1e-4
# A last-bit difference before a quantizer becomes a whole step after it.
INT8_TOLERANCE = 2e-2


@dataclass
class Result:
    compile_seconds: float
    flops: int
    error: float = 0.0
    # For each thread count, each engine's seconds per call.
    seconds: dict[int, dict[str, float]] = field(default_factory=dict)
    # Why an optional peer has no time.
    excuses: dict[str, str] = field(default_factory=dict)


def compare(ours: Engine, theirs: Engine, tolerance: float) -> float:
    """The largest relative L2 error of any output. Raises if it is not within the tolerance."""
    errors = []
    for actual, expected in zip(ours(), theirs(), strict=True):
        if actual.shape != expected.shape:
            raise ValueError(f"an output has shape {actual.shape}, not {expected.shape}")
        errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    error = float(np.max(errors))
    if not error <= tolerance:
        raise ValueError(f"the outputs differ by {error:.1e}, more than {tolerance:.0e}")
    return error


def time_block(engine: Engine, seconds: float) -> list[float]:
    time.sleep(PAUSE_SECONDS)
    engine()  # Wakes the workers and refills the caches.
    calls: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not calls:
        engine()
        calls.append(time.perf_counter() - start)
    return calls


def race(engines: dict[str, Engine], seconds: float) -> dict[str, float]:
    """Alternates the engines, so that a change in the machine's load reaches them all."""
    calls = defaultdict(list)
    for _ in range(BLOCKS):
        for name, engine in engines.items():
            calls[name] += time_block(engine, seconds / BLOCKS)
    return {name: float(np.percentile(times, 20)) for name, times in calls.items()}


def count_flops(folder: Path, inputs: Inputs) -> int:
    """The operations of the graph as written, at these inputs' sizes."""
    axes = dynamic_axes(folder)
    dims = {a: n for i in inputs for a, n in zip(axes[i], inputs[i].shape, strict=True) if a}
    nodes = stickle.compile(folder / "model.onnx", dims=dims).inspect()["nodes"]
    return sum(node["flops"] for node in nodes)


def measure(folder: Path, sizes: dict[str, int], arguments: argparse.Namespace) -> Result:
    path = folder / "model.onnx"
    inputs = draw_inputs(folder, sizes) if sizes else read_inputs(folder)
    tolerance = INT8_TOLERANCE if folder.name.endswith("int8") else FLOAT_TOLERANCE
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start = time.perf_counter()
        stickle.compile(path, output=scratch / "model.so")
        result = Result(time.perf_counter() - start, count_flops(folder, inputs))
        peers = {
            peer: PEERS[peer](path, inputs, arguments.threads, scratch)
            for peer in ("ORT", *arguments.peers)
        }
        for count in arguments.threads:
            ours = partial(stickle.load(scratch / "model.so", threads=count).run, inputs)
            engines = {"Stickle": ours, "ORT": next(peers["ORT"])}
            result.error = max(result.error, compare(ours, engines["ORT"], tolerance))
            for peer in [peer for peer in arguments.peers if peer not in result.excuses]:
                try:
                    engine = next(peers[peer])
                    compare(engine, engines["ORT"], tolerance)
                    engines[peer] = engine
                except Exception as failure:
                    result.excuses[peer] = " ".join(str(failure).split())[:200]
            result.seconds[count] = race(engines, arguments.seconds)
    return result


def measure_apart(*arguments: object) -> Result:
    """Measures in a fresh process, so that one model's crash or heap cannot affect the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def plan_rows(arguments: argparse.Namespace) -> dict[str, tuple[Path, dict[str, int]]]:
    """The title of each row of the table, with its model and the sizes to run it at."""
    exported = sorted(path.parent for path in arguments.folder.glob("*/inputs.npz"))
    folders = [arguments.folder / name for name in arguments.models] or exported
    if not folders or not set(folders) <= set(exported):
        names = ", ".join(folder.name for folder in exported) or "none; run bench/make_zoo.py"
        sys.exit(f"error: the models in {arguments.folder} are: {names}")
    if not arguments.sweep:
        return {folder.name: (folder, {}) for folder in folders}
    axis, sizes = arguments.sweep
    folders = [f for f in folders if any(axis in names for names in dynamic_axes(f).values())]
    if not folders:
        sys.exit(f"error: none of these models has an axis named '{axis}'")
    return {f"{f.name} {axis}={size}": (f, {axis: size}) for f in folders for size in sizes}


def parse_arguments() -> argparse.Namespace:
    def sweep(text: str) -> tuple[str, list[int]]:
        axis, sizes = text.split("=")
        return axis, [int(size) for size in sizes.split(",")]

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo")
    parser.add_argument("--models", nargs="+", default=[], metavar="NAME", help="default: all")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--seconds", type=float, default=2, help="per engine and thread count")
    parser.add_argument("--sweep", type=sweep, metavar="AXIS=N,N,...", help="a row for each size")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE.svg", help="draw the speeds, or the sweep"
    )
    parser.add_argument("--peers", nargs="+", default=[], choices=[*PEERS][1:], help="beside ORT")
    return parser.parse_args()


class Table:
    """Prints a row as soon as it is measured, and keeps the speeds for the summary."""

    def __init__(self, titles: Sequence[str], peers: list[str]) -> None:
        self.width = max(map(len, [*titles, "geometric mean"]))
        self.peers, self.peak = peers, measure_peak_flops()
        self.speeds: dict[int, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        print(f"ORT {onnxruntime.__version__}; FMA peak {self.peak / 1e9:.0f} GFLOP/s a core")
        print("A speed above 1 means that Stickle is faster.")
        headings = ["compile", "error", "threads", "Stickle ms", "of peak"]
        self.print_row("", headings, [(f"{peer} ms", "speed") for peer in peers])

    def print_row(self, title: str, ours: Sequence[object], theirs: list[tuple[str, str]]) -> None:
        line = f"{title:<{self.width}}" + "{:>9}{:>7}{:>9}{:>12}{:>9}".format(*ours)
        print(line + "".join(f"{ms:>13}{speed:>7}" for ms, speed in theirs), flush=True)

    def add(self, title: str, result: Result) -> None:
        for count, seconds in result.seconds.items():
            ours, cells = seconds["Stickle"], []
            for peer in self.peers:
                if peer in seconds:
                    self.speeds[count][peer][title] = seconds[peer] / ours
                    cells.append((f"{seconds[peer] * 1e3:#.4g}", f"{seconds[peer] / ours:.2f}"))
                else:
                    cells.append(("failed", ""))
            share = result.flops / ours / (count * self.peak)
            build = f"{result.compile_seconds:.1f} s", f"{result.error:.0e}"
            self.print_row(title, [*build, count, f"{ours * 1e3:#.4g}", f"{share:.0%}"], cells)
        for peer, excuse in result.excuses.items():
            print(f"  {peer} failed, and its summary leaves this model out: {excuse}")

    def summarize(self) -> None:
        for title, combine in ("geometric mean", statistics.geometric_mean), ("lowest", min):
            for count, speeds in self.speeds.items():
                columns = [speeds[peer].values() for peer in self.peers]
                cells = [("", f"{combine(column):.2f}" if column else "") for column in columns]
                self.print_row(title, ["", "", count, "", ""], cells)


def plot_sizes(
    results: list[tuple[Path, dict[str, int], Result]], arguments: argparse.Namespace
) -> None:
    from plot import plot_sweep

    axis, curves = arguments.sweep[0], defaultdict(lambda: defaultdict(dict))
    for folder, sizes, result in results:
        for count, engines in result.seconds.items():
            for engine, seconds in engines.items():
                curves[f"{folder.name}, threads={count}"][engine][sizes[axis]] = seconds
    plot_sweep(curves, axis, len(arguments.threads), arguments.plot)


def main() -> int:
    arguments = parse_arguments()
    rows = plan_rows(arguments)
    table, results = Table(list(rows), ["ORT", *arguments.peers]), []
    for title, row in rows.items():
        try:
            result = measure_apart(*row, arguments)
        except Exception as failure:
            print(f"{title:<{table.width}}  FAILED: {failure}", flush=True)
            continue
        table.add(title, result)
        results.append((*row, result))
    table.summarize()
    if arguments.plot and arguments.sweep:
        plot_sizes(results, arguments)
    elif arguments.plot:
        from plot import plot_speeds

        plot_speeds(table.speeds, arguments.plot)
    if failures := len(rows) - len(results):
        print(f"{failures} of {len(rows)} failed, and the summary leaves them out")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
