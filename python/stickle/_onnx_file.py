"""The little that Python needs from an ONNX file: its metadata, ports and external files."""

import contextlib
import importlib
import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._model import FilePath
from ._native import Error

Contents: TypeAlias = bytes | mmap.mmap

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_NO_VERSION = 2**63 - 1
# Older models had to list every initializer among the inputs.
_FIRST_IR_VERSION_WITH_OVERRIDES = 4
# By their numbers in TensorProto.DataType.
TYPE_NAMES = (
    "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
    "float16", "double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0",
    "uint2", "int2",
)  # fmt: skip
# NumPy's and ml_dtypes' names, where they are not ONNX's.
_DTYPE_NAMES = {
    "string": "object",
    "float": "float32",
    "double": "float64",
    "float4e2m1": "float4_e2m1fn",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "float8e8m0": "float8_e8m0fnu",
    **{name: name.replace("8", "8_", 1) for name in TYPE_NAMES[17:21]},
}
_ONNX_NAMES = {dtype: name for name, dtype in _DTYPE_NAMES.items()}

# For each of onnx.proto's messages that can hold a tensor, the fields that lead there, by number.
_PATHS_TO_TENSORS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 22: "sparse tensor"},
    "sparse tensor": {1: "tensor", 2: "tensor"},
    "tensor": {13: "entry"},
}


@dataclass
class ModelMetadata:
    """As ONNX Runtime's `get_modelmeta` gives it."""

    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = _NO_VERSION
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


@dataclass
class NodeArg:
    """An input or output, as ONNX Runtime describes it."""

    name: str
    type: str
    shape: list[int | str | None]


class Declaration(NamedTuple):
    name: str
    type: str
    """As ONNX Runtime spells it."""
    shape: list[int | str | None] | None
    """That of the innermost tensors. None if their rank is unknown."""

    @property
    def is_sequence(self) -> bool:
        return "seq(" in self.type

    def describe(self) -> NodeArg:
        return NodeArg(self.name, self.type, [] if self.is_sequence else list(self.shape or ()))


@dataclass
class Interface:
    inputs: list[Declaration] = field(default_factory=list)
    outputs: list[Declaration] = field(default_factory=list)
    overridable: list[Declaration] = field(default_factory=list)
    """The inputs that have an initializer, which a call may replace."""


@contextlib.contextmanager
def open_model(model: FilePath | bytes) -> Iterator[tuple[Path | None, Contents]]:
    if isinstance(model, bytes):
        yield None, model
        return
    path = Path(model)
    try:
        with path.open("rb") as file:
            contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except ValueError:
        raise Error(f"cannot read '{path}': it is empty") from None
    with contents:
        yield path, contents


