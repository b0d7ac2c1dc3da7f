"""The masks, packed inputs and caches of ONNX Runtime's attention operators.

The oracle is ONNX Runtime where its CPU kernel runs the case, and otherwise NumPy in float64.
"""

import numpy as np
import onnx
import pytest
from onnx import helper

import stickle
from oracle import compile_model, random, run_onnxruntime

INPUTS = {
    "Attention": "x w b mask past bias length",
    "QAttention": "x w b x_scale w_scale mask x_zero w_zero past",
    "MultiHeadAttention": "q k v b mask bias pk pv length beams",
    "GroupQueryAttention": (
        "q k v pk pv last total cos sin ids bias sinks k_scale v_scale q_norm k_norm added"
    ),
    "PackedAttention": "x w b offsets starts bias",
    "PackedMultiHeadAttention": "q k v b offsets starts bias",
    "RemovePadding": "x counts",
    "RestorePadding": "x offsets",
    "RotaryEmbedding": "x ids cos sin",
}


def one_node(op, inputs, outputs=1, dynamic=True, **attributes):
    """A dynamic model leaves every size unknown but the last of each float input."""
    names = [name if name in inputs else "" for name in INPUTS[op].split()]
    while not names[-1]:
        names.pop()
    results = [helper.make_empty_tensor_value_info(f"y{i}") for i in range(outputs)]
    if (op, outputs) == ("MultiHeadAttention", 4):
        results[3] = helper.make_tensor_value_info("y3", onnx.TensorProto.FLOAT, None)
    ports = []
    for name, value in inputs.items():
        shape = list(value.shape)
        if dynamic:
            fixed = shape[-1:] if value.dtype.kind == "f" and name != "bias" else []
            shape = [None] * (value.ndim - len(fixed)) + fixed
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        ports.append(helper.make_tensor_value_info(name, dtype, shape))
    node = helper.make_node(
        op, names, [result.name for result in results], domain="com.microsoft", **attributes
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], op, ports, results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def assert_close(actual, expected, tolerance=2e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def compare(op, *input_sets, oracle=None, tolerance=2e-5, **options):
    model = one_node(op, input_sets[0], **options)
    compiled = compile_model(model)
    for inputs in input_sets:
        expected = oracle(**inputs) if oracle else run_onnxruntime(model, inputs)
        assert_close(compiled.run(inputs), expected, tolerance)


def heads(x, count=2):
    return np.float64(x).reshape(*x.shape[:2], count, -1).swapaxes(1, 2)


def attend(q, k, v, bias=0.0):
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]) + bias
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    y = (weights / weights.sum(-1, keepdims=True) @ v).swapaxes(1, 2)
    return y.reshape(*y.shape[:2], -1)


def project(x, w, b):
    return [heads(part) for part in np.split(np.float64(x) @ w + b, 3, -1)]


def bits(*shape):
    """Some of the rows are all 0."""
    mask = np.random.randint(-1, 3, shape).astype(np.int32)
    mask.reshape(-1, shape[-1])[1::3] = 0
    return mask


def self_inputs(**others):
    return {"x": random(2, 3, 8), "w": random(8, 24) / 3, "b": random(24)} | others


def cross_inputs(keys=5, **others):
    return {"q": random(2, 3, 8), "k": random(2, keys, 8), "v": random(2, keys, 6)} | others


def masks(rank, keys, has_all):
    """For 2 sequences of 3 queries. MultiHeadAttention has fewer forms than Attention."""
    if rank == 1:
        lists = [[keys, 2], [0, 1], [2, 1, 0, 3, 6, 0, keys, 2 * keys]]
        lists += [[3, 2, 1, 0], [1, keys, 2, 0]] if has_all else [[-1, 99]]
        return [np.int32(x) for x in lists]
    if rank == 2:
        return [bits(2, keys)] + has_all * [np.int32([[0], [1]]), np.int32([[0]])]
    return [bits(2, 3, keys)]


