"""`stickle run --expect`, on a model whose outputs are its inputs."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import stickle
from oracle import parse

from .commands import EXECUTABLE, execute, fail

ROWS = 10_000


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("expect") / "echo.onnx"
    graph = """(float[n,2] a, float[n,1] b, int64[n] c, string[n] d)
        => (p, score, id, label, half) {
        p = Identity(a) score = Identity(b) id = Identity(c) label = Identity(d)
        half = Cast<to=16>(b)
    }"""
    onnx.save(parse(graph), path)
    stickle.compile(path, output=path.with_suffix(".so"))
    return path.with_suffix(".so")


@pytest.fixture
def truth():
    """Saves the inputs, and gives the outputs as a trainer would: in float64, and flat."""
    rng = np.random.default_rng(0)
    p, score = rng.random((ROWS, 2)), rng.normal(size=ROWS)
    score[:4] = np.nan, np.inf, 0, 1
    ids, labels = 2**60 + np.arange(ROWS), rng.choice(["fraud", "honnête"], ROWS)
    np.savez("in.npz", a=np.float32(p), b=np.float32(score)[:, None], c=ids, d=labels)
    return {"p": p, "score": score, "id": ids, "label": labels}


@pytest.fixture
def compare(library):
    def run(*flags, status=0, **expected):
        np.savez("expected.npz", **expected)
        arguments = "run", library, "-i", "in.npz", "--expect", "expected.npz", *flags
        printed = execute(EXECUTABLE, *arguments, status=status).stdout
        return [" ".join(line.split()) for line in printed.splitlines()]

    return run


def test_other_types_and_shapes_and_missing_outputs_pass(compare, truth):
    assert [line.split()[:2] for line in compare(**truth)] == [["pass", name] for name in truth]
    assert compare(label=truth["label"][:, None]) == ["pass label no difference in 10000 rows"]
    compare(id=np.uint64(truth["id"]), half=np.float32(truth["score"]).astype(ml_dtypes.bfloat16))
    compare(arr_0=truth["p"], arr_1=truth["score"])


def test_one_wrong_row_among_many_is_listed(compare, truth):
    got = np.float32(truth["p"][417, 1])
    truth["p"][417, 1] += 0.001
    truth["id"][5] += 1
    truth["label"][9999], label = "\x1b[2J\n", truth["label"][9999]
    printed = compare("-o", "out.npz", status=3, **truth)
    assert [line.split()[0] for line in printed[:4]] == ["FAIL", "pass", "FAIL", "FAIL"]
    assert printed[0].startswith("FAIL p differs in 1 of 10000 rows")
    assert [line for line in printed if line[:1].isdigit()] == [
        f"417 1 {got:.9g} {truth['p'][417, 1]:.9g}",
        f"5 0 {2**60 + 5} {2**60 + 6}",
        f"9999 0 '{label}' '?[2J?'",
    ]
    assert np.load("out.npz")["p"][417, 1] == got
    compare("--max-relative-error=0.01", p=truth["p"])
    compare("--max-relative-error=inf", status=3, label=truth["label"])


@pytest.mark.parametrize(
    ("row", "value", "status"),
    [
        *[(0, 0, 3), (1, -np.inf, 3), (1, 1e300, 3), (3, np.nan, 3), (3, np.inf, 3)],
        *[(2, 1e-6, 0), (2, 1e-3, 3), (3, 1.00009, 0), (3, 1.00011, 3)],
    ],
)
def test_the_limit_and_special_values(compare, truth, row, value, status):
    truth["score"][row] = value
    compare(status=status, score=truth["score"])


def test_the_listing_is_bounded(compare, truth):
    printed = compare(status=3, p=truth["p"] + 1)
    assert [line.split()[0] for line in printed[3:-1]] == list("0123456789")
    assert printed[-1] == "and 9990 more rows"


def test_what_cannot_be_compared_fails(compare, truth):
    assert compare(status=3, p=truth["p"].T, score=truth["label"], id=truth["id"][1:]) == [
        "FAIL p float32[10000, 2], expected float64[2, 10000]",
        "FAIL score float32[10000, 1], expected string[10000]",
        "FAIL id int64[10000], expected int64[9999]",
    ]


def test_bad_files(library, truth):
    command = "run", library, "-i", "in.npz", "--expect"
    np.savez("misnamed.npz", labels=truth["label"])
    assert "did you mean 'label'?" in fail(*command, "misnamed.npz")
    np.savez("empty.npz")
    assert "records no outputs" in fail(*command, "empty.npz")
    assert "absent.npz" in fail(*command, "absent.npz")
    assert "empty" in fail(*command, "", status=2)
    assert "would overwrite" in fail(*command, "empty.npz", "-o", "empty.npz", status=2)
