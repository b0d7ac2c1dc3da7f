"""Stickle behind ONNX's backend interface, as `onnx.backend.test` uses it. Needs `onnx`.

>>> outputs = stickle.backend.prepare(onnx.load("model.onnx")).run([x])
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._compiler import compile
from ._model import Model
from ._tensors import Outputs

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def run(self, inputs: Any, **kwargs: Any) -> Outputs:  # type: ignore[override]
        """`inputs` is a list in the model's order, a mapping by name, or the only array."""
        return self._model.run([inputs] if isinstance(inputs, np.ndarray) else inputs)


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compiles `model`, with the options of `stickle.compile`."""
        if not cls.supports_device(device):
            raise ValueError(f"the device must be 'CPU', not {device!r}")
        # ONNX's test runner passes a case's tolerances on.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        with tempfile.TemporaryDirectory(prefix="stickle-") as folder:
            path = Path(folder, "model.onnx")
            onnx.save(model, path)
            return BackendRep(compile(path, **options))

    @classmethod
    def run_node(  # type: ignore[override]
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> Outputs:
        """Runs one node on a list of arrays, at `opset_version` or else the newest opset."""
        names = [name for name in node.input if name]
        arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True)}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", declared, results),
            opset_imports=[onnx.helper.make_opsetid("", version)],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
