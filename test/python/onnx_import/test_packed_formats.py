"""Numbers narrower than a byte: Pack and Unpack, GGUF's blocks, and 6-bit floats."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from oracle import check, compile_model, random

from .exactly import agree, assert_close, model_of, refused


def codes(*shape, radix=256):
    return np.random.randint(0, radix, shape).astype(np.uint8)


@pytest.mark.parametrize("word", [2, 12])
@pytest.mark.parametrize(
    ("grouping", "radix", "axis"),
    [
        ("bits=1", 2, -1),
        ("bits=3", 8, 0),
        ("bits=4", 16, -1),
        ("bits=8", 256, 1),
        ("radix=3, group_size=5", 3, -1),
        ("radix=5, group_size=3", 5, 1),
        ("radix=2, group_size=62", 2, 0),
        ("radix=234, group_size=8", 234, -1),
    ],
)
def test_pack_and_unpack(grouping, radix, axis, word):
    nodes = f"""p = Pack<{grouping}, axis={axis}, output_type={word}>(x)
                y = Unpack<{grouping}, axis={axis}>(p, n)"""
    arrays = [codes(*shape, radix=radix) for shape in [(67, 5, 33), (1, 1, 1), (0, 2, 0)]]
    arrays.append(np.full((9, 9, 9), radix - 1, np.uint8))
    agree(nodes, *({"x": x, "n": np.array(x.shape[axis])} for x in arrays), outputs="p, y")


@pytest.mark.parametrize("length", [3, 1000])
def test_packing_constants(length):
    x = codes(2, length, radix=32)
    nodes = "p = Pack<bits=5>(x)  y = Unpack<bits=5>(p, n)"
    agree(nodes, {}, outputs="p, y", x=x, n=length)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Pack(x)", "either the attribute 'bits'"),
        ("Pack<bits=2, radix=3, group_size=2>(x)", "either the attribute 'bits'"),
        ("Pack<radix=3>(x)", "either the attribute 'bits'"),
        ("Pack<bits=9>(x)", "from 1 to 8"),
        ("Pack<radix=1, group_size=2>(x)", "from 2 to 256"),
        ("Pack<radix=2, group_size=63>(x)", "do not fit in an int64"),
        ("Pack<bits=4, output_type=6>(x)", "uint8 or uint32, not int32"),
        ("Pack<bits=2>(x)", r"code 4 is outside the range \[0, 3\]"),
        ("Unpack<bits=4>(x, n)", "2 words do not hold exactly 5 codes"),
        ("Unpack<bits=8>(x, huge)", "2 words do not hold exactly|count"),
    ],
)
def test_bad_packing(node, message):
    inputs = {"x": np.uint8([1, 4]), "n": np.array(5), "huge": np.array(2**61 + 2)}
    refused(message, f"y = {node}", inputs)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_gguf_blocks_of_random_bytes(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    # Enough to meet every row of the largest codebook.
    blocks = 1000 if "iq" in name else 300
    node = f'y = DequantizePacked<format="{name}", shape=[{blocks // 2}, {2 * elements}]>(x)'
    agree(node, {"x": codes(blocks * size)})


@pytest.mark.parametrize("dtype", [10, 11, 16])
def test_gguf_constants_in_other_types(dtype):
    node = f'y = DequantizePacked<format="gguf:q4_0", shape=[32], output_dtype={dtype}>(x)'
    agree(node, {}, x=np.concatenate([np.float16([0.123]).view(np.uint8), codes(16)]))


def test_a_product_with_gguf_weights():
    blocks = codes(48, 144)
    blocks[:, :4] = random(48, 2, dtype=np.float16).view(np.uint8)
    nodes = """w = DequantizePacked<format="gguf:q4_k", shape=[24, 512]>(packed)
               y = Gemm<transB=1>(x, w)"""
    inputs = {"x": random(2, 3, 512)}
    check(model_of(nodes, inputs, packed=blocks.ravel()), inputs)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ('format="gguf:Q4_0", shape=[32]', "not one of ONNX's packed formats"),
        ('format="gguf:q4_0", shape=[2, 16]', "rows of 16 do not divide into blocks of 32"),
        ('format="gguf:q4_0", shape=[2, 32]', "18.*36|36.*18"),
        ('format="gguf:q4_0", shape=[-1, 32]', "-1"),
        ('format="gguf:q4_0", shape=[32], output_dtype=6', "not int32"),
    ],
)
def test_bad_gguf(attributes, message):
    refused(message, f"y = DequantizePacked<{attributes}>(x)", {"x": codes(18)})


FLOAT6 = {27: ml_dtypes.float6_e2m3fn, 28: ml_dtypes.float6_e3m2fn}


@pytest.mark.parametrize("code", FLOAT6)
def test_rounding_to_six_bits(code):
    x = np.float32([*np.arange(-32, 32, 1 / 64), -0.0, 1e30, np.inf, -np.inf, np.nan])
    nodes = f"""a = Cast<to={code}>(x)  b = Cast<to=10>(a)
                c = QuantizeLinear<output_dtype={code}>(x, s)  d = DequantizeLinear(c, s)"""
    agree(nodes, {"x": x}, outputs="a, b, c, d", s=np.float32(0.5))


@pytest.mark.parametrize("code", FLOAT6)
@pytest.mark.parametrize("count", [1, 3, 65, 66])
def test_six_bit_constants_are_packed_unless_they_are_listed(code, count):
    w = (np.arange(count, dtype=np.uint8)[::-1] % 64 ^ 37).view(FLOAT6[code])
    nodes = "a = Cast<to=1>(packed)  b = Cast<to=1>(listed)"
    model = model_of(nodes, {}, outputs="a, b", packed=w)
    model.graph.initializer.append(helper.make_tensor("listed", code, [count], w, raw=False))
    assert_close(compile_model(model).run({}), [w.astype(np.float32)] * 2)
