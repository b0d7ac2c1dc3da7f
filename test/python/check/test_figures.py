"""The report's numbers, against NumPy's from builds that the test makes itself."""

import numpy as np
import pytest

import stickle
from nnpa.offloading import LARGEST, rounded
from oracle import compile_model, parse, random, relative_error, run_onnxruntime

from . import models
from .models import WIDTH, by_name, check, sample, weights


def run_both(model, inputs):
    simulated = compile_model(model, nnpa="z16", placement="all")
    return run_onnxruntime(model, inputs)[0], simulated.run(inputs)[0]


def test_output_metrics_are_those_of_the_worst_sample():
    model, samples = models.sound(), [sample(1), sample(700), sample(33)]
    pairs = [np.float64(run_both(model, inputs)) for inputs in samples]
    (output,) = check(model, samples)["outputs"]

    def cosine(a, b):
        return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)

    worst = max(relative_error(ours, exact) for exact, ours in pairs)
    assert output["relative_error"] == pytest.approx(worst, rel=1e-2)
    largest = max(np.abs(ours - exact).max() for exact, ours in pairs)
    assert output["absolute_error"] == pytest.approx(largest, rel=1e-2)
    assert 1 - output["cosine"] == pytest.approx(1 - min(cosine(*p) for p in pairs), rel=1e-2)
    agrees = np.concatenate([exact.argmax(1) == ours.argmax(1) for exact, ours in pairs])
    assert output["top1_agreement"] == pytest.approx(agrees.mean()) and not agrees.all()
    assert (output["decisions"], output["flips"]) == (734, (~agrees).sum())

    assert check(model, samples, max_relative_error=1.05 * worst, max_absolute_error=1.05 * largest)
    assert not check(model, samples, max_relative_error=0.95 * worst)
    assert not check(model, samples, max_absolute_error=0.95 * largest)


@pytest.mark.parametrize("rows, tolerance", [(8, 1e-2), (900, 6e-2)])
def test_own_and_inherited_error(rows, tolerance):
    """Past 2,039 elements, the errors that are not a node's own come from a sketch."""
    v, w, x = weights(), weights(), random(rows, WIDTH)
    model = parse(
        f"""(float[N,{WIDTH}] x) => (y) {{
            [first] a = MatMul(x, v)  [cpu] b = Sin(a)  [second] y = MatMul(b, w) }}""",
        v=v,
        w=w,
    )
    nodes = by_name(check(model, {"x": x}))

    def accelerated(a, b):
        return rounded(rounded(a) @ rounded(b))

    exact, drifted = np.sin(x @ v), np.sin(accelerated(x, v))
    first = relative_error(accelerated(x, v), x @ v)
    expected = {
        "first": (first, 0, first),
        "cpu": (0, relative_error(drifted, exact), relative_error(drifted, exact)),
        "second": [
            relative_error(result, exact @ w)
            for result in (accelerated(exact, w), drifted @ w, accelerated(drifted, w))
        ],
    }
    for name, errors in expected.items():
        found = [nodes[name][key] for key in ("own_error", "inherited_error", "error")]
        assert found == pytest.approx(errors, rel=tolerance), name
    for name, result in ("first", x @ v), ("cpu", exact), ("second", exact @ w):
        bounds = [nodes[name]["min"], nodes[name]["max"]]
        assert bounds == pytest.approx([result.min(), result.max()], rel=1e-4)


def test_saturated_and_underflowed_elements_include_weights_once():
    w, x = np.full((4, 64), 1e-3, np.float32), np.ones((3, 4), np.float32)
    w[0, :7], w[1, :2] = 1e-12, 0
    x[0, :2], x[1, 3] = (2 * LARGEST, -1e12), 1e-10
    model = parse("(float[3,4] x) => (y) { [product] y = MatMul(x, w) }", w=w)
    node = by_name(check(model, [{"x": x}, {"x": x}]))["product"]
    assert (node["saturated"], node["underflowed"]) == (2 * 2, 7 + 2 * 1)


def test_threshold_flips():
    model = parse(
        f"(float[N,{WIDTH}] x) => (score, other) {{ z = MatMul(x, w)  score = Sigmoid(z)"
        "  other = Relu(x) }",
        w=random(WIDTH, 1),
    )
    samples = [sample(9000), sample(9000)]
    expected = []
    for position, inputs in enumerate(samples):
        exact, ours = run_both(model, inputs)
        flipped = np.argwhere((exact >= 0.9) != (ours >= 0.9))
        expected += [(position, list(index), ours[tuple(index)]) for index in flipped]
    assert expected

    report = check(model, samples, threshold={"score": 0.9}, max_flips=len(expected))
    score, other = report["outputs"]
    assert report.passed and (score["decisions"], other["decisions"]) == (18000, 0)
    assert [(flip["sample"], flip["index"], flip["nnpa"]) for flip in score["flipped"]] == expected

    gates = {"threshold": {"score": 0.9}, "max_flips": 0}
    report = check(model, samples, **gates, save_placement="fixed.json")
    assert report["failures"] == [f"{len(expected)} of 18000 decisions flip, above 0"]
    assert check(model, samples, **gates, placement="fixed.json")


def test_labels_are_decisions():
    model = parse(
        f"(float[N,{WIDTH}] x) => (label) {{ z = MatMul(x, w)  label = ArgMax<axis=1>(z) }}",
        w=weights(),
    )
    inputs = sample(4000)
    changed = np.not_equal(*run_both(model, inputs)).sum()
    report = check(model, inputs, max_flips=changed)
    assert report.passed and report["outputs"][0]["flips"] == changed > 0
    assert not check(model, inputs, max_flips=changed - 1)


