"""The `stickle` command, apart from its tensor files."""

import hashlib
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from oracle import assert_matches, parse

from .commands import BUILD, EXECUTABLE, execute, fail, succeed


def test_compile_then_run(scorer):
    summary = succeed("compile", scorer.onnx)
    assert summary.startswith("scorer.so: ") and summary.endswith(", CPU only\n")
    inputs = scorer.inputs()
    np.savez("in.npz", **inputs)
    for model in ("scorer.so", scorer.onnx):
        assert succeed("run", model, "--input", "in.npz", "-o", "résultat final.npz") == ""
        with np.load("résultat final.npz") as outputs:
            assert list(outputs) == ["score", "negated"]
            assert_matches(list(outputs.values()), scorer.expected(inputs))


def test_run_summarizes_without_an_output_file(scorer):
    inputs = scorer.inputs(rows=3) | {"ids": np.array([1, -2, 2**40])}
    np.savez("in.npz", **inputs)
    score, negated = succeed("run", scorer.library, "--input", "in.npz").splitlines()
    assert negated.split() == ["negated", "int64[3]", "-1", "2", str(-(2**40))]
    assert score.startswith("score    float32[3, 4]  min 0")
    assert float(score.split()[-1]) == pytest.approx(scorer.expected(inputs)[0].max(), rel=1e-4)


def test_emit_prints_a_stage(scorer):
    assert "func.func @main" in succeed("compile", scorer.onnx, "--emit", "import")
    assert os.listdir() == []


def test_inspect_says_the_same_of_a_model_and_its_library(scorer):
    description = json.loads(succeed("inspect", scorer.library, "--json"))
    assert description == json.loads(succeed("inspect", scorer.onnx, "--json"))
    assert description["sha256"] == hashlib.sha256(scorer.onnx.read_bytes()).hexdigest()
    assert description["inputs"][0] == {"name": "amounts", "type": "float32", "shape": ["rows", 3]}
    lines = [line.split() for line in succeed("inspect", scorer.library).splitlines()]
    assert ["input", "ids", "int64[rows]"] in lines
    assert ["cpu", "MatMul", "dense"] in [line[2:] for line in lines]


def test_inspect_reads_a_library_for_another_machine(scorer):
    succeed("compile", scorer.onnx, "--target", "z15", "--shape", "amounts=7x-1", "-o", "z.so")
    description = json.loads(succeed("inspect", "z.so", "--json"))
    assert (description["target"], description["inputs"][0]["shape"]) == ("z15", [7, 3])
    assert "compiled for IBM Z" in fail("bench", "z.so")


def test_other_files_are_refused(scorer):
    Path("cut.so").write_bytes(scorer.library.read_bytes()[:3000])
    for command in ("inspect", "run"):
        assert "truncated or damaged" in fail(command, "cut.so")
        assert "not a model compiled by Stickle" in fail(command, BUILD / "lib/libstickle.so")
        assert "'absent.onnx': No such file" in fail(command, "absent.onnx")
    assert "is compiled already" in fail("compile", scorer.library)


