"""Tries awkward graphs until it is stopped, and prints a line for each that fails, once shrunk.

cd test/python && ../../.venv/bin/python -m differential --seeds 0:100000
"""

import argparse

from .bounds import compare_with_bounds
from .growth import draw_awkward, draw_in_child
from .shrink import find_fault, shrink

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--seeds", default="0:100000", help="FIRST:END")
parser.add_argument("--precision", help="for stickle.compile")
arguments = parser.parse_args()

failures, seeds = 0, range(*map(int, arguments.seeds.split(":")))
for count, seed in enumerate(seeds, 1):
    case = draw_in_child(draw_awkward, seed, arguments.precision)
    if case and (fault := find_fault(case, compare_with_bounds)):
        case, fault = shrink(case, fault, compare_with_bounds)
        ops = " ".join(node.op_type for node in case.nodes())
        print(f"seed {seed}: {ops}: {fault.splitlines()[0]}", flush=True)
        failures += 1
    if count % 100 == 0 or count == len(seeds):
        print(f"{failures} of {count} graphs failed", flush=True)
raise SystemExit(failures > 0)
