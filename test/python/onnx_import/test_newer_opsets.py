"""What opsets 25 to 29 add or change, at the sizes and values that ONNX's own suite leaves out."""

import ml_dtypes
import numpy as np
import pytest

from oracle import random

from .exactly import agree, assert_close, refused, run

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]


def ulps(count, dtype):
    return count * float(ml_dtypes.finfo(dtype).eps)


def all_pairs(values, others, dtype):
    return {"a": np.array(values, dtype)[:, None], "b": np.array(others, dtype)}


def test_the_opset_after_the_newest():
    refused("opset 30, and the newest supported is 29", "y = Relu(x)", {"x": random(2)}, opset=30)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "uint8", "uint64"])
def test_shifts_by_any_amount(dtype):
    limits = np.iinfo(dtype)
    values = [v for v in (limits.min, -5, -1, 0, 1, 5, limits.max) if v >= limits.min]
    inputs = all_pairs(values, [*values, limits.bits - 1, limits.bits], dtype)
    nodes = 'l = BitShift<direction="LEFT">(a, b)  r = BitShift<direction="RIGHT">(a, b)'
    agree(nodes, inputs, outputs="l, r", opset=28)
    agree(nodes, {}, outputs="l, r", opset=28, **inputs)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_floored_remainder_of_floats(dtype):
    values = [*SPECIAL, 6, -6, 3, -3, 2.5, -1e-4, 6e4]
    agree("y = Mod(a, b)", all_pairs(values, values, dtype), opset=28)
    agree("y = Mod(a, b)", {}, opset=28, **all_pairs([6, -6, -0.0], [3, -3, 4, np.inf], dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("op", "exact"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_functions_near_zero(op, exact, dtype):
    sizes = np.geomspace(1e-30, 100, 300)
    x = np.array([*SPECIAL, -1, *sizes, *-sizes]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.float64)).astype(dtype)
    (y,) = run(f"y = {op}(x)", {"x": x})
    assert_close([y], [expected], ulps(4, dtype))
    assert_close([y[:5]], [expected[:5]])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("op", ["GeGLU", 'GeGLU<approximate="tanh">', "SwiGLU<alpha=1.5>"])
def test_gated_activations(op, dtype):
    inputs = [{name: random(n, 37, dtype=dtype) for name in "ab"} for n in (3, 0)]
    agree(f"y = {op}(a, b)", *inputs, rtol=ulps(8, dtype), atol=ulps(4, dtype))
    refused("B", f"y = {op}(a, b)", {"a": random(3, 4), "b": random(1, 4)})


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_running_log_sum(dtype):
    x = random(7, 50_000)
    x[1] *= 1000
    x[2, :5], x[3, 3], x[4, 3:6] = -np.inf, np.nan, (np.inf, np.inf, -np.inf)
    x[5], x[6] = 0, -40
    x[6, 0] = 0
    x = x.astype(dtype)
    with np.errstate(all="ignore"):
        expected = np.logaddexp.accumulate(x.astype(np.longdouble), 1).astype(float).astype(dtype)
    rtol = 1e-10 if dtype == np.float64 else ulps(1, dtype)
    assert_close(run("y = LogCumSumExp<axis=-1>(x)", {"x": x}), [expected], rtol)


@pytest.mark.parametrize(
    ("opset", "attributes", "alpha", "beta"),
    [(28, "", 25 / 46, 21 / 46), (29, "", 0.54, 0.46), (29, "<alpha=0.75, beta=0.5>", 0.75, 0.5)],
)
def test_the_hamming_window_follows_its_opset(opset, attributes, alpha, beta):
    y = run(f"y = HammingWindow{attributes}(n)", {"n": np.array(50)}, opset=opset)
    assert_close(y, [np.float32(alpha - beta * np.cos(np.arange(50) * np.pi / 25))], 1e-6)


@pytest.mark.parametrize(
    ("attributes", "shape"), [("transA=0", (2, 3, 5)), ("transA=1", (2, 5, 3)), ("transA=1", (5,))]
)
def test_gemm_of_any_rank(attributes, shape):
    node = f"y = Gemm<{attributes}, transB=1, alpha=0.5, beta=2.0>(a, b, c)"
    agree(node, {"a": random(*shape)}, atol=1e-5, b=random(7, 5), c=random(7))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_grouped_products(dtype, transposed, dynamic):
    w, bias = random(5, 19, 35, dtype=dtype), random(5, 35, dtype=dtype)
    stored = np.ascontiguousarray(w.swapaxes(1, 2)) if transposed else w
    for tokens in (3, 70):
        x, g = random(tokens, 19, dtype=dtype), np.random.choice([0, 1, 4], (tokens, 3))
        expected = np.einsum("mk,mskn->msn", np.float64(x), np.float64(w[g])) + bias[g]
        node = f"y = GroupedMatMul<transB={transposed}>(x, w, g, bias)"
        y = run(node, {"x": x, "g": g, "w": stored, "bias": bias}, dynamic=dynamic)
        assert_close(y, [expected.astype(dtype)], ulps(1, dtype), ulps(50, np.result_type(w, "f")))


@pytest.mark.parametrize("tokens", [1, 50])
@pytest.mark.parametrize("group", [-1, 3])
def test_a_group_that_does_not_exist(tokens, group):
    inputs = {"x": random(tokens, 4), "g": np.full((tokens, 2), group)}
    refused(f"group {group} is outside", "y = GroupedMatMul(x, w, g)", inputs, w=random(3, 4, 5))


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float16", "float32", "float64"])
def test_scattered_means_neither_overflow_nor_round_early(dtype):
    is_float = "float" in dtype
    limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
    data, updates = random(6, 4, dtype=dtype), random(9, 4, dtype=dtype)
    data[:, 0] = updates[:, 0] = limits.max * 0.9 if is_float else limits.max
    data[:, 1] = updates[::2, 1] = limits.min
    if is_float:
        updates[:3, 2] = np.inf, -np.inf, np.inf
    rows = np.int32([[0], [0], [1], [-1], [5], [5], [2], [2], [2]])
    nodes = """a = ScatterND<reduction="mean">(data, rows, updates)
               b = ScatterElements<reduction="mean">(data, places, updates)"""
    inputs = {"data": data, "updates": updates, "places": rows.repeat(4, 1)}
    tolerance = ulps(4, dtype) if is_float else 0
    agree(nodes, inputs, outputs="a, b", rtol=tolerance, atol=tolerance, rows=rows)


def test_a_dilated_causal_convolution_of_any_length():
    node = 'y, next = CausalConvWithState<dilation=3, activation="silu">(x, w, b, past)'
    inputs = [{"x": random(2, 5, n), "past": random(2, 5, 6)} for n in (40, 2, 0)]
    agree(node, *inputs, outputs="y, next", atol=1e-5, w=random(5, 1, 3), b=random(5))


def test_space_to_depth_by_channel():
    agree('y = SpaceToDepth<blocksize=2, mode="CRD">(x)', {"x": random(2, 3, 4, 6)}, opset=28)


@pytest.mark.parametrize(("opset", "more"), [(13, ""), (29, ", epsilon=0.5")])
def test_normalizing_over_no_axes_is_over_all(opset, more):
    node = f"y = MeanVarianceNormalization<axes: ints = []{more}>(x)"
    agree(node, {"x": random(3, 5)}, opset=opset, atol=1e-5)


def heads(queries, keys):
    return {"q": random(2, 4, queries, 8), "k": random(2, 2, keys, 8), "v": random(2, 2, keys, 5)}


@pytest.mark.parametrize("cache", ["none", "past", "padded"])
@pytest.mark.parametrize(
    "window",
    [
        "left_window_size=2, is_causal=1, right_window_size=3",
        "left_window_size=0",
        "right_window_size=1",
        f"left_window_size={2**63 - 1}, right_window_size={2**63 - 1}",
    ],
)
def test_attention_within_a_window(window, cache):
    names, more = {
        "none": ("", {}),
        "past": (', "", pk, pv', {"pk": random(2, 2, 3, 8), "pv": random(2, 2, 3, 5)}),
        "padded": (', "", "", "", n', {"n": np.int64([4, 1])}),
    }[cache]
    node = f'y, "", "", scores = Attention<{window}, qk_matmul_output_mode=3>(q, k, v{names})'
    inputs = [heads(*sizes) | more for sizes in [(1, 6), (20, 20), (9, 4)]]
    agree(node, *inputs, opset=25, outputs="y, scores", atol=1e-5)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_mask_of_one_column_is_padded(dynamic):
    inputs = heads(3, 4) | {"mask": random(3, 1)}
    agree("y = Attention(q, k, v, mask)", inputs, opset=24, dynamic=dynamic, atol=1e-5)


@pytest.mark.parametrize("decays", [6, 24])
def test_linear_attention_with_more_values_than_keys(decays):
    node = """y, last, states = LinearAttention<q_num_heads=2, kv_num_heads=2, v_num_heads=6>
              (q, k, v, past, decay, beta)"""
    widths = {"q": 8, "k": 8, "v": 18, "decay": decays, "beta": 6}
    inputs = [
        {name: -abs(random(2, n, width)) / 4 for name, width in widths.items()}
        | {"past": random(2, 6, 4, 3)}
        for n in (5, 1, 0)
    ]
    agree(node, *inputs, outputs="y, last, states", atol=1e-5)


LINEAR = "LinearAttention<q_num_heads=2, kv_num_heads=2"


@pytest.mark.parametrize(
    ("opset", "node", "message"),
    [
        (24, "Attention<left_window_size=1>(x, x, x)", "left_window_size"),
        (25, "Attention<right_window_size=-2>(x, x, x)", "-1 or more, not -2"),
        (25, 'Attention(x, x, x, "", x)', "must be given together"),
        (25, 'Attention(x, x, x, "", x, x, i)', "cannot be given with past_key"),
        (28, "Expm1(x)", "Expm1, opset 28"),
        (28, "Gemm(x, m)", "rank"),
        (29, "Gemm(m, x)", "rank"),
        (28, "HammingWindow<alpha=0.5>(i)", "alpha"),
        (28, 'ScatterND<reduction="mean">(m, i, w)', "mean"),
        (27, 'SpaceToDepth<blocksize=2, mode="CRD">(x)', "mode"),
        (29, 'GeGLU<approximate="fast">(x, x)', "approximate"),
        (29, "LogCumSumExp<axis=4>(x)", "axis 4"),
        (29, "GroupedMatMul(m, s, m)", "integers"),
        (29, "CausalConvWithState<dilation=0>(s, s)", "'dilation' cannot be 0"),
        (29, f"{LINEAR}, v_num_heads=3>(s, s, s)", "divide v_num_heads"),
        (29, f"{LINEAR}>(s, s, s)", "'gated_delta' takes a decay and a beta"),
        (17, "STFT(m, i, w, i)", "frame length is 1, but the window's is 2"),
    ],
)
def test_refusals(opset, node, message):
    inputs = {"x": random(1, 2, 2, 2), "s": random(2, 2, 2), "m": random(2, 2), "w": random(2)}
    refused(message, f"y = {node}", inputs, opset=opset, dynamic=False, i=np.int64([1]))
