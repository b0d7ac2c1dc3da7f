"""Looks at what the compiler makes of a model on its way."""

import re
import subprocess
from pathlib import Path

import onnx

STICKLE = Path(__file__).parents[2] / "build/bin/stickle"


def emit(model, folder, stage=None, target="native", precision="f32", flags=()):
    """The path of the MLIR after a stage, or of the library."""
    source, output = folder / "model.onnx", folder / (f"{stage}.mlir" if stage else "model.so")
    onnx.save(model, source)
    options = ["--target", target, "--precision", precision, "-o", output, *flags]
    options += ["--emit", stage] if stage else []
    subprocess.run([STICKLE, "compile", source, *options], check=True)
    return output


def count_launches(model, folder, precision="f32"):
    kernels = emit(model, folder, "kernels", precision=precision).read_text()
    return len(re.findall(r"= nn\.launch", kernels))
