"""Pretrained models on real text, and a large one."""

import platform
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import relative_error, run_onnxruntime
from whole_models.test_models import ZOO, zoo  # noqa: F401

from .models import error_under

pytestmark = pytest.mark.slow

TEXTS = [
    "The card was used twice within a minute, in two different countries.",
    "Please transfer the balance of my savings account before the end of the month, and send "
    "me a statement that lists each payment.",
]


def tokenize(name, inputs, texts=TEXTS):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    return [{key: tokenizer(text, return_tensors="np")[key] for key in inputs} for text in texts]


def export_pretrained(name, kind, sample):
    """Once, into the zoo."""
    folder = ZOO.resolve() / "pretrained" / Path(name).name
    if not (folder / "inputs.npz").exists():
        import torch
        import transformers

        from export import by_keyword

        network = getattr(transformers, kind).from_pretrained(name, attn_implementation="eager")
        network.config.use_cache = False
        inputs = {key: torch.from_numpy(value) for key, value in sample.items()}
        folder.mkdir(parents=True, exist_ok=True)
        by_keyword(network, {1: "sequence"}, **inputs).export(folder, dynamo=True)
    return folder / "model.onnx"


def check_and_repair(path, samples, limit=1e-2, **options):
    """ONNX Runtime confirms the error that is reported, and the repair."""
    options = {"nnpa": "z16", "placement": "all"} | options
    report = stickle.check(
        path, samples, max_relative_error=limit, save_placement="fixed.json", **options
    )

    def worst_error(placement):
        return max(error_under(placement, inputs, path, options["nnpa"]) for inputs in samples)

    if report["outputs"]:
        error = worst_error(options["placement"])
        assert report["outputs"][0]["relative_error"] == pytest.approx(error, rel=1e-2)
        assert report.passed == (error <= limit)
    if not report.passed:
        # The search stops just inside the limit, from a CPU build that is not quite ONNX Runtime.
        assert worst_error("fixed.json") <= limit + 1e-5
    return report


def test_minilm():
    from huggingface_hub import hf_hub_download

    name = "Xenova/all-MiniLM-L6-v2"
    samples = tokenize(name, ["input_ids", "attention_mask", "token_type_ids"])
    report = check_and_repair(hf_hub_download(name, "onnx/model.onnx"), samples, min_offload=0.95)
    assert report.passed


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 gains from 16-bit products")
def test_minilm_is_repaired_to_a_tolerance_in_16_bits():
    from huggingface_hub import hf_hub_download

    name, limit = "Xenova/all-MiniLM-L6-v2", 3e-4
    path = hf_hub_download(name, "onnx/model.onnx")
    samples = tokenize(name, ["input_ids", "attention_mask", "token_type_ids"])
    options = {"precision": "16bit", "max_relative_error": limit, "save_placement": "mix.json"}
    report = stickle.check(path, samples, **options)
    assert not report.passed and report["repair"]["sixteen_bit"] > 0.2
    mix = stickle.compile(path, precision="16bit", placement="mix.json")
    for inputs in samples:
        assert relative_error(mix.run(inputs)[0], run_onnxruntime(path, inputs)[0]) < limit + 1e-6


def test_no_node_of_quantized_minilm_is_blamed():
    from huggingface_hub import hf_hub_download

    name = "Xenova/all-MiniLM-L6-v2"
    path = hf_hub_download(name, "onnx/model_quantized.onnx")
    for inputs in tokenize(name, ["input_ids", "attention_mask", "token_type_ids"]):
        # `auto` keeps on the CPU each product whose result is rounded.
        report = stickle.check(path, inputs, nnpa="z16", placement="all")
        assert report["fault"] is None and report["noise"]["explains_failures"]


def test_distilgpt2():
    name = "distilbert/distilgpt2"
    samples = tokenize(name, ["input_ids"])
    report = check_and_repair(export_pretrained(name, "GPT2LMHeadModel", samples[0]), samples)
    assert report.passed and report["outputs"][0]["top1_agreement"] > 0.8


@pytest.mark.parametrize("level", ["z16", "z17"])
def test_t5_encoder(level):
    """Its position buckets take the logarithm of 0, and change at distances of up to 128."""
    name = "google-t5/t5-small"
    samples = tokenize(name, ["input_ids", "attention_mask"], [*TEXTS, " ".join(TEXTS * 4)])
    path = export_pretrained(name, "T5EncoderModel", samples[0])
    report = check_and_repair(path, samples, nnpa=level, min_offload=0.95)
    assert report.passed and report["outputs"][0]["decisions"] == 0


def test_bert_base_is_repaired_to_a_tighter_limit(zoo):  # noqa: F811
    inputs = dict(np.load(zoo / "bert_base/inputs.npz"))
    report = check_and_repair(zoo / "bert_base/model.onnx", [inputs], limit=2e-3)
    assert report["fault"]["cause"] == "drift"
    assert report["repair"]["offloaded"] > 0.5
