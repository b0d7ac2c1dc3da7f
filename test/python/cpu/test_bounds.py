"""Kernels read nothing outside their inputs, which lie here against pages that cannot be read."""

import itertools
from collections import Counter, defaultdict

import numpy as np
import pytest

import stickle
from guard_pages import against_guard_page
from oracle import assert_matches, compile_model, parse, random, run_onnxruntime

SIZES = [(1, 1), (1, 31), (7, 9), (8, 16), (17, 63)]


def test_vector_tails_windows_and_gathers():
    model = parse(
        """(float[M,N] x, float[1,3,M,N] image, int8[M,N] small, int64[M] rows)
           => (soft, sums, gram, square, flipped, odd, padded, picked, convolved, pooled, wide) {
          soft = Softmax(x)
          sums = ReduceSum(x, zero)
          flipped = Transpose(x)
          gram = MatMul(x, flipped)
          square = MatMul(flipped, x)
          odd = Slice(x, zero, end, one, two)
          padded = Pad(x, pads)
          picked = Gather(x, rows)
          convolved = Conv<pads=[1,1,1,1]>(image, filters)
          pooled = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(image)
          wide = Cast<to=6>(small)
        }""",
        zero=[0],
        one=[1],
        two=[2],
        end=[2**62],
        pads=[1, 9, 2, 9],
        filters=random(5, 3, 3, 3),
    )
    compiled = compile_model(model)
    for (m, n), side in itertools.product(SIZES, ["before", "after"]):
        inputs = {
            "x": random(m, n),
            "image": random(1, 3, m, n),
            "small": random(m, n, dtype=np.int8),
            "rows": np.arange(m)[::-1].copy(),
        }
        guarded = {name: against_guard_page(array, side) for name, array in inputs.items()}
        assert_matches(compiled.run(guarded), run_onnxruntime(model, inputs))


def draw_inputs(declared):
    """Sizes that mostly agree, and values that are either small or overflow what they meet."""
    choose = np.random.choice
    sizes = defaultdict(lambda: choose([0, 1, 2, 2, 2, 2, 9]))
    inputs = []
    for port in declared:
        shape = [sizes[size] if isinstance(size, str) else size for size in port.shape]
        if port.dtype.kind == "f":
            extremes = [1e30, -1e30, 1e-30, np.inf, -np.inf, np.nan]
        else:
            extremes = [2**61, 2**62 + 1, 2**64 // 3 + 1, 2**63 - 1, -(2**62), -(2**63)]
        small = choose([0, 1, 1, 1, 2, -1], shape)
        array = np.where(np.random.random(shape) < 0.15, choose(extremes, shape), small)
        inputs.append(against_guard_page(array.astype(port.dtype), choose(["before", "after"])))
    return inputs


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("int64[2] start, int64[2] end, int64[2] step", "y = Slice(x, start, end, , step)"),
        ("int64[4] pads", "y = Pad(x, pads)"),
        ("int64[4] pads", 'y = Pad<mode="reflect">(x, pads)'),
        ("float[2] scales", 'y = Resize<mode="cubic", antialias=1>(x, , scales)'),
        ("int64[1] k", "y, where = TopK(x, k)"),
        ("int64[2] times, int64[1] row", "tiled = Tile(x, times)  y = Gather(tiled, row)"),
        ("int64[3] shape", "y = Expand(x, shape)"),
        ("int64[2] parts", "y, rest = Split(x, parts)"),
        ("int64[K,2] places", "y = GatherND(x, places)"),
        ("int64[K,L] places, float[K,M] new", "y = ScatterElements(x, places, new)"),
        ("int64[K,1] places, float[L,M] new", "y = ScatterND(x, places, new)"),
        ("int64[K] lengths", "y = ReverseSequence(x, lengths)"),
        ("int64[K] parts, int64 n", "all = SplitToSequence(x, parts)  y = SequenceAt(all, n)"),
        ("float[N,C,H,W] image, float[M,K,L,2] grid", "y = GridSample(image, grid)"),
        (
            "float[N,C,H,W] image, float[K,4] boxes, int64[L] which",
            "y = RoiAlign<sampling_ratio=2>(image, boxes, which)",
        ),
        (
            "float[N,C,H] image, int64[N,C,W] places",
            "y = MaxUnpool<kernel_shape=[2]>(image, places)",
        ),
        (
            "float[N,C,H,W] image, float[K,5] boxes",
            "y = MaxRoiPool<pooled_shape=[2, 3]>(image, boxes)",
        ),
        (
            "float[2] roi, int64[1] sizes",
            """y = Resize<mode="linear", axes=[1],
                          coordinate_transformation_mode="tf_crop_and_resize">(x, roi, , sizes)""",
        ),
        (
            "float[N,S,C] tokens, int32[N] counts",
            "y, offsets = com.microsoft.RemovePadding(tokens, counts)",
        ),
        ("int32[N,S] offsets", "y = com.microsoft.RestorePadding(x, offsets)"),
    ],
)
def test_extreme_values_give_a_result_or_a_message(inputs, nodes):
    compiled = compile_model(parse(f"(float[A,B] x, {inputs}) => (y) {{ {nodes} }}"))
    outcomes = Counter()
    for _ in range(200):
        try:
            compiled.run(draw_inputs(compiled.inputs))
            outcomes["result"] += 1
        except stickle.Error:
            outcomes["message"] += 1
    assert len(outcomes) == 2, outcomes
