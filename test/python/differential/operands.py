"""Draws the sizes, operands and attributes that rules need."""

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from .graph import RUNS, DiscardError, is_static, on_run, require, smallest

INTEGERS = np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64
SMALL = 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8
AWKWARD = 1, 3, 4, 6, 7, 8, 9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100
# Past a cache block of a contraction, and many register tiles.
LARGE = 96, 130, 257, 384, 515, 770, 1100
DYNAMIC = (2, 1, 5), (3, 7, 1), (13, 4, 18), (8, 33, 16)
RARELY_DYNAMIC = (4, 0, 2), (70, 1, 131)


def size(g, choices):
    if not g.is_dynamic or g.chance(0.6):
        return g.pick(*choices)
    return g.pick(*DYNAMIC) if g.chance(0.9) else g.pick(*RARELY_DYNAMIC)


def width(g):
    return g.pick(*LARGE) if g.chance(0.1) else g.pick(*AWKWARD)


def first_input(g):
    if g.chance(0.4):
        batch = DYNAMIC[0] if g.is_dynamic and g.chance(0.6) else g.pick(1, 1, 2)
        sides = [
            size(g, (4, 5, 7, 8, 14, 15, 19, 28, 28, 37, 56)) for _ in range(g.pick(1, 2, 2, 2, 2))
        ]
        shape = [batch, g.pick(*AWKWARD[:-3]), *sides]
    elif g.chance(0.2):
        shape = [size(g, SMALL), size(g, AWKWARD + LARGE[:2]), g.pick(*LARGE)][g.pick(0, 1) :]
    else:
        rank = g.pick(1, 2, 2, 3, 3, 3, 4, 5)
        shape = [size(g, SMALL if axis < rank - 2 else AWKWARD) for axis in range(rank)]
    dtype = g.pick(*INTEGERS, np.int32, np.int64, bool) if g.chance(0.12) else g.real
    try:
        # The compiler evaluates a graph of constants itself.
        return weights(g, shape, dtype=dtype) if g.chance(0.05) else g.input(shape, dtype)
    except DiscardError:
        return first_input(g)


def weights(g, shape, scale=1.0, dtype=None):
    """Usually a constant, but an input if it has to be, and now and then anyway."""
    if all(map(is_static, shape)) and g.chance(0.85):
        return g.constant(g.fill(shape, dtype, scale))
    return g.input(shape, dtype, scale)


def partner(g, x, dtype=None):
    """A value that broadcasts with x: an earlier one, which makes a diamond, or a new one."""
    dtype = dtype or x.dtype

    def fits(other):
        pairs = zip(other.shape[::-1], x.shape[::-1], strict=False)
        return other.dtype == dtype and all(a == b or 1 in (a, b) for a, b in pairs)

    earlier = [v for v in g.values if v is not x and not v.is_constant and fits(v)]
    if earlier and g.chance(0.5):
        return g.pick(*earlier)
    shape = [1 if g.chance(0.35) else s for s in x.shape]
    return weights(g, shape[g.pick(0, g.random.randint(0, x.rank)) :], dtype=dtype)


def axis_of(g, x):
    return g.random.randrange(-x.rank, x.rank)


def axes_of(g, rank):
    axes = g.random.sample(range(rank), g.pick(1, g.random.randint(1, rank)))
    return [axis - rank if g.chance(0.3) else axis for axis in axes]


def with_list(g, op_type, x, since, name, values, **attributes):
    """An operator whose list was an attribute before opset `since`, and is an operand from it."""
    if g.opset < since:
        return g.op(op_type, x, **{name: values}, **attributes)
    return g.op(op_type, x, values, **attributes)


def clip(g, x, low, high):
    return g.op("Clip", x, min=low, max=high) if g.opset < 11 else g.op("Clip", x, low, high)


def slice_axes(g, x, starts, ends, axes, steps=None):
    if g.opset < 10:
        return g.op("Slice", x, starts=starts, ends=ends, axes=[axis % x.rank for axis in axes])
    return g.op("Slice", x, starts, ends, axes, steps)


def indices_into(g, extent, shape):
    """Indices that are within `extent` on every run, as a constant or an input."""
    limit = smallest(extent)
    require(limit > 0)
    least = -limit if g.opset >= 11 else 0
    shapes = [[on_run(size, run) for size in shape] for run in range(RUNS)]
    arrays = [g.numbers.integers(least, limit, own) for own in shapes]
    return (
        g.constant(arrays[0]) if all(map(is_static, shape)) and g.chance(0.6) else g.given(arrays)
    )


def require_filled(x):
    require(all(smallest(extent) > 0 for extent in x.shape))


def reduce(g, op_type, x, axes, keepdims=1):
    since = 13 if op_type == "ReduceSum" else 18
    return with_list(g, op_type, x, since, "axes", axes, keepdims=keepdims)


def shape_tensor(g, shape):
    """Spells a shape as exporters do, reading each dynamic size from some tensor that has it."""
    if all(map(is_static, shape)):
        return g.constant(shape, np.int64)

    def element(wanted):
        if is_static(wanted):
            return g.constant([wanted], np.int64)
        sources = [value for value in g.values if wanted in value.shape]
        require(sources)
        source = g.pick(*sources)
        return g.op("Gather", g.op("Shape", source), [source.shape.index(wanted)])

    return g.op("Concat", *map(element, shape), axis=0)


def cast(g, x, dtype):
    return g.op("Cast", x, to=np_dtype_to_tensor_dtype(np.dtype(dtype)))


def divisor(g, number):
    require(is_static(number) and number > 0)
    return g.pick(*(d for d in range(1, number + 1) if number % d == 0))


def window(g, rank):
    """The attributes that convolutions and pools share."""

    def each(*choices):
        return [g.pick(*choices)] * rank if g.chance(0.7) else g.random.choices(choices, k=rank)

    kernel = each(1, 1, 2, 3, 3, 3, 3, 5, 7)
    attributes = {"kernel_shape": kernel, "strides": each(1, 1, 1, 2, 2, 3)}
    if g.chance(0.15):
        return attributes | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    pads = [k // 2 for k in kernel] * 2
    if g.chance(0.3):
        pads = [g.random.randrange(k) for k in kernel * 2]
    return attributes | {"pads": pads, "dilations": each(1, 2, 3) if g.chance(0.25) else None}


def require_fit(x, attributes):
    """ONNX does not say what a window larger than its padded input gives."""
    rank = x.rank - 2
    pads, dilations = attributes.get("pads", [0, 0] * rank), attributes.get("dilations")
    for axis, taps in enumerate(attributes["kernel_shape"]):
        reach = (taps - 1) * (dilations[axis] if dilations else 1) + 1
        extent = smallest(x.shape[2 + axis])
        require(extent > 0 and reach <= extent + pads[axis] + pads[axis + rank])
