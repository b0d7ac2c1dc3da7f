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
from ._onnxruntime_binding import IOBinding, OrtValue
from ._onnxruntime_errors import capi
from ._onnxruntime_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from ._onnxruntime_replacement import replace_onnxruntime
from ._session import Session
from ._tensors import Outputs, TensorInfo

__all__ = [
    "CheckReport",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Model",
    "OrtValue",
    "Outputs",
    "RunOptions",
    "Session",
    "SessionOptions",
    "TensorInfo",
    "capi",
    "check",
    "compile",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "load",
    "replace_onnxruntime",
    "set_default_logger_severity",
]
__version__ = _VERSION
