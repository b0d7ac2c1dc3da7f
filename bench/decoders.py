"""Times language models under Stickle, ONNX Runtime (ORT) and onnxruntime-genai's own loop.

Each engine reads a prompt, which is *prefill*, and then takes one token at a time, which is
*decode*. Stickle keeps the cache in a session, ORT is handed its own outputs back, and genai shares
one buffer between past and present. The exit status is 1 if Stickle's logits are further from exact
ones than allowed.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxruntime_genai as genai

import stickle
from costs import MEGABYTE, measure_compile
from samples import select_models
from timing import FLOAT_TOLERANCE, PAUSE_SECONDS

# Appends tokens to a conversation, and gives the logits if the engine has them at hand.
Step = Callable[[np.ndarray], Any]
Engine = Callable[[], Step]

STATE = "past_key_values.*=present.*"
F16_TOLERANCE = 2e-2
CHECKED_TOKENS = 48


def feed(names: list[str], tokens: np.ndarray, seen: int) -> dict[str, np.ndarray]:
    inputs = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, seen + len(tokens)), np.int64),
        "position_ids": np.arange(seen, seen + len(tokens))[None],
    }
    return {name: value for name, value in inputs.items() if name in names}


def with_stickle(library: Path, threads: int) -> Engine:
    model = stickle.load(library, threads=threads)
    names = [port.name for port in model.inputs]

    def start() -> Step:
        session, seen = model.session(), 0

        def step(tokens: np.ndarray) -> np.ndarray:
            nonlocal seen
            seen += len(tokens)
            return session.run(feed(names, tokens, seen - len(tokens)))[0]

        return step

    return start


def with_onnxruntime(folder: Path, threads: int, model: Path | None = None) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # The f16 export gives two sizes one name, by which ORT would reuse a buffer that is too small.
    options.enable_mem_reuse = not folder.name.endswith("f16")
    session = onnxruntime.InferenceSession(model or folder / "model.onnx", options)
    names = [port.name for port in session.get_inputs()]
    pasts = [port.name.replace("present", "past_key_values") for port in session.get_outputs()[1:]]
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    dtype = np.float16 if "16" in session.get_outputs()[-1].type else np.float32
    empty = np.zeros((1, decoder["num_key_value_heads"], 0, decoder["head_size"]), dtype)

    def start() -> Step:
        cache = dict.fromkeys(pasts, empty)

        def step(tokens: np.ndarray) -> np.ndarray:
            inputs = feed(names, tokens, cache[pasts[0]].shape[2])
            logits, *presents = session.run(None, inputs | cache)
            cache.update(zip(pasts, presents, strict=True))
            return logits

        return step

    return start


def with_genai(folder: Path, threads: int, length: int) -> Engine:
    config = genai.Config(str(folder))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(do_sample=False, min_length=length, max_length=length)

    def start() -> Step:
        generator = genai.Generator(model, parameters)

        def step(tokens: np.ndarray) -> None:
            if len(tokens) > 1:
                generator.append_tokens(tokens.astype(np.int32))
            generator.generate_next_token()

        return step

    return start


def save_without_rounding(folder: Path) -> Path:
    """The same model, whose products take dequantized weights and exact data."""
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    onnx.save(model, folder / "exact.onnx")
    return folder / "exact.onnx"


def check_logits(folder: Path, library: Path, tokens: np.ndarray) -> tuple[str, bool]:
    """Compares a prompt's logits, and then those of single tokens."""

    def logits(engine: Engine) -> np.ndarray:
        step = engine()
        parts = np.split(tokens[:CHECKED_TOKENS], range(CHECKED_TOKENS - 4, CHECKED_TOKENS))
        return np.concatenate([step(part) for part in parts], 1, dtype=np.float64)

    ours, theirs = logits(with_stickle(library, 1)), logits(with_onnxruntime(folder, 1))
    if not folder.name.endswith("int4"):
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        limit = F16_TOLERANCE if folder.name.endswith("f16") else FLOAT_TOLERANCE
        return f"{error:.1e} from ORT's", bool(error <= limit)
    exact = logits(with_onnxruntime(folder, 1, save_without_rounding(folder)))
    error, limit = (np.linalg.norm(each - exact) / np.linalg.norm(exact) for each in (ours, theirs))
    return f"{error:.1e} from the dequantized model's, and ORT's {limit:.1e}", bool(error <= limit)


