"""Times a decoder's attention alone, beside ONNX Runtime (ORT).

The model is a stack of GroupQueryAttention nodes. Stickle keeps their caches in a session, and ORT
updates its own in place too. A step is timed on so many layers that the caches outgrow the CPU's.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import stickle
from peers import Engine, Inputs
from table import Table
from timing import FLOAT_TOLERANCE, PAUSE_SECONDS, compare, race

# The heads of queries, the heads of keys, and their size.
HEADS = {"smollm2": (9, 3, 64), "llama3": (32, 8, 128), "gpt2": (12, 12, 64)}
# The new tokens, and all of them.
CALLS = [(1, 128), (1, 1024), (128, 128), (1024, 1024)]
CACHE_BYTES = 96 << 20


def write_model(path: Path, heads: int, shared: int, size: int, layers: int) -> None:
    cache, fresh = f"float[1,{shared},P,{size}]", f"float[1,S,{shared * size}]"
    pasts = "".join(f", {cache} past_k{i}, {cache} past_v{i}" for i in range(layers))
    presents = "".join(f", present_k{i}, present_v{i}" for i in range(layers))
    nodes = "\n".join(
        f"""y{i}, present_k{i}, present_v{i} = com.microsoft.GroupQueryAttention
            <num_heads={heads}, kv_num_heads={shared}>(x{i}, k, v, past_k{i}, past_v{i}, last, all)
            x{i + 1} = Add(x{i}, y{i})"""
        for i in range(layers)
    )
    text = f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> stack
        (float[1,S,{heads * size}] x0, {fresh} k, {fresh} v, int32[1] last, int32 all{pasts})
        => (x{layers}{presents}) {{ {nodes} }}"""
    onnx.save(onnx.parser.parse_model(text), path)


def draw(heads: int, shared: int, size: int, new: int, total: int) -> Inputs:
    rng = np.random.default_rng(new)
    widths = {"x0": heads * size, "k": shared * size, "v": shared * size}
    inputs = {name: rng.standard_normal((1, new, n), np.float32) / 8 for name, n in widths.items()}
    return inputs | {"last": np.array([total - 1], np.int32), "all": np.array(total, np.int32)}


def bind_ort(path: Path, threads: int, shape: tuple[int, ...], calls: list[Inputs]) -> Engine:
    """Makes all the calls, and gives an engine that repeats the last."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    result, *presents = (output.name for output in session.get_outputs())
    caches = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
        for name in presents
    }

    def run() -> list[np.ndarray]:
        session.run_with_iobinding(binding)
        return [binding.get_outputs()[0].numpy()]

    for inputs in calls:
        binding.clear_binding_outputs()
        binding.bind_output(result)
        for name, cache in caches.items():
            binding.bind_ortvalue_input(name.replace("present", "past"), cache)
            binding.bind_ortvalue_output(name, cache)
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        run()
    return run


def measure(
    name: str, new: int, total: int, folder: Path, threads: int, seconds: float
) -> list[str]:
    _, shared, size = HEADS[name]
    layer_bytes = 2 * shared * total * size * 4
    layers = -(-CACHE_BYTES // layer_bytes) if new == 1 else 1
    path = folder / "model.onnx"
    write_model(path, *HEADS[name], layers)
    # A call with the same total as the last one replaces that one's tokens, so it can be repeated.
    calls = [draw(*HEADS[name], count, end) for count, end in [(total, total), (new, total)]]
    session = stickle.compile(path, state={"past_*": "present_*"}, threads=threads).session()
    session.run(calls[0])
    engines = {
        "Stickle": partial(session.run, calls[1]),
        "ORT": bind_ort(path, threads, (1, shared, total, size), calls),
    }
    compare(*engines.values(), FLOAT_TOLERANCE)
    times = race(engines, seconds, PAUSE_SECONDS if threads > 1 else 0)
    ours, theirs = times["Stickle"] / layers, times["ORT"] / layers
    rate = f"{layer_bytes / ours / 1e9:.1f}" if new == 1 else ""
    return [f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{theirs / ours:.2f}", rate]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=HEADS, default=list(HEADS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1.0)
    arguments = parser.parse_args()
    cases = {
        f"{name}, {new} of {total} tokens": (name, new, total)
        for name in arguments.models
        for new, total in CALLS
    }
    table = Table(["Heads and tokens", "Stickle µs", "ORT µs", "Speed", "Cache GB/s"], list(cases))
    with tempfile.TemporaryDirectory() as folder:
        for title, case in cases.items():
            table.add(title, *measure(*case, Path(folder), arguments.threads, arguments.seconds))


if __name__ == "__main__":
    main()
