"""Each way in which a model updates its state, step by step beside an oracle."""

import ctypes
import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import stickle
from oracle import assert_matches, compile_model, random, run_onnxruntime
from stages import emit

from .streams import (
    STATE,
    ByHand,
    compile_stream,
    decoder,
    decoder_by_hand,
    follow,
    grouped_attention,
    grouped_tokens,
    lstm,
    stateful,
    tokens,
)

BOTH = [True, True]


def test_a_concatenated_cache_outgrows_its_buffer_many_times():
    model = compile_stream(decoder(), in_place=BOTH)
    assert [port.name for port in model.inputs + model.outputs] == ["x", "pick", "y"]
    for batch in 1, 3:
        counts = [3, 1, 0, 1, 40, *[1] * 70, 200, 1]
        follow(model.session(), decoder_by_hand(batch), [tokens(n, batch) for n in counts])


@pytest.mark.parametrize(("axis", "dtype"), [(0, "float"), (1, "float16"), (2, "int8")])
def test_any_axis_grows_and_the_past_may_have_other_readers(axis, dtype):
    def shape(length):
        return [*[3, 3][:axis], length, *[3, 3][axis:]]

    past, new = (",".join(map(str, shape(name))) for name in "PS")
    model = stateful(f"""({dtype}[{past}] past_x, {dtype}[{new}] x)
        => (present_x, before, after, negated) {{
        minus = Neg(x)  present_x = Concat<axis={axis}>(past_x, x, minus)
        before = Identity(past_x)  after = Abs(present_x)  negated = Neg(past_x) }}""")
    dtype = np.dtype({"float": "float32"}.get(dtype, dtype))
    oracle = ByHand(model, ReferenceEvaluator, dtype, x=shape(0))
    steps = [{"x": random(*shape(count), dtype=dtype)} for count in (0, 2, 1, 30, 1, 100)]
    follow(compile_stream(model, in_place=[True]).session(), oracle, steps, 0)


