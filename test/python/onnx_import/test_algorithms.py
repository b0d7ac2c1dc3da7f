"""The operators whose speed comes from an algorithm: selections, scans, scatters and transforms.

Sizes are dynamic, so that one library meets every length at which the algorithm changes its way.
"""

import itertools
import platform
import re
from pathlib import Path

import numpy as np
import pytest

import stickle
from emulated import run_for_target
from guard_pages import against_guard_page
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime
from stages import emit

NAMES = {"float32": "float", "float64": "double"}
X86 = ["x86-64", "x86-64-v3"] if platform.machine() == "x86_64" else []


def name_of(dtype):
    return NAMES.get(dtype, dtype)


def guarded(**inputs):
    return {name: against_guard_page(np.asarray(array), "after") for name, array in inputs.items()}


def awkward(shape, dtype):
    """Random, rising, falling and constant numbers, few different ones, and the type's extremes."""
    is_float = np.dtype(dtype).kind == "f"
    if is_float:
        spread, most = random(*shape, dtype=dtype), np.finfo(dtype).max
        extremes = [np.nan, -np.nan, np.inf, -np.inf, most, -most, 0.0, -0.0]
    else:
        limits = np.iinfo(dtype)
        spread = np.random.randint(limits.min, limits.max, shape, dtype)
        extremes = [limits.min, limits.min + 1, 0, limits.max - 1, limits.max]
    yield from (spread, np.sort(spread), np.sort(spread)[..., ::-1].copy(), np.ones(shape, dtype))
    yield np.random.randint(0, 4, shape).astype(dtype)
    yield np.random.choice(np.array(extremes, dtype), shape)


def top_positions(x, k, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if largest else ranks, kind="stable")[..., :k]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "uint32", "uint64"])
def test_top_k(dtype):
    graph = f"""({name_of(dtype)}[R,N] x, int64[1] k) => (high, above, low, below) {{
        high, above = TopK(x, k)
        low, below = TopK<largest=0>(x, k)
    }}"""
    model = compile_model(parse(graph))
    short = [(0, 5, 2), (3, 0, 0), (1, 1, 1), (37, 8, 2), (5, 45, 45), (19, 256, 8)]
    long = [(2, 33, 33), (2, 64, 1), (3, 1000, 5), (1, 5003, 70), (1, 3001, 1500), (1, 3000, 3000)]
    for rows, length, k in short + long:
        for x in awkward((rows, length), dtype):
            high, above, low, below = model.run(guarded(x=x, k=[k]))
            for values, positions, largest in (high, above, True), (low, below, False):
                np.testing.assert_array_equal(positions, top_positions(x, k, largest))
                np.testing.assert_array_equal(values, np.take_along_axis(x, positions, 1))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_unique(dtype):
    graph = f"({name_of(dtype)}[N] x) => (y, i, j, n) {{ y, i, j, n = Unique(x) }}"
    model = compile_model(parse(graph))
    for length in 0, 1, 32, 33, 5000:
        for x in awkward((length,), dtype):
            assert_matches(model.run(guarded(x=x)), np.unique(x, True, True, True), 0)


@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_slices(is_sorted):
    node = f"y, i, j, n = Unique<axis=1, sorted={is_sorted}>(x)"
    shapes = (1, 1, 1), (2, 300, 3), (1, 40, 1), (3, 7, 50)
    inputs = [{"x": np.random.randint(-1, 1, shape).astype(np.int8)} for shape in shapes]
    check(parse(f"(int8[A,B,C] x) => (y, i, j, n) {{ {node} }}"), *inputs, oracle=run_onnxruntime)


def test_unique_rows_that_differ_late():
    model = compile_model(
        parse("(float[R,N] x) => (y, i, j, n) { y, i, j, n = Unique<axis=0>(x) }")
    )
    late = np.eye(70, dtype=np.float32)[np.random.randint(10, 70, 200)]
    # Rows with other bits may still be equal.
    signed = np.where(random(200, 70, dtype=bool) & (late == 0), np.float32(-0.0), late)
    for x in late, signed, late[:, :16], late[:1]:
        assert_matches(model.run(guarded(x=x)), np.unique(x + 0, True, True, True, axis=0), 0)


