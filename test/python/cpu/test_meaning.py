"""A rewrite keeps what a formula means: its epsilons, exact zeros, signs and rounding tricks.

Each comparison is element by element, against float64 or against the formula as it is written.
"""

import math

import numpy as np
import pytest

from oracle import compile_model, parse, random, run_reference
from stages import emit

f32 = np.float32
ROUNDER = f32(12582912)
both_precisions = pytest.mark.parametrize("precision", ["f32", "strict"])
erfc = np.vectorize(math.erfc)


def run(model, precision="f32", **inputs):
    return compile_model(model, precision=precision).run(inputs)[0]


def assert_within_ulps(actual, expected, ulps=4):
    np.testing.assert_allclose(actual, expected, rtol=ulps * 2.0**-23, atol=2.0**-149)


def formula(text, dtype=f32):
    """A model of a Python expression in x, which may call ONNX's operators."""
    lines, constants = [], {}

    def apply(op, *operands):
        names = []
        for operand in operands:
            names.append(operand if isinstance(operand, Term) else f"c{len(constants)}")
            if not isinstance(operand, Term):
                constants[names[-1]] = dtype(operand)
        lines.append(f"t{len(lines)} = {op}({', '.join(names)})")
        return Term(f"t{len(lines) - 1}")

    class Term(str):
        pass

    for method, op in ("add", "Add"), ("sub", "Sub"), ("mul", "Mul"), ("truediv", "Div"):
        setattr(Term, f"__{method}__", lambda a, b, op=op: apply(op, a, b))
        setattr(Term, f"__r{method}__", lambda a, b, op=op: apply(op, b, a))
    functions = "Erf", "Exp", "Neg", "Pow", "Sigmoid", "Sqrt", "Tanh"
    scope = {op: lambda *operands, op=op: apply(op, *operands) for op in functions}
    result = eval(text, {"x": Term("x"), "M": ROUNDER, "pi": math.pi, **scope})
    kind = {f32: "float", np.float64: "double"}[dtype]
    return parse(
        f"({kind}[N] x) => (y) {{ {' '.join(lines)} y = Identity({result}) }}", **constants
    )


@pytest.mark.parametrize(
    ("text", "activation"),
    [
        ("x * (Erf(x / 2**0.5) + 1) * 0.5", "gelu"),
        ("x * (0.5 * (1 + Erf(x * 0.707107)))", "gelu"),
        ("x * 0.5 * (Erf(x / 1.41421) + 1)", "gelu"),
        ("0.5 * x * (1 + Erf(x / Sqrt(2)))", "gelu"),
        ("x * (Erf(x / 1.4142135) + 1) / 2", "gelu"),
        ("0.5 * x * (1 + Tanh((2 / pi) ** 0.5 * (x + 0.044715 * Pow(x, 3))))", "tanh_gelu"),
        ("0.5 * x * (1 + Tanh(Sqrt(2 / pi) * (x + 0.044715 * (x * x * x))))", "tanh_gelu"),
        ("x * 0.5 * (1 + Tanh(0.79788456 * x * (1 + 0.044715 * x * x)))", "tanh_gelu"),
        ("x * (0.5 + 0.5 * Tanh(x * (0.797885 + 0.0356774 * x * x)))", "tanh_gelu"),
        ("x * Sigmoid(1.5957691 * x + 0.0713548 * x * x * x)", "tanh_gelu"),
        ("x / (1 + Exp(-1.5957691 * (x + 0.044715 * Pow(x, 3))))", "tanh_gelu"),
        ("1 / (1 + Exp(Neg(x)))", "sigmoid"),
        ("0.5 * Tanh(0.5 * x) + 0.5", "sigmoid"),
    ],
)
def test_spellings_of_activations_are_recognized(text, activation, tmp_path):
    assert f"nn.{activation} " in emit(formula(text), tmp_path, "simplify").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "Sigmoid(x) + 1e-6",
        "Sigmoid(x) + 1e-30",
        "Sigmoid(x) * 0.999999",
        "Sigmoid(x) * (1 - 2e-7) + 1e-7",
        "1 / (1.000001 + Exp(Neg(x)))",
        "1 / (1 + Exp(Neg(x))) - 1e-7",
        "Sigmoid((x + M) - M) * 1",
        "(Sigmoid(x) + M) - M",
        "x * (Erf(x / 2**0.5) + 1) * 0.5 + 1e-9",
        "x * (Erf(x / 2**0.5) + 1.000001) * 0.5",
        "x * (Erf(x / 2**0.5) + 1) * 0.5 + x * 1e-7",
    ],
)
def test_near_misses_of_activations_are_computed_as_written(text):
    x = f32([-200, -30, 0, 1, 30, 200] if "Erf" not in text else [-200, -30, 0, 30, 200])
    x = np.append(x, f32([0.7, 2.25]) if "M" in text else f32([]))
    model = formula(text)
    assert_within_ulps(run(model, x=x), run_reference(model, {"x": x})[0], ulps=2)


