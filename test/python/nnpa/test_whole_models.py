"""Whole models on the simulator: how much is offloaded, and how far the results move."""

import numpy as np
import onnx
import pytest

import stickle
from oracle import relative_error, run_onnxruntime
from whole_models.test_models import zoo  # noqa: F401

from .offloading import count_conversions, emit_zhigh, offloaded_share, rounded

MODELS = ["fraud_mlp", "fraud_lstm", "fraud_gru", "resnet50", "mobilenet_v2"]
MODELS += ["minilm", "bert_base", "vit_base", "distilgpt2"]


@pytest.mark.slow
@pytest.mark.parametrize("level", ["z16", "z17"])
@pytest.mark.parametrize("name", MODELS)
def test_zoo(zoo, name, level):  # noqa: F811
    path, inputs = zoo / name / "model.onnx", dict(np.load(zoo / name / "inputs.npz"))
    compiled = stickle.compile(path, nnpa=level, placement="all")
    assert offloaded_share(compiled) >= 0.95
    # Rounding alone moves the untrained convolutional networks by some percent.
    is_convolutional = name in ("resnet50", "mobilenet_v2")
    tolerance = 1e-1 if is_convolutional else 1e-2
    assert relative_error(compiled.run(inputs)[0], run_onnxruntime(path, inputs)[0]) < tolerance
    if is_convolutional:
        text = emit_zhigh(path)
        assert count_conversions(text) <= 4
    if name == "mobilenet_v2":
        assert "zhigh.Relu" not in text and "zhigh.Min" not in text


@pytest.mark.parametrize("name", ["ibm_lstm_tf2onnx", "ibm_gru_keras2onnx"])
def test_trained_fraud_models_move_only_by_rounding(test_data, name):
    path = test_data / "models" / f"{name}.onnx"
    compiled = stickle.compile(path, nnpa="z16", placement="all")
    assert offloaded_share(compiled) >= 0.95
    # Their features are mostly one-hot.
    inputs = {compiled.inputs[0].name: (np.random.random((7, 16, 220)) < 0.05).astype(np.float32)}
    # These models are sensitive, so the yardstick is what rounding their weights alone does.
    coarse = onnx.load(path)
    for tensor in coarse.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            weights = rounded(onnx.numpy_helper.to_array(tensor))
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    expected = run_onnxruntime(path, inputs)[0]
    unavoidable = relative_error(run_onnxruntime(coarse, inputs)[0], expected)
    assert relative_error(compiled.run(inputs)[0], expected) < 4 * unavoidable


@pytest.mark.slow
@pytest.mark.parametrize("level", ["z16", "z17"])
def test_pretrained_embeddings_keep_their_direction(level):
    from huggingface_hub import hf_hub_download
    from transformers import AutoTokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    path = hf_hub_download(name, "onnx/model.onnx")
    sentences = ["Tax law", "The card was used twice within a minute, in two different countries."]
    inputs = dict(AutoTokenizer.from_pretrained(name)(sentences, padding=True, return_tensors="np"))
    compiled = stickle.compile(path, nnpa=level, placement="all")
    assert offloaded_share(compiled) >= 0.95

    def pool(states):
        vectors = (states * inputs["attention_mask"][..., None]).sum(1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    cosines = (pool(compiled.run(inputs)[0]) * pool(run_onnxruntime(path, inputs)[0])).sum(1)
    assert cosines.min() > 0.999
