"""Exports two language models with onnxruntime-genai's builder, each in int4, f16 and f32.

One is the pretrained SmolLM2-135M-Instruct, which is downloaded. The other has the same design and
415 million seeded random weights.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers as hf

from samples import select_models

PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRECISIONS = {"int4": "int4", "f16": "fp16", "f32": "fp32"}


def save_pretrained(folder: Path) -> None:
    hf.AutoModelForCausalLM.from_pretrained(PRETRAINED).save_pretrained(folder)


def save_large(folder: Path) -> None:
    config = hf.LlamaConfig(
        vocab_size=49152,
        hidden_size=1024,
        intermediate_size=4096,
        num_hidden_layers=24,
        num_attention_heads=16,
        num_key_value_heads=4,
        max_position_embeddings=16384,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    hf.LlamaForCausalLM(config).save_pretrained(folder)


SOURCES = {"smollm2": save_pretrained, "llama415m": save_large}
NAMES = [f"{source}_{precision}" for source in SOURCES for precision in PRECISIONS]


def export(names: list[str], folder: Path) -> None:
    """Skips the models that are there. The builder writes its configuration after the model."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            if (folder / name / "genai_config.json").exists():
                continue
            source, precision = name.split("_")
            checkpoint = Path(scratch) / source
            if not checkpoint.exists():
                SOURCES[source](checkpoint)
                hf.AutoTokenizer.from_pretrained(PRETRAINED).save_pretrained(checkpoint)
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
            paths = ["-i", checkpoint, "-o", folder / name, "-c", Path(scratch) / "cache"]
            options = ["-p", PRECISIONS[precision], "--extra_options", "hf_token=false"]
            subprocess.run([*builder, *paths, *options], check=True, stdout=subprocess.DEVNULL)
            print("wrote", folder / name, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/decoders")
    parser.add_argument("--models", nargs="+", default=["*"], metavar="NAME")
    arguments = parser.parse_args()
    export(select_models(arguments.models, NAMES), arguments.folder)
