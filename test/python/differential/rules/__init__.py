"""The ways to extend a random graph. Each rule takes the graph and a value, and returns a new one.

Rules favour what a compiler rewrites: views around contractions, epilogues, spelled-out norms and
attention with their near misses, and sizes on either side of a vector or a register tile.
"""

# Importing a module registers its rules.
# ruff: noqa: F401
from . import (
    control,
    elementwise,
    indexing,
    movement,
    near_misses,
    products,
    quantized,
    reductions,
    windows,
)