def time_steps(engine: Engine, prompt: np.ndarray, tokens: np.ndarray) -> Iterator[float]:
    step = engine()
    for part in prompt, *tokens[:, None]:
        start = time.perf_counter()
        step(part)
        yield time.perf_counter() - start


def race(
    engines: dict[str, Engine], prompt: np.ndarray, tokens: np.ndarray, turns: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Each engine's tokens a second in its best prefill, and in its median step of decode."""
    prefills, steps = defaultdict(list), defaultdict(list)
    for _ in range(turns):
        for name, engine in engines.items():
            time.sleep(PAUSE_SECONDS)
            first, *rest = time_steps(engine, prompt, tokens)
            prefills[name].append(first)
            steps[name] += rest
    return (
        {name: len(prompt) / min(times) for name, times in prefills.items()},
        {name: 1 / statistics.median(times) for name, times in steps.items()},
    )


def measure_bandwidth(threads: int) -> float:
    """The bytes a second that NumPy's threads read from memory, as they look for a maximum."""
    parts = np.ones((threads, (1 << 27) // threads), np.int32)
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return parts.nbytes / min(times)


def format_speeds(speeds: dict[str, float]) -> str:
    ours = speeds["Stickle"]
    peers = [f"{ours / speeds[name]:.2f}" if name in speeds else "" for name in ("ORT", "genai")]
    return " | ".join([f"{ours:.1f}", *peers])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/decoders")
    parser.add_argument("--models", nargs="+", default=["*"], metavar="NAME")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--contexts", nargs="+", type=int, default=[128, 1024])
    parser.add_argument("--tokens", type=int, default=16, help="decoded after each prompt")
    parser.add_argument("--turns", type=int, default=2, help="prompts for each engine")
    arguments = parser.parse_args()
    names = sorted(path.parent.name for path in arguments.folder.glob("*/genai_config.json"))
    bandwidths = {count: measure_bandwidth(count) for count in arguments.threads}
    for count, bandwidth in bandwidths.items():
        print(f"Memory gives {bandwidth / 1e9:.1f} GB/s to {count} thread(s)")

    tokens = np.random.default_rng(0).integers(1000, 30_000, max(arguments.contexts) + 1000)
    rows, are_right = [], True
    for name in select_models(arguments.models, names):
        folder = arguments.folder / name
        with tempfile.TemporaryDirectory() as scratch:
            library = Path(scratch) / "model.so"
            seconds, peak = measure_compile(folder / "model.onnx", library, "--state", STATE)
            size = library.stat().st_size
            source = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
            verdict, is_right = check_logits(folder, library, tokens)
            are_right &= is_right
            print(
                f"{name}: {source / MEGABYTE:.0f} MB become {size / MEGABYTE:.0f} MB in "
                f"{seconds:.1f} s and {peak / MEGABYTE:.0f} MB; logits {verdict}",
                flush=True,
            )
            for count in arguments.threads:
                engines = {"Stickle": with_stickle(library, count)}
                if name.endswith("int4"):
                    length = max(arguments.contexts) + arguments.tokens + 2
                    engines["ORT"] = with_onnxruntime(folder, count)
                    engines["genai"] = with_genai(folder, count, length)
                for context in arguments.contexts:
                    prompt, rest = tokens[:context], tokens[context : context + arguments.tokens]
                    prefill, decode = race(engines, prompt, rest, arguments.turns)
                    share = size * decode["Stickle"] / bandwidths[count]
                    rows.append(
                        f"| {name} | {count} | {context} | {format_speeds(prefill)} | "
                        f"{format_speeds(decode)} | {share:.0%} |"
                    )
    print("\nTokens a second, and Stickle's speed over each peer's:\n")
    phases = "".join(f"{phase} | Over ORT | Over genai | " for phase in ("Prefill", "Decode"))
    print(f"| Model | Threads | Context | {phases}Weights over bandwidth |")
    print("|---|" + "--:|" * 9, *rows, sep="\n")
    sys.exit(not are_right)


if __name__ == "__main__":
    main()
