"""Measures the most operations a second that one core gives, in float32 and on 16-bit integers."""

import ctypes
import subprocess
import tempfile
import timeit
from dataclasses import dataclass
from pathlib import Path

from toolchain import CLANG


@dataclass
class Peak:
    flops: float
    instructions: str


def measure_peaks() -> dict[str, Peak]:
    """The peak of each precision that this CPU has instructions for."""
    with tempfile.TemporaryDirectory() as scratch:
        path, source = Path(scratch) / "peak.so", Path(__file__).with_suffix(".c")
        command = [CLANG, "-O3", "-march=native", "-shared", "-fPIC", source, "-o", path]
        subprocess.run(command, check=True)
        library = ctypes.CDLL(path)
    loops = {"f32": "multiplyFloats", "16bit": "multiplyWords"}
    return {key: time_loop(library, name) for key, name in loops.items() if hasattr(library, name)}


def time_loop(library: ctypes.CDLL, name: str) -> Peak:
    loop, steps = library[name], ctypes.c_long(1_000_000)
    loop.restype = ctypes.c_long
    seconds = min(timeit.repeat(lambda: loop(steps), number=1, repeat=99))
    instructions = ctypes.c_char_p.in_dll(library, f"{name}Instructions").value.decode()
    return Peak(loop(steps) / seconds, instructions)
