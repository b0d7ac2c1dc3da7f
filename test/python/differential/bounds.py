"""Takes intervals through a graph node by node, and holds each element of a result to its own."""

import functools
import itertools
import math
from dataclasses import replace

import numpy as np
from onnx import helper

from oracle import compile_model, load_onnxruntime

from . import intervals as iv
from .graph import Case, Value
from .intervals import Interval, add, divide, elementary, multiply, point

# What the manual allows these two, as a share of the argument and of the neighbourhood.
GELU_ERROR, WINOGRAD_ERROR = 2.5e-7, 1e-6
ZERO, ONE = point(0), point(1)

# No result of these decreases when an element of the data grows, and none is rounded.
MOVING = {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Slice", "Concat"}
MOVING |= {"Split", "Gather", "GatherElements", "GatherND", "Tile", "Pad", "Identity", "Trilu"}
MOVING |= {"DepthToSpace", "SpaceToDepth", "MaxPool"}
# These read only the sizes of their operands, or only integers.
OF_SIZES = {"Shape", "Size", "ConstantOfShape"}


class Node:
    """What a bound needs to know besides its operands."""

    def __init__(self, value, setting):
        self.attributes = {a.name: helper.get_attribute_value(a) for a in value.node.attribute}
        self.get, self.dtype = self.attributes.get, value.dtype
        self.opset, self.is_strict = setting.opset, setting.options.get("precision") == "strict"

    def contract(self, function, a, b):
        y = iv.sum_of_products(function, a, b, flushes=not self.is_strict)
        return replace(y, folding=None) if self.is_strict else y


def sigmoid(x):
    return elementary(lambda end: np.exp(-np.logaddexp(0, -end)), x, 0, 1)


def softplus(x):
    return elementary(lambda end: np.logaddexp(0, end), x)


def gelu(x, is_tanh):
    def gate(end):
        if is_tanh:
            return (1 + np.tanh(math.sqrt(2 / math.pi) * (end + 0.044715 * end**3))) / 2
        return (1 + erf(end / math.sqrt(2))) / 2

    y = iv.corners(np.multiply, x, x.map(gate)).widen(GELU_ERROR * x.magnitude)
    return iv.flushed(iv.rounded(y)).unless(np.isinf(x.magnitude))


def erf(array):
    return np.vectorize(math.erf, otypes=[float])(array)


def wave(function, x):
    return iv.flushed(iv.rounded(point(function(x.low)).widen(x.high - x.low)))


def leaky(x, negative_side):
    return iv.select(iv.less(x, ZERO), negative_side(iv.minimum(x, ZERO)), iv.maximum(x, ZERO))


def clip(n, x, low=None, high=None):
    x = iv.maximum(x, low or point(n.get("min", -iv.GREATEST if n.opset < 11 else -np.inf)))
    y = iv.minimum(x, high or point(n.get("max", iv.GREATEST if n.opset < 11 else np.inf)))
    # The specification's default limits are finite, but an absent one is commonly no limit.
    return y.unless(np.isinf(x.magnitude) & (y.magnitude >= iv.GREATEST))


def hard_sigmoid(x, alpha, beta):
    return add(multiply(x, point(alpha)), point(beta)).map(lambda end: np.clip(end, 0, 1))


def power(n, x, exponent):
    is_even = exponent.is_point & (exponent.low % 2 == 0)
    x = iv.choose(is_even, iv.absolute(x), x)
    is_pole = (exponent.low < 0) & (x.low <= 0) & (x.high >= 0)
    y = iv.corners(np.power, x, exponent).unless(is_pole | ((x.low < 0) & ~exponent.is_point))
    return iv.flushed(iv.rounded(y))


def cast(n, x):
    if n.dtype == bool:
        return logical_not(iv.equal(x, ZERO))
    if n.dtype.kind == "f":
        return x.map(iv.to_float32)
    limits = np.iinfo(n.dtype)
    return x.map(np.trunc).unless((x.low < limits.min) | (x.high >= limits.max))


def logical_not(x):
    return Interval(1 - x.high, 1 - x.low)


def along(axis, rank, x):
    """A vector of parameters, shaped to broadcast along `axis`."""
    shape = [-1] + [1] * (rank - 1 - axis % rank) if x.low.size > 1 else []
    return x.map(lambda end: end.reshape(shape))


def quantize(n, x, *parameters):
    scale, zero = (along(n.get("axis", 1), x.low.ndim, each) for each in parameters)
    steps = iv.corners(np.add, divide(x, scale).map(np.rint), zero)
    return steps.map(lambda end: np.clip(end, np.iinfo(n.dtype).min, np.iinfo(n.dtype).max))


def dequantize(n, x, *parameters):
    scale, zero = (along(n.get("axis", 1), x.low.ndim, each) for each in parameters)
    return multiply(add(x, -zero), scale)


def gemm(n, a, b, c=None):
    a, b = (x.map(np.transpose) if n.get(key) else x for x, key in [(a, "transA"), (b, "transB")])
    y = n.contract(np.matmul, a, b)
    y = multiply(y, point(n.get("alpha"))) if "alpha" in n.attributes else y
    return add_bias(n, y, multiply(c, point(n.get("beta", 1)))) if c else y


def add_bias(n, y, bias):
    """A bias within a node is a term of its sum."""
    y = add(y, bias if n.is_strict else iv.flushed(bias))
    return y if n.is_strict else replace(iv.flushed(y), folding=y.folding)


def taps(n, array, kernel):
    """For each place in a window, the elements that it meets."""
    rank = len(kernel)
    pads = n.get("pads", [0, 0] * rank)
    array = np.pad(array, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    strides, dilations = (n.get(key, [1] * rank) for key in ("strides", "dilations"))
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, kernel, strides, dilations, strict=True)
        parts = [slice(t * d, (t + 1 - k) * d or None, s) for t, k, s, d in axes]
        yield tap, array[(..., *parts)]


def convolve(n, x, w):
    groups, sums = n.get("group", 1), 0
    for tap, pixels in taps(n, x, w.shape[2:]):
        rows = pixels.reshape(len(x), groups, w.shape[1], math.prod(pixels.shape[2:]))
        sums = sums + w[(..., *tap)].reshape(groups, -1, w.shape[1]) @ rows
    return sums.reshape(len(x), len(w), *pixels.shape[2:])


def looks_learned(filters):
    """No place of the window is masked, and few numbers repeat."""
    return filters.any((0, 1)).all() and np.unique(filters).size > np.count_nonzero(filters) / 4 + 9


def neighbourhood(array, reach):
    for axis in 2, 3:
        padded = np.pad(array, [(reach, reach) if a == axis else (0, 0) for a in range(4)])
        array = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis).max(-1)
    return array


