"""Measures how far `--precision 16bit` moves pretrained models from f32, and their answers with it.

The models come from Hugging Face and are exported once. The text is sentences of Python's own
manual, and the images are random crops of the photographs in scikit-learn and scikit-image. The
exit status is 1 if the relative L2 error of all samples' outputs together is above the tolerance.
"""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import skimage.data
import torch
import transformers as hf
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import Tensor, nn

import stickle
from export import Case, by_keyword
from peers import Inputs
from table import Table

TOLERANCE = 1.5e-3
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
RESNET = "microsoft/resnet-50"
TOKEN_INPUTS = "input_ids", "attention_mask"
# The channel statistics of ImageNet, on which ResNet-50 was trained.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@dataclass
class Drift:
    """Each sample's output in both precisions, and for each kind of answer, how many changed."""

    wide: Sequence[np.ndarray]
    narrow: Sequence[np.ndarray]
    changes: dict[str, int]


class WordGuesser(nn.Module):
    """Gives BERT's last hidden states, and its scores for the word behind the mask."""

    def __init__(self, mask_token: int) -> None:
        super().__init__()
        self.network, self.mask_token = hf.BertForMaskedLM.from_pretrained(BERT), mask_token

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        states = self.network.bert(input_ids, attention_mask)[0]
        # Every word is scored, as BertForMaskedLM does.
        return states, self.network.cls(states)[input_ids == self.mask_token]


def read_sentences(count: int) -> list[str]:
    """Sentences of plain words, drawn from the manual's paragraphs."""
    text = " ".join(topics.values())
    pieces = re.split(r"(?<=\.) ", " ".join(text.split()))
    plain = sorted({piece for piece in pieces if re.fullmatch(r"[A-Z][\w ,;:'-]{40,}\.", piece)})
    return np.random.default_rng(0).permutation(plain)[:count].tolist()


def crop_photographs(count: int) -> list[np.ndarray]:
    """Squares of at least half a photograph's shorter side, as ResNet-50 takes them."""
    names = "chelsea", "coffee", "astronaut", "rocket"
    photographs = [getattr(skimage.data, name)() for name in names]
    photographs += [skimage.data.stereo_motorcycle()[0], *load_sample_images().images]
    generator, crops = np.random.default_rng(0), []
    for index in range(count):
        photograph = photographs[index % len(photographs)]
        side = int(min(photograph.shape[:2]) * generator.uniform(0.5, 1))
        top, left = (generator.integers(size - side + 1) for size in photograph.shape[:2])
        square = Image.fromarray(photograph[top : top + side, left : left + side])
        pixels = (np.asarray(square.resize((224, 224)), np.float32) / 255 - MEAN) / DEVIATION
        crops.append(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None]))
    return crops


def tokenize(tokenizer: hf.PreTrainedTokenizerBase, sentences: Sequence[str]) -> list[Inputs]:
    encodings = [tokenizer(sentence, return_tensors="np") for sentence in sentences]
    return [{name: encoding[name] for name in TOKEN_INPUTS} for encoding in encodings]


