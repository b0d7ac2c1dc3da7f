"""Reductions that the back end makes two of: searches, large pools, and long totals."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime
from stages import count_launches

TYPES = {
    "float": np.float32,
    "float16": np.float16,
    "double": np.float64,
    "int8": np.int8,
    "uint8": np.uint8,
    "int64": np.int64,
    "uint64": np.uint64,
}


def awkward_rows(length, dtype):
    """Rows full of ties, each drawn from one of a few small sets of extreme values."""
    if np.issubdtype(dtype, np.integer):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        sets = [[low], [high], [low, high], [low, low + 1], [0, 1, high - 1, high]]
    else:
        sets = [[-np.inf], [np.inf], [np.nan], [0.0, -0.0], [-1, -0.0, 0.0], [1, 0.0, -0.0]]
        sets += [[np.inf, -np.inf, np.nan, -np.nan], [*range(50), np.nan]]
    rows = [np.random.choice(np.array(values, dtype), length) for values in sets * 3]
    return np.stack([*rows, *random(5, length, dtype=dtype)])


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("length", ["N", "45"])
def test_searches_keep_ties_and_nan(element, length):
    model = parse(
        f"""({element}[M,{length}] x) => (a, b, c, d) {{
          a = ArgMax<axis=1, keepdims=0>(x)  b = ArgMax<axis=1, keepdims=0, select_last_index=1>(x)
          c = ArgMin<axis=1, keepdims=0>(x)  d = ArgMin<axis=1, keepdims=0, select_last_index=1>(x)
        }}"""
    )
    compiled = compile_model(model)
    for n in [1, 7, 16, 45, 1000] if length == "N" else [45]:
        x = awkward_rows(n, TYPES[element])
        expected = [
            index
            for search in (np.argmax, np.argmin)
            for index in (search(x, 1), n - 1 - search(x[:, ::-1], 1))
        ]
        assert_matches(compiled.run({"x": x}), expected)


def test_a_search_of_one_long_row():
    compiled = compile_model(parse("(float[300000] x) => (y) { a = Abs(x)  y = ArgMax(a) }"))
    for place in 0, 16383, 16384, 299_999:
        x = random(300_000)
        x[[place, -1]] = -9
        assert_matches(compiled.run({"x": x}), [np.array([place])])


@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape=[13,13], pads=[6,6,6,6]",
        "kernel_shape=[5,9], pads=[0,4,2,1], strides=[2,1], ceil_mode=1",
        "kernel_shape=[7,5], pads=[3,2,3,2], dilations=[2,3]",
        "kernel_shape=[9,1], pads=[4,0,4,0]",
    ],
)
def test_large_pools(window):
    model = parse(
        f"""(float[2,9,H,W] x) => (top, mean, padded) {{
          top = MaxPool<{window}>(x)
          mean = AveragePool<{window}>(x)
          padded = AveragePool<{window}, count_include_pad=1>(x)
        }}"""
    )
    inputs = [{"x": random(2, 9, *shape)} for shape in [(13, 13), (20, 41)]]
    check(model, *inputs, oracle=run_onnxruntime)


@pytest.mark.parametrize("element", ["float", "float16", "uint8"])
def test_a_large_pool_of_three_axes_keeps_nan(element):
    model = parse(f"({element}[1,2,9,10,19] x) => (y) {{ y = MaxPool<kernel_shape=[4,5,6]>(x) }}")
    x = random(1, 2, 9, 10, 19, dtype=TYPES[element])
    if element != "uint8":
        x[0, 0, 2, 3, 4], x[0, 1, :5] = np.nan, -np.inf
    expected = sliding_window_view(x, (4, 5, 6), (2, 3, 4)).max((5, 6, 7))
    assert_matches(compile_model(model).run({"x": x}), [expected], tolerance=0)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((140_001,), (0,)),
        ((3, 16384 * 3), (1,)),
        ((30_001, 5), (0,)),
        ((7, 3, 9001), (0, 2)),
        ((5, 301, 100), (0, 1, 2)),
        ((203, 701), (0,)),
        ((2, 160, 512), (1,)),
    ],
)
def test_long_reductions_in_parts(shape, axes, is_dynamic, tmp_path):
    """Whole numbers make each sum exact, so that one term too many or too few shows."""
    sizes = ",".join("N" if is_dynamic and i == axes[-1] else str(n) for i, n in enumerate(shape))
    model = parse(
        f"""(float[{sizes}] x) => (sum, least) {{
          a = Abs(x)  s = ReduceSum(a, axes)  sum = Neg(s)  least = ReduceMin(x, axes)
        }}""",
        axes=axes,
    )
    assert is_dynamic or count_launches(model, tmp_path) >= 4
    compiled = compile_model(model, threads=3)
    for length in [shape[axes[-1]], 0, 1, 17] if is_dynamic else [shape[axes[-1]]]:
        x = np.float32(
            np.random.randint(-9, 9, (*shape[: axes[-1]], length, *shape[axes[-1] + 1 :]))
        )
        for last in -99, np.nan:
            x.reshape(-1)[-1:] = last
            expected = [
                -abs(x).sum(axes, keepdims=True),
                x.min(axes, keepdims=True, initial=np.inf),
            ]
            assert_matches(compiled.run({"x": x}), expected, tolerance=0)


def test_parts_do_not_depend_on_the_threads():
    model, x = parse("(float[N] x) => (y) { y = ReduceSum(x) }"), random(1_000_003)
    sums = [compile_model(model, threads=count).run({"x": x})[0] for count in (1, 2, 5)]
    assert sums[0] == sums[1] == sums[2] == pytest.approx(x.sum(dtype=np.float64), abs=1e-3)


@pytest.mark.parametrize(("element", "rows"), [("float", "1"), ("float", "M"), ("int64", "1")])
def test_a_row_times_a_large_matrix(element, rows):
    model = parse(f"({element}[{rows},301] a, {element}[301,999] b) => (y) {{ y = MatMul(a, b) }}")
    check(
        model,
        {"a": random(1, 301, dtype=TYPES[element]), "b": random(301, 999, dtype=TYPES[element])},
    )


@pytest.mark.parametrize("sizes", [("K", "M", "N"), (203, 29, 70), (128, 16, 64)])
def test_a_transposed_matrix_times_one_that_is_packed_in_bands(sizes):
    depth, rows, columns = sizes
    model = parse(
        f"""(float[{depth},{rows}] a, float[{depth},{columns}] b) => (y) {{
          y = Gemm<transA=1>(a, b)
        }}"""
    )
    shapes = [(1, 2, 1), (8, 8, 8), (77, 151, 33)] if depth == "K" else [sizes]
    check(model, *[{"a": random(k, m), "b": random(k, n)} for k, m, n in shapes])
