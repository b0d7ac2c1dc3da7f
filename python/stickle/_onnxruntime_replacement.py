"""Has other libraries' `import onnxruntime` run their models on Stickle.

Where the real package is installed it stays, with its tools, and only what runs models is swapped.
Otherwise a stand-in takes its name.
"""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self, Unpack

from . import _onnxruntime, _onnxruntime_binding, _onnxruntime_options
from ._compiler import CompileOptions, format_flags
from ._model import FilePath
from ._onnx_file import ModelMetadata, NodeArg
from ._onnxruntime_errors import capi, inherit_from

# The release whose interface the stand-in has. Libraries test it before they use a feature.
_VERSION = "1.32.0"

_active: list["Replacement"] = []
# What the swap took out of the real package, by name.
_originals: dict[str, Any] = {}


class _Substitute:
    """Its subclasses are not the classes that `stickle` exports, so undoing leaves those alone."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        # The real package's optimizer and quantizer need its own sessions, to rewrite models.
        if cls.__name__ in _originals and _is_in_real_package(sys._getframe(1).f_code.co_filename):
            return _originals[cls.__name__](*arguments, **keywords)
        return super().__new__(cls)


class OrtValue(_onnxruntime_binding.OrtValue):
    pass


class RunOptions(_Substitute, _onnxruntime_options.RunOptions):
    pass


class IOBinding(_Substitute, _onnxruntime_binding.IOBinding):
    pass


class InferenceSession(_Substitute, _onnxruntime.InferenceSession):
    _binding_type, _value_type = IOBinding, OrtValue

    def __init__(self, path_or_bytes: FilePath | bytes, *arguments: Any, **keywords: Any) -> None:
        options = _active[-1]._options if _active else {}
        super().__init__(path_or_bytes, *arguments, **{**options, **keywords})


def get_available_providers() -> list[str]:
    return _onnxruntime_options.get_available_providers()


_SWAPPED = {
    each.__name__: each
    for each in (InferenceSession, IOBinding, OrtValue, RunOptions, get_available_providers)
}


class Replacement:
    """Lasts until `undo`, or to the end of a `with` block."""

    def __init__(self, options: CompileOptions) -> None:
        self._options = options

    def undo(self) -> None:
        """Later sessions are ONNX Runtime's again. Those that exist stay Stickle's."""
        if self in _active:
            _active.remove(self)
            if not _active:
                _restore_real_package() if _originals else _remove_stand_in()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def replace_onnxruntime(**options: Unpack[CompileOptions]) -> Replacement:
    """From here on, the sessions that any library makes through `onnxruntime` run on Stickle.

    They are compiled with `options`. The result has an `undo` method, and is a context manager.
    """
    format_flags(options)
    if not _active:
        _swap_real_package() if importlib.util.find_spec("onnxruntime") else _add_stand_in()
    _active.append(Replacement(options))
    return _active[-1]


def _is_in_real_package(file: str) -> bool:
    return any(file.startswith(folder + os.sep) for folder in sys.modules["onnxruntime"].__path__)


def _swap_real_package() -> None:
    real = importlib.import_module("onnxruntime")
    inherit_from(importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state"))
    _originals.update({name: getattr(real, name) for name in _SWAPPED})
    _rebind({id(_originals[name]): ours for name, ours in _SWAPPED.items()})


def _restore_real_package() -> None:
    _rebind({id(ours): _originals[name] for name, ours in _SWAPPED.items()})
    _originals.clear()


def _rebind(successors: dict[int, Any]) -> None:
    """Also reaches the modules that have taken a name with `from onnxruntime import ...`."""
    for name, module in list(sys.modules.items()):
        if name == __name__ or name.startswith("onnxruntime.capi"):
            continue
        if issubclass(type(module), ModuleType):
            # Asked in the usual way, a lazy module would load.
            names = object.__getattribute__(module, "__dict__")
            names.update(
                {k: successors[id(v)] for k, v in names.copy().items() if id(v) in successors}
            )


def _add_stand_in() -> None:
    def add(name: str, members: dict[str, Any]) -> ModuleType:
        module = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(module).update({key: value for key, value in members.items() if key[0] != "_"})
        sys.modules[name] = module
        return module

    members = {name: getattr(_onnxruntime_options, name) for name in _onnxruntime_options.__all__}
    members |= {"ModelMetadata": ModelMetadata, "NodeArg": NodeArg, **_SWAPPED}
    states = {
        name: add(f"onnxruntime.capi.{name}", members | vars(state))
        for name, state in vars(capi).items()
        if isinstance(state, ModuleType)
    }
    inner = add("onnxruntime.capi", {})
    vars(inner).update(states)
    vars(add("onnxruntime", members)).update(capi=inner, __version__=_VERSION)


def _remove_stand_in() -> None:
    for name in list(sys.modules):
        if name.partition(".")[0] == "onnxruntime":
            del sys.modules[name]
