"""An ONNX graph that grows a node at a time, with every value known on each of a few runs.

A node is run as it is added, and kept only if its result is beyond dispute: ONNX Runtime accepts
it, the reference evaluator does not contradict it, and rounding errors upstream could not change
it much. So whoever proposes nodes may be careless, and a disagreement with Stickle is a fault.
"""

import itertools
import platform
import random
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
import onnx.reference.ops  # Loaded on first use otherwise, which is once in each child process.
from onnx import helper, numpy_helper

from oracle import assert_matches, load_onnxruntime, run_reference

RUNS = 3
OPSETS = 7, 9, 10, 11, 11, 12, 13, 13, 14, 17, 17, 18, 19, 20, 21, 21, 22, 23, 23
MAX_ELEMENTS = 200_000
MAX_RANK = 6
MICROSOFT = "com.microsoft"

# Each inexact result gets a twin with this much relative noise, far more than rounding gives.
NOISE = 1e-5
# A node is dropped if the noise has grown past this, as it does at a tie or a cancellation.
MAX_DRIFT = 3e-4
TOLERANCE = 1e-3
# All three are this much wider for the 16-bit floats.
HALF_COARSENESS = 60
# These move or select elements, and never round.
EXACT = {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Slice", "Concat"}
EXACT |= {"Split", "Gather", "Tile", "Pad", "Where", "Identity", "Cast", "Relu", "Max", "Min"}
# These round in proportion to each result; the others, to the typical result.
ROUNDED_ONCE = {"Add", "Sub", "Mul", "Div", "Sqrt", "Exp", "Reciprocal"}
# The reference evaluator loops over these in Python, so it only sees their small cases.
SLOW_IN_REFERENCE = {"MaxPool", "AveragePool", "LpPool", "ConvTranspose", "Resize"}
SLOW_IN_REFERENCE |= {"LRN", "GridSample", "RoiAlign", "Col2Im", "DFT", "ScatterElements"}
SLOW_ELEMENTS = 500
# It ignores most options of these, or stacks their steps wrongly.
WRONG_IN_REFERENCE = {"RNN", "GRU", "LSTM", "Loop", "Scan", "LRN"}
# It gives these their newest meaning at every opset.
CHANGED_IN_OPSET_13 = {"Softmax", "LogSoftmax", "Hardmax"}


class DiscardError(Exception):
    """The proposed node is invalid, too large, or has no single right answer."""


def require(condition):
    if not condition:
        raise DiscardError


def is_static(size):
    """A size is an int, or a tuple of what it is on each run."""
    return isinstance(size, int)


def on_run(size, run):
    return size if is_static(size) else size[run]


def smallest(size):
    return size if is_static(size) else min(size)


@dataclass(frozen=True)
class Setting:
    """What holds for a whole graph."""

    opset: int
    real: type = np.float32
    options: dict = field(default_factory=dict)  # For stickle.compile.

    @property
    def coarseness(self):
        return HALF_COARSENESS if self.real == np.float16 or "nnpa" in self.options else 1


@dataclass(eq=False)
class Value:
    name: str
    arrays: list  # One for each run.
    noisy: list
    node: onnx.NodeProto | None = None
    operands: list = field(default_factory=list)
    is_constant: bool = False
    names_sizes: bool = True  # As a graph input, whether it tells which dynamic sizes are equal.
    # Only the rule that made it may read it: it holds infinities, or a quantizer's integers, of
    # which a few may be one step off.
    is_private: bool = False

    def __post_init__(self):
        self.dtype, self.rank = self.arrays[0].dtype, self.arrays[0].ndim
        axes = zip(*(array.shape for array in self.arrays), strict=True)
        self.shape = [sizes[0] if len(set(sizes)) == 1 else sizes for sizes in axes]

    def declare(self, has_sizes=True):
        def dimension(size):
            if not has_sizes:
                return None
            if is_static(size):
                return size
            return "n" + "_".join(map(str, size)) if self.names_sizes else None

        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, element, list(map(dimension, self.shape)))


