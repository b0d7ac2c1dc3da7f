"""Long sums of equal terms, whose errors of rounding all lean one way, do not drift."""

import numpy as np
import pytest

from oracle import compile_model, parse, random

f32 = np.float32
TERM = f32(0.7)


def declare(shape, dynamic):
    return str([f"d{axis}" if dynamic else size for axis, size in enumerate(shape)]).replace(
        "'", ""
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((3_000_001,), [0]),
        ((500_003, 3), [0]),
        ((70_001, 19), [0]),
        ((500_003, 3), [0, 1]),
        ((601, 5, 999), [0, 2]),
        ((9, 700, 33, 16), [0, 1, 2]),
        ((2, 1000, 1024), [1, 2]),
    ],
)
def test_reductions(shape, axes, dynamic):
    model = parse(f"(float{declare(shape, dynamic)} x) => (y) {{ y = ReduceSum(x, a) }}", a=axes)
    compiled = compile_model(model)
    for x in np.full(shape, TERM), np.abs(random(*shape)):
        exact = x.sum(tuple(axes), float, keepdims=True)
        np.testing.assert_allclose(compiled.run({"x": x})[0], exact, rtol=4e-7)


def test_blocks_cover_every_length_and_keep_infinities():
    compiled = compile_model(parse("(float[N] x) => (y) { y = ReduceSum<keepdims=0>(x) }"))
    for length in [*range(0, 300), 1023, 1024, 1025]:
        x = np.arange(length, dtype=f32)
        assert compiled.run({"x": x})[0] == x.sum()
    x[700] = np.inf
    assert compiled.run({"x": x})[0] == np.inf


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 24), (9, 3), (13, 40)])
def test_products(rows, columns, dynamic):
    depth = 400_003
    size = "K" if dynamic else depth
    model = parse(
        f"(float[{rows},{size}] a, float[{size},{columns}] b) => (y) {{ y = MatMul(a, b) }}"
    )
    a = np.full((rows, depth), TERM) + np.arange(rows, dtype=f32)[:, None]
    b = np.full((depth, columns), f32(1.1)) + np.arange(columns, dtype=f32)
    result = compile_model(model).run({"a": a, "b": b})[0]
    np.testing.assert_allclose(result, a.astype(float) @ b, rtol=1.2e-5)


@pytest.mark.parametrize("groups", [1, 8])
def test_a_long_moving_average(groups):
    taps = 50_001
    w = np.full((8, 8 // groups, taps), f32(1 / taps))
    model = parse(f"(float[1,8,{taps + 20}] x) => (y) {{ y = Conv<group={groups}>(x, w) }}", w=w)
    result = compile_model(model).run({"x": np.full((1, 8, taps + 20), TERM)})[0]
    np.testing.assert_allclose(result, w[0].sum(dtype=float) * TERM, rtol=1.2e-5)


def test_a_running_total():
    x = np.full(1_000_000, TERM)
    model = parse("(float[N] x) => (y) { y = CumSum(x, axis) }", axis=0)
    np.testing.assert_allclose(
        compile_model(model).run({"x": x})[0], x.cumsum(dtype=float), rtol=1e-7
    )


def test_an_instance_normalization_of_a_mostly_white_image():
    w = random(16, 3, 1, 1)
    model = parse(
        "(float[1,3,H,W] x) => (y) { c = Conv(x, w)  y = InstanceNormalization(c, one, zero) }",
        w=w,
        one=np.ones(16, f32),
        zero=np.zeros(16, f32),
    )
    x = np.full((1, 3, 1080, 1920), f32(255))
    x[..., :100, :200] = np.random.uniform(0, 255, (3, 100, 200))
    exact = np.einsum("kc,chw->khw", w[..., 0, 0].astype(float), x[0])
    exact = (exact - exact.mean((1, 2), keepdims=True)) / exact.std((1, 2), keepdims=True)
    result = compile_model(model).run({"x": x})[0][0]
    assert np.abs(result - exact).max() < 2e-5