def test_an_output_whose_shape_changes_fails():
    model = parse("(float[64] x, float[64] y) => (at) { d = Sub(x, y)  at = NonZero(d) }")
    x = np.ones(64, np.float32)
    report = check(model, [x, x + np.float32(1e-5)], save_placement="fixed.json")
    assert "another shape" in report["failures"][0] and report["fault"]["op"] == "Sub"
    assert report["repair"]["outputs"][0]["relative_error"] == 0


def test_an_infinity_that_saturates_fails():
    x = np.ones((2, 64), np.float32)
    x[0, 0] = np.inf
    report = check(parse("(float[2,64] x) => (y) { y = Relu(x) }"), [x])
    assert "NaN or infinite" in report["failures"][0] and report["fault"]["cause"] == "saturation"
    assert report["outputs"][0]["relative_error"] > 1e300


def test_offloaded_share_is_at_the_samples_sizes():
    model = parse(
        f"""(float[N,{WIDTH}] x, double[M,{WIDTH}] d) => (y, e) {{
            [single] y = MatMul(x, w)  [double] e = MatMul(d, v) }}""",
        w=weights(),
        v=np.float64(weights()),
    )

    def sized(n, m):
        return sample(n) | {"d": random(m, WIDTH, dtype=np.float64)}

    assert check(model, sized(96, 4), min_offload=0.95)["offloaded"] == pytest.approx(0.96)
    report = check(model, [sized(96, 4), sized(4, 46)], min_offload=0.95)
    assert report["failures"] == ["66.7% of flops are offloaded, below 95%"]
    assert report["fault"] is None
    assert "float32" in by_name(report)["double"]["remedy"]


def test_only_the_branch_that_runs_counts():
    model = parse(
        f"""(float[8,{WIDTH}] x, bool c) => (y) {{ y = If(c) <
            then_branch = yes () => (float[8,{WIDTH}] a) {{ [taken] a = MatMul(x, w) }},
            else_branch = no () => (float[8,{WIDTH}] b) {{ [other] b = Sin(x) }}> }}""",
        w=weights(),
    )
    report = check(model, sample(8) | {"c": np.array(True)})
    assert report["offloaded"] == 1 and by_name(report)["other"]["error"] is None
    assert check(model, sample(8) | {"c": np.array(False)})["offloaded"] == 0


@pytest.mark.parametrize(
    "node, placement, advice, option",
    [
        ("Sqrt(x)", "all", "--nnpa z17", {"nnpa": "z17"}),
        ("GlobalAveragePool(x)", "all", "--shape", {"shapes": {"x": (1, 8, 4, 4)}}),
        ("Relu(x)", "auto", "--placement all", {"placement": "all"}),
    ],
)
def test_following_a_remedy_moves_the_node(node, placement, advice, option):
    model = parse(f"(float[1,8,H,W] x) => (y) {{ y = {node} }}")
    inputs = [np.abs(random(1, 8, 4, 4))]
    (before,) = check(model, inputs, placement=placement)["nodes"]
    assert before["device"] == "cpu" and advice in before["remedy"]
    (after,) = check(model, inputs, **{"placement": placement} | option)["nodes"]
    assert after["device"] == "nnpa" and after["remedy"] is None


def test_estimated_time_keeps_conversions_apart():
    model = models.between_sound_layers("[cpu] b = Erf(a)")
    small, large = (check(model, sample(rows)) for rows in (640, 6400))
    times, nodes = small["estimated_ms"], by_name(small)
    assert times["total"] == pytest.approx(times["nnpa"] + times["cpu"] + times["conversions"])
    for part, total in times.items():
        assert sum(node["estimated_ms"][part] for node in nodes.values()) == pytest.approx(total)
    # There is a conversion at each end of the two offloaded stretches.
    shares = [
        4 * node["estimated_ms"]["conversions"] / times["conversions"] for node in nodes.values()
    ]
    assert shares == pytest.approx([1, 1, 0, 2])
    assert large["estimated_cpu_only_ms"] / small["estimated_cpu_only_ms"] == pytest.approx(
        10, 0.05
    )
    z17 = check(model, sample(640), nnpa="z17")
    assert z17["estimated_ms"]["nnpa"] < times["nnpa"]


@pytest.mark.parametrize(
    "name",
    ["ibm_lstm_tf2onnx", pytest.param("ibm_lstm_loop_tf2onnx", marks=pytest.mark.slow)],
)
def test_decisions_of_trained_fraud_models(test_data, name):
    path = test_data / "models" / f"{name}.onnx"
    simulated = stickle.compile(path, nnpa="z16", placement="all")
    # Their features are mostly one-hot.
    batches = (np.random.random((6, 7, 16, 220)) < 0.05).astype(np.float32)
    samples = [{simulated.inputs[0].name: batch} for batch in batches]
    exact = np.array([run_onnxruntime(path, inputs)[0] for inputs in samples])
    ours = np.array([simulated.run(inputs)[0] for inputs in samples])
    # Halfway along the largest move, so that at least that decision flips.
    threshold = float((exact + ours).flat[np.abs(exact - ours).argmax()] / 2)

    gates = {"nnpa": "z16", "threshold": threshold, "max_flips": 0, "max_relative_error": 1}
    report = stickle.check(path, samples, placement="all", **gates, save_placement="fixed.json")
    found = [[flip["sample"], *flip["index"]] for flip in report["outputs"][0]["flipped"]]
    assert found == np.argwhere((exact >= threshold) != (ours >= threshold)).tolist()
    assert not report.passed and report["fault"]

    repaired = stickle.compile(path, nnpa="z16", placement="fixed.json")
    scores = np.array([repaired.run(inputs)[0] for inputs in samples])
    np.testing.assert_array_equal(scores >= threshold, exact >= threshold)