@dataclass
class Case:
    """The part of a graph that computes `outputs`, with the values in `cut` made inputs."""

    setting: Setting
    outputs: list
    cut: frozenset = frozenset()
    runs: tuple = tuple(range(RUNS))

    def __post_init__(self):
        self.inputs, self.constants, self.computed = [], [], []
        seen = set()

        def visit(value):
            if value in seen:
                return
            seen.add(value)
            if value.is_constant:
                self.constants.append(value)
            elif value.node is None or value in self.cut:
                self.inputs.append(value)
            else:
                for operand in value.operands:
                    visit(operand)
                self.computed.append(value)

        for output in self.outputs:
            visit(output)

    def nodes(self):
        return list({id(value.node): value.node for value in self.computed}.values())

    def model(self):
        graph = helper.make_graph(
            self.nodes(),
            "drawn",
            [value.declare() for value in self.inputs],
            [onnx.ValueInfoProto(name=value.name) for value in self.outputs],
            [numpy_helper.from_array(value.arrays[0], value.name) for value in self.constants],
        )
        opsets = [helper.make_opsetid("", self.setting.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def with_precision(self, precision):
        if precision is None or "nnpa" in self.setting.options:
            return self
        options = self.setting.options | {"precision": precision}
        return replace(self, setting=replace(self.setting, options=options))

    def feed(self, run):
        return {value.name: value.arrays[run] for value in self.inputs}

    def expected(self, run):
        return [value.arrays[run] for value in self.outputs]


@dataclass
class Body:
    """A subgraph, and the values around it that it reads."""

    proto: onnx.GraphProto
    captured: list


class Graph:
    hides_infinities = True

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.setting = self.draw_setting()
        self.opset, self.real = self.setting.opset, self.setting.real
        self.is_dynamic = self.chance(0.5)
        self.values = []
        self._serials = itertools.count()

    def draw_setting(self):
        opset = self.pick(*OPSETS)
        if self.chance(0.15):
            return Setting(opset, self.pick(np.float16, np.float16, np.float64))
        if self.chance(0.1):
            return Setting(opset, options={"nnpa": self.pick("z16", "z17"), "placement": "all"})
        # Narrower vectors and another register tile.
        is_baseline = self.chance(0.1) and platform.machine() == "x86_64"
        return Setting(opset, options={"target": "x86-64"} if is_baseline else {})

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def constant(self, array, dtype=None):
        arrays = [np.asarray(array, dtype)] * RUNS
        is_hidden = self._hides(arrays[:1])
        value = Value(self._name("c"), arrays, arrays, is_constant=True, is_private=is_hidden)
        return self._add(value)

    def given(self, arrays, dtype=None):
        """An input that holds one of `arrays` on each run."""
        arrays = [np.asarray(array, dtype) for array in arrays]
        noisy = [self._add_noise("Identity", array) for array in arrays]
        return self._add(Value(self._name("x"), arrays, noisy, names_sizes=self.chance(0.85)))

    def input(self, shape, dtype=None, scale=1.0):
        shapes = [[on_run(size, run) for size in shape] for run in range(RUNS)]
        return self.given([self.fill(own, dtype, scale) for own in shapes])

    def fill(self, shape, dtype=None, scale=1.0):
        require(np.prod(shape) <= MAX_ELEMENTS)
        dtype = np.dtype(dtype or self.real)
        if dtype.kind == "u":
            return np.asarray(self.numbers.integers(0, 256, shape, dtype))
        normal = self.numbers.standard_normal(shape)
        by_kind = {"b": normal > -0.5, "i": normal * 9, "f": normal * scale}
        return np.asarray(by_kind[dtype.kind], dtype)

    def op(self, op_type, *operands, results=1, **attributes):
        """Adds a node and returns its result, or a list of them.

        An operand may be None for an absent one, an int or a list of them for int64 numbers, or a
        float for a number of the first operand's type. Attributes of None are left out.
        """
        operands = [self._as_value(operand, operands[0]) for operand in operands]
        inputs = [operand.name if operand else "" for operand in operands]
        while inputs and not inputs[-1]:
            inputs.pop()
        operands = [operand for operand in operands if operand]
        for name, body in attributes.items():
            if isinstance(body, Body):
                attributes[name] = body.proto
                operands += body.captured
        domain, _, op_type = op_type.rpartition(".")
        names = [self._name("v") for _ in range(results)]
        label = f"{op_type}_{names[0]}"
        node = helper.make_node(op_type, inputs, names, label, domain=domain, **attributes)
        clean, noisy = self._evaluate(node, operands)
        values = []
        for i, name in enumerate(names):
            value = Value(name, [r[i] for r in clean], [r[i] for r in noisy], node, operands)
            value.is_private = is_quantizer(node) and value.dtype.kind != "f"
            value.is_private |= self._hides(value.arrays)
            values.append(self._add(value))
        return values if results > 1 else values[0]

    def body(self, arguments, build):
        """A subgraph. `build` gets a parameter like each argument, and returns the results."""
        outer = list(self.values)
        try:
            parameters = [self._add(Value(self._name("p"), a.arrays, a.noisy)) for a in arguments]
            results = [self.op("Identity", result) for result in build(*parameters)]
        finally:
            self.values = outer
        inner = Case(self.setting, results, frozenset(outer))
        ports = [[v.declare(has_sizes=False) for v in side] for side in (parameters, results)]
        captured = [value for value in inner.inputs + inner.constants if value not in parameters]
        return Body(helper.make_graph(inner.nodes(), self._name("g"), *ports), captured)

    def _name(self, prefix):
        return f"{prefix}{next(self._serials)}"

    def _hides(self, arrays):
        return self.hides_infinities and any(np.isinf(array).any() for array in arrays)

    def _add(self, value):
        if not value.is_private:
            self.values.append(value)
        return value

    def _as_value(self, operand, first):
        if operand is None or isinstance(operand, Value):
            return operand
        value = self.constant(operand, first.dtype if isinstance(operand, float) else np.int64)
        # Shapes, axes and the like may arrive at run time.
        value.is_constant = self.chance(0.96)
        return value

    def _evaluate(self, node, operands):
        """The node's results on each run, from exact operands and from noisy ones."""
        results = [Value(name, [np.empty(0)], [], node, operands) for name in node.output]
        alone = Case(self.setting, results, frozenset(operands))
        model = alone.model()
        try:
            session = load_onnxruntime(model)
            clean = [session.run(None, alone.feed(run)) for run in range(RUNS)]
            noisy = [
                session.run(None, {value.name: value.noisy[run] for value in alone.inputs})
                for run in range(RUNS)
            ]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DiscardError from error

        may_be_infinite = any(operand.is_private for operand in operands)
        for run in range(RUNS):
            for array in clean[run]:
                require(array.size <= MAX_ELEMENTS and array.ndim <= MAX_RANK)
                is_modest = np.abs(array.astype(np.float64)) < 1e6 / self.setting.coarseness
                require(np.all(is_modest | (np.isinf(array) & may_be_infinite)))
            noisy[run] = [self._add_noise(node.op_type, array) for array in noisy[run]]
            require(self._agree(node, noisy[run], clean[run]))
            size = max(operands[0].arrays[run].size, clean[run][0].size)
            if self._asks_reference(node.op_type, size):
                require(not self._is_contradicted(model, alone.feed(run), clean[run]))
        return clean, noisy

    def _asks_reference(self, op_type, size):
        if op_type in WRONG_IN_REFERENCE or (op_type in CHANGED_IN_OPSET_13 and self.opset < 13):
            return False
        return op_type not in SLOW_IN_REFERENCE or size <= SLOW_ELEMENTS

    def _add_noise(self, op_type, array):
        # The accelerator rounds whatever passes through it.
        is_exact = op_type in EXACT and "nnpa" not in self.setting.options
        if is_exact or array.dtype.kind != "f" or not array.size:
            return array
        magnitude = np.abs(np.nan_to_num(array, posinf=0, neginf=0), dtype=np.float64)
        if op_type not in ROUNDED_ONCE | EXACT:
            magnitude = magnitude + magnitude.mean()
        noise = NOISE * self.setting.coarseness * magnitude
        return np.asarray(array + noise * self.numbers.standard_normal(array.shape), array.dtype)

    def _agree(self, node, actual, expected):
        if is_quantizer(node):
            actual, expected = ([np.float32(a) for a in side] for side in (actual, expected))
        try:
            assert_matches(actual, expected, MAX_DRIFT * self.setting.coarseness)
        except AssertionError:
            return False
        return True

    def _is_contradicted(self, model, inputs, outputs):
        try:
            reference = run_reference(model, inputs)
        except Exception:  # It lacks some attribute combinations, and fails on them in many ways.
            return False
        return not self._agree(model.graph.node[0], outputs, reference)


def is_quantizer(node):
    return node.op_type.startswith(("QuantizeLinear", "QLinear", "QGemm"))
