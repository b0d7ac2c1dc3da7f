"""The Math dialect, and arithmetic on narrow floats, against NumPy in f64."""

import itertools
import math
import platform

import ml_dtypes
import numpy as np
import pytest
from program import DTYPES, Program, compile_text, run_text, tensor

from math_functions import BINARY, EXACT, second_operand, ulps
from oracle import assert_matches, random

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EDGES = [
    0,
    1,
    0.5,
    2,
    3,
    1.5,
    np.inf,
    np.nan,
    1e-45,
    1e-38,
    3.4028235e38,
    88.72283,
    88.72284,
    87.3365,
]
EDGES += [89.41598, 127.99999, 128, 126, 1 - 2**-24, 1 + 2**-23, 2**17, 2**23 + 1, 2**31, 1000, 2.5]
SPECIAL = np.float32(EDGES + [-edge for edge in EDGES] + [-0.0])
# The second has no fused multiply-add and no rounding instruction.
TARGETS = ["native", "x86-64"] if platform.machine() == "x86_64" else ["native"]
EXACTLY_ROUNDED = {
    "absf": np.abs,
    "ceil": np.ceil,
    "floor": np.floor,
    "round": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "roundeven": np.rint,
    "sqrt": np.sqrt,
    "trunc": np.trunc,
}
UNARY = {name: f for name, f in EXACT.items() if name not in BINARY} | EXACTLY_ROUNDED
UNARY["rsqrt"] = lambda x: 1 / np.sqrt(x)


def samples(count=60_000):
    """Any bit patterns, everyday numbers, the floats nearest to right angles, and the edges."""
    patterns = np.random.randint(0, 2**32, count, np.uint32).view(np.float32)
    everyday = random(count) * np.random.choice([0.3, 1, 4, 50], count)
    angles = np.random.randint(1, 90_000, count // 4) * (np.pi / 2)
    return np.concatenate([SPECIAL, everyday, angles, patterns], dtype=np.float32)


def apply_all(program, names, *operands, **attributes):
    values = [program.input(operand) for operand in operands]
    for name in names:
        program.output(program.op(f"math.{name}", values, values[0].type, **attributes))


def assert_within(bound, label, actual, exact, *operands):
    errors = ulps(actual, exact)
    at = errors.argmax()
    arguments = [operand[at] for operand in operands]
    assert errors[at] <= bound, f"{label}{arguments} = {actual[at]!r}, not {exact[at]!r}"


@pytest.mark.parametrize("target", TARGETS)
def test_f32_is_within_four_ulps(target):
    program, x = Program(), samples()
    apply_all(program, UNARY, x)
    pairs = np.float32(list(itertools.product(SPECIAL, repeat=2))).T
    operands = [np.hstack([pairs, [x, second_operand(name, x)]]) for name in BINARY]
    for name, pair in zip(BINARY, operands, strict=True):
        apply_all(program, [name], *pair)
    cases = [(name, [x]) for name in UNARY] + list(zip(BINARY, operands, strict=True))
    for (name, arguments), actual in zip(cases, program.run(target=target), strict=True):
        exact = (UNARY | EXACT)[name](*np.float64(arguments))
        assert_within(0.5 if name in EXACTLY_ROUNDED else 4, name, actual, exact, *arguments)


@pytest.mark.parametrize("target", TARGETS)
def test_f64_lanes_are_within_four_ulps(target):
    names = ["cos", "exp", "expm1", "log", "log1p", "log2", "sin", "tan", "tanh"]
    edges = np.array([709.78, 709.79, 708.5, 745.1, 745.2, 5e-324, 2e-308, 1.7e308, 19, 1 - 2**-53])
    patterns = np.random.randint(0, 2**64, 20_000, np.uint64).view(np.float64)
    everyday = np.random.randn(40_000) * np.random.choice([1e-9, 0.3, 1, 4, 300], 40_000)
    angles = np.arange(1, 90_000) * (np.pi / 2)
    program, x = Program(), np.hstack([SPECIAL, edges, -edges, patterns, everyday, angles])
    apply_all(program, names, x)
    for name, actual in zip(names, program.run(target=target), strict=True):
        exact = getattr(np, name)(np.longdouble(x))
        rounded = np.float64(exact)
        usual = np.isfinite(rounded) & (exact != 0)
        np.testing.assert_array_equal(actual[~usual], rounded[~usual], name)
        assert np.all(np.signbit(actual[exact == 0]) == np.signbit(rounded[exact == 0])), name
        errors = np.abs(actual - exact)[usual] / np.spacing(np.abs(rounded[usual]))
        assert errors.max() <= 4, f"{name}({x[usual][errors.argmax()]!r})"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_remainders_are_exact(element, target):
    program, dtype = Program(), DTYPES[element]
    y = np.float64(samples(5000)).astype(dtype)
    # A quotient just under a whole number is rounded up to it.
    multiples = y * np.exp2(np.random.uniform(0, 55, y.size)).round().astype(dtype)
    x = [np.random.permutation(y), multiples, np.nextafter(multiples, np.zeros_like(y)), -y]
    pairs = np.array(list(itertools.product(SPECIAL, repeat=2))).T.astype(dtype)
    x, y = np.hstack([*x, pairs[0]]), np.hstack([y, y, y, y, pairs[1]])
    operands = [program.input(x), program.input(y)]
    program.output(program.op("arith.remf", operands, operands[0].type))
    (actual,), exact = program.run(target=target), np.fmod(x, y)
    np.testing.assert_array_equal(actual, exact)
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))


