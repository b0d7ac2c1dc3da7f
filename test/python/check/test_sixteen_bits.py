"""`stickle check --precision 16bit`, against ONNX Runtime and builds that the test makes itself."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import compile_model, parse, random, relative_error, run_onnxruntime

from . import models
from .models import WIDTH, by_name, moved_by, run_check, sample, weights
from .test_page import HOSTILE, Outline

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only x86-64 gains from 16-bit products"
)
USUAL = ["--precision=16bit", "--input=a.npz"]


def check(model, inputs, **options):
    return models.check(
        model, inputs, nnpa=None, precision="16bit", **{"placement": None} | options
    )


def error_under(placement, inputs):
    compiled = stickle.compile("model.onnx", precision="16bit", placement=placement)
    return relative_error(compiled.run(inputs)[0], run_onnxruntime("model.onnx", inputs)[0])


def dwarfed():
    """One feature is huge and has no weight, so the others round to a few steps in `victim`."""
    offset, w = np.zeros(WIDTH, np.float32), weights()
    offset[0], w[0] = 5000, 0
    return models.between_sound_layers(
        "[shift] s = Add(a, offset)  [victim] b = MatMul(s, w)", offset=offset, w=w
    )


def test_errors_are_those_of_the_real_builds():
    v, w, x = weights(), weights(), random(8, WIDTH)
    head = f"(float[N,{WIDTH}] x) => (y)"
    model = parse(
        head + "{ [first] a = MatMul(x, v)  [sin] b = Sin(a)  [second] y = MatMul(b, w) }", v=v, w=w
    )
    report = check(model, [x])
    nodes, error = by_name(report), error_under("auto", {"x": x})
    assert report.passed and report["outputs"][0]["relative_error"] == pytest.approx(error, 1e-2)
    assert [node["precision"] for node in nodes.values()] == ["16bit", "f32", "16bit"]
    assert {node["device"] for node in nodes.values()} == {"cpu"}
    assert report["sixteen_bit"] == pytest.approx(4 * WIDTH / (4 * WIDTH + 1))
    assert (report["nnpa"], report["offloaded"], report["noise"]) == ("off", 0, None)

    alone = compile_model(parse(head + "{ y = MatMul(x, v) }", v=v), precision="16bit")
    (first,) = alone.run([x])
    assert nodes["first"]["own_error"] == pytest.approx(relative_error(first, x @ v), 1e-2)
    assert (nodes["first"]["inherited_error"], nodes["sin"]["own_error"]) == (0, 0)
    inherited = relative_error(np.sin(first) @ w, np.sin(x @ v) @ w)
    assert nodes["second"]["inherited_error"] == pytest.approx(inherited, 2e-2)
    assert nodes["second"]["error"] == pytest.approx(error, 2e-2)
    assert not check(model, [x], max_relative_error=0.95 * error)


def test_times_are_measured_for_each_node_whatever_its_name():
    model = models.sound()
    for node in model.graph.node:
        node.name = "same, same"
    report = check(model, sample())
    assert report["estimated_ms"] is None and min(report["measured_ms"].values()) > 0
    for side, whole in report["measured_ms"].items():
        products = [n["measured_ms"][side] for n in report["nodes"] if n["op"] == "MatMul"]
        assert len(products) == 3 and all(0 < time < whole for time in products)


def test_one_bad_product_is_blamed_and_held():
    inputs = sample()
    report = check(dwarfed(), inputs, save_placement="fixed.json")
    assert (report["fault"]["name"], report["fault"]["cause"]) == ("victim", "amplification")
    assert moved_by(report) == {"victim"} and report["repair"]["passed"]
    (rule,) = json.loads(Path("fixed.json").read_text())["rules"]
    assert (rule["node"], rule["precision"]) == ("victim", "f32") and "device" not in rule
    assert error_under("fixed.json", inputs) < 1e-3 and error_under("auto", inputs) > 1e-2

    again = check(dwarfed(), inputs, placement="fixed.json")
    assert again.passed and again["sixteen_bit"] == report["repair"]["sixteen_bit"] > 0.6


def test_a_repair_holds_the_cheaper_of_two_equal_errors():
    """Either product alone keeps the limit, and one does 64 times the work of the other."""
    offset, few, many = np.zeros(WIDTH, np.float32), random(WIDTH, 64), random(WIDTH, 4096)
    offset[0], few[0], many[0] = 100, 0, 0
    nodes = ["[few] a = MatMul(s, few)", "[many] b = MatMul(t, many)"]
    inputs = sample()
    for order in nodes, nodes[::-1]:
        model = parse(
            f"""(float[N,{WIDTH}] x) => (y) {{
                p = Softmax(x)  q = Mul(p, gain)  s = Add(q, offset)  t = Sub(q, offset)
                {" ".join(order)}  y = Concat<axis=1>(a, b) }}""",
            gain=np.float32(100),
            offset=offset,
            few=few * 8,
            many=many,
        )
        limit = 0.85 * check(model, inputs)["outputs"][0]["relative_error"]
        report = check(model, inputs, max_relative_error=limit, save_placement="fixed.json")
        assert moved_by(report) == {"few"} and error_under("fixed.json", inputs) <= limit


def test_drift_is_repaired_by_holding_no_more_than_it_takes():
    model, inputs = models.drifting(16), sample()
    limit = 0.72 * check(model, inputs)["outputs"][0]["relative_error"]
    report = check(model, inputs, max_relative_error=limit, save_placement="fixed.json")
    assert report["fault"]["cause"] == "drift" and "in 16 bits" in report["fault"]["explanation"]
    # Errors add as squares, so half of the layers give 0.71 of the error.
    assert 7 <= len(moved_by(report)) <= 9 and error_under("fixed.json", inputs) <= 1.001 * limit


def test_a_limit_of_zero_holds_every_product():
    report = check(models.sound(), sample(), max_relative_error=0, save_placement="fixed.json")
    assert report["fault"]["cause"] == "rounding" and report["repair"]["sixteen_bit"] == 0
    assert report["repair"]["outputs"][0]["relative_error"] == 0


def test_an_infinity_that_becomes_nan():
    model = parse(f"(float[N,{WIDTH}] x) => (y) {{ [product] y = MatMul(x, w) }}", w=weights())
    inputs = sample()
    inputs["x"][3, 5] = np.inf
    report = check(model, inputs, save_placement="fixed.json")
    assert report["fault"]["cause"] == "nonfinite" and moved_by(report) == {"product"}


@pytest.mark.parametrize(
    "graph, shapes",
    [
        ("y = LSTM<hidden_size=96>(x, w, r)", [(7, 3, 80), (1, 384, 80), (1, 384, 96)]),
        ("c = Conv(x, w)  y = Mul(c, r)", [(2, 96, 9, 9), (96, 96, 1, 1), (96, 1, 1)]),
        ("y = Gemm<transB=1>(x, w, r)", [(32, 128), (96, 128), (96,)]),
    ],
)
def test_nodes_of_several_ops(graph, shapes):
    x, w, r = (random(*shape) for shape in shapes)
    model = parse(f"(float{list(x.shape)} x) => (y) {{ {graph} }}", w=w / 9, r=r / 9)
    report = check(model, [x], max_relative_error=1e-6, save_placement="fixed.json")
    node = report["nodes"][0]
    assert report["fault"]["id"] == node["id"] and 1e-5 < node["own_error"] < 1e-3
    assert len(moved_by(report)) == 1 and error_under("fixed.json", {"x": x}) < 1e-6


def test_a_repair_keeps_the_given_rules_and_wins_over_them():
    rules = [
        {"id": 3, "precision": "16bit"},
        {"node": "first", "precision": "f32"},
        {"op": "Tanh", "device": "cpu"},
    ]
    Path("mine.json").write_text(json.dumps({"mode": "all", "rules": rules}))
    inputs = sample()
    report = check(dwarfed(), inputs, placement="mine.json", save_placement="mine.json")
    assert moved_by(report) == {"victim"} and by_name(report)["first"]["own_error"] == 0
    saved = json.loads(Path("mine.json").read_text())
    assert (saved["mode"], saved["rules"][1:]) == ("all", rules)
    assert error_under("mine.json", inputs) < 1e-3

    # A repair for the accelerator keeps them too.
    models.check(models.underflowing(), inputs, placement="mine.json", save_placement="both.json")
    assert json.loads(Path("both.json").read_text())["rules"][1:] == saved["rules"]


def test_the_text_and_the_page_speak_of_16_bits_alone():
    model = dwarfed()
    model.graph.node[3].name = HOSTILE
    flags = [*USUAL, "--save-placement=p.json", "--html=page.html", "--max-flips=0"]
    text = " ".join(run_check(model, *flags, status=3).stdout.split())
    page = Outline("page.html")
    assert HOSTILE in page.texts and "img" not in page.tags
    for shown in text, " ".join(page.texts[page.texts.index("FAIL") : -2]):
        assert "model.onnx in 16 bits" in shown and "holds 1 node at f32" in shown
        assert "Measured on this machine" in shown
        for word in "accelerator", "offload", "CPU", "estimate", "saturated":
            assert word not in shown


def test_a_model_in_which_nothing_takes_16_bits():
    model = parse(f"(float[N,{WIDTH}] x) => (y) {{ [head] y = MatMul(x, w) }}", w=random(WIDTH, 4))
    result = run_check(model, *USUAL, "--max-relative-error=0", status=0)
    assert "No node takes 16 bits" in result.stdout and "times as fast" not in result.stdout
    assert "100% in MatMul 'head', as it does too little" in result.stdout


def test_the_target_is_the_one_that_runs():
    run_check(models.sound(), *USUAL, "--target=x86-64", status=0)
    refusal = run_check(models.sound(), *USUAL, "--target=aarch64", status=1).stderr
    assert "'model.onnx'" in refusal and "leave out --target" in refusal


@pytest.mark.parametrize(
    "flag, message",
    [
        ("--nnpa=z16", "not both"),
        ("--target=z17", "not both"),
        ("--min-offload=0.5", "needs an accelerator"),
    ],
)
def test_refusals(flag, message):
    assert message in run_check(models.sound(), *USUAL, flag, status=2).stderr
