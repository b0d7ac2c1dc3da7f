"""Chains that the back end fuses, at sizes on both sides of a vector and of a work item.

Each test says how many kernels its chain may take, so that it fails if the ops stay apart.
"""

import re

import numpy as np
import pytest

from oracle import check, parse, random, run_onnxruntime, run_reference
from stages import count_launches, emit

SIZES = [(1, 1), (3, 7), (2, 8), (5, 33), (2, 4099), (700, 3)]


def ints(*values):
    return np.array(values, np.int64)


@pytest.fixture
def check_fused(tmp_path):
    def compare(model, *input_sets, kernels, oracle=run_reference):
        assert count_launches(model, tmp_path) == kernels
        compiled = check(model, *input_sets, oracle=oracle)
        # One wrong element at an edge would hardly move a whole tensor's norm.
        for inputs in input_sets:
            for ours, theirs in zip(compiled.run(inputs), oracle(model, inputs), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)

    return compare


def test_elementwise_with_broadcasts_and_a_shared_value(check_fused):
    model = parse(
        """(float[M,N] x, float[M,1] column, float[N] row) => (y, z) {
          a = Add(x, column)  b = Mul(a, row)  y = Tanh(b)  c = Sub(b, a)  z = Relu(c)
        }"""
    )
    check_fused(
        model,
        *[{"x": random(m, n), "column": random(m, 1), "row": random(n)} for m, n in SIZES],
        kernels=4,
    )


def test_reductions_along_each_axis(check_fused):
    model = parse(
        """(float[M,N] x) => (rows, columns, whole, across, along) {
          e = Mul(x, x)
          rows = ReduceSum(e, one)
          columns = ReduceMax(x, zero)
          whole = ReduceMean(e)
          across = Softmax<axis=0>(x)
          along = Softmax<axis=1>(x)
        }""",
        zero=ints(0),
        one=ints(1),
    )
    check_fused(model, *[{"x": random(m, n)} for m, n in SIZES], kernels=9)


def test_normalization_keeps_each_row_apart(check_fused):
    model = parse(
        """(float[B,S,50] x, float[B,S,50] skip) => (y, sum) {
          sum = Add(x, skip)
          n = LayerNormalization(sum, scale, bias)
          y = Softmax(n)
        }""",
        scale=random(50),
        bias=random(50),
    )
    check_fused(
        model,
        *[{"x": random(b, s, 50), "skip": random(b, s, 50)} for b, s in [(1, 1), (3, 41)]],
        kernels=1,
    )


@pytest.mark.parametrize(
    ("nodes", "kernels"),
    [
        ("y = Softmax(e)  z = ReduceSum(e, zero)", 2),
        # The other reader cannot wait for the softmax's kernel.
        ("z = ReduceSum(e, zero)  y = Softmax(e)", 3),
        ("z = Reshape(e, flat)  y = Softmax(e)", 1),
        ("f = Reshape(e, flat)  z = Unsqueeze(f, zero)  y = Softmax(e)", 1),
        ("t = Transpose(e)  n = Neg(t)  y = Softmax(e)  z = Abs(n)", 2),
    ],
)
def test_a_chain_of_rows_shares_what_it_computes(check_fused, nodes, kernels):
    model = parse(
        f"(float[M,N] x) => (y, z) {{ e = Tanh(x)  {nodes} }}", zero=ints(0), flat=ints(-1)
    )
    check_fused(model, *[{"x": random(m, n)} for m, n in SIZES], kernels=kernels)


@pytest.mark.parametrize(
    ("last_nodes", "kernels"),
    [
        ("m = MatMul(e, v)  y = Div(m, total)", 1),
        ("m = MatMul(e, v)  t = Reshape(total, across)  y = Div(m, t)", 3),
        ("y = MatMul(e, shifted)", 3),
    ],
)
def test_attention_that_reads_its_softmax_s_parts(check_fused, last_nodes, kernels):
    model = parse(
        f"""(float[2,40,16] q, float[2,16,40] k, float[2,40,40] v) => (y) {{
          s = MatMul(q, k)  top = ReduceMax(s, last)  shifted = Sub(s, top)  p = Exp(shifted)
          total = ReduceSum(p, last)  root = Sqrt(total)  e = Mul(p, root)  {last_nodes}
        }}""",
        last=ints(2),
        across=ints(2, 1, 40),
    )
    inputs = {"q": random(2, 40, 16) / 4, "k": random(2, 16, 40), "v": random(2, 40, 40)}
    check_fused(model, inputs, kernels=kernels)


