"""Random ONNX graphs of two kinds, for test_differential.py.

A plain graph (graph.py) uses most operators and types on mild values. It keeps only nodes that
rounding cannot change much, and is compared with ONNX Runtime in the L2 norm.

An awkward graph (awkward.py, long_sums.py) holds zeros, ties, extremes and long sums in float32,
and the near misses of each rewrite (rules/near_misses.py). Its oracle is interval arithmetic in
float64: each node widens each element's interval by what rounding may do to it (intervals.py,
bounds.py), and every element of a result must lie in its own. An undecided comparison gives
[0, 1], and an element that may be NaN may be anything, so neither raises a false alarm.
"""

from . import rules
from .growth import draw

__all__ = ["draw", "rules"]