def test_true_flags():
    graph = """(bool[A,B,C] flags, float[N] x) => (places, kept) {
        places = NonZero(flags)
        flat = Reshape(flags, all)
        kept = Compress(x, flat)
    }"""
    model = compile_model(parse(graph, all=[-1]))
    shapes = (1, 1, 1), (2, 3, 0), (3, 5, 7), (1, 128, 128), (7000, 1, 5), (2, 2, 9001)
    for shape, share in itertools.product(shapes, (0, 0.001, 0.5, 1)):
        flags, x = np.random.random(shape) < share, random(np.prod(shape))
        expected = [np.stack(flags.nonzero()), x[flags.ravel()]]
        assert_matches(model.run(guarded(flags=flags, x=x)), expected, 0)


def detections(images, classes, count):
    corners = np.random.randint(0, 40, (images, count, 2))
    boxes = np.concatenate([corners, corners + np.random.randint(-2, 20, corners.shape)], -1)
    scores = np.random.randint(0, 50, (images, classes, count)) / 50
    return {"boxes": boxes.astype(np.float32), "scores": scores.astype(np.float32)}


@pytest.mark.parametrize(("centred", "least"), [(0, ", least"), (1, "")])
def test_suppression(centred, least):
    graph = f"""(float[B,N,4] boxes, float[B,C,N] scores, int64 most, float overlap) => (y) {{
        y = NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, overlap{least})
    }}"""
    inputs = [
        {**detections(*shape), "most": np.array(most), "overlap": np.array(overlap, np.float32)}
        for shape in ((1, 1, 1), (2, 3, 50), (1, 2, 2000))
        for most, overlap in ((0, 0.5), (1, 0.5), (20, 0), (40, 0.1), (2**63 - 1, 0.6))
    ]
    check(parse(graph, least=np.float32(0.3)), *inputs, oracle=run_onnxruntime)


