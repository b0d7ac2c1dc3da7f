"""onnx-mlir's C ABI, Python interface and command line, as their existing clients use them."""

import ctypes
import errno
import json
import os
import re
import shutil
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_emulated
from oracle import assert_matches, parse
from PyRuntime import OMExecutionSession

from .commands import EXECUTABLE, REPOSITORY, execute, fail, succeed

TYPE_CODES = {np.dtype(np.float32): 1, np.dtype(np.int64): 7}
INPUT_SIGNATURE = [
    {"type": "f32", "dims": [-1, 3], "name": "amounts"},
    {"type": "i64", "dims": [-1], "name": "ids"},
]

# The 14 functions that IBM's Triton backend resolves, with the types that it declares.
TRITON_FUNCTIONS = {
    "run_main_graph": (c_void_p, c_void_p),
    "omQueryEntryPoints": (POINTER(c_char_p), POINTER(c_int64)),
    "omInputSignature": (c_char_p, c_char_p),
    "omOutputSignature": (c_char_p, c_char_p),
    "omTensorCreate": (c_void_p, c_void_p, POINTER(c_int64), c_int64, c_int),
    "omTensorDestroy": (None, c_void_p),
    "omTensorGetDataPtr": (c_void_p, c_void_p),
    "omTensorGetDataType": (c_int, c_void_p),
    "omTensorGetRank": (c_int64, c_void_p),
    "omTensorGetShape": (POINTER(c_int64), c_void_p),
    "omTensorListCreate": (c_void_p, POINTER(c_void_p), c_int64),
    "omTensorListDestroy": (None, c_void_p),
    "omTensorListGetOmtByIndex": (c_void_p, c_void_p, c_int64),
    "omTensorListGetSize": (c_int64, c_void_p),
}


def open_library(path, mode=os.RTLD_LAZY):
    library = ctypes.CDLL(os.path.abspath(path), mode, use_errno=True)
    for name, (result, *arguments) in TRITON_FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def to_array(data, code, shape):
    dtype = next(dtype for dtype, known in TYPE_CODES.items() if known == code)
    size = dtype.itemsize * int(np.prod(shape))
    return np.frombuffer(ctypes.string_at(data, size), dtype).reshape(shape)


def run_like_triton(library, arrays):
    arrays = [array.copy() for array in arrays]
    tensors = [
        library.omTensorCreate(x.ctypes.data, x.ctypes.shape, x.ndim, TYPE_CODES[x.dtype])
        for x in arrays
    ]
    # The backend passes the count as an int, so the register's upper half may hold anything.
    inputs = library.omTensorListCreate((c_void_p * len(tensors))(*tensors), len(tensors) | 5 << 32)
    results = library.run_main_graph(inputs)
    library.omTensorListDestroy(inputs)
    for array in arrays:
        array.fill(99)

    outputs = []
    for index in range(library.omTensorListGetSize(results)):
        tensor = library.omTensorListGetOmtByIndex(results, index)
        shape = library.omTensorGetShape(tensor)[: library.omTensorGetRank(tensor)]
        data, code = library.omTensorGetDataPtr(tensor), library.omTensorGetDataType(tensor)
        outputs.append(to_array(data, code, shape))
    library.omTensorListDestroy(results)
    return outputs


def test_the_triton_backends_call_sequence(scorer, capfd):
    library, count = open_library(scorer.library), c_int64()
    names = library.omQueryEntryPoints(count)[: count.value + 1]
    assert names == [b"run_main_graph", b"run_main_graph_scorer", None]
    assert library.omInputSignature(names[0]).startswith(
        b'[    { "type" : "f32" , "dims" : [-1 , 3] , "name" : "amounts" }\n'
    )
    assert json.loads(library.omInputSignature(names[1])) == INPUT_SIGNATURE
    assert json.loads(library.omOutputSignature(names[0]))[0]["dims"] == [-1, 4]
    assert library.omInputSignature(b"other") is None

    inputs = scorer.inputs()
    assert_matches(run_like_triton(library, inputs.values()), scorer.expected(inputs))
    assert run_like_triton(library, [inputs["amounts"].T, inputs["ids"]]) == []
    assert ctypes.get_errno() == errno.EINVAL
    assert "input 'amounts' has shape [3, 5]" in capfd.readouterr().err


