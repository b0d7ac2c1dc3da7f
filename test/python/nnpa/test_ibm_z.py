"""Libraries for IBM Z: run under QEMU where it can, and read in disassembly where it cannot."""

import os
import subprocess

import pytest

import stickle
from emulated import run_emulated
from oracle import assert_matches, parse, random, run_onnxruntime
from stickle._compiler import EXECUTABLE

SIMULATOR = EXECUTABLE.parent.parent / "lib/s390x/libzdnn-sim.so"


@pytest.fixture
def model():
    return parse(
        """(float[T,B,9] x) => (y) {
            steps, h = LSTM<hidden_size=5>(x, w, r)  p = MatMul(h, m)  q = Add(p, b)
            y = Erf(q) }""",
        w=random(1, 20, 9),
        r=random(1, 20, 5) / 2,
        m=random(5, 70),
        b=random(70),
    )


def build(model, folder, *flags):
    source, library = folder / "model.onnx", folder / "model.so"
    source.write_bytes(model.SerializeToString())
    command = [EXECUTABLE, "compile", source, "-o", library, "--placement", "all", *flags]
    subprocess.run(command, check=True, capture_output=True)
    return library


def test_a_big_endian_library_runs_on_the_simulator(model, tmp_path):
    library = build(model, tmp_path, "--target", "z15", "--nnpa", "z16")
    x = random(4, 3, 9)
    assert_matches(
        run_emulated(library, "z15", [x], SIMULATOR), run_onnxruntime(model, {"x": x}), 4e-3
    )
    with pytest.raises(stickle.Error, match=r"needs the NNPA accelerator of a z16.*libzdnn\.so\.0"):
        run_emulated(library, "z15", [x])


@pytest.mark.parametrize("target", ["z15", "z16", "z17"])
def test_conversion_instructions_are_used_where_they_exist(model, tmp_path, target):
    library = build(model, tmp_path, "--target", target, *["--nnpa", "z16"] * (target == "z15"))
    command = ["llvm-objdump", "-d", "--mcpu=arch15", library]
    words = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert all((name in words) == (target != "z15") for name in ("vcrnf", "vclfnh", "vclfnl"))


@pytest.mark.parametrize("machine, complaint", [("none", "has none"), ("z16", "is older")])
def test_a_missing_or_old_accelerator_is_an_error_at_load(model, tmp_path, machine, complaint):
    command = [EXECUTABLE, "run", build(model, tmp_path, "--nnpa", "z17")]
    environment = os.environ | {"STICKLE_SIM_MACHINE": machine}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "accelerator of a z17" in result.stderr and complaint in result.stderr
