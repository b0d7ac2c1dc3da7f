"""ONNX Runtime's types of exception, each of which is a `stickle.Error` here."""

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType

from ._native import Error

_NAMES = (
    "DeviceReset", "EPFail", "EngineError", "Fail", "InvalidArgument", "InvalidGraph",
    "InvalidProtobuf", "ModelLoadCanceled", "ModelLoaded", "ModelRequiresCompilation", "NoModel",
    "NoSuchFile", "NotFound", "NotImplemented", "RuntimeException",
)  # fmt: skip


def _make_error(name: str, message: str) -> Error:
    """Pickles call this function, since which type a name stands for depends on the process."""
    return _raised[name](message)


def _define(name: str, *bases: type[Exception]) -> type[Error]:
    def reduce(error: Error) -> tuple[object, ...]:
        return _make_error, (name, str(error)), vars(error)

    return type(name, bases, {"__module__": "stickle", "__reduce__": reduce})


_OWN = {name: _define(name, Error) for name in _NAMES}
# ONNX Runtime's Python layer raises the built-in type for a missing input.
_raised = _OWN | {"ValueError": _define("ValueError", _OWN["InvalidArgument"], ValueError)}

capi = ModuleType("stickle.capi", "Where ONNX Runtime keeps its types of exception.")
# Programs reach these with `from ... import`, too.
sys.modules[capi.__name__] = capi
for _name in "onnxruntime_pybind11_state", "_pybind_state":
    _module = ModuleType(f"{capi.__name__}.{_name}")
    vars(_module).update(_OWN)
    vars(capi)[_name] = sys.modules[_module.__name__] = _module


def inherit_from(real: ModuleType) -> None:
    """From here on, a handler for one of the real package's types catches ours too."""
    for name, own in _OWN.items():
        if _raised[name] is own and hasattr(real, name):
            _raised[name] = _define(name, own, getattr(real, name))


def retype(error: Error, name: str) -> Error:
    typed = _make_error(name, str(error))
    vars(typed).update(vars(error))
    return typed


def is_about_inputs(error: Error) -> bool:
    """What the package itself refuses in a call is about its arguments."""
    return getattr(error, "_is_about_inputs", True)


def retype_for_call(error: Error) -> Error:
    return retype(error, "InvalidArgument" if is_about_inputs(error) else "Fail")


@contextlib.contextmanager
def raising(name: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise (retype(error, name) if type(error) is Error else error) from None
