"""Random ONNX graphs, for test_differential.py."""

from . import rules
from .growth import draw

__all__ = ["draw", "rules"]
