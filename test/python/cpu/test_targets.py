"""Each row of the target table: its kernels give the right numbers, and its tile does not spill."""

import platform
import re
import subprocess

import numpy as np
import onnx
import pytest

import stickle
from emulated import run_for_target
from oracle import assert_matches, parse, random, run_onnxruntime
from stages import emit

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")


def every_schedule():
    """Direct, Winograd and depthwise convolutions, a normalization and attention."""
    model = parse(
        """(float[1,3,H,W] x) => (y) {
          stem = Conv<pads=[1,1,1,1], strides=[2,2]>(x, stem_filters)
          a = Relu(stem)
          dense = Conv<pads=[1,1,1,1]>(a, dense_filters)
          depthwise = Conv<pads=[1,1,1,1], group=70>(dense, depthwise_filters)
          pixels = Reshape(depthwise, shape)
          tokens = Transpose<perm=[0,2,1]>(pixels)
          n = LayerNormalization(tokens, scale)
          q = MatMul(n, project)
          k = Transpose<perm=[0,2,1]>(q)
          scores = MatMul(q, k)
          weights = Softmax(scores)
          y = MatMul(weights, n)
        }""",
        stem_filters=random(24, 3, 3, 3),
        dense_filters=random(70, 24, 3, 3),
        depthwise_filters=random(70, 1, 3, 3),
        shape=np.array([1, 70, -1]),
        scale=random(70),
        project=random(70, 7) / 20,
    )
    return model, {"x": random(1, 3, 21, 17)}


def integer_products():
    model = parse(
        """(uint8[M,37] x, int8[37,N] z) => (packed, gathered) {
          packed = MatMulInteger(x, w, offset)
          gathered = MatMulInteger(x, z, offset)
        }""",
        w=np.random.randint(-128, 128, (37, 70), np.int8),
        offset=np.uint8(3),
    )
    x = np.random.randint(0, 256, (13, 37), np.uint8)
    return model, {"x": x, "z": np.random.randint(-128, 128, (37, 21), np.int8)}


def expected_products(model, inputs):
    weights = onnx.numpy_helper.to_array(model.graph.initializer[0])
    return [(inputs["x"].astype(np.int32) - 3) @ right for right in (weights, inputs["z"])]


CASES = [(every_schedule, run_onnxruntime), (integer_products, expected_products)]


@pytest.mark.parametrize(("case", "oracle"), CASES)
@pytest.mark.parametrize(
    "target", ["aarch64", "z15", pytest.param("x86-64", marks=on_x86), "native"]
)
def test_results(target, case, oracle, tmp_path):
    model, inputs = case()
    outputs = run_for_target(model, target, inputs, tmp_path)
    assert_matches(outputs, oracle(model, inputs))


def test_avx512_schedules_on_narrower_vectors(tmp_path):
    """QEMU lacks AVX-512, so its kernels run here with LLVM splitting each vector."""
    model, inputs = every_schedule()
    kernels = emit(model, tmp_path, "kernels", "x86-64-v4")
    assert "vector<16xf32>" in kernels.read_text()
    assert_matches(stickle.compile(kernels).run(inputs), run_onnxruntime(model, inputs))


def float_product():
    return parse("(float[M,K] a, float[K,N] b) => (y) { y = MatMul(a, b) }")


def byte_product(largest=60):
    weights = np.random.randint(-largest, largest, (64, 256), np.int8)
    return parse("(uint8[M,64] a) => (y) { y = MatMulInteger(a, b) }", b=weights)


@pytest.mark.parametrize(
    ("target", "product", "tile", "multiply_add", "vectors"),
    [
        ("x86-64-v3", float_product, "6x16_f32_fma", r"vfmadd\d+ps.*%ymm", 12),
        ("x86-64-v4", float_product, "6x64_f32_fma", r"vfmadd\d+ps.*%zmm", 24),
        ("aarch64", float_product, "5x16_f32_fma", r"fmla\s+v\d+\.4s", 20),
        ("z15", float_product, "6x16_f32_fma", "vfmasb", 24),
        ("z17", float_product, "6x16_f32_fma", "vfmasb", 24),
        ("x86-64-v3", byte_product, "5x16_u8i8_pmaddubsw", r"vpmaddubsw.*%ymm", 10),
        ("x86-64-v3", lambda: byte_product(10), "5x16_u8i8_pmaddubsw_by4", r"vpmaddubsw.*%ymm", 10),
        ("x86-64-v3-vnni", byte_product, "6x16_u8i8_vpdpbusd", r"vpdpbusd.*%ymm", 12),
        ("x86-64-v4", byte_product, "5x64_u8i8_pmaddubsw", r"vpmaddubsw.*%zmm", 20),
        ("x86-64-v4-vnni", byte_product, "6x64_u8i8_vpdpbusd", r"vpdpbusd.*%zmm", 24),
        ("aarch64-dotprod", byte_product, "5x16_i8_sdot", r"sdot\s+v\d+\.4s", 20),
        ("z15", byte_product, "6x16_i16_vmaeh", "vmaeh", 24),
    ],
)
def test_tile_is_vector_multiply_adds_without_spills(
    target, product, tile, multiply_add, vectors, tmp_path
):
    library = emit(product(), tmp_path, target=target)
    cpu = [f"--mcpu={target}"] if target.startswith("z") else []
    symbol = f"--disassemble-symbols=tile_{tile}"
    listing = subprocess.check_output(["llvm-objdump", *cpu, symbol, library], text=True)
    lines = listing.splitlines()

    # The loop is unrolled four times, and is the densest stretch that holds so many.
    places = [place for place, line in enumerate(lines) if re.search(multiply_add, line)]
    stretches = zip(places, places[4 * vectors - 1 :], strict=False)
    first, last = min(stretches, key=lambda stretch: stretch[1] - stretch[0])
    stack = {"x": "%rsp", "a": r"\[sp", "z": r"\(%r15\)"}[target[0]]
    assert not [line for line in lines[first:last] if re.search(stack, line)]
