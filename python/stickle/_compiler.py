"""Compiles by running the `stickle` executable, which keeps LLVM out of this process."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from ._command import EXECUTABLE as EXECUTABLE
from ._command import run_command
from ._model import FilePath, Model, load
from ._native import Error


class CompileOptions(TypedDict, total=False):
    """The options of `stickle compile`."""

    target: str | None
    precision: str | None
    nnpa: str | None
    placement: FilePath | None
    nnpa_quantize: bool
    nnpa_fallback: bool
    dims: Mapping[str, int] | None
    """Fixes named sizes."""
    shapes: Mapping[str, str | Sequence[int | None]] | None
    """Fixes inputs' sizes; None leaves one as it is."""
    accept: Sequence[str] | None
    """Kinds of call to compile for, as the errors of such calls name them."""
    state: Mapping[str, str] | None
    """For each input that a session keeps, the output that gives its next value; * is any text."""


def compile(
    model: FilePath,
    *,
    output: FilePath | None = None,
    threads: int | None = None,
    **options: Unpack[CompileOptions],
) -> Model:
    """Compiles a model and loads the result, which `output` also keeps as a file.

    The model is a file of ONNX or MLIR, or one that XGBoost or LightGBM saved.
    A model that was compiled to `output` for another machine raises `Error` only when it is used.
    """
    if output is None:
        with tempfile.TemporaryDirectory(prefix="stickle-") as folder:
            library = Path(folder, "model.so")
            run_compiler(model, library, options)
            try:
                return load(library, threads=threads)
            except Error as error:
                raise Error(str(error).replace(str(library), os.fspath(model))) from None
    run_compiler(model, output, options)
    try:
        return load(output, threads=threads)
    except Error:
        if options.get("target") in (None, "native"):
            raise
        return Model(os.path.abspath(output), threads, simulate=False)


def format_flags(options: CompileOptions) -> list[str]:
    known = list(CompileOptions.__annotations__)
    for name in options.keys() - known:
        raise TypeError(f"unknown option {name!r}; the options are {', '.join(known)}")
    values = {name: options.get(name) for name in ("target", "precision", "nnpa")}
    flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
    if placement := options.get("placement"):
        flags.append(f"--placement={os.fspath(placement)}")
    if options.get("nnpa_quantize"):
        flags.append("--nnpa-quantize")
    if options.get("nnpa_fallback"):
        flags.append("--nnpa-fallback")
    cases = options.get("accept") or ()
    flags += [f"--accept={case}" for case in ([cases] if isinstance(cases, str) else cases)]
    flags += [f"--dim={name}={size}" for name, size in (options.get("dims") or {}).items()]
    state = options.get("state") or {}
    if not isinstance(state, Mapping):
        raise TypeError(
            "state must be a dict from inputs to outputs, such as {'past.*': 'present.*'}"
        )
    flags += [f"--state={source}={output}" for source, output in state.items()]
    shapes = options.get("shapes") or {}
    return flags + [f"--shape={name}={_spell(shape)}" for name, shape in shapes.items()]


def _spell(shape: str | Sequence[int | None]) -> str:
    if isinstance(shape, str):
        return shape
    return "x".join("?" if size in (None, -1) else str(size) for size in shape)


def run_compiler(model: FilePath, output: FilePath, options: CompileOptions) -> None:
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"the model must be a path, not {type(model).__name__}; "
            "InferenceSession takes the bytes of one"
        )
    flags = [*format_flags(options), f"--output={os.fspath(output)}"]
    run_command(["compile", *flags, "--", os.fspath(model)], stacklevel=4)
