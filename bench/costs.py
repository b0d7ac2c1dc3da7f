"""Measures what a model costs apart from its calls: compiling, loading and memory.

Each figure comes from a fresh process. Resident memory is that of a Python process which has
imported one engine and run the model three times on one thread.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

STICKLE = Path(sys.executable).with_name("stickle")
MEGABYTE = 1e6
LAYER_COUNTS = 100, 1000


def measure_compile(model: Path, library: Path, *flags: str) -> tuple[float, float]:
    """The seconds that it takes, and its peak of resident bytes."""
    start = time.perf_counter()
    # A child of this process would count this one's peak as its own.
    command = ["time", "--format=%M", STICKLE, "compile", model, "-o", library, *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"error: {model} did not compile\n{result.stderr}")
    return time.perf_counter() - start, int(result.stderr.split()[-1]) * 1024


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def serve_with_stickle(library: Path, inputs: Path) -> tuple[float, int]:
    """The seconds that loading takes, and the resident bytes after some calls."""
    import stickle

    start = time.perf_counter()
    model = stickle.load(library, threads=1)
    seconds = time.perf_counter() - start
    for _ in range(3):
        model.run(dict(np.load(inputs)))
    return seconds, resident_bytes()


def serve_with_onnxruntime(model: Path, inputs: Path) -> int:
    from peers import ort

    run = next(ort(model, dict(np.load(inputs)), [1], model.parent))
    for _ in range(3):
        run()
    return resident_bytes()


def apart(function: Callable[..., Any], *arguments: Path) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def save_deep_model(path: Path, layers: int) -> None:
    """Residual layers of five nodes each, with widths that repeat only every seventh layer."""
    import onnx.parser

    lines, weights = [], {}
    for i in range(layers):
        width = 16 + i % 7
        weights |= {f"up{i}": (16, width), f"down{i}": (width, 16), f"scale{i}": (16,)}
        lines.append(f"""a{i} = MatMul(x{i}, up{i})  b{i} = Relu(a{i})
            c{i} = MatMul(b{i}, down{i})  d{i} = Add(c{i}, x{i})
            x{i + 1} = LayerNormalization(d{i}, scale{i})""")
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 20]>
        deep (float[N,16] x0) => (x{layers}) {{ {" ".join(lines)} }}"""
    )
    generator = np.random.default_rng(0)
    for name, shape in weights.items():
        values = generator.standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)


def print_row(*cells: object) -> None:
    print(f"{cells[0]:<26}" + "".join(f"{cell:>13}" for cell in cells[1:]), flush=True)


def report_model(folder: Path, library: Path) -> None:
    model, inputs = folder / "model.onnx", folder / "inputs.npz"
    weights = sum(file.stat().st_size for file in folder.glob("model.onnx*"))
    compile_seconds, peak = measure_compile(model, library)
    load_seconds, ours = apart(serve_with_stickle, library, inputs)
    theirs = apart(serve_with_onnxruntime, model, inputs)
    sizes = [f"{size / MEGABYTE:.0f}" for size in (weights, peak, ours, theirs)]
    times = f"{compile_seconds:.1f}", f"{load_seconds * 1e3:.1f}"
    print_row(folder.name, sizes[0], times[0], sizes[1], times[1], *sizes[2:])


def report_scaling(scratch: Path) -> None:
    seconds = []
    for layers in LAYER_COUNTS:
        save_deep_model(scratch / "deep.onnx", layers)
        seconds.append(measure_compile(scratch / "deep.onnx", scratch / "deep.so")[0])
        print(f"{5 * layers} nodes compile in {seconds[-1]:.2f} s")
    print(f"Ten times the nodes take {seconds[1] / seconds[0]:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo")
    folders = sorted(path.parent for path in parser.parse_args().folder.glob("*/inputs.npz"))
    print_row("", "weights MB", "compile s", "its peak MB", "load ms", "resident MB", "ORT's MB")
    with tempfile.TemporaryDirectory() as name:
        for folder in folders:
            report_model(folder, Path(name, "model.so"))
        report_scaling(Path(name))


if __name__ == "__main__":
    main()
