"""Maps whose vectors cannot simply run along the last axis: it is short, repeats, or has borders.

Inputs lie against pages that cannot be read, and every element must be exact.
"""

import itertools

import numpy as np
import pytest

from guard_pages import against_guard_page
from oracle import assert_matches, compile_model, parse, random, run_onnxruntime

TYPES = {"float": np.float32, "uint8": np.uint8, "int64": np.int64, "bool": bool}
LENGTHS = [1, 2, 7, 8, 9, 33, 4099]


def check_exactly(model, arrays, expect):
    compiled = compile_model(model)
    for x, side in itertools.product(arrays, ["before", "after"]):
        assert_matches(compiled.run({"x": against_guard_page(x, side)}), expect(x), tolerance=0)


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_few_channels_are_interleaved_and_taken_apart(element, channels):
    model = parse(
        f"""({element}[N,{channels}] x) => (planes, flipped, again) {{
          planes = Transpose(x)
          flipped = Slice(x, minus, start, one, minus)
          all = Reshape(x, across)  again = Transpose(all)
        }}""",
        minus=[-1],
        start=[-9],
        one=[1],
        across=[channels, -1],
    )
    arrays = [random(n, channels, dtype=TYPES[element]) for n in LENGTHS]
    check_exactly(model, arrays, lambda x: [x.T, x[:, ::-1], x.reshape(channels, -1).T])


@pytest.mark.parametrize("rows", ["N", "37"])
def test_short_rows_with_a_factor_for_each_column(rows):
    factors = random(3)
    model = parse(
        f"(float[{rows},3] x) => (y, z) {{ y = Mul(x, f)  z = Concat<axis=1>(x, y) }}", f=factors
    )
    arrays = [random(n, 3) for n in (LENGTHS if rows == "N" else [37])]
    check_exactly(model, arrays, lambda x: [x * factors, np.hstack([x, x * factors])])


@pytest.mark.parametrize("step", [2, 3, 4, 5, -1, -2, -4])
def test_strided_slices(step):
    model = parse(
        "(float[N] x) => (y) { y = Slice(x, first, end, axis, step) }",
        first=[0 if step > 0 else -1],
        end=[step * 2**40],
        axis=[0],
        step=[step],
    )
    lengths = [1, *range(abs(step) * 15, abs(step) * 16 + 2), 1000]
    check_exactly(model, map(random, lengths), lambda x: [x[::step]])


@pytest.mark.parametrize("sizes", ["H,W", "3,19"])
@pytest.mark.parametrize("scale", [2, 3, 4, 8, 9, 1.5])
def test_nearest_resize(scale, sizes):
    """Only some of these modes repeat each element evenly."""
    modes = [
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
        ("pytorch_half_pixel", "round_prefer_ceil"),
        ("half_pixel", "floor"),
        ("asymmetric", "round_prefer_ceil"),
    ]
    nodes = " ".join(
        f'y{i} = Resize<coordinate_transformation_mode="{where}", nearest_mode="{how}">(x, , s)'
        for i, (where, how) in enumerate(modes)
    )
    model = parse(
        f"(float[1,2,{sizes}] x) => (y0, y1, y2, y3, y4) {{ {nodes} }}",
        s=np.float32([1, 1, 2, scale]),
    )
    shapes = [(3, 19)] if sizes[0].isdigit() else [(1, 1), (2, 8), (3, 19), (1, 1500)]
    arrays = [random(1, 2, *shape) for shape in shapes]
    check_exactly(model, arrays, lambda x: run_onnxruntime(model, {"x": x}))


def test_resize_to_a_multiple_of_a_dynamic_size():
    model = parse(
        "(uint8[H,W] x) => (y) { s = Shape(x)  to = Mul(s, factors)  y = Resize(x, , , to) }",
        factors=[3, 2],
    )
    arrays = [random(2, n, dtype=np.uint8) for n in LENGTHS]
    check_exactly(model, arrays, lambda x: [x.repeat(3, 0).repeat(2, 1)])


