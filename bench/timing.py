"""Checks the engines' outputs on one model, then times them side by side."""

import argparse
import math
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import stickle
from peers import PEERS, Engine, Inputs, openvino_as_it_comes
from samples import draw_inputs, dynamic_axes, read_inputs

BLOCKS = 5
# ONNX Runtime's workers spin for about 40 ms after a call, and would slow whatever ran next.
PAUSE_SECONDS = 0.2
FLOAT_TOLERANCE = 1e-4
# A last-bit difference before a quantizer becomes a whole step after it.
INT8_TOLERANCE = 2e-2
# The zoo's limits in 16 bits. Untrained CNNs amplify rounding far more than trained ones do.
SIXTEEN_BIT_TOLERANCES = {
    **dict.fromkeys(["fraud_mlp", "fraud_lstm", "fraud_gru"], 2e-3),
    **dict.fromkeys(["minilm", "bert_base", "vit_base", "distilgpt2"], 2e-3),
    **dict.fromkeys(["resnet50", "mobilenet_v2"], 2e-2),
}


@dataclass
class Result:
    """Stickle's engines are named by their precisions."""

    flops: int = 0
    compile_seconds: float = 0.0
    # For each thread count, each engine's seconds per call and its error against ONNX Runtime.
    seconds: dict[int, dict[str, float]] = field(default_factory=dict)
    errors: dict[int, dict[str, float]] = field(default_factory=dict)
    # Why an optional peer has no time.
    excuses: dict[str, str] = field(default_factory=dict)


def find_tolerance(model: str, precision: str) -> float:
    if model.endswith("int8"):
        return INT8_TOLERANCE
    return FLOAT_TOLERANCE if precision == "f32" else SIXTEEN_BIT_TOLERANCES.get(model, math.inf)


def compare(ours: Engine, theirs: Engine, tolerance: float = math.inf) -> float:
    """The largest relative L2 error of any output. Raises if it is not within the tolerance."""
    errors = []
    for actual, expected in zip(ours(), theirs(), strict=True):
        if actual.shape != expected.shape:
            raise ValueError(f"an output has shape {actual.shape}, not {expected.shape}")
        errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    error = float(np.max(errors))
    if not math.isfinite(error):
        raise ValueError(f"the outputs differ by {error}")
    if error > tolerance:
        raise ValueError(f"the outputs differ by {error:.1e}, more than {tolerance:.0e}")
    return error


def time_block(engine: Engine, seconds: float) -> list[float]:
    engine()  # Wakes the workers and refills the caches.
    calls: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not calls:
        engine()
        calls.append(time.perf_counter() - start)
    return calls


def race(
    engines: dict[str, Engine], seconds: float, pause: float = PAUSE_SECONDS
) -> dict[str, float]:
    """Alternates the engines, so that a change in the machine's load reaches them all."""
    calls = defaultdict(list)
    for _ in range(BLOCKS):
        for name, engine in engines.items():
            time.sleep(pause)
            calls[name] += time_block(engine, seconds / BLOCKS)
    return {name: float(np.percentile(times, 20)) for name, times in calls.items()}


def count_flops(folder: Path, inputs: Inputs) -> int:
    """The operations of the graph as written, at these inputs' sizes."""
    axes = dynamic_axes(folder)
    dims = {a: n for i in inputs for a, n in zip(axes[i], inputs[i].shape, strict=True) if a}
    nodes = stickle.compile(folder / "model.onnx", dims=dims).inspect()["nodes"]
    return sum(node["flops"] for node in nodes)


def measure(folder: Path, sizes: dict[str, int], arguments: argparse.Namespace) -> Result:
    path, result = folder / "model.onnx", Result()
    inputs = draw_inputs(folder, sizes) if sizes else read_inputs(folder)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for precision in arguments.precisions:
            start = time.perf_counter()
            stickle.compile(path, output=scratch / f"{precision}.so", precision=precision)
            result.compile_seconds = max(result.compile_seconds, time.perf_counter() - start)
        result.flops = count_flops(folder, inputs)
        peers = {
            peer: PEERS.get(peer, openvino_as_it_comes)(path, inputs, arguments.threads, scratch)
            for peer in ("ORT", *arguments.peers)
        }
        for count in arguments.threads:
            engines, errors = {"ORT": next(peers["ORT"])}, {}
            for precision in arguments.precisions:
                model = stickle.load(scratch / f"{precision}.so", threads=count)
                engines[precision] = partial(model.run, inputs)
                tolerance = find_tolerance(folder.name, precision)
                try:
                    errors[precision] = compare(engines[precision], engines["ORT"], tolerance)
                except ValueError as failure:
                    raise ValueError(f"in {precision}, {failure}") from None
            for peer in [peer for peer in arguments.peers if peer not in result.excuses]:
                try:
                    engine = next(peers[peer])
                    errors[peer] = compare(engine, engines["ORT"])
                    engines[peer] = engine
                except Exception as failure:
                    result.excuses[peer] = " ".join(str(failure).split())[:200]
            # One thread has no workers to wait for.
            pause = PAUSE_SECONDS if count > 1 else 0
            result.seconds[count] = race(engines, arguments.seconds, pause)
            result.errors[count] = errors
    return result
