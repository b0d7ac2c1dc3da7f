"""Quantized forms. Each rule starts and ends in floats."""

import numpy as np

from ..graph import is_static, require
from ..growth import rule
from ..operands import AWKWARD, axis_of, cast, divisor, partner, require_fit, weights, width, window


def parameters(g, x, dtype):
    """A scale and a zero point that suit x."""
    peak = max(float(np.abs(array).max(initial=0.1)) for array in x.arrays)
    zero = g.pick(0, 0, -5) if dtype == np.int8 else g.pick(0, 128, 131)
    return g.constant(peak / g.pick(127, 127, 200), x.dtype), g.constant(zero, dtype)


def quantize(g, x, dtype=None):
    """The integers, their scale and their zero point."""
    scale, zero = parameters(g, x, dtype or g.pick(np.uint8, np.uint8, np.int8))
    return g.op("QuantizeLinear", x, scale, zero), scale, zero


def byte_weights(g, shape):
    """Some CPUs have a kernel for weights of which few are large, and another for the rest."""
    stored = weights(g, shape, dtype=np.int8)
    spread = g.pick(1, 4, 30)
    arrays = [np.int8(np.clip(array * np.int32(spread), -128, 127)) for array in stored.arrays]
    return g.constant(arrays[0]) if stored.is_constant else g.given(arrays)


def quantized_weights(g, shape, axis):
    """The same for weights, with one scale or one for each index along `axis`."""
    require(all(map(is_static, shape)))
    each = [shape[axis]] if g.chance(0.5) else []
    scale = g.constant(g.numbers.uniform(0.005, 0.02, each), g.real)
    zero = g.constant(g.numbers.integers(-3, 4, each) * g.pick(0, 0, 1), np.int8)
    return byte_weights(g, shape), scale, zero


def dequantize(g, integers, scale, zero, axis=None):
    return g.op("DequantizeLinear", integers, scale, zero, axis=axis if scale.rank else None)


def filter_for(g, x):
    """The shape of a convolution's weights, and its attributes."""
    channels, attributes = x.shape[1], window(g, x.rank - 2)
    require_fit(x, attributes)
    groups = g.pick(1, 1, 1, channels, divisor(g, channels))
    filters = g.pick(*AWKWARD[:-3]) if groups == 1 else groups * g.pick(1, 1, 2)
    shape = [filters, channels // groups, *attributes["kernel_shape"]]
    return shape, attributes | {"group": groups}


@rule(1, "f", range(1, 7))
def round_trip(g, x):
    if g.chance(0.6):
        return dequantize(g, *quantize(g, x))
    axis, block = axis_of(g, x), g.pick(None, 2, 16)
    require(all(map(is_static, x.shape if block else [x.shape[axis]])))
    shape = list(x.shape) if block else [x.shape[axis]]
    if block:
        shape[axis] = -(-shape[axis] // block)
    scale = g.constant(g.numbers.uniform(0.02, 0.05, shape), x.dtype)
    zero, layout = g.constant(g.fill(shape, np.int8)), {"axis": axis, "block_size": block}
    stored = g.op("QuantizeLinear", x, scale, zero, **layout)
    return g.op("DequantizeLinear", stored, scale, zero, **layout)


@rule(2, "f", range(2, 5))
def dynamically_quantized_matmul(g, x):
    if g.chance(0.5):
        activations, zero = g.input(x.shape, np.uint8), g.constant(g.pick(0, 131), np.uint8)
        scale = g.constant(0.01, g.real)
    else:
        activations, scale, zero = g.op("DynamicQuantizeLinear", x, results=3)
    b = byte_weights(g, [x.shape[-1], width(g)])
    b_zero = g.constant(g.pick(0, 0, -3), np.int8)
    product = g.op("MatMulInteger", activations, b, zero, b_zero)
    return g.op("Mul", cast(g, product, g.real), g.op("Mul", scale, 0.03))


@rule(3, "f", range(2, 5))
def quantized_matmul(g, x):
    """Scales along the summed axis are the near miss, which must not be pulled out of the sum."""
    axis, is_transposed = g.pick(0, 1, 1, 1), x.rank == 2 and g.chance(0.4)
    shape = [x.shape[-1], width(g)][:: -1 if is_transposed else 1]
    a, b = quantize(g, x), quantized_weights(g, shape, axis)
    factors = dequantize(g, *a), dequantize(g, *b, axis)
    if is_transposed:
        return g.op("Gemm", *factors, weights(g, shape[:1]), transB=1)
    product = g.op("MatMul", *factors)
    if axis == 0 or g.chance(0.5):
        return product
    result = parameters(g, product, a[0].dtype)
    return dequantize(g, g.op("QLinearMatMul", *a, *b, *result), *result)


@rule(4, "f", [3, 4])
def quantized_convolution(g, x):
    shape, attributes = filter_for(g, x)
    a, w = quantize(g, x), quantized_weights(g, shape, 0)
    if g.chance(0.2):
        pixels, kernel = g.input(x.shape, np.uint8), weights(g, shape, dtype=np.uint8)
        zeros = g.constant(g.pick(0, 131), np.uint8), g.constant(128, np.uint8)
        sums = g.op("ConvInteger", pixels, kernel, *zeros, **attributes)
        return g.op("Mul", cast(g, sums, g.real), 1e-4)
    factors = dequantize(g, *a), dequantize(g, *w, 0)
    y = g.op("Conv", *factors, g.pick(None, weights(g, shape[:1])), **attributes)
    if g.chance(0.5):
        return y
    result, bias = parameters(g, y, a[0].dtype), weights(g, shape[:1], dtype=np.int32)
    return dequantize(g, g.op("QLinearConv", *a, *w, *result, bias, **attributes), *result)


@rule(1, "f", range(1, 6))
def quantized_arithmetic(g, x):
    name, other = g.pick("Add", "Mul"), partner(g, x)
    result = parameters(g, g.op(name, x, other), np.uint8)
    operands = *quantize(g, x, np.uint8), *quantize(g, other, np.uint8), *result
    return dequantize(g, g.op(f"com.microsoft.QLinear{name}", *operands), *result)


@rule(1, "f", [2, 3])
def matmul_by_nibbles(g, x):
    depth, columns, block = x.shape[-1], g.pick(*AWKWARD), g.pick(16, 32, 128)
    require(is_static(depth))
    blocks = -(-depth // block)
    packed = g.constant(g.fill([columns, blocks, block // 2], np.uint8))
    scales = g.constant(g.numbers.uniform(0.02, 0.05, columns * blocks), x.dtype)
    zeros = g.pick(None, g.constant(g.fill([columns * -(-blocks // 2)], np.uint8)))
    attributes = {"K": depth, "N": columns, "bits": 4, "block_size": block}
    return g.op("com.microsoft.MatMulNBits", x, packed, scales, zeros, **attributes)
