"""The two schedules of nn.attention, on sizes at either side of a vector, a block and a stretch of
keys, and the masks that let them skip keys. The oracle is the formula in NumPy."""

import re

import numpy as np
import pytest

import stickle
from emulated import run_for_target
from guard_pages import against_guard_page
from oracle import compile_model, parse, random, run_onnxruntime, run_reference
from stages import emit

LOWEST = np.finfo(np.float32).min
# Queries, and the keys before them.
LENGTHS = [(1, 0), (1, 14), (1, 63), (1, 64), (1, 300), (2, 0), (3, 61), (5, 9), (17, 0), (70, 530)]


@pytest.fixture(autouse=True)
def _verify_each_step(monkeypatch):
    monkeypatch.setenv("STICKLE_VERIFY", "1")


def attend(q, k, v, visible):
    q, k, v = (x.astype(np.float64).repeat(q.shape[1] // x.shape[1], 1) for x in (q, k, v))
    scores = np.where(visible, q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]), -np.inf)
    weights = np.exp(scores - scores.max(3, keepdims=True))
    return weights / weights.sum(3, keepdims=True) @ v


def band(queries, keys, window=np.inf):
    """The queries stand at the last keys."""
    behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return (behind >= 0) & (behind <= window)


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def over_a_cache(heads, shared, depth, features, window=-1, kind="float"):
    return parse(
        f"""({kind}[B,{heads},Q,{depth}] q, {kind}[B,{shared},K,{depth}] k,
             {kind}[B,{shared},K,{features}] v, int64[B] n) => (y) {{
          y = Attention<is_causal=1, left_window_size={window}>(q, k, v, "", "", "", n)
        }}""",
        25,
    )


def draw(heads, shared, depth, features, queries, keys, batch=2, dtype=np.float32):
    return {
        "q": random(batch, heads, queries, depth, dtype=dtype),
        "k": random(batch, shared, keys, depth, dtype=dtype),
        "v": random(batch, shared, keys, features, dtype=dtype),
    }