def test_a_row_statistic_read_by_other_rows(check_fused):
    model = parse(
        """(float[12,12] x) => (transposed, shifted) {
          s = ReduceSum<keepdims=0>(x, one)
          transposed = Sub(x, s)
          m = ReduceMax(x, one)
          p = Pad(m, pads)
          shifted = Sub(x, p)
        }""",
        one=ints(1),
        pads=ints(1, 0, -1, 0),
    )
    check_fused(model, {"x": random(12, 12)}, oracle=run_onnxruntime, kernels=4)


def test_views_of_views(check_fused):
    model = parse(
        """(float[N,6,10] x) => (y, z) {
          e = Sigmoid(x)
          t = Transpose<perm=[2,0,1]>(e)
          r = Reshape(t, shape)
          s = Slice(r, starts, ends, axes, steps)
          p = Pad(s, pads)
          y = Concat<axis=2>(p, p)
          f = Flatten(t)
          z = Relu(f)
        }""",
        shape=ints(5, -1, 3),
        starts=ints(4, 1),
        ends=ints(-100, 100),
        axes=ints(0, 1),
        steps=ints(-2, 2),
        pads=ints(1, 0, 2, 0, 3, 9),
    )
    check_fused(model, *[{"x": random(n, 6, 10)} for n in (1, 4, 37)], kernels=5)


def test_integer_division_never_traps():
    model = parse("(int32[N] a, int32[N] b) => (q) { q = Div(a, b) }")
    least = np.iinfo(np.int32).min
    inputs = {
        "a": np.array([7, -7, least, 5, 9], np.int32),
        "b": np.array([2, 2, -1, 0, -1], np.int32),
    }
    check(model, inputs, oracle=lambda *_: [np.array([3, -3, least, 0, -9], np.int32)])


def test_transposes_and_strides_at_the_edges_of_a_square(check_fused):
    model = parse(
        """(float[B,M,N] x, float[B,N,M] other, int8[M,N] small) => (y, odd, flipped) {
          t = Transpose<perm=[0,2,1]>(x)
          y = Sub(other, t)
          odd = Slice(x, one, end, two, two)
          flipped = Transpose(small)
        }""",
        one=ints(1),
        two=ints(2),
        end=ints(2**62),
    )
    inputs = [
        {"x": random(b, m, n), "other": random(b, n, m), "small": random(m, n, dtype=np.int8)}
        for b, m, n in [(1, 1, 1), (2, 8, 8), (1, 7, 32), (3, 41, 19), (1, 600, 530)]
    ]
    check_fused(model, *inputs, kernels=3)


@pytest.mark.parametrize("columns", [16, 37, 300])
def test_a_bias_an_activation_and_a_residual_are_the_epilogue_of_a_product(check_fused, columns):
    model = parse(
        f"""(float[M,40] x, float[M,{columns}] skip) => (y) {{
          p = MatMul(x, w)  b = Add(p, bias)  a = Relu(b)  y = Add(a, skip)
        }}""",
        w=random(40, columns),
        bias=random(columns),
    )
    inputs = [{"x": random(m, 40), "skip": random(m, columns)} for m in (1, 6, 7, 150)]
    check_fused(model, *inputs, kernels=1)


def test_attention_stores_no_scores(check_fused, tmp_path):
    model = parse(
        """(float[3,Q,16] q, float[3,K,16] k, float[3,K,24] v, float[Q,K] mask) => (y) {
          t = Transpose<perm=[0,2,1]>(k)
          s = MatMul(q, t)  m = Add(s, mask)  w = Softmax(m)  y = MatMul(w, v)
        }"""
    )
    inputs = [
        {"q": random(3, q, 16), "k": random(3, k, 16), "v": random(3, k, 24), "mask": random(q, k)}
        for q, k in [(1, 1), (1, 40), (7, 17), (160, 130)]
    ]
    # Three survey the mask, and one serves few queries.
    check_fused(model, *inputs, kernels=5)
    assert not re.search(r"tensor<3x(1x)?\?x\?xf32>", emit(model, tmp_path, "kernels").read_text())


def test_a_reduction_of_a_broadcast_stores_no_partial_totals(tmp_path):
    model = parse(
        """(float[512,1024,1] a, float[512,1,1024] b) => (y) {
          d = Sub(a, b)  size = Abs(d)  y = ReduceSum(size, first) }""",
        first=ints(0),
    )
    assert count_launches(model, tmp_path) == 1
