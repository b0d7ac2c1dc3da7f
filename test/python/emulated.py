"""Runs libraries for AArch64 and IBM Z under QEMU.

compile_model(model, target="z15", output=path)
outputs = run_emulated(path, "z15", [x])
"""

import functools
import io
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

import stickle
from oracle import compile_model

HERE = Path(__file__).parent
ARCHITECTURES = {
    "aarch64": ("aarch64", "<"),
    "aarch64-dotprod": ("aarch64", "<"),
    "z15": ("s390x", ">"),
}
MAX_RANK = 16


@functools.cache
def build_runner(architecture):
    """Returns a folder, which lasts as long as the process, with the program `runner`."""
    folder = tempfile.TemporaryDirectory()
    command = ["clang", f"--target={architecture}-linux-gnu", "-std=c++20", "-fuse-ld=lld"]
    sources = [HERE / "emulated_runner.cpp", HERE.parents[1] / "runtime/loader/SavedSession.cpp"]
    files = [*sources, "-o", Path(folder.name, "runner")]
    subprocess.run([*command, "-fno-exceptions", "-I", HERE.parents[1], *files], check=True)
    return folder


def run_emulated(library, target, inputs, simulator=None, qemu_flags=()):
    """Takes and returns lists of arrays. `simulator` is the path of libzdnn-sim.so for s390x."""
    architecture, order = ARCHITECTURES[target]
    header = struct.Struct(f"{order}{4 + MAX_RANK}q")

    def reorder(array):
        return array.byteswap() if order == ">" else array

    request = b""
    for array in inputs:
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = array.shape + (0,) * (MAX_RANK - array.ndim)
        request += header.pack(0, array.nbytes, code, array.ndim, *shape) + reorder(array).tobytes()

    qemu = [f"qemu-{architecture}", "-L", f"/usr/{architecture}-linux-gnu", *qemu_flags]
    runner = [Path(build_runner(architecture).name, "runner"), library, *filter(None, [simulator])]
    result = subprocess.run(qemu + runner, input=request, capture_output=True, check=False)
    if result.returncode:
        raise stickle.Error(result.stderr.decode() or f"exit status {result.returncode}")

    reply, outputs = io.BytesIO(result.stdout), []
    while fields := reply.read(header.size):
        _, size, code, rank, *shape = header.unpack(fields)
        flat = np.frombuffer(reply.read(size), onnx.helper.tensor_dtype_to_np_dtype(code))
        outputs.append(reorder(flat).reshape(shape[:rank]))
    return outputs


def run_session_emulated(library, target, inputs, saved):
    """One call of a saved session. Gives the outputs, and the session as it is saved after it."""
    inputs = [*inputs, np.frombuffer(saved, np.uint8)]
    *outputs, saved = run_emulated(library, target, inputs, qemu_flags=["-E", "IN_SESSION=1"])
    return outputs, saved.tobytes()


def run_for_target(model, target, inputs, folder):
    """Compiles for a target and runs on named inputs, under QEMU unless this machine can."""
    compiled = compile_model(model, target=target, output=folder / "model.so")
    if target in ARCHITECTURES:
        return run_emulated(folder / "model.so", target, list(inputs.values()))
    return compiled.run(inputs)