# A row that is all masked keeps its scores, as far as their sums with the filter can hold them.
FILTERS = [(-2.0, 2e-5), (-10000.0, 2e-3), (-np.inf, 2e-5), (np.finfo("f4").min.item(), 2e-5)]


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_masks(rank, causal):
    inputs = [self_inputs(mask=mask, past=random(2, 2, 2, 2, 4)) for mask in masks(rank, 5, True)]
    options = {"num_heads": 2, "unidirectional": causal, "mask_filter_value": -2.0}
    compare("Attention", *inputs, outputs=2, **options)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_quantized_attention_masks(rank):
    weights = {"w": random(8, 24, dtype=np.int8) // 2, "b": random(24)}
    scales = {"x_scale": np.float32([0.01]), "w_scale": abs(random(24)) / 50}
    x = abs(random(2, 3, 8, dtype=np.int8)).astype(np.uint8)
    inputs = {"x": x, "mask": masks(rank, 3, True)[-1]} | weights | scales
    compare("QAttention", inputs, dynamic=False, num_heads=2, mask_filter_value=-2.0)


@pytest.mark.parametrize(("value", "tolerance"), FILTERS)
@pytest.mark.parametrize(("rank", "causal"), [(1, 0), (2, 1), (3, 0)])
def test_the_filter_decides_rows_that_are_all_masked(rank, causal, value, tolerance):
    inputs = [cross_inputs(3, mask=mask) for mask in masks(rank, 3, False)]
    options = {"num_heads": 2, "unidirectional": causal, "mask_filter_value": value}
    compare("MultiHeadAttention", *inputs, tolerance=tolerance, **options)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_square_mask_for_the_longest_sequence(dynamic):
    def oracle(x, w, b, mask, past):
        q, *fresh = project(x, w, b)
        k, v = np.concatenate([past, fresh], 3)
        return [attend(q, k, v, np.where(mask[:, :, 2:5, :5] > 0, 0, -3))]

    inputs = self_inputs(mask=bits(2, 1, 7, 7), past=random(2, 2, 2, 2, 4))
    options = {"num_heads": 2, "mask_filter_value": -3.0}
    compare("Attention", inputs, oracle=oracle, dynamic=dynamic, **options)


def test_a_bias_broadcasts_and_shows_in_the_scores():
    inputs = [
        cross_inputs(b=random(22), mask=bits(2, 5), bias=random(batch, count, 3, 5))
        for batch in (1, 2)
        for count in (1, 2)
    ]
    compare("MultiHeadAttention", *inputs, outputs=4, num_heads=2, mask_filter_value=-5.0)


def test_causal_queries_with_another_number_of_keys():
    inputs = [
        cross_inputs(keys, v=random(2, keys, 8), pk=random(2, 2, 2, 4), pv=random(2, 2, 2, 4))
        for keys in (1, 3, 6)
    ]
    compare("MultiHeadAttention", *inputs, outputs=3, num_heads=2, unidirectional=1)


def test_keys_and_values_that_are_heads_already():
    inputs = cross_inputs(k=random(2, 2, 5, 4), v=random(2, 2, 5, 4), b=random(24))
    compare("MultiHeadAttention", inputs | {"mask": np.int32([4, 2])}, num_heads=2)


@pytest.mark.parametrize("dynamic", [False, True])
def test_packed_queries_keys_and_values(dynamic):
    def all_three(q, b):
        return [attend(*(q + b.reshape(3, 2, 4).swapaxes(0, 1)).transpose(3, 0, 2, 1, 4))]

    def last_two(q, k, mask):
        bias = np.where(np.arange(5) < mask.reshape(2, 1, 1, 1), 0, -10000)
        return [attend(heads(q), *k.transpose(3, 0, 2, 1, 4), bias)]

    options = {"num_heads": 2, "dynamic": dynamic}
    inputs = {"q": random(2, 5, 2, 3, 4), "b": random(24)}
    compare("MultiHeadAttention", inputs, oracle=all_three, **options)
    inputs = {"q": random(2, 3, 8), "k": random(2, 5, 2, 2, 4), "mask": np.int32([5, 2])}
    compare("MultiHeadAttention", inputs, oracle=last_two, **options)


def buffered(new, length, **others):
    inputs = {name: random(4, new, 8) for name in "qkv"} | {"length": np.int32([length])}
    return inputs | {"pk": random(4, 2, 6, 4), "pv": random(4, 2, 6, 4)} | others


def test_a_shared_buffer():
    inputs = [buffered(3, 0), buffered(1, 3), buffered(2, 4)]
    compare("MultiHeadAttention", *inputs, outputs=4, num_heads=2, unidirectional=1)


def test_beams_read_each_others_entries():
    beams = np.random.randint(0, 2, (2, 2, 6)).astype(np.int32)
    inputs = [buffered(1, length, beams=beams) for length in (1, 3, 5)]
    compare("MultiHeadAttention", *inputs, outputs=3, num_heads=2)


@pytest.mark.parametrize("rotated", [0, 2])
def test_attention_rotates_into_a_shared_buffer(rotated):
    def turn(x):
        pairs = (rotated or 4) // 2
        angles = np.outer(np.arange(2, 5), 10000.0 ** (-np.arange(pairs) / pairs))
        z = (x[..., :pairs] + 1j * x[..., pairs : 2 * pairs]) * np.exp(1j * angles)
        return np.concatenate([z.real, z.imag, x[..., 2 * pairs :]], -1)

    def oracle(x, w, b, past, length):
        (q, k, v), present = project(x, w, b), np.float64(past)
        present[..., length[0] : 5, :] = turn(k), v
        return [attend(turn(q), *present[..., :5, :]), present]

    inputs = self_inputs(past=random(2, 2, 2, 7, 4), length=np.int32([2]))
    options = {"do_rotary": 1, "rotary_embedding_dim": rotated, "past_present_share_buffer": 1}
    compare("Attention", inputs, oracle=oracle, outputs=2, num_heads=2, **options)


def grouped(new, old, totals, longest=None, fresh=None, **others):
    batch, fresh = len(totals), new if fresh is None else fresh
    inputs = {"q": random(batch, new, 64)} | {name: random(batch, fresh, 32) for name in "kv"}
    inputs |= {name: random(batch, 2, old, 16) for name in ("pk", "pv")}
    inputs |= {"last": np.int32(totals) - 1, "total": np.array(longest or max(totals), np.int32)}
    return inputs | {"cos": random(20, 8), "sin": random(20, 8)} | others


def compare_grouped(*input_sets, outputs=3, **options):
    compare(
        "GroupQueryAttention", *input_sets, outputs=outputs, num_heads=4, kv_num_heads=2, **options
    )


def steps():
    """A prompt, one with padding, a token, one in a larger buffer, and a later prompt."""
    sizes = [(4, 0, [4, 4]), (5, 0, [2, 5]), (1, 4, [5, 3]), (1, 9, [2, 6]), (3, 8, [7])]
    return [grouped(*size) for size in sizes]


@pytest.mark.parametrize(
    "options",
    [
        {"do_rotary": 1, "rotary_interleaved": 1, "qk_output": 2},
        {"smooth_softmax": 1, "softcap": 1.5, "qk_output": 1},
        {"causal": 0},
        {"local_window_size": 0},
    ],
    ids=str,
)
def test_grouped_attention(options):
    compare_grouped(*steps(), outputs=3 + ("qk_output" in options), **options)


def test_grouped_attention_with_sinks():
    sinks = np.float32([0.5, -2, 90, -90])
    compare_grouped(*(step | {"sinks": sinks} for step in steps()), local_window_size=5)


def test_grouped_attention_with_a_bias():
    inputs = steps()
    for step, leading in zip(inputs, [(2, 4), (1, 4), (2, 1), (1, 1), (1, 4)], strict=True):
        step["bias"] = random(*leading, step["q"].shape[1], int(step["total"]))
    inputs[0]["bias"][0, :, 2] = -np.inf
    compare_grouped(*inputs)


def test_grouped_attention_with_packed_inputs_and_positions():
    inputs = steps()
    for step in inputs:
        step["q"] = np.concatenate([step["q"], step.pop("k"), step.pop("v")], 2)
        step["ids"] = np.random.randint(0, 9, step["q"].shape[:2])
    compare_grouped(*inputs, do_rotary=1)


def test_grouped_attention_on_the_cache_of_another_layer():
    inputs = [grouped(1, 4, [4, 4], fresh=0), grouped(2, 5, [5], fresh=0)]
    compare_grouped(*inputs, grouped(4, 4, [4], fresh=0), do_rotary=1)


@pytest.mark.parametrize("has_lengths", [False, True])
def test_padding_leaves_the_real_tokens_alone(has_lengths):
    inputs = [grouped(6, 0, [2, 6])]
    if has_lengths:
        inputs = [
            grouped(3, 9, [2, 7, 4], 9, added=np.int32([2, 3, 0])),
            grouped(1, 9, [5, 1], 9, added=np.int32([0, 1])),
        ]
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": 2}
    model = one_node("GroupQueryAttention", inputs[0], 3, **options)
    compiled = compile_model(model)
    for step in inputs:
        (y, *caches), expected = compiled.run(step), run_onnxruntime(model, step)
        real = np.arange(y.shape[1]) < step.get("added", step["last"] + 1)[:, None]
        assert_close([y[real], *caches], [expected[0][real], *expected[1:]])
        assert np.isfinite(y).all()


def test_half_precision():
    def halve(inputs):
        return {name: np.float16(x) if x.dtype.kind == "f" else x for name, x in inputs.items()}

    inputs = halve(grouped(2, 3, [5], sinks=random(4), bias=random(1, 4, 2, 5)))
    compare_grouped(inputs, do_rotary=1, tolerance=4e-3)
    inputs = halve(cross_inputs(3, mask=np.int32([3, 1])))
    causal = np.where(np.tri(3) * (np.arange(3) < inputs["mask"].reshape(2, 1, 1, 1)), 0, -np.inf)
    expected = [attend(*(heads(inputs[name]) for name in "qkv"), causal)]
    options = {"num_heads": 2, "unidirectional": 1, "tolerance": 1e-3}
    compare("MultiHeadAttention", inputs, oracle=lambda **_: expected, **options)


def test_a_sliding_cache():
    inputs = [grouped(1, 5, [total, 3]) for total in range(1, 14)]
    inputs += [grouped(new, 5, [total]) for new, total in [(2, 2), (9, 9), (4, 8), (7, 16)]]
    for step in inputs:
        step["bias"] = random(1, 4, step["q"].shape[1], int(step["total"]))
    options = {"sliding_window_cache": 1, "local_window_size": 3, "do_rotary": 1}
    model = one_node("GroupQueryAttention", inputs[0], 3, num_heads=4, kv_num_heads=2, **options)
    compiled = compile_model(model)
    for step in inputs:
        expected = run_onnxruntime(model, step)
        # The rows after those that are resident are unspecified.
        for sequence, total in enumerate(step["last"] + 1):
            resident = total if total <= 5 else 3 + (total - 6) % 3
            expected[1][sequence, :, resident:] = expected[2][sequence, :, resident:] = 0
        assert_close(compiled.run(step), expected)


@pytest.mark.parametrize(("width", "kind"), [(8, "PER_CHANNEL"), (4, "PER_TENSOR")])
def test_a_quantized_cache(width, kind):
    inputs = steps()
    for step in inputs:
        for cache, scale in [("pk", "k_scale"), ("pv", "v_scale")]:
            stored = random(*step[cache].shape[:3], 2 * width, dtype=np.int8)
            step[cache] = stored if width == 8 else stored.view(np.uint8)
            shape = (1, 2, 1, 16) if kind == "PER_CHANNEL" else (1,)
            step[scale] = np.float32(np.random.uniform(2, 4, shape) / 2**width)
    compare_grouped(*inputs, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=width)


def test_grouped_attention_normalizes_queries_and_keys():
    def normalize(x, weights, epsilon):
        split = np.float64(x).reshape(*x.shape[:2], -1, 16)
        split *= weights / np.sqrt(np.mean(split**2, -1, keepdims=True) + epsilon)
        return np.float32(split.reshape(x.shape))

    def oracle(q, k, q_norm, k_norm, **others):
        plain = others | {"q": normalize(q, q_norm, 0.25), "k": normalize(k, k_norm, 0.5)}
        model = one_node("GroupQueryAttention", plain, 3, num_heads=4, kv_num_heads=2, do_rotary=1)
        return run_onnxruntime(model, plain)

    inputs = grouped(2, 3, [5], q_norm=random(16), k_norm=random(16))
    compare_grouped(inputs, oracle=oracle, do_rotary=1, qk_norm_epsilon=0.25, k_norm_epsilon=0.5)


def test_rotary_embedding_of_part_of_each_head():
    inputs = {"x": random(1, 3, 16), "ids": np.int64([[0, 1, 0]])}
    inputs |= {"cos": random(2, 2), "sin": random(2, 2)}
    options = {"num_heads": 2, "rotary_embedding_dim": 4, "is_packed_batching": 1, "scale": 2.0}
    compare("RotaryEmbedding", inputs, **options)


COUNTS = [[1, 2, 4], [4, 0, 3], [4, 4], [0]]


def packing(counts):
    real = np.arange(4) < np.reshape(counts, (-1, 1))
    offsets = np.argsort(~real, axis=None, kind="stable").reshape(real.shape)
    return real, {"offsets": np.int32(offsets), "starts": np.int32(np.cumsum([0, *counts]))}


def test_padding_is_removed_and_restored():
    def remove(x, counts):
        real, tables = packing(counts)
        return [x[real], *tables.values(), counts.max(keepdims=True)]

    inputs = [{"x": random(len(counts), 4, 5), "counts": np.int32(counts)} for counts in COUNTS]
    compare("RemovePadding", *inputs, oracle=remove, outputs=4, tolerance=0)
    for step in inputs:
        real, tables = packing(step["counts"])
        packed = {"x": step["x"][real], "offsets": tables["offsets"]}
        (padded,) = compile_model(one_node("RestorePadding", packed)).run(packed)
        np.testing.assert_array_equal(padded, step["x"] * real[..., None])


@pytest.mark.parametrize("form", ["weights", "apart", "together"])
def test_attention_without_padding(form):
    def oracle(starts, bias, b, x=None, w=None, q=None, k=None, v=None, **_):
        if form == "together":
            q, k, v = q.transpose(2, 0, 1, 3).reshape(3, len(q), 8)
        rows = (np.float64(x) @ w if form == "weights" else np.hstack([q, k, v])) + b
        parts = [np.zeros((0, 8))]
        for own, terms in zip(np.split(rows, starts[1:-1]), bias, strict=True):
            if count := len(own):
                qkv = map(heads, np.split(own[None], 3, -1))
                parts.append(attend(*qkv, terms[:, :count, :count])[0])
        return [np.concatenate(parts)]

    def draw(counts):
        tokens = sum(counts)
        own = {
            "weights": {"x": random(tokens, 6), "w": random(6, 24) / 3},
            "apart": {name: random(tokens, 8) for name in "qkv"},
            "together": {"q": random(tokens, 2, 3, 4)},
        }[form]
        return own | packing(counts)[1] | {"b": random(24), "bias": random(len(counts), 1, 4, 4)}

    op = "PackedAttention" if form == "weights" else "PackedMultiHeadAttention"
    compare(op, *map(draw, COUNTS), oracle=oracle, num_heads=2)


MULTI, GROUPED = "MultiHeadAttention", "GroupQueryAttention"
OFFSETS = np.int32([[0, 4], [1, 2]])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        (MULTI, cross_inputs(mask=bits(3)), "the mask has 3 entries for a batch of 2"),
        (MULTI, cross_inputs(mask=bits(2, 4)), "the mask covers 4 keys, not 5"),
        (MULTI, cross_inputs(mask=bits(3, 5)), "size 3 does not broadcast to size 2"),
        (MULTI, cross_inputs(mask=bits(2, 2, 5)), "the mask"),
        (MULTI, cross_inputs(mask=bits(2, 1, 4, 4)), "4 positions does not cover"),
        (MULTI, cross_inputs(mask=bits(2, 1, 1, 3, 5)), "the mask has rank 5"),
        (MULTI, cross_inputs(bias=random(2, 3, 3, 5)), "size 3 does not broadcast to size 2"),
        (MULTI, cross_inputs(v=random(2, 4, 6)), "the values"),
        (MULTI, {"q": random(2, 3, 2, 2, 4)}, "a packed input"),
        (MULTI, cross_inputs(k=random(2, 5, 2, 2, 4)), "a packed input must be the last"),
        (MULTI, buffered(2, 5), "5 past and 2 new entries do not fit in a buffer of 6"),
        (MULTI, buffered(1, -1), "the past length cannot be -1"),
        (MULTI, buffered(1, 2, beams=np.full((2, 2, 6), 2, np.int32)), "beam 2 is outside"),
        (GROUPED, grouped(2, 2, [3], fresh=1), "1 new keys for 2 queries"),
        (GROUPED, grouped(1, 2, [9]), "past length 8 is outside"),
        (GROUPED, grouped(1, 2, [3], 2), "sequence length 3 is outside"),
        (GROUPED, grouped(1, 2, [3], bias=random(1, 1, 1, 2)), "covers 2 keys, not 3"),
        (GROUPED, grouped(1, 2, [3], added=np.int32([2])), "query length 2 is outside"),
        ("RemovePadding", {"x": random(1, 2, 3), "counts": np.int32([3])}, "token count 3"),
        ("RestorePadding", {"x": random(2, 3), "offsets": OFFSETS}, "token offset 4"),
        ("RestorePadding", {"x": random(5, 3), "offsets": OFFSETS}, "5 tokens do not fit"),
    ],
)
def test_bad_inputs_get_a_message(op, inputs, message, dynamic):
    counts = {MULTI: {"num_heads": 2}, GROUPED: {"num_heads": 4, "kv_num_heads": 2}}
    with pytest.raises(stickle.Error, match=message):
        compile_model(one_node(op, inputs, dynamic=dynamic, **counts.get(op, {}))).run(inputs)
