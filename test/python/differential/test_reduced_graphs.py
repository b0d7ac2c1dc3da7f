"""Graphs that the differential test once caught, kept because its draws change with its rules."""

import numpy as np

from oracle import check, parse, random


def test_gather_by_a_scalar_that_arrives_at_run_time():
    model = parse(
        "(float[4,N,5] x, int64 i) => (y, z) { y = Gather(x, i) z = Gather<axis=1>(x, i) }"
    )
    check(model, *({"x": random(4, 3, 5), "i": np.array(i)} for i in (0, 2, -1)))


def test_loops_do_not_merge_past_a_row_of_padding():
    model = parse(
        """(float[5,1,100] x) => (y) {
          t = Transpose<perm=[0,2,1]>(x)
          y = MaxPool<kernel_shape=[2], pads=[1,1], strides=[3]>(t)
        }"""
    )
    x = -1 - np.abs(random(5, 1, 100))
    check(model, {"x": x}, oracle=lambda *_: [x.transpose(0, 2, 1)])
