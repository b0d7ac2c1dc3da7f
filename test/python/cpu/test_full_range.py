"""Means and norms are right even where the sums that they are made from are out of range."""

from fractions import Fraction

import numpy as np
import pytest

from emulated import run_for_target
from oracle import check, compile_model, parse, random, run_onnxruntime, run_reference

STATISTICS = """({ports}) => (mean, norm, unit, shares) {{
    {start}
    mean = ReduceMean(x, axes)
    norm = ReduceL2(x, axes)
    unit = LpNormalization<axis={axis}>(x)
    shares = LpNormalization<axis={axis}, p=1>(x)
}}"""


def statistics(ports, axis, start="", **initializers):
    return parse(
        STATISTICS.format(ports=ports, axis=axis, start=start), axes=[axis], **initializers
    )


def of_all_magnitudes(shape, axis, dtype=np.float32):
    """Ordinary vectors lie among huge ones, tiny ones and zeros. Every other one is positive."""
    limits = np.finfo(dtype)
    root = np.sqrt(limits.max)
    scales = [limits.max, 1, root, limits.tiny * 1e6, 0, limits.max / 1e3, 1 / root / 1e3]
    vectors = np.delete(shape, axis)
    scale = np.expand_dims(np.resize(np.array(scales, dtype), vectors), axis)
    least = np.expand_dims(np.resize([0.5, -1], vectors), axis)
    return np.random.uniform(least, 1, shape).astype(dtype) * scale


def assert_statistics(results, x, axis):
    """The oracle works in float64, on each vector over its greatest element."""
    limits = np.finfo(x.dtype)
    top = np.abs(x).max(axis, keepdims=True).astype(float)
    scaled = x / np.where(top == 0, 1, top)
    l1, l2 = (np.linalg.norm(scaled, p, axis, keepdims=True) for p in (1, 2))
    mean, norm, unit, shares = results
    close = 16 * limits.eps
    assert (np.abs(mean - scaled.mean(axis, keepdims=True) * top) <= close * top).all()
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(norm, (l2 * top).astype(x.dtype), rtol=close)
    for ours, length in (unit, l2), (shares, l1):
        np.testing.assert_allclose(ours, scaled / np.maximum(length, 1), rtol=close)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((45, 3), 1), ((14, 301), 1), ((2, 5, 37), 1), ((70, 4099), 0), ((7, 140_001), 1)],
)
def test_fixed_sizes(shape, axis):
    x = of_all_magnitudes(shape, axis)
    compiled = compile_model(statistics(f"float{list(shape)} x", axis))
    assert_statistics(compiled.run({"x": x}), x, axis)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_dynamic_sizes(name, dtype, axis):
    compiled = compile_model(statistics(f"{name}[N,M] x", axis))
    for shape in (1, 1), (15, 2), (43, 300):
        x = of_all_magnitudes(shape, axis, dtype)
        assert_statistics(compiled.run({"x": x}), x, axis)


@pytest.mark.parametrize("target", ["aarch64", "z15"])
def test_other_targets(target, tmp_path):
    x = of_all_magnitudes((2, 5, 37), 1)
    results = run_for_target(statistics("float[2,5,N] x", 1), target, {"x": x}, tmp_path)
    assert_statistics(results, x, 1)


def test_terms_that_are_computed_moved_or_constant():
    x = of_all_magnitudes((2, 19, 21), 1)
    moved = "t = Transpose<perm=[0,2,1]>(stored)  x = Neg(t)"
    compiled = compile_model(statistics("float[N,21,19] stored", 1, moved))
    assert_statistics(compiled.run({"stored": -x.transpose(0, 2, 1).copy()}), x, 1)
    assert_statistics(compile_model(statistics("", 1, x=x)).run({}), x, 1)


def test_extremes_infinities_and_nan():
    top, inf = np.finfo(np.float32).max, np.inf
    rows = [[top] * 4, [-top] * 4, [top, top, -top, -top], [top, top, -inf, 1], [inf, -inf, 0, 0]]
    x = np.float32([*rows, [np.nan, 1, 2, 3], [1e-44, 0, 0, 0], [-0.0] * 4])
    model = statistics("float[N,M] x", 1)
    results = compile_model(model).run({"x": x})
    for ours, theirs in zip(results, run_reference(model, {"x": x}), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_mean_beside_a_product_that_shares_its_sum():
    graph = """(float[N,40] x, float[9,N,33] z) => (y, total) {
        total = ReduceSum<keepdims=0>(z, first)
        mean = ReduceMean<keepdims=0>(z, first)
        product = MatMul(x, w)
        y = Add(product, mean)
    }"""
    z = random(9, 7, 33)
    z[:, 2, 5] = 3e38
    check(parse(graph, first=[0], w=random(40, 33)), {"x": random(7, 40), "z": z})


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_means_of_integers_are_exact(dtype):
    limits = np.iinfo(dtype)
    graph = f"({dtype}[N,M] x) => (y) {{ y = ReduceMean<keepdims=0>(x, axes) }}"
    compiled = compile_model(parse(graph, axes=[1]))
    for length in 1, 2, 7, 300:
        x = np.random.randint(limits.min, limits.max, (40, length), dtype)
        x[0], x[1], x[2:20] = limits.min, limits.max, random(18, length, dtype=dtype)
        exact = [int(Fraction(sum(row), length)) for row in x.tolist()]
        assert compiled.run({"x": x})[0].tolist() == exact


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_norms_of_integers_whose_squares_would_wrap(dtype):
    x = np.array([[3, -4], [1, 1], [0, 0]], dtype) * int(np.iinfo(dtype).max ** 0.6)
    model = parse(f"({dtype}[N,M] x) => (y) {{ y = ReduceL2(x, axes) }}", axes=[1])
    check(model, {"x": x}, oracle=run_onnxruntime)
