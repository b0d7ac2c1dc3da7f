"""Files that users have stored keep working.

The files in released/ were made by the release in their name, and are never made again: a change
that breaks one breaks users' too. A new format version adds its own. Each library is `layer()`,
compiled for x86-64, alone or with `--nnpa z16 --placement all`, and stripped. The saved session is
named after its format's version, and is of `session.onnx` after the calls that its test describes.
`0.1.0.pickle` is a dict of objects, which that release's Python package made from `0.1.0.so`.
`0.2.0-session.pickle` is that saved session with its library.
"""

import json
import pickle
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import assert_matches, compile_model, parse, random
from stickle._compiler import EXECUTABLE

RELEASED = Path(__file__).parents[1] / "released"
WEIGHTS = np.arange(-60, 60, dtype=np.float32).reshape(4, 30) % 7 - 3

on_x86_64 = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the stored libraries are for x86-64"
)


def layer():
    nodes = "[product] p = MatMul(x, w)  [rectify] r = Relu(p)  [double] y = Add(r, r)"
    return parse(f"(float[rows,4] x) => (y) {{ {nodes} }}", w=WEIGHTS)


@on_x86_64
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(("ending", "device"), [(".so", "cpu"), ("-z16.so", "nnpa")])
def test_libraries(release, ending, device):
    name = release + ending
    model = stickle.load(RELEASED / name)
    x = np.float32([[1, 2, 3, 4], [0, -1, 5, 2]])
    assert_matches([model.run({"x": x})["y"]], [2 * np.maximum(x @ WEIGHTS, 0)], 0)
    with pytest.raises(stickle.Error, match=r"input 'x' has shape \[4, 2\]"):
        model.run([x.T])

    described = json.loads(
        subprocess.check_output([EXECUTABLE, "inspect", RELEASED / name, "--json"])
    )
    assert described["inputs"] == [{"name": "x", "type": "float32", "shape": ["rows", 4]}]
    assert {node["device"] for node in described["nodes"]} == {device}
    assert b"rectify" in subprocess.check_output([EXECUTABLE, "inspect", RELEASED / name])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_placement_files(encoding, tmp_path):
    path = tmp_path / "placement.json"
    path.write_text((RELEASED / "0.1.0.json").read_text(), encoding)
    nodes = compile_model(layer(), nnpa="z16", placement=path).inspect()["nodes"]
    assert [node["device"] for node in nodes] == ["nnpa", "cpu", "nnpa"]


@on_x86_64
def test_placement_files_with_precisions():
    graph = """(float[64,256] x) => (y) {
        [first] h = MatMul(x, a)  r = Relu(h)  [second] y = MatMul(r, b) }"""
    model = parse(graph, a=random(256, 256), b=random(256, 256))
    options = {"target": "x86-64-v3", "precision": "16bit", "placement": RELEASED / "0.2.0.json"}
    nodes = compile_model(model, **options).inspect()["nodes"]
    assert [node["precision"] for node in nodes if node["op"] == "MatMul"] == ["f32", "16bit"]


@on_x86_64
def test_pickles(tmp_path, monkeypatch):
    monkeypatch.setenv("STICKLE_CACHE_DIR", str(tmp_path))
    stored = pickle.loads((RELEASED / "0.1.0.pickle").read_bytes())
    x = np.float32([[1, 2, 3, 4], [0, -1, 5, 2]])
    expected = [2 * np.maximum(x @ WEIGHTS, 0)]
    assert_matches([stored["outputs"]["y"]], expected, 0)
    assert_matches(stored["model"].run([x]), expected, 0)
    assert stored["model"].inputs == stored["inputs"]

    fresh = stickle.InferenceSession(layer().SerializeToString(), stored["options"])
    assert fresh.get_inputs()[0].shape == [2, 4]
    session = stored["session"]
    for each in fresh, session:
        assert_matches(each.run(["y"], {"x": x}, stored["run_options"]), expected, 0)
    assert session.get_inputs() == stored["node_args"]
    assert session.get_modelmeta() == stored["metadata"]


def check_next_call(session):
    """The model appends `x` to a history, and counts its calls. Each row got [1, 2], then [-3]."""
    outputs = session.run({"x": [[0.5], [4]]})
    assert outputs["history"].tolist() == [[1, 2, -3, 0.5], [1, 2, -3, 4]]
    assert outputs["calls"] == 3


def test_saved_sessions():
    session = stickle.compile(RELEASED / "session.onnx", state={"past_*": "present_*"}).session()
    session.restore((RELEASED / "session-1.bin").read_bytes())
    check_next_call(session)


@on_x86_64
def test_pickled_sessions():
    session = pickle.loads((RELEASED / "0.2.0-session.pickle").read_bytes())
    check_next_call(session)
    session.restore((RELEASED / "session-1.bin").read_bytes())
    check_next_call(session)
