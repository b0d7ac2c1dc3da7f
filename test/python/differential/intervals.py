"""Arithmetic on the intervals, in float64, that hold every right float32 result of each element.

This file says how far rounding may move a result. Every allowance is relative to the result, or to
the terms of a sum, so an exact zero stays exact and a tiny number keeps its size and its sign.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

ROUNDING = 2.0**-24
# Four units in the last place, as a share of the result.
FEW_ULPS = 8 * ROUNDING
LEAST, LEAST_NORMAL, GREATEST = 2.0**-149, 2.0**-126, float(np.finfo(np.float32).max)
# So many terms may be added one after another. A longer sum must be regrouped, or it drifts.
LONGEST_RUN = 1024


@dataclass(frozen=True)
class Interval:
    """Each element lies from `low` to `high`. Where these are NaN, any result is right."""

    low: np.ndarray
    high: np.ndarray
    # What a product may move by besides, if a later scale is folded into its weights.
    folding: np.ndarray | None = None

    def __neg__(self):
        return Interval(-self.high, -self.low, self.folding)

    @functools.cached_property
    def magnitude(self):
        return np.maximum(-self.low, self.high)

    @functools.cached_property
    def is_point(self):
        return self.low == self.high

    def map(self, function):
        """For a function that never decreases, or that only moves elements."""
        return Interval(function(self.low), function(self.high))

    def move(self, function):
        folding = None if self.folding is None else function(self.folding)
        return replace(self.map(function), folding=folding)

    def widen(self, distance):
        distance = np.where(np.isinf(self.low) & self.is_point, 0, distance)
        return Interval(self.low - distance, self.high + distance)

    def unless(self, is_open):
        if not np.any(is_open):
            return self
        return replace(self.map(lambda end: np.where(is_open, np.nan, end)), folding=self.folding)


def point(array):
    array = np.asarray(array, np.float64)
    return Interval(array, array)


def hull(*ends):
    low, high = functools.reduce(np.minimum, ends), functools.reduce(np.maximum, ends)
    return Interval(low, high).unless((low == -np.inf) & (high == np.inf))


def choose(condition, a, b):
    return Interval(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def corners(function, a, b):
    ends = ([x.low] if x.low is x.high else [x.low, x.high] for x in (a, b))
    firsts, seconds = ends
    return hull(*(function(first, second) for first in firsts for second in seconds))


def to_float32(array):
    return np.asarray(array, np.float32).astype(np.float64)


def rounded(x, share=FEW_ULPS, least=2 * LEAST):
    """Moves each end outward by a share of itself, and by `least` short of changing its sign."""

    def raised(end):
        up = np.where(end > 0, end * (1 + share) + least, np.minimum(end * (1 - share) + least, 0))
        up[up > GREATEST] = np.inf
        return up

    return Interval(-raised(-x.low), raised(x.high))


def flushed(x):
    """A subnormal number may become zero."""
    low = np.where((x.low > 0) & (x.low < LEAST_NORMAL), 0, x.low)
    return Interval(low, np.where((x.high < 0) & (x.high > -LEAST_NORMAL), 0, x.high))


def rounded_if_inexact(x):
    is_exact = x.is_point
    if is_exact.any():
        return choose(is_exact & (to_float32(x.low) == x.low), x, rounded(x))
    return rounded(x)


def elementary(function, x, least=-np.inf, greatest=np.inf):
    """An increasing function with the accuracy of docs/math.md."""
    y = hull(function(x.low), function(x.high))
    return flushed(rounded(y)).map(lambda end: np.clip(end, least, greatest))


def add(a, b):
    exact = corners(np.add, a, b)
    total = rounded_if_inexact(exact)
    # Adding a number whose last place is about 1 is a way to round, so it must round just so.
    for term in a, b:
        is_trick = (term.magnitude >= 2**22) & (term.magnitude <= 2**24) & term.is_point
        if is_trick.any():
            total = choose(is_trick, exact.map(to_float32), total)
    if a.folding is None and b.folding is None:
        return total
    folding = sum(FEW_ULPS * x.magnitude if x.folding is None else x.folding for x in (a, b))
    return replace(total, folding=np.broadcast_to(folding, total.low.shape))


def multiply(a, b):
    if a.folding is None and b.folding is None:
        return rounded_if_inexact(corners(np.multiply, a, b))
    if a.folding is None:
        a, b = b, a
    product = corners(np.multiply, a.widen(a.folding), b)
    # The scaled terms are those of a contraction, and may be flushed.
    product = rounded(product, least=LONGEST_RUN * LEAST_NORMAL * (b.magnitude > LEAST_NORMAL))
    return replace(rounded(product), folding=a.folding * b.magnitude)


def divide(a, b):
    """The sign of a zero is not followed, so dividing by one may give anything."""
    b = b.unless((b.low <= 0) & (b.high >= 0))
    if a.folding is not None:
        return multiply(a, corners(np.divide, point(1), b))
    quotient = rounded(corners(np.divide, a, b))
    # 1 / (1 + exp(88)) is a sigmoid, whose subnormal result may be flushed.
    is_huge = b.magnitude > 1 / LEAST_NORMAL
    return choose(is_huge, flushed(quotient), quotient) if is_huge.any() else quotient


def absolute(x):
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0), x.magnitude)


def square(x):
    return rounded_if_inexact(absolute(x).map(np.square))


def root(x):
    return rounded(hull(np.sqrt(x.low), np.sqrt(x.high)))


def maximum(a, b):
    return Interval(np.maximum(a.low, b.low), np.maximum(a.high, b.high))


def minimum(a, b):
    return -maximum(-a, -b)


def truth(surely, surely_not):
    return Interval(np.float64(surely), np.float64(~surely_not))


def less(a, b):
    return truth(a.high < b.low, a.low >= b.high)


def less_or_equal(a, b):
    return truth(a.high <= b.low, a.low > b.high)


def equal(a, b):
    return minimum(less_or_equal(a, b), less_or_equal(b, a))


def select(condition, a, b):
    either = hull(a.low, a.high, b.low, b.high)
    return choose(condition.low == 1, a, choose(condition.high == 0, b, either))


def sum_allowance(terms):
    """How far a sum of so many terms may move, as a share of the sum of their magnitudes."""
    return FEW_ULPS + ROUNDING * np.minimum(terms, LONGEST_RUN + np.sqrt(terms))


def grain(array):
    """A power of two that divides every element, or 0 if they are not such short numbers."""
    steps = np.rint(array * 256)
    if (steps != array * 256).any() or abs(steps).max(initial=0) > 2**32:
        return 0
    bits = int(np.bitwise_or.reduce(steps.astype(np.int64), axis=None, initial=256))
    return (bits & -bits) / 256


def sum_of_products(contract, a, b, flushes=False):
    """`contract` takes two arrays, and is linear in each."""
    if flushes:
        a, b = flushed(a), flushed(b)
    middles = [(x.low + x.high) / 2 for x in (a, b)]
    radii = [(x.high - x.low) / 2 for x in (a, b)]
    middle, magnitude = contract(*middles), contract(a.magnitude, b.magnitude)
    spread = 0
    if radii[0].any():
        spread += contract(radii[0], b.magnitude)
    if radii[1].any():
        spread += contract(abs(middles[0]), radii[1])

    terms = contract(*(np.float64(x.magnitude > 0) for x in (a, b)))
    error = sum_allowance(terms) * magnitude + terms * (2 * LEAST_NORMAL if flushes else LEAST)
    # Short numbers add up exactly in any order.
    is_exact = (spread == 0) & (magnitude < 2**24 * grain(middles[0]) * grain(middles[1]))
    distance = np.where(is_exact, 0, spread + error)

    signs = contract(*(np.float64(x.low >= 0) - (x.high <= 0) for x in (a, b)))
    low = np.maximum(middle - distance, np.where(signs == terms, 0, -np.inf))
    high = np.minimum(middle + distance, np.where(signs == -terms, 0, np.inf))
    # Whether a partial sum overflows depends on the order.
    return Interval(low, high, error).unless(~(magnitude + error < GREATEST))


def total(add_up, x):
    """`add_up` sums the elements of one array."""
    return replace(sum_of_products(lambda a, b: add_up(a) * b, x, point(1)), folding=None)


def mean(x, axes, keepdims=True):
    sums = total(lambda array: array.sum(axes, keepdims=keepdims), x)
    return divide(sums, point(x.low.size / max(sums.low.size, 1)))


def log_softmax(x, axis):
    """As -log(1 + the others' powers over its own), which keeps the digits of a result near 0."""
    peak = x.map(lambda end: end.max(axis, keepdims=True))
    distance = np.maximum(peak.high - x.low, 0)
    x = x.widen(np.where(np.isinf(distance), 0, 2 * ROUNDING * distance))
    x = x.map(lambda end: end - peak.high)
    share = sum_allowance(x.low.shape[axis]) + FEW_ULPS

    def bound(own, others, factor):
        is_top = others == others.max(axis, keepdims=True)
        is_top &= np.cumsum(is_top, axis) == 1
        rest = np.logaddexp.reduce(np.where(is_top, -np.inf, others), axis, keepdims=True)
        whole = np.logaddexp(rest, others.max(axis, keepdims=True))
        rest = np.where(is_top, rest, whole + np.log1p(-np.minimum(np.exp(others - whole), 0.5)))
        return -np.logaddexp(0, rest - own + np.log(factor))

    ends = bound(x.low, x.high, 1 + share), bound(x.high, x.low, 1 - share)
    return Interval(*ends).unless(~np.isfinite(peak.magnitude))
