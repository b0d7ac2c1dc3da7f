"""The attention that PyTorch's two exporters spell out becomes nn.attention, with PyTorch's
results, and neither its mask nor its repeated heads reach memory."""

import re
import subprocess

import numpy as np
import pytest

import stickle
from stages import STICKLE

pytestmark = pytest.mark.slow

HEADS, DEPTH = 4, 16
SIZES = {
    "vocab_size": 50,
    "hidden_size": HEADS * DEPTH,
    "num_attention_heads": HEADS,
    "num_hidden_layers": 2,
}
GROUPED = {"num_key_value_heads": 2, "intermediate_size": 32}
# Each family's own settings, and the heads of its cache.
FAMILIES = {
    "llama": (GROUPED, 2),
    "mistral": (GROUPED | {"sliding_window": 20}, 2),
    "gpt2": ({}, HEADS),
    "bert": ({"intermediate_size": 32}, 0),
}


def make_step(family, attention):
    import torch
    import transformers

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            config = transformers.AutoConfig.for_model(family, **SIZES, **FAMILIES[family][0])
            config.initializer_range = 0.2
            self.network = transformers.AutoModel.from_config(config, attn_implementation=attention)

        def forward(self, tokens, mask, past):
            cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
            cached = {"past_key_values": cache} if past else {}
            states = self.network(tokens, attention_mask=mask, **cached)[0]
            return states, *(half for layer in cache.layers for half in (layer.keys, layer.values))

    torch.manual_seed(0)
    return Step().eval()


def draw(family, batch, new, old):
    import torch

    heads = FAMILIES[family][1]
    past = [torch.randn(batch, heads, old, DEPTH) for _ in range(4 if heads else 0)]
    mask = torch.ones(batch, new + (old if past else 0), dtype=torch.int64)
    mask[-1, :2] = 0
    return torch.randint(0, 50, (batch, new)), mask, past


def export(step, family, dynamo, path):
    import torch

    tokens, mask, past = draw(family, 2, 5, 7)
    names = ["tokens", "mask", *(f"past{i}" for i in range(len(past)))]
    axes = [{0: "batch", 1: "new"}, {0: "batch", 1: "total" if past else "new"}]
    axes += [{0: "batch", 2: "old"} for _ in past]
    if dynamo:
        sizes = {"dynamic_shapes": (*axes[:2], axes[2:])}
    else:
        sizes = {"dynamic_axes": dict(zip(names, axes, strict=True)), "opset_version": 17}
    torch.onnx.export(
        step, (tokens, mask, past), path, input_names=names, dynamo=dynamo, verbose=False, **sizes
    )


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_export(family, attention, dynamo, tmp_path):
    step, path = make_step(family, attention), tmp_path / "model.onnx"
    export(step, family, dynamo, path)
    command = [STICKLE, "compile", path, "--emit", "layout"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert len(re.findall(r"nn\.attention .* limits ", text)) == 2
    shared = FAMILIES[family][1] or HEADS
    assert text.count(f"tensor<?x{HEADS}x?x16xf32>, tensor<?x{shared}x?x16xf32>") >= 2

    model = stickle.compile(path)
    for sizes in [(2, 70, 0), (1, 1, 150), (3, 9, 40)]:
        tokens, mask, past = draw(family, *sizes)
        ours = model.run([x.numpy() for x in (tokens, mask, *past)])[0]
        theirs = step(tokens, mask, past)[0].detach().numpy()
        real = mask[:, -sizes[1] :].numpy() == 1
        np.testing.assert_allclose(ours[real], theirs[real], atol=1e-4)
