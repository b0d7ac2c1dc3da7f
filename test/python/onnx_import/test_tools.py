"""The manual's table of operators."""

import subprocess
from pathlib import Path

from stickle._compiler import EXECUTABLE

MANUAL = Path(__file__).parents[3] / "docs" / "onnx-operators.md"


def test_the_manual_lists_the_importers_operators():
    table = subprocess.check_output(EXECUTABLE.with_name("print-onnx-operators"), text=True)
    assert MANUAL.read_text().endswith(table), "paste in what print-onnx-operators prints"
