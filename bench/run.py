"""Times each exported model under Stickle, ONNX Runtime (ORT) and other peers, side by side.

All engines are called from Python in one process, after their outputs have been compared. A time
is the 20th percentile of single calls, and a speed is a peer's time over Stickle's. The exit status
is 1 if Stickle fails to compile a model, crashes or disagrees with ONNX Runtime.
"""

import argparse
import multiprocessing
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from peak import measure_peaks
from peers import PEERS, find_openvino_precision
from report import TimeTable, list_speeds, print_setting, print_speeds
from samples import dynamic_axes, select_models
from timing import Result, measure

# The title of each row of the table, with its model and the sizes to run it at.
Rows = dict[str, tuple[Path, dict[str, int]]]


def measure_apart(*arguments: object) -> Result:
    """Measures in a fresh process, so that one model's crash or heap cannot affect the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def plan_rows(arguments: argparse.Namespace) -> Rows:
    exported = sorted(path.parent.name for path in arguments.folder.glob("*/inputs.npz"))
    if not exported:
        sys.exit(f"error: there are no models in {arguments.folder}; run bench/make_zoo.py")
    folders = [arguments.folder / name for name in select_models(arguments.models, exported)]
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
    parser.add_argument("--models", nargs="+", default=["*"], metavar="NAME", help="default: all")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--seconds", type=float, default=2, help="per engine and thread count")
    parser.add_argument("--sweep", type=sweep, metavar="AXIS=N,N,...", help="a row for each size")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE.svg", help="draw the speeds, or the sweep"
    )
    parser.add_argument("--peers", nargs="+", default=[], choices=[*PEERS][1:], help="beside ORT")
    parser.add_argument("--precision", choices=["16bit"], help="beside f32")
    parser.add_argument(
        "--aside", nargs="+", default=[], metavar="NAME", help="timed, but not in the summary"
    )
    arguments = parser.parse_args()
    arguments.precisions = ["f32", arguments.precision] if arguments.precision else ["f32"]
    return arguments


def plot(rows: Rows, results: dict[str, Result], arguments: argparse.Namespace) -> None:
    from plot import plot_speeds, plot_sweep

    points = defaultdict(lambda: defaultdict(dict))
    for title, result in results.items():
        folder, sizes = rows[title]
        for count, engines in result.seconds.items():
            for engine, seconds in engines.items():
                if arguments.sweep:
                    label = f"Stickle {engine}" if engine in arguments.precisions else engine
                    size = sizes[arguments.sweep[0]]
                    points[f"{folder.name}, threads={count}"][label][size] = seconds
                elif engine not in arguments.precisions:
                    points[count][engine][title] = seconds / engines[arguments.precisions[-1]]
    if arguments.sweep:
        plot_sweep(points, arguments.sweep[0], len(arguments.threads), arguments.plot)
    else:
        plot_speeds(points, arguments.plot)


def main() -> int:
    arguments = parse_arguments()
    rows, results, notes = plan_rows(arguments), {}, []
    peaks = {name: peak for name, peak in measure_peaks().items() if name in arguments.precisions}
    print_setting(["ORT", *arguments.peers], peaks)
    if "OpenVINO" in arguments.peers:
        precision = find_openvino_precision()
        print(f"As it comes, OpenVINO computes in {precision} on this CPU.")
        if precision != "f32":
            arguments.peers.append(f"OpenVINO {precision}")
    peers = ["ORT", *arguments.peers]

    times = TimeTable(list(rows), [*arguments.precisions, *peers])
    for title, row in rows.items():
        try:
            results[title] = measure_apart(*row, arguments)
        except Exception as failure:
            times.add(title, "FAILED")
            notes.append(f"{title} FAILED: {failure}")
            continue
        times.add_result(title, results[title])
        for peer, excuse in results[title].excuses.items():
            notes.append(f"{peer} failed on {title}, so no speed there counts it: {excuse}")
    if results:
        print(
            "\nA speed above 1 means that Stickle is faster; over two peers, than the faster one."
        )
        aside = [title for title, (folder, _) in rows.items() if folder.name in arguments.aside]
        print_speeds(results, list_speeds(arguments.precisions, peers), peaks, aside)
        if arguments.plot:
            plot(rows, results, arguments)
    if failures := len(rows) - len(results):
        notes.append(f"{failures} of {len(rows)} failed, and the summary leaves them out")
    print("", *notes, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
