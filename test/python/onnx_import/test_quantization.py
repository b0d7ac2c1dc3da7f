import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from oracle import check, compile_model, parse, random, run_onnxruntime
from stickle._compiler import EXECUTABLE


def bytes_of(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.randint(limits.min, limits.max + 1, shape).astype(dtype)


def scales(*shape):
    return np.asarray(np.random.uniform(0.01, 0.03, shape), np.float32)


def test_qlinear_conv_per_channel():
    graph = """(uint8[N,4,6,5] x) => (y) {
        y = QLinearConv<pads=[1, 0, 1, 2], group=2>(x, xs, xz, w, ws, wz, ys, yz, b)
    }"""
    parameters = {"xs": scales(), "xz": np.uint8(121), "ys": np.float32(0.2), "yz": np.uint8(130)}
    weights = {"w": bytes_of(np.int8, 6, 2, 3, 3), "ws": scales(6), "wz": np.int8(range(-3, 3))}
    bias = random(6, dtype=np.int32) * 50
    x = bytes_of(np.uint8, 2, 4, 6, 5)

    def by_definition(_, inputs):
        padded = np.pad(inputs["x"] - np.int32(121), [(0, 0), (0, 0), (1, 1), (0, 2)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        w = weights["w"].astype(np.int32) - weights["wz"].reshape(6, 1, 1, 1)
        sums = np.einsum(
            "ngchwij,gmcij->ngmhw", windows.reshape(2, 2, 2, 6, 5, 3, 3), w.reshape(2, 3, 2, 3, 3)
        ).reshape(2, 6, 6, 5)
        scale = weights["ws"] * parameters["xs"] / parameters["ys"]
        reals = (sums + bias[:, None, None]).astype(np.float32) * scale[:, None, None]
        return [(np.rint(reals) + 130).clip(0, 255).astype(np.uint8)]

    check(parse(graph, b=bias, **parameters, **weights), {"x": x}, oracle=by_definition)


def test_integer_products_are_exact_at_the_extremes():
    weights = np.full((2001, 20), -128, np.int8)
    model = parse("(uint8[N,2001] x) => (y) { y = MatMulInteger(x, w, z, wz) }",
                  w=weights, z=np.uint8(0), wz=np.int8(127))  # fmt: skip
    (y,) = compile_model(model).run([np.full((7, 2001), 255, np.uint8)])
    np.testing.assert_array_equal(y, np.full((7, 20), 255 * -255 * 2001))


def test_dequantized_factors_multiply_as_integers(tmp_path):
    graph = """(uint8[N,3,8,8] x) => (y, z) {
        xf = DequantizeLinear(x, s, zero)
        wf = DequantizeLinear<axis=0>(w, ws)
        y = Conv<pads=[1, 1, 1, 1]>(xf, wf)
        mf = DequantizeLinear<axis=1>(m, ms)
        z = MatMul(xf, mf)
    }"""
    weights = {"w": bytes_of(np.int8, 5, 3, 3, 3), "m": bytes_of(np.int8, 8, 9)}
    model = parse(graph, s=scales(), zero=np.uint8(99), ws=scales(5), ms=scales(9), **weights)
    check(model, {"x": bytes_of(np.uint8, 2, 3, 8, 8)})
    onnx.save(model, tmp_path / "m.onnx")
    command = [EXECUTABLE, "compile", tmp_path / "m.onnx", "--emit", "import", "-o", "-"]
    assert subprocess.check_output(command, text=True).count("arith.muli") == 2


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_weights_with_scales_along_any_axis(axis):
    """They are square, so that scales along the summed axis could pass for the output's."""
    graph = f"""(uint8[4,8] x, uint8[1,8,3] image) => (a, b, c) {{
        xf = DequantizeLinear(x, s)
        imagef = DequantizeLinear(image, s)
        wf = DequantizeLinear<axis={axis or 0}>(w, ws)
        kf = DequantizeLinear<axis={axis or 0}>(k, ws)
        a = MatMul(xf, wf)  b = Gemm<transB=1>(xf, wf)  c = Conv(imagef, kf)
    }}"""
    weights = {"w": bytes_of(np.int8, 8, 8), "k": bytes_of(np.int8, 8, 8, 2)}
    model = parse(graph, s=scales(), ws=scales() if axis is None else scales(8), **weights)
    check(model, {"x": bytes_of(np.uint8, 4, 8), "image": bytes_of(np.uint8, 1, 8, 3)})


def test_onnxruntime_quantized_operators():
    graph = """(uint8[N,3,4,5] a, uint8[N,3,4,5] b) => (sum, product, pooled, gate, leaky, joined) {
        sum = com.microsoft.QLinearAdd(a, s, z, b, t, z2, u, z)
        product = com.microsoft.QLinearMul(a, s, z, b, t, z2, u, z)
        pooled = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(a, s, z, t, z2)
        gate = com.microsoft.QLinearSigmoid(a, s, z, t, z2)
        leaky = com.microsoft.QLinearLeakyRelu<alpha=0.3>(a, s, z, t, z2)
        joined = com.microsoft.QLinearConcat<axis=1>(u, z, a, s, z, b, t, z2)
    }"""
    model = parse(graph, s=scales(), t=scales(), u=2 * scales(), z=np.uint8(120), z2=np.uint8(99))
    inputs = {name: bytes_of(np.uint8, 2, 3, 4, 5) for name in "ab"}
    check(model, inputs, oracle=run_onnxruntime)


def test_onnxruntime_quantized_products():
    graph = """(float[N,64] x, uint8[N,64] q) => (dynamic, mixed, gemm, narrow, shifted) {
        dynamic = com.microsoft.DynamicQuantizeMatMul(x, w, ws, wz, b)
        mixed = com.microsoft.MatMulIntegerToFloat(q, w, s, ws, z, wz, b)
        gemm = com.microsoft.QGemm<alpha=0.5>(q, s, z, w, ws, wz, c)
        narrow = com.microsoft.MatMulNBits<K=64, N=6, bits=4, block_size=32>(x, n, ns)
        shifted = com.microsoft.MatMulNBits<K=64, N=6, bits=4, block_size=32>(x, n, ns, nz)
    }"""
    weights = {"w": bytes_of(np.uint8, 64, 6), "ws": scales(6), "wz": bytes_of(np.uint8, 6)}
    nibbles = {"n": bytes_of(np.uint8, 6, 2, 16), "ns": scales(12), "nz": bytes_of(np.uint8, 6)}
    others = {"b": random(6), "c": random(6, dtype=np.int32), "s": scales(), "z": np.uint8(7)}
    inputs = {"x": random(5, 64), "q": bytes_of(np.uint8, 5, 64)}
    check(parse(graph, **weights, **nibbles, **others), inputs, oracle=run_onnxruntime)


def test_onnxruntime_quantized_windows_and_rows():
    graph = """(uint8[N,3,6,6] a) => (pooled, soft) {
        pooled = com.microsoft.QLinearAveragePool<kernel_shape=[3, 3], channels_last=1>(a, s, z, t, z)
        soft = com.microsoft.QLinearSoftmax<axis=2, opset=11>(a, s, z, step, zero)
    }"""  # noqa: E501
    outputs = {"t": scales(), "step": np.float32(1 / 256), "zero": np.uint8(0)}
    model = parse(graph, s=scales(), z=np.uint8(120), **outputs)
    check(model, {"a": bytes_of(np.uint8, 2, 3, 6, 6)}, oracle=run_onnxruntime)


def test_onnxruntime_quantized_operators_with_channels_last():
    graph = """(uint8[N,5,6,3] a, bool[3] c) => (y, pooled, chosen) {
        y = com.microsoft.QLinearConv<channels_last=1, pads=[1, 0, 1, 0]>(a, s, z, w, s, z, u, z)
        pooled = com.microsoft.NhwcMaxPool<kernel_shape=[2, 3]>(a)
        chosen = com.microsoft.QLinearWhere(c, a, s, z, a, t, z, t, z)
    }"""
    numbers = {"s": scales(), "t": scales(), "u": np.float32(0.3), "z": np.uint8(120)}
    inputs = {"a": bytes_of(np.uint8, 2, 5, 6, 3), "c": np.bool_([1, 0, 1])}
    model = parse(graph, w=bytes_of(np.uint8, 4, 3, 3, 3), **numbers)
    check(model, inputs, oracle=run_onnxruntime)


@pytest.mark.parametrize("columns", [(), (24,)])
def test_a_quantized_encoder(columns):
    graph = """(int32[B,S] ids, int32[B,S] mask) => (x, y) {
        x, lengths = com.microsoft.QEmbedLayerNormalization(
            ids, mask, words, places, kinds, g, b, mask, s, t, s, t, s, z, z2, z, z2, z)
        bytes, scale, zero = DynamicQuantizeLinear(x)
        y = com.microsoft.QAttention<num_heads=2>(bytes, w, bias, scale, ws, lengths, zero, wz)
    }"""
    shapes = {"words": (10, 8), "places": (6, 8), "kinds": (2, 8), "g": (8,), "b": (8,)}
    tables = {name: bytes_of(np.uint8, *shape) for name, shape in shapes.items()}
    numbers = {"s": scales(), "t": scales(), "z": np.uint8(120), "z2": np.uint8(99)}
    weights = {"w": bytes_of(np.uint8, 8, 24), "ws": scales(*columns) / 9, "bias": random(24)}
    model = parse(graph, wz=bytes_of(np.uint8, *columns), **tables, **numbers, **weights)
    inputs = {"ids": np.int32([[3, 9, 0], [1, 1, 7]]), "mask": np.int32([[1, 1, 1], [1, 1, 0]])}
    check(model, inputs, oracle=run_onnxruntime)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.uint8])
def test_embeddings_of_four_bits(dtype):
    graph = """(int64[N,2] ids) => (a, b) {
        a = com.microsoft.GatherBlockQuantized<block_size=16>(table, ids, s)
        b = com.microsoft.GatherBlockQuantized<block_size=16>(table, ids, s, z)
    }"""
    per_element = 2 if dtype == np.uint8 else 1
    table, zeros = (bytes_of(np.uint8, 9, n // per_element).astype(dtype) for n in (64, 4))
    model = parse(graph, table=table, s=scales(9, 4), z=zeros)
    check(model, {"ids": np.int64([[0, 8], [-2, 3]])}, oracle=run_onnxruntime)
