"""Scores a Spark DataFrame with a compiled model. Needs `pip install stickle[spark]`."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from ._columns import choose_columns, make_empty, score_rows, to_arrow
from ._model import Model, load
from ._native import Error
from ._tensors import Array, TensorInfo

__all__ = ["score"]

# Spark has only signed integers.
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
    sources = choose_columns(model, inputs or {}, frame.columns)
    for name in {info.name for info in model.outputs}.intersection(frame.columns):
        raise Error(f"the DataFrame already has a column named like the output {name!r}")
    # mapInArrow cannot take a name with a dot, or one that a join repeated, so it gets numbers.
    kept = len(frame.columns)
    names = [f"column{place}" for place in range(kept + len(model.outputs))]
    numbered = frame.toDF(*names[:kept])
    added = map(_declare_column, names[kept:], model.outputs)
    schema = StructType([*numbered.schema.fields, *added])

    places = {name: frame.columns.index(name) for source in sources for name in source.columns}
    for name, place in places.items():
        if isinstance(schema[place].dataType, VectorUDT):
            places[name] = len(numbered.columns)
            numbered = numbered.withColumn(f"array{place}", vector_to_array(names[place]))
    library = _ship(model, frame)

    def score_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        loaded = _load_once(SparkFiles.get(library), threads)
        for batch in filter(len, batches):
            columns = {name: batch.column(place) for name, place in places.items()}
            outputs = score_rows(loaded, sources, columns, len(batch), nulls_are_nan=False)
            scores = map(_to_spark, outputs, loaded.outputs)
            yield pa.RecordBatch.from_arrays([*batch.columns[:kept], *scores], names)

    scored = numbered.mapInArrow(score_batches, schema)
    return scored.toDF(*frame.columns, *(info.name for info in model.outputs))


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


def _declare_column(name: str, output: TensorInfo) -> StructField:
    return StructField(name, from_arrow_type(_to_spark(make_empty(output), output).type))


def _to_spark(output: Array, info: TensorInfo) -> pa.Array:
    kind = output.dtype.name
    if kind == "uint64" and output.max(initial=0) >= 2**63:
        raise Error(f"Spark has no type for the {kind} values of output {info.name!r}")
    return to_arrow(output.astype(_WIDER_TYPES.get(kind, output.dtype), copy=False), info.name)