NEAR_MISSES = {
    "the past comes last": "present_x = Concat<axis=1>(x, past_x)",
    "a window slides": "all = Concat<axis=1>(past_x, x)  present_x = Slice(all, start, end, one)",
    "the past is negated": "minus = Neg(past_x)  present_x = Concat<axis=1>(minus, x)",
    "the past is forgotten": "present_x = Identity(x)",
    "the axes are swapped": """all = Concat<axis=1>(past_x, x)  sizes = Shape(all)
        order = Gather(sizes, swap)  present_x = Reshape<allowzero=1>(all, order)""",
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_any_other_update_replaces_the_state(name):
    model = stateful(
        f"""(float[B,P] past_x, float[B,S] x) => (present_x, y) {{
            {NEAR_MISSES[name]}  y = Identity(past_x) }}""",
        start=[-4],
        end=[2**40],
        one=[1],
        swap=[1, 0],
    )
    shapes = [(2, 3), (3, 2), (4, 1)] if "swapped" in name else [(2, 3), (2, 1), (2, 9), (2, 2)]
    steps = [{"x": random(*shape)} for shape in shapes]
    follow(compile_stream(model, in_place=[False]).session(), ByHand(model, x=(2, 0)), steps, 0)


def test_states_may_feed_each_other_or_stay():
    model = stateful("""(float[2] past_a, float[2] past_b, float[2] past_c, float[2] x)
        => (present_a, present_b, present_c, y) {
        present_a = Add(past_b, x)  present_b = Identity(past_a)  present_c = Identity(past_c)
        y = Sum(past_a, past_a, past_b, past_c) }""")
    session = compile_stream(model, in_place=[False, False, True]).session()
    follow(session, ByHand(model, a=2, b=2, c=2), [{"x": random(2)} for _ in range(5)])


def test_recurrent_streams_go_on_where_they_stopped():
    model = compile_stream(lstm(), in_place=[False, False])
    whole = [random(30, batch, 5) for batch in (1, 4)]
    sessions, pieces = [model.session(), model.session()], [[], []]
    for start, end in (0, 7), (7, 8), (8, 9), (9, 30):
        for session, x, own in zip(sessions, whole, pieces, strict=True):
            own.append(session.run([x[start:end]])["y"])
    for x, own in zip(whole, pieces, strict=True):
        zeros = np.zeros((1, x.shape[1], 12), np.float32)
        expected = run_onnxruntime(lstm(), {"x": x, "past.h": zeros, "past.c": zeros})
        assert_matches([np.concatenate(own)], expected[:1])


@pytest.mark.parametrize(
    ("past", "size", "attributes"), [("P", 8, ""), ("P", "D", ", local_window_size=5"), (90, 8, "")]
)
def test_grouped_attention(past, size, attributes):
    model = grouped_attention(past, size, attributes)
    compiled = compile_stream(model, in_place=BOTH)
    length = 0 if past == "P" else past

    # Dropping tokens, as a speculative decoder does, needs only a smaller total.
    alone = [(6, 6), (1, 7), (4, 11), (1, 9), (1, 10), (50, 60), (1, 20), (1, 25), (1, 26)]
    steps = [grouped_tokens(count, [total]) for count, total in alone]
    # ONNX Runtime drops tokens only from a cache of fixed size.
    oracle = ByHand(grouped_attention(90, size, attributes), k=(1, 2, 90, 8), v=(1, 2, 90, 8))
    follow(compiled.session(), oracle, steps)

    # The prompts are padded, and what the padding gives has no meaning.
    session, oracle = compiled.session(), ByHand(model, k=(3, 2, length, 8), v=(3, 2, length, 8))
    prompts = grouped_tokens(6, [6, 2, 4])
    assert_matches([session.run(prompts)[0][:, :2]], [oracle.run(prompts)[0][:, :2]], 2e-5)
    follow(session, oracle, [grouped_tokens(1, [7 + n, 3 + n, 5 + n]) for n in range(40)])


def test_a_cache_of_fixed_size_refuses_more():
    model = grouped_attention(past=8)
    session = compile_stream(model, in_place=BOTH).session()
    oracle = ByHand(model, k=(1, 2, 8, 8), v=(1, 2, 8, 8))
    follow(session, oracle, [grouped_tokens(6, [6])])
    with pytest.raises(stickle.Error, match=r"'present.k' has size 9 on axis 2, but .* holds 8"):
        session.run(grouped_tokens(3, [9]))
    follow(session, oracle, [grouped_tokens(2, [8])])


@pytest.mark.parametrize(("mode", "capacity"), [("linear", 9), ("circular", 9), ("circular", "N")])
def test_tensor_scatter(mode, capacity):
    model = stateful(
        f"""(float[B,2,{capacity},3] past_x, float[B,2,S,3] x, int64[B] at, float[N] sized)
            => (present_x, y) {{
            present_x = TensorScatter<mode="{mode}">(past_x, x, at)  y = Neg(present_x) }}""",
        opset=24,
    )
    places = [(4, [0, 2]), (1, [4, 8]), (0, [9, 9]), (9, [0, 0]), (2, [3, 7])]
    places += [(5, [7, 24]), (9, [4, 8])] * (mode == "circular")
    steps = [{"x": random(2, 2, n, 3), "at": np.array(at), "sized": random(9)} for n, at in places]
    oracle = ByHand(model, ReferenceEvaluator, x=(2, 2, 9, 3))
    follow(compile_stream(model, in_place=[True]).session(), oracle, steps, 0)


def test_a_cache_is_not_overwritten_while_it_has_another_reader():
    model = stateful(
        """(float[1,4,2] past_x, float[1,S,2] x) => (present_x, y) {
            present_x = TensorScatter(past_x, x)  y = Sub(present_x, past_x) }""",
        opset=24,
    )
    oracle = ByHand(model, ReferenceEvaluator, x=(1, 4, 2))
    steps = [{"x": random(1, count, 2)} for count in (3, 2, 4)]
    follow(compile_stream(model, in_place=[False]).session(), oracle, steps, 0)


def test_the_shared_buffer_of_multi_head_attention():
    model = stateful("""(float[B,S,8] x, float[B,2,12,4] past_k, float[B,2,12,4] past_v, int32[1] n)
        => (y, present_k, present_v) {
        y, present_k, present_v = com.microsoft.MultiHeadAttention<num_heads=2>
            (x, x, x, , , , past_k, past_v, n) }""")
    session, seen = compile_stream(model, in_place=BOTH).session(), random(2, 9, 8)
    for start, end in (0, 4), (4, 5), (5, 9):
        heads = seen[:, :end].reshape(2, end, 2, 4).swapaxes(1, 2)
        powers = np.exp(heads[:, :, start:] @ heads.swapaxes(2, 3) / 2)
        expected = (powers / powers.sum(3, keepdims=True) @ heads).swapaxes(1, 2).reshape(2, -1, 8)
        assert_matches(session.run([seen[:, start:end], np.int32([start])]), [expected])


@pytest.mark.parametrize(("kind", "tolerance"), [("float", 2e-5), ("float16", 2e-3)])
def test_a_cache_whose_heads_are_repeated_is_read_where_it_lies(kind, tolerance, tmp_path):
    """Without GroupQueryAttention, an exporter expands the heads and merges them again."""
    caches = "".join(
        f"""new_{n} = Reshape({n}, split)  heads_{n} = Transpose<perm=[0,2,1,3]>(new_{n})
            present_{n} = Concat<axis=2>(past_{n}, heads_{n})  one_{n} = Unsqueeze(present_{n}, two)
            wide_{n} = Expand(one_{n}, thrice)  all_{n} = Reshape(wide_{n}, joined)
            rows_{n} = Transpose<perm=[0,2,1,3]>(all_{n})  flat_{n} = Reshape(rows_{n}, merged)
        """
        for n in "kv"
    )
    model = stateful(
        f"""({kind}[B,S,96] q, {kind}[B,S,32] k, {kind}[B,S,32] v, {kind}[B,1,S,T] mask,
             {kind}[B,2,P,D] past_k, {kind}[B,2,P,D] past_v) => (y, present_k, present_v) {{
            {caches}  bias = Tile(mask, times)
            y = com.microsoft.MultiHeadAttention<num_heads=6>(q, flat_k, flat_v, , , bias) }}""",
        split=[0, 0, 2, 16],
        two=[2],
        thrice=[1, 1, 3, 1, 1],
        joined=[0, 6, -1, 16],
        merged=[0, 0, 96],
        times=[1, 6, 1, 1],
    )
    compiled = compile_stream(model, in_place=BOTH)
    dtype = np.dtype({"float": "float32"}.get(kind, kind))
    session, total = compiled.session(), 0
    oracle = ByHand(model, dtype=dtype, k=(2, 2, 0, 16), v=(2, 2, 0, 16))
    for count in 150, 1, 1, 3, 140, 1:
        total += count
        mask = np.triu(np.full((2, 1, count, total), -65504, dtype), total - count + 1)
        mask[1, ..., 1:4] = -65504
        inputs = {n: random(2, count, 96 if n == "q" else 32, dtype=dtype) for n in "qkv"}
        follow(session, oracle, [inputs | {"mask": mask}], tolerance)

    # Nothing that is as long as the cache is written, but for attention's own records.
    kernels = emit(model, tmp_path, "kernels", flags=["--state=past.*=present.*"]).read_text()
    assert not re.search(r"tensor\.empty.* : tensor<\?x(6x|2x3x|\?x\?x|\?x6x16xf16)", kernels)
    assert len(re.findall(r"tensor\.empty.* : tensor<\?x2x\?x16x", kernels)) == 2


def test_mlir_has_state_too(tmp_path):
    (tmp_path / "model.mlir").write_text("""
        func.func @main(%past: tensor<?xf32>, %x: tensor<1xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
          %all = tensor.concat dim(0) %past, %x : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
          %y = arith.negf %all : tensor<?xf32>
          return %all, %y : tensor<?xf32>, tensor<?xf32>
        }""")
    plain = compile_model(tmp_path / "model.mlir")
    state = {plain.inputs[0].name: plain.outputs[0].name}
    session = compile_model(tmp_path / "model.mlir", state=state).session()
    outputs = [session.run([[number]])[0].tolist() for number in (1.0, 2.0)]
    assert outputs == [[-1], [-1, -2]]


def count_heap_bytes():
    class Statistics(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Statistics
    fields = measure().fields
    mapped, in_use = fields[4], fields[7]
    return mapped + in_use


def test_a_cache_moves_seldom_and_takes_little_more_than_its_size():
    model = stateful("""(float[4,P,256] past_x, float[4,1,256] x) => (present_x, y) {
        present_x = Concat<axis=1>(past_x, x)  y = Neg(x) }""")
    session, x = compile_model(model, state=STATE).session(), random(4, 1, 256)
    sizes = np.zeros(5000, np.int64)
    start = count_heap_bytes()
    for step in range(len(sizes)):
        session.run([x])
        sizes[step] = count_heap_bytes() - start
    assert np.count_nonzero(np.diff(sizes) > 16 * x.nbytes) <= 15
    assert len(sizes) * x.nbytes < sizes[-1] < 1.6 * len(sizes) * x.nbytes
    session.reset()
    assert count_heap_bytes() - start < 1 << 20
