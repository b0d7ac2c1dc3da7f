"""Picks exported models, reads their sample inputs, and draws others where axes are dynamic."""

import fnmatch
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx


def select_models(patterns: list[str], names: Collection[str]) -> list[str]:
    """The names that match, pattern by pattern. Exits if a pattern matches none."""
    selected = []
    for pattern in patterns:
        if not (matches := fnmatch.filter(names, pattern)):
            sys.exit(f"error: no model is named '{pattern}'; there are: {', '.join(names)}")
        selected += matches
    return selected


def read_inputs(folder: Path) -> dict[str, np.ndarray]:
    return dict(np.load(folder / "inputs.npz"))


def dynamic_axes(folder: Path) -> dict[str, list[str]]:
    """The name of each axis of each input; a static axis has an empty one."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    return {i.name: [d.dim_param for d in i.type.tensor_type.shape.dim] for i in graph.input}


def draw_inputs(folder: Path, sizes: dict[str, int]) -> dict[str, np.ndarray]:
    """Inputs whose named axes have the given sizes.

    Elements are drawn from the sample's, so token ids stay in range and masks stay masks.
    """
    generator, axes, inputs = np.random.default_rng(0), dynamic_axes(folder), {}
    for name, sample in read_inputs(folder).items():
        shape = [sizes.get(*axis) for axis in zip(axes[name], sample.shape, strict=True)]
        inputs[name] = generator.choice(sample.ravel(), shape)
    return inputs
