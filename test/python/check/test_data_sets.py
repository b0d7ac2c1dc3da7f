"""Files of many rows, samples that take different variants, and outputs that hold no decisions."""

import json
import os
import select
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from nnpa.test_variants import fraud_lstm, transactions
from oracle import compile_model, parse, random, relative_error, run_onnxruntime
from stickle._compiler import EXECUTABLE

from .models import WIDTH, by_name, check, run_check, weights


def classifier(shape, w):
    return parse(f"(float[{shape}] x) => (y) {{ [product] y = MatMul(x, w) }}", w=w)


@pytest.mark.parametrize(
    "fixed, dynamic, shape, calls",
    [("1", "N", [2000], 2000), ("8", "N", [2000], 250), ("5,1", "5,N", [5, 400], 400)],
)
def test_a_fixed_batch_takes_many_rows(fixed, dynamic, shape, calls):
    w, inputs = weights(), {"x": random(*shape, WIDTH)}
    twin = classifier(f"{dynamic},{WIDTH}", w)
    exact = run_onnxruntime(twin, inputs)[0]
    ours = compile_model(twin, nnpa="z16", placement="all").run(inputs)[0]
    flipped = np.argwhere(exact.argmax(-1) != ours.argmax(-1)).tolist()
    assert flipped

    report = check(classifier(f"{fixed},{WIDTH}", w), inputs)
    (output,) = report["outputs"]
    assert (report["samples"], report["calls"], output["decisions"]) == (["sample 0"], calls, 2000)
    assert output["relative_error"] == pytest.approx(relative_error(ours, exact), rel=1e-2)
    assert sorted(flip["index"] for flip in output["flipped"]) == flipped
    per_call = shape[-1] // calls
    assert all(f["row"] == f["index"][-1] // per_call * per_call for f in output["flipped"])
    (node,) = report["nodes"]
    assert node["flops"] == 2 * WIDTH * WIDTH * 2000 / calls
    assert node["max"] == pytest.approx(exact.max(), rel=1e-4)


def test_inputs_without_rows_join_every_call():
    model = parse(
        """(float[1,64] x, string[1] kind, float[64] b) => (y, same) {
            y = Add(x, b)  same = Identity(kind) }"""
    )
    inputs = {"x": random(3, 64), "kind": np.array(["a", "", "é"]), "b": random(64)}
    report = check(model, inputs)
    assert report.passed and [output["decisions"] for output in report["outputs"]] == [3, 3]
    with pytest.raises(stickle.Error, match="'kind' has 2 rows for a batch of 1, but 'x' has 3"):
        check(model, inputs | {"kind": np.array(["a", "b"])})


@pytest.mark.parametrize(
    "declared, given",
    [("1,4,64", (1, 8, 64)), ("2,64", (5, 64)), ("1,64", (0, 64)), ("1,64", (3, 32))],
)
def test_other_shapes_are_still_refused(declared, given):
    with pytest.raises(stickle.Error, match="sample 0: input 'x'"):
        check(classifier(declared, random(64, 8)), [random(*given)])


def test_a_row_that_the_reference_refuses_is_named():
    model = parse("(int64[1] i) => (y) { y = Gather(table, i) }", table=random(4, 64))
    with pytest.raises(stickle.Error, match=r"^row 2 of sample 0: Gather"):
        check(model, [np.array([0, 3, 4])])


def test_many_rows_in_16_bits():
    model, inputs = classifier("1,256", random(256, 256)), [random(20, 256)]
    report = check(model, inputs, nnpa="off", precision="16bit")
    assert report.passed and report["calls"] == report["outputs"][0]["decisions"] == 20


@pytest.mark.parametrize("batch, placement", [("1", "all"), ("20", "all"), ("N", "auto")])
def test_a_range_violation_names_its_row(batch, placement):
    """Under `auto`, a row on its own would stay on the CPU."""
    x = random(100, WIDTH)
    x[[37, 81]] = 8e9
    np.savez("rows.npz", x=x)
    model = classifier(f"{batch},{WIDTH}", np.abs(weights()))
    flags = ["--nnpa=z16", f"--placement={placement}", "--input=rows.npz"]
    text = " ".join(run_check(model, *flags, status=3).stdout.split())
    assert "the run on row 37 of rows.npz stops at MatMul 'product': range violation" in text
    assert "--nnpa-fallback" in text and ("1 later call failed" in text) == (batch != "N")

    report = check(model, [{"x": x[:20]}, {"x": x}], placement=placement, save_placement="p.json")
    assert report["stop"] == {"sample": 1, "row": 37} and report["fault"]["cause"] == "overflow"
    assert check(model, {"x": x}, placement="p.json")


def test_each_sample_is_reported_in_its_own_variant():
    model, small, large = fraud_lstm(), transactions(1), transactions(64)
    report = check(model, [small, large], placement="auto")
    first, second = report["by_sample"]
    assert (first["variant"], first["offloaded"]) == (0, 0) and second["offloaded"] > 0.99
    assert first["estimated_ms"]["total"] == first["estimated_cpu_only_ms"]
    assert second["estimated_ms"]["total"] < second["estimated_cpu_only_ms"]
    assert report["offloaded"] == pytest.approx(64 / 65, rel=1e-2) and report["warnings"] == []
    assert by_name(report)["lstm"]["own_error"] > 1e-4


def test_a_variant_that_no_sample_takes_is_warned_of():
    """The value would be a range violation, but the sample stays on the CPU."""
    inputs = transactions(1)
    inputs["x"][0, 0, 0] = np.nan
    np.savez("one.npz", **inputs)
    flags = ["--nnpa=z16", "--input=one.npz"]
    report = json.loads(run_check(fraud_lstm(), *flags, "--json", status=0).stdout)
    lstm = by_name(report)["lstm"]
    assert (lstm["device"], lstm["range_violation"], report["offloaded"]) == ("cpu", False, 0)
    text = " ".join(run_check(fraud_lstm(), *flags, status=0).stdout.split())
    assert "warning: no sample takes variant 1" in text and "Variant 0 serves one.npz" in text


def test_a_node_is_blamed_only_in_the_samples_that_offload_it():
    model = classifier(f"N,{WIDTH}", np.abs(weights()))
    huge = {"x": np.full((1, WIDTH), 8e9, np.float32)}
    report = check(
        model, [huge, {"x": random(64, WIDTH)}], placement="auto", max_relative_error=1e-5
    )
    assert report["fault"]["cause"] == "rounding" and not report["nodes"][0]["range_violation"]


def test_offloading_at_a_loss_is_warned_of():
    report = check(fraud_lstm(), [transactions(64), transactions(1)], html="report.html")
    (warning,) = report["warnings"]
    assert report.passed and warning.startswith("offloading loses time on sample 1: an estimated")
    assert warning in str(report) and "offloading loses" in Path("report.html").read_text()
    assert check(fraud_lstm(), transactions(64))["warnings"] == []


@pytest.mark.parametrize(
    "shape, nodes, holds_scores",
    [
        ("N,64", "y = Add(p, b)", True),
        ("N,64", "y = Softmax(p)", True),
        ("N,64", "y = LogSoftmax(p)", True),
        ("N,5,64", "y = Add(p, b)", True),
        ("N,64", "last_hidden_state = Add(p, b)", True),
        ("N,64", "next_state_class = Softmax(p)", True),
        ("N,64", "state = Relu(p)", True),
        ("N,64", "q = Sigmoid(p)  y = Max(q, b)", True),
        ("N,64", "y = Tanh(p)", True),
        ("N,64", "y = LayerNormalization(p, b)", True),
        ("N,5,64", "q = MatMul(p, w)  y = Add(p, q)", True),
        ("N,5,64", "logits = LayerNormalization(p, b)", True),
        ("N,5,64", "q = LayerNormalization(p, b)  state = Sigmoid(q)", True),
        ("N,5,64", "q = LayerNormalization(p, b)  state = LogSoftmax(q)", True),
        ("N,5,64", "q = LayerNormalization(p, b)  state = Relu(q)", True),
        ("N,5,64", "length = ReduceL2(x, last)  cosine = Div(p, length)", True),
        ("N,64", "pooler_output = Tanh(p)", False),
        ("N,64", "embedding = LpNormalization(p)", False),
        ("N,5,64", "y = LayerNormalization(p, b)", False),
        ("N,5,64", "q = MatMul(p, w)  hidden = Add(p, q)", False),
        ("N,5,64", "all, y = GRU<hidden_size=2>(p, gates, recurrence)", False),
        ("N,5,64", "y = GRU<hidden_size=2, linear_before_reset=1>(p, gates, recurrence)", False),
    ],
)
def test_hidden_states_get_no_flips(shape, nodes, holds_scores):
    name = nodes.split(" = ")[-2].split()[-1]
    model = parse(
        f"(float[{shape}] x) => ({name}) {{ p = MatMul(x, w)  {nodes} }}",
        w=random(64, 64) / 8,
        b=random(64),
        last=[-1],
        gates=random(1, 6, 64),
        recurrence=random(1, 6, 2),
    )
    (output,) = check(model, [random(9, *map(int, shape.split(",")[1:]))])["outputs"]
    assert (output["decisions"] > 0) == (output["top1_agreement"] is not None) == holds_scores


def test_a_threshold_passes_over_hidden_states_unless_it_names_them():
    model = parse(
        "(float[N,64] x) => (h, y) { h = Tanh(x)  p = MatMul(h, w)  y = Sigmoid(p) }",
        w=random(64, 1),
    )

    def count(threshold):
        report = check(model, [random(3, 64)], threshold=threshold)
        return [output["decisions"] for output in report["outputs"]], skips(report)

    warning = "--threshold skips an output that seems to be a hidden state: 'h'"
    assert count(0.5) == ([0, 3], [warning]) and count({"h": 0.5}) == ([3 * 64, 0], [])


def skips(report):
    return [warning for warning in report["warnings"] if " skips " in warning]


@pytest.mark.parametrize("activation", ["Relu", "Softmax", "Tanh"])
def test_classes_that_flip_fail_beside_an_output_that_holds(activation):
    model = parse(
        f"""(float[N,64] x) => (klass, risk) {{
            p = MatMul(x, w)  klass = {activation}(p)  risk = MatMul(x, v) }}""",
        w=(1 + random(64, 10) / 500) / 64,
        v=np.tile(np.float32([1, 0]), (64, 1)),
    )
    inputs = {"x": np.abs(random(200, 64))}
    actual = compile_model(model, nnpa="z16", placement="all").run(inputs)[0]
    flips = np.sum(actual.argmax(1) != run_onnxruntime(model, inputs)[0].argmax(1))
    report = check(model, inputs, max_flips=0)
    assert flips > 0 and not report.passed and skips(report) == []
    assert [output["flips"] for output in report["outputs"]] == [pytest.approx(flips, abs=2), 0]


@pytest.mark.parametrize(
    "outputs, classes, decisions", [("h", 1, [15]), ("h, y", 1, [15, 0]), ("h, y", 4, [0, 15])]
)
def test_a_limit_on_flips_counts_hidden_states_or_says_that_it_does_not(
    outputs, classes, decisions
):
    model = parse(
        f"""(float[N,5,64] x) => ({outputs}) {{
            p = MatMul(x, w)  h = LayerNormalization(p, b)  y = MatMul(h, v) }}""",
        w=random(64, 64),
        b=random(64),
        v=random(64, classes),
    )
    report = check(model, [random(3, 5, 64)], max_flips=15)
    assert [output["decisions"] for output in report["outputs"]] == decisions
    warning = "--max-flips skips an output that seems to be a hidden state: 'h'"
    assert skips(report) == ([] if decisions[0] else [warning])
    assert (warning in str(report)) == (not decisions[0])


def test_a_long_check_shows_progress_in_a_log():
    """The sample comes through a pipe, which keeps the check waiting."""
    onnx.save(classifier("1,64", random(64, 8)), "model.onnx")
    np.save("rows.npy", random(3, 64))
    os.mkfifo("slow.npy")
    command = [EXECUTABLE, "check", "model.onnx", "--nnpa=z16", "--input=slow.npy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        shown = process.stderr.readline() if select.select([process.stderr], [], [], 60)[0] else b""
        Path("slow.npy").write_bytes(Path("rows.npy").read_bytes())
        text, _ = process.communicate()
    assert shown.endswith(b": 5 s\n") and text.startswith(b"PASS")
