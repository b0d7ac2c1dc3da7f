"""Runs a model on the rows of Arrow columns, for `Model.score` and for Spark."""

import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ._bundles import Bundle
from ._categories import STRING_TYPES, Categories, decode
from ._model import Model
from ._native import Error
from ._tensors import Array, TensorInfo, describe_unknown

Choices: TypeAlias = Mapping[str, str | Sequence[str]]

_MAX_LISTED = 10


class Source(NamedTuple):
    """The columns that make up one input."""

    columns: list[str]
    takes_categories: bool
    """False for a matrix of features, where a trainer may have used the categories' codes."""
    categories: Categories | None
    """Those that the model knows, if there is a column for each feature."""


def choose_columns(model: Model, choices: Choices, present: Sequence[str]) -> list[Source]:
    """A source for each input. Checks all that can be checked without the data."""
    names = [info.name for info in model.inputs]
    for name in choices.keys() - names:
        raise Error(describe_unknown("input", name, names))
    for bundle in (*model._signature.inputs, *model._signature.outputs):
        _require_rows(bundle)
    features = (name for bundle in model._signature.inputs for name in bundle.features or ())
    finder = _ColumnFinder(present, {*names, *features})
    sources = []
    for bundle in model._signature.inputs:
        name = bundle.info.name
        wanted = choices.get(name, _name_columns(bundle, finder, present, len(names) == 1))
        wanted = [wanted] if isinstance(wanted, str | int) else wanted
        columns = finder.find_all([str(column) for column in wanted], bundle.info)
        is_matrix = len(columns) > 1 or bool(bundle.features)
        takes_categories = bundle.info.dtype.hasobject or not is_matrix
        sources.append(Source(columns, takes_categories, _find_categories(bundle, columns)))
    return sources


def _find_categories(bundle: Bundle, columns: Sequence[str]) -> Categories | None:
    if bundle.categories and bundle.info.shape[1:] == (len(columns),):
        return Categories(bundle.categories)
    return None


def _require_rows(bundle: Bundle) -> None:
    name, _, shape = bundle.info
    if bundle.is_optional or bundle.container in ("map", "sequence"):
        kind = "an optional" if bundle.is_optional else f"a {bundle.container}"
        raise Error(f"{name!r} is {kind}, and only tensors can be columns; call `run` instead")
    if not shape or (isinstance(shape[0], int) and shape[0] != 1):
        raise Error(f"{name!r} has shape {list(shape)}, with no first axis for rows")


class _ColumnFinder:
    """LightGBM and skl2onnx put underscores in the place of a name's spaces or punctuation."""

    def __init__(self, present: Sequence[str], known: Set[str]) -> None:
        self._known = known
        self._by_spelling = defaultdict(list)
        for name in present:
            self._by_spelling[self._simplify(name)].append(name)

    @staticmethod
    def _simplify(name: str) -> str:
        return re.sub(r"\W", "_", name)

    def match(self, name: str) -> list[str]:
        alike = self._by_spelling.get(self._simplify(name), [])
        if name in alike:
            return [column for column in alike if column == name]
        return [
            column
            for column in alike
            if column not in self._known
            and all(ours in (theirs, "_") for ours, theirs in zip(name, column, strict=True))
        ]

    def find_all(self, names: Sequence[str], info: TensorInfo) -> list[str]:
        if not names:
            raise Error(f"no column is given for the input {info.name!r}")
        matches = list(map(self.match, names))
        if missing := [repr(name) for name, found in zip(names, matches, strict=True) if not found]:
            listing = ", ".join(missing[:_MAX_LISTED] + ["..."] * (len(missing) > _MAX_LISTED))
            hint = f"; say which columns it takes with inputs={{{info.name!r}: [...]}}"
            raise Error(
                f"the DataFrame has no column {listing} for the input {info.name!r}"
                + (hint if list(names) == [info.name] else "")
            )
        for name, found in zip(names, matches, strict=True):
            if len(found) > 1:
                raise Error(f"the DataFrame has several columns {name!r}; rename one")
        return [column for (column,) in matches]


def _name_columns(
    bundle: Bundle, finder: _ColumnFinder, present: Sequence[str], is_only_input: bool
) -> Sequence[str]:
    """The columns of an input for which the caller has named none."""
    name, _, shape = bundle.info
    if bundle.features and (all(map(finder.match, bundle.features)) or not finder.match(name)):
        return bundle.features
    fits_frame = is_only_input and len(present) > 1 and shape[1:] == (len(present),)
    return present if fits_frame and not finder.match(name) else [name]


