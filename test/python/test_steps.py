"""The pipeline as a user meets it: `--timing`, `--remarks`, `--emit` and `stickle-opt --help`."""

import re
import subprocess
from pathlib import Path

import pytest

from stages import STICKLE

REPOSITORY = Path(__file__).parents[2]
DIGITS = REPOSITORY / "examples/digits/digits.onnx"
BEFORE_STEPS = ["import"]
AFTER_STEPS = ["describe", "translate-to-llvm", "llvm-codegen", "link"]
SUMS = ["rest", "total"]


def compile_model(*flags, model=DIGITS):
    command = [STICKLE, "compile", model, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def read_times(result):
    rows = [re.fullmatch(r" *(-?\d+\.\d) ms  (\S+)", line) for line in result.stderr.splitlines()]
    assert all(rows), result.stderr
    return [(row[2], float(row[1])) for row in rows]


def list_timed(*flags):
    return [name for name, _ in read_times(compile_model("--timing", *flags))]


@pytest.fixture(scope="module")
def steps():
    """Every step in the order in which they run, with repeats."""
    names = list_timed("--emit", "memory")
    assert names[:1] + names[-3:] == [*BEFORE_STEPS, "describe", *SUMS]
    return names[1:-3]


def test_timing_lists_all_the_work_and_changes_nothing(steps, tmp_path):
    library = tmp_path / "digits.so"
    plain, untimed = compile_model("-o", library), library.read_bytes()
    timed = compile_model("-o", library, "--timing")
    assert (timed.stdout, library.read_bytes(), plain.stderr) == (plain.stdout, untimed, "")
    names, milliseconds = zip(*read_times(timed), strict=True)
    assert list(names) == BEFORE_STEPS + steps + AFTER_STEPS + SUMS
    # Each row is rounded to a tenth.
    assert sum(milliseconds[:-1]) == pytest.approx(milliseconds[-1], abs=0.05 * len(names))


def test_timing_precedes_an_error(tmp_path):
    (tmp_path / "empty.mlir").touch()
    with pytest.raises(subprocess.CalledProcessError) as failure:
        compile_model("--timing", model=tmp_path / "empty.mlir")
    assert re.search(r"ms  import\n.*ms  total\nerror: ", failure.value.stderr, re.DOTALL)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("insert-copies", "insert-copies"),
        ("clean-up", "clean-up"),
        # This is a stage as well as a step.
        ("place", "clean-up-if-offloaded"),
    ],
)
def test_emit_stops_where_it_is_told(name, last, steps):
    assert list_timed("--emit", name)[1:-3] == steps[: steps.index(last) + 1]


def test_each_step_is_described_in_its_own_words(steps):
    command = [STICKLE.with_name("stickle-opt"), "--help"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    described = dict(re.findall(r"^ +--(\S+) +- +([A-Z].*\.)$", listing, re.MULTILINE))
    assert len({described[step] for step in steps}) == len(set(steps))


def test_each_step_has_a_lit_test_of_its_name(steps):
    tested = {path.stem for path in (REPOSITORY / "test/lit").rglob("*.mlir")}
    assert sorted(set(steps) - tested) == []


def test_remarks_say_what_each_product_got_and_missed(tmp_path):
    flags = ["--target", "x86-64-v3", "-o", tmp_path / "model.so"]
    assert compile_model(*flags).stderr == ""
    remarks = compile_model(*flags, "--remarks").stderr.splitlines()
    assert remarks[:2] == [
        "remark: Gemm 'dense1': missed direct: the weights may not fit the L1 cache",
        "remark: Gemm 'dense1': uses gemm with the micro-kernel f32_fma on a tile of 6x16",
    ]
    assert sum(": uses " in line for line in remarks) == 3
