"""Times single operators and small subgraphs beside ONNX Runtime, to find performance cliffs.

Each case is built, compiled, checked against ONNX Runtime, and timed on one thread in CPU time. A
speed is ONNX Runtime's best call over Stickle's, so one above 1 means that Stickle is faster. The
exit status is 1 if a case fails or gives another result.
"""

import argparse
import re
import statistics
import sys
import tempfile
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
    """The best CPU time of each call. They take turns, so a busy spell slows them alike."""
    turns, best = 3, [float("inf")] * len(calls)
    for _ in range(turns):
        for index, call in enumerate(calls):
            now = time.thread_time()
            end = now + seconds / turns
            while now < end:
                start = now
                call()
                now = time.thread_time()
                best[index] = min(best[index], now - start)
    return best


def measure(case: Case, path: Path, target: str, seconds: float) -> list[float] | None:
    """Stickle's and ONNX Runtime's seconds for a call, or None if the latter cannot run it."""
    model, feeds = case.build()
    onnx.save(model, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(path, options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    compiled = stickle.compile(path, target=target, threads=1)
    if not all(map(agree, compiled.run(feeds), session.run(None, feeds))):
        raise stickle.Error("the results differ")
    return time_in_turns([lambda: compiled.run(feeds), lambda: session.run(None, feeds)], seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="picks cases by name")
    parser.add_argument("--target", default="native")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each engine and case")
    parser.add_argument("--save", type=Path, help="a folder that keeps each case as NUMBER.onnx")
    args = parser.parse_args()

    rows: list[tuple[float, str]] = []
    failures = 0
    print("  # Stickle, ms    ORT, ms  Speed  Case (? marks a dynamic size, c a constant)")
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(CASES):
            if not re.search(args.pattern, case.name):
                continue
            path = args.save / f"{number}.onnx" if args.save else Path(scratch, "case.onnx")
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                times = measure(case, path, args.target, args.seconds)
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

    cliffs = [row for speed, row in sorted(rows) if speed < CLIFF]
    print(f"\n{len(cliffs)} of {len(rows)} cases are below {CLIFF}:", *cliffs, sep="\n")
    if rows:
        print(f"Geometric mean: {statistics.geometric_mean(speed for speed, _ in rows):.2f}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
