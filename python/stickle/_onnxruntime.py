"""ONNX Runtime's Python interface, so that `import stickle as onnxruntime` is the only change."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ._bundles import Bundle
from ._compiler import CompileOptions
from ._model import FilePath, Model, load
from ._native import Error
from ._onnx_file import (
    Declaration,
    Interface,
    ModelMetadata,
    NodeArg,
    read_interface,
    read_metadata,
)
from ._onnxruntime_options import get_available_providers
from ._session import Session
from ._tensors import Array, Outputs, describe_unknown
from ._variants import Variants, open_model


class InferenceSession:
    """Compiles an ONNX model, or finds it compiled in the cache. `providers` has no effect.

    A path that ends in `.so` is a library that is compiled already. `sess_options` may be ONNX
    Runtime's own. Further options are those of `compile`. With `state`, each call goes on from the
    state that the last one left, until `reset_state`.
    """

    # None until a call shows the inputs' ranks.
    _model: Model | None
    # A library has neither of these, and nor has a session that release 0.1 pickled.
    _variants: Variants | None = None
    _interface = Interface()
    _has_state = False
    # None until a call has succeeded.
    _session: Session | None = None

    def __init__(
        self,
        path_or_bytes: FilePath | bytes,
        sess_options: Any = None,
        providers: object = None,
        provider_options: object = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        threads = sess_options.intra_op_num_threads if sess_options else None
        if dims := getattr(sess_options, "_dims", None):
            options["dims"] = {**dims, **(options.get("dims") or {})}
        self._metadata = ModelMetadata()
        # The name decides, not the contents: a file that passes for a model must not run as code.
        if not isinstance(path_or_bytes, bytes) and Path(path_or_bytes).suffix == ".so":
            if options:
                raise Error(f"'{path_or_bytes}' is compiled already, too late for {options}")
            self._model = load(path_or_bytes, threads=threads)
            self._metadata = _recall_metadata(self._model)
            self._has_state = bool(self._model.inspect().get("state"))
            return
        with open_model(path_or_bytes) as (path, contents):
            with contextlib.suppress(ValueError):  # MLIR has neither.
                self._metadata, self._interface = read_metadata(contents), read_interface(contents)
            if (state := options.get("state")) and isinstance(state, Mapping):
                self._has_state, self._interface = True, _hide_state(self._interface, state)
            self._variants = Variants(path, contents, self._interface, options, threads)
        self._model = self._variants.first

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The outputs that are named, or all of them."""
        if isinstance(output_names, str):
            raise TypeError(f"output names come in a list: [{output_names!r}]")
        runner = self._variants or self._model
        assert runner
        if self._has_state:
            # Afterwards, the state would have moved on.
            _check_names(output_names or (), self._output_names)
            outputs = self._advance(input_feed)
        else:
            outputs = runner.run(input_feed)
        labels = getattr(outputs, "_labels", {})
        if not output_names and not labels:
            return list(outputs)
        names = output_names or outputs.names
        _check_names(names, outputs.names)
        return [
            _zip(outputs[name], labels[name]) if name in labels else outputs[name] for name in names
        ]

    def reset_state(self) -> None:
        """Makes the next call start from a new state."""
        self._session = None

    @cached_property
    def _output_names(self) -> list[str]:
        return [output.name for output in self.get_outputs()]

    def _advance(self, feed: Mapping[str, Any]) -> Outputs:
        if not self._variants:
            assert self._model
            return self._advance_on(self._model, feed)
        if session := self._session:
            with contextlib.suppress(Error):
                return session.run(feed)
        return self._variants.run(feed, self._advance_on)

    def _advance_on(self, model: Model, feed: Mapping[str, Any]) -> Outputs:
        """The state moves to whichever library can serve the call."""
        session = self._session
        if not session or session._model is not model:
            session = model.session()
            if self._session:
                session.restore(self._session.save())
        outputs = session.run(feed)
        self._session = session
        return outputs

    def get_inputs(self) -> list[NodeArg]:
        if not self._model:
            return [value.describe() for value in self._interface.inputs]
        return [_describe(bundle) for bundle in self._model._signature.inputs]

    def get_outputs(self) -> list[NodeArg]:
        if not self._model:
            return [value.describe() for value in self._interface.outputs]
        return [_describe(bundle) for bundle in self._model._signature.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [value.describe() for value in self._interface.overridable]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        pass


def _check_names(names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise Error(describe_unknown("output", name, known))


def _hide_state(interface: Interface, state: Mapping[str, str]) -> Interface:
    def hide(values: Sequence[Declaration], patterns: Iterable[str]) -> list[Declaration]:
        paired = "|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns)
        return [value for value in values if not re.fullmatch(paired, value.name)]

    return dataclasses.replace(
        interface,
        inputs=hide(interface.inputs, state),
        outputs=hide(interface.outputs, state.values()),
    )


def _recall_metadata(model: Model) -> ModelMetadata:
    kept = model.inspect().get("metadata", {})
    metadata = ModelMetadata(custom_metadata_map=kept.get("properties", {}))
    for name in vars(metadata):
        if kept.get(name) is not None:
            setattr(metadata, name, kept[name])
    return metadata


def _zip(rows: Array, labels: Sequence[Any]) -> list[dict[Any, float]]:
    """ZipMap's dicts, whose keys ONNX Runtime sorts."""
    order = sorted(range(len(labels)), key=labels.__getitem__)
    keys = [labels[column] for column in order]
    return [dict(zip(keys, row, strict=True)) for row in rows.take(order, 1).tolist()]


def _name_type(dtype: np.dtype[Any]) -> str:
    irregular = {
        "object": "string",
        "float32": "float",
        "float64": "double",
        "float4_e2m1fn": "float4e2m1",
        "float6_e2m3fn": "float6e2m3",
        "float6_e3m2fn": "float6e3m2",
        "float8_e8m0fnu": "float8e8m0",
    }
    return irregular.get(dtype.name, dtype.name.replace("_", ""))


def _describe(bundle: Bundle) -> NodeArg:
    name, dtype, sizes = bundle.info
    spelling = f"tensor({_name_type(dtype)})"
    if bundle.container in ("map", "labeled_rows"):
        spelling = f"map({_name_type(bundle.key_dtype)},{spelling})"
    if bundle.container in ("sequence", "labeled_rows"):
        spelling = f"seq({spelling})"
    if bundle.is_optional:
        spelling = f"optional({spelling})"
    # The compiler calls an unnamed size after the place where it first appears, as in "x[1]".
    shape = [None if re.search(r"\[\d+]$", str(size)) else size for size in sizes]
    return NodeArg(name, spelling, shape if bundle.container == "tensor" else [])
