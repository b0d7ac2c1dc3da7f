"""The fused operators of ONNX Runtime's optimizers, against ONNX Runtime."""

import numpy as np
import pytest

from oracle import check, parse, random, run_onnxruntime


def compare(graph, inputs, **initializers):
    model = parse(graph.replace("ms.", "com.microsoft."), **initializers)
    check(model, inputs, oracle=run_onnxruntime)


def test_activations_and_products():
    graph = """(float[B,3,8] x, float[B,3,8] z) => (a, b, c, d, e, f, g, h) {
        a = ms.Gelu(x)  b = ms.BiasGelu(x, bias)  c = ms.FastGelu(x, bias)  d = ms.QuickGelu(x)
        e = ms.FusedMatMul<alpha=0.3, transB=1>(x, z)
        f = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, z)
        g = ms.FusedConv<activation="Clip", activation_params=[0.0, 1.5], pads=[1, 1]>(x, w)
        rows = Flatten<axis=2>(x)
        h = ms.FusedGemm<activation="LeakyRelu", activation_alpha=0.2>(rows, m, bias)
    }"""
    inputs = {"x": random(2, 3, 8), "z": random(2, 3, 8)}
    compare(graph, inputs, bias=random(8), w=random(4, 3, 3), m=random(8, 8))


def test_fused_activations():
    pair = ", activation_alpha=0.5, activation_beta=0.3"
    parameters = dict.fromkeys(["Celu", "Elu", "ThresholdedRelu"], ", activation_alpha=0.5")
    parameters |= dict.fromkeys(["HardSigmoid", "ParametricSoftplus", "ScaledTanh"], pair)
    parameters |= dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], "")
    parameters["Selu"] = ", activation_alpha=0.5, activation_gamma=2.0"
    nodes = "  ".join(
        f'y{name} = ms.FusedGemm<activation="{name}"{own}>(x, m)'
        for name, own in parameters.items()
    )
    outputs = ", ".join(f"y{name}" for name in parameters)
    graph = f"""(float[B,8] x, float[1,3,9] image) => ({outputs}, z) {{
        {nodes}  z = ms.FusedConv<activation="HardSwish">(image, w)
    }}"""
    inputs = {"x": random(5, 8), "image": random(1, 3, 9)}
    compare(graph, inputs, m=random(8, 8), w=random(4, 3, 3))


