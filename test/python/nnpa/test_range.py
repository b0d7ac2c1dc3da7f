"""Values that DLFLOAT16 cannot hold saturate and are counted, or are an error; never silent."""

import numpy as np
import pytest

import stickle
from oracle import check, compile_model, parse, random, run_onnxruntime

from .offloading import LARGEST, check_offloaded, nodes_on

OFFLOAD = {"nnpa": "z16", "placement": "all"}


def test_finite_values_that_saturate_are_counted():
    compiled = compile_model(parse("(float[N,M] x) => (y) { y = Relu(x) }"), **OFFLOAD)
    for shape in (1, 7), (3, 64), (37, 131):
        x = random(*shape)
        assert compiled.run([x]).saturated == 0
        x[0, :5] = 1e10, -3e38, np.inf, -np.inf, LARGEST
        x[-1, -1] = 1e20
        outputs = compiled.run([x])
        assert outputs.saturated == 3
        assert list(outputs[0][0, :5]) == [LARGEST, 0, LARGEST, 0, LARGEST]


def test_overflow_and_nan_name_the_node():
    model = parse("(float[4,64] a, float[64,4] b) => (y) { [scores] y = MatMul(a, b) }")
    compiled = compile_model(model, **OFFLOAD)
    a, b = np.full((4, 64), 1e5, np.float32), np.full((64, 4), 1e5, np.float32)
    for bad in a, a * np.nan:
        with pytest.raises(stickle.Error, match="MatMul 'scores': range violation"):
            compiled.run([bad, b])
    np.testing.assert_allclose(compiled.run([a / 1e5, b])[0], 64e5, rtol=2e-3)


def test_division_by_a_row_with_a_zero_is_an_error():
    compiled = compile_model(
        parse("(float[2,3] x, float[3] r) => (y) { y = Div(x, r) }"), **OFFLOAD
    )
    with pytest.raises(stickle.Error, match="range violation"):
        compiled.run([random(2, 3) / 10, np.array([1, 0, 2], np.float32)])


def test_factors_merge_only_if_their_product_fits():
    model = parse(
        """(float[9] small, float[9] large) => (up, down) {
            a = Mul(small, million)  up = Mul(a, million)
            b = Div(large, million)  down = Div(b, million) }""",
        million=np.float32(1e6),
    )
    inputs = {"small": random(9) * np.float32(1e-5), "large": random(9) * np.float32(1e8)}
    check(model, inputs, tolerance=4e-3, **OFFLOAD)


def huge(*shape):
    return np.abs(random(*shape)) * np.float32(1e12)


@pytest.mark.parametrize(
    "nodes, constant, refused",
    [
        ("y = MatMul(t, c)", lambda: huge(8, 30), "MatMul"),
        ("y = Gemm<transB=1>(t, c)", lambda: -huge(3, 8), "Gemm"),
        ("s = Unsqueeze(t, one)  y = Conv(s, c)", lambda: huge(2, 1, 3), "Conv"),
        ("y = Max(t, c)", lambda: np.float32(1e20), "Max"),
        ("y = Min(t, c)", lambda: np.float32(-np.inf), "Min"),
        ("p = Pad(t, sides, c)  y = Neg(p)", lambda: np.float32(-np.inf), "Neg"),
    ],
)
def test_a_constant_out_of_range_keeps_its_node_on_the_cpu(nodes, constant, refused):
    model = parse(
        f"(float[4,8] x) => (y) {{ t = Tanh(x)  {nodes} }}",
        c=constant(),
        one=[1],
        sides=[0, 1, 0, 1],
    )
    check_offloaded(model, {"x": random(4, 8)}, on_cpu=[refused])


def test_the_logarithm_of_a_constant_is_a_mask():
    model = parse(
        "(float[4,8] x) => (y) { t = Tanh(x)  m = Log(keep)  a = Add(t, m)  y = Softmax(a) }",
        keep=np.tril(np.ones((4, 8), np.float32)),
    )
    check_offloaded(model, {"x": random(4, 8)}, on_cpu=["Add", "Softmax"])


