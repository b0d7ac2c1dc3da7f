"""`stickle check` as a command and as a function: what it prints, takes and refuses."""

import json
from pathlib import Path

import numpy as np
import pytest

import stickle
from oracle import parse, random

from . import models
from .models import WIDTH, check, run_check, sample

USUAL = ["--nnpa", "z16", "--placement", "all", "--input", "a.npz"]


def test_the_text_leads_with_the_verdict_and_fits_a_screen():
    model = models.drifting(30)
    for node in model.graph.node:
        node.name = f"/a/long/path/of/modules/as/an/exporter/writes/it/é\x1b[2J/{node.name}"
    text = run_check(model, *USUAL, "--max-relative-error=1e-3", status=3).stdout
    lines = text.splitlines()
    assert lines[0].startswith("FAIL") and "relative error" in lines[1]
    assert lines[2].startswith("First node at fault: MatMul '/a/long/")
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert "cost model estimates" in text and "conversions" in text and "\x1b" not in text


def test_the_status_describes_the_model_as_given():
    result = run_check(models.overflowing(), *USUAL, "--save-placement=p.json", status=3)
    assert "Saved p.json, which moves 1 node" in result.stdout
    assert result.stderr == "error: the model fails the check\n"

    np.random.seed(0)
    flags = ["--target=z16", "--placement=p.json", "--input=a.npz"]
    result = run_check(models.overflowing(), *flags, status=0)
    assert result.stdout.startswith("PASS") and result.stderr == ""


def test_a_placement_that_cannot_be_written_is_not_called_saved():
    result = run_check(models.overflowing(), *USUAL, "--save-placement=/dev/full", status=1)
    assert result.stdout.startswith("FAIL") and "Saved" not in result.stdout
    assert "cannot write '/dev/full': No space left" in result.stderr


def test_any_placement_that_compiles_can_be_added_to():
    Path("p.json").write_text(
        r'{"version": 01, "rules": [{"device": "cpu", "comment": "\ud800", "node": "tanh"}]}'
    )
    flags = ["--nnpa=z16", "--input=a.npz", "--placement=p.json", "--save-placement=p.json"]
    run_check(models.sound(), *flags, status=0)
    (rule,) = json.loads(Path("p.json").read_text())["rules"]
    assert rule == {"node": "tanh", "device": "cpu", "comment": "\ufffd"}


def test_a_fallback_hides_no_fault():
    run_check(models.overflowing(), *USUAL, "--nnpa-fallback", status=3)


def test_min_offload_says_what_would_help():
    model = parse(f"(float[N,{WIDTH}] x) => (y) {{ a = Abs(x)  [root] y = Sqrt(a) }}")
    text = run_check(model, *USUAL, "--min-offload=0.95", status=3).stdout
    assert "50.0% in Sqrt 'root'" in text and "--nnpa z17" in " ".join(text.split())


def test_nodes_that_differ_only_in_their_times_share_their_advice():
    model = parse("(float[N,64] x, float[N,256] z) => (y, w) { y = Relu(x)  w = Relu(z) }")
    np.savez("two.npz", x=random(4, 64), z=random(4, 256))
    flags = ["--nnpa=z16", "--input=two.npz"]
    nodes = json.loads(run_check(model, *flags, "--json", status=0).stdout)["nodes"]
    assert nodes[0]["reason"] != nodes[1]["reason"]
    text = " ".join(run_check(model, *flags, status=0).stdout.split())
    assert "100% in 2 Relu nodes" in text and "an estimated" not in text


