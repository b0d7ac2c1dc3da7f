"""Names from a model stay text wherever they are written."""

import ctypes
import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

import stickle
from oracle import assert_matches, compile_model
from stickle._compiler import EXECUTABLE

NAMES = [
    '"; INCLUDE missing.ld /*',
    '\n.incbin "missing"\n',
    "../up/%n%s{}{0}\\",
    "\x1b[2J\x01llvm.trap",
    "stickleProgram",
    "é漢😀\u202e",
]


def naming(names):
    """Gathers from each input, which has its output, node and dimension named after it."""
    nodes = [helper.make_node("Gather", [n, "index"], [f"{n}!"], name=n) for n in names]
    inputs = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [n]) for n in names]
    inputs += [helper.make_tensor_value_info("index", onnx.TensorProto.INT64, [1])]
    outputs = [helper.make_empty_tensor_value_info(f"{n}!") for n in names]
    return helper.make_model(helper.make_graph(nodes, "names", inputs, outputs))


def command(*words, **options):
    return subprocess.run([EXECUTABLE, *words], capture_output=True, check=False, **options)


def test_in_libraries_messages_json_and_archives(tmp_path):
    library = tmp_path / '"; é %n\n{0}.so'
    model = compile_model(naming(NAMES), output=library)
    inputs = {name: np.float32([7, number]) for number, name in enumerate(NAMES)}
    expected = [array[1:] for array in inputs.values()]
    assert_matches(model.run(inputs | {"index": np.int64([1])}), expected)

    for name in NAMES:
        with pytest.raises(stickle.Error) as error:
            model.run(inputs | {name: np.float32([7]), "index": np.int64([1])})
        assert f"Gather '{name}'" in str(error.value)

    described = json.loads(command("inspect", library, "--json").stdout)
    assert [(port["name"], *port["shape"]) for port in described["inputs"][:-1]] == [
        (name, name) for name in NAMES
    ]
    assert [node["name"] for node in described["nodes"]] == NAMES
    assert b"\x1b" not in command("inspect", library).stdout

    signature = ctypes.CDLL(library).omOutputSignature
    signature.restype = ctypes.c_char_p
    outputs = [f"{name}!" for name in NAMES]
    assert [port["name"] for port in json.loads(signature(b"run_main_graph"))] == outputs

    work = tmp_path / "work"
    work.mkdir()
    np.savez(work / "in.npz", index=[1], **inputs)
    result = command("run", library, "--input", "in.npz", "-o", "out.npz", cwd=work)
    assert result.returncode == 0 and b"\x1b" not in result.stdout, result.stderr
    assert_matches([np.load(work / "out.npz")[name] for name in outputs], expected)
    assert {path.name for path in tmp_path.rglob("*")} == {
        library.name,
        "work",
        "in.npz",
        "out.npz",
    }


def test_bytes_that_are_no_text(tmp_path):
    contents = naming(["abcd"]).SerializeToString().replace(b"abcd", b"a\xff\xc3d")
    (tmp_path / "m.onnx").write_bytes(contents)
    described = json.loads(command("inspect", tmp_path / "m.onnx", "--json").stdout)
    assert described["nodes"][0]["name"] == "a\ufffd\ufffdd"
    model = stickle.compile(tmp_path / "m.onnx")
    assert_matches(model.run([np.float32([7, 8]), np.int64([1])]), [np.float32([8])])
    with pytest.raises(stickle.Error, match=r"Gather 'a.+d'"):
        model.run([np.float32([7, 8]), np.int64([2])])


def test_a_long_name_leaves_room_for_the_message():
    with pytest.raises(stickle.Error, match=r"Gather 'é+.*index"):
        compile_model(naming(["é" * 5000])).run([np.float32([7]), np.int64([2])])


def test_a_zero_byte_would_cut_a_ports_name_short():
    with pytest.raises(stickle.Error, match=r"an input has a zero byte in the name 'a\\0b'"):
        compile_model(naming(["a\0b"]))


def test_braces_in_an_assertion(tmp_path):
    (tmp_path / "m.mlir").write_text("""func.func @main(%x: tensor<i1>) -> tensor<i1> {
        %holds = tensor.extract %x[] : tensor<i1>
        cf.assert %holds, "neither {} nor {}"
        return %x : tensor<i1> }""")
    with pytest.raises(stickle.Error, match=r"neither \{} nor \{}"):
        stickle.compile(tmp_path / "m.mlir").run([np.array(False)])
