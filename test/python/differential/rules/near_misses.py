"""What each rewrite looks for, what it must not take for that, and ops that show the difference."""

import functools
import math

import numpy as np

from ..awkward import TINY, AwkwardGraph
from ..graph import RUNS, is_static, on_run, require
from ..growth import rule
from ..operands import AWKWARD, axis_of, cast, clip, partner, reduce, require_filled, weights

awkward_rule = functools.partial(rule, kind=AwkwardGraph)
# Adding one of these and taking it away rounds to a whole number, or to a half.
ROUNDERS = 12582912.0, 12582912.0, 8388608.0, 6291456.0


def either_order(g, op_type, a, b):
    return g.op(op_type, *g.random.sample([a, b], 2))


def number(g, x, value):
    """A scalar, or the same for each channel."""
    shape = [1] * x.rank
    if x.rank and g.chance(0.5):
        axis = 1 if x.rank == 4 and g.chance(0.8) else -1
        shape[axis] = x.shape[axis] if is_static(x.shape[axis]) else 1
    return g.constant(np.full(shape if g.chance(0.8) else [], value), x.dtype)


@awkward_rule(10)
def expose(g, x):
    """Makes much of the difference between a tiny number and zero."""
    op_type = g.pick("Log", "Log", "Log", "Reciprocal", "Sign", "Sqrt", "Equal", "Greater")
    if op_type in ("Equal", "Greater"):
        return cast(g, g.op(op_type, x, 0.0), x.dtype)
    return g.op(op_type, g.op("Abs", x) if g.chance(0.2) else x)


@awkward_rule(12)
def guard(g, x):
    """An epsilon, a clamp or a rounding trick."""
    tiny = g.pick(*TINY)
    if g.chance(0.45):
        return either_order(g, "Add", x, number(g, x, tiny))
    if g.chance(0.5):
        return either_order(g, "Max", x, number(g, x, tiny))
    if g.chance(0.3):
        return clip(g, x, tiny, g.pick(None, 1 - 1e-6))
    if g.chance(0.3):
        return g.op("Add", g.op("Mul", x, 1 - 2e-6), 1e-6)
    rounder = g.pick(*ROUNDERS)
    shifted = g.op("Add", x, number(g, x, rounder))
    if g.chance(0.5):
        return g.op("Sub", shifted, number(g, x, rounder))
    return g.op("Add", shifted, number(g, x, -rounder))


def finish(g, y, *steps):
    """Usually guards y and exposes it. One of the steps that led to it may get a second use."""
    y = guard(g, y) if g.chance(0.7) else y
    y = expose(g, y) if g.chance(0.6) else y
    return g.op(g.pick("Add", "Max"), y, g.pick(*steps)) if steps and g.chance(0.15) else y


def nearly(g, value):
    return value if g.chance(0.85) else value * (1 + g.pick(1e-4, -1e-4, 1e-2))


def spell_sigmoid(g, x):
    if g.chance(0.4):
        return g.op("Sigmoid", x)
    if g.chance(0.25):
        return g.op("Add", g.op("Mul", g.op("Tanh", g.op("Mul", x, nearly(g, 0.5))), 0.5), 0.5)
    if g.chance(0.25):
        power = g.op("Exp", x)
        return g.op("Div", power, g.op("Add", power, nearly(g, 1.0)))
    return g.op("Reciprocal", g.op("Add", g.op("Exp", g.op("Neg", x)), nearly(g, 1.0)))


def spell_gelu(g, x):
    if g.opset >= 20 and g.chance(0.3):
        return g.op("Gelu", x, approximate=g.pick(None, "tanh"))
    if g.chance(0.5):
        odd = g.op("Erf", g.op("Div", x, nearly(g, math.sqrt(2))))
    else:
        cube = g.op("Pow", x, 3.0) if g.chance(0.5) else g.op("Mul", g.op("Mul", x, x), x)
        cubic = g.op("Add", x, g.op("Mul", cube, nearly(g, 0.044715)))
        odd = g.op("Tanh", g.op("Mul", cubic, nearly(g, math.sqrt(2 / math.pi))))
    gate = g.op("Add", odd, nearly(g, 1.0))
    factors = g.random.sample([x, guard(g, gate) if g.chance(0.15) else gate, number(g, x, 0.5)], 3)
    return g.op("Mul", g.op("Mul", *factors[:2]), factors[2])


