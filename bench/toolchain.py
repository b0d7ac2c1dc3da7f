"""Where the benchmarks find the build, and the C compiler of its LLVM."""

from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
CLANG = BUILD / "llvm-tools/clang"
