"""The Python interface of onnx-mlir and IBM zDLC, for libraries compiled by Stickle."""

import json
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stickle

__all__ = ["OMExecutionSession"]

_ENTRY_POINT = "run_main_graph"
_TYPE_PREFIXES = {"bfloat": "bf", "float": "f", "int": "i", "uint": "ui"}
_IRREGULAR_TYPES = {
    "bool": "i1",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    "object": "string",
}
# The reasons for falling back that hold for every call, and not just for one call's values.
_LASTING_REASON = re.compile("^the model needs |^the machine has lost |ZDNN_UNAVAILABLE_FUNCTION")


class OMExecutionSession:
    """Runs a library on one thread, as onnx-mlir does. Errors are `RuntimeError`s.

    Models never clash in a process, so `tag` has no use, and a renamed library still loads.
    """

    def __init__(
        self,
        shared_lib_path: str | os.PathLike[str],
        tag: str = "",
        use_default_entry_point: bool = True,
    ) -> None:
        self._path = os.fspath(shared_lib_path)
        self._tag = tag or os.path.splitext(os.path.basename(self._path))[0].lower()
        self._model = stickle.load(self._path, threads=1)
        self._has_warned = False

    def run(self, inputs: NDArray[Any] | Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
        """Takes the inputs in order, or a model's only input by itself."""
        if not isinstance(inputs, np.ndarray):
            outputs = self._model.run(list(inputs))
            reason = outputs.fallback_reason
            if reason and not self._has_warned and _LASTING_REASON.search(reason):
                self._has_warned = True
                print(f"warning: the model runs on the CPU alone: {reason}", file=sys.stderr)
            return list(outputs)
        # onnx-mlir reads any array as a list of its rows, which some clients rely on.
        declared = self._model.inputs
        is_whole = len(declared) == 1 and inputs.ndim <= len(declared[0].shape)
        return self.run([inputs] if is_whole else list(inputs))

    def input_signature(self) -> str:
        return _format_signature(self._model.inputs)

    def output_signature(self) -> str:
        return _format_signature(self._model.outputs)

    def entry_points(self) -> list[str]:
        return [_ENTRY_POINT, f"{_ENTRY_POINT}_{self._tag}"]

    def set_entry_point(self, name: str) -> None:
        if name not in self.entry_points():
            raise stickle.Error(f"the model has no entry point {name!r}, only {_ENTRY_POINT!r}")

    def compilation_info(self) -> str:
        return json.dumps(self._model.inspect())

    def get_shared_lib_path(self) -> str:
        return self._path

    def print_instrumentation(self) -> None:
        """Does nothing: under `--profile-ir`, each step is printed as soon as it ends."""


def _name_type(dtype: np.dtype[Any]) -> str:
    """MLIR's name: float32 is f32, and float8_e5m2 is f8E5M2."""
    if dtype.name in _IRREGULAR_TYPES:
        return _IRREGULAR_TYPES[dtype.name]
    prefix = next(prefix for prefix in _TYPE_PREFIXES if dtype.name.startswith(prefix))
    return _TYPE_PREFIXES[prefix] + dtype.name.removeprefix(prefix).replace("_", "").upper()


def _format_signature(tensors: Iterable[stickle.TensorInfo]) -> str:
    return json.dumps(
        [
            {
                "type": _name_type(tensor.dtype),
                "dims": [size if isinstance(size, int) else -1 for size in tensor.shape],
                "name": tensor.name,
            }
            for tensor in tensors
        ]
    )
