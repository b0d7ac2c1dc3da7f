"""Random graphs, with all offloaded that can be, are off by no more than DLFLOAT16 explains.

What it explains is measured: ONNX Runtime runs the graph some more times, with the noise of one
rounding on every input and result. For a long run:

    pytest test/python/nnpa/test_random_graphs.py --seeds 0:2000
"""

import numpy as np
from onnx import TensorProto, numpy_helper

from differential import draw
from differential.graph import OPSETS, Case, Graph, Setting, Value, require
from differential.operands import AWKWARD
from differential.shrink import find_fault, report, shrink
from differential.test_differential import pytest_generate_tests  # noqa: F401
from oracle import compile_model, load_onnxruntime

# The largest relative error of rounding to 10 bits, and the least number that is not zero.
ROUNDING, LEAST = 2.0**-10, 2.0**-31
NOISY_RUNS = 6
# A node may be several operations of the accelerator, and its weights are rounded too.
MARGIN = 5

# On either side of a page's 32 rows, and of one and two sticks' 64 columns.
AROUND_STICKS = 31, 32, 33, 63, 64, 65, 127, 128, 129
# Rounding an operand of these can change the result by any amount.
JUMPING = {"Floor", "Ceil", "Round", "Sign", "Less", "Greater", "Equal", "LessOrEqual", "Mod"}
JUMPING |= {"ArgMax", "ArgMin", "TopK", "Hardmax", "Shrink", "ThresholdedRelu", "NonZero", "Unique"}
JUMPING |= {"DynamicQuantizeLinear", "QuantizeLinear", "NonMaxSuppression", "GridSample"}
FLOAT_CODES = TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE
# The accelerator runs these, or keeps its data through them. Other operators are drawn less often.
FAVOURED = {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "LSTM", "GRU", "MatMulInteger"}
FAVOURED |= {"MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Softmax"}
FAVOURED |= {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "BatchNormalization"}
FAVOURED |= {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow", "Neg", "Abs", "Clip", "Sqrt", "Exp"}
FAVOURED |= {"Log", "Relu", "LeakyRelu", "PRelu", "Tanh", "Sigmoid", "Gelu", "Reshape", "Flatten"}
FAVOURED |= {"Transpose", "Squeeze", "Unsqueeze", "Slice", "Split", "Concat", "Pad", "Expand"}
FAVOURED |= {"LogSoftmax", "Shape", "Gather", "Identity"}
# A z17 keeps 10 bits of these products of integers.
INTEGER_PRODUCTS = {"MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"}
# These round in proportion to each result; the others, to the typical result as well.
ROUNDED_ONCE = {"Add", "Sub", "Mul", "Div", "Sqrt", "Exp", "Reciprocal", "Relu", "Max", "Min"}
# These add their small terms to 1.
ROUNDED_NEAR_ONE = {"Gelu", "BiasGelu", "Erf", "Softplus", "Mish", "HardSigmoid", "HardSwish"}


class OffloadedGraph(Graph):
    def draw_setting(self):
        options = {"nnpa": self.pick("z16", "z17"), "placement": "all"}
        return Setting(self.pick(*OPSETS), np.float16 if self.chance(0.1) else np.float32, options)

    def pick(self, *choices):
        is_size = choices[:8] == AWKWARD[:8]
        return super().pick(*(AROUND_STICKS if is_size and self.chance(0.25) else choices))

    def op(self, op_type, *operands, **attributes):
        require(op_type in FAVOURED or self.chance(0.4))
        truncates = op_type == "Cast" and attributes["to"] not in FLOAT_CODES
        if op_type in JUMPING or truncates:
            require(all(x.dtype.kind != "f" for x in operands if isinstance(x, Value)))
        return super().op(op_type, *operands, **attributes)


def add_noise(array, op_type, numbers):
    if not array.size or (array.dtype.kind != "f" and op_type not in INTEGER_PRODUCTS):
        return array
    magnitude = np.abs(np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0))
    if op_type and op_type not in ROUNDED_ONCE:
        magnitude = magnitude + magnitude.mean() + (op_type in ROUNDED_NEAR_ONE)
    noise = (ROUNDING * magnitude + LEAST) * numbers.uniform(-1, 1, array.shape)
    return np.asarray(array + noise).astype(array.dtype)


def distance(actual, expected):
    return np.linalg.norm(actual.astype(np.float64) - expected.astype(np.float64))


def find_whole_exponent(value, inputs):
    """Rounding leaves it alone, while noise on it would make a negative number's power NaN."""
    exponent = value.operands[1] if value.node.op_type == "Pow" else None
    is_whole = exponent in inputs and all(np.all(array % 1 == 0) for array in exponent.arrays)
    return exponent if is_whole else None


def measure_drifts(case):
    """How far the noise moves each output on each run, in the L2 norm."""
    numbers = np.random.default_rng(0)
    runs = np.repeat(case.runs, NOISY_RUNS)
    twins = {x: [add_noise(x.arrays[run], None, numbers) for run in runs] for x in case.inputs}
    for value in case.computed:
        alone = Case(case.setting, [value], frozenset(value.operands))
        session = load_onnxruntime(alone.model())
        feeds = [{x.name: twins[x][index] for x in alone.inputs} for index in range(len(runs))]
        if exponent := find_whole_exponent(value, alone.inputs):
            for feed, run in zip(feeds, runs, strict=True):
                feed[exponent.name] = exponent.arrays[run]
        results = [session.run(None, feed)[0] for feed in feeds]
        twins[value] = [add_noise(result, value.node.op_type, numbers) for result in results]

    drifts = {}
    for value in case.outputs:
        for run, twin in zip(runs, twins[value], strict=True):
            drift = distance(twin, value.arrays[run])
            drifts[value, run] = max(drifts.get((value, run), 0), drift)
    return drifts


def compare(case):
    model, drifts = compile_model(case.model(), **case.setting.options), measure_drifts(case)
    for run in case.runs:
        for value, actual in zip(case.outputs, model.run(case.feed(run)), strict=True):
            expected, drift = value.arrays[run], drifts[value, run]
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), value.name
            error = distance(actual, expected)
            assert error <= MARGIN * drift, f"{value.name} is off by {error:.2g}, not {drift:.2g}"


def test_random_graph(seed, tmp_path):
    case = draw(seed, OffloadedGraph)
    if fault := find_fault(case, compare):
        report(*shrink(case, fault, compare), tmp_path)


def test_weights_that_are_off_by_one_percent_are_found():
    graph = OffloadedGraph(0)
    weights = graph.constant(graph.fill([70, 5]))
    case = Case(graph.setting, [graph.op("MatMul", graph.input([9, 70]), weights)])
    assert find_fault(case, compare) is None
    # The noisy runs must not see the change, so only the compiled model gets it.
    damaged = case.model()
    wrong = numpy_helper.from_array(weights.arrays[0] * graph.real(1.01), weights.name)
    damaged.graph.initializer[0].CopyFrom(wrong)
    case.model = lambda: damaged
    assert "is off by" in find_fault(case, compare)
