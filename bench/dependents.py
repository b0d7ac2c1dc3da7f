"""Runs libraries that are built on ONNX Runtime (ORT), unchanged, on it and then on Stickle.

It needs the environment that `make build/dependents/installed` makes, and downloads pretrained
models. The exit status is 1 if a library's results differ between the engines.
"""

import argparse
import gc
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import stickle
from samples import select_models
from timing import FLOAT_TOLERANCE, race

# Each of the functions below loads a library's model, and gives a task for it.
Task = Callable[[], list[Any]]

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The card was used in two countries within one hour.",
    "Please send me last month's statement.",
    "A refund of forty euros reached the account on Tuesday, three days after the shop sent it.",
    "Thank you.",
]


def export(model: str, task: str, folder: Path) -> Path:
    """With optimum's exporter, which merges a decoder's first step and its later ones."""
    from optimum.exporters.onnx import main_export

    target = folder / model.partition("/")[2]
    if not (target / "complete").exists():
        main_export(model, target, task=task, do_validation=False)
        (target / "complete").touch()
    return target


def optimum_features(folder: Path, binds: bool = False) -> Task:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(
        MINILM, subfolder="onnx", file_name="model.onnx", use_io_binding=binds
    )
    tokens = AutoTokenizer.from_pretrained(MINILM)(SENTENCES, padding=True, return_tensors="pt")
    return lambda: [model(**tokens).last_hidden_state.numpy()]


def generate(model: Any, **inputs: Any) -> list[Any]:
    result = model.generate(
        **inputs, max_new_tokens=16, return_dict_in_generate=True, output_logits=True
    )
    return [result.sequences.numpy(), np.stack(result.logits)]


def optimum_causal(folder: Path, binds: bool = False) -> Task:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    path = export("distilbert/distilgpt2", "text-generation-with-past", folder)
    model = ORTModelForCausalLM.from_pretrained(path, use_io_binding=binds)
    tokens = AutoTokenizer.from_pretrained(path)(SENTENCES[0], return_tensors="pt")
    return partial(generate, model, **tokens, pad_token_id=model.config.eos_token_id)


def optimum_t5(folder: Path) -> Task:
    from optimum.onnxruntime import ORTModelForSeq2SeqLM
    from transformers import AutoTokenizer

    path = export("google-t5/t5-small", "text2text-generation-with-past", folder)
    model = ORTModelForSeq2SeqLM.from_pretrained(path, use_merged=True)
    prompt = f"translate English to German: {SENTENCES[0]}"
    return partial(
        generate, model, **AutoTokenizer.from_pretrained(path)(prompt, return_tensors="pt")
    )


def draw_voice(seconds: int) -> np.ndarray:
    """The harmonics of a wavering pitch at 16 kHz, in bursts."""
    times = np.arange(seconds * 16_000) / 16_000
    phase = 2 * np.pi * (130 * times + 2 * np.sin(2 * np.pi * 3 * times))
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))
    return np.float32(0.2 * tone * np.maximum(np.sin(2 * np.pi * 1.5 * times), 0))


def optimum_whisper(folder: Path) -> Task:
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoFeatureExtractor

    path = export("openai/whisper-tiny", "automatic-speech-recognition-with-past", folder)
    model = ORTModelForSpeechSeq2Seq.from_pretrained(path, use_merged=True)
    extract = AutoFeatureExtractor.from_pretrained(path)
    features = extract(draw_voice(3), sampling_rate=16_000, return_tensors="pt")
    return partial(generate, model, **features, language="en")


def sentence_transformers(folder: Path) -> Task:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM, backend="onnx", model_kwargs={"file_name": "model.onnx"})
    return lambda: [model.encode(SENTENCES)]


def fastembed(folder: Path) -> Task:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(each["model"] != MINILM for each in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, ModelSource(hf=MINILM), 384)
    model = TextEmbedding(MINILM, cache_dir=str(folder / "fastembed"))
    return lambda: list(model.embed(SENTENCES))