@awkward_rule(60)
def guarded_activation(g, x):
    x = g.op("Mul", x, g.pick(30.0, 200.0)) if g.chance(0.5) else x
    inner = clip(g, x, *g.pick((-15.0, 15.0), (-20.0, None), (-88.0, 88.0))) if g.chance(0.1) else x
    if g.chance(0.4):
        return finish(g, spell_gelu(g, inner), x)
    y = spell_sigmoid(g, inner)
    if g.chance(0.25):
        y = g.op("Mul", x, y) if g.chance(0.5) else g.op("Sub", number(g, x, 1.0), y)
    return finish(g, y, x)


@awkward_rule(20, "f", range(1, 6))
def guarded_softmax(g, x):
    require_filled(x)
    axis = g.pick(-1, axis_of(g, x))
    if g.chance(0.25):
        return finish(g, g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis))
    return finish(g, *spell_softmax(g, x, axis))


def spell_softmax(g, x, axis):
    """The result, and the steps to it."""

    def along(op_type, source):
        return reduce(g, op_type, source, [axis if g.chance(0.9) else axis_of(g, x)])

    def rarely_guarded(value):
        return guard(g, value) if g.chance(0.12) else value

    shift = along("ReduceMax" if g.chance(0.85) else g.pick("ReduceMin", "ReduceMean"), x)
    shift = g.op(g.pick("Max", "Add"), shift, g.pick(0.0, 30.0)) if g.chance(0.1) else shift
    shifted = g.op("Sub", x, shift)
    powers = g.op("Exp", g.op("Max", shifted, -20.0) if g.chance(0.1) else shifted)
    total = rarely_guarded(along("ReduceSum", rarely_guarded(powers)))
    if g.chance(0.5):
        return g.op("Div", rarely_guarded(powers), total), powers, total
    return g.op("Mul", powers, g.op("Reciprocal", total)), powers, total


@awkward_rule(20, "f", [2, 3, 4])
def guarded_attention(g, x):
    """Something other than a softmax may lie between the two products."""
    require_filled(x)
    keys = g.pick(*AWKWARD)
    scores = g.op("MatMul", x, g.input([*x.shape[:-2], x.shape[-1], keys]))
    scores = g.op("Mul", scores, g.pick(0.125, 30.0, 0.0)) if g.chance(0.5) else scores
    if g.chance(0.5):
        hidden = g.constant(g.pick(-1e4, -1e9, np.finfo(np.float32).min, -np.inf), x.dtype)
        mask = weights(g, scores.shape[g.pick(-1, -2) :], dtype=bool)
        if g.chance(0.5):
            scores = g.op("Where", mask, scores, hidden)
        else:
            scores = g.op("Add", scores, g.op("Where", mask, g.constant(0, x.dtype), hidden))
    if g.chance(0.6):
        shares = g.op("Softmax", scores, axis=x.rank - g.pick(1, 1, 1, 2))
    else:
        shares = spell_softmax(g, scores, -1)[0]
    shares = finish(g, shares) if g.chance(0.3) else shares
    return finish(g, g.op("MatMul", shares, g.input([*x.shape[:-2], keys, g.pick(*AWKWARD)])))


