"""Follows the manual as a reader would: runs its `sh` and `python` blocks, and its links."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from .commands import BUILD, EXECUTABLE, REPOSITORY, execute, succeed

DIGITS = REPOSITORY / "examples/digits"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A block that shows parts of what `stickle compile` prints with these arguments.
EXCERPT = re.compile(r"^<!-- ir: (.*?) -->\n+```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = sorted(
    str(path.relative_to(REPOSITORY))
    for pattern in ("*.md", "docs/*.md", "examples/*.md", "bench/*.md")
    for path in REPOSITORY.glob(pattern)
)
GUIDES = """c-api check cli deploying-to-ibm-z from-onnx-mlir from-onnxruntime java nnpa
    python sessions simulator sixteen-bits""".split()  # noqa: SIM905


@pytest.fixture
def run_shell():
    """Lays out what the pages take for granted: a built checkout, a model and its inputs."""
    shutil.copy(DIGITS / "digits.onnx", "model.onnx")
    for name in ("inputs.npz", "sample.npz"):
        shutil.copy(DIGITS / "held_out.npz", name)
    for name in ("examples", "lib", "test"):
        Path(name).symlink_to(REPOSITORY / name)
    Path("build").symlink_to(BUILD)
    Path(".venv").symlink_to(sys.prefix)
    environment = os.environ | {
        "PATH": f"{EXECUTABLE.parent}:{os.environ['PATH']}",
        "HOME": os.getcwd(),
    }
    # These tests run under `make`, so here it only shows that it knows the target.
    preamble = f"""
        make() {{ command make --dry-run -C {shlex.quote(str(REPOSITORY))} "$@" >/dev/null; }}
        cc() {{ clang "$@"; }}
    """
    return lambda code: execute("bash", "-ec", preamble + code, env=environment)


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "examples/README.md",
        *(f"docs/{name}.md" for name in GUIDES),
        pytest.param("docs/scoring-transactions.md", marks=pytest.mark.slow),
    ],
)
def test_the_examples_work(page, run_shell):
    blocks = FENCE.findall(EXCERPT.sub("", (REPOSITORY / page).read_text()))
    assert {"sh", "python"} & {language for language, _ in blocks}
    variables = {}
    for language, code in blocks:
        if language == "sh":
            run_shell(code)
        elif language == "python":
            exec(code, variables)
        elif language == "mlir":
            Path("snippet.mlir").write_text(code)
            succeed("bench", "snippet.mlir", "--seconds=0")


@pytest.mark.parametrize(
    ("arguments", "excerpt"),
    [
        pytest.param(*found, id=f"{page}: {found[0]}")
        for page in PAGES
        for found in EXCERPT.findall((REPOSITORY / page).read_text())
    ],
)
def test_the_ir_shown_is_what_the_compiler_prints(arguments, excerpt):
    """The excerpt's lines occur in order. `...` is any text, and a long line may be wrapped."""
    model, *flags = arguments.split()
    printed = "".join(succeed("compile", REPOSITORY / model, *flags, "-o", "-").split())
    position = 0
    for line in excerpt.splitlines():
        for part in "".join(line.split()).split("..."):
            position = printed.find(part, position)
            assert position >= 0, line
            position += len(part)


def read_prose(path):
    return FENCE.sub("", path.read_text())


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    source = REPOSITORY / page
    for name, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(source)):
        target = source.parent / name if name else source
        assert target.exists(), name
        assert not anchor or anchor in list_anchors(target), f"{name}#{anchor}"
