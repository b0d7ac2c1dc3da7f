"""One ONNX model, compiled again for each kind of call that its first library refuses.

A feed itself shows which initializers it overrides, and the ranks of the inputs that have none. For
everything else, a library that refuses a call says which case of `--accept` would serve it.
"""

import contextlib
import hashlib
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._cache import load_or_compile
from ._compiler import CompileOptions
from ._model import Model
from ._native import Error
from ._onnx_file import Contents, Declaration, Interface, open_model
from ._onnxruntime_errors import is_about_inputs
from ._tensors import Outputs

_MAX_LOADED = 64
_MAX_REMEMBERED_CALLS = 1024
# A file of up to this size is kept in memory, since programs delete or rewrite their small models.
_MAX_COPIED_BYTES = 16 << 20
# A variant with these takes every call that it would take without them.
_WIDENING_CASES = {"broadcast", "reshape"}

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
Run = Callable[[Model, Mapping[str, Any]], Outputs]
_Shapes = tuple[tuple[str, tuple[int | None, ...]], ...]


class _Variant(NamedTuple):
    shapes: _Shapes = ()
    cases: frozenset[str] = frozenset()


class Variants:
    """Any number of threads may run it. The cache makes those that need one variant take turns."""

    def __init__(
        self,
        path: Path | None,
        contents: Contents,
        interface: Interface,
        options: CompileOptions,
        threads: int | None,
    ) -> None:
        self._path = path and path.absolute()
        self._copy = bytes(contents) if not path or len(contents) <= _MAX_COPIED_BYTES else None
        self._options, self._threads = options, threads
        self._overridable = [value.name for value in interface.overridable]
        given = options.get("shapes") or {}
        inputs = [i for i in interface.inputs if i.name not in given]
        self._rankless = [i for i in inputs if i.shape is None]
        self._unsized = [i for i in inputs if i.shape is None or _has_dynamic_size(i)]
        self._loaded: dict[_Variant, Model] = {}
        # Those that do not compile unless the inputs' sizes are fixed.
        self._refused: set[_Variant] = set()
        # By the names and shapes of a feed, the variant that served it last.
        self._served: dict[object, Model] = {}
        # None if nothing can be compiled before a call shows the ranks or the sizes.
        self.first: Model | None = None
        try:
            if not self._rankless:
                self.first = load_or_compile(path, contents, options, threads)
        except Error as error:
            # The compiler names this option wherever fixed sizes may help.
            if not (self._unsized and "--shape" in str(error)):
                raise
            self._refused.add(_Variant())
        self._digest = self.first.inspect()["sha256"] if self.first else _hash(contents)

    def run(self, feed: Mapping[str, Any], run: Run, likely: Model | None = None) -> Outputs:
        """`run` tries the feed on one variant, starting with `likely`, and on none twice."""
        if not likely and self._served:
            likely = self._served.get(_describe(feed))
        if not (likely := likely or self.first):
            return self._search(feed, run, {})
        try:
            return run(likely, feed)
        except Error as error:
            if not is_about_inputs(error):
                raise
            refusals = {likely: error}
        return self._search(feed, run, refusals)

    def list_models(self) -> set[Model]:
        return {model for model in (self.first, *self._loaded.values()) if model}

    def _find_overrides(self, feed: Mapping[str, Any]) -> set[str]:
        names = feed if isinstance(feed, Mapping) else {}
        return {f"feed:{name}" for name in self._overridable if name in names}

    def _find_widening_cases(self, models: Container[Model]) -> set[str]:
        variants = [variant for variant, model in self._loaded.copy().items() if model in models]
        return {case for variant in variants for case in variant.cases & _WIDENING_CASES}

    def _search(self, feed: Mapping[str, Any], run: Run, refusals: dict[Model, Error]) -> Outputs:
        """Adds one case after another. That ends, since no case is added twice."""
        cases = frozenset(self._find_overrides(feed) | self._find_widening_cases(refusals))
        try:
            while True:
                model = self._load_for(feed, cases)
                try:
                    if model in refusals:
                        raise refusals[model]
                    outputs = run(model, feed)
                except Error as error:
                    remedy = getattr(error, "_remedy", None)
                    if not remedy or remedy in cases:
                        raise
                    cases |= {remedy}
                else:
                    _remember(self._served, _describe(feed), model, _MAX_REMEMBERED_CALLS)
                    return outputs
        finally:
            # An error holds this frame, and the cycle would keep the feed until a collection.
            refusals.clear()

    def _load_for(self, feed: Mapping[str, Any], cases: frozenset[str]) -> Model:
        ranks = tuple((name, (None,) * len(s)) for name, s in _find_shapes(self._rankless, feed))
        general = _Variant(ranks, cases)
        if general not in self._refused:
            try:
                return self._load(general)
            except Error:
                if not self._unsized:
                    raise
                self._refused.add(general)
        return self._load(_Variant(_find_shapes(self._unsized, feed), cases))

    def _load(self, variant: _Variant) -> Model:
        if self.first and variant == _Variant():
            return self.first
        if model := self._loaded.get(variant):
            return model
        options = self._options.copy()
        options["shapes"] = {**(options.get("shapes") or {}), **dict(variant.shapes)}
        given = options.get("accept") or ()
        options["accept"] = sorted(
            variant.cases.union([given] if isinstance(given, str) else given)
        )
        with self._reopen() as (path, contents):
            model = load_or_compile(path, contents, options, self._threads)
        _remember(self._loaded, variant, model, _MAX_LOADED)
        return model

    @contextlib.contextmanager
    def _reopen(self) -> Iterator[tuple[Path | None, Contents]]:
        if self._path and self._path.exists() and self._path.stat().st_size:
            with open_model(self._path) as (path, contents):
                if _hash(contents) == self._digest:
                    yield path, contents
                    return
        if self._copy is None:
            raise Error(
                f"this call needs '{self._path}' compiled again, but it has changed or gone"
            )
        yield None, self._copy


def _hash(contents: Contents) -> str:
    return hashlib.sha256(contents).hexdigest()


def _shape_of(value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except ValueError:
        return ()  # The model then says why this is no array.


def _has_dynamic_size(declared: Declaration) -> bool:
    is_fixed = all(isinstance(size, int) for size in declared.shape or ())
    return declared.type.startswith("tensor") and not is_fixed


def _find_shapes(inputs: list[Declaration], feed: object) -> _Shapes:
    found = [(declared.name, _find_shape(declared, feed)) for declared in inputs]
    return tuple((name, shape) for name, shape in found if shape is not None)


def _find_shape(declared: Declaration, feed: object) -> tuple[int | None, ...] | None:
    """For a sequence, only the rank of its tensors, and nothing unless they have one in common."""
    name, is_optional = declared.name, declared.type.startswith("optional")
    if not isinstance(feed, Mapping) or (name not in feed and not is_optional):
        raise Error(f"missing input {name!r}")
    value = feed.get(name)
    if not declared.is_sequence:
        return _shape_of(value)
    ranks = (
        {len(_shape_of(tensor)) for tensor in value} if isinstance(value, list | tuple) else set()
    )
    return (None,) * ranks.pop() if len(ranks) == 1 else None


def _describe(feed: Mapping[str, Any]) -> object:
    if not isinstance(feed, Mapping):
        return tuple(map(_shape_of, feed)) if isinstance(feed, list | tuple) else None
    return tuple(feed), tuple(map(_shape_of, feed.values()))


def _remember(entries: dict[_Key, _Value], key: _Key, value: _Value, limit: int) -> None:
    if len(entries) >= limit:
        entries.clear()
    entries[key] = value
