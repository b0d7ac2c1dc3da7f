"""ONNX Runtime's way to call a model on memory that the caller keeps: OrtValue and IOBinding."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._native import Error
from ._onnx_file import TYPE_NAMES, NodeArg, name_type, parse_type
from ._onnxruntime_errors import raising
from ._tensors import Array, check_names

if TYPE_CHECKING:
    from ._onnxruntime import InferenceSession


class OrtValue:
    """A view of a dense array, or a sequence or map that a call gave."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _check_device(device_type)
        # Whoever asks for `data_ptr` reads the elements in row-major order.
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _check_device(device_type)
        return cls(np.zeros(shape, _find_dtype(element_type)))

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise Error(f"the value is a {type(self._value).__name__}, not a tensor")
        return self._value

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"tensor({name_type(self.numpy().dtype)})"

    def element_type(self) -> int:
        return TYPE_NAMES.index(name_type(self.numpy().dtype))

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def update_inplace(self, data: Any) -> None:
        np.copyto(self.numpy(), np.asarray(data).reshape(self.shape()), casting="no")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.numpy().astype(dtype or self.numpy().dtype, copy=bool(copy))


class IOBinding:
    """The inputs and outputs of a session's calls. Each call reads bound memory as it then is."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        # None for an output that each call allocates.
        self._outputs: dict[str, Array | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        with raising("InvalidArgument"):
            check_names("input", [name], self._session._declared_inputs)
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _check_device(device_type)
        self.bind_cpu_input(name, _view_memory(name, buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, unwrap(ortvalue))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is None:
            self._bind_output(name, None)
        elif element_type is None or shape is None:
            raise ValueError(f"the buffer for output {name!r} needs an element_type and a shape")
        else:
            self._bind_output(name, _view_memory(name, buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue.numpy())

    def get_outputs(self) -> list[OrtValue]:
        """The last call's, in the order in which they were bound."""
        values = (self._results.get(name, bound) for name, bound in self._outputs.items())
        return list(map(self._session._value_type, values))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            value.numpy().copy() if value.is_tensor() else unwrap(value)
            for value in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._outputs, self._results = {}, {}

    def synchronize_inputs(self) -> None:
        pass

    def synchronize_outputs(self) -> None:
        pass

    def _bind_output(self, name: str, buffer: Array | None) -> None:
        with raising("InvalidArgument"):
            check_names("output", [name], self._session._declared_outputs)
            if buffer is not None:
                _check_buffer(self._session._declared_outputs[name], buffer)
        self._outputs[name] = buffer
        self._results.pop(name, None)

    def _run(self, options: object) -> None:
        if not self._outputs:
            raise Error("no output is bound")
        # A library refuses to write where it reads, so such an output is copied afterwards.
        read = [value for value in self._inputs.values() if isinstance(value, np.ndarray)]
        direct = {
            name: buffer
            for name, buffer in self._outputs.items()
            if buffer is not None and not any(np.may_share_memory(buffer, each) for each in read)
        }
        results = self._session._run(list(self._outputs), self._inputs, options, direct)
        self._results = {
            name: result if buffer is None else _deliver(name, result, buffer)
            for (name, buffer), result in zip(self._outputs.items(), results, strict=True)
        }


def unwrap(value: Any) -> Any:
    """What an OrtValue holds, be it Stickle's or ONNX Runtime's."""
    return value._value if isinstance(value, OrtValue) else value.numpy()


def _describe_misfit(name: str, needed: object, given: object) -> Error:
    return Error(f"output {name!r} is {needed}, but its buffer is {given}")


def _check_buffer(output: NodeArg, buffer: Array) -> None:
    """What can be known before a call, which may advance a state."""
    if not buffer.flags.writeable:
        raise Error(f"the buffer for output {output.name!r} is read-only")
    if (given := f"tensor({name_type(buffer.dtype)})") != output.type:
        raise _describe_misfit(output.name, output.type, given)
    sizes = zip(output.shape, buffer.shape, strict=False)
    if any(isinstance(needed, int) and needed != size for needed, size in sizes):
        raise _describe_misfit(output.name, output.shape, list(buffer.shape))


def _deliver(name: str, result: Array, buffer: Array) -> Array:
    if result.shape != buffer.shape:
        raise _describe_misfit(name, list(result.shape), list(buffer.shape))
    if result.base is not buffer:
        buffer[...] = result
    return buffer


def _check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise Error(f"Stickle has no device {device_type!r}; use 'cpu'")


def _find_dtype(element_type: Any) -> np.dtype[Any]:
    """It is a NumPy type, or the number of an ONNX one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    if not 0 < element_type < len(TYPE_NAMES):
        raise Error(f"ONNX has no element type {element_type}")
    return parse_type(TYPE_NAMES[element_type])


def _view_memory(name: str, address: int, element_type: Any, shape: Sequence[int]) -> Array:
    dtype, count = _find_dtype(element_type), math.prod(shape)
    if dtype.hasobject or dtype.kind in "SU":
        raise Error(f"{name!r} holds strings, which cannot be bound by their address")
    if count == 0:
        return np.empty(tuple(shape), dtype)
    if not address or min(shape, default=0) < 0:
        raise Error(f"{name!r} is bound to the address {address}, with the shape {list(shape)}")
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(tuple(shape))