def test_a_constant_of_six_digits_is_meant_as_it_stands_in_float64():
    x = np.array([-3.0, -1, 2])
    result = run(formula("x * 0.5 * (Erf(x / 1.41421) + 1)", np.float64), x=x)
    np.testing.assert_allclose(result, x * 0.5 * erfc(-x / 1.41421), rtol=1e-12)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("epsilon", [[1e-9, 1e-9], [1e-9, 3e-9], [1e-4, 1e-4]])
@pytest.mark.parametrize("weights", [f32([[1, 2], [3, 4]]), f32([[0.37, -1.21], [0.83, 2.93]])])
def test_an_epsilon_after_a_bias_survives(weights, epsilon, scaled):
    model = parse(
        f"""(float[N,2] x) => (y) {{
            p = MatMul(x, w)  q = Add(p, b)  r = {"Mul(q, s)" if scaled else "Identity(q)"}
            y = Add(r, e) }}""",
        w=weights,
        b=-weights[0],
        s=f32([0.3, 1.7]),
        e=f32(epsilon),
    )
    np.testing.assert_array_equal(run(model, x=f32([[1, 0]])), f32([epsilon]))


def test_a_product_is_rounded_by_adding_a_large_number():
    w, x, s = random(8, 4), random(5, 8), f32([0.3, 0.7, 1.1, 1.9])
    model = parse(
        "(float[N,8] x) => (y) { p = MatMul(x, w)  q = Add(p, m)  r = Add(q, n)  y = Mul(r, s) }",
        w=w,
        m=np.full(4, ROUNDER),
        n=np.full(4, -ROUNDER),
        s=s,
    )
    np.testing.assert_array_equal(run(model, x=x), np.round(x @ w) * s)


def scaled_product(w, s):
    return parse(f"(float[N,{len(w)}] x) => (y) {{ p = MatMul(x, w)  y = Mul(p, s) }}", w=w, s=s)


def test_designed_weights_cancel_before_they_are_scaled():
    model = scaled_product(f32([[1, 3], [6, 4], [-7, -7]]), f32([0.1, 0.7]))
    np.testing.assert_array_equal(run(model, x=np.ones((1, 3), f32)), [[0, 0]])


@pytest.mark.parametrize(("scale", "size"), [(1e-39, 1e20), (3e38, 1e-20), (np.inf, 1)])
def test_extreme_scales_stay_out_of_the_weights(scale, size):
    w, s, x = np.abs(random(4, 16)) + 2, np.full(16, scale, f32), np.full((7, 4), size, f32)
    s[0] = 1.3
    x[:, 0] *= -0.5
    assert_within_ulps(run(scaled_product(w, s), x=x), x.astype(float) @ w * s, ulps=8)


