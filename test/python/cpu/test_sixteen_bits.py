"""`--precision 16bit`, against float64 and element by element.

Rounding moves each factor by half a step at most, and a step is about 2^-15 of its line's length.
So a sum is off by a small multiple of 2^-15 of the product of the two lengths.
"""

import json
import platform
from pathlib import Path

import numpy as np
import pytest

from emulated import run_emulated
from oracle import compile_model, parse, random, relative_error, run_onnxruntime, run_reference
from stages import count_launches, emit

f32 = np.float32
pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="only x86-64 gains from 16-bit products"
)
STEPS = 2.0**-15
# The targets with 16-bit micro-kernels, and what Linux calls the features that each needs.
TARGETS = {
    "x86-64": set(),
    "x86-64-v3": {"avx2"},
    "x86-64-v3-vnni": {"avx_vnni"},
    "x86-64-v4": {"avx512bw"},
    "x86-64-v4-vnni": {"avx512bw", "avx512_vnni"},
}


def skip_unless_runnable(target):
    if missing := TARGETS[target] - set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks {', '.join(sorted(missing))}")


def narrow(model, **options):
    compiled = compile_model(model, precision="16bit", **options)
    assert "16bit" in precisions(compiled).values()
    return compiled


def precisions(compiled):
    return {node["name"]: node["precision"] for node in compiled.inspect()["nodes"]}


def product_with(w):
    return parse(f"(float[N,{len(w)}] x) => (y) {{ y = MatMul(x, w) }}", w=w)


def assert_is_product(result, x, w, steps=3):
    x, w = x.astype(float), w.astype(float)
    lengths = np.linalg.norm(x, axis=-1, keepdims=True) * np.linalg.norm(w, axis=-2, keepdims=True)
    assert (np.abs(result - x @ w) <= steps * STEPS * lengths).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("depth", "columns"), [(64, 128), (257, 49), (1000, 131)])
def test_products_with_weights(depth, columns, target):
    w = random(depth, columns) * np.logspace(-6, 6, columns, dtype=f32)
    skip_unless_runnable(target)
    compiled = narrow(product_with(w), target=target)
    for rows in 0, 1, 5, 151:
        x = random(rows, depth) * np.logspace(-20, 20, rows, dtype=f32)[:, None]
        assert_is_product(compiled.run([x])[0], x, w)


@pytest.mark.parametrize("depth", [65, 256, 301])
@pytest.mark.parametrize("order", ["0,1,2", "0,2,1"])
def test_products_of_two_inputs(depth, order):
    a, b = random(2, 260, depth), random(2, depth, 203)
    given = np.ascontiguousarray(b.transpose([int(axis) for axis in order.split(",")]))
    model = parse(
        f"(float{list(a.shape)} a, float{list(given.shape)} b) => (y) {{"
        f" t = Transpose<perm=[{order}]>(b)  y = MatMul(a, t) }}"
    )
    assert_is_product(narrow(model).run([a, given])[0], a, b)


def attention(length):
    return parse(
        f"""(float[B,{length},64] q, float[B,{length},64] k, float[B,{length},64] v,
             float[{length},{length}] mask) => (y) {{
          t = Transpose<perm=[0,2,1]>(k)  [scores] s = MatMul(q, t)
          m = Add(s, mask)  w = Softmax(m)  [mix] y = MatMul(w, v) }}"""
    )


def test_attention_keeps_its_scores_in_one_kernel(tmp_path):
    model = attention(257)
    q, k, v = random(3, 257, 64) / 8, random(3, 257, 64), random(3, 257, 64)
    q[1, 5, 0], v[2] = np.nan, 0
    mask = np.triu(np.full((257, 257), -np.inf, f32), 1)
    compiled = narrow(model)
    assert precisions(compiled)["scores"] == precisions(compiled)["mix"] == "16bit"

    scores = q.astype(float) @ k.transpose(0, 2, 1) + mask
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    expected = weights / weights.sum(axis=-1, keepdims=True) @ v
    (result,) = compiled.run([q, k, v, mask])
    np.testing.assert_allclose(result, expected, atol=1e-3)
    assert not result[2].any()
    np.testing.assert_array_equal(compiled.run([q[:1], k[:1], v[:1], mask])[0][0], result[0])
    assert "257x257xi16" not in emit(model, tmp_path, "kernels", precision="16bit").read_text()


def test_heads_that_are_joined_again_keep_their_scores_too(tmp_path):
    model = parse(
        """(float[B,2,300,64] q, float[B,2,64,300] k, float[B,2,300,64] v) => (y) {
          s = MatMul(q, k)  w = Softmax(s)  m = MatMul(w, v)
          t = Transpose<perm=[0,2,1,3]>(m)  r = Reshape(t, joined)  y = Tanh(r) }""",
        joined=np.array([0, 300, 128]),
    )
    shape = (2, 2, 300, 64)
    inputs = {"q": random(*shape) / 8, "k": random(2, 2, 64, 300), "v": random(*shape)}
    expected = run_reference(model, inputs)[0]
    np.testing.assert_allclose(narrow(model).run(inputs)[0], expected, atol=5e-4)
    assert "300x300xi16" not in emit(model, tmp_path, "kernels", precision="16bit").read_text()


