"""A model for each kind of fault that fuzzing has found."""

import pytest

import stickle
from oracle import compile_model, parse


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[2] x, int64[1] axes) => (y) { y = Squeeze(x, axes) }", "cannot arrange 2 elem"),
        ("(float[2] x, int64[4000] s) => (y) { y = Expand(x, s) }", "4000 dimensions"),
    ],
)
def test_refused(graph, message):
    with pytest.raises(stickle.Error, match=message):
        compile_model(parse(graph))
