"""Models as they are really saved, and the messages for those that cannot be compiled."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

import stickle
import stickle.backend
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


def adder(**initializers):
    return parse("(float[100] x) => (y) { y = Add(x, w) }", **initializers)


def assert_refused(model, message, **options):
    with pytest.raises(stickle.Error, match=message):
        compile_model(model, **options)


def test_an_untidy_graph():
    graph = "(float[?,2] x, float[2] w) => (z) { z = Mul(y, w)  y = Clip(x, , top) }"
    model = parse(graph, w=random(2), top=np.float32(0.5))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    odd = 'a "b"\n{}%s/é'
    model.graph.input[0].name = model.graph.node[1].input[0] = model.graph.node[1].name = odd
    check(model, {odd: random(3, 2)}, {odd: random(0, 2)}, oracle=run_onnxruntime)


def test_functions_nest_and_pass_attributes():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        main (float[N] x) => (float[N] a, float[N] b) {
            a = local.Twice<slope=0.5>(x)
            b = local.Twice(x)
        }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope: float = 0.25> (x) => (z) {
            y = local.Leak<rate: float = @slope>(x)
            z = local.Leak(y)
        }
        <domain: "local", opset_import: ["": 21]>
        Leak <rate> (x) => (y) { y = LeakyRelu<alpha: float = @rate>(x) }""")
    x = np.float32([-8, 3])
    expected = [np.float32([-8 * slope * 0.01, 3]) for slope in (0.5, 0.25)]
    assert_matches(compile_model(model).run([x]), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "int64", "uint32"])
def test_elements_in_typed_fields(dtype):
    w, x = random(100, dtype=dtype), random(100, dtype=dtype)
    model, code = adder(), helper.np_dtype_to_tensor_dtype(w.dtype)
    model.graph.input[0].type.tensor_type.elem_type = code
    model.graph.initializer.append(helper.make_tensor("w", code, [100], w, raw=False))
    assert_matches(compile_model(model).run([x]), [x + w])


def test_a_sparse_initializer():
    model, dense = adder(), np.zeros(100, np.float32)
    dense[[3, 98]] = [1.5, -2]
    parts = numpy_helper.from_array(dense[[3, 98]], "w"), numpy_helper.from_array(np.int64([3, 98]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [100]))
    x = random(100)
    assert_matches(compile_model(model).run([x]), [x + dense])


def save_external(folder, **entries):
    model = adder()
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[100])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_external_data_may_be_a_link(tmp_path):
    w, x = random(100), random(100)
    (tmp_path / "blob").write_bytes(b"odd" + w.tobytes())
    path = save_external(tmp_path / "snapshot", location="weights", offset=3)
    (tmp_path / "snapshot" / "weights").symlink_to(tmp_path / "blob")
    assert_matches(compile_model(path).run([x]), [x + w])


@pytest.mark.parametrize("location", ["data/w 1.bin", "./data/w 1.bin", "data\\w 1.bin"])
def test_external_data_in_a_subfolder(location, tmp_path):
    w, x = random(100), random(100)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w 1.bin").write_bytes(w.tobytes())
    assert_matches(compile_model(save_external(tmp_path, location=location)).run([x]), [x + w])


def test_bad_external_data(tmp_path):
    (tmp_path / "outside").write_bytes(bytes(400))
    folder = tmp_path / "model"
    for location in ("../outside", "..\\outside", tmp_path / "outside", "C:\\outside"):
        assert_refused(save_external(folder, location=location), "within the model's folder")
    assert_refused(save_external(folder, location="gone"), "'w'.*gone', but there is no such file")
    (folder / "short").write_bytes(bytes(400))
    assert_refused(save_external(folder, location="short", offset=8), "which has only 400")
    assert_refused(save_external(folder, location="short", offset=-1), "whole numbers")
    (folder / "pointer").write_bytes(LFS_POINTER)
    assert_refused(save_external(folder, location="pointer"), "which is a Git LFS pointer")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (LFS_POINTER, "a Git LFS pointer"),
        (b"\n\n\n<!DOCTYPE html>\n<html>", "a web page"),
        (b"PK\x03\x04" + bytes(50), "PyTorch"),
        (b"\x80\x02}q\x00.", "pickle"),
        (adder(w=np.ones(100, np.float32)).SerializeToString()[:300], "cut short"),
        (b'\x40\0\0\0\0\0\0\0{"w": {"dtype": "F32"}}', "a safetensors file"),
        (b"func.func @main() { return }", "MLIR text, whose name must end in .mlir"),
    ],
    ids=["empty", "pointer", "page", "zip", "pickle", "truncated", "safetensors", "mlir"],
)
def test_files_that_are_no_model(tmp_path, contents, message):
    (tmp_path / "m.onnx").write_bytes(contents)
    assert_refused(tmp_path / "m.onnx", f"m.onnx': .*{message}")


