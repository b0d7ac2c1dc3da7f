"""Sizes past the machine's limits are split at run time; the simulator refuses them otherwise."""

import numpy as np
import pytest

from oracle import parse, random

from .offloading import check_offloaded

PAST = 32768 + 70


def test_each_size_of_a_product():
    model = parse(
        """(float[S,M,K] a, float[S,K,N] b, float[K,N] w, float[N] c) => (y, z) {
            p = MatMul(a, w)  y = Add(p, c)  z = MatMul(a, b) }"""
    )
    sizes = [(2, 3, 4, 5), (PAST, 1, 2, 1), (2, PAST, 3, 2), (2, 3, PAST, 2), (2, 2, 3, PAST)]
    sizes += [(2, 3, 0, 5), (0, 3, 4, 5), (2, 3, 4, 0)]
    inputs = [
        {"a": random(s, m, k), "b": random(s, k, n), "w": random(k, n), "c": random(n)}
        for s, m, k, n in sizes
    ]
    check_offloaded(model, *inputs)


def test_constant_weights_wider_than_the_limit():
    model = parse("(float[N,8] x) => (y) { y = Gemm(x, w, b) }", w=random(8, PAST), b=random(PAST))
    check_offloaded(model, {"x": random(3, 8)})


def test_rows_and_elements():
    model = parse(
        """(float[M,N] x, float[N] r) => (y, s) {
            t = Tanh(x)  u = Mul(t, r)  y = Add(u, x)  s = Softmax(x) }"""
    )
    check_offloaded(
        model, *({"x": random(m, n), "r": random(n)} for m, n in ((PAST, 3), (2, PAST)))
    )


def test_images():
    model = parse(
        """(float[N,2,H,W] x) => (c, m, a) {
            c = Conv<pads=[1,1,1,1]>(x, w)  m = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)
            a = AveragePool<kernel_shape=[2,3], strides=[2,2]>(x) }""",
        w=random(3, 2, 3, 3),
    )
    shapes = (1, 2, 1100, 4), (2, 2, 3, 2051), (1, 2, 2, PAST)
    check_offloaded(model, *({"x": random(*shape) - 3} for shape in shapes))


def test_blocks_of_groups_on_a_wide_image():
    model = parse(
        "(float[1,66,W] x) => (y) { y = Conv<group=66, pads=[1,1]>(x, w) }", w=random(66, 1, 3)
    )
    check_offloaded(model, {"x": random(1, 66, PAST)})


@pytest.mark.parametrize("steps, batch", [(2, PAST), pytest.param(PAST, 1, marks=pytest.mark.slow)])
def test_recurrent_layers(steps, batch):
    model = parse(
        """(float[T,B,3] x) => (y, yh, yc, gh) {
            y, yh, yc = LSTM<hidden_size=2, direction="bidirectional">(x, w, r)
            g, gh = GRU<hidden_size=2, direction="reverse", linear_before_reset=1>(x, gw, gr) }""",
        w=random(2, 8, 3),
        r=random(2, 8, 2) / np.float32(2),
        gw=random(1, 6, 3),
        gr=random(1, 6, 2) / np.float32(2),
    )
    check_offloaded(model, {"x": random(steps, batch, 3)}, tolerance=6e-3)
