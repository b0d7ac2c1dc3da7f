"""Writes large matrix products, for `run.py` to measure against the multiply-add peak."""

import argparse
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

SIZES = [(1024, 1024, 1024), (2048, 2048, 2048), (512, 3072, 768), (1000, 1001, 999)]


def write(folder: Path, rows: int, depth: int, columns: int, *, constant: bool) -> None:
    generator = np.random.default_rng(0)
    inputs = {
        "a": generator.standard_normal((rows, depth), np.float32),
        "b": generator.standard_normal((depth, columns), np.float32),
    }
    ports = f"float[M,{depth}] a" if constant else "float[M,K] a, float[K,N] b"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 20]> product ({ports}) => (y) {{ y = MatMul(a, b) }}'
    )
    if constant:
        model.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop("b"), "b"))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/matmuls")
    folder = parser.parse_args().folder
    for sizes in SIZES:
        for kind in "weights", "inputs":
            write(
                folder / f"{'x'.join(map(str, sizes))}.{kind}", *sizes, constant=kind == "weights"
            )


if __name__ == "__main__":
    main()