def running(function, x, axis, exclusive, reverse):
    lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    wide = np.float64 if x.dtype.kind == "f" else x.dtype
    totals = function.accumulate(lines, dtype=wide)
    if exclusive:
        totals = np.concatenate([np.full_like(totals[:1], function.identity), totals[:-1]])
    return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis).astype(x.dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint64"])
def test_running_totals(dtype):
    graph = f"""({name_of(dtype)}[A,B,C] x, int64 axis) => (a, b, c, d, e) {{
        a = CumSum(x, axis)
        b = CumSum<exclusive=1>(x, axis)
        c = CumSum<reverse=1>(x, axis)
        d = CumSum<exclusive=1, reverse=1>(x, axis)
        e = CumProd<exclusive=1, reverse=1>(x, axis)
    }}"""
    model = compile_model(parse(graph, 26))
    shapes = (
        (1, 1, 1),
        (2, 0, 3),
        (3, 19, 5),
        (2, 21, 3),
        (2, 6, 4200),
        (1, 1, 16385),
        (1, 40000, 1),
    )
    for shape, axis in itertools.product(shapes, range(3)):
        # Sums and products of these are exact in any order.
        x = np.random.choice([-1, 1], shape).astype(dtype)
        expected = [running(np.add, x, axis, e, r) for r in (0, 1) for e in (0, 1)]
        expected.append(running(np.multiply, x, axis, 1, 1))
        assert_matches(model.run(guarded(x=x, axis=axis)), expected, 0)


@pytest.mark.parametrize("length", [1, 3, 4, 8, 9])
def test_running_totals_of_a_fixed_length(length):
    graph = f"""(float[{length},N] x) => (a, b) {{
        a = CumSum(x, zero)  b = CumSum<exclusive=1, reverse=1>(x, zero) }}"""
    check(parse(graph, zero=0), {"x": random(length, 21)}, {"x": random(length, 1)})


SCATTERS = """(float[R,W] data, int64[N,1] rows, int64[N,W] places, float[N,W] updates)
    => (replaced, added, spread, repeated, across) {
    replaced = ScatterND(data, rows, updates)
    added = ScatterND<reduction="add">(data, rows, updates)
    spread = ScatterElements<reduction="add">(data, places, updates)
    shape = Shape(updates)
    expanded = Expand(rows, shape)
    repeated = ScatterElements<reduction="max">(data, expanded, updates)
    turned = Transpose(data)
    p = Transpose(places)
    u = Transpose(updates)
    across = ScatterElements<axis=1, reduction="add">(turned, p, u)
}"""


def scatter_inputs(rows, width, count):
    return {
        "data": random(rows, width),
        "rows": np.random.randint(-rows, rows, (count, 1)),
        "places": np.random.randint(-rows, rows, (count, width)),
        "updates": random(count, width),
    }


def scattered(data, rows, places, updates):
    replaced, added, spread, repeated = (data.copy() for _ in range(4))
    for row, update in zip(rows[:, 0], updates, strict=True):
        replaced[row] = update
    np.add.at(added, rows[:, 0], updates)
    np.add.at(spread, (places, np.arange(data.shape[1])), updates)
    np.maximum.at(repeated, rows[:, 0], updates)
    return [replaced, added, spread, repeated, spread.T]


@pytest.mark.parametrize("threads", [1, 3])
def test_updates_of_one_place_come_in_order(threads):
    model = compile_model(parse(SCATTERS), threads=threads)
    for sizes in (1, 1, 1), (4, 3, 0), (5, 17, 9), (7, 64, 3000), (50, 301, 900):
        inputs = scatter_inputs(*sizes)
        assert_matches(model.run(guarded(**inputs)), scattered(**inputs), 0)


def folded(columns, image, block, strides, dilations, pads):
    """Col2Im, by adding each tap of all blocks to a padded image."""
    low, high = np.reshape(pads, (2, -1))
    padded = low + image + high
    counts = (padded - np.multiply(dilations, np.subtract(block, 1)) - 1) // strides + 1
    terms = columns.reshape(len(columns), -1, *block, *counts)
    sums = np.zeros((*terms.shape[:2], *padded), columns.dtype)
    for tap in np.ndindex(*block):
        starts = np.multiply(tap, dilations)
        sums[..., *map(slice, starts, starts + counts * strides, strides)] += terms[:, :, *tap]
    return sums[..., *map(slice, low, low + image)]


@pytest.mark.parametrize(
    ("dtype", "strides", "dilations", "pads"),
    [
        ("float32", [1, 1], [1, 1], [1, 2, 0, 3]),
        ("float32", [3, 4], [2, 1], [7, 0, 1, 9]),
        ("float16", [5], [1], [0, 0]),
        ("int32", [2, 1, 1], [1, 1, 2], [0, 1, 4, 1, 0, 0]),
    ],
)
def test_blocks_fold_into_an_image(dtype, strides, dilations, pads):
    rank = len(strides)
    graph = f"""({name_of(dtype)}[N,K,L] x, int64[{rank}] image, int64[{rank}] block) => (y) {{
        y = Col2Im<strides={strides}, dilations={dilations}, pads={pads}>(x, image, block)
    }}"""
    model = compile_model(parse(graph), threads=2)
    for image, block in ([1, 1, 1], [1, 1, 1]), ([4, 5, 6], [2, 3, 2]), ([3, 30, 43], [3, 2, 7]):
        image, block = np.array(image[-rank:]), np.array(block[-rank:])
        padded = image + np.reshape(pads, (2, -1)).sum(0)
        count = np.prod((padded - (block - 1) * dilations - 1) // strides + 1)
        x = random(2, 3 * block.prod(), count, dtype=np.int8).astype(dtype)
        expected = folded(x, image, block, strides, dilations, pads)
        assert_matches(model.run(guarded(x=x, image=image, block=block)), [expected], 0)


def regions(channels, height, width, dtype="float32"):
    """Boxes that are tiny, large, partly outside the image or wholly so."""
    corners = np.random.uniform(-0.5, 1.2, (40, 2)) * [width, height]
    sides = np.exp(np.random.uniform(-4, 1.5, (40, 2))) * [width, height]
    return {
        "x": random(2, channels, height, width, dtype=dtype),
        "boxes": np.concatenate([corners, corners + sides], 1).astype(dtype),
        "owners": np.random.randint(0, 2, 40),
    }


REGIONS = """({0}[B,C,H,W] x, {0}[N,4] boxes, int64[N] owners) => (a, b, c, d) {{
    a = RoiAlign<output_height=3, output_width=2>(x, boxes, owners)
    b = RoiAlign<output_height=2, output_width=5, sampling_ratio=2>(x, boxes, owners)
    c = RoiAlign<mode="max", output_width=3, spatial_scale=0.5>(x, boxes, owners)
    d = RoiAlign<mode="max", sampling_ratio=3, coordinate_transformation_mode="output_half_pixel">(
        x, boxes, owners)
}}"""


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_regions(dtype):
    shapes = (1, 1, 1), (3, 50, 7), (8, 2, 60), (45, 13, 11)
    inputs = [guarded(**regions(*shape, dtype)) for shape in shapes]
    check(parse(REGIONS.format(name_of(dtype))), *inputs, oracle=run_onnxruntime, threads=2)


def test_a_region_costs_no_more_than_the_image():
    graph = """(float[1,1,4,4] x, float[N,4] boxes, int64[N] owners) => (y) {
        y = RoiAlign(x, boxes, owners)
    }"""
    ends = [2.0**20, 1e9, 1e30, np.inf, np.nan]
    boxes = np.float32([[-end, -end, end, end] for end in ends])
    inputs = guarded(x=np.ones((1, 1, 4, 4), np.float32), boxes=boxes, owners=[0] * len(ends))
    (y,) = compile_model(parse(graph)).run(inputs)
    # Of the first region's samples, six by six are inside, counting those on the margin.
    assert y[0].item() == 36 / 2.0**42
    assert (y[1:] < 1e-12).all()


def test_a_large_region_takes_little_memory():
    def peak_kilobytes():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    graph = """(float[1,1,H,W] x, float[1,4] boxes, int64[1] owners) => (y) {
        y = RoiAlign<output_height=2, output_width=2>(x, boxes, owners)
    }"""
    compiled = compile_model(parse(graph), threads=1)
    x = np.ones((1, 1, 2048, 2048), np.float32)
    inputs = {"x": x, "boxes": np.float32([[0, 0, 2048, 2048]]), "owners": np.int64([0])}
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_kilobytes()
    (y,) = compiled.run(inputs)
    assert peak_kilobytes() - before < x.nbytes / 1024
    np.testing.assert_array_equal(y, np.ones((1, 1, 2, 2)))


TRANSFORMS = """({0}[R,N,1] real, {0}[R,N,2] pairs, int64 n) => (a, b, c, d, e, f) {{
    a = DFT(pairs, n)
    b = DFT<inverse=1>(pairs, n)
    c = DFT(real, n)
    d = DFT<inverse=1>(real, n)
    e = DFT<onesided=1>(real, n)
    f = DFT<inverse=1, onesided=1>(pairs, n)
}}"""


def transform_inputs(rows, given, length, dtype="float32"):
    real, pairs = (random(rows, given, parts, dtype=dtype) for parts in (1, 2))
    return {"real": real, "pairs": pairs, "n": np.array(length)}


def transformed(real, pairs, n):
    x, z = real[..., 0].astype(float), pairs.astype(float) @ [1, 1j]
    fft = np.fft
    spectra = fft.fft(z, n), fft.ifft(z, n), fft.fft(x, n), fft.ifft(x, n), fft.rfft(x, n)
    results = [np.stack([s.real, s.imag], -1) for s in spectra] + [fft.irfft(z, n)[..., None]]
    return [result.astype(real.dtype) for result in results]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-7), ("float64", 2e-15)])