def test_attention_of_unknown_length_stays_in_f32():
    nodes = compile_model(attention("S"), precision="16bit").inspect()["nodes"]
    assert {node["precision"] for node in nodes} == {"f32"}
    assert any("not fixed" in node["precision_reason"] for node in nodes)


def test_rounding_joins_the_normalization_before_it(tmp_path):
    model = parse(
        """(float[N,128] x) => (y) {
          n = LayerNormalization(x, scale)  p = MatMul(n, w)  y = Add(p, n) }""",
        scale=random(128),
        w=random(128, 128),
    )
    assert count_launches(model, tmp_path, "16bit") == count_launches(model, tmp_path) == 2
    inputs = {"x": random(37, 128)}
    assert relative_error(narrow(model).run(inputs)[0], run_reference(model, inputs)[0]) < 3e-4


def test_raw_features_count_by_their_share_of_the_sums():
    """An amount in cents must not round a flag away, and nor must a feature that is not used."""
    units = np.logspace(-6, 9, 80, dtype=f32)
    x, w = random(50, 80), random(80, 64) * np.logspace(-3, 3, 64, dtype=f32)
    w[-1], w[3, 7] = 0, np.nan
    (result,) = narrow(product_with(w / units[:, None])).run([x * units])
    assert np.isnan(result[:, 7]).all()
    assert_is_product(np.delete(result, 7, axis=1), x, np.delete(w, 7, axis=1))


@pytest.mark.parametrize("odd_unit", ["none", "dead", "one feature", "giant"])
def test_integer_features_and_odd_units_are_balanced_too(odd_unit):
    x, w = np.random.randint(0, 9, (50, 80)), random(80, 64)
    x[:, 0] *= 10**7
    w[0] /= f32(1e7)
    if odd_unit == "dead":
        w[:, 7:30] = random(80, 23) * f32(1e-12)
    elif odd_unit == "one feature":
        w[1:, 7] = 0
    elif odd_unit == "giant":
        w[:, 7] *= f32(1e6) * (np.arange(80) % 2)
    model = parse("(int64[N,80] n) => (y) { x = Cast<to=1>(n)  y = MatMul(x, w) }", w=w)
    (result,) = narrow(model).run([x])
    assert np.abs(result - x @ w)[:, 30:].max() < 1e-3 * (x @ w)[:, 30:].std()


@pytest.mark.parametrize("sizes", [(1e-30, 1e35), (1e35, 1e-30)])
def test_only_a_result_that_is_too_large_overflows(sizes):
    model = parse("(float[300,128] a, float[128,300] b) => (y) { y = MatMul(a, b) }")
    a, b = random(300, 128) * f32(sizes[0]), random(128, 300) * f32(sizes[1])
    assert_is_product(narrow(model).run([a, b])[0], a, b)


@pytest.mark.parametrize("depth", [128, 4097, 70_000])
def test_no_sum_overflows(depth):
    """A row that is parallel to a column gives the largest sum that there can be."""
    w = np.sign(random(depth, 64))
    w[:, 1], w[:, 2], w[:, 3] = 1, np.arange(depth) < 4, np.arange(depth) == 0
    w[:, 4:20] *= np.random.uniform(1, 1.01, (depth, 16))
    x = np.concatenate([w.T, -w.T])
    # Raw features would be rescaled, and then be parallel no longer.
    model = parse(
        f"(float[2,N,{depth}] twice) => (y) {{"
        " x = ReduceMax<keepdims=0>(twice, first)  y = MatMul(x, w) }",
        w=w,
        first=np.array([0]),
    )
    # Equal elements all round the same way.
    assert_is_product(narrow(model).run([np.stack([x, x])])[0], x, w, steps=np.sqrt(depth))


def test_rows_do_not_affect_each_other():
    w, x = random(128, 96), random(9, 128)
    w[:, 5] = 0
    x[1], x[2, 7], x[3, 0], x[4, 100] = 0, np.nan, np.inf, -np.inf
    x[5] *= f32(1e36)
    x[6] *= f32(1e-42)
    compiled = narrow(product_with(w))
    (result,) = compiled.run([x])
    assert not result[1].any() and not result[[0, 5, 6], 5].any()
    assert not np.isfinite(result[2:5]).any()
    assert_is_product(result[[0, 5, 7, 8]], x[[0, 5, 7, 8]], w)
    for row in range(len(x)):
        np.testing.assert_array_equal(compiled.run([x[row : row + 1]])[0][0], result[row])


def test_threads_make_no_difference():
    model, x = product_with(random(256, 512)), random(300, 256)
    one, four = (narrow(model, threads=count).run([x])[0] for count in (1, 4))
    np.testing.assert_array_equal(one, four)


