"""Indices and sizes whose formula lands on a tie or a whole number, against exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import stickle
from oracle import check, compile_model, parse, random, run_onnxruntime

HALF = Fraction(1, 2)
COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
SCALES = sorted({Fraction(p, q) for p in range(1, 14) for q in (1, 2, 3, 5, 7, 10, 11, 100)})


def coordinates(mode, before, after, scale):
    """Where in the input each element of the result lies, by the specification's formulas."""
    if mode == "align_corners":
        return [Fraction(i * (before - 1), max(after - 1, 1)) for i in range(after)]
    offset = {
        "half_pixel": HALF / scale - HALF,
        "half_pixel_symmetric": (before - after / scale) / 2 + HALF / scale - HALF,
        "pytorch_half_pixel": HALF / scale - HALF if after > 1 else 0,
        "asymmetric": 0,
        # ONNX Runtime leaves an axis alone if its scale is 1.
        "tf_half_pixel_for_nn": HALF / scale if scale != 1 else 0,
    }[mode]
    return [i / scale + offset for i in range(after)]


def nearest(mode, operands, signature="float[N] x", **initializers):
    """A model with one output for each way of rounding."""
    nodes = "".join(
        f"""y_{name} = Resize<coordinate_transformation_mode="{mode}", nearest_mode="{name}",
                              extrapolation_value=-1.0>(x, {operands})  """
        for name in ROUNDINGS
    )
    outputs = ", ".join(f"y_{name}" for name in ROUNDINGS)
    return compile_model(parse(f"({signature}) => ({outputs}) {{ {nodes} }}", **initializers))


def ramp(size):
    return np.arange(size, dtype=np.float32)


def assert_picks(outputs, places, before, crops=False):
    for output, (name, rounding) in zip(outputs, ROUNDINGS.items(), strict=True):
        expected = [
            -1 if crops and not 0 <= x <= before - 1 else min(max(rounding(x), 0), before - 1)
            for x in places
        ]
        assert output.tolist() == expected, f"{name} from {before} to {len(places)}"


@pytest.mark.parametrize("mode", COORDINATES)
def test_nearest_between_all_sizes(mode):
    model = nearest(mode, ", , sizes", "float[N] x, int64[1] sizes")
    for before, after in [*itertools.product(range(1, 41), repeat=2), (4099, 6146), (9000, 42)]:
        outputs = model.run({"x": ramp(before), "sizes": np.int64([after])})
        assert_picks(outputs, coordinates(mode, before, after, Fraction(after, before)), before)


@pytest.mark.parametrize("mode", COORDINATES)
def test_a_scale_is_the_fraction_that_it_was_rounded_from(mode):
    model = nearest(mode, ", scales", "float[N] x, float[1] scales")
    for before, scale in itertools.product([1, 7, 10, 20, 21, 33, 100], SCALES):
        outputs = model.run({"x": ramp(before), "scales": np.float32([scale])})
        after = int(np.float32(before) * np.float32(scale))
        assert_picks(outputs, coordinates(mode, before, after, scale), before)


@pytest.mark.parametrize(
    ("mode", "before", "after"),
    [("half_pixel", 20, 6), ("asymmetric", 30, 50), ("half_pixel_symmetric", 210, 70)],
)
def test_nearest_with_constants(mode, before, after):
    scale, signature = Fraction(after, before), f"float[{before}] x"
    for model in [
        nearest(mode, ", , sizes", signature, sizes=np.int64([after])),
        nearest(mode, ", scales", signature, scales=np.float32([scale])),
        nearest(mode, ", scales", scales=np.float32([scale])),
    ]:
        outputs = model.run({"x": ramp(before)})
        assert_picks(outputs, coordinates(mode, before, after, scale), before)


def test_scaled_sizes_are_those_of_onnxruntime():
    model = parse("(float[N] x, float[1] scales) => (y) { r = Resize(x, , scales)  y = Shape(r) }")
    cases = [(10, 0.7), (10, 0.6), (9, 1 / 3), (100, 0.53), (41, 1 / 41), (26, 64 / 26)]
    inputs = [{"x": ramp(size), "scales": np.float32([scale])} for size, scale in cases]
    check(model, *inputs, oracle=run_onnxruntime)