def test_transforms_of_any_length(dtype, tolerance):
    model = compile_model(parse(TRANSFORMS.format(name_of(dtype))))
    lengths = [*range(1, 70), 127, 128, 134, 244, 400, 1000, 1009, 2048, 2310, 3721, 8198]
    cases = [(rows, n, n) for n in lengths for rows in (3, 19)]
    cases += [(0, 8, 8), (2, 50, 200), (2, 200, 50), (1, 65536, 65536), (1, 30011, 30011)]
    for case in cases:
        inputs = transform_inputs(*case, dtype)
        assert_matches(model.run(guarded(**inputs)), transformed(**inputs), tolerance)


def test_a_frame_knows_nothing_of_its_neighbours():
    graph = "(float[1,N,1] x) => (y) { y = STFT(x, step, window) }"
    window = np.hanning(400).astype(np.float32)
    x = random(1, 8000, 1)
    x[0, 800:1200], x[0, 1200:1600], x[0, 1700] = 0, 1e20, np.nan
    (y,) = compile_model(parse(graph, step=400, window=window)).run({"x": x})
    expected = np.fft.rfft(x.reshape(20, 400).astype(float) * window)
    for frame in {*range(20)} - {4}:
        error = np.abs(y[0, frame] @ [1, 1j] - expected[frame]).max()
        assert error <= 1e-6 * np.abs(expected[frame]).max()
        # A phase would jump by a whole turn at the least noise here.
        assert not y[0, frame, [0, 200], 1].any()
    assert np.isnan(y[0, 4]).any()