def test_a_pointer_under_the_name_of_mlir(tmp_path):
    (tmp_path / "m.mlir").write_bytes(LFS_POINTER)
    assert_refused(tmp_path / "m.mlir", "it is not MLIR but a Git LFS pointer")


@pytest.mark.parametrize(
    ("dims", "message"),
    [([101], "400 bytes of data, but 101"), ([-100], "cannot be -100"), ([2**40] * 2, r"2\^48")],
)
def test_tensors_that_contradict_their_shape(dims, message):
    model = adder(w=random(100))
    model.graph.initializer[0].dims[:] = dims
    assert_refused(model, f"initializer 'w': .*{message}")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu(z)  z = Relu(y)", "a cycle through"),
        ("y = Add(x, nowhere)", "Add 'y': 'nowhere' is not an input"),
        ("y = Relu(x)  y = Neg(x)", "'y' is the output of more than one node"),
        ("y = Relu<alpha=0.5>(x)", "Relu 'y': attribute 'alpha' is not supported"),
        ('y = Softmax<axis="last">(x)', "attribute 'axis' must be an integer"),
        ("y = Softmax<axis=2>(x)", "rank 2 has no axis 2"),
        ("y = Concat(x, x)", "attribute 'axis' is missing"),
        ("y = Add(x)", "input 1 is missing"),
        ("s = Shape(x)  y = Add(x, s)", "size 2 does not broadcast to size 3"),
        ("i = Cast<to=7>(x)  y = Add(x, i)", "cannot combine float32 with int64"),
        ("y = Cast<to=14>(x)", "tensors of complex64 are not supported"),
    ],
)
def test_faulty_graphs(nodes, message):
    assert_refused(parse(f"(float[2,3] x) => (y) {{ {nodes} }}"), message)


def test_one_message_groups_the_unsupported_nodes_by_operator():
    graph = """(float[2] x, bool c) => (z) {
        a = Imagined(x)
        b = Gelu(a)
        d = Imagined(b) f = Imagined(d) g = Imagined(f)
        z = If(c) <then_branch = t () => (p) { p = other.Thing(b) }, else_branch = e () => (b) {}>
    }"""
    lines = [
        r"6 unsupported nodes:",
        r"Gelu, opset 17: 1 node \('b'\)",
        r"Imagined, opset 17: 4 nodes \('a', 'd', 'f', \.\.\.\)",
        r"other.Thing, opset 1: 1 node \('p'\)",
    ]
    assert_refused(parse(graph, 17), r"\s+".join(lines))
    assert_refused(parse("(float[2] x) => (y) { y = Relu(x) }", 99), "opset 99.*newest")


def test_functions_cannot_recurse_or_explode():
    def chain(calls):
        model = parse("(float[2] x) => (y) { y = local.F0(x) }")
        for depth, callees in enumerate(calls):
            nodes = [
                helper.make_node(callee, [f"v{i}"], [f"v{i + 1}"], domain="local")
                for i, callee in enumerate(callees)
            ]
            results = [f"v{len(nodes)}"]
            model.functions.append(
                helper.make_function("local", f"F{depth}", ["v0"], results, nodes, [])
            )
        return model

    assert_refused(chain([["F0"]]), "nest more than 64 deep")
    assert_refused(chain([*([f"F{i + 1}"] * 10 for i in range(9)), []]), "more than 250000 nodes")


def test_an_input_of_unknown_rank_needs_a_shape():
    model = parse("(float[] x) => (y) { y = Neg(x) }")
    assert_refused(model, "input 'x': its rank is unknown; give its shape")
    check(model, {"x": random(2, 5)}, shapes={"x": [2, None]})


def test_backend_runs_one_node():
    x = random(2, 3)
    node = helper.make_node("Transpose", ["x"], ["y"])
    assert_matches(stickle.backend.run_node(node, [x]), [x.T])