def test_upsample_rounds_up_when_it_shrinks():
    graph = "(float[N] x, float[1] scales) => (y) { y = Resize(x, scales) }"
    model = compile_model(parse(graph, opset=10))
    for scale in SCALES:
        (y,) = model.run({"x": ramp(90), "scales": np.float32([scale])})
        rounding = math.ceil if scale < 1 else math.floor
        assert y.tolist() == [min(rounding(i / scale), 89) for i in range(len(y))], scale


def test_a_crop_keeps_the_edges_of_its_region():
    signature = "float[N] x, float[2] roi, int64[1] sizes"
    model = nearest("tf_crop_and_resize", "roi, , sizes", signature)
    edges = [Fraction(tenths, 10) for tenths in (-2, 0, 1, 3, 6, 10, 12)] + [Fraction(1, 3)]
    for start, end, before, after in itertools.product(edges, edges, [1, 4, 11, 16], [1, 4, 8, 15]):
        inputs = {"x": ramp(before), "roi": np.float32([start, end]), "sizes": np.int64([after])}
        shares = [HALF] if after == 1 else [Fraction(i, after - 1) for i in range(after)]
        places = [(start + share * (end - start)) * (before - 1) for share in shares]
        assert_picks(model.run(inputs), places, before, crops=True)


@pytest.mark.parametrize(("policy", "choose"), [("not_larger", min), ("not_smaller", max)])
def test_a_kept_aspect_ratio_rounds_halves_up(policy, choose):
    graph = f"""(float[H,W] x, int64[2] sizes) => (y) {{
        y = Resize<keep_aspect_ratio_policy="{policy}">(x, , , sizes)
    }}"""
    model = compile_model(parse(graph))
    for height, width, size in itertools.product(range(2, 31, 2), range(1, 31, 2), range(1, 30)):
        (y,) = model.run({"x": np.tile(ramp(width), (height, 1)), "sizes": np.int64([size, size])})
        scale = choose(Fraction(size, height), Fraction(size, width))
        assert y.shape == (math.floor(height * scale + HALF), math.floor(width * scale + HALF))
        if y.size:
            places = coordinates("half_pixel", width, y.shape[1], scale)
            assert y[0].tolist() == [min(math.ceil(x - HALF), width - 1) for x in places]


def filter_weight(mode, distance):
    d, a = abs(distance), Fraction(-3, 4)
    if mode == "linear":
        return max(1 - d, 0)
    if d <= 1:
        return (a + 2) * d**3 - (a + 3) * d**2 + 1
    return a * (d**3 - 5 * d**2 + 8 * d - 4) if d < 2 else 0


def interpolate(x, places, mode, squeeze):
    """Sums the elements that have weight, in float64."""
    reach, result = math.ceil(2 / squeeze), []
    for place in places:
        taps = range(math.floor(place) - reach, math.floor(place) + reach + 1)
        weights = {i: filter_weight(mode, (i - place) * squeeze) for i in taps}
        terms = [float(w) * float(x[min(max(i, 0), len(x) - 1)]) for i, w in weights.items() if w]
        result.append(sum(terms) / float(sum(weights.values())))
    return result


