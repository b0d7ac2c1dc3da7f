"""Exports PyTorch models to the folders that the benchmark and the model tests read.

A model's folder holds `model.onnx` and `inputs.npz`. The inputs are written last, so they mark a
finished export.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from samples import select_models

Writer = Callable[[Path], None]


@dataclass
class Case:
    """A model, sample inputs, and the names of the axes that stay dynamic in every input."""

    model: nn.Module
    inputs: dict[str, Tensor]
    dynamic: dict[int, str] = field(default_factory=dict)

    def export(self, folder: Path, dynamo: bool = False) -> None:
        if dynamo:
            shapes = tuple(dict(self.dynamic) for _ in self.inputs)
            # FirstOutput's inputs are one variadic argument.
            axes = {"dynamic_shapes": (shapes,) if isinstance(self.model, FirstOutput) else shapes}
        else:
            axes = {"dynamic_axes": dict.fromkeys(self.inputs, self.dynamic)}
        torch.onnx.export(
            self.model.eval(),
            tuple(self.inputs.values()),
            str(folder / "model.onnx"),
            input_names=list(self.inputs),
            output_names=["output"],
            opset_version=21 if dynamo else 17,
            dynamo=dynamo,
            verbose=False,
            **axes,
        )
        np.savez(folder / "inputs.npz", **{k: v.numpy() for k, v in self.inputs.items()})


class FirstOutput(nn.Module):
    """Calls a Hugging Face model by keyword and keeps its main result."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def by_keyword(model: nn.Module, dynamic: dict[int, str] | None = None, **inputs: Tensor) -> Case:
    return Case(FirstOutput(model, list(inputs)), inputs, dynamic or {})


def image_case(model: nn.Module, side: int = 224) -> Case:
    # Untrained batch norms let activations explode or vanish, so fit them to one batch.
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, 3, side, side))
    return by_keyword(model, pixel_values=torch.randn(1, 3, side, side))


def text_case(model: nn.Module, length: int = 128, batch: int = 1, dynamic: bool = True) -> Case:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, -length // 8 :] = 0
    return by_keyword(
        model,
        {0: "batch", 1: "sequence"} if dynamic else None,
        input_ids=torch.randint(1, 1000, (batch, length)),
        attention_mask=mask,
    )


def main(writers: dict[str, Writer], default_folder: str, description: str) -> None:
    """Writes the models named on the command line, or all, skipping those already there."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, default=default_folder)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="NAME")
    arguments = parser.parse_args()
    for name in select_models(arguments.models, writers):
        folder = arguments.folder / name
        if (folder / "inputs.npz").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        writers[name](folder)
        print("wrote", folder, flush=True)
