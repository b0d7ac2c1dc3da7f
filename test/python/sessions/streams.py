"""Models with state, and ONNX Runtime as their oracle, with the state carried by hand."""

import re

import numpy as np

from oracle import assert_matches, compile_model, load_onnxruntime, parse, random

STATE = {"past.*": "present.*"}


def with_dots(model):
    """The text syntax has no dots in names, so `past_k` there is `past.k`."""

    def rename(name):
        return re.sub(r"^(past|present)_", r"\1.", name)

    for value in *model.graph.input, *model.graph.output:
        value.name = rename(value.name)
    for node in model.graph.node:
        node.input[:], node.output[:] = map(rename, node.input), map(rename, node.output)
    return model


def stateful(graph, opset=21, **initializers):
    return with_dots(parse(graph, opset, **initializers))


class ByHand:
    """Feeds each `present.X` back as `past.X`. `shapes` are those that the states start with."""

    def __init__(self, model, load=load_onnxruntime, dtype=np.float32, **shapes):
        self.oracle = load(model)
        self.outputs = [output.name for output in model.graph.output]
        self.state = {f"past.{name}": np.zeros(shape, dtype) for name, shape in shapes.items()}

    def run(self, inputs):
        results = dict(zip(self.outputs, self.oracle.run(None, inputs | self.state), strict=True))
        self.state = {name: results.pop(name.replace("past", "present")) for name in self.state}
        return list(results.values())


def follow(session, oracle, steps, tolerance=2e-5):
    for inputs in steps:
        assert_matches(session.run(inputs), oracle.run(inputs), tolerance)


def compile_stream(model, *, in_place, **options):
    compiled = compile_model(model, state=STATE, **options)
    assert [state["in_place"] for state in compiled.inspect()["state"]] == in_place
    return compiled


def decoder():
    """Attention as exporters spell it out. The lookup at its end fails on a bad `pick`."""
    return stateful(
        """(float[B,2,P,8] past_k, float[B,2,S,8] x, float[B,2,P,8] past_v, int64 pick)
            => (present_k, y, present_v) {
            k = MatMul(x, wk)  v = MatMul(x, wv)
            present_k = Concat<axis=2>(past_k, k)  present_v = Concat<axis=2>(past_v, v)
            keys = Transpose<perm=[0,1,3,2]>(present_k)
            scores = MatMul(x, keys)  weights = Softmax(scores)  all = MatMul(weights, present_v)
            y = Gather<axis=3>(all, pick) }""",
        wk=np.linspace(-0.3, 0.3, 64, dtype=np.float32).reshape(8, 8),
        wv=np.linspace(1, -2, 64, dtype=np.float32).reshape(8, 8),
    )


def tokens(count, batch=1, pick=3):
    return {"x": random(batch, 2, count, 8), "pick": np.array(pick)}


def decoder_by_hand(batch=1):
    return ByHand(decoder(), k=(batch, 2, 0, 8), v=(batch, 2, 0, 8))


def grouped_attention(past="P", size=8, attributes=""):
    return stateful(
        f"""
        (float[B,S,32] q, float[B,S,16] k, float[B,S,16] v, int32[B] last, int32 total,
         float[B,2,{past},{size}] past_k, float[B,2,{past},{size}] past_v, int64[1] pick)
        => (y, float[B,2,T,8] present_k, float[B,2,T,8] present_v) {{
        all, present_k, present_v = com.microsoft.GroupQueryAttention
            <num_heads=4, kv_num_heads=2{attributes}>(q, k, v, past_k, past_v, last, total)
        first = ArgMax<axis=2>(all)  most = ReduceMax<keepdims=0>(first)  none = Sub(most, most)
        late = Add(pick, none)  sign = Gather(signs, late)  y = Mul(all, sign) }}""",
        signs=np.float32([1, -1]),
    )


def grouped_tokens(count, totals, pick=0):
    """`totals` are the sequences' lengths after the call. A `pick` of 2 fails at the very end."""
    batch = len(totals)
    return {
        "q": random(batch, count, 32),
        "k": random(batch, count, 16),
        "v": random(batch, count, 16),
        "last": np.int32(totals) - 1,
        "total": np.array(max(totals), np.int32),
        "pick": np.array([pick]),
    }


def lstm(hidden=12):
    rng = np.random.default_rng(1)
    return stateful(
        f"""(float[T,B,5] x, float[1,B,{hidden}] past_h, float[1,B,{hidden}] past_c)
            => (y, present_h, present_c) {{
            y, present_h, present_c = LSTM<hidden_size={hidden}>(x, w, r, , , past_h, past_c) }}""",
        w=rng.normal(0, 0.4, (1, 4 * hidden, 5)).astype(np.float32),
        r=rng.normal(0, 0.3, (1, 4 * hidden, hidden)).astype(np.float32),
    )