def test_large_weights_and_bounds_that_do_no_harm_are_offloaded():
    model = parse(
        "(float[4,8] x) => (y) { p = MatMul(x, w)  y = Clip(p, low, high) }",
        w=random(8, 30) * np.float32(1e6),
        low=np.float32(-np.inf),
        high=np.float32(3e38),
    )
    check_offloaded(model, {"x": random(4, 8)})


@pytest.mark.parametrize(
    "nodes, scale", [("v = Mul(c, c)  [n] y = MatMul(x, v)", 1e6), ("[n] y = Div(x, c)", 1e-12)]
)
def test_a_constant_that_is_computed_out_of_range_is_a_violation(nodes, scale):
    shape = (8, 30) if "MatMul" in nodes else (8,)
    c = (np.abs(random(*shape)) + 1) * np.float32(scale)
    # A constant that is tiny throughout would keep its node on the CPU.
    c.flat[0] = 1
    model, x = parse(f"(float[4,8] x) => (y) {{ {nodes} }}", c=c), random(4, 8) / np.float32(1e6)
    with pytest.raises(stickle.Error, match="'n': range violation"):
        compile_model(model, **OFFLOAD).run([x])
    check(model, {"x": x}, oracle=run_onnxruntime, nnpa_fallback=True, **OFFLOAD)


def test_steps_that_cancel_leave_large_values_alone():
    model = parse("(float[4,8] x) => (y) { a = Mul(x, c)  y = Div(a, c) }", c=np.float32(2))
    check(model, {"x": huge(4, 8)}, oracle=run_onnxruntime, **OFFLOAD)


def test_quantizing_what_is_out_of_range_is_a_violation():
    model = parse("(float[4,8] x) => (y) { [n] y = MatMul(x, w) }", w=random(8, 30))
    compiled = compile_model(model, nnpa="z17", placement="all", nnpa_quantize=True)
    for value in np.nan, np.inf, 1e13:
        x = random(4, 8)
        x[1, 2] = value
        with pytest.raises(stickle.Error, match="'n': range violation"):
            compiled.run([x])


MASKINGS = {
    "an input": "masked = Add(scaled, bias)",
    "a choice": "masked = Where(keep, scaled, hidden)",
    "a product": "n = Not(keep)  f = Cast<to=1>(n)  m = Mul(f, hidden)  masked = Add(scaled, m)",
}


@pytest.mark.parametrize(
    "masking, hidden",
    [
        ("an input", -np.inf),
        ("an input", -3.4e38),
        ("a choice", -np.inf),
        ("a product", -3.4e38),
        ("a product", -1e4),
    ],
)
def test_attention_masks(masking, hidden):
    model = parse(
        f"""(float[2,3,S,16] q, float[2,3,16,S] k, float[2,3,S,16] v, bool[2,1,S,S] keep,
             float[2,1,S,S] bias) => (y) {{
            scores = MatMul(q, k)  scaled = Mul(scores, quarter)  {MASKINGS[masking]}
            p = Softmax(masked)  dead = IsNaN(p)  safe = Where(dead, zero, p)
            y = MatMul(safe, v) }}""",
        quarter=np.float32(0.25),
        hidden=np.float32(hidden),
        zero=np.float32(0),
    )
    inputs = []
    for length in 63, 64, 65:
        # Causal, and padded on the left, so that the first rows are hidden whole.
        keep = np.tril(np.ones((2, 1, length, length), bool))
        keep[1, :, :, :9] = False
        tensors = {name: random(2, 3, length, 16) for name in "qv"}
        bias = np.where(keep, 0, hidden).astype(np.float32)
        inputs.append({**tensors, "k": random(2, 3, 16, length), "keep": keep, "bias": bias})
    compiled = check(model, *inputs, oracle=run_onnxruntime, tolerance=4e-3, **OFFLOAD)
    assert [node["op"] for node in nodes_on("nnpa", compiled)].count("MatMul") == 2
