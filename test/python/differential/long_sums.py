"""Short graphs around one very long sum of terms that are mostly alike, whose errors add up."""

import numpy as np

from .graph import RUNS
from .operands import reduce

IMAGES = (1024, 1024), (1080, 1920), (1000, 1001)
LENGTHS = 20_000, 65_536, 300_001, 1_048_576
MAX_LONG_ELEMENTS = 17_000_000


def mostly_constant(g, shape):
    array = np.full(shape, g.pick(1.0, 1.0, 0.1, 255.0, -0.7), np.float32)
    part = array[..., : shape[-1] // g.pick(4, 10, 100)]
    part *= g.numbers.random(part.shape, np.float32)
    return array


def given(g, shape):
    return g.given([mostly_constant(g, shape)] * RUNS)


def image_statistic(g):
    height, width = g.pick(*IMAGES)
    x = given(g, [1, g.pick(1, 3), height, width])
    # A convolution puts the channels last, and the sum then runs across vectors.
    if g.chance(0.8):
        channels = min(g.pick(2, 4, 4, 16), MAX_LONG_ELEMENTS // (height * width))
        filters = g.numbers.standard_normal([channels, x.shape[1], 1, 1])
        x = g.op("Conv", x, g.constant(filters, x.dtype))
    if g.chance(0.5):
        scale, bias = (g.constant(np.full(x.shape[1], value), x.dtype) for value in (1, 0))
        return g.op("InstanceNormalization", x, scale, bias)
    if g.chance(0.5):
        return g.op("GlobalAveragePool", x)
    return reduce(g, g.pick("ReduceSum", "ReduceMean", "ReduceL2"), x, g.pick([2, 3], [0, 1, 2, 3]))


def long_product(g):
    depth, rows, columns = g.pick(*LENGTHS), g.pick(1, 2, 7), g.pick(1, 3, 16)
    right = mostly_constant(g, [columns, depth]).T.copy()
    right = g.constant(right) if g.chance(0.5) else g.given([right] * RUNS)
    return g.op("MatMul", given(g, [rows, depth]), right)


def long_reduction(g):
    length, others, axis = g.pick(*LENGTHS), g.pick(1, 2, 8), g.pick(0, 1)
    rows = mostly_constant(g, [others, length])
    x = g.given([rows if axis else rows.T.copy()] * RUNS)
    if g.chance(0.25):
        return g.op(g.pick("Softmax", "LogSoftmax"), x, axis=axis)
    if g.opset >= 17 and g.chance(0.3):
        return g.op(
            "LayerNormalization", x, g.constant(np.ones(x.shape[axis:]), x.dtype), axis=axis
        )
    kind = g.pick("Sum", "Mean", "L1", "L2", "SumSquare")
    return reduce(g, f"Reduce{kind}", x, [axis])


def long_sum(g):
    g.max_elements = MAX_LONG_ELEMENTS
    return g.pick(image_statistic, long_product, long_reduction)(g)
