"""Graphs of float32 on the values that rewrites get wrong: zeros, ties, extremes and long sums."""

import platform

import numpy as np

from oracle import load_onnxruntime

from .bounds import is_bounded
from .graph import (
    MAX_ELEMENTS,
    MAX_RANK,
    OPSETS,
    RUNS,
    Case,
    DiscardError,
    Graph,
    Setting,
    Value,
    require,
)

TINY = 1e-6, 1e-6, 1e-7, 1e-9, 1e-9, 1e-12, 1e-30, 1e-40, 1e-40, 1e-40
SATURATING = 0.0, 6.0, 17.0, 30.0, 30.0, 88.0, 100.0, 200.0, 200.0


class AwkwardGraph(Graph):
    """Keeps any node that has bounds. ONNX Runtime gives only its shape, and values to cut at."""

    hides_infinities = False
    max_elements = MAX_ELEMENTS

    def __init__(self, seed):
        super().__init__(seed)
        # Sums of whole numbers are exact, so they cancel and tie.
        self.share_of_whole = self.pick(0.1, 0.1, 0.9)

    def draw_setting(self):
        is_baseline = self.chance(0.1) and platform.machine() == "x86_64"
        return Setting(self.pick(*OPSETS[3:]), options={"target": "x86-64"} if is_baseline else {})

    def fill(self, shape, dtype=None, scale=1.0):
        normal = super().fill(shape, dtype, scale)
        if normal.dtype.kind != "f":
            return normal
        array = self.whole(shape) if self.chance(self.share_of_whole) else self._distort(normal)
        return np.asarray(self.with_holes(array) if self.chance(0.35) else array, normal.dtype)

    def whole(self, shape):
        low, high = self.pick((0, 1), (-1, 1), (-1, 1), (-3, 3))
        return self.numbers.integers(low, high + 1, shape) * self.pick(1.0, 1.0, 1.0, 0.5)

    def with_holes(self, array, filler=0):
        """Fills some rows, a box, or elements here and there."""
        if self.chance(0.25):
            return np.where(self.numbers.random(array.shape) < self.pick(0.5, 0.9), filler, array)
        array, box = np.array(array), []
        for extent in array.shape:
            start = self.random.randint(0, extent // 2)
            box.append(slice(start, start + extent // 2 + 1) if self.chance(0.5) else slice(None))
        array[tuple(box)] = filler
        return array

    def _distort(self, normal):
        def some_of(choices):
            return self.numbers.choice(choices, normal.shape) * np.sign(normal)

        def sprinkled(array):
            return np.where(self.numbers.random(normal.shape) < 0.3, array, normal)

        if self.chance(0.45):
            return normal
        return self.pick(
            lambda: abs(normal),
            lambda: normal * 30,
            lambda: normal + self.pick(30, -30, 1000),
            lambda: normal * self.pick(*TINY, 1e6, 1e18),
            lambda: np.full(normal.shape, self.pick(0.1, 1.0, -0.7)),
            lambda: some_of(SATURATING),
            lambda: sprinkled(some_of(SATURATING)),
            lambda: sprinkled(some_of(TINY)),
        )()

    def _add_noise(self, op_type, array):
        return array

    def _evaluate(self, node, operands):
        require(is_bounded(node, operands))
        results = [Value(name, [np.empty(0)], [], node, operands) for name in node.output]
        alone = Case(self.setting, results, frozenset(operands))
        is_repeated = all(x.arrays[0] is x.arrays[-1] for x in operands)
        try:
            session = load_onnxruntime(alone.model())
            runs = [session.run(None, alone.feed(run)) for run in range(1 if is_repeated else RUNS)]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DiscardError from error
        for array in (array for arrays in runs for array in arrays):
            require(array.size <= self.max_elements and array.ndim <= MAX_RANK)
            require(array.dtype.kind != "f" or array.dtype == self.real)
            require(np.isnan(array).sum() <= 0.7 * array.size)
        runs *= RUNS // len(runs)
        return runs, runs