@pytest.mark.parametrize("width", ["W", "21"])
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_borders(mode, width):
    """Borders may be missing on one side, longer than the line, or too long to be kept apart."""
    amounts = [(1, 3, 0, 2), (0, 0, 1, 5), (2, 30, 2, 0), (0, 70, 0, 1)]
    nodes = " ".join(f'y{i} = Pad<mode="{mode}">(x, p{i})' for i in range(len(amounts)))
    model = parse(
        f"(float[H,{width}] x) => (y0, y1, y2, y3) {{ {nodes} }}",
        **{f"p{i}": pads for i, pads in enumerate(amounts)},
    )
    arrays = [random(3, n) for n in (LENGTHS[1:] if width == "W" else [21])]
    check_exactly(model, arrays, lambda x: [np.pad(x, [p[::2], p[1::2]], mode) for p in amounts])


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_borders_that_arrive_at_run_time_may_crop(mode):
    model = parse(f'(float[2,W] x, int64[4] p) => (y) {{ y = Pad<mode="{mode}">(x, p) }}')
    compiled, x = compile_model(model), random(2, 50)
    for low, high in itertools.product([-9, 0, 1, 20], repeat=2):
        padded = np.pad(x, [(0, 0), (20, 20)], mode)[:, 20 - low : 70 + high]
        inputs = {"x": against_guard_page(x, "after"), "p": np.array([0, low, 0, high])}
        assert_matches(compiled.run(inputs), [padded], tolerance=0)


@pytest.mark.parametrize("sizes", ["H,W", "5,37"])
@pytest.mark.parametrize(
    ("filters", "attributes"),
    [
        ((1, 5, 3, 3), "pads=[1,1,1,1]"),
        ((3, 5, 1, 1), "pads=[0,0,0,0]"),
        ((7, 5, 3, 2), "pads=[0,1,2,0], strides=[1,2]"),
        ((5, 1, 3, 5), "pads=[1,4,1,4], dilations=[1,2], group=5"),
        ((30, 5, 2, 5), "pads=[1,2,0,2], strides=[1,2]"),
        ((2, 5, 1, 3), "pads=[0,1,0,1], strides=[1,3]"),
    ],
)
def test_convolutions_with_few_channels(filters, attributes, sizes):
    model = parse(
        f"(float[2,5,{sizes}] x) => (y) {{ c = Conv<{attributes}>(x, w, b)  y = Relu(c) }}",
        w=random(*filters),
        b=random(filters[0]),
    )
    compiled = compile_model(model)
    for shape in [(5, 37)] if sizes[0].isdigit() else [(1, 1), (2, 16), (3, 101)]:
        inputs = {"x": against_guard_page(random(2, 5, *shape), "after")}
        assert_matches(compiled.run(inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize("channels", ["C", "3", "8", "10"])
def test_channels_that_are_sampled_at_the_same_places(channels):
    model = parse(
        f"""(float[2,{channels},5,W] x, float[2,3,N,2] grid, int64[N] at) => (y, z, wider) {{
          y = GridSample(x, grid)
          z = Gather<axis=3>(x, at)
          wider = Resize<mode="linear">(x, , scales)
        }}""",
        scales=np.float32([1, 1, 1, 2.5]),
    )
    compiled = compile_model(model)
    for w, n in (1, 1), (8, 8), (20, 43):
        x = against_guard_page(random(2, 5 if channels == "C" else int(channels), 5, w), "after")
        inputs = {"x": x, "grid": random(2, 3, n, 2), "at": np.random.randint(-w, w, n)}
        assert_matches(compiled.run(inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize("sizes", ["M,N", "2307,77", "2304,64"])
def test_long_transposes_are_cut_into_blocks(sizes):
    model = parse(f"(float[{sizes}] x) => (y) {{ y = Transpose(x) }}")
    shapes = [map(int, sizes.split(","))] if sizes[0].isdigit() else [(1, 9), (256, 64), (519, 131)]
    check_exactly(model, [random(*shape) for shape in shapes], lambda x: [x.T])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_integers_are_divided_exactly(dtype):
    element, (low, high) = np.dtype(dtype).name, (np.iinfo(dtype).min, np.iinfo(dtype).max)
    model = parse(
        f"({element}[N] a, {element}[N] b) => (q, r) {{ q = Div(a, b)  r = Mod<fmod=1>(a, b) }}"
    )
    edges = [low, low + 1, -2, -1, 1, 2, 3, 7, high // 3, high // 2 + 1, high - 1, high]
    numbers = np.append(edges, np.random.randint(low, high, 40)).astype(dtype).astype(np.int64)
    a, b = np.reshape(np.meshgrid(numbers, numbers[numbers != 0]), (2, -1))
    quotient = np.sign(a) * np.sign(b) * (abs(a) // abs(b))
    actual = compile_model(model).run({"a": a.astype(dtype), "b": b.astype(dtype)})
    assert_matches(actual, [quotient.astype(dtype), np.fmod(a, b).astype(dtype)])