def convolution(n, x, w, bias=None):
    y = n.contract(functools.partial(convolve, n), x, w)
    is_dense_3x3 = w.low.shape[2:] == (3, 3) and n.get("group", 1) == 1
    if is_dense_3x3 and not n.is_strict and looks_learned(w.low):
        # A tile of 4x4 results mixes all that any of them reads, by all of a filter's numbers.
        nearby = neighbourhood(x.magnitude, 4 * max(n.get("dilations", [1])))
        sizes = np.broadcast_to(w.magnitude.max((2, 3), keepdims=True), w.low.shape)
        # The transforms of both may be flushed.
        least = 100 * iv.LEAST_NORMAL / WINOGRAD_ERROR
        mixed = convolve(n, *(each + least * (each > 0) for each in (nearby, sizes)))
        error = WINOGRAD_ERROR * mixed + (mixed > 0) * iv.LONGEST_RUN * iv.LEAST_NORMAL
        y = replace(y.widen(error), folding=y.folding + error).unless(mixed > iv.GREATEST / 1e3)
    return add_bias(n, y, along(1, x.low.ndim, bias)) if bias else y


def average_pool(n, x):
    def add_up(array):
        return sum(pixels for _, pixels in taps(n, array, n.get("kernel_shape")))

    whole = math.prod(n.get("kernel_shape"))
    counts = whole if n.get("count_include_pad") else add_up(np.ones_like(x.low))
    return divide(iv.total(add_up, x), point(counts))


def running_sum(n, x, axis):
    def add_up(array):
        array = np.moveaxis(array, int(axis.low), 0)[:: -1 if n.get("reverse") else 1]
        if n.get("exclusive"):
            array = np.concatenate([np.zeros_like(array[:1]), array[:-1]])
        return np.moveaxis(array.cumsum(0)[:: -1 if n.get("reverse") else 1], 0, int(axis.low))

    return iv.total(add_up, x)


def reduction(bound):
    """`bound` takes the operand, the axes and whether to keep them."""

    def reduce(n, x, axes=None):
        axes = map(int, axes.low) if axes else n.get("axes", range(x.low.ndim))
        return bound(x, tuple(axes), bool(n.get("keepdims", 1)))

    return reduce


