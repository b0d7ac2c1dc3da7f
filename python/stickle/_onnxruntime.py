"""ONNX Runtime's Python interface, so that `import stickle as onnxruntime` is the only change."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from ._bundles import Bundle
from ._compiler import CompileOptions
from ._model import FilePath, Model, load
from ._native import Error
from ._onnx_file import (
    Declaration,
    Interface,
    ModelMetadata,
    NodeArg,
    name_type,
    open_model,
    read_interface,
    read_metadata,
)
from ._onnxruntime_binding import IOBinding, OrtValue, unwrap
from ._onnxruntime_errors import raising, retype, retype_for_call
from ._onnxruntime_options import SessionOptions, get_available_providers, shrinks_arenas
from ._session import Session
from ._tensors import Array, Outputs, check_names
from ._variants import Run, Variants

_IGNORED_KEYWORDS = "disabled_optimizers", "enable_fallback", "read_config_from_model"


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
    _threads: int | None = None
    # Other libraries read this of ONNX Runtime's sessions. It is None for a model that was bytes.
    _model_path: str | None = None
    _binding_type, _value_type = IOBinding, OrtValue

    def __init__(
        self,
        path_or_bytes: FilePath | bytes,
        sess_options: Any = None,
        providers: object = None,
        provider_options: object = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        for name in _IGNORED_KEYWORDS:
            cast(dict[str, object], options).pop(name, None)
        self._threads = sess_options.intra_op_num_threads if sess_options else None
        if dims := getattr(sess_options, "_dims", None):
            options["dims"] = {**dims, **(options.get("dims") or {})}
        if getattr(sess_options, "_replaces_weights", False):
            raise Error("Stickle cannot take initializers from the options; save them in the model")
        self._metadata = ModelMetadata()
        if not isinstance(path_or_bytes, bytes):
            self._model_path = os.fspath(path_or_bytes)
        is_missing = self._model_path is not None and not os.path.exists(self._model_path)
        with raising("NoSuchFile" if is_missing else "Fail"):
            # The name decides, not the contents: what passes for a model must not run as code.
            if self._model_path and Path(self._model_path).suffix == ".so":
                self._load_library(self._model_path, options)
            else:
                self._compile(path_or_bytes, options)

    def _load_library(self, path: str, options: CompileOptions) -> None:
        if options:
            raise Error(f"'{path}' is compiled already, too late for {options}")
        self._model = load(path, threads=self._threads)
        self._metadata = _recall_metadata(self._model)
        self._has_state = bool(self._model.inspect().get("state"))

    def _compile(self, model: FilePath | bytes, options: CompileOptions) -> None:
        with open_model(model) as (path, contents):
            failure = "Fail"
            try:
                self._metadata, self._interface = read_metadata(contents), read_interface(contents)
            except ValueError:  # MLIR has neither.
                failure = "InvalidProtobuf"
            if (state := options.get("state")) and isinstance(state, Mapping):
                self._has_state, self._interface = True, _hide_state(self._interface, state)
            with raising(failure):
                self._variants = Variants(path, contents, self._interface, options, self._threads)
        self._model = self._variants.first

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The outputs that are named, or all of them."""
        try:
            return self._run(output_names, input_feed, run_options, None)
        except Error as error:
            if isinstance(input_feed, Mapping) and self._lacks_an_input(input_feed):
                raise retype(error, "ValueError") from None
            raise retype_for_call(error) from None

    def _lacks_an_input(self, feed: Mapping[str, Any]) -> bool:
        absent = (each for each in self.get_inputs() if each.name not in feed)
        return any(not each.type.startswith("optional") for each in absent)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        feed = {name: unwrap(value) for name, value in input_dict_ort_values.items()}
        return list(map(self._value_type, self.run(output_names, feed, run_options)))

    def io_binding(self) -> IOBinding:
        return self._binding_type(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        try:
            if iobinding._session is not self:
                raise Error("the binding belongs to another session")
            iobinding._run(run_options)
        except Error as error:
            raise retype_for_call(error) from None

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: object,
        buffers: dict[str, Array] | None,
    ) -> list[Any]:
        if isinstance(output_names, str):
            raise TypeError(f"output names come in a list: [{output_names!r}]")
        try:
            if self._has_state:
                # Afterwards, the state would have moved on.
                check_names("output", output_names or (), self._declared_outputs)
                outputs = self._advance(feed, _Request(options, buffers))
            elif options is None and not buffers:
                outputs = self._run_on_variant(feed, Model.run)
            else:
                outputs = self._run_on_variant(feed, _Request(options, buffers).run)
        finally:
            if options is not None and shrinks_arenas(options):
                self.trim()
        labels = getattr(outputs, "_labels", {})
        if not output_names and not labels:
            return list(outputs)
        names = output_names or outputs.names
        check_names("output", names, outputs.names)
        return [
            _zip(outputs[name], labels[name]) if name in labels else outputs[name] for name in names
        ]

    def _run_on_variant(self, feed: Mapping[str, Any], run: Run) -> Outputs:
        if self._variants:
            return self._variants.run(feed, run)
        assert self._model
        return run(self._model, feed)

    def reset_state(self) -> None:
        """Makes the next call start from a new state."""
        self._session = None

    def trim(self) -> None:
        """Frees the working memory that finished calls have left for later ones."""
        for model in self._variants.list_models() if self._variants else [self._model]:
            assert model
            model.trim()

    @cached_property
    def _declared_inputs(self) -> dict[str, NodeArg]:
        return {each.name: each for each in self.get_inputs() + self.get_overridable_initializers()}

    @cached_property
    def _declared_outputs(self) -> dict[str, NodeArg]:
        return {each.name: each for each in self.get_outputs()}

    def _advance(self, feed: Mapping[str, Any], request: "_Request") -> Outputs:
        def advance_on(model: Model, feed: Mapping[str, Any]) -> Outputs:
            """The state moves to whichever library can serve the call."""
            session = self._session
            if not session or session._model is not model:
                session = model.session()
                if self._session:
                    session.restore(self._session.save())
            outputs = request.run(model, feed, session)
            self._session = session
            return outputs

        if self._variants and self._session:
            return self._variants.run(feed, advance_on, self._session._model)
        return self._run_on_variant(feed, advance_on)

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

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    # Libraries that subclass ONNX Runtime's session read these.
    _providers = property(get_providers)
    _provider_options = property(get_provider_options)

    def get_session_options(self) -> SessionOptions:
        options = SessionOptions()
        options.intra_op_num_threads = self._threads or 0
        return options

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        pass

    def disable_fallback(self) -> None:
        pass

    def enable_fallback(self) -> None:
        pass


class _Request(NamedTuple):
    """What a call has besides its inputs."""

    options: object
    buffers: dict[str, Array] | None

    def run(self, model: Model, feed: Mapping[str, Any], session: Session | None = None) -> Outputs:
        native = session._native if session else model._library
        return model._run(lambda inputs: native.run(inputs, self.options, self.buffers), feed)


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


def _describe(bundle: Bundle) -> NodeArg:
    name, dtype, sizes = bundle.info
    spelling = f"tensor({name_type(dtype)})"
    if bundle.container in ("map", "labeled_rows"):
        spelling = f"map({name_type(bundle.key_dtype)},{spelling})"
    if bundle.container in ("sequence", "labeled_rows"):
        spelling = f"seq({spelling})"
    if bundle.is_optional:
        spelling = f"optional({spelling})"
    # The compiler calls an unnamed size after the place where it first appears, as in "x[1]".
    shape = [None if re.search(r"\[\d+]$", str(size)) else size for size in sizes]
    return NodeArg(name, spelling, shape if bundle.container == "tensor" else [])