def test_bench_reports_latencies_and_a_profile(scorer):
    flags = ["--seconds=0.02", "--size=rows=300", "--threads=1", "--callers=2", "--profile"]
    report = json.loads(succeed("bench", scorer.library, *flags, "--json", "--trace=trace.json"))
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert (report["threads"], report["callers"]) == (1, 2)
    assert [tensor["shape"] for tensor in report["inputs"]] == [[300, 3], [300]]
    assert 0 < sum(row["share"] for row in report["profile"]) <= 1

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events} == {row["name"] for row in report["profile"]}
    text = succeed("bench", scorer.library, *flags)
    assert all(word in text for word in ("median", "p99", "GFLOP/s", "dense"))
    assert "no input has a size 'row'" in fail("bench", scorer.library, "--size", "row=2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "expected a command: compile, run, "),
        ("m.onnx", "unknown command 'm.onnx'; the commands are compile, run, "),
        ("--EmitLib m.onnx", "'--EmitLib' is a flag of onnx-mlir, which 'stickle onnx-mlir' takes"),
        ("compile m.onnx -O3", "'-O3' is a flag of onnx-mlir"),
        ("compil m.onnx", "unknown command 'compil'; did you mean 'compile'?"),
        ("compile", "MODEL is required"),
        ("compile --targt z16 m.onnx", "unknown option '--targt'; did you mean '--target'?"),
        ("compile m.onnx --target natve", "did you mean 'native'?"),
        ("compile m.onnx --dim rows", "'rows' is not of the form NAME=N"),
        ("compile m.onnx --dim rows=-1", "'rows=-1' is not of the form NAME=N"),
        ("compile m.onnx --shape x=1x", "'x=1x' is not of the form"),
        ("run m.onnx in.npz", "unexpected argument 'in.npz'; each input follows an --input"),
        ("run m.onnx --threads 0", "--threads"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    assert message in fail(*arguments.split(), status=2)


def test_compile_flags_are_refused_for_a_library(scorer):
    assert "--nnpa applies to a model" in fail("run", scorer.library, "--nnpa", "z16", status=2)


def test_no_output_replaces_a_file_that_is_read(scorer):
    shutil.copy(scorer.onnx, "m.onnx")
    inputs = scorer.inputs()
    np.savez("amounts.npz", amounts=inputs["amounts"])
    np.save("ids.npy", inputs["ids"])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    sources = ["m.onnx", "-i", "amounts.npz", "-i", "ids=ids.npy"]
    for path in before:
        for command, flag in (("run", "-o"), ("bench", "--trace")):
            assert "would overwrite" in fail(command, *sources, flag, f"./{path}", status=2)
    for flag in ("--save-config-file", "--nnpa-save-device-placement-file"):
        assert "would overwrite" in fail("onnx-mlir", "m.onnx", flag, "m.onnx", status=2)
    placed = ["m.onnx", "--placement", "ids.npy"]
    assert "would overwrite" in fail("compile", *placed, "-o", "ids.npy", status=2)
    assert "would overwrite the model 'm.onnx'" in fail("compile", "m.onnx", "-o", "./m.onnx")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_disk_leaves_the_old_outputs(scorer):
    np.savez("in.npz", **scorer.inputs(1000))
    output = Path("o" * 251 + ".npz")
    succeed("run", scorer.library, "-i", "in.npz", "-o", output)
    old = output.read_bytes()
    command = ["prlimit", "--fsize=999", EXECUTABLE, "run", scorer.library, "-i", "in.npz"]
    assert "File too large" in execute(*command, "-o", output, status=1).stderr
    assert output.read_bytes() == old and len(os.listdir()) == 2


@pytest.mark.parametrize("interrupt", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_temporary_files(scorer, interrupt):
    os.mkdir("tmp")
    np.savez("in.npz", **scorer.inputs())
    # It waits here for a reader, with its samples and the compiler's signal handlers in place.
    os.mkfifo("page")
    check = [EXECUTABLE, "check", scorer.onnx, "--nnpa=z16", "-i", "in.npz", "--html=page"]
    with subprocess.Popen(["env", "--default-signal", "TMPDIR=tmp", *check]) as process:
        while process.poll() is None and not any(Path("tmp").glob("*/*")):
            time.sleep(0.001)
        process.send_signal(interrupt)
    assert process.returncode == -interrupt
    assert os.listdir("tmp") == []


def test_a_library_cannot_pass_for_a_model(scorer):
    shutil.copy(scorer.library, "sent.onnx")
    assert "is native code, not a model" in fail("bench", "sent.onnx")
    with pytest.raises(stickle.Error, match="compiled already"):
        stickle.InferenceSession("sent.onnx")


def test_flags_that_would_mislead_are_explained(scorer):
    idle = execute(EXECUTABLE, "inspect", scorer.onnx, "--placement", "all").stderr
    assert idle.startswith("warning: --placement has no effect without an accelerator")
    message = fail("bench", scorer.onnx, "--target", "z16")
    assert str(scorer.onnx) in message and "--nnpa z16 in place of --target" in message


def test_version_and_help():
    assert succeed("--version") == f"stickle {stickle.__version__}\n"
    assert "stickle run model.onnx --input" in succeed("run", "--help")


@pytest.mark.parametrize(("no_color", "start"), [("", b"\x1b[1;31merror:"), ("1", b"error:")])
def test_errors_are_coloured_on_a_terminal(no_color, start):
    reader, writer = pty.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([EXECUTABLE, "oops"], stderr=writer, env=environment, check=False)
    assert os.read(reader, 100).startswith(start)
    os.close(reader)
    os.close(writer)


def test_a_long_compile_shows_progress_on_a_terminal(scorer):
    os.mkfifo("slow.onnx")
    reader, writer = pty.openpty()
    command = [EXECUTABLE, "compile", "slow.onnx"]
    with subprocess.Popen(command, stderr=writer, env={"TERM": "xterm"}) as process:
        os.close(writer)
        shown = b""
        while b"1 s" not in shown and select.select([reader], [], [], 30)[0]:
            shown += os.read(reader, 100)
        Path("slow.onnx").write_bytes(scorer.onnx.read_bytes())
    os.close(reader)
    assert process.returncode == 0 and shown.startswith(b"\rcompiling slow.onnx: 1 s")


def test_names_stay_text():
    name, output = 'a=b/../"\x1b[2J\né%s', '/head/../"\né%s:0'
    model = parse("(float[2] x) => (y) { y = Neg(x) }")
    node = model.graph.node[0]
    node.name = node.input[0] = model.graph.input[0].name = name
    node.output[0] = model.graph.output[0].name = output
    onnx.save(model, "odd.onnx")
    succeed("compile", "odd.onnx")
    np.save("x=1.npy", np.float32([1, 2]))

    succeed("run", "odd.so", "--input", f"{name}=x=1.npy", "-o", "out.npz")
    assert np.load("out.npz")[output].tolist() == [-1, -2]
    assert json.loads(succeed("inspect", "odd.so", "--json"))["nodes"][0]["name"] == name
    printed = succeed("inspect", "odd.so") + succeed("bench", "odd.so", "--profile", "--seconds=0")
    assert "\x1b" not in printed + fail("run", "odd.so")