def run_both(
    folder: Path, build: Callable[..., Case], samples: list[Inputs]
) -> list[list[Sequence[np.ndarray]]]:
    """Each sample's outputs in f32, then in 16 bits. `build` exports from a sample, if need be."""
    if not (folder / "inputs.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        build(**{name: torch.from_numpy(x) for name, x in samples[0].items()}).export(folder)
    models = (stickle.compile(folder / "model.onnx", precision=p) for p in ("f32", "16bit"))
    return [[model.run(sample) for sample in samples] for model in models]


def measure_errors(drift: Drift) -> tuple[float, float, float]:
    """The relative L2 error of all samples together, of the median one and of the worst."""
    sizes = np.array([np.linalg.norm(output) for output in drift.wide])
    gaps = np.array([np.linalg.norm(a - b) for a, b in zip(drift.wide, drift.narrow, strict=True)])
    return np.linalg.norm(gaps) / np.linalg.norm(sizes), np.median(gaps / sizes), max(gaps / sizes)


def count_changes(wide: np.ndarray, narrow: np.ndarray, places: int) -> int:
    """In how many rows of scores the highest few are not the same ones in the same order."""
    before, after = (np.argsort(-scores)[:, :places] for scores in (wide, narrow))
    return int((before != after).any(axis=1).sum())


def measure_minilm(folder: Path, sentences: Sequence[str]) -> Drift:
    """The error of the last hidden states. Each sentence ranks the others by similarity."""

    def build(**inputs: Tensor) -> Case:
        return by_keyword(hf.AutoModel.from_pretrained(MINILM), {1: "sequence"}, **inputs)

    def similarities(states: list[np.ndarray]) -> np.ndarray:
        vectors = np.array([words.mean(axis=0, dtype=float) for words in states])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        scores = vectors @ vectors.T
        np.fill_diagonal(scores, -np.inf)
        return scores

    samples = tokenize(hf.AutoTokenizer.from_pretrained(MINILM), sentences)
    runs = run_both(folder / Path(MINILM).name, build, samples)
    states = [[outputs[0][0] for outputs in run] for run in runs]
    scores = [similarities(run) for run in states]
    changes = {
        "nearest sentence": count_changes(*scores, 1),
        "nearest five, in order": count_changes(*scores, 5),
    }
    return Drift(*states, changes)


def measure_bert(folder: Path, sentences: Sequence[str]) -> Drift:
    """The error of the last hidden states, with one token of each sentence masked."""
    tokenizer, generator = hf.AutoTokenizer.from_pretrained(BERT), np.random.default_rng(0)

    def build(**inputs: Tensor) -> Case:
        return Case(WordGuesser(tokenizer.mask_token_id), inputs, {1: "sequence"})

    samples = tokenize(tokenizer, sentences)
    for tokens in (sample["input_ids"][0] for sample in samples):
        # Neither the marks at the two ends nor the full stop.
        tokens[generator.integers(1, len(tokens) - 2)] = tokenizer.mask_token_id
    runs = run_both(folder / Path(BERT).name, build, samples)
    states, scores = ([[outputs[i][0] for outputs in run] for run in runs] for i in (0, 1))
    return Drift(*states, {"masked word": count_changes(*np.array(scores), 1)})


def measure_resnet(folder: Path, crops: Sequence[np.ndarray]) -> Drift:
    """The error of the logits less their mean, which softmax ignores and would flatter it."""

    def build(**inputs: Tensor) -> Case:
        return by_keyword(hf.ResNetForImageClassification.from_pretrained(RESNET), **inputs)

    runs = run_both(folder / Path(RESNET).name, build, [{"pixel_values": x} for x in crops])
    logits = np.array([[outputs[0][0] for outputs in run] for run in runs])
    logits -= logits.mean(axis=-1, keepdims=True)
    return Drift(*logits, {"top class": count_changes(*logits, 1)})


MODELS = {
    "minilm": (measure_minilm, read_sentences),
    "bert": (measure_bert, read_sentences),
    "resnet50": (measure_resnet, crop_photographs),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/pretrained")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS, metavar="NAME")
    parser.add_argument("--samples", type=int, default=300, metavar="N", help="for each model")
    arguments = parser.parse_args()
    if arguments.samples < 1:
        parser.error("--samples must be at least 1")
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()

    headings = ["Model", "Samples", "Error", "Median sample", "Worst sample", "Answers that change"]
    table, status = Table(headings, list(MODELS)), 0
    for name in arguments.models:
        measure, draw = MODELS[name]
        drift = measure(arguments.folder, draw(arguments.samples))
        errors = measure_errors(drift)
        changes = "; ".join(f"{answer}: {count}" for answer, count in drift.changes.items())
        table.add(name, len(drift.wide), *(f"{error:.1e}" for error in errors), changes)
        status |= not errors[0] <= TOLERANCE
    if status:
        print(f"\nFAILED: an error is above {TOLERANCE:.1e}")
    return status


if __name__ == "__main__":
    sys.exit(main())
