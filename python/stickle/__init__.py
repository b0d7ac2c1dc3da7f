"""Compiles neural networks to native libraries, and runs them.

>>> model = stickle.compile("model.onnx")
>>> outputs = model.run({"x": x})
"""

from ._check import CheckReport, check
from ._compiler import compile
from ._model import Model, load
from ._native import VERSION as _VERSION
from ._native import Error
from ._onnxruntime import InferenceSession
from ._onnxruntime_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._session import Session
from ._tensors import Outputs, TensorInfo

__all__ = [
    "CheckReport",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Model",
    "Outputs",
    "RunOptions",
    "Session",
    "SessionOptions",
    "TensorInfo",
    "check",
    "compile",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
]
__version__ = _VERSION
