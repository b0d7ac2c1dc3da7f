"""Matmuls and convolutions, at sizes on both sides of a tile, a panel, a slab and a block."""

import numpy as np
import pytest

from oracle import check, parse, random, run_onnxruntime
from stages import count_launches

EDGES = [1, 2, 5, 6, 7, 15, 16, 17, 65, 145, 385, 770]


def test_matmul_of_any_sizes_from_one_library():
    model = parse("(float[M,K] a, float[K,N] b) => (y) { y = MatMul(a, b) }")
    sizes = [np.random.choice(EDGES, 3) for _ in range(40)] + [(0, 3, 4), (3, 0, 4), (3, 4, 0)]
    check(model, *[{"a": random(m, k), "b": random(k, n)} for m, k, n in sizes])


def test_packed_weights_with_any_number_of_rows():
    shapes = [(1, 40), (3, 1), (30, 2), (33, 17), (400, 100), (16, 300)]
    inputs = ", ".join(f"float[M,{k}] x{i}" for i, (k, _) in enumerate(shapes))
    outputs = ", ".join(f"y{i}" for i in range(len(shapes)))
    body = " ".join(f"g{i} = Gemm(x{i}, w{i}, b{i}) y{i} = Relu(g{i})" for i in range(len(shapes)))
    weights = {f"w{i}": random(k, n) for i, (k, n) in enumerate(shapes)}
    weights |= {f"b{i}": random(n) for i, (_, n) in enumerate(shapes)}
    model = parse(f"({inputs}) => ({outputs}) {{ {body} }}", **weights)
    check(model, *[{f"x{i}": random(m, k) for i, (k, _) in enumerate(shapes)} for m in EDGES])


def test_transposed_broadcast_and_vector_operands():
    model = parse(
        """(float[B,3,M,9] a, float[B,3,N,9] b, float[9] v) => (scores, mixed, dot, left) {
          t = Transpose<perm=[0,1,3,2]>(b)
          scores = MatMul(a, t)
          p = MatMul(scores, b)
          mixed = Transpose<perm=[0,2,1,3]>(p)
          dot = MatMul(a, v)
          left = MatMul(w, t)
        }""",
        w=random(20, 9),
    )
    sizes = [(1, 1, 1), (2, 7, 33), (1, 150, 70)]
    check(
        model,
        *[{"a": random(b, 3, m, 9), "b": random(b, 3, n, 9), "v": random(9)} for b, m, n in sizes],
    )


@pytest.mark.parametrize("name", ["double", "int32", "int64"])
def test_other_element_types(name):
    dtype = np.dtype(name)
    model = parse(
        f"({name}[M,21] x, {name}[19,N] z) => (y) {{ p = MatMul(x, w)  y = MatMul(p, z) }}",
        w=random(21, 19, dtype=dtype),
    )
    check(model, {"x": random(13, 21, dtype=dtype), "z": random(19, 37, dtype=dtype)})


@pytest.mark.parametrize(
    ("channels", "filters", "attributes"),
    [
        (3, (20, 3, 7, 7), "strides=[2,2], pads=[3,3,3,3]"),
        (32, (48, 32, 3, 3), "pads=[1,1,1,1]"),
        (17, (5, 17, 3, 2), "pads=[0,2,1,0], dilations=[2,3], strides=[1,2]"),
        (24, (40, 24, 1, 1), "strides=[2,2]"),
        (24, (36, 8, 3, 3), "group=3, pads=[1,1,1,1]"),
        (44, (44, 1, 3, 3), "group=44, pads=[1,1,1,1], strides=[2,2]"),
        (8, (16, 1, 5, 5), "group=8, pads=[2,2,2,2]"),
    ],
)
def test_convolutions_between_other_ops(channels, filters, attributes):
    model = parse(
        f"""(float[N,{channels},H,W] x) => (y, pooled) {{
          c = Conv<{attributes}>(x, w, b)
          r = Relu(c)
          d = Conv(r, pointwise)
          y = Add(d, r)
          pooled = GlobalAveragePool(y)
        }}""",
        w=random(*filters),
        b=random(filters[0]),
        pointwise=random(filters[0], filters[0], 1, 1),
    )
    sizes = [(1, 7, 7), (2, 16, 19), (1, 30, 8)]
    check(model, *[{"x": random(n, channels, h, w)} for n, h, w in sizes], oracle=run_onnxruntime)


