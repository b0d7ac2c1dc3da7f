"""Positions that are data, and sizes that depend on the data."""

import numpy as np

from ..graph import smallest
from ..growth import rule
from ..operands import AWKWARD, SMALL, axis_of, cast, indices_into, require_filled, size, weights


@rule(3, "fiub", range(1, 7))
def gather(g, x):
    axis = axis_of(g, x)
    if g.chance(0.25):
        return g.op("GatherElements", x, indices_into(g, x.shape[axis], x.shape), axis=axis)
    shape = g.pick([], [1], [5], [2, 3], [size(g, SMALL)])
    return g.op("Gather", x, indices_into(g, x.shape[axis], shape), axis=axis)


@rule(1, "fiub", range(1, 6))
def gather_slices(g, x):
    batch = g.pick(0, 0, 1) if x.rank > 1 and g.opset >= 12 else 0
    depth = g.random.randint(1, x.rank - batch)
    extent = min(map(smallest, x.shape[batch : batch + depth]))
    indices = indices_into(g, extent, [*x.shape[:batch], g.pick(*SMALL), depth])
    return g.op("GatherND", x, indices, batch_dims=batch or None)


@rule(2, "fi", range(1, 6))
def scatter(g, x):
    require_filled(x)
    reduction = g.pick(None, "add", "mul", "max", "min") if g.opset >= 16 else None
    # Without a reduction, ONNX leaves the result of repeated indices open.
    count = g.pick(1, 3, 6) if reduction else 1
    if g.chance(0.5):
        depth = g.random.randint(1, x.rank)
        indices = indices_into(g, min(map(smallest, x.shape[:depth])), [count, depth])
        updates = weights(g, [count, *x.shape[depth:]], dtype=x.dtype)
        return g.op("ScatterND", x, indices, updates, reduction=reduction)
    axis, shape = axis_of(g, x), list(x.shape)
    shape[axis] = count
    operands = x, indices_into(g, x.shape[axis], shape), weights(g, shape, dtype=x.dtype)
    op_type = "ScatterElements" if g.opset >= 11 else "Scatter"
    return g.op(op_type, *operands, axis=axis, reduction=reduction)


@rule(4, "i", range(5))
def look_up(g, x):
    rows = g.pick(3, 10, 50)
    indices = g.op("Mod", cast(g, x, np.int64), rows)
    if g.chance(0.6):
        return g.op("Gather", weights(g, [rows, g.pick(*AWKWARD)]), indices)
    values = g.constant([-1, 2], g.real)
    return g.op("OneHot", indices, rows, values, axis=g.random.randint(-1, x.rank))


@rule(1, "fi", range(2, 6))
def reverse_sequences(g, x):
    time = g.pick(0, 1)
    lengths = g.op("Abs", indices_into(g, x.shape[time], [x.shape[1 - time]]))
    return g.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)


@rule(2, "fi", range(1, 6))
def keep_some(g, x):
    if g.chance(0.5):
        axis = axis_of(g, x)
        return g.op("Compress", x, g.input([x.shape[axis]], bool), axis=axis)
    leading = x.shape[: g.random.randint(1, x.rank)]
    return g.op("GatherND", x, g.op("Transpose", g.op("NonZero", g.input(leading, bool))))


@rule(2, "i", range(1, 4))
def unique(g, x):
    require_filled(x)
    attributes = {"axis": g.pick(None, axis_of(g, x)), "sorted": g.pick(0, 1)}
    return g.pick(*g.op("Unique", x, results=4, **attributes))


@rule(1, "f", [3])
def suppress_overlaps(g, x):
    require_filled(x)
    boxes = g.op("Abs", g.input([x.shape[0], x.shape[2], 4]))
    limits = [g.pick(1, 3, 100)], g.pick(0.1, 0.5), g.pick(None, 0.0)
    return g.op("NonMaxSuppression", boxes, x, *limits, center_point_box=g.pick(0, 1))
