"""What goes into a model and what comes out."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ._native import Error

Array: TypeAlias = NDArray[Any]
Inputs: TypeAlias = Mapping[str, Any] | Sequence[Any]


class TensorInfo(NamedTuple):
    """An input or output as the model declares it. A dynamic size is its name.

    Strings have the dtype `object`. For a sequence or an optional, this describes what it holds.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...]


class Outputs(list[Array]):
    """A call's results in the model's order. An output's name serves as an index too."""

    __slots__ = ("_fallback_reason", "_labels", "_saturated", "names")
    names: tuple[str, ...]
    _labels: Mapping[str, Sequence[int | str]]

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> Array: ...
    @overload
    def __getitem__(self, key: slice, /) -> list[Array]: ...
    def __getitem__(self, key: SupportsIndex | str | slice, /) -> Array | list[Array]:
        if isinstance(key, str):
            if key not in self.names:
                raise KeyError(describe_unknown("output", key, self.names))
            key = self.names.index(key)
        return list.__getitem__(self, key)

    @property
    def saturated(self) -> int:
        """How many values were clamped on their way to the accelerator."""
        return getattr(self, "_saturated", 0)

    @property
    def fell_back(self) -> bool:
        """Whether the CPU variant of a model compiled with `nnpa_fallback` gave these outputs."""
        return hasattr(self, "_fallback_reason")

    @property
    def fallback_reason(self) -> str | None:
        """Why the accelerator did not give these outputs; None unless `fell_back`."""
        reason = getattr(self, "_fallback_reason", None)
        return None if reason is None else reason.decode(errors="replace")


# A library's or a session's `run`, which gives None unless the inputs are ready to use.
NativeRun: TypeAlias = Callable[[object], Outputs | None]


def describe_unknown(kind: str, name: object, known: Sequence[str]) -> str:
    message = f"the model has no {kind} {name!r}; it has {', '.join(map(repr, known)) or 'none'}"
    similar = difflib.get_close_matches(str(name), known, n=1)
    return f"{message}. Did you mean {similar[0]!r}?" if similar else message


def check_names(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise Error(describe_unknown(kind, name, list(known)))


def prepare_inputs(
    declared: Sequence[TensorInfo], given: Inputs, list_constants: Callable[[], list[str]]
) -> list[Array]:
    """Dense arrays of the declared types, in the declared order. The library checks shapes."""
    values = put_in_order(declared, given, list_constants)
    return [convert(info, value) for info, value in zip(declared, values, strict=True)]


def put_in_order(
    declared: Sequence[TensorInfo], given: object, list_constants: Callable[[], list[str]]
) -> Sequence[Any]:
    names = [info.name for info in declared]
    if isinstance(given, Mapping):
        if given.keys() == set(names):
            return [given[name] for name in names]
        for name in given:
            if name not in names and name in list_constants():
                raise Error(
                    f"input {name!r} has an initializer, and became a constant; "
                    f"to feed it, compile with --accept 'feed:{name}'"
                )
            if name not in names:
                raise Error(describe_unknown("input", name, names))
        missing = [_describe(info) for info in declared if info.name not in given]
        raise Error(f"missing input {'; '.join(missing)}")
    listing = ", ".join(map(repr, names))
    if not isinstance(given, list | tuple):
        kind = type(given).__name__
        raise Error(f"the inputs ({listing}) must come in a dict or a list, not as {kind}")
    if len(given) != len(names):
        noun = "input" if len(given) == 1 else "inputs"
        raise Error(f"got {len(given)} {noun}, but the model expects {len(names)}: {listing}")
    return given


def _describe(info: TensorInfo) -> str:
    sizes = ", ".join("?" if size is None else str(size) for size in info.shape)
    kind = "string" if info.dtype.hasobject else info.dtype
    return f"{info.name!r}, of type {kind} and shape [{sizes}]"


def convert(info: TensorInfo, value: Any) -> Array:
    try:
        array = _as_array(value, info.dtype)
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input {info.name!r} is no array of {info.dtype}: {error}") from error
    if array.dtype.name != info.dtype.name:
        raise Error(
            f"input {info.name!r} has type {array.dtype.name}, but the model expects "
            f'{info.dtype}; convert it first, in NumPy with astype("{info.dtype}")'
        )
    return np.require(array, info.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _as_array(value: Any, dtype: np.dtype[Any]) -> Array:
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)
    array = np.asarray(value)
    # Python's numbers have no width, so they take the model's, unless that drops their fractions.
    if type(value) in (list, tuple, int, float):
        kinds = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
        if array.dtype.kind in kinds or array.size == 0:
            return np.asarray(value, dtype)
    return array
