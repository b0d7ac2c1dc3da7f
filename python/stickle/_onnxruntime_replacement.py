"""Has other libraries' `import onnxruntime` run their models on Stickle.

Where the real package is installed it stays, with its tools, and only what runs models is swapped.
Otherwise a stand-in takes its name.
"""

import abc
import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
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


# These are not the very objects that `stickle` exports, so undoing leaves those alone. The classes
# are abstract only so that the real package's objects can count as their instances.
class OrtValue(_onnxruntime_binding.OrtValue, abc.ABC):
    @functools.cached_property
    def _ortvalue(self) -> Any:
        """What the real package's sessions ask of a value, as is `_get_c_value`."""
        return _load_real().originals["OrtValue"].ortvalue_from_numpy(self.numpy())._ortvalue

    def _get_c_value(self) -> Any:
        return self._ortvalue


class IOBinding(_onnxruntime_binding.IOBinding, abc.ABC):
    def __new__(cls, session: Any) -> Any:
        is_ours = isinstance(session, _onnxruntime.InferenceSession)
        return super().__new__(cls) if is_ours else session.io_binding()


class InferenceSession(_onnxruntime.InferenceSession, abc.ABC):
    _binding_type, _value_type = IOBinding, OrtValue

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        # The real package's optimizer and quantizer need its own sessions, to rewrite models.
        caller = sys._getframe(1).f_code.co_filename
        folders = getattr(sys.modules.get("onnxruntime"), "__path__", ())
        if any(caller.startswith(folder + os.sep) for folder in folders):
            return _load_real().originals["InferenceSession"](*arguments, **keywords)
        return super().__new__(cls)

    def __init__(self, path_or_bytes: FilePath | bytes, *arguments: Any, **keywords: Any) -> None:
        options = _active[-1]._options if _active else {}
        super().__init__(path_or_bytes, *arguments, **{**options, **keywords})


def get_available_providers() -> list[str]:
    return _onnxruntime_options.get_available_providers()


_SUBSTITUTES: dict[str, Any] = {
    each.__name__: each for each in (InferenceSession, IOBinding, OrtValue, get_available_providers)
}


class _RealPackage:
    def __init__(self) -> None:
        real = importlib.import_module("onnxruntime")
        inherit_from(importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state"))
        self.substitutes = _SUBSTITUTES | _extend_options(real)
        self.originals = {name: getattr(real, name) for name in self.substitutes}
        for substitute in InferenceSession, IOBinding, OrtValue:
            substitute.register(self.originals[substitute.__name__])

    def swap(self) -> None:
        for subclass in self.originals["InferenceSession"].__subclasses__():
            warnings.warn(
                f"{subclass.__module__}.{subclass.__name__} is made from ONNX Runtime's session, "
                "and stays so; replace ONNX Runtime before you import that module",
                stacklevel=3,
            )
        _rebind({id(self.originals[name]): ours for name, ours in self.substitutes.items()})

    def restore(self) -> None:
        _rebind({id(ours): self.originals[name] for name, ours in self.substitutes.items()})


_load_real = functools.cache(_RealPackage)


def _extend_options(real: Any) -> dict[str, type]:
    """The real options do not show what they were given. These do, and serve both engines."""

    class SessionOptions(real.SessionOptions):  # type: ignore[misc]
        def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
            super().add_free_dimension_override_by_name(name, size)
            self._dims = {**getattr(self, "_dims", {}), name: size}

        def __getattribute__(self, name: str) -> Any:
            if name.startswith(("add_initializer", "add_external_initializers")):
                self._replaces_weights = True
            return super().__getattribute__(name)

    class RunOptions(_onnxruntime_options.RunOptions, real.RunOptions):  # type: ignore[misc]
        def __setattr__(self, name: str, value: object) -> None:
            if name == "terminate":
                real_run_options.terminate.__set__(self, value)
            super().__setattr__(name, value)

        def add_run_config_entry(self, key: str, value: str, /) -> None:
            real_run_options.add_run_config_entry(self, key, value)
            super().add_run_config_entry(key, value)

    real_run_options = real.RunOptions
    return {"SessionOptions": SessionOptions, "RunOptions": RunOptions}


class Replacement:
    """Lasts until `undo`, or to the end of a `with` block."""

    def __init__(self, options: CompileOptions, restore: Callable[[], None]) -> None:
        self._options, self._restore = options, restore

    def undo(self) -> None:
        """Later sessions are ONNX Runtime's again. Those that exist stay Stickle's."""
        if self in _active:
            _active.remove(self)
            if not _active:
                self._restore()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def replace_onnxruntime(**options: Unpack[CompileOptions]) -> Replacement:
    """From here on, the sessions that any library makes through `onnxruntime` run on Stickle.

    They are compiled with `options`. The result has an `undo` method, and is a context manager.
    """
    format_flags(options)
    if _active:
        restore = _active[-1]._restore
    elif importlib.util.find_spec("onnxruntime"):
        _load_real().swap()
        restore = _load_real().restore
    else:
        _add_stand_in()
        restore = _remove_stand_in
    _active.append(Replacement(options, restore))
    return _active[-1]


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
    members |= {"ModelMetadata": ModelMetadata, "NodeArg": NodeArg, **_SUBSTITUTES}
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