def test_powers():
    program, x = Program(), samples(5000)
    value = program.input(x)
    exponents = [0.0, 1.0, 2.0, 3.0, 4.0, 7.0, -1.0, -2.0, -5.0, 0.5, -0.5, 1.5, 100.0]
    for exponent in exponents:
        constant = program.line(f"arith.constant dense<{exponent}> : {value.type}", value.type)
        program.output(program.op("math.powf", [value, constant], value.type))
    whole = np.random.choice([0, 1, -1, 2, 3, -7, 30, 2**24 + 1, -(2**31)], x.size).astype(np.int32)
    program.output(program.op("math.fpowi", [value, program.input(whole)], value.type))
    for y, actual in zip([*exponents, whole], program.run(), strict=True):
        y = np.full(x.shape, y, np.float64)
        assert_within(4, "pow", actual, np.power(np.float64(x), y), x, y)


def test_fastmath_keeps_the_bound_on_ordinary_numbers():
    program, x, names = Program(), np.abs(random(999)) * 30, ["log", "log2", "sin", "cos", "tan"]
    apply_all(program, names, x, fastmath="#arith.fastmath<fast>")
    for name, actual in zip(names, program.run(), strict=True):
        assert_within(4, name, actual, EXACT[name](np.float64(x)), x)


@pytest.mark.parametrize("target", TARGETS)
def test_activations(target):
    program, x = Program(), samples(20_000)
    x = x[np.isfinite(x)]
    value = program.input(x)
    for name in "sigmoid", "gelu", "tanh_gelu":
        program.output(program.op(f"nn.{name}", [value], value.type))
    sigmoid, gelu, tanh_gelu = program.run(target=target)
    exact = np.float64(x)
    assert_within(4, "sigmoid", sigmoid, 1 / (1 + np.exp(-exact)), x)
    bend = np.tanh(math.sqrt(2 / math.pi) * (exact + 0.044715 * exact**3))
    for actual, share in (gelu, EXACT["erf"](exact / math.sqrt(2))), (tanh_gelu, bend):
        assert np.all(np.abs(actual - exact * (1 + share) / 2) <= 2.5e-7 * np.abs(exact) + 1e-44)


@pytest.mark.parametrize(
    ("element", "tolerance"), [("f64", 1e-15), ("f16", 2**-10), ("bf16", 2**-7)]
)
def test_other_floats(element, tolerance):
    program = Program()
    x, y = (np.append(random(37) * 2, SPECIAL[:8]).astype(DTYPES[element]) for _ in range(2))
    apply_all(program, UNARY, x)
    apply_all(program, BINARY, x, y)
    expected = [f(np.float64(x)) for f in UNARY.values()]
    expected += [EXACT[name](np.float64(x), np.float64(y)) for name in BINARY]
    for label, actual, exact in zip(program.labels, program.run(), expected, strict=True):
        exact = np.float64(exact.astype(x.dtype))
        np.testing.assert_allclose(np.float64(actual), exact, tolerance, err_msg=label)


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_remaining_float_ops(element):
    program, dtype = Program(), DTYPES[element]
    smallest = ml_dtypes.finfo(dtype).smallest_normal
    x = np.array([0, 1.5, -2, 0.25, np.inf, -np.inf, np.nan, smallest, smallest / 2], dtype)
    low, high = np.full_like(x, -1), np.full_like(x, 0.5)
    apply_all(program, ["fma", "clampf"], x, low, high)
    apply_all(program, ["copysign"], x, low)
    value = program.input(x)
    program.output(*program.op("math.sincos", [value], value.type, value.type))
    for name in "isfinite", "isinf", "isnan", "isnormal":
        program.output(program.op(f"math.{name}", [value], tensor(x.shape, "i1")))
    wide = np.float64(x)
    floats = [0.5 - wide, np.clip(wide, -1, 0.5), -np.abs(wide), np.sin(wide), np.cos(wide)]
    classes = [np.isfinite(x), np.isinf(x), np.isnan(x), np.isfinite(x) & (np.abs(x) >= smallest)]
    assert_matches(program.run(), [each.astype(dtype) for each in floats] + classes, 2e-7)