@pytest.mark.parametrize(
    ("sizes", "window", "kind", "dtype", "tolerance"),
    [
        ((9, 3, 64, 64), -1, "float", np.float32, 1e-5),
        ((7, 1, 20, 83), 37, "float", np.float32, 1e-5),
        ((2, 2, 3, 1), 0, "double", np.float64, 1e-12),
        ((8, 2, 40, 32), 200, "float16", np.float16, 1e-3),
    ],
)
def test_hidden_entries_of_a_cache_are_never_used(sizes, window, kind, dtype, tolerance):
    model = compile_model(over_a_cache(*sizes, window, kind))
    for queries, past in LENGTHS:
        lengths = np.array([past + queries, past // 2 + queries])
        inputs = draw(*sizes, queries, past + queries, dtype=dtype)
        expected = []
        for sequence, length in enumerate(lengths):
            q, k, v = (x[sequence : sequence + 1] for x in inputs.values())
            visible = band(queries, length, np.inf if window < 0 else window)
            expected.append(attend(q, k[:, :, :length], v[:, :, :length], visible))
            unseen = np.setdiff1d(np.arange(past + queries), np.flatnonzero(visible.any(0)))
            k[:, :, unseen] = v[:, :, unseen] = np.nan
        guarded = {name: against_guard_page(x, "after") for name, x in inputs.items()}
        assert_close(model.run(guarded | {"n": lengths})[0], np.concatenate(expected), tolerance)


def test_sizes_that_are_all_dynamic_or_zero():
    model = compile_model(over_a_cache("H", "S", "D", "F"))
    for sizes in [(6, 2, 24, 70, 1, 150), (4, 4, 5, 3, 30, 30), (2, 1, 8, 8, 0, 4)]:
        inputs = draw(*sizes)
        expected = attend(*inputs.values(), band(*sizes[4:]))
        assert_close(model.run(inputs | {"n": np.full(2, sizes[5])})[0], expected)
    for queries, keys in [(1, 0), (3, 0), (1, 5), (3, 5)]:
        inputs = draw(2, 1, 8, 8, queries, keys) | {"n": np.zeros(2, np.int64)}
        np.testing.assert_array_equal(model.run(inputs)[0], np.zeros((2, 2, queries, 8)))


@pytest.mark.parametrize("target", ["aarch64", "z15", "x86-64", "x86-64-v3"])
def test_other_targets(target, tmp_path):
    model = parse(
        """(float[2,6,30,20] q, float[2,6,1,20] one, float[2,2,290,20] k, float[2,2,290,23] v,
            int64[2] n) => (many, single) {
          many = Attention<is_causal=1, left_window_size=270>(q, k, v, "", "", "", n)
          single = Attention<is_causal=1, left_window_size=270>(one, k, v, "", "", "", n)
        }""",
        25,
    )
    q, k, v = draw(6, 2, 20, 23, 30, 290).values()
    inputs = {"q": q, "one": q[:, :, -1:].copy(), "k": k, "v": v, "n": np.full(2, 290)}
    many, single = run_for_target(model, target, inputs, tmp_path)
    expected = attend(q, k, v, band(30, 290, 270))
    assert_close(many, expected)
    assert_close(single, expected[:, :, -1:])


def test_results_do_not_depend_on_the_threads():
    one, three = (compile_model(over_a_cache(4, 1, 64, 64), threads=count) for count in (1, 3))
    for queries in (1, 100):
        inputs = draw(4, 1, 64, 64, queries, 3000, batch=1) | {"n": np.array([2990])}
        np.testing.assert_array_equal(one.run(inputs)[0], three.run(inputs)[0])


def test_sinks_take_their_share_of_a_long_row():
    model = parse(
        """(float[1,Q,64] q, float[1,Q,32] k, float[1,Q,32] v, float[1,2,P,16] old_k,
            float[1,2,P,16] old_v, int32[1] last, int32 total) => (y, new_k, new_v) {
          y, new_k, new_v = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>
              (q, k, v, old_k, old_v, last, total, "", "", "", "", sinks)
        }""",
        sinks=np.array([-3, 0, 6, 20], np.float32),
    )
    compiled = compile_model(model)
    for queries, past in [(1, 400), (20, 400)]:
        inputs = {name: random(1, queries, n) for name, n in [("q", 64), ("k", 32), ("v", 32)]}
        inputs |= {"old_k": random(1, 2, past, 16), "old_v": random(1, 2, past, 16)}
        total = np.array(past + queries, np.int32)
        inputs |= {"last": total.reshape(1) - 1, "total": total}
        assert_close(compiled.run(inputs)[0], run_onnxruntime(model, inputs)[0])


MASKINGS = {
    "added": "bias = Where(visible, zero, hidden)  masked = Add(scaled, bias)",
    "chosen": "masked = Where(visible, scaled, hidden)",
}


def spelled_out(masking, hidden, is_guarded=False):
    """Causal attention with padding, where pairs of heads share their keys."""
    guard = "lost = IsNaN(soft)  weights = Where(lost, zero, soft)"
    return parse(
        f"""(float[B,4,Q,16] q, float[B,2,K,16] k, float[B,2,K,16] v, bool[B,1,1,K] real) => (y) {{
          batch = Shape<end=1>(k)  queries = Shape<start=2, end=3>(q)  rest = Shape<start=2>(k)
          keys = Shape<start=2, end=3>(k)  past = Sub(keys, queries)
          wide = Concat<axis=0>(batch, pair, pair, rest)  flat = Concat<axis=0>(batch, four, rest)
          k5 = Unsqueeze(k, pair)  k_wide = Expand(k5, wide)  all_k = Reshape(k_wide, flat)
          v5 = Unsqueeze(v, pair)  v_wide = Expand(v5, wide)  all_v = Reshape(v_wide, flat)
          square = Concat<axis=0>(queries, keys)  ones = Expand(yes, square)  shift = Squeeze(past)
          causal = Trilu<upper=0>(ones, shift)  visible = And(causal, real)
          t = Transpose<perm=[0,1,3,2]>(all_k)  products = MatMul(q, t)
          scaled = Mul(products, scale)  {MASKINGS[masking]}  soft = Softmax(masked)
          {guard if is_guarded else "weights = Identity(soft)"}  y = MatMul(weights, all_v)
        }}""",
        pair=np.array([2]),
        four=np.array([4]),
        yes=np.array(True),
        zero=np.float32(0),
        scale=np.float32(0.25),
        hidden=np.float32(hidden),
    )


def hard_cases(queries, keys):
    """Inputs in which the keys that a mask hides may still matter."""
    plain = draw(4, 2, 16, 16, queries, keys) | {"real": np.ones((2, 1, 1, keys), bool)}

    def changed(name, place, value):
        inputs = {name: x.copy() for name, x in plain.items()}
        inputs[name][place] = value
        return inputs

    yield plain
    yield changed("real", np.s_[1, ..., -5:], False)
    yield changed("real", np.s_[0, ..., : keys - queries // 2], False)
    yield changed("k", np.s_[0, 1, -1, 3], 1e7)
    for name in "kv":
        for value in (np.nan, np.inf):
            yield changed(name, np.s_[1, 0, -1, 3], value)


@pytest.mark.parametrize(
    ("masking", "hidden", "is_guarded"),
    [
        ("added", -1e4, False),
        ("added", LOWEST, False),
        ("added", -np.inf, False),
        ("added", -np.inf, True),
        ("chosen", -1e9, False),
        ("chosen", -5, False),
    ],
)
def test_a_mask_keeps_its_meaning(masking, hidden, is_guarded):
    model = spelled_out(masking, hidden, is_guarded)
    compiled = compile_model(model)
    for sizes in [(1, 150), (40, 40), (90, 300)]:
        for inputs in hard_cases(*sizes):
            # Beside -10000, a score keeps only three digits after the point.
            tolerance = 1e-3 if hidden == -1e4 else 2e-5
            assert_close(compiled.run(inputs)[0], run_reference(model, inputs)[0], tolerance)


def test_neither_masks_nor_repeated_heads_reach_memory(tmp_path):
    kernels = emit(spelled_out("added", LOWEST), tmp_path, "kernels").read_text()
    buffers = re.findall(r"tensor\.empty.* : tensor<(.*)>", kernels)
    # Only the result in both orders, a decoder's records and a few numbers for each query.
    assert set(buffers) <= {"?x?x4x16xf32", "?x4x?x16xf32", "?xf32", "?x?xf32", "?x?xi32", "?x?xi1"}
    assert buffers.count("?x4x?x16xf32") == 1


def tiled_bias(operator, heads):
    """Two layers with caches of their own, and a mask that is tiled over the heads."""
    layer = {
        "MultiHeadAttention": "com.microsoft.MultiHeadAttention<num_heads=4>(x, {0}, {0},,, bias)",
        "Attention": "Attention(q, {0}, {0}, bias)",
    }[operator]
    return parse(
        f"""(float[1,Q,64] x, float[1,4,K,16] k0, float[1,4,L,16] k1, float[1,{heads},R,T] mask)
            => (y0, y1) {{
          split = Reshape(x, sizes)  q = Transpose<perm=[0,2,1,3]>(split)  bias = Tile(mask, times)
          y0 = {layer.format("k0")}  y1 = {layer.format("k1")} }}""",
        23,
        sizes=np.array([1, -1, 4, 16]),
        times=np.array([1, 4 // heads, 1, 1]),
    )


@pytest.mark.parametrize("operator", ["MultiHeadAttention", "Attention"])
@pytest.mark.parametrize("heads", [1, 2])
def test_a_mask_that_all_heads_share_gives_spans(operator, heads, tmp_path):
    model = tiled_bias(operator, heads)
    limits = re.findall(r" limits (%\w+)", emit(model, tmp_path, "layout").read_text())
    assert len(limits) == (2 if heads == 1 else 0)

    compiled = compile_model(model)
    for queries, keys in [(1, 200), (50, 290)]:
        bands = [band(queries, keys, window) for window in (140, 3)[:heads]]
        inputs = {name: random(1, 4, keys, 16) for name in ("k0", "k1")}
        inputs |= {"x": random(1, queries, 64), "mask": np.float32(np.where([bands], 0, -65504))}
        for ours, theirs in zip(compiled.run(inputs), run_onnxruntime(model, inputs), strict=True):
            assert_close(ours, theirs)

    if operator == "MultiHeadAttention":
        assert len(set(limits)) <= 1
        with pytest.raises(stickle.Error, match="attention_bias covers 290 keys, not 291"):
            compiled.run(inputs | {"k1": random(1, 4, 291, 16)})


def test_the_accelerator_s_build_gives_the_cpu_the_same_attention(tmp_path):
    model = over_a_cache(4, 2, 16, 16)
    inputs = draw(4, 2, 16, 16, 1, 200) | {"n": np.full(2, 200)}
    placement = tmp_path / "cpu.json"
    placement.write_text('{"version": 1, "rules": [{"op": "Attention", "device": "cpu"}]}')
    compiled = compile_model(model, nnpa="z16", placement=placement)
    assert_close(compiled.run(inputs)[0], attend(inputs["q"], inputs["k"], inputs["v"], True))
