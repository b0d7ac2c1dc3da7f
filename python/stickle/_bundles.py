"""Strings, sequences, maps and optionals, which a library takes and gives as several tensors.

docs/c-api.md says which those are. The library checks that they fit together.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._native import Error, Library, decode_strings, encode_strings
from ._tensors import Array, Inputs, NativeRun, Outputs, TensorInfo, convert, put_in_order

_STRINGS = np.dtype(object)
_PRESENT = np.array(True)


class Bundle:
    """One input or output. A tensor of numbers is a bundle of one part."""

    def __init__(self, entry: Mapping[str, Any], parts: Sequence[TensorInfo]) -> None:
        self.parts = parts
        self.container: str = entry.get("container", "tensor")
        self.is_optional: bool = entry.get("optional", False)
        self.labels: list[int | str] | None = entry.get("labels")
        self.features: list[str] | None = entry.get("features")
        self.categories: dict[str, Any] | None = entry.get("categories")
        self.is_plain = len(parts) == 1
        self._has_rank = entry["shape"] is not None
        self._holds_strings = entry["type"] == "string"
        self.key_dtype = _STRINGS if entry.get("key_type") == "string" else np.dtype(np.int64)
        if self.container == "map" and self.key_dtype != _STRINGS:
            self.key_dtype = parts[0].dtype
        values = parts[-1 if self.container == "map" else 0]
        dtype = _STRINGS if self._holds_strings else values.dtype
        shape = tuple(entry["shape"] or ())
        self.info = parts[0] if self.is_plain else TensorInfo(entry["name"], dtype, shape)

    def pack(self, value: Any) -> Sequence[Any]:
        if self.is_optional and value is None:
            return [_make_zeros(part) for part in self.parts]
        if self.container == "sequence":
            parts = self._pack_sequence(value)
        elif self.container == "map":
            parts = self._pack_map(value)
        else:
            parts = _pack_tensor(self.info, value)
        return [*parts, _PRESENT] if self.is_optional else parts

    def _pack_sequence(self, tensors: object) -> Sequence[Array]:
        name, width = self.info.name, self.parts[1 + self._holds_strings].shape[1]
        assert isinstance(width, int)
        if not isinstance(tensors, list | tuple):
            kind = type(tensors).__name__
            raise Error(f"input {name!r} is a sequence, which must come in a list, not as {kind}")
        packed = [_pack_tensor(self.info, tensor) for tensor in tensors]
        shapes = np.full((len(packed), width), -1, np.int64)
        for position, (array, *_) in enumerate(packed):
            if array.ndim > width or (self._has_rank and array.ndim < width):
                raise Error(
                    f"input {name!r} has a tensor of shape {list(array.shape)} at position "
                    f"{position}, but the model expects rank {width}"
                )
            shapes[position, : array.ndim] = array.shape
        if self._holds_strings:
            flat = [np.asarray(tensor, object).ravel() for tensor in tensors]
            return [*encode_strings(np.concatenate([np.empty(0, object), *flat])), shapes]
        flat = [array.ravel() for (array,) in packed]
        return [np.concatenate([np.empty(0, self.info.dtype), *flat]), shapes]

    def _pack_map(self, entries: object) -> Sequence[Array]:
        name = self.info.name
        if not isinstance(entries, Mapping):
            kind = type(entries).__name__
            raise Error(f"input {name!r} is a map, which must come in a dict, not as {kind}")
        keys = TensorInfo(f"{name}.keys", self.key_dtype, ())
        values = TensorInfo(f"{name}.values", self.info.dtype, ())
        return [*_pack_tensor(keys, list(entries)), *_pack_tensor(values, list(entries.values()))]

    def unpack(self, parts: Iterator[Array]) -> Any:
        value: Any
        if self.container == "map":
            keys = _take_tensor(self.key_dtype, parts).tolist()
            value = dict(zip(keys, _take_tensor(self.info.dtype, parts).tolist(), strict=True))
        elif self.container == "sequence":
            value = _split(_take_tensor(self.info.dtype, parts), next(parts))
        else:
            value = _take_tensor(self.info.dtype, parts)
        return None if self.is_optional and not next(parts) else value


def _make_zeros(part: TensorInfo) -> Array:
    return np.zeros([size if isinstance(size, int) else 0 for size in part.shape], part.dtype)


def _pack_tensor(info: TensorInfo, value: Any) -> Sequence[Array]:
    if info.dtype != _STRINGS:
        return [convert(info, value)]
    if np.ma.is_masked(value):
        raise Error(f"input {info.name!r} has masked strings; fill them as in training")
    try:
        return encode_strings(value)
    except (TypeError, ValueError) as error:
        raise Error(f"input {info.name!r} is no array of strings: {error}") from error


def _take_tensor(dtype: np.dtype[Any], parts: Iterator[Array]) -> Array:
    return decode_strings(next(parts), next(parts)) if dtype == _STRINGS else next(parts)


def _split(values: Array, shapes: Array) -> list[Array]:
    tensors, end = [], 0
    for row in shapes.tolist():
        shape = [size for size in row if size >= 0]
        start, end = end, end + math.prod(shape)
        tensors.append(values[start:end].reshape(shape))
    return tensors


def _group(entries: Sequence[Mapping[str, Any]], ports: Sequence[Any]) -> list[Bundle]:
    parts = (TensorInfo(*port) for port in ports)
    return [Bundle(entry, [next(parts) for _ in entry.get("parts", [0])]) for entry in entries]


class Signature:
    """A library's inputs and outputs, as the model declares them."""

    def __init__(self, library: Library) -> None:
        description = json.loads(library.json())
        self.inputs = _group(description["inputs"], library.describe_inputs())
        self.outputs = _group(description["outputs"], library.describe_outputs())
        self.is_plain = all(b.is_plain and not b.labels for b in self.inputs + self.outputs)
        self._declared = [bundle.info for bundle in self.inputs]
        self._parts = [part for bundle in self.inputs for part in bundle.parts]
        self._optionals = dict.fromkeys(b.info.name for b in self.inputs if b.is_optional)
        self._output_names = tuple(bundle.info.name for bundle in self.outputs)
        self._labels = {b.info.name: b.labels for b in self.outputs if b.labels}

    def run(
        self, run: NativeRun, given: Inputs, list_constants: Callable[[], list[str]]
    ) -> Outputs:
        if self._optionals and isinstance(given, Mapping):
            given = {**self._optionals, **given}
        parts: list[Any] = []
        values = put_in_order(self._declared, given, list_constants)
        for bundle, value in zip(self.inputs, values, strict=True):
            parts += [value] if bundle.is_plain else bundle.pack(value)
        outputs = run(parts)
        if outputs is None:
            outputs = run(list(map(convert, self._parts, parts)))
            assert outputs is not None
        results = iter(outputs)
        outputs[:] = [bundle.unpack(results) for bundle in self.outputs]
        outputs.names, outputs._labels = self._output_names, self._labels
        return outputs