@pytest.mark.parametrize("element", ["i8", "i32", "i64", "index"])
def test_integer_ops(element):
    program, dtype = Program(), np.dtype(DTYPES[element])
    x = np.append(random(30, dtype=dtype), [0, 1, -1, -1, 2]).astype(dtype)
    y = np.append(np.random.randint(0, 40, 30), [0, -3, -3, -4, -1]).astype(dtype)
    base, exponent = program.input(x, element), program.input(y, element)
    for name in "absi", "ctlz", "cttz", "ctpop":
        program.output(program.op(f"math.{name}", [base], base.type))
    program.output(program.op("math.ipowi", [base, exponent], base.type))
    bits = [np.binary_repr(number, dtype.itemsize * 8) for number in x.tolist()]
    leading, trailing = (
        [len(b) - len(strip(b, "0")) for b in bits] for strip in (str.lstrip, str.rstrip)
    )
    powers = np.append(x[:31] ** y[:31], [1, -1, 1, 0])
    expected = [np.abs(x), leading, trailing, [b.count("1") for b in bits], powers]
    assert_matches(program.run(), [np.array(each).astype(dtype) for each in expected])


def test_scalars_and_vectors():
    text = """func.func @main(%t: tensor<2x11xf32>, %s: f32)
        -> (tensor<2x11xf32>, f32, vector<3xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %e = math.exp %s : f32
      %v = vector.transfer_read %t[%c0, %c1], %s : tensor<2x11xf32>, vector<2x16xf32>
      %b = vector.broadcast %e : f32 to vector<2x16xf32>
      %w = math.atan2 %v, %b : vector<2x16xf32>
      %u = vector.transfer_write %w, %t[%c0, %c0] : vector<2x16xf32>, tensor<2x11xf32>
      %row = vector.extract %w[1] : vector<16xf32> from vector<2x16xf32>
      %sum = vector.reduction <add>, %row : vector<16xf32> into f32
      %list = vector.from_elements %e, %s, %s : vector<3xf32>
      %more = vector.insert %sum, %list[2] : f32 into vector<3xf32>
      %sine = math.sin %more : vector<3xf32>
      return %u, %sum, %sine : tensor<2x11xf32>, f32, vector<3xf32> }"""
    t, s = random(2, 11), np.array(0.5, np.float32)
    angles = np.arctan2(np.pad(t[:, 1:], [(0, 0), (0, 6)], constant_values=s), np.exp(s))
    total = angles[1].sum()
    assert_matches(run_text(text, t, s), [angles[:, :11], total, np.sin([np.exp(s), s, total])])


NARROW = [name for name in DTYPES if name[:3] in ("f4E", "f6E", "f8E")] + ["bf16", "f16"]


def conversions():
    """Every code of each narrow type, and the numbers on and around each tie between two."""
    program, expected = Program(), []
    for element in NARROW:
        dtype = np.dtype(DTYPES[element])
        codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
        wide = codes.astype(np.float32)
        program.output(program.op("arith.extf", [program.input(codes)], tensor(codes.shape, "f32")))
        ordered = np.unique(np.float64(wide[np.isfinite(wide)]))
        ties = np.float32((ordered[1:] + ordered[:-1]) / 2)
        x = np.hstack(
            [wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), SPECIAL]
        )
        if element == "f8E8M0FNU":
            x = x[(x >= 2.0**-126) | (x == 2.0**-127)]
        elif element[1] in "46":
            x = x[~np.isnan(x)]
        program.output(program.op("arith.truncf", [program.input(x)], tensor(x.shape, element)))
        expected += [wide, x.astype(dtype)]
    return program, expected


@pytest.mark.parametrize("target", TARGETS)
def test_narrow_floats_convert_exactly(target):
    program, expected = conversions()
    outputs = program.run(target=target)
    for label, actual, exact in zip(program.labels, outputs, expected, strict=True):
        actual, exact = np.float32(actual), np.float32(exact)
        np.testing.assert_array_equal(actual, exact, label)
        np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))


def test_f64_is_rounded_once():
    program, x = Program(), np.array([1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40])
    for element in "f16", "bf16":
        program.output(program.op("arith.truncf", [program.input(x)], tensor(x.shape, element)))
    half, brain = program.run()
    assert (float(half[0]), float(brain[1])) == (1 + 2**-10, 1 + 2**-7)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64", "z15"])
def test_other_targets_have_every_instruction(target, tmp_path):
    program, _ = conversions()
    for dtype in np.float32, np.float16, ml_dtypes.bfloat16:
        apply_all(program, UNARY, random(37, dtype=dtype))
        apply_all(program, BINARY, random(37, dtype=dtype), random(37, dtype=dtype))
    compile_text(program.text(), target=target, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").read_bytes().startswith(b"\x7fELF")