class Tensor(ctypes.Structure):
    _fields_ = (
        ("allocated", c_void_p),
        ("data", c_void_p),
        ("offset", c_int64),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("rank", c_int64),
        ("type", c_int),
        ("owning", c_int64),
    )


class TensorList(ctypes.Structure):
    _fields_ = (("tensors", POINTER(POINTER(Tensor))), ("size", c_int64), ("shallow", c_bool))


def run_like_onnx_mlirs_loader(library, tag, x):
    """That loader calls the tagged name, and reads and writes the structures itself."""
    strides = (c_int64 * x.ndim)(*(stride // x.itemsize for stride in x.strides))
    tensor = Tensor(x.ctypes.data, x.ctypes.data, 0, x.ctypes.shape, strides, x.ndim, 1, 0)
    run = library[f"run_main_graph_{tag}"]
    run.restype = POINTER(TensorList)
    results = run(ctypes.byref(TensorList(ctypes.pointer(ctypes.pointer(tensor)), 1, False)))
    if not results:
        return None
    y = results.contents.tensors[0].contents
    assert (y.owning, y.allocated, y.strides[: y.rank]) == (1, y.data, strides[:])
    return to_array(y.data, y.type, y.shape[: y.rank])


def test_two_models_in_one_process_by_their_tags():
    for name, op in (("First.v2", "Identity"), ("second", "Neg")):
        onnx.save(parse(f"(float[2,3] x) => (y) {{ y = {op}(x) }}"), f"{name}.onnx")
    succeed("onnx-mlir", "First.v2.onnx")
    succeed("onnx-mlir", "second.onnx", "--tag=other")
    first, second = (open_library(name, os.RTLD_GLOBAL) for name in ("First.v2.so", "second.so"))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_matches([run_like_onnx_mlirs_loader(first, "first.v2", x)], [x])
    assert_matches([run_like_onnx_mlirs_loader(second, "other", x)], [-x])
    assert_matches(run_like_triton(first, [x]) + run_like_triton(second, [x]), [x, -x])
    assert run_like_onnx_mlirs_loader(second, "other", np.asfortranarray(x)) is None
    for name in ("omQueryEntryPoints", "omInputSignature", "omOutputSignature"):
        assert second[f"{name}_other"]


@pytest.mark.parametrize(
    ("flags", "triple", "emulator"),
    [
        ([], None, []),
        (["-march=z15"], "s390x-linux-gnu", ["qemu-s390x", "-L", "/usr/s390x-linux-gnu"]),
    ],
)
def test_a_c_client_links_with_the_library(scorer, flags, triple, emulator):
    succeed("onnx-mlir", *flags, scorer.onnx, "-o", "model")
    source = Path(__file__).with_name("onnx_mlir_client.c")
    options = [f"--target={triple}"] if triple else []
    options += ["-fuse-ld=lld", "-Wall", "-Werror", f"-I{REPOSITORY}/runtime/include"]
    execute("clang", *options, source, "./model.so", "-o", "client")
    score, negated = execute(*emulator, "./client").stdout.splitlines()

    inputs = {"amounts": np.float32([[1, 2, 3], [-4, 5, 6]]), "ids": np.int64([7, 2**40])}
    assert score.startswith("2x4xf32: ")
    values = np.float32(score.removeprefix("2x4xf32: ").split(", ")).reshape(2, 4)
    assert_matches([values], scorer.expected(inputs)[:1])
    assert negated == f"2xi64: -7, {-(2**40)}"


def test_pyruntime(scorer):
    session = OMExecutionSession(str(scorer.library))
    inputs = scorer.inputs()
    assert json.loads(session.input_signature()) == INPUT_SIGNATURE
    assert session.entry_points() == ["run_main_graph", "run_main_graph_scorer"]
    assert_matches(session.run(list(inputs.values())), scorer.expected(inputs))
    with pytest.raises(RuntimeError, match="got 1 input"):
        session.run([inputs["ids"]])

    onnx.save(parse("(float[N,2] x) => (y) { y = Neg(x) }"), "negate.onnx")
    stickle.compile("negate.onnx", output="negate.so")
    x = np.float32([[1, 2]])
    for given in (x, x[np.newaxis]):
        assert_matches(OMExecutionSession(shared_lib_path="negate.so").run(given), [-x])


def describe_result(scorer, *flags):
    shutil.copy(scorer.onnx, "model.onnx")
    result = execute(EXECUTABLE, "onnx-mlir", *flags, "model.onnx")
    return json.loads(succeed("inspect", "model.so", "--json")), result


def test_shape_flags(scorer):
    model, result = describe_result(scorer, "--shapeInformation=0:8x3,1-1:8", "-dimParams", "0:0=a")
    assert [port["shape"] for port in model["inputs"]] == [[8, 3], [8]]
    assert result.stderr.startswith("warning: --dimParams has no effect")
    for shapes, message in [("0:8x-1", "the model fixes"), ("2:8", "2 inputs"), ("8", "the form")]:
        assert message in fail("onnx-mlir", "model.onnx", "--shapeInformation", shapes, status=2)


def test_every_flag_that_cannot_be_honoured_is_named():
    flags = ["--EmitObj", "--nnpa-disable-saturation", "--mtriple=s390x-ibm-zos", "--macel=NNPA"]
    flags += ["--nnpa-quant-dynamic=symActivation", "--nnpa-quant-op-types=Conv"]
    message = fail("onnx-mlir", "-O3", *flags, "model.onnx", status=2)
    assert [line.split(";")[0].strip() for line in message.splitlines()[1:]] == flags
    assert "did you mean '--maccel'?" in message
    assert "-march=z14" in fail("onnx-mlir", "--mcpu=z14", "model.onnx", status=2)
    assert "--shapeInformation" in succeed("onnx-mlir", "--help")


ZDLC_FLAGS = ["--EmitLib", "--O3", "-march=z17", "--mtriple=s390x-ibm-loz", "--maccel=NNPA"]


def devices(model):
    return [node["device"] for node in model["nodes"][:2]]


def test_zdlcs_command_line(scorer):
    reports = ["--opt-report=NNPAUnsupportedOps", "--onnx-op-stats", "TXT"]
    save = "--nnpa-save-device-placement-file=saved.json"
    model, result = describe_result(scorer, *ZDLC_FLAGS, *reports, save)
    assert (model["target"], model["nnpa"], devices(model)) == ("z17", "z17", ["nnpa", "nnpa"])
    assert "==NNPA-UNSUPPORTEDOPS-REPORT==, onnx.Neg, negate, " in result.stdout
    assert "zhigh.MatMul, 1\n" in result.stdout
    saved = json.loads(Path("saved.json").read_text())["device_placement"]
    assert saved[0] == {"device": "nnpa", "node_type": "onnx.MatMul", "onnx_node_name": "dense"}
    assert describe_result(scorer, "-march=arch14")[0]["nnpa"] == "off"


def test_both_placement_formats(scorer):
    rules = [
        {"device": "cpu", "node_type": "onnx.Mat.*", "onnx_node_name": "den.*"},
        {"device": "nnpa", "node_type": "onnx.(MatMul|Relu)", "onnx_node_name": ".*"},
        {"device": "cpu", "node_type": "onnx.Conv", "onnx_node_name": ".*"},
    ]
    Path("old.json").write_text(json.dumps({"device_placement": rules}))
    load = "--nnpa-load-device-placement-file=old.json"
    model, result = describe_result(scorer, *ZDLC_FLAGS, load)
    assert devices(model) == ["cpu", "nnpa"]
    assert "placement rule 3 decides no node" in result.stderr

    pattern = {"match": {"node_type": "onnx.Relu"}, "rewrite": {"device": "cpu"}}
    configuration = {"compile_options": ZDLC_FLAGS, "nnpa_ops_config": [{"pattern": pattern}]}
    Path("omconfig.json").write_text(json.dumps(configuration))
    assert devices(describe_result(scorer)[0]) == ["nnpa", "cpu"]


def test_a_saved_configuration_can_be_edited_and_loaded(scorer):
    Path("mine.json").write_text(json.dumps({"compile_options": ZDLC_FLAGS}))
    describe_result(scorer, "--config-file=mine.json", "--save-config-file=mine.json")
    saved = json.loads(Path("mine.json").read_text())
    assert saved["nnpa_ops_config"][1]["pattern"] == {
        "match": {"node_type": "onnx.Relu", "onnx_node_name": "clamp"},
        "rewrite": {"device": "nnpa"},
    }
    saved["nnpa_ops_config"][1]["pattern"]["rewrite"]["device"] = "cpu"
    Path("mine.json").write_text(json.dumps(saved), encoding="utf-8-sig", newline="\r\n")
    model, result = describe_result(scorer, "--config-file=mine.json")
    assert (devices(model), result.stderr) == (["nnpa", "cpu"], "")


def write_rule(match, rewrite):
    rule = {"_comment": "why", "pattern": {"match": match, "rewrite": rewrite}}
    Path("omconfig.json").write_text(json.dumps({"nnpa_ops_config": [rule]}))


def test_quantize_rules_must_agree_with_the_flag(scorer):
    products, quantizing = {"node_type": "onnx.MatMul"}, [*ZDLC_FLAGS, "--nnpa-quant-dynamic"]
    write_rule(products, {"quantize": True})
    describe_result(scorer, *quantizing)
    assert '"quantize" for the node "dense"' in fail("onnx-mlir", *ZDLC_FLAGS, "model.onnx")
    write_rule(products, {"quantize": False})
    assert '"quantize" for the node "dense"' in fail("onnx-mlir", *quantizing, "model.onnx")
    write_rule(products, {"quantize": False, "device": "cpu"})
    assert devices(describe_result(scorer, *quantizing)[0])[0] == "cpu"
    assert "has no effect" in describe_result(scorer, *quantizing, "-march=z16")[1].stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("{}".encode("utf-16"), "it is UTF-16 text"),
        pytest.param(
            json.dumps({"device_placement": [{"node_type": "x" * 200_000}]}),
            'a pattern for "node_type" is longer than 4096 bytes',
            id="long pattern",
        ),
        ('{"device_placement": [\n{},\n]}', "parse error at line 3"),
        ("[]", "expected an object"),
        ('{"device_placement": {"device": "cpu"}}', '"device_placement" must be a list'),
        ('{"device_placement": [{"device": "CPU"}]}', 'a rule has the device "CPU"'),
        ('{"device_placement": [{"node_type": "*"}]}', '"*" is no regular expression'),
        ('{"device_placement": [{"device": null}]}', '"device" must be text'),
        ('{"device_placement": [{"name": "x"}]}', 'Stickle cannot honour "name"'),
        ('{"nnpa_ops_config": [{"pattern": {"match": {}}}]}', "key 'rewrite' not found"),
    ],
)
def test_a_bad_configuration_is_explained(text, message):
    Path("omconfig.json").write_bytes(os.fsencode(text))
    assert fail("onnx-mlir", "m.onnx").startswith(f"cannot read 'omconfig.json': {message}")


