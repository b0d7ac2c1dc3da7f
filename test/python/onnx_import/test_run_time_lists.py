"""Axes and shapes whose lengths, or whose zeros, arrive at run time."""

import itertools

import numpy as np
import pytest

import stickle
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime


def with_lists(x, *lists):
    return [{"x": x, "list": np.array(entries, np.int64)} for entries in lists]


def model_of(node, rank=3, result="y"):
    sizes = ",".join("?" * rank)
    return parse(f"(float[{sizes}] x, int64[K] list) => ({result}) {{ y = {node}(x, list) }}")


@pytest.mark.parametrize("noop", [0, 1])
@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceProd"])
def test_reductions_keep_dimensions_over_any_number_of_axes(op, noop):
    calls = with_lists(random(2, 3, 4), [], [1], [-1], [2, 0], [0, -2, 2])
    check(model_of(f"{op}<noop_with_empty_axes={noop}>"), *calls, oracle=run_onnxruntime)


@pytest.mark.parametrize(
    ("axes", "message"),
    [([3], "has no axis 3"), ([1, -2], "axis 1 is given twice"), ([0] * 4, "4 axes are given")],
)
def test_bad_axes_are_errors(axes, message):
    with pytest.raises(stickle.Error, match=message):
        compile_model(model_of("ReduceSum")).run(with_lists(random(2, 3, 4), axes)[0])


@pytest.mark.parametrize(
    ("node", "shape", "result", "lists"),
    [
        ("ReduceSum<keepdims=0>", (2, 3, 4), "float[?] y", [[0, 1], [-1, 0]]),
        ("ReduceMax<keepdims=0>", (2, 3, 4), "float y", [[], [2, 1, 0]]),
        ("ReduceSum<keepdims=0>", (5,), "y", [[], [0]]),
        ("Squeeze", (1, 3, 1), "float[?,?] y", [[0], [-1]]),
        ("Squeeze", (1, 3, 1), "float[?] y", [[2, 0], []]),
        ("Unsqueeze", (2, 3), "float[?,?,?,?] y", [[0, 1], [-1, 1]]),
        ("Reshape", (2, 3, 4), "float[?,?] y", [[6, 4], [0, -1]]),
    ],
)
def test_the_declared_rank_gives_the_length(node, shape, result, lists):
    calls = with_lists(random(*shape), *lists)
    check(model_of(node, len(shape), result), *calls, oracle=run_onnxruntime)


def test_value_info_declares_ranks_too():
    graph = """(float[2,3,4] x, int64[K] list) => (y) <float[?,?] sums> {
        sums = ReduceSum<keepdims=0>(x, list)  y = Neg(sums)
    }"""
    good, bad = with_lists(random(2, 3, 4), [1], [0, 1])
    with pytest.raises(stickle.Error, match=r"there are 2 axes, but .* declared rank needs 1"):
        check(parse(graph), good).run(bad)


def test_an_unknown_rank_names_the_option():
    model = model_of("ReduceSum<keepdims=0>")
    with pytest.raises(stickle.Error, match=r"ReduceSum 'y'.*fix the length with --shape"):
        compile_model(model)
    check(model, *with_lists(random(2, 3, 4), [1]), shapes={"list": [1]})


def reshape_by_shapes(parts, then=""):
    """`a` and `b` are the input's sizes, and `c` is another's."""
    graph = f"""(float[A,B] x, float[C] other) => ({"z" if then else "y"}) {{
        a = Shape<end=1>(x)  b = Shape<start=1>(x)  c = Shape(other)
        shape = Concat<axis=0>({parts})  y = Reshape(x, shape)  {then}
    }}"""
    return parse(graph, rest=[-1])


@pytest.mark.parametrize("then", ["", "z = Neg(y)"])
@pytest.mark.parametrize("parts", ["c, b", "c, rest", "rest, c", "b, rest", "rest, a"])
def test_a_size_of_zero_copies(parts, then):
    model = reshape_by_shapes(parts, then)
    usual, literal = compile_model(model), compile_model(model, accept=["reshape"])
    compared = 0
    for a, b, c in itertools.product([0, 2, 3], repeat=3):
        inputs = {"x": random(a, b), "other": random(c)}
        sizes = [{"a": a, "b": b, "c": c, "rest": -1}[part] for part in parts.split(", ")]
        try:
            y = inputs["x"].reshape([size or own for size, own in zip(sizes, (a, b), strict=True)])
        except ValueError:
            continue
        compared += 1
        expected = [-y if then else y]
        assert_matches(literal.run(inputs), expected)
        if then and any(size == 0 != own for size, own in zip(sizes, (a, b), strict=True)):
            with pytest.raises(stickle.Error, match=r"Reshape 'y'.* --accept 'reshape'"):
                usual.run(inputs)
        else:
            assert_matches(usual.run(inputs), expected)
    assert compared > 10


def test_sizes_from_shapes_leave_the_others_fixed():
    model = parse(
        """(float[B,S,384] x, float[T,4] flat) => (rows, halves) {
          b = Shape<end=1>(x)  s = Shape<start=1, end=2>(x)  count = Mul(b, s)
          joined = Concat<axis=0>(count, rest)  rows = Reshape(x, joined)
          grid = Concat<axis=0>(b, s, four)  cells = Reshape(flat, grid)
          split = Concat<axis=0>(b, s, two, rest)  halves = Reshape(cells, split) }""",
        rest=[-1],
        two=[2],
        four=[4],
    )
    compiled = check(model, {"x": random(2, 3, 384), "flat": random(6, 4)})
    assert [output.shape[-1] for output in compiled.outputs] == [384, 2]
