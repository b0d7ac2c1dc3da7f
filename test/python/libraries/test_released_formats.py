"""Files that users have stored keep working.

The files in released/ were made by the release in their name, and are never made again: a change
that breaks one breaks users' too. A new format version adds its own. Each library is `layer()`,
compiled for x86-64, alone or with `--nnpa z16 --placement all`, and stripped. The saved session is
named after its format's version, and is of `session.onnx` after the calls that its test describes.
"""

import json
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import assert_matches, compile_model, parse
from stickle._compiler import EXECUTABLE

RELEASED = Path(__file__).parents[1] / "released"
WEIGHTS = np.arange(-60, 60, dtype=np.float32).reshape(4, 30) % 7 - 3


def layer():
    nodes = "[product] p = MatMul(x, w)  [rectify] r = Relu(p)  [double] y = Add(r, r)"
    return parse(f"(float[rows,4] x) => (y) {{ {nodes} }}", w=WEIGHTS)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored libraries are for x86-64")
@pytest.mark.parametrize(("name", "device"), [("0.1.0.so", "cpu"), ("0.1.0-z16.so", "nnpa")])
def test_libraries(name, device):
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


def test_saved_sessions():
    """The model appends `x` to a history, and counts its calls. Each row got [1, 2], then [-3]."""
    session = stickle.compile(RELEASED / "session.onnx", state={"past_*": "present_*"}).session()
    session.restore((RELEASED / "session-1.bin").read_bytes())
    outputs = session.run({"x": [[0.5], [4]]})
    assert outputs["history"].tolist() == [[1, 2, -3, 0.5], [1, 2, -3, 4]]
    assert outputs["calls"] == 3