def test_a_batch_normalization_is_folded_into_learned_weights_unless_strict(tmp_path):
    model = parse(
        """(float[1,4,5,5] x) => (y) {
            c = Conv(x, w, b)  y = BatchNormalization(c, gamma, beta, mean, variance) }""",
        w=random(6, 4, 3, 3),
        **{name: random(6) for name in ("b", "gamma", "beta", "mean")},
        variance=np.abs(random(6)),
    )
    images = "-> tensor<1x3x3x6xf32>"
    folded = emit(model, tmp_path, "evaluate").read_text()
    strict = emit(model, tmp_path, "evaluate", precision="strict").read_text()
    assert strict.count(images) - folded.count(images) == 3
    x = random(1, 4, 5, 5)
    np.testing.assert_allclose(run(model, x=x), run(model, "strict", x=x), atol=2e-5)


def test_a_batch_normalization_subtracts_its_mean_first():
    mean, variance = f32([1.7e9, 5]), f32([1e6, 0.3])
    model = parse(
        "(float[N,2] x) => (y) { y = BatchNormalization(x, gamma, beta, mean, variance) }",
        gamma=f32([1.3, 0.7]),
        beta=f32([1e-3, 1e-9]),
        mean=mean,
        variance=variance,
    )
    x = mean + f32([[0, 0], [128, 1e-4]])
    exact = (x.astype(float) - mean) / np.sqrt(variance + 1e-5) * f32([1.3, 0.7]) + [1e-3, 1e-9]
    assert_within_ulps(run(model, x=x), exact)


PRODUCTS = {
    "gemm": ("MatMul(x, w)", (7, 40), (40, 48)),
    "direct": ("MatMul(x, w)", (512, 8), (8, 16)),
    "depthwise": ("Conv<group=16>(x, w)", (1, 16, 9, 9), (16, 1, 3, 3)),
    "winograd": ("Conv(x, w)", (1, 32, 18, 18), (32, 32, 3, 3)),
}


@pytest.mark.parametrize("epilogue", ["Max(p, tiny)", "Add(p, tiny)", "Add(p, given)"])
@pytest.mark.parametrize("kind", PRODUCTS)
def test_denormals_are_not_flushed_after_a_product(kind, epilogue):
    product, shape, weights = PRODUCTS[kind]
    model = parse(
        f"""(float{list(shape)} x, float[1] given) => (y) {{
            p = {product}  q = {epilogue}  y = Log(q) }}""",
        w=random(*weights),
        tiny=f32(1e-40),
    )
    result = run(model, x=np.zeros(shape, f32), given=f32([1e-40]))
    assert_within_ulps(result, np.log(float(f32(1e-40))))


@pytest.mark.parametrize("kind", PRODUCTS)
def test_strict_products_keep_denormals(kind):
    product, shape, weights = PRODUCTS[kind]
    w = np.random.randint(-99, 100, weights).astype(f32) * f32(2.0**-140)
    x = np.random.randint(0, 3, shape).astype(f32)
    model = parse(f"(float{list(shape)} x) => (y) {{ y = {product} }}", w=w)
    (expected,) = run_reference(model, {"x": x})
    assert expected.any()
    np.testing.assert_array_equal(run(model, "strict", x=x), expected)


@both_precisions
def test_exp_underflows_gradually(precision):
    x = np.linspace(-110, -80, 301, dtype=f32)
    assert_within_ulps(run(formula("Exp(x)"), precision, x=x), np.exp(x.astype(float)))


@pytest.mark.parametrize(
    ("node", "exact"),
    [
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("Softmax", lambda x: np.exp(x - x.max()) / np.exp(x - x.max()).sum()),
        ("Gelu", lambda x: x / 2 * erfc(-x / math.sqrt(2))),
        (
            'Gelu<approximate="tanh">',
            lambda x: (
                x / (1 + np.exp(np.minimum(-2 * (x + 0.044715 * x**3) / (math.pi / 2) ** 0.5, 700)))
            ),
        ),
    ],
)
def test_strict_activations_are_right_in_their_tails(node, exact):
    x = np.arange(-110, 3, 0.25, dtype=f32)
    result = run(parse(f"(float[N] x) => (y) {{ y = {node}(x) }}"), "strict", x=x)
    assert_within_ulps(result, exact(x.astype(float)))