def test_long_names_and_flags_are_matched():
    model = parse("(float[N,3] x) => (y) { y = Relu(x) }")
    model.graph.node[0].name = "n" * 100_000
    onnx.save(model, "long.onnx")
    write_rule({"onnx_node_name": "(n|m)*"}, {"device": "cpu"})
    shapes = "--shapeInformation=" + ",".join(["0:2x3"] * 8000)
    assert "0.0% of flops offloaded" in succeed("onnx-mlir", *ZDLC_FLAGS, shapes, "long.onnx")


def test_zhigh_text_is_written_beside_the_model(scorer):
    shutil.copy(scorer.onnx, "model.onnx")
    succeed("onnx-mlir", "--EmitZHighIR", *ZDLC_FLAGS[1:], "model.onnx")
    assert "zhigh.MatMul" in Path("model.onnx.mlir").read_text()
    assert not Path("model.so").exists()


def test_flags_that_equal_the_defaults_change_nothing(scorer):
    describe_result(scorer, *ZDLC_FLAGS, "--nnpa-quant-dynamic")
    plain = Path("model.so").read_bytes()
    defaults = """--nnpa-quant-dynamic=symWeight --nnpa-quant-op-types=MatMul --nnpa-epsilon=1e-5
        --nnpa-disable-saturation=false --parallel=false --profile-ir=None --opt-report=NoReport
        --disable-compiler-stick-unstick=0 --instrument-ops=NONE --EmitZNONE"""
    _, result = describe_result(scorer, *ZDLC_FLAGS, *defaults.split())
    assert (Path("model.so").read_bytes(), result.stderr) == (plain, "")
    assert "REPORT" not in result.stdout


