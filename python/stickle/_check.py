"""Checks a model in 16 bits or on the accelerator, by running `stickle check`."""

import json
import os
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np

from ._command import run_command
from ._compiler import CompileOptions, format_flags
from ._model import FilePath
from ._native import Error

_Sample: TypeAlias = Mapping[str, Any] | FilePath


class CheckReport(dict[str, Any]):
    """What `stickle check --json` prints. It is true if the model passed."""

    @property
    def passed(self) -> bool:
        return bool(self["passed"])

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = ["PASS" if self.passed else "FAIL", *self["failures"]]
        if noise := self.get("noise"):
            lines.append(noise["explanation"])
        if fault := self["fault"]:
            lines.append("First node at fault: {op} '{name}': {explanation}".format_map(fault))
        lines += [f"warning: {warning}" for warning in self.get("warnings", [])]
        return "\n  ".join(lines)


def check(
    model: FilePath,
    inputs: _Sample | Sequence[_Sample] | Sequence[Any],
    *,
    max_relative_error: float | None = None,
    max_absolute_error: float | None = None,
    threshold: float | Mapping[str, float] | None = None,
    max_flips: int | None = None,
    min_offload: float | None = None,
    save_placement: FilePath | None = None,
    html: FilePath | None = None,
    threads: int | None = None,
    **options: Unpack[CompileOptions],
) -> CheckReport:
    """Compares `precision="16bit"` with f32, or the accelerator that `nnpa` names with the CPU.

    A sample is a dict of arrays or the path of a file. `inputs` is one sample, a list of samples,
    or a list of arrays in input order. A model that fails gives a false report; only a bad model,
    sample or option raises `Error`.
    """
    settings = {
        "max-relative-error": max_relative_error,
        "max-absolute-error": max_absolute_error,
        "max-flips": max_flips,
        "min-offload": min_offload,
        "save-placement": save_placement and os.fspath(save_placement),
        "html": html and os.fspath(html),
        "threads": threads,
    }
    flags = format_flags(options)
    flags += [f"--{name}={value}" for name, value in settings.items() if value is not None]
    if isinstance(threshold, Mapping):
        flags += [f"--threshold={name}={value}" for name, value in threshold.items()]
    elif threshold is not None:
        flags.append(f"--threshold={threshold}")

    with tempfile.TemporaryDirectory(prefix="stickle-") as folder:
        for position, sample in enumerate(_list_samples(inputs)):
            if isinstance(sample, Mapping):
                sample = _save(sample, Path(folder, f"sample {position}"))
            flags.append(f"--input={os.fspath(sample)}")
        words = ["check", "--json", *flags, "--", os.fspath(model)]
        printed = run_command(words, stacklevel=3, hidden_folder=folder)
    return CheckReport(json.loads(printed))


def _list_samples(inputs: Any) -> Sequence[_Sample]:
    def is_sample(value: object) -> bool:
        return isinstance(value, Mapping | str | os.PathLike)

    if is_sample(inputs):
        return [inputs]
    if not isinstance(inputs, list | tuple):
        raise Error(f"the inputs must come in a dict or a list, not as {type(inputs).__name__}")
    if all(map(is_sample, inputs)):
        return inputs
    return [{f"arr_{position}": array for position, array in enumerate(inputs)}]


def _save(arrays: Mapping[str, Any], path: Path) -> Path:
    """As `numpy.savez` would, but that takes some names for its own options."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in arrays.items():
            array = np.asarray(value)
            if array.dtype.hasobject:
                if not all(isinstance(element, str) for element in array.flat):
                    raise Error(f"input {name!r} is no array of numbers or of strings")
                array = array.astype(object).astype(str)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    return path
