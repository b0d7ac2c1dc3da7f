"""The cost model, and placement files."""

import json

import numpy as np
import pytest

import stickle
from oracle import check, compile_model, parse, random, run_onnxruntime

from .offloading import nodes_on


def perceptron(rows, width):
    return parse(
        f"""(float[{rows},{width}] x) => (y, lone) {{
            [first] a = MatMul(x, w)  [between] b = Relu(a)  [second] c = MatMul(b, w)
            [score] y = Sigmoid(c)  [lone] lone = Neg(x) }}""",
        w=random(width, width) / 16,
    )


def offloaded(compiled):
    return [node["name"] for node in nodes_on("nnpa", compiled)]


def test_auto_offloads_regions_that_pay():
    compiled = check(perceptron(64, 256), {"x": random(64, 256)}, tolerance=4e-3, nnpa="z16")
    assert offloaded(compiled) == ["first", "between", "second"]
    reasons = {node["name"]: node["reason"] for node in compiled.inspect()["nodes"]}
    assert "saves converting" in reasons["between"] and "scores" in reasons["score"]
    assert offloaded(compile_model(perceptron(1, 16), nnpa="z16")) == []


def compile_with(tmp_path, contents):
    path = tmp_path / "placement.json"
    path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    return compile_model(perceptron(1, 16), nnpa="z16", placement=path)


def test_a_name_wins_over_an_operator_and_both_over_the_mode(tmp_path):
    rules = [{"op": "MatMul", "device": "cpu"}, {"node": "second", "device": "nnpa"}]
    compiled = compile_with(tmp_path, {"mode": "all", "rules": rules})
    assert offloaded(compiled) == ["between", "second", "score", "lone"]
    marked = "\ufeff" + json.dumps({"rules": [{"node": "score", "device": "nnpa"}]})
    assert offloaded(compile_with(tmp_path, marked)) == ["score"]


def test_a_rule_that_cannot_be_followed_is_reported(tmp_path):
    with pytest.warns(UserWarning, match='node "frist" matches no node'):
        compile_with(tmp_path, {"rules": [{"node": "frist", "device": "cpu"}]})
    path = tmp_path / "erf.json"
    path.write_text('{"rules": [{"op": "Erf", "device": "nnpa"}]}')
    with pytest.warns(UserWarning, match="Erf 'e': stays on the CPU.*no erf"):
        compile_model(parse("(float[4] x) => (y) { [e] y = Erf(x) }"), nnpa="z16", placement=path)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (" ", "it is empty"),
        ("{", "it is not valid JSON"),
        ("[]", "it must be like"),
        ("[" * 100_000, "its brackets nest more than 16 deep"),
        ({"version": 2, "new": 0}, "its format has version 2, but this compiler reads up to"),
        ({"version": "1"}, '"version" is "1", but must be a number'),
        ({"mode": "most"}, '"mode" is "most", but must be "auto" or "all"'),
        ({"rule": []}, 'the key "rule" is unknown'),
        ({"rules": {}}, '"rules" is {}, but must be a list'),
        ({"rules": [{"node": "first", "device": "gpu"}]}, 'rule 1: "device" is "gpu"'),
        ({"rules": [{"id": "0", "device": "cpu"}]}, 'rule 1: "id" is "0", but must be a whole'),
        ({"rules": [{"id": 0, "op": "Neg", "device": "cpu"}]}, "rule 1: it needs exactly one of"),
        ('{"rules": [{"id": 0, "id": 1, "device": "cpu"}]}', "a key appears twice"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_file_is_refused(tmp_path, contents, message):
    with pytest.raises(stickle.Error, match=rf"placement file '.*placement\.json': {message}"):
        compile_with(tmp_path, contents)


def test_a_mask_that_a_branch_chooses_keeps_its_softmax_on_the_cpu():
    model = parse(
        """(float[4,64] x, float[4,64] drop, bool hard) => (y) {
            mask = If(hard) <
                then_branch = yes () => (float[4,64] a) { a = Mul(drop, lowest) },
                else_branch = no () => (float[4,64] b) { b = Mul(drop, low) }>
            [scores] s = Tanh(x)
            [masked] m = Add(s, mask)  [softmax] y = Softmax(m) }""",
        lowest=np.float32(-3.4e38),
        low=np.float32(-1e4),
    )
    drop = np.tril(np.ones((4, 64), np.float32), 61)
    inputs = {"x": random(4, 64), "drop": drop, "hard": np.array(False)}
    options = {"nnpa": "z16", "placement": "all", "oracle": run_onnxruntime}
    assert offloaded(check(model, inputs, tolerance=4e-3, **options)) == ["scores"]
