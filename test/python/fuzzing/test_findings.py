"""A model for each kind of fault that fuzzing has found."""

import numpy as np
import pytest

import stickle
from oracle import assert_matches, compile_model, parse, random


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


@pytest.mark.parametrize("length", ["6", "N"])
def test_a_huge_divisor_does_not_overflow(length):
    graph = f"""(float[{length}] x) => (y) {{
        parts = SplitToSequence(x, size)  y = ConcatFromSequence<axis=0, new_axis=1>(parts) }}"""
    x = random(6)
    assert_matches(compile_model(parse(graph, size=2**63 - 1)).run([x]), [x[None]])


def test_a_constant_is_not_read_in_a_shape_that_only_run_time_can_refuse():
    graph = "(int64[1] s) => (y) { a = Reshape(w, s)  b = Reshape(a, large)  y = Sin(b) }"
    compiled = compile_model(parse(graph, w=random(100), large=[2**20]))
    with pytest.raises(stickle.Error, match=r"Reshape 'b'.*100 elements"):
        compiled.run([np.int64([100])])
