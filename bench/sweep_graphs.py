"""Describes a small ONNX graph and its tensors in a line, for the cases of op_sweep.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Draw: TypeAlias = Callable[[np.random.Generator, Shape], Array]


@dataclass(frozen=True)
class Tensor:
    """An input or a constant, whose values are drawn only when its case runs."""

    shape: Shape
    dtype: str
    draw: Draw
    is_constant: bool = False
    dynamic_axes: Shape = ()

    def make(self, random: np.random.Generator) -> Array:
        return np.asarray(self.draw(random, self.shape)).astype(self.dtype)


def normal(*shape: int, dtype: str = "float32", scale: float = 1.0) -> Tensor:
    return Tensor(shape, dtype, lambda random, size: scale * random.standard_normal(size, "f"))


def uniform(low: float, high: float, *shape: int, dtype: str = "float32") -> Tensor:
    return Tensor(shape, dtype, lambda random, size: random.uniform(low, high, size))


def indices(bound: int, *shape: int) -> Tensor:
    return uniform(0, bound, *shape, dtype="int64")


def distinct(bound: int, *shape: int) -> Tensor:
    return Tensor(shape, "int64", lambda random, size: random.choice(bound, size, replace=False))


def mask(*shape: int, share: float = 0.5) -> Tensor:
    return Tensor(shape, "bool", lambda random, size: random.random(size) < share)


def boxes(*shape: int) -> Tensor:
    def draw(random: np.random.Generator, size: Shape) -> Array:
        corner = random.uniform(0, 560, (*size[:-1], 2))
        return np.concatenate([corner, corner + random.uniform(10, 80, corner.shape)], axis=-1)

    return Tensor((*shape, 4), "float32", draw)


def constant(tensor: Tensor) -> Tensor:
    return replace(tensor, is_constant=True)


def dynamic(tensor: Tensor, *axes: int) -> Tensor:
    return replace(tensor, dynamic_axes=axes)


def weights(*shape: int, dtype: str = "float32") -> Tensor:
    return constant(normal(*shape, dtype=dtype, scale=0.05))


def literal(value: float | Sequence[float], dtype: str = "float32") -> Tensor:
    return Tensor(np.shape(value), dtype, lambda *_: np.asarray(value), is_constant=True)


def ints(*values: int) -> Tensor:
    return literal(values, "int64")


@dataclass(frozen=True)
class Case:
    """`nodes` is ONNX text, which reads the tensors as a, b, c... and writes y, and perhaps z."""

    name: str
    nodes: str
    tensors: Sequence[Tensor | None]
    opset: int = 23

    def build(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        outputs = "y, z" if "y, z =" in self.nodes else "y"
        model = onnx.parser.parse_model(
            f'<ir_version: 11, opset_import: ["": {self.opset}, "com.microsoft": 1]>'
            f"sweep () => ({outputs}) {{ {self.nodes} }}"
        )
        random, feeds = np.random.default_rng(0), {}
        for name, tensor in zip("abcdefghi", self.tensors, strict=False):
            if tensor is None:
                continue
            values = tensor.make(random)
            if tensor.is_constant:
                model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
                continue
            feeds[name] = values
            shape = [f"n{n}" if i in tensor.dynamic_axes else n for i, n in enumerate(tensor.shape)]
            element = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, shape))
        return model, feeds


def graph(name: str, nodes: str, *tensors: Tensor | None) -> Case:
    """Names the case after its first tensors too."""
    shown = [tensor for tensor in tensors[:2] if tensor and np.prod(tensor.shape) > 8]
    sizes = [
        "x".join(f"{n}{'?' * (i in tensor.dynamic_axes)}" for i, n in enumerate(tensor.shape))
        + "c" * tensor.is_constant
        for tensor in shown
    ]
    return Case(" ".join([name, *(tensor.dtype for tensor in shown[:1]), *sizes]), nodes, tensors)


def op(node: str, *tensors: Tensor | None, note: str = "", outputs: str = "y") -> Case:
    """One node, such as `Softmax<axis=1>`. None is an input that is left out."""
    names = [name if tensor else '""' for name, tensor in zip("abcdefghi", tensors, strict=False)]
    return graph(f"{node} {note}".strip(), f"{outputs} = {node}({', '.join(names)})", *tensors)
