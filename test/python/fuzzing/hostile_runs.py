"""Compiles damaged models to the end, and runs them on extreme inputs that border on guard pages.

    python -m fuzzing.hostile_runs MODEL...     (in test/python; a fuzzer's corpus serves well)

A model or an input may be refused, or ask for more time than it gets. Nothing may crash.
"""

import contextlib
import math
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import stickle
from guard_pages import against_guard_page
from stickle._compiler import EXECUTABLE

from .mutation import NUMBERS, REALS

COMPILE_SECONDS, RUN_SECONDS, MEMORY_BYTES = 20, 1, 2 << 30
INTERNAL_ERRORS = ["internal error", "cannot generate", "' op ", "linking failed"]


def make_inputs(rng, ports):
    sizes, inputs = defaultdict(lambda: rng.choice([0, 1, 2, 3, 17])), []
    for _, dtype, declared in ports:
        shape = [size if isinstance(size, int) else sizes[size] for size in declared]
        if math.prod(max(size, 1) for size in shape) > 100_000:
            return None
        pool = rng.choice([REALS if "float" in dtype.name else NUMBERS, [0, 1], [1, 2, 3, -1]])
        with np.errstate(all="ignore"):
            array = np.array(rng.choices(pool, k=math.prod(shape))).reshape(shape)
            array = array.astype(dtype)
        inputs.append(against_guard_page(array, rng.choice(["before", "after"])))
    return inputs


def run_in_child(library, seed):
    """The child's exit status, which is negative for a signal."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    resource.setrlimit(resource.RLIMIT_CPU, (RUN_SECONDS, RUN_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # The library itself, so that the parts of strings and sequences need not fit together.
    model, rng = stickle.load(library, threads=1)._library, random.Random(seed)
    for _ in range(10):
        if (inputs := make_inputs(rng, model.describe_inputs())) is not None:
            with contextlib.suppress(stickle.Error):
                model.run(inputs)
    os._exit(0)


def try_model(path, library):
    """What became of it: "refused", "ran", "ran out of time", or a fault."""
    compiler = subprocess.run(
        [EXECUTABLE, "compile", path, "-o", library],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (COMPILE_SECONDS,) * 2),
        capture_output=True,
        check=False,
    )
    message = compiler.stderr.decode(errors="replace")
    if compiler.returncode == 1 and not any(words in message for words in INTERNAL_ERRORS):
        return "refused"
    if compiler.returncode:
        return f"fault: the compiler ended with {compiler.returncode}: {message[:300]}"
    status = run_in_child(library, Path(path).name)
    outcomes = {0: "ran", -signal.SIGXCPU: "ran out of time"}
    return outcomes.get(status, f"fault: the run ended with {status}")


def main(paths):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            outcome = try_model(path, Path(folder, "m.so"))
            counts[outcome.split(":")[0]] += 1
            if outcome.startswith("fault"):
                print(path, outcome, flush=True)
    print(dict(counts))
    return counts["fault"] > 0 or counts["ran"] == 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
