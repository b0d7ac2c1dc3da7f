"""The benchmark reports what it measured, and what it could not."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from timing import compare

ROOT = Path(__file__).parents[3]


def read_tables(text):
    """Each Markdown table, by its rows' titles and then its headings."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        headings, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
        yield {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def test_a_failing_model_is_reported_beside_a_working_one(tmp_path):
    for name in "broken", "digits":
        (tmp_path / name).mkdir()
        shutil.copy(ROOT / "examples/digits/held_out.npz", tmp_path / name / "inputs.npz")
    shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path / "digits/model.onnx")
    (tmp_path / "broken/model.onnx").write_text("not a model")

    command = [sys.executable, ROOT / "bench/run.py", tmp_path, "--threads=1", "--seconds=0.01"]
    result = subprocess.run(command, capture_output=True, text=True)
    times, speeds = read_tables(result.stdout)

    assert result.returncode == 1
    assert "broken FAILED:" in result.stdout and "broken" not in speeds
    ours, theirs = (float(times["digits"][f"{engine}, ms"]) for engine in ("f32", "ORT"))
    speed = float(speeds["digits"]["f32 over ORT"])
    assert speed == pytest.approx(theirs / ours, rel=0.01, abs=0.01)
    assert float(speeds["Geometric mean"]["f32 over ORT"]) == speed
    assert "1 of 2 failed" in result.stdout


@pytest.mark.parametrize("wrong", [[1.0, 2.001], [1.0, np.nan], [[1.0, 2.0]]])
def test_outputs_that_differ_are_not_timed(wrong):
    with pytest.raises(ValueError, match="output"):
        compare(lambda: [np.array(wrong)], lambda: [np.array([1.0, 2.0])], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minilm", "bert", "resnet50"])
def test_pretrained_models_stay_close_in_sixteen_bits(name):
    command = [sys.executable, ROOT / "bench/accuracy.py", ROOT / "build/zoo/pretrained"]
    report = subprocess.check_output([*command, "--models", name], text=True)
    (table,) = read_tables(report)
    assert 0 < float(table[name]["Error"]) <= 1.5e-3
