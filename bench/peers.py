"""The engines that Stickle is timed against, each with its recommended CPU settings.

A peer is a generator: given a model, its inputs and a scratch folder, it yields a function that
runs the model for each thread count in turn. Only ONNX Runtime has to be installed.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import onnxruntime

Engine = Callable[[], Sequence[np.ndarray]]
Inputs = dict[str, np.ndarray]

IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O2",
    "--iree-opt-data-tiling",
    # Data tiling overruns the default of 32 KB when a size is dynamic. With 256 KB, a run crashed.
    "--iree-llvmcpu-stack-allocation-limit=131072",
]
IREE_TIMEOUT_SECONDS = 300


def ort(path: Path, inputs: Inputs, threads: list[int], scratch: Path) -> Iterator[Engine]:
    for count in threads:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = count
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        yield partial(session.run, None, inputs)


def import_openvino() -> ModuleType:
    # The converter reports usage over the network when imported, and reading ONNX does not need it.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    return openvino


def find_openvino_precision() -> str:
    """What OpenVINO computes in when it is given no hint: bf16 on a CPU that has it."""
    ov = import_openvino()
    x = ov.opset13.parameter([1], np.float32)
    compiled = ov.Core().compile_model(ov.Model([ov.opset13.relu(x)], [x]), "CPU")
    return compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()


def openvino_as_it_comes(
    path: Path, inputs: Inputs, threads: list[int], scratch: Path, **hints: str
) -> Iterator[Engine]:
    core = import_openvino().Core()
    for count in threads:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": count,
            "ENABLE_HYPER_THREADING": True,
            # Pinning would bind the calling thread, which the other engines share.
            "ENABLE_CPU_PINNING": False,
        }
        request = core.compile_model(path, "CPU", settings | hints).create_infer_request()
        yield lambda request=request: request.infer(inputs, share_inputs=True).to_tuple()


def iree(path: Path, inputs: Inputs, threads: list[int], scratch: Path) -> Iterator[Engine]:
    from iree import runtime
    from iree.compiler.tools.binaries import find_tool
    from iree.runtime._binding import create_hal_driver  # The public one caches its first threads.

    source, program = scratch / "iree.mlir", scratch / "iree.vmfb"
    importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", path, "-o", source]
    for command in importer, [find_tool("iree-compile"), source, *IREE_FLAGS, "-o", program]:
        done = subprocess.run(command, capture_output=True, timeout=IREE_TIMEOUT_SECONDS)
        if done.returncode:
            raise RuntimeError(done.stderr[:200].decode(errors="replace"))

    def run(entry: Callable) -> list[np.ndarray]:
        results = entry(*inputs.values())
        return [r.to_host() for r in (results if isinstance(results, tuple) else [results])]

    for count in threads:
        runtime.flags.parse_flags(f"--task_topology_group_count={count}")
        driver = create_hal_driver("local-sync" if count == 1 else "local-task")
        config = runtime.Config(device=driver.create_default_device())
        module = runtime.VmModule.mmap(config.vm_instance, str(program))
        name = next(
            name for name in module.function_names if name.isidentifier() and name[0] != "_"
        )
        yield partial(run, runtime.load_vm_module(module, config)[name])


# These compute in float32.
PEERS = {
    "ORT": ort,
    "OpenVINO": partial(openvino_as_it_comes, INFERENCE_PRECISION_HINT="f32"),
    "IREE": iree,
}
PACKAGES = {"ORT": "onnxruntime", "OpenVINO": "openvino", "IREE": "iree-base-compiler"}