def reduce_sum(x, axes, keepdims):
    return iv.total(lambda array: array.sum(axes, keepdims=keepdims), x)


def reduce_max(x, axes, keepdims):
    return x.map(lambda end: end.max(axes, keepdims=keepdims))


def pixels_of(x):
    return tuple(range(2, x.low.ndim))


def arg_max(n, x):
    """Decided where the same element wins at its lowest against all others at their highest."""
    axis, is_last = n.get("axis", 0), n.get("select_last_index")

    def winner(array):
        first = (np.flip(array, axis) if is_last else array).argmax(axis, keepdims=True)
        return array.shape[axis] - 1 - first if is_last else first

    best, worst_case = winner(x.low), x.high.copy()
    np.put_along_axis(worst_case, best, np.take_along_axis(x.low, best, axis), axis)
    y = point(best).unless((winner(worst_case) != best) | np.isnan(x.low).any(axis, keepdims=True))
    return y if n.get("keepdims", 1) else y.map(lambda end: end.squeeze(axis))


def log_softmax(n, x):
    if n.opset >= 13:
        return iv.log_softmax(x, n.get("axis", -1))
    shape, axis = x.low.shape, n.get("axis", 1)
    rows = x.map(lambda end: end.reshape(math.prod(shape[:axis]), math.prod(shape[axis:])))
    return iv.log_softmax(rows, 1).map(lambda end: end.reshape(shape))


def softmax(n, x):
    """Its divisor is an ordinary sum, in which a log-softmax would keep the largest term apart."""
    shape = x.low.shape
    terms = shape[n.get("axis", -1)] if n.opset >= 13 else math.prod(shape[n.get("axis", 1) :])
    return elementary(np.exp, log_softmax(n, x).widen(iv.sum_allowance(terms)), 0, 1)


def standardize(n, x, axes, scale, bias=None, centres=True):
    x = add(x, -iv.mean(x, axes)) if centres else x
    variance = add(iv.mean(iv.square(x), axes), point(n.get("epsilon", np.float32(1e-5))))
    y = multiply(divide(Interval(x.low, x.high), iv.root(variance)), scale)
    return add(y, bias) if bias else y


def last_axes(n, x):
    return tuple(range(n.get("axis", -1) % x.low.ndim, x.low.ndim))


def instance_norm(n, x, *parameters):
    return standardize(n, x, pixels_of(x), *(along(1, x.low.ndim, each) for each in parameters))


def batch_norm(n, x, *parameters):
    """One scale and one shift for each channel."""
    scale, bias, mean, variance = (along(1, x.low.ndim, each) for each in parameters)
    scale = divide(scale, iv.root(add(variance, point(n.get("epsilon", np.float32(1e-5))))))
    return add(multiply(x, scale), add(bias, -multiply(mean, scale)))


def group_norm(n, x, *parameters):
    groups = x.map(lambda end: end.reshape(len(end), n.get("num_groups"), -1))
    y = standardize(n, groups, (2,), ONE).map(lambda end: end.reshape(x.low.shape))
    scale, bias = (along(1, x.low.ndim, each) for each in parameters)
    return add(multiply(y, scale), bias)


