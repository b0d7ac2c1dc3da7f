"""A library keeps what its ONNX file said about the model."""

from pathlib import Path

import onnx
import pytest

import stickle
from oracle import load_onnxruntime, parse

from .commands import succeed

PROPERTIES = {"owner": "équipe 东", "": "", "a\nb": '\x1b[2J"\\\0{0}', "long": "é" * 5000}


def make_model():
    return parse("(float[2] x) => (float[2] y) { y = Relu(x) }")


@pytest.mark.parametrize("version", [None, 0, -1, 2**53 + 1])
def test_a_session_on_a_library_agrees_with_onnxruntime(version):
    model = make_model()
    if version is not None:
        model.model_version, model.producer_name, model.domain = version, "maker", "org.example"
        model.doc_string, model.graph.doc_string = "the model", "its graph"
        onnx.helper.set_model_props(model, PROPERTIES)
    onnx.save(model, "model.onnx")
    stickle.compile("model.onnx", output="model.so")
    ours = vars(stickle.InferenceSession("model.so").get_modelmeta())
    theirs = load_onnxruntime(model).get_modelmeta()
    assert ours == {name: getattr(theirs, name) for name in ours}


def test_inspect_shows_it_as_harmless_text():
    model = make_model()
    model.model_version = 12
    onnx.helper.set_model_props(model, PROPERTIES | {"bytes": "@@@"})
    Path("model.onnx").write_bytes(model.SerializeToString().replace(b"@@@", b"a\xffb"))
    lines = [" ".join(line.split()) for line in succeed("inspect", "model.onnx").splitlines()]
    shown = "version 12", "owner équipe 东", 'a?b ?[2J"\\?{0}', "bytes a\ufffdb"
    assert {*shown, f"long {'é' * 40}..."} <= set(lines)


def test_damaged_metadata_does_not_stop_a_model():
    # Field 14, metadata_props, as a number.
    Path("model.onnx").write_bytes(make_model().SerializeToString() + b"\x70\x01")
    assert "metadata" not in stickle.compile("model.onnx").inspect()
