"""Times single operators and small subgraphs beside ONNX Runtime, to find performance cliffs.

Each case is built, compiled, checked against ONNX Runtime, and timed on one thread. A
speed is ONNX Runtime's best call over Stickle's, so one above 1 means that Stickle is faster. The
exit status is 1 if a case fails or gives another result.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import stickle
from sweep_cases import CASES
from sweep_graphs import Array, Case

CLIFF = 0.8


def agree(actual: Array, expected: Array) -> bool:
    """Bytes may round the other way, and near ties may flip a few indices."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    error = np.abs(actual.astype(np.float64) - expected)
    if expected.dtype.kind != "f":
        return bool(np.sum(error > (expected.dtype == np.uint8)) <= error.size // 10_000)
    tolerance = 1e-2 if expected.dtype == np.float16 else 1e-3
    return bool(error.max(initial=0) <= tolerance * np.abs(expected).max(initial=0))


def time_in_turns(calls: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """The best time of each call. They take turns, so a busy spell slows them alike."""
    turns, best = 3, [float("inf")] * len(calls)
    for _ in range(turns):
        for index, call in enumerate(calls):
            now = time.perf_counter()
            end = now + seconds / turns
            while now < end:
                start = now
                call()
                now = time.perf_counter()
                best[index] = min(best[index], now - start)
    return best


def compile_case(case: Case, library: Path, target: str) -> None:
    """Leaves the model beside the library."""
    source = library.with_suffix(".onnx")
    onnx.save(case.build()[0], source)
    library.unlink(missing_ok=True)
    stickle.compile(source, output=library, target=target)


def measure(case: Case, library: Path, seconds: float) -> list[float] | None:
    """Stickle's and ONNX Runtime's seconds for a call, or None if the latter cannot run it."""
    model, feeds = case.build()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    compiled = stickle.load(library, threads=1)
    if not all(map(agree, compiled.run(feeds), session.run(None, feeds))):
        raise stickle.Error("the results differ")
    return time_in_turns([lambda: compiled.run(feeds), lambda: session.run(None, feeds)], seconds)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="picks cases by name")
    parser.add_argument("--cases", type=int, nargs="+", help="picks cases by number")
    parser.add_argument("--target", default="native")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each engine and case")
    parser.add_argument(
        "--folder", type=Path, default=Path("build/sweep"), help="for the libraries"
    )
    parser.add_argument("--only", choices=["compile", "time"], help="runs one of the two halves")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    args.folder.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[float, str]] = []
    failures = 0
    if args.only != "compile":
        print("  # Stickle, ms    ORT, ms  Speed  Case (? marks a dynamic size, c a constant)")
    for number in args.cases or range(len(CASES)):
        case, library = CASES[number], args.folder / f"{number}.so"
        if not re.search(args.pattern, case.name):
            continue
        try:
            if args.only != "time":
                compile_case(case, library, args.target)
            if args.only == "compile":
                continue
            times = measure(case, library, args.seconds)
        except stickle.Error as error:
            failures += 1
            print(f"{number:3} FAILED {case.name}: {error}")
            continue
        if times is None:
            print(f"{number:3} {'not in ORT':>29}  {case.name}")
            continue
        ours, theirs = times
        speed = theirs / ours
        row = f"{number:3} {1e3 * ours:11.3f} {1e3 * theirs:10.3f} {speed:6.2f}  {case.name}"
        rows.append((speed, row))
        print(row, flush=True)

    if rows:
        cliffs = [row for speed, row in sorted(rows) if speed < CLIFF]
        print(f"\n{len(cliffs)} of {len(rows)} cases are below {CLIFF}:", *cliffs, sep="\n")
        print(f"Geometric mean: {statistics.geometric_mean(speed for speed, _ in rows):.2f}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