@pytest.mark.parametrize(
    ("attributes", "filters"),
    [
        ("pads=[0,0,0,0]", (96, 96, 1, 1)),
        ("strides=[2,2]", (160, 96, 1, 1)),
        ("strides=[2,2], pads=[1,1,1,1]", (64, 96, 3, 3)),
        ("strides=[1,2], pads=[0,2,0,2]", (50, 96, 1, 5)),
        ("strides=[2,1], pads=[2,0,2,0]", (50, 96, 5, 1)),
        ("dilations=[2,2], group=2", (128, 48, 2, 2)),
    ],
)
def test_convolutions(attributes, filters):
    model = parse(
        f"(float[N,96,H,W] x) => (y) {{ y = Conv<{attributes}>(x, w, b) }}",
        w=random(*filters),
        b=np.zeros(filters[0], f32),
    )
    x = random(4, 96, 9, 10) * f32([1, 1e9, 0, 1])[:, None, None, None]
    x[3, 17, 4, 4] = np.nan
    compiled = narrow(model)
    (result,), (expected,) = compiled.run([x]), run_onnxruntime(model, {"x": x})
    np.testing.assert_array_equal(np.isnan(result), np.isnan(expected))
    assert not result[2].any()
    for image in 0, 1, 3:
        finite = np.isfinite(expected[image])
        error = np.abs(result[image] - expected[image])[finite].max()
        assert error <= 3 * STEPS * np.prod(filters[1:]) * (1e9 if image == 1 else 1)
        np.testing.assert_array_equal(compiled.run([x[image : image + 1]])[0][0], result[image])


@pytest.mark.parametrize(
    ("stride", "filters", "reason"),
    [(8, (96, 96, 1, 1), "too little"), (2, (64, 3, 7, 7), "raw pixels")],
)
def test_convolutions_that_stay_in_f32(stride, filters, reason):
    model = parse(
        f"(float[1,{filters[1]},H,W] x) => (y) {{ y = Conv<strides=[{stride},{stride}]>(x, w) }}",
        w=random(*filters),
    )
    (node,) = compile_model(model, precision="16bit").inspect()["nodes"]
    assert node["precision"] == "f32" and reason in node["precision_reason"]


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_layers(op, gates):
    model = parse(
        f"(float[T,N,80] x) => (y) {{ y = {op}<hidden_size=96>(x, w, r) }}",
        w=random(1, gates * 96, 80) / 9,
        r=random(1, gates * 96, 96) / 9,
    )
    inputs = {"x": random(7, 3, 80)}
    assert relative_error(narrow(model).run(inputs)[0], run_reference(model, inputs)[0]) < 5e-4


@pytest.fixture
def layers():
    return parse(
        """(float[N,128] x) => (y) {
            [first] a = MatMul(x, w)  [between] r = Relu(a)  [second] b = MatMul(r, w)
            [head] y = MatMul(b, v) }""",
        w=random(128, 128),
        v=random(128, 8),
    )


def test_inspect_says_what_stays_in_f32_and_why(layers):
    compiled = narrow(layers)
    assert precisions(compiled) == {
        "first": "16bit",
        "between": "f32",
        "second": "16bit",
        "head": "f32",
    }
    assert "too little" in compiled.inspect()["nodes"][-1]["precision_reason"]
    assert set(precisions(compile_model(layers)).values()) == {"f32"}


def test_a_placement_file_holds_nodes_at_f32(layers, tmp_path):
    rules = [{"op": "MatMul", "precision": "f32"}, {"node": "second", "precision": "16bit"}]
    (tmp_path / "mix.json").write_text(json.dumps({"rules": rules}))
    held = precisions(narrow(layers, placement=tmp_path / "mix.json"))
    assert (held["first"], held["second"]) == ("f32", "16bit")

    (tmp_path / "all.json").write_text(json.dumps({"rules": rules[:1]}))
    x = random(5, 128)
    np.testing.assert_array_equal(
        compile_model(layers, precision="16bit", placement=tmp_path / "all.json").run([x])[0],
        compile_model(layers).run([x])[0],
    )


def test_weights_take_two_bytes(tmp_path):
    model = product_with(random(1024, 1024))
    sizes = [emit(model, tmp_path, precision=name).stat().st_size for name in ("f32", "16bit")]
    assert 1.95 * 2**20 < sizes[0] - sizes[1] < 2.05 * 2**20


@pytest.mark.parametrize("target", ["x86-64-v3-vnni", "x86-64-v4-vnni"])
def test_vnni_targets_use_their_instruction(target, layers, tmp_path):
    assert "vpdpwssd" in emit(layers, tmp_path, "llvm", target, "16bit").read_text()
    assert emit(layers, tmp_path, None, target, "16bit").exists()


@pytest.mark.parametrize("target", ["aarch64", "z15"])
def test_other_architectures_stay_in_f32(target, layers, tmp_path):
    x = random(5, 128)
    (result,) = run_emulated(emit(layers, tmp_path, None, target, "16bit"), target, [x])
    assert relative_error(result, run_reference(layers, {"x": x})[0]) < 1e-6
