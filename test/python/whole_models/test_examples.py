"""Each example prints what the library that trained its model would."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import load_onnxruntime, run_reference

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Runs a script as the command line would, and returns what it printed."""

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def read_ranking(text):
    rows = [line.split(maxsplit=1) for line in text.splitlines()]
    return [label for _, label in rows], [float(score) for score, _ in rows]


def test_digits_demo(run_example):
    pixels = dict(np.load(EXAMPLES / "digits/held_out.npz"))
    labels = np.loadtxt(EXAMPLES / "digits/held_out_labels.txt").ravel()
    predictions = run_reference(EXAMPLES / "digits/digits.onnx", pixels)[0].argmax(axis=1)
    expected = 100 * np.mean(predictions == labels)

    accuracy = dict(re.findall(r"^(\S.*?) +([\d.]+)%", run_example("digits/demo.py"), re.MULTILINE))
    assert expected > 95
    assert float(accuracy["CPU"]) == pytest.approx(expected, abs=0.05)
    assert float(accuracy["z16 simulator"]) == pytest.approx(expected, abs=0.5)


@pytest.mark.slow
def test_rank_sentences(run_example):
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = AutoTokenizer.from_pretrained(name)
    session = load_onnxruntime(hf_hub_download(name, "onnx/model.onnx"))

    def embed_alone(sentence):
        vector = session.run(None, dict(tokenizer(sentence, return_tensors="np")))[0][0].mean(0)
        return vector / np.linalg.norm(vector)

    query = "A man is playing a guitar."
    nearest_first = ["Someone strums a guitar on the stage.", "A woman plays piano.", "Tax law"]
    printed = run_example("rank_sentences.py", query, *reversed(nearest_first))
    sentences, similarities = read_ranking(printed)
    assert sentences == nearest_first
    expected = [embed_alone(query) @ embed_alone(sentence) for sentence in nearest_first]
    assert similarities == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_classify_image(run_example):
    import torch
    from sklearn.datasets import load_sample_images
    from transformers import ResNetForImageClassification

    photograph = load_sample_images().filenames[0]
    example = runpy.run_path(str(EXAMPLES / "classify_image.py"))
    network = ResNetForImageClassification.from_pretrained(example["MODEL"])
    logits = network(torch.from_numpy(example["read_pixels"](photograph))).logits
    top = logits[0].softmax(0).topk(5)

    classes, probabilities = read_ranking(run_example("classify_image.py", photograph))
    assert classes == [network.config.id2label[index] for index in top.indices.tolist()]
    assert probabilities == pytest.approx(top.values.tolist(), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])
def test_generate_text(name, run_example, tmp_path):
    """The greedy text is PyTorch's, in a session and with the cache carried by hand."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    question, count = "Explain what a compiler is.", 40
    tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    else:
        prompt = tokenizer.encode(question)
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    whole = network.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
    expected = whole[0, len(prompt) :].tolist()

    example = runpy.run_path(str(EXAMPLES / "generate_text.py"))
    source, library = tmp_path / "step.onnx", tmp_path / "step.so"
    example["export"](name, source)
    step = stickle.compile(source)
    cache = [np.zeros((*past.shape[:2], 0, past.shape[3]), np.float32) for past in step.inputs[1:]]
    for unseen, token in zip([prompt, *([token] for token in expected)], expected, strict=False):
        logits, *cache = step.run([[unseen], *cache])
        assert logits.argmax() == token

    states = stickle.compile(source, state=example["STATE"], output=library).inspect()["state"]
    assert [state["in_place"] for state in states] == [True] * len(cache)
    flags = ["--tokens", count, "--model", name, "--library", library]
    printed = run_example("generate_text.py", question, *flags)
    assert printed == tokenizer.decode(expected, skip_special_tokens=True) + "\n"