def magika(folder: Path) -> Task:
    from magika import Magika

    model, files = Magika(), sorted(Path(__file__).parent.glob("*.*"))[:8]

    def identify() -> list[Any]:
        results = model.identify_paths(files)
        return [[str(each.output.label) for each in results], [each.score for each in results]]

    return identify


def rapidocr(folder: Path) -> Task:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (1200, 320), "white")
    ImageDraw.Draw(page).text(
        (20, 20), "\n".join(SENTENCES), "black", ImageFont.load_default(24), spacing=40
    )
    model = RapidOCR()

    def read() -> list[Any]:
        result = model(page)
        return [result.txts, result.boxes, result.scores]

    return read


def silero_vad(folder: Path) -> Task:
    import torch
    from silero_vad import load_silero_vad

    model, voice = load_silero_vad(onnx=True), torch.from_numpy(draw_voice(3))
    return lambda: [model.audio_forward(voice, 16_000).numpy()]


LIBRARIES: dict[str, Callable[[Path], Task]] = {
    "optimum_features": optimum_features,
    "optimum_features_bound": partial(optimum_features, binds=True),
    "optimum_causal": optimum_causal,
    "optimum_causal_bound": partial(optimum_causal, binds=True),
    "optimum_t5": optimum_t5,
    "optimum_whisper": optimum_whisper,
    "sentence_transformers": sentence_transformers,
    "fastembed": fastembed,
    "magika": magika,
    "rapidocr": rapidocr,
    "silero_vad": silero_vad,
}


def measure_error(ours: list[Any], theirs: list[Any]) -> float:
    """The largest relative L2 error of any floats. Tokens and text must be the same."""
    errors = [0.0]
    for actual, expected in zip(map(np.asarray, ours), map(np.asarray, theirs), strict=True):
        if actual.shape != expected.shape or expected.size == 0:
            return np.inf
        if expected.dtype.kind == "f":
            errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        elif (actual != expected).any():
            return np.inf
    return float(np.max(errors))


def count_sessions() -> np.ndarray:
    """Stickle's, and then ORT's."""
    gc.collect()
    kinds = [type(each) for each in gc.get_objects()]
    engines = stickle.InferenceSession, onnxruntime.InferenceSession
    return np.array([sum(issubclass(kind, engine) for kind in kinds) for engine in engines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/dependents")
    parser.add_argument("--libraries", nargs="+", default=["*"], metavar="NAME")
    parser.add_argument("--seconds", type=float, default=1, help="for each engine; 0 only checks")
    arguments = parser.parse_args()
    rows, are_right = [], True
    for name in select_models(arguments.libraries, list(LIBRARIES)):
        theirs = LIBRARIES[name](arguments.folder)
        expected, sessions = theirs(), count_sessions()
        start = time.perf_counter()
        with stickle.replace_onnxruntime():
            ours = LIBRARIES[name](arguments.folder)
            error = measure_error(ours(), expected)
        row = f"| {name} | {error:.0e} | {time.perf_counter() - start:.1f} |"
        new_ours, new_theirs = count_sessions() - sessions
        if new_ours <= 0 or new_theirs > 0:
            sys.exit(f"{name} did not run on Stickle alone")
        are_right &= error <= FLOAT_TOLERANCE
        if arguments.seconds:
            times = race({"Stickle": ours, "ORT": theirs}, arguments.seconds)
            row += f" {times['Stickle'] * 1e3:.1f} | {times['ORT'] / times['Stickle']:.2f} |"
        rows.append(row)
        del ours, theirs
    print(
        "| Library | Error | First result, s | Later ones, ms | Speed |",
        "|---|--:|--:|--:|--:|",
        *rows,
        sep="\n",
    )
    sys.exit(not are_right)


if __name__ == "__main__":
    main()
