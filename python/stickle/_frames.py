"""`Model.score`: takes pandas, Polars and Arrow frames to Arrow, a batch at a time, and back."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from tqdm.auto import tqdm

from ._bundles import Bundle
from ._columns import Choices, choose_columns, make_empty, score_rows, to_arrow
from ._model import Model
from ._native import Error
from ._tensors import Array

# Enough rows to hide Python's cost for each column, and few enough for a wide layer's memory.
_BATCH_ROWS = 4096
_SECONDS_BEFORE_PROGRESS = 1.0


class _Frame(NamedTuple):
    """What differs from one library's frames to another's."""

    names: Sequence[object]
    column_at: Callable[[int], Any]
    cut: Callable[[Any, slice], Any]
    """Gives some rows of such a column, as Arrow."""
    from_arrow: Callable[[pa.Table], Any]


def _adapt(frame: Any) -> _Frame:
    # Whoever has a library's frame has imported that library.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        return _Frame(
            list(frame.columns),
            lambda place: frame.iloc[:, place],
            lambda column, rows: pa.array(column.iloc[rows], from_pandas=True),
            lambda table: table.to_pandas().set_axis(frame.index),
        )
    if polars and isinstance(frame, polars.DataFrame):
        return _Frame(
            frame.columns,
            frame.to_series,
            lambda column, rows: column[rows].to_arrow(),
            polars.from_arrow,
        )
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return _Frame(
            frame.column_names,
            frame.column,
            lambda column, rows: column[rows],
            lambda table: table if isinstance(frame, pa.Table) else _to_batch(table),
        )
    raise Error(
        "score takes a pandas or Polars DataFrame, or an Arrow Table or RecordBatch, "
        f"not {type(frame).__module__}.{type(frame).__name__}"
    )


def _to_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([column.combine_chunks() for column in table.columns], table.schema)


def score(model: Model, frame: Any, choices: Choices) -> Any:
    adapted, rows = _adapt(frame), len(frame)
    present = list(map(str, adapted.names))
    sources = choose_columns(model, choices, present)
    used = {name for source in sources for name in source.columns}
    columns = {name: adapted.column_at(place) for place, name in enumerate(present) if name in used}
    names = _name_results(model._signature.outputs)

    batches = [_to_results(model, names, list(map(make_empty, model.outputs)))]
    # With `disable=None`, only a terminal or a notebook shows the bar.
    bar = tqdm(total=rows, unit="row", leave=False, delay=_SECONDS_BEFORE_PROGRESS, disable=None)
    with bar:
        for start in range(0, rows, _BATCH_ROWS):
            count = min(_BATCH_ROWS, rows - start)
            span = slice(start, start + count)
            batch = {name: _read(adapted, column, name, span) for name, column in columns.items()}
            outputs = score_rows(model, sources, batch, count, nulls_are_nan=True)
            batches.append(_to_results(model, names, outputs))
            bar.update(count)
    return adapted.from_arrow(pa.Table.from_batches(batches[1:] or batches))


def _read(frame: _Frame, column: Any, name: str, rows: slice) -> pa.Array:
    try:
        part = frame.cut(column, rows)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise Error(f"cannot read column {name!r}: {error}") from error
    return part.combine_chunks() if isinstance(part, pa.ChunkedArray) else part


def _has_columns(output: Bundle) -> bool:
    shape = output.info.shape
    return len(shape) == 2 and isinstance(shape[1], int) and shape[1] > 0


def _name_results(outputs: Sequence[Bundle]) -> list[str]:
    names = []
    for output in outputs:
        name, _, shape = output.info
        width = shape[-1] if _has_columns(output) else 1
        assert isinstance(width, int)
        labels = output.labels or (range(width) if width > 1 else ())
        names += [f"{name}_{label}" for label in labels] or [name]
    for name, count in Counter(names).items():
        if count > 1:
            raise Error(f"the model's outputs would make {count} columns named {name!r}")
    return names


def _to_results(model: Model, names: Sequence[str], outputs: Sequence[Array]) -> pa.RecordBatch:
    columns = [
        to_arrow(part, bundle.info.name)
        for bundle, output in zip(model._signature.outputs, outputs, strict=True)
        for part in (output.T if _has_columns(bundle) else [output])
    ]
    return pa.record_batch(columns, names=names)
