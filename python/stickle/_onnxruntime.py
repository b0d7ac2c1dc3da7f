"""ONNX Runtime's Python interface, so that `import stickle as onnxruntime` is the only change."""

import contextlib
import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from ._cache import load_or_compile
from ._compiler import CompileOptions
from ._model import FilePath, load
from ._native import Error
from ._onnx_file import Contents, ModelMetadata, read_metadata
from ._onnxruntime_options import get_available_providers
from ._tensors import Array, TensorInfo, describe_unknown


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


class InferenceSession:
    """Compiles an ONNX model, or finds it compiled in the cache. `providers` has no effect.

    A path that ends in `.so` is a library that is compiled already. `sess_options` may be ONNX
    Runtime's own. Further options are those of `compile`.
    """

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
            return
        with _open(path_or_bytes) as (path, contents):
            self._model = load_or_compile(path, contents, options, threads)
            with contextlib.suppress(ValueError):  # MLIR has none.
                self._metadata = read_metadata(contents)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Array]:
        """The outputs that are named, or all of them."""
        if isinstance(output_names, str):
            raise TypeError(f"output names come in a list: [{output_names!r}]")
        outputs = self._model.run(input_feed)
        if not output_names:
            return list(outputs)
        for name in output_names:
            if name not in outputs.names:
                raise Error(describe_unknown("output", name, outputs.names))
        return [outputs[name] for name in output_names]

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(tensor) for tensor in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(tensor) for tensor in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        pass


@contextlib.contextmanager
def _open(model: FilePath | bytes) -> Iterator[tuple[Path | None, Contents]]:
    if isinstance(model, bytes):
        yield None, model
        return
    path = Path(model)
    try:
        with path.open("rb") as file:
            contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise Error(f"cannot read '{path}': {error.strerror}") from None
    except ValueError:
        raise Error(f"cannot read '{path}': it is empty") from None
    with contents:
        yield path, contents


def _describe(tensor: TensorInfo) -> NodeArg:
    irregular = {
        "float32": "float",
        "float64": "double",
        "float4_e2m1fn": "float4e2m1",
        "float6_e2m3fn": "float6e2m3",
        "float6_e3m2fn": "float6e3m2",
        "float8_e8m0fnu": "float8e8m0",
    }
    name = irregular.get(tensor.dtype.name, tensor.dtype.name.replace("_", ""))
    # The compiler calls an unnamed size after the place where it first appears, as in "x[1]".
    shape = [None if re.search(r"\[\d+]$", str(size)) else size for size in tensor.shape]
    return NodeArg(tensor.name, f"tensor({name})", shape)