def test_results_do_not_depend_on_threads(tmp_path):
    graph = """(float[R,N,1] x) => (sums, down, spectrum, best, at, places) {
        sums = CumSum<reverse=1>(x, one)
        down = CumSum(x, zero)
        spectrum = DFT<onesided=1>(x)
        best, at = TopK<axis=1>(x, k)
        rounded = Round(x)
        places = NonZero(rounded)
    }"""
    compile_model(parse(graph, zero=0, one=1, k=[9]), output=tmp_path / "model.so")
    alone, shared = (stickle.load(tmp_path / "model.so", threads=n) for n in (1, 4))
    for shape in (1, 200_000), (2, 50_021), (300, 512):
        inputs = {"x": random(*shape, 1) * np.exp(8 * random(*shape, 1))}
        assert_matches(shared.run(inputs), alone.run(inputs), 0)


def test_calls_on_constants_are_made_while_compiling(tmp_path):
    graph = """(float[100] x) => (y) {
        sums = CumSum(w, zero)
        sorted, order = TopK(sums, k)
        unused, also = TopK(x, k)
        y = Add(x, sorted)
    }"""
    model = parse(graph, w=random(100), zero=0, k=[100])
    assert "nn.call" not in emit(model, tmp_path, "evaluate").read_text()
    check(model, {"x": random(100)})


@pytest.mark.parametrize("target", [*X86, "aarch64", "z15"])
def test_other_targets(target, tmp_path):
    graph = """(float[R,N] x, double[R,N] d, float[1,M,4] boxes, float[1,2,M] scores)
        => (at, near, inverse, places, kept, sums, down, half, whole, spectrum) {
        best, at = TopK(x, k)
        start = Slice(d, zeros, ends)
        least, near = TopK<largest=0>(start, k)
        r = Round(x)
        u, first, inverse = Unique(r)
        places = NonZero(r)
        kept = NonMaxSuppression(boxes, scores, most, share, share)
        sums = CumSum<reverse=1>(x, one)
        down = CumSum(x, zero)
        real = Unsqueeze(x, last)
        half = DFT<onesided=1>(real)
        whole = DFT(real, prime)
        wide = Unsqueeze(d, last)
        spectrum = DFT(wide)
    }"""
    constants = {"k": [5], "zeros": [0, 0], "ends": [99, 20], "most": 40, "last": [2]}
    model = parse(graph, zero=0, one=1, prime=67, share=np.float32(0.3), **constants)
    x, d = random(9, 1200), random(9, 1200, dtype=np.float64)
    inputs = {"x": x, "d": d, **detections(1, 2, 300)}
    assert_matches(
        run_for_target(model, target, inputs, tmp_path), run_onnxruntime(model, inputs), 1e-4
    )
    model, inputs = parse(REGIONS.format("float")), regions(19, 9, 30)
    assert_matches(run_for_target(model, target, inputs, tmp_path), run_onnxruntime(model, inputs))
    inputs = scatter_inputs(5, 70, 9)
    assert_matches(
        run_for_target(parse(SCATTERS), target, inputs, tmp_path), scattered(**inputs), 0
    )


@pytest.mark.parametrize("overlap", [-0.5, 1.5, np.nan])
def test_an_overlap_that_is_no_fraction_is_refused(overlap):
    graph = """(float[1,2,4] boxes, float[1,1,2] scores, float iou) => (y) {
        y = NonMaxSuppression(boxes, scores, most, iou) }"""
    with pytest.raises(stickle.Error, match="iou_threshold must be from 0 to 1"):
        compile_model(parse(graph, most=2)).run([random(1, 2, 4), random(1, 1, 2), overlap])
