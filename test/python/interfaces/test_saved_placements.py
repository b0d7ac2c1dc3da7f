"""Placement files as onnx-mlir saves them, whose names are those after its own rewrites."""

import json
from pathlib import Path

import onnx
import pytest

from oracle import parse, random

from .commands import EXECUTABLE, execute, fail, succeed

FLAGS = ["--EmitLib", "--O3", "-march=z16", "--mtriple=s390x-ibm-loz", "--maccel=NNPA"]

# The ops that onnx-mlir makes of the MNIST network in zDLC's guide.
MNIST_OPS = [
    ("Conv", "Plus30-Convolution28-Initializer_Parameter6_0"),
    ("Relu", "ReLU32"),
    ("MaxPoolSingleOut", "Pooling66"),
    ("Conv", "Plus112-Convolution110-Initializer_Parameter88_1"),
    ("Relu", "ReLU114"),
    ("MaxPoolSingleOut", "Pooling160"),
    ("Reshape", "Times212_reshape0"),
    ("Gemm", "Plus214-Times212_2"),
]


def rule(op, name, device):
    return {"node_type": f"onnx.{op}", "onnx_node_name": name, "device": device}


def place(model, document):
    """The names of the nodes on the CPU, and the warnings."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, model := "model.onnx")
    Path("saved.json").write_text(json.dumps(document))
    result = execute(
        EXECUTABLE, "onnx-mlir", *FLAGS, "--config-file=saved.json", model, "-o", "out"
    )
    nodes = json.loads(succeed("inspect", "out.so", "--json"))["nodes"]
    return {node["name"] for node in nodes if node["device"] == "cpu"}, result.stderr


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ([7], {"Times212", "Plus214"}),
        ([0, 5, 6], {"Convolution28", "Plus30", "Pooling160"}),
    ],
)
def test_the_mnist_file_of_zdlcs_guide(test_data, kept, expected):
    rules = [
        rule(op, name, "cpu" if index in kept else "nnpa")
        for index, (op, name) in enumerate(MNIST_OPS)
    ]
    assert place(test_data / "models/mnist_cntk.onnx", {"device_placement": rules}) == (
        expected,
        "",
    )


@pytest.fixture
def model():
    model = parse(
        """(float[1,4,6,6] x) => (y) {
            [pool] p = MaxPool<kernel_shape=[2,2]>(x)  [Add] s = Add(p, p)  [Add_1] k = Add(n, n)
            [flat] f = Reshape(s, k)  m = MatMul(f, w)  [bias] b = Add(m, c)
            [soft] y = Softmax(b) }""",
        n=[1, 25],
        w=random(50, 8),
        c=random(8),
    )
    model.graph.node[4].name = "dense-1"
    return model


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([("Gemm", "bias-dense-1_7", "cpu"), (".*", ".*", "nnpa")], {"dense-1", "bias"}),
        ([("Gemm", "bias-dense-1.*", "cpu")], {"dense-1", "bias"}),
        ([("(Conv|MaxPoolSingleOut)", ".*", "cpu")], {"pool"}),
        # This is a node of the model that does no work, and not the first piece of "Add".
        ([("Add", "Add_1", "cpu"), ("Reshape", "flat", "")], set()),
        ([("Transpose", "soft_3", "cpu"), ("SoftmaxV11", "soft_4", "nnpa")], set()),
        ([("Exp", "soft_3", "cpu"), ("Dim", "onnx.Dim_4", "")], {"soft"}),
    ],
)
def test_merged_split_and_renamed_ops(model, rules, expected):
    assert place(model, {"device_placement": [rule(*each) for each in rules]}) == (expected, "")


def test_a_rule_that_names_nothing_is_reported(model):
    rules = [rule("Gemm", "other-dense-2_7", "cpu"), rule("Conv", "bias", "cpu")]
    on_cpu, warnings = place(model, {"device_placement": rules})
    assert (on_cpu, warnings.count("decides no node")) == (set(), 2)
    assert "onnx-mlir's format" in fail(
        "inspect", "model.onnx", "--nnpa=z16", "--placement=saved.json"
    )


def numbered_products(first):
    model = parse("(float[4,8] x) => (y) { p = MatMul(x, w)  y = MatMul(p, w) }", w=random(8, 8))
    model.graph.node[0].name, model.graph.node[1].name = first, first + "_1"
    return model


@pytest.mark.parametrize(
    ("name", "spelling", "stale_op"),
    [("MatMul", "MatMul", "MatMul"), ("MatMul", "^MatMul$", "Softmax"), ("a.b", r"a\.b", "MatMul")],
)
def test_an_exact_name_wins_over_a_traced_one(name, spelling, stale_op):
    rules = [rule(stale_op, name + "_2", "cpu"), rule("MatMul", spelling, "nnpa")]
    on_cpu, warnings = place(numbered_products(name), {"device_placement": rules})
    (warning,) = warnings.splitlines()
    assert on_cpu == set() and warning.endswith("placement rule 1 decides no node")


@pytest.mark.parametrize("op", ["MatMul", "Softmax"])
def test_tracing_a_name_that_has_numbered_siblings_is_reported(op):
    rules = [rule(op, "MatMul_7", "cpu")]
    on_cpu, warnings = place(numbered_products("MatMul"), {"device_placement": rules})
    assert on_cpu == {"MatMul"}
    assert "rule 1 names 'MatMul_7', which the model lacks, and is applied to 'MatMul'" in warnings
    assert "the model has 'MatMul_1'" in warnings


def test_the_newer_format_describes_each_ops_tensors(model):
    tensors = {"0": {"rank": "2", "type": "f32", "dims": {"0": "2", "1": "50"}}}
    match = {"node_type": "onnx.Gemm", "onnx_node_name": "bias-dense-1_0"}
    match |= {"inputs": tensors, "outputs": tensors}
    document = {"nnpa_ops_config": [{"pattern": {"match": match, "rewrite": {"device": "cpu"}}}]}
    assert place(model, document) == ({"dense-1", "bias"}, "")
    del match["onnx_node_name"]
    Path("omconfig.json").write_text(json.dumps(document))
    assert 'cannot honour "inputs"' in fail("onnx-mlir", *FLAGS, "model.onnx")


def test_depthwise_convolutions_stay_on_the_cpu_unless_a_rule_moves_them():
    model = parse(
        """(float[1,8,9,9] x) => (y) {
            [depthwise] d = Conv<group=8>(x, dw, b)  [grouped] g = Conv<group=2>(d, gw)
            [pointwise] y = Conv(g, pw) }""",
        dw=random(8, 1, 3, 3),
        b=random(8),
        gw=random(8, 4, 3, 3),
        pw=random(4, 8, 1, 1),
    )
    assert place(model, {}) == ({"depthwise"}, "")
    assert place(model, {"device_placement": [rule("Conv", "depthwise", "nnpa")]}) == (set(), "")
    nodes = json.loads(succeed("inspect", "model.onnx", "--nnpa=z16", "--placement=all", "--json"))
    assert {node["device"] for node in nodes["nodes"]} == {"nnpa"}
