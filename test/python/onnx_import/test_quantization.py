import re
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest

from oracle import check, compile_model, parse, random, run_onnxruntime
from stages import emit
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


def levels_of(dtype, *shape):
    """Random numbers of a type of any width, which start with its extremes and zero."""
    limits = ml_dtypes.iinfo(dtype)
    levels = np.random.randint(limits.min, limits.max + 1, shape)
    levels.flat[:3] = [limits.min, limits.max, 0][: levels.size]
    return levels.astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "stated"),
    [
        (ml_dtypes.int2, "bits 2"),
        (ml_dtypes.uint4, "unsigned bits 4"),
        (np.int8, "bits 8"),
        (np.uint8, "unsigned bits 8"),
        (np.uint16, "unsigned bits 16"),
    ],
)
def test_dequantization_per_tensor_axis_and_block(dtype, stated, tmp_path):
    """The last of the five blocks is partial, and the weights are large enough to stay narrow."""
    graph = """(float[70,75] x) => (a, b, c) {
        wa = DequantizeLinear(w, s, z)
        wb = DequantizeLinear<axis=0>(w, row_s, row_z)
        wc = DequantizeLinear<axis=-1, block_size=16>(w, block_s, block_z)
        a = Mul(x, wa)  b = Mul(x, wb)  c = Mul(x, wc)
    }"""
    w = levels_of(dtype, 70, 75)
    s, row_s, block_s = scales(), scales(70), scales(70, 5)
    z, row_z, block_z = w[0, 1], levels_of(dtype, 70)[::-1], levels_of(dtype, 70, 5)[:, ::-1]
    parameters = {"row_s": row_s, "row_z": row_z, "block_s": block_s, "block_z": block_z}
    model = parse(graph, opset=25, w=w, s=s, z=z, **parameters)
    x = random(70, 75)
    per_element = [
        (s, z),
        (row_s[:, None], row_z[:, None]),
        (block_s.repeat(16, 1)[:, :75], block_z.repeat(16, 1)[:, :75]),
    ]
    for ours, (scale, zero) in zip(compile_model(model).run([x]), per_element, strict=True):
        np.testing.assert_array_equal(ours, x * ((np.float32(w) - np.float32(zero)) * scale))
    text = emit(model, tmp_path, "evaluate").read_text()
    assert len(re.findall(rf"nn\.dequantize .*\) {stated} :", text)) == 3
    assert "d1 floordiv 16" in text


@pytest.mark.parametrize("zero_points", [None, "packed", "floats"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_of_few_bits_in_an_odd_number_of_blocks(bits, zero_points, tmp_path):
    def pack(levels):
        levels = np.pad(levels, [(0, 0), (0, -levels.shape[1] % (8 // bits))])
        shifted = levels.reshape(len(levels), -1, 8 // bits) << np.arange(0, 8, bits)
        return shifted.sum(-1).astype(np.uint8)

    levels, zeros = np.random.randint(0, 2**bits, (7, 48)), np.random.randint(0, 2**bits, (7, 3))
    levels[0, :2] = zeros[0, :2] = 2**bits - 1, 0
    tensors = {"w": pack(levels).reshape(7, 3, -1), "s": scales(7, 3)}
    if zero_points == "floats":
        tensors["z"] = zeros = np.float32(zeros + 0.25)
    elif zero_points:
        tensors["z"] = pack(zeros)
    else:
        zeros[:] = 2 ** (bits - 1)
    attributes, operands = f"K=41, N=7, bits={bits}, block_size=16", ", ".join(tensors)
    graph = (
        f"(float[41,41] x) => (y) {{ y = com.microsoft.MatMulNBits<{attributes}>(x, {operands}) }}"
    )
    model = parse(graph, **tensors)
    weights = np.float32(levels - zeros.repeat(16, 1)) * tensors["s"].repeat(16, 1)
    (y,) = compile_model(model).run([np.eye(41, dtype=np.float32)])
    np.testing.assert_array_equal(y, weights[:, :41].T)
    assert f"unsigned bits {bits} : i8 to f32" in emit(model, tmp_path, "import").read_text()


def test_lookups_dequantize_only_the_rows_that_they_read(tmp_path):
    graph = """(int64[N] ids) => (rows, columns, first) {
        table = DequantizeLinear<axis=1, block_size=16>(w, s, z)
        rows = Gather(table, ids)
        flipped = Transpose(table)
        halves = Cast<to=10>(flipped)
        columns = Gather<axis=1>(halves, ids)
        count = Shape(ids)
        first = Slice(table, start, count)
    }"""
    tensors = {"w": levels_of(np.int8, 300, 40), "z": levels_of(np.int8, 300, 3)}
    model = parse(graph, s=scales(300, 3), start=np.int64([0]), **tensors)
    check(model, {"ids": np.int64([299, 0, -1, 7, 7])}, tolerance=0)
    text = emit(model, tmp_path, "evaluate").read_text()
    assert "tensor<300x40xi8>" in text
    assert not re.search(r"tensor<(300x40|40x300)xf", text)


def test_a_dequantization_with_two_kinds_of_readers_counts_its_work_once():
    graph = """(uint8[8,8] x) => (y) {
        xf = DequantizeLinear(x, s, z)  wf = DequantizeLinear(w, s)
        p = MatMul(xf, wf)  y = Add(p, xf)
    }"""
    model = parse(graph, s=scales(), z=np.uint8(9), w=bytes_of(np.int8, 8, 8))
    compiled = check(model, {"x": bytes_of(np.uint8, 8, 8)})
    flops = {node["op"]: node["flops"] for node in compiled.inspect()["nodes"]}
    assert flops["DequantizeLinear"] == 2 * 64
