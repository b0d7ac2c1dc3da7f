"""Arithmetic, logic, activations and changes of type."""

import math

import numpy as np

from ..growth import rule
from ..operands import (
    INTEGERS,
    cast,
    clip,
    partner,
    weights,
)


@rule(8)
def activation(g, x):
    if g.chance(0.2):
        return clip(g, x, g.pick(None, 0.0, -0.5), g.pick(6.0, 0.7))
    if g.chance(0.2):
        return g.op(g.pick("LeakyRelu", "Elu", "HardSigmoid"), x, alpha=g.pick(None, 0.3))
    common = "Relu", "Relu", "Relu", "Sigmoid", "Tanh", "Gelu", "Erf", "Neg", "Abs", "Identity"
    rare = "Exp", "Softplus", "Softsign", "HardSwish", "Sin", "Cos", "Floor", "Round", "Sign"
    return g.op(g.pick(*common, *common, *rare), x)


@rule(1)
def of_positive(g, x):
    return g.op(g.pick("Sqrt", "Log", "Reciprocal"), g.op("Add", g.op("Abs", x), 0.5))


@rule(10, "fiu")
def arithmetic(g, x):
    operands = g.random.sample([x, partner(g, x)], 2)
    return g.op(g.pick("Add", "Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"), *operands)


@rule(3)
def with_scalar(g, x):
    if g.chance(0.2):
        return g.op("Pow", x, g.pick(1.0, 2.0, 3.0))
    return g.op(g.pick("Add", "Sub", "Mul", "Div"), x, g.pick(1.0, -1.0, 0.125, 3.0, 0.0))


@rule(4, "iu")
def integer_division(g, x):
    return g.op(
        g.pick("Div", "Mod"),
        x,
        g.constant(g.pick(2, 3, 7, -4 if x.dtype.kind == "i" else 4), x.dtype),
    )


@rule(3)
def spelled_activation(g, x):
    """SiLU and GELU, and near misses that must not be taken for them."""
    if g.chance(0.3):
        return g.op("Mul", x, g.op("Sigmoid", g.op("Mul", x, 1.702) if g.chance(0.3) else x))
    if g.chance(0.2):
        denominator = g.op("Add", g.op("Exp", g.op("Neg", x)), g.pick(1.0, 1.0, 1.1))
        return g.op("Div", x, denominator) if g.chance(0.5) else g.op("Reciprocal", denominator)
    if g.chance(0.4):
        cubic = g.op("Add", x, g.op("Mul", g.op("Pow", x, 3.0), g.pick(0.044715, 0.044715, 0.06)))
        gate = g.op("Add", g.op("Tanh", g.op("Mul", cubic, math.sqrt(2 / math.pi))), 1.0)
        return g.op("Mul", g.op("Mul", x, 0.5), gate)
    erf = g.op("Erf", g.op("Div", x, g.pick(math.sqrt(2), math.sqrt(2), 1.5)))
    gate = g.op("Add", erf, g.pick(1.0, 1.0, 2.0))
    return g.op("Mul", g.op("Mul", x if g.chance(0.8) else partner(g, x), gate), 0.5)


@rule(2, "fiu")
def select(g, x):
    if g.chance(0.5):
        return g.op("Where", partner(g, x, np.dtype(bool)), x, partner(g, x))
    test = g.op(g.pick("Less", "Greater", "Equal", "LessOrEqual"), x, partner(g, x))
    return test if g.chance(0.3) else g.op("Where", test, partner(g, x), x)


@rule(10, "b")
def logic(g, x):
    return g.op("Not", x) if g.chance(0.3) else g.op(g.pick("And", "Or", "Xor"), x, partner(g, x))


@rule(3)
def leave_float(g, x):
    if g.chance(0.3):
        return cast(g, activation(g, cast(g, x, np.float64)), g.real)
    return cast(g, g.op("Mul", x, 5.0), g.pick(np.int32, np.int64))


@rule(8, "iub")
def change_integer_type(g, x):
    return cast(g, x, g.pick(*INTEGERS, bool))


@rule(15, "iub")
def return_to_float(g, x):
    return cast(g, x, g.real)


@rule(2)
def rare_function(g, x):
    if g.chance(0.2):
        return g.op("PRelu", x, weights(g, [g.pick(1, extent) for extent in x.shape[1:]]))
    if g.chance(0.25):
        return g.op(g.pick("Asin", "Acos", "Atanh", "Tan"), g.op("Mul", g.op("Tanh", x), 0.9))
    names = "Selu", "Celu", "ThresholdedRelu", "Mish", "Shrink", "Ceil", "Atan", "Asinh", "Sinh"
    return g.op(g.pick(*names, "Cosh", "IsNaN", "IsInf", "Dropout"), x)


@rule(2)
def rare_arithmetic(g, x):
    if g.chance(0.4):
        return g.op(g.pick("Sum", "Mean", "Max", "Min"), x, partner(g, x), partner(g, x))
    positive = g.op("Add", g.op("Abs", partner(g, x)), 0.5)
    if g.chance(0.3):
        return g.op("Mod", x, positive, fmod=1)
    return g.op("Pow", positive, x) if g.chance(0.4) else g.op("Div", x, positive)


@rule(8, "iu")
def integer_function(g, x):
    if g.chance(0.3):
        return g.op(g.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, partner(g, x))
    if g.chance(0.2):
        places = g.constant(g.pick(1, 3, 7), x.dtype)
        return g.op("BitShift", x, places, direction=g.pick("LEFT", "RIGHT"))
    if g.chance(0.3):
        divisors = g.op("Max", partner(g, x), 1.0)
        return g.op("Div", x, divisors) if g.chance(0.5) else g.op("Mod", x, divisors)
    if g.chance(0.2):
        return clip(g, x, 1.0, 9.0)
    return g.op(g.pick("Abs", "Neg", "Sign", "Relu", "BitwiseNot"), x)


@rule(1)
def fused_activation(g, x):
    if g.chance(0.3):
        return g.op(g.pick("com.microsoft.QuickGelu", "com.microsoft.Gelu"), x)
    return g.op("com.microsoft." + g.pick("BiasGelu", "FastGelu"), x, weights(g, x.shape[-1:]))
