"""Scores a Spark DataFrame with a compiled model. Needs `pip install stickle[spark]`."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark import SparkFiles
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from ._model import Model, load
from ._native import Error
from ._tensors import Array, TensorInfo, describe_unknown

__all__ = ["score"]

# Spark has only signed integers, and no float narrower than 32 bits.
_WIDER_TYPES = {"uint8": "int16", "uint16": "int32", "uint32": "int64", "uint64": "int64"}


def score(
    frame: DataFrame,
    model: Model,
    inputs: Mapping[str, str | Sequence[str]] | None = None,
    *,
    threads: int = 1,
) -> DataFrame:
    """`frame` with a column added for each of the model's outputs.

    A row is one position on the first axis of every input and output. An input comes from the
    column of its name, unless `inputs` gives it another column, or a list of columns to join.
    The model must suit the executors' CPUs, and each task runs it on `threads` threads.
    """
    columns = _choose_columns(model, inputs or {}, frame.columns)
    # mapInArrow cannot take a name with a dot, or one that a join repeated, so it gets numbers.
    kept = len(frame.columns)
    names = [f"column{place}" for place in range(kept + len(model.outputs))]
    numbered = frame.toDF(*names[:kept])
    added = map(_declare_column, names[kept:], model.outputs)
    schema = StructType([*numbered.schema.fields, *added])

    places = {name: frame.columns.index(name) for group in columns for name in group}
    for name, place in places.items():
        if isinstance(schema[place].dataType, VectorUDT):
            places[name] = len(numbered.columns)
            numbered = numbered.withColumn(f"array{place}", vector_to_array(names[place]))
    library = _ship(model, frame)

    def score_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        loaded = _load_once(SparkFiles.get(library), threads)
        for batch in filter(len, batches):
            sources = pa.record_batch({name: batch.column(place) for name, place in places.items()})
            scores = _score_batch(loaded, sources, columns)
            yield pa.RecordBatch.from_arrays([*batch.columns[:kept], *scores], names)

    scored = numbered.mapInArrow(score_batches, schema)
    return scored.toDF(*frame.columns, *(info.name for info in model.outputs))


def _choose_columns(
    model: Model, inputs: Mapping[str, str | Sequence[str]], present: Sequence[str]
) -> list[list[str]]:
    """The columns of each input. Whatever can be checked is checked here, on the driver."""
    names = [info.name for info in model.inputs]
    for name in inputs.keys() - names:
        raise Error(describe_unknown("input", name, names))
    for bundle in (*model._signature.inputs, *model._signature.outputs):
        info = bundle.info
        if not bundle.is_plain:
            raise Error(f"{info.name!r} is no tensor of numbers, and only those can be columns")
        if not info.shape or (isinstance(info.shape[0], int) and info.shape[0] != 1):
            raise Error(f"{info.name!r} has shape {list(info.shape)}, with no first axis for rows")
    for name in {info.name for info in model.outputs}.intersection(present):
        raise Error(f"the DataFrame already has a column named like the output {name!r}")

    chosen = [inputs.get(name, name) for name in names]
    columns = [[choice] if isinstance(choice, str) else list(choice) for choice in chosen]
    for name, group in zip(names, columns, strict=True):
        for column in group:
            if column not in present:
                raise Error(f"the DataFrame has no column {column!r} for the input {name!r}")
            if present.count(column) > 1:
                raise Error(f"the DataFrame has several columns {column!r}; rename one")
    return columns


def _ship(model: Model, frame: DataFrame) -> str:
    """Has each executor fetch the library once, and returns its name there."""
    context = frame.sparkSession.sparkContext  # Says so if the session is Spark Connect's.
    library = model._library.read_file()
    name = f"stickle-{hashlib.sha256(library).hexdigest()}.so"
    # Spark serves the file for as long as the application lives, and then removes this folder.
    path = Path(SparkFiles.getRootDirectory(), "stickle", name)
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(library)
        context.addFile(str(path))
    return name


@functools.lru_cache(maxsize=16)
def _load_once(path: str, threads: int) -> Model:
    return load(path, threads=threads)


def _score_batch(model: Model, batch: pa.RecordBatch, columns: list[list[str]]) -> list[pa.Array]:
    inputs = [_gather(batch, *pair) for pair in zip(columns, model.inputs, strict=True)]
    if any(info.shape[0] == 1 for info in model.inputs):
        rows = [model.run([x[row : row + 1] for x in inputs]) for row in range(batch.num_rows)]
        outputs = [np.concatenate(parts) for parts in zip(*rows, strict=True)]
    else:
        outputs = model.run(inputs)
    for info, output in zip(model.outputs, outputs, strict=True):
        if len(output) != batch.num_rows:
            raise Error(f"output {info.name!r} has {len(output)} rows for {batch.num_rows}")
    return list(map(_to_arrow, outputs, [info.name for info in model.outputs]))


def _gather(batch: pa.RecordBatch, columns: list[str], info: TensorInfo) -> Array:
    parts = [_to_numpy(batch.column(name), name, info.dtype) for name in columns]
    array = parts[0] if len(parts) == 1 else np.column_stack(parts)
    if array.ndim == len(info.shape):
        return array
    sizes = [size if isinstance(size, int) else -1 for size in info.shape[1:]]
    try:
        return array.reshape(batch.num_rows, *sizes)
    except ValueError:
        given, expected = list(array.shape[1:]), list(info.shape[1:])
        raise Error(f"a row has shape {given}, but input {info.name!r} needs {expected}") from None


def _to_numpy(column: pa.Array, name: str, dtype: np.dtype[np.generic]) -> Array:
    shape = [len(column)]
    while not column.null_count and hasattr(column, "value_lengths"):
        lengths = column.value_lengths().unique().to_pylist() or [0]
        if len(lengths) > 1:
            raise Error(f"the arrays in column {name!r} differ in length; pad them to one")
        shape += lengths
        column = column.flatten()
    if column.null_count:
        raise Error(f"column {name!r} has nulls; fill or drop them")
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    values: Array = column.to_numpy(zero_copy_only=False).reshape(shape)
    if values.dtype.kind not in "biuf":
        raise Error(f"column {name!r} holds {column.type}, not numbers")
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype, copy=False)
    if "float" not in dtype.name and not np.array_equal(converted, values):
        raise Error(f"column {name!r} has values that {dtype} cannot hold")
    return converted


def _declare_column(name: str, output: TensorInfo) -> StructField:
    example = np.zeros([1] * len(output.shape), output.dtype)
    return StructField(name, from_arrow_type(_to_arrow(example, output.name).type))


def _to_arrow(output: Array, name: str) -> pa.Array:
    """A column of numbers, or of arrays nested as deep as the output's further axes."""
    kind = output.dtype.name
    if "complex" in kind or (kind == "uint64" and output.max(initial=0) >= 2**63):
        raise Error(f"Spark has no type for the {kind} values of output {name!r}")
    if "float" in kind:
        kind = "float64" if kind == "float64" else "float32"
    elif output.dtype.kind == "V":
        kind = "int8"
    column = pa.array(output.astype(_WIDER_TYPES.get(kind, kind), copy=False).ravel())
    for axis in reversed(range(1, output.ndim)):
        offsets = np.arange(np.prod(output.shape[:axis]) + 1) * output.shape[axis]
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column)
    return column
