"""The guide to adding an operator is true, and the table of operators is the importer's."""

import re
import subprocess
from pathlib import Path

from stickle._compiler import EXECUTABLE

ROOT = Path(__file__).parents[3]
PAGE = "docs/onnx-operators.md"
TEXT = (ROOT / PAGE).read_text()


def blocks(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_the_rows_shown_are_the_importers():
    source = (ROOT / "src/import/onnx/ops/Elementwise.cpp").read_text()
    for block in blocks("cpp"):
        assert block in source


def test_the_test_shown_passes():
    (block,) = blocks("python")
    names = {}
    exec(block, names)
    names["test_softsign"]()


def test_the_commands_shown_give_the_table_shown(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / PAGE).write_text(TEXT + "| Stale | 1+ | |\n")
    (tmp_path / "build").symlink_to(EXECUTABLE.parents[1])
    (block,) = blocks("sh")
    subprocess.run(["bash", "-ec", block], cwd=tmp_path, check=True)
    assert (tmp_path / PAGE).read_text() == TEXT, f"the table is stale; run\n{block}"
