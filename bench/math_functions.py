"""Measures each f32 function of the Math dialect: its worst error, and its speed beside libm.

Prints the table of docs/math.md. The error is taken over every 2^STEP-th float, against f64.
"""

import argparse
import ctypes
import math
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import stickle
from toolchain import CLANG

Array = np.ndarray

EXACT: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10")},
    **{name: getattr(np, name) for name in ("log1p", "sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(np, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "erf": lambda x: np.fromiter(map(math.erf, x.tolist()), np.float64, x.size),
    "erfc": lambda x: np.fromiter(map(math.erfc, x.tolist()), np.float64, x.size),
    "cbrt": np.cbrt,
    "atan2": np.arctan2,
    "powf": np.power,
}
BINARY = ("atan2", "powf")
# Arguments that are typical, and in the function's domain.
TIMED_RANGES = {"acosh": (1, 9)} | dict.fromkeys(("asin", "acos", "atanh"), (-0.99, 0.99))
TIMED_RANGES |= dict.fromkeys(("log", "log2", "log10", "log1p", "powf"), (0.01, 9))
TIMED_ELEMENTS = 16384


def arity(name: str) -> int:
    return 2 if name in BINARY else 1


def ulps(actual: Array, exact: Array) -> Array:
    """The error of each f32 result, in units of its last place.

    A subnormal result may be zero. Any other zero, infinity or NaN must be the right one.
    """
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
        unit = np.exp2(np.maximum(np.floor(np.log2(np.abs(exact))), -126) - 23)
        error = np.abs(actual - exact) / unit
    same = (actual == rounded) & (np.signbit(actual) == np.signbit(rounded))
    special = (exact == 0) | ~np.isfinite(rounded) | ~np.isfinite(actual)
    error[special] = np.where(same | np.isnan(actual) & np.isnan(exact), 0, np.inf)[special]
    error[(actual == 0) & (exact != 0) & (np.abs(exact) < 2.0**-126)] = 0
    return error


def second_operand(name: str, x: Array) -> Array:
    """For powf, exponents that keep most results finite."""
    generator = np.random.default_rng(0)
    if name == "atan2":
        return (x * generator.standard_cauchy(x.size)).astype(np.float32)
    y = generator.uniform(-130, 130, x.size) / np.log2(np.abs(x))
    return np.where(x < 0, np.round(y), y).astype(np.float32)


def worst_error(name: str, run: Callable[[list[Array]], Array], x: Array) -> float:
    with np.errstate(all="ignore"):
        operands = [x, second_operand(name, x)] if name in BINARY else [x]
        exact = EXACT[name](*(operand.astype(np.float64) for operand in operands))
    return float(ulps(run(operands), exact).max())


def compile_function(name: str, folder: Path, target: str) -> stickle.Model:
    operands = ["%x", "%y"][: arity(name)]
    arguments = ", ".join(f"{operand}: tensor<?xf32>" for operand in operands)
    (folder / "model.mlir").write_text(f"""func.func @main({arguments}) -> tensor<?xf32> {{
        %r = math.{name} {", ".join(operands)} : tensor<?xf32>
        return %r : tensor<?xf32> }}""")
    stickle.compile(folder / "model.mlir", target=target, output=folder / f"{name}.so")
    return stickle.load(folder / f"{name}.so", threads=1)


def compile_libm_loops(folder: Path) -> ctypes.CDLL:
    source = "#include <math.h>\n" + "".join(
        f"void loop_{name}(float *out, float *x, float *y) {{"
        f" for (int i = 0; i < {TIMED_ELEMENTS}; ++i)"
        f" out[i] = {name.replace('powf', 'pow')}f(x[i]{', y[i]' * (name in BINARY)}); }}\n"
        for name in EXACT
    )
    command = [CLANG, "-xc", "-", "-O2", "-shared", "-fPIC", "-lm", "-o", folder / "libm.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return ctypes.CDLL(folder / "libm.so")


def nanoseconds_per_element(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=10, repeat=20)) / 10 / TIMED_ELEMENTS * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=8, help="0 tries every float; default: 8")
    parser.add_argument("--target", default="native")
    arguments = parser.parse_args()
    print(
        "| Function | Worst error, ulps | Stickle, ns | libm, ns | Speed |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        libm = compile_libm_loops(Path(scratch))
        for name in EXACT:
            model = compile_function(name, Path(scratch), arguments.target)
            # An odd stride reaches every pattern of the lowest bits.
            stride = 2**arguments.step | 1
            starts = range(0, 2**32, stride << 18)
            chunks = (
                np.arange(n, min(n + (stride << 18), 2**32), stride, np.uint32) for n in starts
            )
            error = max(
                worst_error(name, lambda x, model=model: model.run(x)[0], bits.view(np.float32))
                for bits in chunks
            )
            low, high = TIMED_RANGES.get(name, (-5, 5))
            arrays = np.random.uniform(low, high, (3, TIMED_ELEMENTS)).astype(np.float32)
            pointers = [ctypes.c_void_p(row.ctypes.data) for row in arrays]
            ours = nanoseconds_per_element(partial(model.run, list(arrays[1 : 1 + arity(name)])))
            theirs = nanoseconds_per_element(partial(libm[f"loop_{name}"], *pointers))
            row = f"`{name}` | {error:.2f} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}"
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
