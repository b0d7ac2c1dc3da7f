"""The little that Python needs from an ONNX file: its metadata, and the files that it names."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

Contents: TypeAlias = bytes | mmap.mmap

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_NO_VERSION = 2**63 - 1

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


def read_metadata(data: Contents) -> ModelMetadata:
    """Raises ValueError if `data` is no ONNX model."""

    def text(fields: dict[int, int | slice], number: int) -> str:
        place = fields.get(number)
        return data[place].decode(errors="replace") if isinstance(place, slice) else ""

    def message(place: int | slice | None) -> dict[int, int | slice]:
        return dict(_read_fields(data, place)) if isinstance(place, slice) else {}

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