def attention(n, q, k, v, mask=None):
    k, v = (x.map(lambda end: end.repeat(q.low.shape[1] // end.shape[1], 1)) for x in (k, v))
    scores = n.contract(np.matmul, q, k.map(lambda end: end.swapaxes(2, 3)))
    # The scale may be applied to the factors instead.
    scores = scores.widen(iv.FEW_ULPS * (q.magnitude @ k.magnitude.swapaxes(2, 3)))
    scores = multiply(scores, point(n.get("scale", q.low.shape[3] ** -0.5)))
    scores = add(scores, mask) if mask else scores
    if n.get("is_causal"):
        scores = iv.choose(np.tri(*scores.low.shape[2:], dtype=bool), scores, point(-np.inf))
    return n.contract(np.matmul, elementary(np.exp, iv.log_softmax(scores, 3), 0, 1), v)


# Each takes the node, and an interval or None for each operand.
BOUNDS = {
    "Add": lambda n, a, b: add(a, b),
    "Sub": lambda n, a, b: add(a, -b),
    "Mul": lambda n, a, b: multiply(a, b),
    "Div": lambda n, a, b: divide(a, b),
    "Pow": power,
    "Neg": lambda n, x: -x,
    "Abs": lambda n, x: iv.absolute(x),
    "Reciprocal": lambda n, x: divide(ONE, x),
    "Sqrt": lambda n, x: iv.root(x),
    "Max": lambda n, *xs: functools.reduce(iv.maximum, xs),
    "Min": lambda n, *xs: functools.reduce(iv.minimum, xs),
    "Clip": clip,
    "Floor": lambda n, x: x.map(np.floor),
    "Ceil": lambda n, x: x.map(np.ceil),
    "Round": lambda n, x: x.map(np.rint),
    "Sign": lambda n, x: x.map(np.sign),
    "Exp": lambda n, x: elementary(np.exp, x),
    "Log": lambda n, x: elementary(np.log, x),
    "Erf": lambda n, x: elementary(erf, x, -1, 1),
    "Tanh": lambda n, x: elementary(np.tanh, x, -1, 1),
    "Atan": lambda n, x: elementary(np.arctan, x),
    "Sinh": lambda n, x: elementary(np.sinh, x),
    "Asinh": lambda n, x: elementary(np.arcsinh, x),
    "Sin": lambda n, x: wave(np.sin, x),
    "Cos": lambda n, x: wave(np.cos, x),
    "Relu": lambda n, x: iv.maximum(x, ZERO),
    "LeakyRelu": lambda n, x: leaky(x, lambda x: multiply(x, point(n.get("alpha", 0.01)))),
    "Elu": lambda n, x: leaky(
        x, lambda x: multiply(elementary(np.expm1, x), point(n.get("alpha", 1)))
    ),
    "PRelu": lambda n, x, slope: leaky(x, lambda x: multiply(x, slope)),
    "Mish": lambda n, x: iv.flushed(multiply(x, elementary(np.tanh, softplus(x)))),
    "Sigmoid": lambda n, x: sigmoid(x),
    "Softplus": lambda n, x: softplus(x),
    "Softsign": lambda n, x: elementary(lambda end: end / (1 + abs(end)), x),
    "HardSigmoid": lambda n, x: hard_sigmoid(x, n.get("alpha", 0.2), n.get("beta", 0.5)),
    "HardSwish": lambda n, x: multiply(x, hard_sigmoid(x, 1 / 6, 0.5)),
    "Gelu": lambda n, x: gelu(x, n.get("approximate") == b"tanh"),
    "Less": lambda n, a, b: iv.less(a, b),
    "Greater": lambda n, a, b: iv.less(b, a),
    "LessOrEqual": lambda n, a, b: iv.less_or_equal(a, b),
    "Equal": lambda n, a, b: iv.equal(a, b),
    "IsNaN": lambda n, x: point(np.zeros_like(x.low)).unless(np.isnan(x.low)),
    "Where": lambda n, condition, a, b: iv.select(condition, a, b),
    "Cast": cast,
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "MatMul": lambda n, a, b: n.contract(np.matmul, a, b),
    "Einsum": lambda n, a, b: n.contract(
        functools.partial(np.einsum, n.get("equation").decode()), a, b
    ),
    "Gemm": gemm,
    "Conv": convolution,
    "AveragePool": average_pool,
    "GlobalAveragePool": lambda n, x: iv.mean(x, pixels_of(x)),
    "GlobalMaxPool": lambda n, x: reduce_max(x, pixels_of(x), True),
    "CumSum": running_sum,
    "ReduceSum": reduction(reduce_sum),
    "ReduceMean": reduction(iv.mean),
    "ReduceL1": reduction(lambda x, *how: reduce_sum(iv.absolute(x), *how)),
    "ReduceL2": reduction(lambda x, *how: iv.root(reduce_sum(iv.square(x), *how))),
    "ReduceSumSquare": reduction(lambda x, *how: reduce_sum(iv.square(x), *how)),
    "ReduceMax": reduction(reduce_max),
    "ReduceMin": reduction(lambda x, *how: -reduce_max(-x, *how)),
    "ArgMax": arg_max,
    "ArgMin": lambda n, x: arg_max(n, -x),
    "Softmax": softmax,
    "LogSoftmax": lambda n, x: iv.flushed(iv.rounded(log_softmax(n, x), least=iv.LEAST_NORMAL)),
    "LayerNormalization": lambda n, x, *rest: standardize(n, x, last_axes(n, x), *rest),
    "RMSNormalization": lambda n, x, w: standardize(n, x, last_axes(n, x), w, centres=False),
    "InstanceNormalization": instance_norm,
    "GroupNormalization": group_norm,
    "Attention": attention,
    "BatchNormalization": batch_norm,
}
# These change their operands' type, so their bounds serve integers too.
CONVERTING = {"Cast", "Where", "DequantizeLinear"}
OF_INTEGERS = {"Not", "And", "Or", "Xor", "Mod"}


def is_bounded(node, operands):
    """Whether this file can tell a right result of the node from a wrong one."""
    unknown = {"auto_pad", "ceil_mode", "block_size", "softcap"} & {a.name for a in node.attribute}
    if unknown or node.domain or (len(node.output) > 1 and node.op_type != "Split"):
        return False
    has_floats = any(operand.dtype.kind == "f" for operand in operands)
    return node.op_type in {*BOUNDS, *MOVING, *OF_SIZES, *(() if has_floats else OF_INTEGERS)}


def move(value, operands, setting, run):
    """Runs a node that moves elements on both ends of its data, in float64."""
    kinds = [np.float64 if x.dtype.kind == "f" else x.dtype for x in value.operands]
    stand_ins = {
        x.name: Value(x.name, [x.arrays[run].astype(kind)], [])
        for x, kind in zip(value.operands, kinds, strict=True)
    }
    result = Value(value.name, value.arrays, [], value.node, list(stand_ins.values()))
    session = load_onnxruntime(Case(setting, [result]).model())

    def apply(ends):
        feed = {name: x.arrays[0] for name, x in stand_ins.items()}
        for x, end in zip(value.operands, ends, strict=True):
            if x.dtype.kind == "f":
                feed[x.name] = np.asarray(end, np.float64, order="C")
        return session.run(None, feed)[0]

    # A maximum may pass over NaN, but not over infinity.
    is_open = apply([np.where(np.isnan(x.low), np.inf, 0) for x in operands]) == np.inf
    low, high = apply([x.low for x in operands]), apply([x.high for x in operands])
    if operands[0].folding is None or value.node.op_type in ("MaxPool", "Pad", "Concat"):
        return Interval(low, high).unless(is_open)
    return Interval(low, high, apply([operands[0].folding] * len(operands))).unless(is_open)


def bound(value, operands, setting, run):
    op_type, drawn = value.node.op_type, point(value.arrays[run])
    integers = [
        (x, interval)
        for x, interval in zip(value.operands, operands, strict=True)
        if x.dtype.kind != "f"
    ]
    is_as_drawn = all(np.all(i.is_point & (i.low == x.arrays[run])) for x, i in integers)
    if op_type in OF_SIZES or not drawn.low.size:
        return drawn
    if len(integers) == len(operands) and is_as_drawn and op_type != "DequantizeLinear":
        return drawn
    if op_type not in CONVERTING and not is_as_drawn:
        return drawn.unless(True)
    if op_type in MOVING:
        return move(value, operands, setting, run)
    given = iter(operands)
    operands = [next(given) if name else None for name in value.node.input]
    y = BOUNDS[op_type](Node(value, setting), *operands)
    return y.unless(np.isnan(y.low) | np.isnan(y.high))


def find_bounds(case, run):
    """An interval for each output."""
    known = {x: point(x.arrays[run]) for x in case.inputs + case.constants}
    with np.errstate(all="ignore"):
        for value in case.computed:
            known[value] = bound(value, [known[x] for x in value.operands], case.setting, run)
    return [known[value] for value in case.outputs]


def assert_within(actual, interval, label):
    numbers, low, high = np.broadcast_arrays(np.float64(actual), interval.low, interval.high)
    is_wrong = ~(np.isnan(low) | ((numbers >= low) & (numbers <= high)))
    if is_wrong.any():
        with np.errstate(all="ignore"):
            excess = np.maximum(low - numbers, numbers - high) / (high - low)
        worst = np.where(is_wrong, np.nan_to_num(excess, nan=np.inf), -1).argmax()
        at = np.unravel_index(worst, numbers.shape)
        raise AssertionError(
            f"{label}{list(map(int, at))} is {numbers[at]:.9g}, not {low[at]:.9g} to "
            f"{high[at]:.9g} ({is_wrong.sum()} of {numbers.size} are wrong)"
        )


def compare_with_bounds(case):
    model = compile_model(case.model(), **case.setting.options)
    for run in case.runs:
        results = zip(case.outputs, model.run(case.feed(run)), find_bounds(case, run), strict=True)
        for value, actual, interval in results:
            drawn = value.arrays[run]
            assert (actual.dtype, actual.shape) == (drawn.dtype, drawn.shape), value.name
            assert_within(actual, interval, value.name)
