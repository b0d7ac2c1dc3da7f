"""The benchmark reports what it measured, and what it could not."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from run import compare

ROOT = Path(__file__).parents[3]


def test_a_failing_model_is_reported_beside_a_working_one(tmp_path):
    for name in "broken", "digits":
        (tmp_path / name).mkdir()
        shutil.copy(ROOT / "examples/digits/held_out.npz", tmp_path / name / "inputs.npz")
    shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path / "digits/model.onnx")
    (tmp_path / "broken/model.onnx").write_text("not a model")

    command = [sys.executable, ROOT / "bench/run.py", tmp_path, "--threads=1", "--seconds=0.01"]
    result = subprocess.run(command, capture_output=True, text=True)
    rows = {line.split()[0]: line.split() for line in result.stdout.splitlines()}

    assert result.returncode == 1
    assert rows["broken"][1] == "FAILED:"
    ours, theirs, speed = (float(rows["digits"][column]) for column in (-4, -2, -1))
    assert speed == pytest.approx(theirs / ours, rel=0.01, abs=0.01)
    assert float(rows["geometric"][-1]) == speed
    assert "1 of 2 failed" in result.stdout


@pytest.mark.parametrize("wrong", [[1.0, 2.001], [1.0, np.nan], [[1.0, 2.0]]])
def test_outputs_that_differ_are_not_timed(wrong):
    with pytest.raises(ValueError, match="output"):
        compare(lambda: [np.array(wrong)], lambda: [np.array([1.0, 2.0])], 1e-4)