def name_type(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "UT" else _ONNX_NAMES.get(dtype.name, dtype.name)


def parse_type(name: str) -> np.dtype[Any]:
    name = _DTYPE_NAMES.get(name, name)
    if name not in np.sctypeDict:
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


def _read_varint(data: Contents, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("not a Protocol Buffers message")


def _read_fields(data: Contents, message: slice) -> Iterator[tuple[int, int | slice]]:
    """Each field's number, with its integer or the place of its bytes."""
    position = message.start
    while position < message.stop:
        key, position = _read_varint(data, position)
        if key & 7 in (_FIXED64, _FIXED32):
            position += 8 if key & 7 == _FIXED64 else 4
            continue
        value, position = _read_varint(data, position)
        if key & 7 == _VARINT:
            yield key >> 3, value
        elif key & 7 == _BYTES and position + value <= message.stop:
            yield key >> 3, slice(position, position + value)
            position += value
        else:
            raise ValueError("not a Protocol Buffers message")


def _read_message(data: Contents, place: int | slice | None) -> dict[int, int | slice]:
    return dict(_read_fields(data, place)) if isinstance(place, slice) else {}


def _read_text(data: Contents, fields: dict[int, int | slice], number: int) -> str:
    place = fields.get(number)
    return data[place].decode(errors="replace") if isinstance(place, slice) else ""


def read_metadata(data: Contents) -> ModelMetadata:
    """Raises ValueError if `data` is no ONNX model."""
    text, message = partial(_read_text, data), partial(_read_message, data)
    # The numbers are those of ModelProto, GraphProto and StringStringEntryProto.
    fields = list(_read_fields(data, slice(0, len(data))))
    model = dict(fields)
    graph, version = message(model.get(7)), model.get(5)
    properties = [message(place) for number, place in fields if number == 14]
    return ModelMetadata(
        producer_name=text(model, 2),
        graph_name=text(graph, 2),
        graph_description=text(graph, 10),
        domain=text(model, 4),
        description=text(model, 6),
        version=version if isinstance(version, int) else _NO_VERSION,
        custom_metadata_map={text(entry, 1): text(entry, 2) for entry in properties},
    )


def read_interface(data: Contents) -> Interface:
    """Raises ValueError if `data` is no ONNX model."""
    message = partial(_read_message, data)
    # The numbers are those of ModelProto, GraphProto, SparseTensorProto and TensorProto.
    model = message(slice(0, len(data)))
    graph, version = model.get(7), model.get(1)
    fields = list(_read_fields(data, graph)) if isinstance(graph, slice) else []
    tensors = [message(place) for number, place in fields if number == 5]
    tensors += [message(message(place).get(1)) for number, place in fields if number == 15]
    initialized = {_read_text(data, tensor, 8) for tensor in tensors}
    inputs = [_read_declaration(data, place) for number, place in fields if number == 11]
    may_override = isinstance(version, int) and version >= _FIRST_IR_VERSION_WITH_OVERRIDES
    return Interface(
        inputs=[value for value in inputs if value.name not in initialized],
        outputs=[_read_declaration(data, place) for number, place in fields if number == 12],
        overridable=[value for value in inputs if value.name in initialized and may_override],
    )


def _read_declaration(data: Contents, place: int | slice) -> Declaration:
    message = partial(_read_message, data)

    def read_size(dimension: dict[int, int | slice]) -> int | str | None:
        size = dimension.get(1)
        if isinstance(size, int) and size < 2**63:
            return size
        return _read_text(data, dimension, 2) or None

    # The numbers are those of ValueInfoProto, TypeProto and TensorShapeProto.
    value = message(place)
    kinds, spelling = message(value.get(2)), "{}"
    for number, container in (9, "optional"), (4, "seq"):
        if number in kinds:
            kinds = message(message(kinds[number]).get(1))
            spelling = spelling.format(f"{container}({{}})")
    if entries := message(kinds.get(5)):
        kinds = message(entries.get(2))
        spelling = spelling.format(f"map({_name_type(entries.get(1))},{{}})")
    tensor = message(kinds.get(1))
    # What holds no tensors, or a map's numbers, lacks no rank.
    sizes: list[int | str | None] | None = None if 1 in kinds and not entries else []
    if isinstance(shape := tensor.get(2), slice):
        sizes = [read_size(message(entry)) for _, entry in _read_fields(data, shape)]
    spelling = spelling.format(f"tensor({_name_type(tensor.get(1))})")
    return Declaration(_read_text(data, value, 1), spelling, sizes)


def _name_type(code: object) -> str:
    return TYPE_NAMES[code if isinstance(code, int) and code < len(TYPE_NAMES) else 0]


def find_external_files(data: Contents) -> set[str]:
    """The files that the model's tensors lie in, relative to its folder."""
    names = set()
    # The compiler refuses an ONNX file that is damaged or nests this deeply, and MLIR has none.
    with contextlib.suppress(ValueError, RecursionError):
        for entry in _find_external_entries(data, slice(0, len(data)), "model"):
            fields = dict(_read_fields(data, entry))
            key, value = fields.get(1), fields.get(2)
            if isinstance(key, slice) and isinstance(value, slice) and data[key] == b"location":
                # A model that was saved on Windows has its separators.
                names.add(os.fsdecode(data[value]).replace("\\", "/"))
    return names


def _find_external_entries(data: Contents, message: slice, kind: str) -> Iterator[slice]:
    """The `external_data` entries within a message, as far as they may name a file."""
    # Python parses slowly, and a message without the key needs no parsing.
    if data.find(b"location", message.start, message.stop) < 0:
        return
    if kind == "entry":
        yield message
        return
    for number, place in _read_fields(data, message):
        if isinstance(place, slice) and number in _PATHS_TO_TENSORS[kind]:
            yield from _find_external_entries(data, place, _PATHS_TO_TENSORS[kind][number])
