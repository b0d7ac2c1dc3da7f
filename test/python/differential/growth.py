"""Grows a graph by rules that are chosen at random."""

import contextlib

from .graph import Case, DiscardError, Graph, require
from .operands import first_input

RULES = []


def rule(weight, dtypes="f", ranks=range(7)):
    """Registers a rule for values of these ranks and NumPy kinds."""

    def register(function):
        RULES.append((function, weight, dtypes, ranks))
        return function

    return register


def extend(g, x):
    """Applies one rule that fits x."""
    fitting = [row for row in RULES if x.dtype.kind in row[2] and x.rank in row[3]]
    result = g.random.choices(fitting, [row[1] for row in fitting])[0][0](g, x)
    require(not result.is_private)
    return result


def grow(g, x, steps, accepts=lambda _: True):
    """The values that up to `steps` rules make, starting with x."""
    tips = [x]
    for _ in range(5 * steps):
        with contextlib.suppress(DiscardError):
            result = extend(g, tips[-1] if g.chance(0.85) else g.pick(*tips))
            require(accepts(result))
            tips.append(result)
        if len(tips) > steps:
            break
    return tips


def draw(seed, kind=Graph):
    g = kind(seed)
    tips = grow(g, first_input(g), g.pick(2, 4, 6, 9, 12))
    # A value that is also an output must survive being fused into its user.
    used = {operand for value in Case(g.setting, tips).computed for operand in value.operands}
    outputs = [v for v in g.values if v.node and ((v in tips and v not in used) or g.chance(0.04))]
    return Case(g.setting, outputs or [g.op("Identity", tips[-1])])
