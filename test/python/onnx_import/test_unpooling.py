"""MaxPool's indices, and MaxUnpool, which puts each maximum back where they say."""

import numpy as np
import pytest

import stickle
from oracle import check, compile_model, parse, random, run_onnxruntime


def round_trip(shape, window, pool=""):
    return parse(f"""(float[{shape}] x) => (maxima, places, y) {{
        maxima, places = MaxPool<{window}{pool}>(x)
        shape = Shape(x)
        y = MaxUnpool<{window}>(maxima, places, shape)
    }}""")


def pool_then_scatter(window, pool):
    """An oracle of ONNX Runtime's MaxPool and NumPy, since its MaxUnpool refuses to crop."""

    def oracle(_, inputs):
        x = inputs["x"]
        graph = f"(float{list(x.shape)} x) => (y, i) {{ y, i = MaxPool<{window}{pool}>(x) }}"
        maxima, places = run_onnxruntime(parse(graph), inputs)
        y = np.zeros_like(x)
        y.flat[places] = maxima
        return [maxima, places, y]

    return oracle


def test_each_maximum_goes_back_to_its_place():
    x = np.arange(1, 26, dtype=np.float32).reshape(1, 1, 5, 5)
    model = round_trip("1,1,5,5", "kernel_shape=[2,2], strides=[2,2]")
    y = check(model, {"x": x}, oracle=run_onnxruntime, tolerance=0).run({"x": x})[2]
    np.testing.assert_array_equal(y, np.where(np.isin(x, [7, 9, 17, 19]), x, 0))


@pytest.mark.parametrize(
    ("rank", "window", "pool"),
    [
        (1, "kernel_shape=[3], strides=[2], pads=[1,0]", ""),
        (1, "kernel_shape=[2], strides=[3]", ", dilations=[3], ceil_mode=1"),
        (2, "kernel_shape=[2,2], strides=[2,2]", ""),
        (2, "kernel_shape=[2,2], strides=[2,2]", ", ceil_mode=1"),
        (2, "kernel_shape=[3,2], strides=[2,1], pads=[1,1,2,0]", ", dilations=[1,2]"),
        (2, "kernel_shape=[3,2], strides=[2,2]", ', auto_pad="SAME_LOWER"'),
        (2, "kernel_shape=[2,3], strides=[2,2]", ", storage_order=1"),
        (3, "kernel_shape=[2,3,2], strides=[2,2,3], pads=[0,1,0,1,1,0]", ", ceil_mode=1"),
        (3, "kernel_shape=[2,2,2], strides=[2,2,2]", ", storage_order=1"),
    ],
)
def test_round_trips_with_ties(rank, window, pool):
    model = round_trip(",".join("NCDHW"[: 2 + rank]), window, pool)
    shapes = [(1, 1, 5, 5, 5), (2, 3, 7, 4, 6), (3, 17, 8, 9, 4)]
    inputs = [{"x": np.round(random(*shape[: 2 + rank])) + 9} for shape in shapes]
    check(model, *inputs, oracle=pool_then_scatter(window, pool), tolerance=0)


def test_an_index_points_at_its_maximum_whatever_that_is():
    inf, nan = np.inf, np.nan
    x = np.float32([[[-inf, -inf, -inf, nan, 1, 1, nan, nan, nan, inf, inf, -inf]]])
    model = compile_model(round_trip("N,C,W", "kernel_shape=[2], strides=[2], pads=[1,1]"))
    maxima, places, y = model.run({"x": x})
    assert places.ravel().tolist() == [0, 1, 3, 6, 7, 9, 11]
    np.testing.assert_array_equal(maxima, x.flat[places])
    np.testing.assert_array_equal(y.ravel(), [-inf, -inf, 0, nan, 0, 0, nan, nan, 0, inf, 0, -inf])


def test_a_shape_that_cannot_hold_the_indices():
    graph = """(float[1,1,N] x, int64[1,1,N] places, int64[3] shape) => (y) {
        y = MaxUnpool<kernel_shape=[2], strides=[2]>(x, places, shape)
    }"""
    model = compile_model(parse(graph))
    inputs = {"x": random(1, 1, 2), "places": np.int64([[[0, 3]]])}
    for shape, message in [
        ([1, 1, 3], r"index 3 is outside the range \[0, 2\]"),
        ([1, 1, 0], "the result is empty"),
        ([1, -1, -4], "a size cannot be -1"),
        ([2**32, 2**32 + 1, 1], "memory"),
        # This product wraps around to 4.
        ([4 * 5 * 5581, 8681 * 49477, 384773], "memory"),
    ]:
        with pytest.raises(stickle.Error, match=message):
            model.run(inputs | {"shape": np.int64(shape)})
