"""Kernels read nothing outside their inputs, which lie here against pages that cannot be read."""

import itertools

import numpy as np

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
