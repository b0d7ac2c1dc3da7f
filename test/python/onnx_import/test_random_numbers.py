"""ONNX fixes the distributions, not the numbers, so these are statistical tests."""

import math

import numpy as np

from oracle import compile_model, parse, random

COUNT = 40_000
# Kolmogorov's statistic passes this for one sample in a million.
LARGEST_GAP = 2.7 / math.sqrt(COUNT)
# Five standard errors of a share or a correlation.
MARGIN = 5 / math.sqrt(COUNT)


def assert_uniform(fractions):
    assert fractions.size == COUNT
    gaps = np.sort(fractions, axis=None) - np.arange(COUNT) / COUNT
    assert np.abs(gaps).max() < LARGEST_GAP


def test_distributions():
    graph = """(float[N,200] x) => (a, b, c, d) {
        a = RandomUniform<shape=[200, 200], low=-1.0, high=3.0>()
        b = RandomUniformLike<dtype=11>(x)
        c = RandomNormal<shape=[40000], mean=2.0, scale=0.5>()
        d = RandomNormalLike(x)
    }"""
    a, b, c, d = compile_model(parse(graph)).run([random(200, 200)])
    assert [y.dtype for y in (a, b, c, d)] == [np.float32, np.float64, np.float32, np.float32]
    assert_uniform((a + 1) / 4)
    assert_uniform(b)
    for standard in (c - 2) * 2, d:
        assert_uniform((1 + np.vectorize(math.erf)(standard / math.sqrt(2))) / 2)


def test_nodes_steps_calls_and_neighbours_are_independent_and_a_load_starts_over():
    graph = """(int64 n) => (a, b, steps) {
        a = RandomNormal<shape=[40000]>()
        b = RandomNormal<shape=[40000]>()
        steps = Loop(n, "") <body = step (int64 i, bool c) => (bool d, float[40000] r) {
            d = Identity(c)
            r = RandomNormal<shape=[40000], seed=3.0>()
        }>
    }"""
    model, inputs = compile_model(parse(graph)), [np.array(2)]
    first, second = (np.vstack(list(model.run(inputs))) for _ in range(2))
    draws = np.vstack([first, second, np.roll(first, 1, axis=1)])
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < MARGIN
    np.testing.assert_array_equal(compile_model(parse(graph)).run(inputs)[0], first[0])


def test_choices():
    graph = """(float[2,N] p, float[2,3] logits, bool training) => (coins, classes, y, mask) {
        coins = Bernoulli(p)
        classes = Multinomial<sample_size=40000>(logits)
        y, mask = Dropout(p, ratio, training)
    }"""
    model = compile_model(parse(graph, ratio=np.float32(0.25)))
    p = np.repeat(np.float32([[0.1], [1]]), COUNT, axis=1)
    shares = np.float32([[0.2, 0.5, 0.3], [0.9, 1e-30, 0.1]])
    coins, classes, y, mask = model.run([p, np.log(shares) + 4, np.array(True)])
    np.testing.assert_allclose(coins.mean(1), [0.1, 1], atol=MARGIN / 2)
    np.testing.assert_allclose(
        [np.bincount(row) / COUNT for row in classes], shares, atol=MARGIN / 2
    )
    assert abs(mask.mean() - 0.75) < MARGIN / 2
    np.testing.assert_allclose(y, p * mask / 0.75, rtol=1e-6)
    np.testing.assert_array_equal(model.run([p, shares, np.array(False)])["y"], p)