def test_ways_to_give_several_samples():
    model = parse("(float[N,64] x, float[64] b) => (y) { y = Add(x, b) }")
    np.save("b.npy", random(64))
    for name, rows in ("one", 1), ("two", 2):
        np.save(f"{name}.npy", random(rows, 64))
        np.savez(f"{name}.npz", x=random(rows, 64))
    for sources, expected in [
        ("one.npz b=b.npy two.npz", ["one.npz", "two.npz"]),
        ("x=one.npy b=b.npy x=two.npy b=b.npy", ["x=one.npy", "x=two.npy"]),
    ]:
        flags = [f"--input={source}" for source in sources.split()]
        report = json.loads(run_check(model, "--nnpa=z16", "--json", *flags, status=0).stdout)
        assert report["samples"] == expected
        assert report["nodes"][0]["flops"] == 1.5 * 64


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--input=a.npz"], 2, "--nnpa z16 or --nnpa z17"),
        (["--input=a.npz", "--precision=strict"], 2, "--precision 16bit"),
        (["--nnpa=z16"], 1, "missing input 'x'"),
        ([*USUAL, "--input=absent.npz"], 1, "cannot read 'absent.npz'"),
        ([*USUAL, "--input=narrow.npz"], 1, "narrow.npz: input 'x'"),
        ([*USUAL, "--max-relative-error=nan"], 2, "not a number from 0 up"),
        ([*USUAL, "--min-offload=95"], 2, "not a number from 0 to 1"),
        ([*USUAL, "--max-flips=-1"], 2, "not a number from 0 up"),
        ([*USUAL, "--threshold=0,9"], 2, "'0,9' is not of the form"),
        ([*USUAL, "--threshold=yy=0.9"], 1, "no output 'yy'; did you mean 'y'?"),
        ([*USUAL, "--html=model.onnx"], 2, "would overwrite"),
        ([*USUAL, "--save-placement=a.npz"], 2, "would overwrite"),
        ([*USUAL, "--save-placement=same", "--html=./same"], 2, "the same file"),
        ([*USUAL, "--save-placement=absent/p.json"], 1, "no such folder"),
    ],
)
def test_refusals(flags, status, message):
    np.savez("narrow.npz", x=random(2, 3))
    result = run_check(models.sound(), *flags, status=status)
    assert message in result.stderr and result.stdout == ""


def test_a_gate_that_could_not_fail_is_refused():
    model = parse("(float[N,1] x) => (y) { y = Sigmoid(x) }")
    with pytest.raises(stickle.Error, match="give --threshold"):
        check(model, [random(5, 1)], max_flips=0)


def test_what_has_no_cpu_build_is_refused():
    Path("written.mlir").write_text("""
        func.func @main(%x: tensor<2x9xf32>) -> tensor<*xf32> {
          %s = "zhigh.Stick"(%x) {layout = "2D"} : (tensor<2x9xf32>) -> tensor<*xf16>
          %r = "zhigh.Relu"(%s) : (tensor<*xf16>) -> tensor<*xf16>
          %y = "zhigh.Unstick"(%r) : (tensor<*xf16>) -> tensor<*xf32>
          return %y : tensor<*xf32>
        }""")
    with pytest.raises(stickle.Error, match="no CPU build"):
        stickle.check("written.mlir", [random(2, 9)], nnpa="z16")
    stickle.compile("written.mlir", output="written.so")
    with pytest.raises(stickle.Error, match="compiled already"):
        stickle.check("written.so", [random(2, 9)], nnpa="z16")


def test_the_python_function():
    np.savez("stored.npz", **sample())
    report = check(models.underflowing(), [sample(), Path("stored.npz")])
    assert not report and report["samples"] == ["sample 0", "stored.npz"]
    assert str(report).startswith("FAIL") and "MatMul 'tiny'" in str(report)

    with pytest.raises(stickle.Error, match=r"^sample 1: input 'x'"):
        check(models.sound(), [sample(), {"x": random(3)}])
    with pytest.raises(TypeError, match="unknown option 'max_error'"):
        check(models.sound(), sample(), max_error=1)
    Path("p.json").write_text('{"rules": [{"node": "absent", "device": "cpu"}]}')
    with pytest.warns(UserWarning, match="matches no node") as caught:
        assert check(models.sound(), sample(), placement="p.json")
    assert len(caught) == 1


def test_empty_and_narrow_tensors():
    model = parse("(float16[N,64] file) => (y) { a = Tanh(file)  y = Mul(a, file) }")
    report = check(model, [{"file": random(rows, 64, dtype=np.float16)} for rows in (0, 3)])
    assert report.passed and all(0 < node["own_error"] < 2e-3 for node in report["nodes"])