@awkward_rule(70, "f", range(2, 5))
def product_with_epilogue(g, x):
    """Constant scales and shifts in a row, which tempt the compiler to combine them."""
    require_filled(x)
    is_whole, columns = g.chance(0.5), g.pick(*AWKWARD[1:-3])
    x = g.op("Sign", x) if is_whole else g.op("Relu", x) if g.chance(0.3) else x

    def constant(shape):
        require(all(map(is_static, shape)))
        return g.constant(g.whole(shape) if is_whole else g.fill(shape), x.dtype)

    if x.rank == 4 and g.chance(0.6):
        y, channels = g.op("Conv", x, constant([columns, x.shape[1], 1, 1])), [columns, 1, 1]
    else:
        y, channels = g.op("MatMul", x, constant([x.shape[-1], columns])), [columns]
    product = y
    for op_type in g.pick([], ["Add"], ["Add"], ["Add"], ["Add", "Add"], ["Add", "Mul"], ["Mul"]):
        y = either_order(g, op_type, y, constant(channels))
    if g.chance(0.25):
        scales = g.numbers.choice([1.0, g.pick(0.0, np.inf, 1e30, 1e38, 1e-30, -1.0)], channels)
        y = either_order(g, "Mul", y, g.constant(scales, x.dtype))
    return finish(g, y, product)


def designed_filters(g, filters, channels):
    window = g.pick(
        np.ones((3, 3)),
        np.ones((3, 3)) / 9,
        np.outer([1, 2, 1], [1, 2, 1]) / 16,
        np.outer([1, 2, 1], [-1, 0, 1]),
        np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]]),
        np.outer([0, 1, 0], [0, 1, 0]),
    )
    if g.chance(0.25):
        # An autoregressive model must not see the pixels that follow.
        is_earlier = np.arange(9).reshape(3, 3) < g.pick(4, 5)
        return g.numbers.standard_normal([filters, channels, 3, 3]) * is_earlier
    mix = g.pick(np.ones, np.ones, lambda shape: np.eye(*shape), g.whole)([filters, channels])
    return mix[:, :, None, None] * window


@awkward_rule(8)
def filtered_mask(g, x):
    """With enough channels and pixels for Winograd's algorithm."""
    channels, filters = g.pick(24, 32, 33, 48), g.pick(24, 32, 40)
    if x.rank == 4 and is_static(x.shape[1]) and g.chance(0.5):
        require_filled(x)
        features = g.op("Conv", x, weights(g, [channels, x.shape[1], 1, 1]))
        mask = cast(g, g.op("Greater", features, 0.0), x.dtype)
    else:
        sides = [g.pick(12, 16, 19, (16, 13, 24)) for _ in range(2)]
        planes = [np.ones([on_run(side, run) for side in sides]) for run in range(RUNS)]
        planes = [g.with_holes(plane) * g.pick(1, 1, 255) for plane in planes]
        mask = g.given([np.tile(plane, [1, channels, 1, 1]) for plane in planes], x.dtype)
    shape = [filters, channels, 3, 3]
    kernel = designed_filters(g, *shape[:2]) if g.chance(0.8) else g.numbers.standard_normal(shape)
    y = g.op("Conv", mask, g.constant(kernel, x.dtype), pads=[g.pick(1, 1, 0)] * 4)
    return expose(g, y) if g.chance(0.5) else finish(g, y)


@awkward_rule(8)
def cancelling(g, x):
    """Identities of real numbers that floats do not keep."""
    other = number(g, x, g.pick(3.0, 1e30, 1e-30, 1e8, 0.0)) if g.chance(0.6) else partner(g, x)
    if g.chance(0.3):
        first, second = g.pick(("Exp", "Log"), ("Log", "Exp"), ("Reciprocal", "Reciprocal"))
        return g.op(second, g.op(first, x))
    first, second = g.pick(("Add", "Sub"), ("Mul", "Div"), ("Div", "Mul"), ("Mul", "Mul"))
    return g.op(second, g.op(first, x, other), other)


@awkward_rule(3, "f", range(2, 4))
def centred_bytes(g, x):
    """A product of widened bytes, whose zero point may be no byte of their kind."""
    require_filled(x)

    def centre(stored):
        zero = g.constant(g.pick(0, 3, 127, 128, 255, 256, -1, -128, -129), np.int32)
        return g.op(g.pick("Sub", "Sub", "Add"), cast(g, stored, np.int32), zero)

    a = g.input(x.shape, g.pick(np.uint8, np.int8))
    b = weights(g, [x.shape[-1], g.pick(*AWKWARD)], dtype=g.pick(np.uint8, np.int8))
    return g.op("Mul", cast(g, g.op("MatMul", centre(a), centre(b)), x.dtype), 1e-3)