@pytest.mark.parametrize(
    ("mode", "antialias", "transform", "dtype"),
    [
        ("linear", 0, "align_corners", "float32"),
        ("linear", 0, "asymmetric", "float64"),
        ("linear", 1, "half_pixel", "float32"),
        ("cubic", 0, "half_pixel", "float32"),
        ("cubic", 1, "asymmetric", "float64"),
    ],
)
def test_an_infinity_spreads_only_where_it_has_weight(mode, antialias, transform, dtype):
    name, tolerance = ("float", 1e-6) if dtype == "float32" else ("double", 1e-14)
    graph = f"""({name}[N] x, int64[1] sizes) => (y) {{
        y = Resize<mode="{mode}", antialias={antialias},
                   coordinate_transformation_mode="{transform}">(x, , , sizes)
    }}"""
    model = compile_model(parse(graph))
    for before, after in itertools.product(range(9, 31, 3), range(1, 41)):
        x, scale = random(before, dtype=dtype), Fraction(after, before)
        x[np.random.randint(2, before - 2)] = np.inf
        places = coordinates(transform, before, after, scale)
        expected = interpolate(x, places, mode, min(scale, 1) if antialias else 1)
        (y,) = model.run({"x": x, "sizes": np.int64([after])})
        np.testing.assert_allclose(y, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "reflection"])
def test_grid_sample_between_two_elements(corners, padding):
    graph = f"""(float[1,1,1,W] x, float[1,1,N,2] grid) => (y) {{
        y = GridSample<mode="nearest", align_corners={corners}, padding_mode="{padding}">(x, grid)
    }}"""
    inputs = []
    for width in range(2, 41):
        ties = np.arange(-2 * width, 3 * width) + 0.5
        across = 2 * ties / (width - 1) - 1 if corners else (2 * ties + 1) / width - 1
        grid = np.float32([[np.stack([across, 0 * across], -1)]])
        inputs.append({"x": ramp(width).reshape(1, 1, 1, -1) + 1, "grid": grid})
    check(parse(graph), *inputs, oracle=run_onnxruntime, tolerance=0)


def test_roi_align_with_a_whole_number_of_samples():
    graph = """(float[1,1,64,64] x, float[N,4] boxes, int64[N] owners) => (y) {
        y = RoiAlign<output_height=7, output_width=3, spatial_scale=0.1>(x, boxes, owners)
    }"""
    boxes = np.float32([[a, a, a + 30 * n, a + 70 * n] for a in range(0, 70, 7) for n in range(8)])
    inputs = {"x": random(1, 1, 64, 64), "boxes": boxes, "owners": np.zeros(80, np.int64)}
    check(parse(graph), inputs, oracle=run_onnxruntime)


MAX_ROI_POOL = """(float[B,C,H,W] x, float[N,5] boxes) => (y) {{
    y = MaxRoiPool<pooled_shape={}, spatial_scale={}>(x, boxes)
}}"""


def test_max_roi_pool():
    boxes = np.random.randint(-9, 30, (200, 5)).astype(np.float32)
    boxes[:, 0] %= 2
    inputs = {"x": random(2, 3, 9, 11), "boxes": boxes}
    model = parse(MAX_ROI_POOL.format([2, 4], 0.5))
    compiled = check(model, inputs, oracle=run_onnxruntime, tolerance=0)
    with pytest.raises(stickle.Error, match="batch index 2 is outside"):
        compiled.run(inputs | {"boxes": np.float32([[2, 0, 0, 1, 1]])})


def test_max_roi_pool_has_exact_bins():
    boxes = np.float32([[0, 0, 0, length - 1, 0] for length in range(1, 64)])
    model = compile_model(parse(MAX_ROI_POOL.format([1, 14], 1.0)))
    (y,) = model.run({"x": np.float32([[[ramp(70)], [-ramp(70)]]]), "boxes": boxes})
    edges = np.outer(range(1, 64), range(15))
    np.testing.assert_array_equal(-y[:, 1, 0], edges[:, :-1] // 14)
    np.testing.assert_array_equal(y[:, 0, 0] + 1, -(-edges[:, 1:] // 14))


def test_a_range_is_as_long_as_in_onnxruntime():
    graph = "(float start, float limit, float delta) => (y) { y = Range(start, limit, delta) }"
    tenths = itertools.product([-10, 0, 1, 7], [4, 6, 9, 13, 22], [1, 2, 3, -1])
    names = ["start", "limit", "delta"]
    inputs = [
        {name: np.array(n / 10, np.float32) for name, n in zip(names, case, strict=True)}
        for case in tenths
    ]
    check(parse(graph), *inputs, oracle=run_onnxruntime)
