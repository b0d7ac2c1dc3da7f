"""The node that the check blames, and the placement that it saves."""

import json
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import parse, random

from . import models
from .models import WIDTH, by_name, check, error_under, moved_by, sample, weights


@pytest.mark.parametrize("placement", ["all", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "build, name, cause, moved",
    [
        (models.overflowing, "large", "overflow", {"large"}),
        (models.underflowing, "tiny", "underflow", {"tiny"}),
        (models.saturating, "huge", "saturation", {"huge"}),
        (models.cancelling, "difference", "amplification", {"left", "right", "difference"}),
    ],
)
def test_one_bad_spot(build, name, cause, moved, placement):
    inputs = sample()
    report = check(build(), inputs, placement=placement, save_placement="fixed.json")
    assert not report.passed
    assert (report["fault"]["name"], report["fault"]["cause"]) == (name, cause)
    moved = {node for node in moved if by_name(report)[node]["device"] == "nnpa"}
    rules = json.loads(Path("fixed.json").read_text())["rules"]
    assert {rule["node"] for rule in rules if rule["device"] == "cpu"} == moved and moved
    # No rule holds a node whose device depends on the batch, so it may follow its neighbour.
    if placement == "auto":
        moved |= moved_by(report) & {"tanh"}
    assert moved_by(report) == moved

    assert error_under("fixed.json", inputs) < 1e-2
    again = stickle.check("model.onnx", inputs, nnpa="z16", placement="fixed.json")
    assert again.passed and again["fault"] is None
    changed = {
        n for n, node in by_name(again).items() if node["device"] != by_name(report)[n]["device"]
    }
    assert changed == moved
    assert again["offloaded"] == report["repair"]["offloaded"] > 0.3


def test_drift_is_blamed_on_the_layer_that_crosses_the_limit():
    layers, limit, inputs = 60, 3e-3, sample()
    report = check(
        models.drifting(layers), inputs, max_relative_error=limit, save_placement="fixed.json"
    )
    assert report["fault"]["cause"] == "drift"

    def error_with_first(count):
        rules = [{"node": f"layer{n}", "device": "cpu"} for n in range(count, layers)]
        Path("first.json").write_text(json.dumps({"mode": "all", "rules": rules}))
        return error_under("first.json", inputs)

    sound_layers = int(report["fault"]["name"].removeprefix("layer"))
    assert error_with_first(sound_layers) <= limit < error_with_first(sound_layers + 1)
    assert error_under("fixed.json", inputs) <= limit
    assert len(moved_by(report)) <= layers - sound_layers + 2


def test_a_large_error_that_reaches_no_output_is_not_blamed():
    model = models.between_sound_layers(
        """[harmless] u = MatMul(a, faint)  [sum] s = Add(a, u)
           [grow] g = MatMul(s, up)  [tiny] h = MatMul(g, down)  [regrow] b = MatMul(h, up)""",
        faint=weights(1e-12),
        up=weights(1e5),
        down=weights(3e-9),
    )
    report = check(model, sample(), save_placement="fixed.json")
    assert by_name(report)["harmless"]["own_error"] == 1
    assert report["fault"]["name"] == "tiny" and moved_by(report) == {"tiny"}


def test_every_range_violation_is_found_and_a_large_result_keeps_its_readers_on_the_cpu():
    model = models.between_sound_layers(
        """[grow] g = MatMul(a, up)  [one] h = MatMul(g, up)  [reader] i = MatMul(h, down)
           [two] j = MatMul(i, up)  b = LpNormalization(j)""",
        up=weights(3e5),
        down=weights(3e-6),
    )
    inputs = sample()
    report = check(model, inputs, save_placement="fixed.json")
    assert [node["name"] for node in report["nodes"] if node["range_violation"]] == ["one", "two"]
    assert "MatMul 'one': range violation" in report["failures"][0]
    assert moved_by(report) == {"one", "reader", "two"}


def test_an_inherited_range_violation_is_traced_to_its_source():
    model = parse(
        "(float[4,64] x) => (y) { [vanish] d = Exp(x)  [log] y = Log(d) }",
    )
    inputs = {"x": np.linspace(-30, 1, 256, dtype=np.float32).reshape(4, 64)}
    report = check(model, inputs, save_placement="fixed.json")
    assert "range violation" in report["failures"][0]
    assert error_under("fixed.json", inputs) < 1e-2


def test_nan_is_a_fault_only_on_the_accelerator():
    model = parse("(float[4,64] x) => (y, z) { [offloaded] y = Relu(x)  z = Erf(x) }")
    inputs = {"x": random(4, 64)}
    inputs["x"][1, 2] = np.nan
    report = check(model, inputs, save_placement="fixed.json")
    assert (report["fault"]["name"], report["fault"]["cause"]) == ("offloaded", "nonfinite")
    assert [output["relative_error"] for output in report["repair"]["outputs"]] == [0, 0]


def test_only_the_worst_of_several_samples_needs_to_fail():
    model = parse(f"(float[N,{WIDTH}] x) => (y) {{ [product] y = MatMul(x, w) }}", w=weights())
    faint = {"x": random(1, WIDTH) * np.float32(1e-10)}
    report = check(model, [sample(500), faint, sample(3)])
    assert report["fault"]["cause"] == "underflow"
    assert report["outputs"][0]["relative_error"] > 0.9


def test_a_fault_inside_a_loop():
    model = parse(
        f"""(float[N,{WIDTH}] x, int64 steps) => (y) {{
            y = Loop(steps, yes, x) <body = step (int64 i, bool go, float[N,{WIDTH}] h)
                    => (bool more, float[N,{WIDTH}] next) {{
                more = Identity(go)  [grow] g = MatMul(h, up)  [tiny] t = MatMul(g, down)
                [regrow] next = MatMul(t, again) }}> }}""",
        yes=True,
        up=weights(1e5),
        down=weights(1e-9),
        again=weights(1e4),
    )
    inputs = sample(8) | {"steps": np.array(5)}
    report = check(model, inputs, save_placement="fixed.json")
    assert report["fault"]["name"] == "tiny" and moved_by(report) == {"tiny"}
    assert by_name(report)["tiny"]["flops"] == pytest.approx(5 * 2 * 8 * WIDTH * WIDTH)
    assert error_under("fixed.json", inputs) < 1e-2


def test_a_fault_in_an_mlir_model():
    Path("model.mlir").write_text("""
        func.func @main(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {
          %sound = tosa.tanh %x : (tensor<?x64xf32>) -> tensor<?x64xf32> loc("sound")
          %large = tosa.exp %x : (tensor<?x64xf32>) -> tensor<?x64xf32> loc("large")
          %y = tosa.minimum %sound, %large
            : (tensor<?x64xf32>, tensor<?x64xf32>) -> tensor<?x64xf32> loc("least")
          return %y : tensor<?x64xf32>
        }""")
    x = np.linspace(0, 30, 128, dtype=np.float32).reshape(2, 64)
    report = stickle.check("model.mlir", [x], nnpa="z16", placement="all", save_placement="p.json")
    assert report["fault"]["name"] == "large" and moved_by(report) == {"large"}
    repaired = stickle.compile("model.mlir", nnpa="z16", placement="p.json")
    np.testing.assert_allclose(repaired.run([x])[0], np.tanh(x), rtol=4e-3)


@pytest.mark.parametrize("name", ["same", ""])
def test_nodes_without_a_name_of_their_own(name):
    model, inputs = models.underflowing(), sample()
    for node in model.graph.node:
        node.name = name
    report = check(model, inputs, save_placement="fixed.json")
    assert report["fault"]["id"] == 3 and [n["id"] for n in report["repair"]["moved"]] == [3]
    repaired = stickle.compile("model.onnx", nnpa="z16", placement="fixed.json")
    assert [node["id"] for node in repaired.inspect()["nodes"] if node["device"] == "cpu"] == [3]


def test_a_repair_keeps_the_given_rules_and_wins_over_them():
    rules = [{"id": 3, "device": "nnpa"}, {"op": "Tanh", "device": "cpu"}]
    Path("mine.json").write_text("\ufeff" + json.dumps({"mode": "all", "rules": rules}))
    inputs = sample()
    report = check(models.underflowing(), inputs, placement="mine.json", save_placement="mine.json")
    assert moved_by(report) == {"tiny"}
    saved = json.loads(Path("mine.json").read_text())
    assert (saved["version"], saved["mode"], saved["rules"][1:]) == (1, "all", rules)
    assert error_under("mine.json", inputs) < 1e-2


def test_a_model_that_passes_keeps_its_placement():
    report = check(models.sound(), sample(), save_placement="same.json")
    assert report.passed and report["repair"]["moved"] == []
    assert json.loads(Path("same.json").read_text()) == {"version": 1, "mode": "all", "rules": []}


def test_nodes_that_were_merged_move_together():
    model = parse(
        """(float[1,8,6,6] x) => (y) {
            [conv] c = Conv(x, w)  [norm] n = Mul(c, faint)  [restore] y = Div(n, unit) }""",
        w=random(8, 8, 3, 3),
        faint=np.full((8, 1, 1), 1e-11, np.float32),
        unit=np.float32(1e-11),
    )
    inputs = {"x": random(1, 8, 6, 6)}
    report = check(model, inputs, save_placement="fixed.json")
    assert (report["fault"]["name"], report["fault"]["cause"]) == ("conv", "underflow")
    assert by_name(report)["norm"]["merged_into"] == report["fault"]["id"]
    assert error_under("fixed.json", inputs) < 1e-2