def score_rows(
    model: Model,
    sources: Sequence[Source],
    columns: Mapping[str, pa.Array],
    rows: int,
    *,
    nulls_are_nan: bool,
) -> list[Array]:
    inputs = []
    for source, info in zip(sources, model.inputs, strict=True):
        arrays = [columns[name] for name in source.columns]
        if source.categories and not any(map(_holds_arrays, arrays)):
            arrays = source.categories.recode(arrays, source.columns)
        parts = [
            _to_numpy(array, name, info.dtype, source.takes_categories, nulls_are_nan)
            for array, name in zip(arrays, source.columns, strict=True)
        ]
        inputs.append(_join(parts, info))
    if any(info.shape[0] == 1 for info in model.inputs):
        results = [model.run([x[row : row + 1] for x in inputs]) for row in range(rows)]
        outputs = [np.concatenate(parts) for parts in zip(*results, strict=True)]
    else:
        outputs = model.run(inputs)
    for info, output in zip(model.outputs, outputs, strict=True):
        if len(output) != rows:
            raise Error(f"output {info.name!r} has {len(output)} rows for {rows}")
    return outputs


def _holds_arrays(column: pa.Array) -> bool:
    return hasattr(column, "value_lengths")


def _join(parts: Sequence[Array], info: TensorInfo) -> Array:
    array = parts[0] if len(parts) == 1 else np.column_stack(parts)
    if array.ndim == len(info.shape):
        return array
    sizes = [size if isinstance(size, int) else -1 for size in info.shape[1:]]
    try:
        return array.reshape(len(array), *sizes)
    except ValueError:
        given, expected = list(array.shape[1:]), list(info.shape[1:])
        raise Error(f"a row has shape {given}, but input {info.name!r} needs {expected}") from None


def _to_numpy(
    column: pa.Array, name: str, dtype: np.dtype[Any], takes_categories: bool, nulls_are_nan: bool
) -> Array:
    shape = [len(column)]
    while _holds_arrays(column):
        if column.null_count:
            raise Error(f"column {name!r} has nulls; fill or drop them")
        lengths = column.value_lengths().unique().to_pylist() or [0]
        if len(lengths) > 1:
            raise Error(f"the arrays in column {name!r} differ in length; pad them to one")
        shape += lengths
        column = column.flatten()
    if pa.types.is_dictionary(column.type):
        if not takes_categories:
            raise Error(
                f"column {name!r} is categorical, but the model has no categories for it; replace "
                "it by the numbers that the model was trained on, such as the categories' codes"
            )
        column = decode(column)

    convert = _convert_strings if dtype.hasobject else _convert_numbers
    if not column.null_count:
        return convert(column, name, dtype).reshape(shape)
    if not nulls_are_nan or "float" not in dtype.name:
        advice = (
            "fill them as in training, or drop them" if dtype.hasobject else "fill or drop them"
        )
        raise Error(f"column {name!r} has nulls; {advice}")
    values = np.full(len(column), np.nan, dtype)
    if column.null_count < len(column):
        is_valid = column.is_valid().to_numpy(zero_copy_only=False)
        values[is_valid] = convert(column.drop_null(), name, dtype)
    return values.reshape(shape)


def _convert_strings(column: pa.Array, name: str, dtype: np.dtype[Any]) -> Array:
    if str(column.type) not in STRING_TYPES:
        raise Error(f"column {name!r} holds {column.type}, not strings")
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype)


def _convert_numbers(column: pa.Array, name: str, dtype: np.dtype[Any]) -> Array:
    wants_floats = "float" in dtype.name
    misfit = f"column {name!r} has values that {dtype} cannot hold"
    if pa.types.is_decimal(column.type):
        try:
            # Arrow's direct cast can miss the nearest double, and so the side of a threshold.
            column = column.cast("string").cast("float64") if wants_floats else column.cast("int64")
        except pa.ArrowInvalid:
            raise Error(misfit) from None
    values: Array = column.to_numpy(zero_copy_only=False)
    if values.dtype.kind not in "biuf":
        raise Error(f"column {name!r} holds {column.type}, not numbers")
    if values.dtype == dtype:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype)
        if not wants_floats:
            if not np.array_equal(converted, values):
                raise Error(misfit)
        elif values.dtype.kind == "f":
            if not np.array_equal(np.isfinite(converted), np.isfinite(values)):
                warnings.warn(f"{misfit}, since they are too large", stacklevel=1)
        elif not np.array_equal(converted.astype(values.dtype), values):
            # No error, since the training library will have rounded them in the same way.
            warnings.warn(f"{misfit} exactly, so they are rounded", stacklevel=1)
    return converted


def make_empty(output: TensorInfo) -> Array:
    """An output for no rows."""
    sizes = [size if isinstance(size, int) else 0 for size in output.shape[1:]]
    return np.empty([0, *sizes], output.dtype)


def to_arrow(output: Array, name: str) -> pa.Array:
    """A column of numbers or strings, or of arrays nested as deep as the output's further axes."""
    kind = output.dtype.name
    if "complex" in kind:
        raise Error(f"no column can hold the {kind} values of output {name!r}")
    if "float" in kind and kind != "float64":
        output = output.astype(np.float32, copy=False)
    elif output.dtype.kind == "V":
        output = output.astype(np.int8)
    column = pa.array(output.ravel(), pa.string() if output.dtype.hasobject else None)
    for axis in reversed(range(1, output.ndim)):
        offsets = np.arange(np.prod(output.shape[:axis]) + 1) * output.shape[axis]
        column = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), column)
    return column
