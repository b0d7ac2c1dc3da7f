"""Grows a graph by rules that are chosen at random."""

import contextlib
import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from .awkward import AwkwardGraph
from .graph import Case, DiscardError, Graph, require
from .long_sums import long_sum
from .operands import first_input

RULES = []
# One awkward graph in so many is a long sum, which takes seconds.
LONG_SUM_PERIOD = 16


def rule(weight, dtypes="f", ranks=range(7), kind=Graph):
    """Registers a rule for values of these ranks and NumPy kinds, in graphs of this kind."""

    def register(function):
        RULES.append((function, weight, dtypes, ranks, kind))
        return function

    return register


def extend(g, x):
    """Applies one rule that fits x."""
    fitting = [row for row in RULES if x.dtype.kind in row[2] and x.rank in row[3]]
    fitting = [row for row in fitting if isinstance(g, row[4])]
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


def draw(seed, kind=Graph, steps=(2, 4, 6, 9, 12)):
    g = kind(seed)
    tips = grow(g, first_input(g), g.pick(*steps))
    # A value that is also an output must survive being fused into its user.
    used = {operand for value in Case(g.setting, tips).computed for operand in value.operands}
    outputs = [v for v in g.values if v.node and ((v in tips and v not in used) or g.chance(0.04))]
    return Case(g.setting, outputs or [g.op("Identity", tips[-1])])


def draw_awkward(seed):
    if seed % LONG_SUM_PERIOD == LONG_SUM_PERIOD - 1:
        g = AwkwardGraph(seed)
        return Case(g.setting, [long_sum(g)], runs=(0,))
    # Intervals widen with each node, so short graphs are held more tightly.
    return draw(seed, AwkwardGraph, steps=(1, 2, 3, 4, 6))


def draw_in_child(draw_case, seed, precision):
    """The case, or None if ONNX Runtime crashed while it was drawn."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            return child.submit(draw_case, seed).result().with_precision(precision)
        except BrokenExecutor:
            return None
