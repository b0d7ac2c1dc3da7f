"""Branches and loops, whose bodies are drawn by all the rules."""

from ..graph import RUNS
from ..growth import grow, rule
from ..operands import axis_of, cast, require_filled, weights


def keeping_rank(g, x):
    tips = grow(g, x, g.pick(1, 2, 3), lambda y: (y.rank, y.dtype) == (x.rank, x.dtype))
    return tips[-1]


def keeping_shape(g, x):
    tips = grow(g, x, g.pick(1, 2, 3), lambda y: (y.shape, y.dtype) == (x.shape, x.dtype))
    if x.rank > 0 and g.chance(0.4):
        return g.op("Tanh", g.op("MatMul", tips[-1], weights(g, [x.shape[-1]] * 2, 0.2)))
    return tips[-1]


@rule(3, "fi")
def branch(g, x):
    if x.rank > 0 and g.chance(0.4):
        length = g.op("Gather", g.op("Shape", x), g.random.randrange(x.rank))
        condition = g.op("Greater", length, g.pick(1, 4))
    else:
        condition = g.given([True, False, True])
    first, second = (g.body([], lambda: [keeping_rank(g, x)]) for _ in range(2))
    return g.op("If", condition, then_branch=first, else_branch=second)


@rule(3)
def loop(g, x):
    """Two states, which may trade places or grow, and a stack of what each step gives."""
    trips = g.pick(g.given([3, 1, 2]), g.constant(2))
    grows = x.rank > 0 and g.chance(0.25)

    def step(counter, goes_on, state, other):
        if g.chance(0.3):
            goes_on = g.op("Less", counter, g.given([0, 5, 1]))
        shifted = g.op("Add", state, cast(g, counter, x.dtype)) if g.chance(0.3) else state
        updated = keeping_shape(g, shifted)
        if grows:
            other = g.op("Concat", other, updated, axis=axis_of(g, x))
        states = [other, updated] if not grows and g.chance(0.3) else [updated, other]
        return [goes_on, *states, g.pick(state, updated, keeping_shape(g, updated))]

    start = [g.constant(True), x, g.pick(x, weights(g, x.shape))]
    body = g.body([g.given([0] * RUNS), *start], step)
    return g.pick(*g.op("Loop", trips, *start, body=body, results=3))


@rule(2, "f", range(1, 6))
def scan(g, x):
    require_filled(x)
    axis = g.random.randrange(x.rank)
    row = g.op("Gather", x, g.constant(0), axis=axis)

    def step(state, piece):
        updated = keeping_shape(g, g.op("Add", g.op("Mul", state, 0.5), piece))
        return [updated, keeping_rank(g, updated)]

    start = weights(g, row.shape)
    attributes = {
        "scan_input_axes": [axis],
        "scan_input_directions": [g.pick(0, 1)],
        "scan_output_axes": [g.random.randrange(x.rank)],
        "scan_output_directions": [g.pick(0, 1)],
    }
    body = g.body([start, row], step)
    return g.pick(*g.op("Scan", start, x, body=body, num_scan_inputs=1, results=2, **attributes))
