"""Answers a prompt with a pretrained language model, taking the likeliest token each time.

One library reads the prompt and then writes a token per call. A session keeps the key-value cache.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DynamicCache,
    PreTrainedModel,
    TextStreamer,
)

import stickle

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STATE = {"past.*": "present.*"}


class Step(torch.nn.Module):
    """Maps new tokens and the cache to the next token's logits and the longer cache.

    The cache is a list of tensors: each layer's keys, then its values.
    """

    def __init__(self, network: PreTrainedModel) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, past: list[Tensor]) -> list[Tensor]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.network(tokens, past_key_values=cache, logits_to_keep=1).logits
        return [logits, *list_tensors(cache)]


def list_tensors(cache: DynamicCache) -> list[Tensor]:
    return [half for layer in cache.layers for half in (layer.keys, layer.values)]


@torch.no_grad()
def export(name: str, path: Path) -> None:
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    cache = network(torch.zeros(1, 5, dtype=torch.int64)).past_key_values
    past = [half.contiguous() for half in list_tensors(cache)]
    torch.onnx.export(
        Step(network).eval(),
        (torch.zeros(1, 3, dtype=torch.int64), past),
        path,
        input_names=["tokens", *(f"past.{index}" for index in range(len(past)))],
        output_names=["logits", *(f"present.{index}" for index in range(len(past)))],
        dynamic_shapes=({1: "new"}, [{2: "past"} for _ in past]),
        verbose=False,
    )


def load_or_compile(name: str, library: Path | None) -> stickle.Model:
    if library and library.exists():
        return stickle.load(library)
    with tempfile.TemporaryDirectory() as folder:
        export(name, Path(folder, "step.onnx"))
        return stickle.compile(Path(folder, "step.onnx"), state=STATE, output=library)


def generate(session: stickle.Session, prompt: list[int], count: int, last: int) -> Iterator[int]:
    unseen = prompt
    for _ in range(count):
        token = int(session.run({"tokens": [unseen]})["logits"].argmax())
        if token == last:
            return
        yield token
        unseen = [token]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="What does a compiler do?")
    parser.add_argument("--tokens", type=int, default=100, help="the most to write")
    parser.add_argument("--model", default=MODEL, help="another decoder, such as distilgpt2")
    parser.add_argument("--library", type=Path, help="keeps the compiled model for the next run")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    text = arguments.prompt
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    session = load_or_compile(arguments.model, arguments.library).session()

    words = TextStreamer(tokenizer)
    for token in generate(
        session, tokenizer.encode(text), arguments.tokens, tokenizer.eos_token_id
    ):
        words.put(np.array([token]))
    words.end()


if __name__ == "__main__":
    main()
