#!/usr/bin/env python3
"""Run clang-tidy on the given C and C++ files, or on all. `make lint` builds what it needs."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLUGIN = ROOT / "build/lib/libtidy-own-code.so"
# A file that CMake does not compile borrows a neighbour's flags, which may lack these.
INCLUDES = [f"--extra-arg=-I{ROOT / name}" for name in ("", "runtime/include", "lib/nnpa/include")]
JDK = Path(shutil.which("javac") or sys.exit("javac is missing")).resolve().parents[1]
INCLUDES += [f"--extra-arg=-isystem{JDK / name}" for name in ("include", "include/linux")]


def tidy(file: str) -> bool:
    command = ["clang-tidy-22", "--quiet", f"--load={PLUGIN}", "-p", "build", *INCLUDES, file]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout, result.stderr, sep="", flush=True)
    return result.returncode == 0


def tracked_files() -> list[str]:
    return subprocess.check_output(["git", "ls-files", "*.c", "*.cpp"], cwd=ROOT, text=True).split()


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(tidy, sys.argv[1:] or tracked_files()))
    sys.exit(not all(passed))
