"""Turns a column's values into the codes that a booster's training library gave them."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ._native import Error

STRING_TYPES = ("string", "large_string", "string_view")


def decode(column: pa.Array) -> pa.Array:
    """The values of a categorical column."""
    # Arrow cannot gather from string views, in which Polars exports its categories.
    return _without_views(column.dictionary).take(column.indices)


def _without_views(column: pa.Array) -> pa.Array:
    return column.cast("large_string") if str(column.type) == "string_view" else column


def _cut_like_xgboost(names: Sequence[Any]) -> list[str | None]:
    """XGBoost cuts the bytes of pandas' strings by their lengths in characters."""
    texts = list(map(str, names))
    joined = "".join(texts).encode()
    ends = itertools.accumulate(map(len, texts), initial=0)
    pieces = (joined[start:end] for start, end in itertools.pairwise(ends))
    return [p.decode() if p.decode(errors="ignore").encode() == p else None for p in pieces]


class _Coder:
    """The categories of one column. None stands for one that the model's file does not tell."""

    def __init__(self, values: list[Any], refuses_unseen: bool) -> None:
        self._values = values
        self._codes = {value: code for code, value in enumerate(values)}
        self._refuses_unseen = refuses_unseen
        self._kinds = tuple(
            kind for kind in (str, numbers.Number) if any(isinstance(v, kind) for v in values)
        )
        self._may_be_cut = refuses_unseen and any(
            value is None or not str(value).isascii() for value in values
        )

    def recode(self, column: pa.Array, name: str) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            if self._is_cut_from(column.dictionary):
                return column.indices
            column = decode(column)
        if column.null_count == len(column):
            return pa.array(np.full(len(column), np.nan))
        distinct = _without_views(column).dictionary_encode()
        codes = [self._find(value, name) for value in distinct.dictionary.to_pylist()]
        return pa.array(codes, pa.float64()).take(distinct.indices)

    def _is_cut_from(self, categories: pa.Array) -> bool:
        return (
            self._may_be_cut
            and len(categories) == len(self._values)
            and _cut_like_xgboost(categories.to_pylist()) == self._values
        )

    def _find(self, value: Any, name: str) -> int | None:
        if value != value:
            return None
        is_damaged = None in self._codes
        if value in self._codes and not (is_damaged and self._may_be_cut):
            return self._codes[value]
        if self._kinds and not isinstance(value, self._kinds):
            kind = "strings" if str in self._kinds else "numbers"
            raise Error(
                f"column {name!r} holds {value!r}, but its categories in training were {kind}; "
                "`score` takes the categories themselves, and `run` takes their codes"
            )
        advice = (
            "; XGBoost damages pandas' categories that are not ASCII, so give the column "
            "exactly the categorical type that it had in training"
        ) * self._may_be_cut
        if is_damaged:
            raise Error(f"the model's file lacks some categories of column {name!r}{advice}")
        if self._refuses_unseen:
            raise Error(
                f"column {name!r} holds {value!r}, which was no category in training"
                + (advice or "; replace it by a null to score it as missing")
            )
        return None


class Categories:
    """The field `categories` of an input's description."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self._is_xgboost = description["unseen"] == "error"
        self._positions = [column["position"] for column in description["columns"]]
        self._coders = [_Coder(c["values"], self._is_xgboost) for c in description["columns"]]

    def recode(self, columns: Sequence[pa.Array], names: Sequence[str]) -> list[pa.Array]:
        """Takes a column for each feature, and gives NaN for a missing category."""
        recoded = list(columns)
        for position, coder in zip(self._place(columns), self._coders, strict=True):
            codes = coder.recode(columns[position], names[position])
            recoded[position] = codes.cast("float64").fill_null(np.nan)
        return recoded

    def _place(self, columns: Sequence[pa.Array]) -> Sequence[int]:
        if self._is_xgboost:
            return self._positions
        # LightGBM deals its lists out to a frame's categorical columns in turn. A run of rows in
        # which a column of strings has only nulls may come without a type.
        for types in STRING_TYPES, (*STRING_TYPES, "null"):
            found = [
                position
                for position, column in enumerate(columns)
                if pa.types.is_dictionary(column.type) or str(column.type) in types
            ]
            if len(found) == len(self._coders):
                return found
        if None in self._positions:
            raise Error(
                f"the model was trained on {len(self._coders)} categorical columns, and its file "
                "does not say which; make just those categorical, as they were in training"
            )
        return self._positions