@pytest.mark.parametrize(
    ("channels", "results", "pads", "dilation"),
    [(24, 24, 1, 1), (27, 70, 0, 1), (64, 128, 2, 1), (24, 40, 2, 2), (24, 24, 5, 6)],
)
def test_winograd_convolutions_at_any_size(channels, results, pads, dilation):
    model = parse(
        f"""(float[N,{channels},H,W] x) => (y) {{
          c = Conv<pads={[pads] * 4}, dilations={[dilation] * 2}>(x, w, b)
          y = Relu(c)
        }}""",
        w=random(results, channels, 3, 3),
        b=random(results),
    )
    sizes = [(1, 3, 3), (1, 6, 6), (3, 7, 13), (1, 29, 22)]
    check(model, *[{"x": random(n, channels, h, w)} for n, h, w in sizes], oracle=run_onnxruntime)


@pytest.mark.parametrize("key_heads", [4, 1])
def test_attention_in_blocks_of_queries(key_heads):
    model = parse(
        f"""(float[B,4,Q,24] q, float[B,{key_heads},K,24] k, float[B,{key_heads},K,40] v,
             float[B,1,Q,K] mask) => (y) {{
          t = Transpose<perm=[0,1,3,2]>(k)
          scores = MatMul(q, t)
          masked = Add(scores, mask)
          weights = Softmax(masked)
          mixed = MatMul(weights, v)
          y = Transpose<perm=[0,2,1,3]>(mixed)
        }}"""
    )
    inputs = [
        {
            "q": random(b, 4, q, 24),
            "k": random(b, key_heads, k, 24),
            "v": random(b, key_heads, k, 40),
            "mask": random(b, 1, q, k),
        }
        for b, q, k in [(1, 1, 1), (2, 1, 37), (2, 150, 150), (1, 53, 701)]
    ]
    check(model, *inputs)


@pytest.mark.parametrize(
    "convolution", ["Conv(x, w)", "Conv(x, w, b)", "Conv<group=6>(x, each, b)"]
)
def test_batch_norm_folded_into_a_convolution(convolution):
    model = parse(
        f"""(float[N,6,9,8] x) => (y) {{
          c = {convolution}
          y = BatchNormalization(c, scale, shift, mean, variance)
        }}""",
        w=random(6, 6, 3, 3),
        each=random(6, 1, 3, 3),
        variance=random(6) ** 2,
        **{name: random(6) for name in ["b", "scale", "shift", "mean"]},
    )
    check(model, {"x": random(2, 6, 9, 8)})


@pytest.mark.parametrize("height_and_width", ["H,W", "45,50"])
@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape=[3,3], pads=[1,1,1,1]",
        "kernel_shape=[3,3], pads=[0,0,1,1], strides=[2,2]",
        "kernel_shape=[5,3], pads=[6,1,2,3], dilations=[2,1], strides=[3,1]",
        "kernel_shape=[1,9], pads=[2,4,0,4], strides=[2,1]",
    ],
)
def test_chains_of_direct_products_run_by_lines(window, height_and_width, tmp_path):
    taps = [int(size) for size in window.split("[")[1].split("]")[0].split(",")]
    model = parse(
        f"""(float[N,3,{height_and_width}] x) => (y) {{
          stem = Conv<pads=[1,1,1,1]>(x, stem_filters)
          a = Relu(stem)
          depthwise = Conv<group=72, {window}>(a, depthwise_filters, bias)
          b = Relu(depthwise)
          y = Conv(b, pointwise_filters)
        }}""",
        stem_filters=random(72, 3, 3, 3),
        depthwise_filters=random(72, 1, *taps),
        bias=random(72),
        pointwise_filters=random(24, 72, 1, 1),
    )
    # Two only move data. The last product joins the others where its input is large.
    assert count_launches(model, tmp_path) <= 4
    sizes = [(3, 45, 50)] + [(1, 3, 2), (2, 11, 37)] * (height_and_width == "H,W")
    check(model, *[{"x": random(n, 3, h, w)} for n, h, w in sizes], oracle=run_onnxruntime)