def test_normalizations():
    graph = """(int32[B,S] ids, int32[B,S] segments, int32[B,S] mask) => (x, lengths, y, total, r) {
        x, lengths = ms.EmbedLayerNormalization(ids, segments, words, places, kinds, g, b, mask)
        y, "", "", total = ms.SkipLayerNormalization<epsilon=0.01>(x, x, g, b, b)
        r = ms.SkipSimplifiedLayerNormalization<epsilon=0.01>(x, y, g)
    }"""
    inputs = {
        "ids": np.int32([[3, 9, 0], [1, 1, 7]]),
        "segments": np.int32([[0, 1, 1], [0, 0, 1]]),
        "mask": np.int32([[1, 1, 1], [1, 1, 0]]),
    }
    tables = {"words": random(10, 8), "places": random(6, 8), "kinds": random(2, 8)}
    compare(graph, inputs, g=random(8), b=random(8), **tables)


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("float16", np.float16)])
def test_the_statistics_of_normalizations(name, dtype):
    graph = f"""({name}[B,S,8] x, {name}[S,8] skip) => (a, b, c, d, e, f, g, h, i, j) {{
        a, b, c, d = com.microsoft.SkipLayerNormalization<epsilon=0.1>(x, skip, scale, bias, bias)
        e, f, g, h = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, scale, bias)
        i, j = SimplifiedLayerNormalization<axis=1, epsilon=0.1>(x, skip)
    }}"""
    model = parse(graph, scale=random(8, dtype=dtype), bias=random(8, dtype=dtype))
    inputs = {"x": random(2, 3, 8, dtype=dtype), "skip": random(3, 8, dtype=dtype)}
    check(model, inputs, oracle=run_onnxruntime, tolerance=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("mask", ["mask", '""'])
def test_all_outputs_of_an_embedding(mask):
    graph = f"""(int32[B,S] ids, int32[B,S] mask, int32[1,S] at) => (y, lengths, total) {{
        y, lengths, total = ms.EmbedLayerNormalization<mask_index_type=1>(
            ids, "", words, places, "", g, g, {mask}, at)
    }}"""
    inputs = {"ids": np.int32([[3, 9, 0]] * 3), "at": np.int32([[5, 0, 2]])}
    inputs["mask"] = np.int32([[1, 0, 1], [0, 0, 0], [2, 1, 1]])
    compare(graph, inputs, words=random(10, 8), places=random(6, 8), g=random(8))


MASKS = [[3, 2], [3, 2, 1, 0], [[1, 1, 1], [1, 0, 1]], [np.tri(3), np.tri(3).T]]


@pytest.mark.parametrize("mask", [np.int32(mask) for mask in MASKS])
def test_attention_masks(mask):
    graph = f"""(float[2,3,8] x, int32{list(mask.shape)} mask) => (y) {{
        y = ms.Attention<num_heads=2, qkv_hidden_sizes=[8, 8, 6]>(x, w, b, mask)
    }}"""
    compare(graph, {"x": random(2, 3, 8), "mask": mask}, w=random(8, 22) / 3, b=random(22))


def test_attention_with_a_past():
    graph = """(float[B,S,8] x, float[2,B,2,P,4] past) => (y, present) {
        y, present = ms.Attention<num_heads=2, unidirectional=1>(x, w, b, "", past)
    }"""
    inputs = {"x": random(2, 3, 8), "past": random(2, 2, 2, 5, 4)}
    compare(graph, inputs, w=random(8, 24) / 3, b=random(24))


def test_multi_head_attention():
    graph = """(float[B,S,8] q, float[B,L,8] k, float[B,L,8] v, int32[B,T] mask,
                float[1,2,S,T] bias, float[B,2,P,4] pk, float[B,2,P,4] pv) => (y, keys, values) {
        y, keys, values = ms.MultiHeadAttention<num_heads=2, scale=0.4>(q, k, v, b, mask, bias, pk, pv)
    }"""  # noqa: E501
    inputs = {name: random(2, 3, 8) for name in "qkv"} | {"bias": random(1, 2, 3, 5)}
    inputs |= {"pk": random(2, 2, 2, 4), "pv": random(2, 2, 2, 4)}
    compare(graph, inputs | {"mask": np.int32([[1] * 5, [0, 1, 1, 1, 0]])}, b=random(24))


def test_rotary_embedding():
    graph = """(float[B,S,16] x, int64[B,S] positions, int64[1] first) => (a, b) {
        a = ms.RotaryEmbedding(x, positions, cosines, sines)
        b = ms.RotaryEmbedding<interleaved=1>(x, first, cosines, sines)
    }"""
    inputs = {"x": random(2, 3, 16), "positions": np.int64([[0, 1, 2], [5, 3, 8]])}
    compare(graph, inputs | {"first": np.int64([4])}, cosines=random(9, 4), sines=random(9, 4))


@pytest.mark.parametrize("options", ["", ", do_rotary=1, softcap=2.0", ", local_window_size=2"])
def test_group_query_attention(options):
    graph = f"""(float[B,S,64] q, float[B,S,32] k, float[B,S,32] v, float[B,2,P,16] pk,
                 float[B,2,P,16] pv, int32[B] last, int32 total) => (y, keys, values) {{
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2{options}>(
            q, k, v, pk, pv, last, total, cosines, sines)
    }}"""
    inputs = [
        {"q": random(2, new, 64), "k": random(2, new, 32), "v": random(2, new, 32)}
        | {"pk": random(2, 2, past, 16), "pv": random(2, 2, past, 16)}
        | {"last": np.int32(last), "total": np.array(new + past, np.int32)}
        for new, past, last in [(4, 0, [3, 3]), (1, 4, [4, 2])]
    ]
    check(parse(graph, cosines=random(9, 8), sines=random(9, 8)), *inputs, oracle=run_onnxruntime)