def design(kind):
    learned = random(32, 32, 3, 3)
    match kind:
        case "ones":
            return np.ones_like(learned)
        case "sobel":
            return np.broadcast_to(f32([[1, 0, -1], [2, 0, -2], [1, 0, -1]]), learned.shape)
        case "laplacian":
            return np.broadcast_to(f32([[1, 1, 1], [1, -8, 1], [1, 1, 1]]) / 9, learned.shape)
        case "integers":
            return np.round(learned * 40)
        case "positive":
            return np.abs(learned)
        case "causal":
            return learned * f32([[1, 1, 1], [1, 0, 0], [0, 0, 0]])
        case "one of many":
            learned[17] = 1
            return learned


@pytest.mark.parametrize(
    ("kind", "precision"),
    [(kind, "f32") for kind in ("ones", "sobel", "laplacian", "integers", "positive", "causal")]
    + [("one of many", "f32"), ("learned", "strict")],
)
@pytest.mark.parametrize("filters", ["w", "computed"])
def test_designed_filters_give_exact_zeros_in_a_hole(kind, precision, filters):
    model = parse(
        f"(float[1,32,16,16] x) => (y) {{ computed = Mul(w, one)  y = Conv(x, {filters}) }}",
        w=random(32, 32, 3, 3) if kind == "learned" else np.array(design(kind), f32),
        one=np.ones((32, 1, 3, 3), f32),
    )
    mask = np.ones((1, 32, 16, 16), f32)
    mask[..., 5:10, 5:10] = 0
    np.testing.assert_array_equal(run(model, precision, x=mask)[..., 5:8, 5:8], 0)


@pytest.mark.parametrize("stored", ["float32", "float16", "int8", "with dead channels"])
def test_learned_filters_keep_winograd(stored, tmp_path):
    w = random(32, 32, 3, 3)
    if stored == "float16":
        w = w.astype(np.float16).astype(f32)
    if stored == "int8":
        w = np.round(w * 30) * f32(0.0123)
    if stored == "with dead channels":
        w[3], w[:, 7] = 0, 0
        w[5] *= f32(1e-44)
    model = parse("(float[1,32,18,18] x) => (y) { y = Conv(x, w) }", w=w)
    assert "cpu.winograd" in emit(model, tmp_path, "layout").read_text()


@pytest.mark.parametrize("dtype", [f32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_keeps_its_digits_next_to_zero(axis, dtype):
    rows = np.array([[0, -18, -60], [5, -40, -75], [1, 1, -3], [0, -np.inf, -np.inf]], dtype)
    shifted = np.sort(rows.astype(float) - rows[:, :1])[:, ::-1]
    exact = shifted - np.log1p(np.exp(shifted[:, 1:]).sum(1, keepdims=True))
    kind = "float" if dtype == f32 else "double"
    model = parse(f"({kind}[A,B] x) => (y) {{ y = LogSoftmax<axis={axis}>(x) }}")
    result = run(model, x=rows if axis else rows.T.copy())
    assert_within_ulps(result if axis else result.T, exact)


def test_log_sum_exp_keeps_its_digits_and_its_infinities():
    x = f32([[0, -18], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 0], [-200, -201]])
    model = parse("(float[N,2] x) => (y) { y = ReduceLogSumExp<keepdims=0>(x, axes) }", axes=[1])
    with np.errstate(invalid="ignore"):
        assert_within_ulps(run(model, x=x), np.logaddexp(*x.astype(float).T))


def test_an_unknown_precision_is_refused():
    with pytest.raises(Exception, match="'exact' is not one of strict"):
        compile_model(formula("x + 1"), precision="exact")
