"""The oracle for Linalg: upstream's scalar loops, compiled without optimization."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from program import DTYPES

PASSES = [
    "convert-elementwise-to-linalg",
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map}",
    "buffer-results-to-out-params{modify-public-functions}",
    "convert-linalg-to-loops",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "math-expand-ops{ops=rsqrt}",
    "convert-math-to-libm",
    "convert-func-to-llvm{use-bare-ptr-memref-call-conv}",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
]


def run_upstream(program):
    """The outputs of a Program whose shapes are static."""
    text = program.text().replace("@main", "@model")
    pipeline = f"--pass-pipeline=builtin.module({','.join(PASSES)})"
    for command in ["mlir-opt", pipeline], ["mlir-translate", "--mlir-to-llvmir"]:
        text = subprocess.check_output(command, input=text, text=True)
    outputs = [np.empty(value.shape, DTYPES[value.element]) for value in program.results]
    # The loops may write to their inputs.
    buffers = [array.copy() for array in program.arrays] + outputs
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "model.so"
        support = Path(shutil.which("mlir-opt")).resolve().parents[1] / "lib"
        flags = ["-w", "-shared", "-fPIC", "-lm", f"-L{support}", f"-Wl,-rpath,{support}"]
        command = ["clang", "-xir", "-", *flags, "-l:libmlir_c_runner_utils.so.22.1"]
        subprocess.run([*command, "-o", library], input=text, text=True, check=True)
        ctypes.CDLL(library).model(*(ctypes.c_void_p(array.ctypes.data) for array in buffers))
    return outputs
