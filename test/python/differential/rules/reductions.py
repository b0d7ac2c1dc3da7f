"""Reductions and normalizations."""

import numpy as np

from ..graph import is_static, require, smallest
from ..growth import rule
from ..operands import axes_of, axis_of, divisor, partner, reduce, require_filled, weights


@rule(5, "fiu", range(1, 7))
def reduction(g, x):
    kinds = ["Sum", "Sum", "Max", "Min"]
    if x.dtype.kind == "f":
        kinds += ["Mean", "Mean", "L1", "L2", "SumSquare", "LogSumExp", "Prod"]
    require_filled(x)
    return reduce(g, "Reduce" + g.pick(*kinds), x, axes_of(g, x.rank), g.pick(0, 1))


@rule(1, "fi", range(1, 7))
def order(g, x):
    axis = axis_of(g, x)
    if g.chance(0.5):
        attributes = {"keepdims": g.pick(0, 1), "select_last_index": g.pick(None, None, 1)}
        return g.op(g.pick("ArgMax", "ArgMin"), x, axis=axis, **attributes)
    k = g.pick(1, 2, 3, smallest(x.shape[axis]))
    if g.opset < 10:
        return g.pick(*g.op("TopK", x, k=k, axis=axis, results=2))
    return g.pick(*g.op("TopK", x, [k], axis=axis, largest=g.pick(None, 0), results=2))


@rule(1, "fi", range(1, 7))
def running_sum(g, x):
    return g.op("CumSum", x, axis_of(g, x), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


@rule(3, "f", range(1, 7))
def softmax(g, x):
    op_type = g.pick("Softmax", "Softmax", "Softmax", "LogSoftmax", "LogSoftmax", "Hardmax")
    return g.op(op_type, x, axis=g.pick(None, axis_of(g, x)))


@rule(2, "f", range(1, 7))
def spelled_softmax(g, x):
    """A softmax, and near misses that reduce another axis, another tensor or in another way."""
    require_filled(x)
    axis = axis_of(g, x)

    def along(op_type, source):
        return reduce(g, op_type, source, [axis if g.chance(0.85) else axis_of(g, x)])

    shift = along("ReduceMax" if g.chance(0.85) else "ReduceMean", x)
    powers = g.op("Exp", g.op("Sub", x, shift))
    total = along("ReduceSum", powers if g.chance(0.85) else g.op("Exp", x))
    if g.chance(0.5):
        return g.op("Div", powers, total)
    return g.op("Mul", powers, g.op("Reciprocal", total))


@rule(2, "f", range(1, 7))
def layer_norm(g, x):
    axis = g.pick(-1, -1, axis_of(g, x))
    scale, bias = weights(g, x.shape[axis:]), weights(g, x.shape[axis:])
    if g.opset >= 23 and g.chance(0.5):
        return g.op("RMSNormalization", x, scale, axis=axis)
    epsilon = g.pick(None, 0.1)
    return g.op("LayerNormalization", x, scale, g.pick(bias, None), axis=axis, epsilon=epsilon)


@rule(2, "f", range(1, 7))
def spelled_norm(g, x):
    """Layer and RMS norms, and near misses whose two means run over different axes."""
    axes = g.pick([-1], [-1], axes_of(g, x.rank))
    if g.chance(0.7):
        x = g.op("Sub", x, reduce(g, "ReduceMean", x, axes))
    square = g.op("Pow", x, 2.0) if g.chance(0.6) else g.op("Mul", x, x)
    variance = reduce(g, "ReduceMean", square, axes if g.chance(0.85) else axes_of(g, x.rank))
    normal = g.op("Div", x, g.op("Sqrt", g.op("Add", variance, g.pick(1e-5, 0.1))))
    return g.op("Add", g.op("Mul", normal, partner(g, x)), partner(g, x))


@rule(3, "f", range(2, 6))
def channel_norm(g, x):
    channels = x.shape[1]
    require(is_static(channels))
    scale, bias, mean = (weights(g, [channels]) for _ in range(3))
    if g.chance(0.6):
        variance = g.constant(np.abs(g.fill([channels])) + 0.5)
        return g.op("BatchNormalization", x, scale, bias, mean, variance)
    if g.opset >= 21 and g.chance(0.6):
        return g.op("GroupNormalization", x, scale, bias, num_groups=divisor(g, channels))
    return g.op("InstanceNormalization", x, scale, bias)


@rule(2, "f", range(2, 6))
def rare_norm(g, x):
    require_filled(x)
    if g.chance(0.3):
        return g.op("LpNormalization", x, axis=axis_of(g, x), p=g.pick(1, 2))
    if g.chance(0.3):
        return g.op("LRN", x, size=g.pick(3, 5), alpha=0.1)
    scale, bias = weights(g, x.shape[-1:]), weights(g, x.shape[-1:])
    operands = x, g.pick(x, g.input(x.shape)), scale, g.pick(bias, None)
    op_type = g.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    return g.op(f"com.microsoft.{op_type}", *operands, epsilon=0.01)
