"""Views and copies."""

import numpy as np
from onnx import numpy_helper

from ..graph import is_static, require, smallest
from ..growth import rule
from ..operands import (
    SMALL,
    axes_of,
    axis_of,
    cast,
    divisor,
    shape_tensor,
    size,
    slice_axes,
    weights,
    with_list,
)
from .elementwise import activation

END = 2**63 - 1


@rule(8, "fiub", range(2, 7))
def transpose(g, x):
    return g.op("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


@rule(4, "fiub", range(2, 7))
def merge_axes(g, x):
    first = g.random.randrange(x.rank - 1)
    if g.chance(0.2):
        return g.op("Flatten", x, axis=g.random.randint(0, x.rank))
    before = [0] * first if g.chance(0.3) else x.shape[:first]
    after = x.shape[g.random.randint(first + 2, x.rank) :]
    return g.op("Reshape", x, shape_tensor(g, [*before, -1, *after]))


@rule(4, "fiub", range(1, 6))
def split_axis(g, x):
    axis = g.random.randrange(x.rank)
    parts = g.random.sample([divisor(g, x.shape[axis]), -1], 2)
    return g.op("Reshape", x, shape_tensor(g, x.shape[:axis] + parts + x.shape[axis + 1 :]))


@rule(1, "fiub", range(2, 7))
def regroup(g, x):
    """A reshape that neither merges nor splits whole axes."""
    return g.op("Reshape", x, shape_tensor(g, g.random.sample(x.shape, x.rank)))


@rule(3, "fiub")
def unit_axes(g, x):
    units = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    if units and g.chance(0.6):
        return with_list(g, "Squeeze", x, 13, "axes", [g.pick(*units)])
    return with_list(g, "Unsqueeze", x, 13, "axes", [g.random.randint(-x.rank - 1, x.rank)])


@rule(2, "fiub")
def expand(g, x):
    sizes = [2, 3, *(extent for extent in x.shape if not is_static(extent))]
    shape = [g.pick(*sizes) if extent == 1 else g.pick(1, extent) for extent in x.shape]
    return g.op("Expand", x, shape_tensor(g, g.pick([], [], [2]) + shape))


@rule(4, "fiub", range(1, 7))
def take_slice(g, x):
    forward = [(0, END, 2), (1, END, 1), (0, -1, 1), (-3, END, 1), (1, 100, 3), (0, 4, 1)]
    backward = [(-1, -END, -1), (5, 0, -2)]
    axes = axes_of(g, x.rank)
    bounds = zip(*g.random.choices(forward + backward, k=len(axes)), strict=True)
    starts, ends, steps = map(list, bounds)
    result = slice_axes(g, x, starts, ends, axes, steps)
    require(min(map(smallest, result.shape)) > 0 or g.chance(0.1))
    return result


@rule(3, "fiub", range(1, 7))
def concatenate(g, x):
    axis = axis_of(g, x)
    shape = list(x.shape)
    shape[axis] = size(g, SMALL)
    alike = [v for v in g.values if (v.shape, v.dtype) == (x.shape, x.dtype)]
    parts = [x, g.pick(*alike), weights(g, shape, dtype=x.dtype)][: g.pick(2, 3)]
    return g.op("Concat", *g.random.sample(parts, len(parts)), axis=axis)


@rule(2, "fiu", range(1, 7))
def split(g, x):
    axis = axis_of(g, x)
    extent = x.shape[axis]
    require(is_static(extent) and extent > 1)
    first = g.pick(extent // 2, g.random.randrange(1, extent))
    a, b = with_list(g, "Split", x, 13, "split", [first, extent - first], axis=axis, results=2)
    if a.shape == b.shape:
        return g.op("Mul", a, activation(g, b))
    return g.op("Concat", b, a, axis=axis)


@rule(2, "fiu", range(1, 7))
def pad(g, x):
    axes = [axis % x.rank for axis in axes_of(g, x.rank)]
    mode = g.pick("constant", "constant", "constant", "reflect", "edge", "wrap")
    least = -1 if mode == "constant" and all(smallest(x.shape[axis]) > 2 for axis in axes) else 0
    pads = [g.pick(0, 1, 1, 2, least) if axis % x.rank in axes else 0 for axis in range(2 * x.rank)]
    require(mode == "constant" or all(smallest(x.shape[axis]) > 2 for axis in axes))
    filler = g.pick(None, None, 2.0)
    if g.opset < 11:
        return g.op("Pad", x, pads=pads, value=filler, mode=mode)
    return g.op("Pad", x, pads, filler, mode=mode)


@rule(1, "fiub", range(1, 7))
def tile(g, x):
    return g.op("Tile", x, g.random.choices([1, 1, 2, 3], k=x.rank))


@rule(1, "f", range(1, 7))
def add_positions(g, x):
    length = g.op("Gather", g.op("Shape", x), -1)
    return g.op("Add", x, cast(g, g.op("Range", 0, length, 1), x.dtype))


@rule(1, "fiu", range(2, 7))
def triangle(g, x):
    return g.op("Trilu", x, g.pick(None, -1, 2), upper=g.pick(0, 1))


@rule(2, "fiub", range(1, 7))
def slice_by_size(g, x):
    """Bounds that are computed from a size, as Python's `x[n // 2 :]` is exported."""
    axis = g.random.randrange(x.rank)
    length = g.op("Gather", g.op("Shape", x), [axis])
    bound = g.op(g.pick("Div", "Sub", "Mod", "Min"), length, [g.pick(1, 2, 3)])
    if g.chance(0.3):
        bound = g.op("Neg", bound)
    bounds = (bound, [END]) if g.chance(0.5) else ([0], bound)
    return g.op("Slice", x, *bounds, [axis])


@rule(1, "fi", range(1, 7))
def combine_with_shape(g, x):
    shape = g.op("Shape", x)
    if g.chance(0.5):
        return g.op("Div", x, cast(g, g.op("Add", g.op("Size", x), 1), x.dtype))
    value = numpy_helper.from_array(np.array([g.pick(0, 1, 2)], x.dtype))
    return g.op(g.pick("Add", "Mul", "Sub"), g.op("ConstantOfShape", shape, value=value), x)


@rule(1, "fi", [2])
def add_diagonal(g, x):
    return g.op("Add", x, g.op("EyeLike", x, k=g.pick(0, 1, -2)))


@rule(1, "fi", range(1, 7))
def crop_centre(g, x):
    axes = axes_of(g, x.rank)
    return g.op("CenterCropPad", x, [g.pick(*SMALL, 17) for _ in axes], axes=axes)


@rule(1, "f", range(2, 6))
def rotate_halves(g, x):
    """A rotary embedding, as PyTorch spells it."""
    require(is_static(x.shape[-1]) and x.shape[-1] % 2 == 0)
    half = x.shape[-1] // 2
    first, second = slice_axes(g, x, [0], [half], [-1]), slice_axes(g, x, [half], [END], [-1])
    turned = g.op("Concat", g.op("Neg", second), first, axis=-1)
    cosines, sines = weights(g, x.shape[-2:]), weights(g, x.shape[-2:])
    return g.op("Add", g.op("Mul", x, cosines), g.op("Mul", turned, sines))
