"""Times a TOSA CNN and a Linalg transformer from torch-mlir beside the same networks from ONNX.

Both sides are Stickle, with fixed sizes; a speed is the time from ONNX over the time from MLIR. The
last column is the share of flops that `--nnpa z17 --placement all` offloads.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers as hf
from torch_mlir import fx

import stickle
from export import Case, FirstOutput, image_case, text_case
from samples import read_inputs
from timing import FLOAT_TOLERANCE, compare, race
from toolchain import BUILD

STICKLE = BUILD / "bin/stickle"
MINILM = hf.BertConfig(
    hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
)
MODELS: dict[str, tuple[str, Callable[[], Case]]] = {
    "resnet50": (
        "tosa",
        lambda: image_case(hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=1000))),
    ),
    "minilm": ("linalg-on-tensors", lambda: text_case(hf.BertModel(MINILM), dynamic=False)),
}


def export_mlir(case: Case, dialect: str, dynamic: bool = False) -> str:
    # torch-mlir finds only the buffers that are part of a model's state.
    for layer in case.model.modules():
        for name, buffer in list(layer.named_buffers(recurse=False)):
            layer.register_buffer(name, buffer, persistent=True)
    axes = dict.fromkeys(case.dynamic if dynamic else {}, torch.export.Dim.AUTO)
    shapes = (axes,) * len(case.inputs)
    module = fx.export_and_import(
        case.model.eval(),
        *case.inputs.values(),
        output_type=dialect,
        dynamic_shapes=(shapes,) if isinstance(case.model, FirstOutput) else shapes,
    )
    return module.operation.get_asm()


def offloaded_share(model: Path) -> float:
    options = ["--json", "--nnpa", "z17", "--placement", "all"]
    nodes = json.loads(subprocess.check_output([STICKLE, "inspect", model, *options]))["nodes"]
    offloaded = sum(node["flops"] for node in nodes if node["device"] == "nnpa")
    return offloaded / sum(node["flops"] for node in nodes)


def measure(name: str, folder: Path, threads: list[int], seconds: float) -> None:
    dialect, make_case = MODELS[name]
    if not (folder / "model.mlir").exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        case = make_case()
        case.export(folder)
        (folder / "model.mlir").write_text(export_mlir(case, dialect))
    inputs = list(read_inputs(folder).values())
    share = offloaded_share(folder / "model.mlir")
    with tempfile.TemporaryDirectory() as scratch:
        libraries = {kind: Path(scratch) / f"{kind}.so" for kind in ("mlir", "onnx")}
        for kind, library in libraries.items():
            stickle.compile(folder / f"model.{kind}", output=library)
        for count in threads:
            engines = {
                kind: partial(stickle.load(library, threads=count).run, inputs)
                for kind, library in libraries.items()
            }
            compare(engines["mlir"], engines["onnx"], FLOAT_TOLERANCE)
            mlir, onnx = race(engines, seconds).values()
            timings = f"{mlir * 1e3:.1f} | {onnx * 1e3:.1f} | {onnx / mlir:.2f}"
            print(f"| {name} | {dialect} | {count} | {timings} | {share:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/mlir")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], metavar="N")
    parser.add_argument("--seconds", type=float, default=2, help="per side and thread count")
    arguments = parser.parse_args()
    print("| Model | Dialect | Threads | MLIR, ms | ONNX, ms | Speed | Offloaded |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in arguments.models:
        measure(name, arguments.folder / name, arguments.threads, arguments.seconds)


if __name__ == "__main__":
    main()