def read_report(text):
    """The type and the names of each step, for each call."""
    line = r"==PERF-REPORT==, (\S+), (\S+), before, 0\.0{6}, \d+\.\d{6}\n"
    line += r"==PERF-REPORT==, \1, \2, after, \d+\.\d{6}, \d+\.\d{6}\n"
    before, *calls = text.split("==START-REPORT==\n")
    assert before + "".join(re.sub(line, "", call) for call in calls) == ""
    return [re.findall(line, call) for call in calls]


def test_a_profiled_library_prints_each_steps_time(scorer, capfd, monkeypatch):
    describe_result(scorer, "--profile-ir=Onnx")
    inputs = scorer.inputs()
    assert_matches(
        run_like_triton(open_library("model.so"), inputs.values()), scorer.expected(inputs)
    )
    session = OMExecutionSession("model.so")
    session.run(inputs.values())
    first, second = read_report(capfd.readouterr().out)
    names = {name for _, joined in first for name in joined.split("-")}
    assert (first, names) == (second, {"dense", "clamp", "negate"})
    assert ("onnx.Neg", "negate") in first

    monkeypatch.setenv("ONNX_MLIR_INSTRUMENT_FILE", "times.log")
    session.run(inputs.values())
    monkeypatch.setenv("ONNX_MLIR_NO_INSTRUMENT", "1")
    session.run(inputs.values())
    assert (read_report(Path("times.log").read_text()), capfd.readouterr().out) == ([first], "")


def test_a_profile_on_ibm_z(scorer, monkeypatch):
    succeed("onnx-mlir", "-march=z15", "--profile-ir=ZHigh", scorer.onnx, "-o", "model")
    monkeypatch.setenv("ONNX_MLIR_INSTRUMENT_FILE", "times.log")
    inputs = scorer.inputs()
    assert_matches(run_emulated("./model.so", "z15", inputs.values()), scorer.expected(inputs))
    [steps] = read_report(Path("times.log").read_text())
    assert ("onnx.Neg", "negate") in steps
    describe_result(scorer, *ZDLC_FLAGS, "--profile-ir=ZHigh")
    assert b"zhigh.MatMul, dense" in Path("model.so").read_bytes()
