"""Convolutions, pools and resampling."""

import math

import numpy as np

from ..graph import is_static, require, smallest
from ..growth import rule
from ..operands import (
    AWKWARD,
    SMALL,
    clip,
    divisor,
    require_filled,
    require_fit,
    shape_tensor,
    size,
    weights,
    window,
)
from .elementwise import activation
from .reductions import channel_norm


@rule(14, "f", [3, 4, 5])
def convolution(g, x):
    channels, attributes = x.shape[1], window(g, x.rank - 2)
    groups = g.pick(1, 1, 1, channels, divisor(g, channels))
    filters = g.pick(*AWKWARD[:-3]) if groups == 1 else groups * g.pick(1, 1, 2, 5)
    shape = [filters, channels // groups, *attributes["kernel_shape"]]
    kernel = weights(g, shape, math.prod(shape[1:]) ** -0.5)
    bias = g.pick(None, weights(g, [filters]), weights(g, [filters]))
    require_fit(x, attributes)
    return g.op("Conv", x, kernel, bias, group=groups, **attributes)


@rule(2, "f", [3, 4])
def transposed_convolution(g, x):
    channels, attributes = x.shape[1], window(g, x.rank - 2)
    require("auto_pad" not in attributes)
    require_filled(x)
    groups, filters = g.pick(1, 1, divisor(g, channels)), g.pick(*SMALL, 16)
    kernel = weights(g, [channels, filters, *attributes["kernel_shape"]], 0.2)
    bias = g.pick(None, weights(g, [groups * filters]))
    extra = g.pick(None, [g.random.randrange(stride) for stride in attributes["strides"]])
    return g.op("ConvTranspose", x, kernel, bias, group=groups, output_padding=extra, **attributes)


@rule(4, "f", [3, 4, 5])
def pool(g, x):
    require_filled(x)
    if g.chance(0.2):
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    attributes = window(g, x.rank - 2)
    require_fit(x, attributes)
    if "pads" in attributes:
        attributes["ceil_mode"] = g.pick(None, None, 1)
    if g.chance(0.1):
        return g.op("LpPool", x, p=g.pick(1, 2, 3), **attributes)
    if g.chance(0.1):
        return g.op("MaxPool", x, results=2, **attributes)[1]
    if g.chance(0.5):
        return g.op("MaxPool", x, **attributes)
    return g.op("AveragePool", x, count_include_pad=g.pick(0, 1), **attributes)


@rule(3, "f", [4])
def resize(g, x):
    require_filled(x)
    require(min(map(smallest, x.shape[2:])) > 3)
    factors = [1.0, 1.0, *g.random.choices([2.0, 2.0, 3.0, 0.5, 1.0, 1.5, 0.75], k=2)]
    mode, scales = g.pick("nearest", "linear"), g.constant(factors, np.float32)
    scales.is_constant = g.chance(0.9)
    if g.opset < 9:
        return g.op("Upsample", x, scales=factors, mode=mode)
    if g.opset < 11:
        return g.op("Upsample" if g.opset == 9 else "Resize", x, scales, mode=mode)
    transform = g.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    attributes = {
        "mode": mode if g.chance(0.85) else "cubic",
        "coordinate_transformation_mode": transform,
        "nearest_mode": g.pick(None, "floor", "floor", "ceil", "round_prefer_ceil"),
    }
    nothing = g.constant([], np.float32)
    if g.chance(0.6):
        return g.op("Resize", x, nothing, scales, **attributes)
    sizes = shape_tensor(g, [*x.shape[:2], g.pick(*AWKWARD[:-4]), g.pick(*AWKWARD[:-4])])
    return g.op("Resize", x, nothing, nothing, sizes, **attributes)


@rule(1, "f", [4])
def shuffle_pixels(g, x):
    if g.chance(0.5):
        return g.op("SpaceToDepth", x, blocksize=2)
    return g.op("DepthToSpace", x, blocksize=2, mode=g.pick(None, "CRD"))


def convolve(g, x, filters, taps=1, stride=1, groups=1, dilation=1):
    """A square convolution that keeps the size, but for its stride."""
    shape = [filters, x.shape[1] // groups, taps, taps]
    kernel = weights(g, shape, math.prod(shape[1:]) ** -0.5)
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": groups}
    attributes["pads"] = [taps // 2 * dilation] * 4
    return g.op("Conv", x, kernel, g.pick(None, weights(g, [filters])), **attributes)


@rule(8, "f", [4])
def residual_block(g, x):
    """With enough pixels, this is what Winograd's algorithm is used for."""
    require(is_static(x.shape[1]))
    require_filled(x)
    y = g.op("Relu", convolve(g, x, g.pick(23, 24, 32, 40, 65), g.pick(1, 3)))
    y = convolve(g, y, g.pick(24, 33, 48, 64), 3, dilation=g.pick(1, 1, 2, 3))
    if g.chance(0.5):
        y = convolve(g, activation(g, channel_norm(g, y)), x.shape[1], g.pick(1, 3))
    return g.op("Relu", g.op("Add", y, x)) if y.shape == x.shape else y


@rule(8, "f", [4])
def inverted_bottleneck(g, x):
    require(is_static(x.shape[1]))
    require_filled(x)
    channels = g.pick(8, 16, 24, 33, 48, 96, 96, 144)
    y = clip(g, convolve(g, x, channels), 0.0, 6.0)
    y = activation(g, convolve(g, y, channels, g.pick(3, 3, 5), g.pick(1, 1, 2), channels))
    if g.chance(0.25):
        squeezed = g.op("GlobalAveragePool", y)
        y = g.op("Mul", y, g.op("Sigmoid", convolve(g, squeezed, channels)))
    y = convolve(g, y, g.pick(x.shape[1], x.shape[1], 12, 20))
    return g.op("Add", y, x) if y.shape == x.shape else y


@rule(1, "f", [4])
def sample_grid(g, x):
    require_filled(x)
    grid = g.input([x.shape[0], size(g, SMALL), size(g, AWKWARD[:8]), 2], scale=0.7)
    attributes = {
        "mode": g.pick(None, "nearest", "cubic" if g.opset >= 20 else "bicubic"),
        "padding_mode": g.pick(None, "border", "reflection"),
    }
    return g.op("GridSample", x, grid, align_corners=g.pick(0, 1), **attributes)


@rule(1, "f", [4])
def align_regions(g, x):
    require_filled(x)
    count = size(g, SMALL)
    corner, extent = (g.op("Abs", g.input([count, 2], scale=4)) for _ in range(2))
    regions = g.op("Concat", corner, g.op("Add", corner, extent), axis=1)
    owners = g.op("Mod", g.input([count], np.int64), smallest(x.shape[0]))
    attributes = {"output_height": 3, "output_width": 2, "sampling_ratio": g.pick(0, 2)}
    return g.op("RoiAlign", x, regions, owners, spatial_scale=g.pick(1.0, 0.5), **attributes)
