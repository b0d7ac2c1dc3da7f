"""Libraries that are built on ONNX Runtime give its results under `replace_onnxruntime`."""

import subprocess

import pytest

from dependents import LIBRARIES

from .commands import BUILD, REPOSITORY


@pytest.mark.slow
def test_each_library_runs_unchanged():
    python, script = BUILD / "dependents/bin/python", REPOSITORY / "bench/dependents.py"
    command = [python, script, BUILD / "zoo/dependents", "--seconds=0"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(f"| {name} |" in result.stdout for name in LIBRARIES)
