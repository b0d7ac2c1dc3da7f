"""A compiled model, loaded into this process."""

import json
import operator
import os
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._bundles import Signature
from ._native import Library
from ._session import Session
from ._tensors import Inputs, NativeRun, Outputs, TensorInfo, prepare_inputs

FilePath: TypeAlias = str | os.PathLike[str]
_Frame = TypeVar("_Frame")


class Model:
    """Comes from `compile` or `load`, and is unloaded with its last reference.

    Any number of threads may run it at once. Pickling it copies the library.
    """

    def __init__(self, path: FilePath, threads: int | None, simulate: bool) -> None:
        self._path = path
        self._threads = threads
        self._simulate = simulate

    @cached_property
    def _library(self) -> Library:
        path = os.fsencode(self._path)
        if b"\0" in path:
            raise ValueError("embedded null byte")
        return Library(path, operator.index(self._threads or 0), self._simulate, Outputs)

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self._library)

    @cached_property
    def _is_plain(self) -> bool:
        """Whether all inputs and outputs are tensors of numbers."""
        # A large model's description takes longer to parse than the model does to load.
        return '"parts":' not in self._library.json() or self._signature.is_plain

    @cached_property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(bundle.info for bundle in self._signature.inputs)

    @cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(bundle.info for bundle in self._signature.outputs)

    def inspect(self) -> dict[str, Any]:
        """What `stickle inspect --json` prints: the target, each node's device, and so on."""
        description: dict[str, Any] = json.loads(self._library.json())
        return description

    def run(self, inputs: Inputs) -> Outputs:
        """Takes a dict of arrays by name, or a list in input order. Releases the GIL.

        If the model has state, this is the first call of a new session.
        """
        return self._run(self._library.run, inputs)

    def session(self) -> Session:
        """A new session of a model that was compiled with `state`."""
        return Session(self, _native.Session(self._library))

    def trim(self) -> None:
        """Frees the working memory that finished calls have left for later ones."""
        self._library.trim()

    def _run(self, run: NativeRun, inputs: Inputs) -> Outputs:
        if not self._is_plain:
            return self._signature.run(run, inputs, self._list_constants)
        outputs = run(inputs)
        if outputs is None:
            outputs = run(prepare_inputs(self.inputs, inputs, self._list_constants))
            assert outputs is not None
        return outputs

    def score(
        self, frame: _Frame, inputs: Mapping[str, str | Sequence[str]] | None = None
    ) -> _Frame:
        """The outputs for each row of a pandas, Polars or Arrow frame, as a frame of that kind.

        An input comes from the column of its name or the columns of its features, unless `inputs`
        gives it another column, or a list of columns to join. Needs `pip install stickle[frames]`.
        """
        from ._frames import score

        scores: _Frame = score(self, frame, inputs or {})
        return scores

    def _list_constants(self) -> list[str]:
        return list(self.inspect().get("constant_inputs", ()))

    def __reduce__(self) -> tuple[Any, ...]:
        return load_bytes, (self._library.read_file(), self._threads, self._simulate)


def load(path: FilePath, *, threads: int | None = None, simulate: bool = False) -> Model:
    """Loads a library made by `compile`. It is native code: load only files that you trust.

    A call uses `threads` threads, by default as many as the process has cores. On IBM Z,
    `simulate` runs the accelerator's part on the simulator.
    """
    model = Model(path, threads, simulate)
    _ = model._library
    return model


def load_bytes(library: bytes, threads: int | None, simulate: bool = False) -> Model:
    """Stored pickles call this function by its name."""
    with tempfile.TemporaryDirectory(prefix="stickle-") as folder:
        path = Path(folder, "model.so")
        path.write_bytes(library)
        return load(path, threads=threads, simulate=simulate)
