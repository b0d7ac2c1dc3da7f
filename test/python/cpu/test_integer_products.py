"""Quantized products are exact, whichever instructions multiply them."""

import platform
import re

import numpy as np
import pytest

import stickle
from emulated import run_for_target
from oracle import assert_matches, check, compile_model, parse, run_reference
from stages import emit

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")


def uniform(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.randint(limits.min, limits.max + 1, shape).astype(dtype)


def with_outliers(dtype, zero, *shape):
    """Small steps around `zero`, and a few neighbouring extremes that could saturate 16 bits."""
    weights = (zero + np.random.randint(-20, 21, shape)).astype(dtype)
    limits = np.iinfo(dtype)
    depth_first = weights if len(shape) == 2 else weights.reshape(shape[0], shape[1], -1)[..., 0].T
    for column, extreme in [(0, limits.max), (1, limits.min), (-1, limits.max)]:
        depth_first[:2, column] = extreme
    depth_first[-1, 2] = limits.min
    return weights


def products(data, draw_weights):
    """Odd and even depths, zero points of each kind, padding and groups."""
    name = np.dtype(data).name
    model = parse(
        f"""({name}[M,131] x, {name}[M,128] even, {name}[N,6,H,W] image, {name} zero)
           => (odd, in_place, unsigned, windows, groups) {{
          odd = MatMulInteger(x, w, zero)
          in_place = MatMulInteger(even, square, fixed_zero)
          unsigned = MatMulInteger(even, shifted, zero, shift)
          windows = ConvInteger<pads=[1,2,0,1], strides=[2,1]>(image, filters, zero)
          groups = ConvInteger<pads=[1,1,1,1], group=2>(image, grouped, fixed_zero)
        }}""",
        w=draw_weights(np.int8, 0, 131, 70),
        square=draw_weights(np.int8, 0, 128, 100),
        shifted=draw_weights(np.uint8, 100, 128, 40),
        filters=draw_weights(np.int8, 0, 40, 6, 3, 3),
        grouped=draw_weights(np.int8, 0, 80, 3, 3, 3),
        fixed_zero=data(100),
        shift=np.uint8(100),
    )
    inputs = {
        "x": uniform(data, 151, 131),
        "even": uniform(data, 151, 128),
        "image": uniform(data, 2, 6, 9, 11),
        "zero": np.array(7, data),
    }
    for extreme in "x", "even", "image":
        inputs[extreme][0] = np.iinfo(data).max
    return model, inputs


def count_byte_products(model, tmp_path, target):
    return emit(model, tmp_path, "evaluate", target).read_text().count("right = i8,")


@pytest.mark.parametrize("data", [np.uint8, np.int8])
@pytest.mark.parametrize(
    "target", ["native", pytest.param("x86-64", marks=on_x86), "aarch64-dotprod", "z15"]
)
def test_weights_with_outliers(target, data, tmp_path):
    model, inputs = products(data, with_outliers)
    outputs = run_for_target(model, target, inputs, tmp_path)
    assert_matches(outputs, run_reference(model, inputs))


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4-vnni", "aarch64-dotprod"])
def test_such_weights_stay_bytes(target, tmp_path):
    model, _ = products(np.uint8, with_outliers)
    assert count_byte_products(model, tmp_path, target) == 5


@on_x86
@pytest.mark.parametrize(
    ("largest", "kernel"), [(16, "u8i8_pmaddubsw_by4"), (64, "u8i8_pmaddubsw")]
)
def test_sums_at_the_edge_of_sixteen_bits(largest, kernel, tmp_path):
    weights = np.tile(np.int8([largest, -largest]), (403, 20))
    weights[5, :2] += np.int8([1, -1])
    model = parse("(uint8[M,403] x) => (y) { y = MatMulInteger(x, w) }", w=weights)
    text = emit(model, tmp_path, "evaluate", "x86-64-v3").read_text()
    assert f'name = "{kernel}"' in text and " patches(" in text
    check(model, *[{"x": np.full((rows, 403), 255, np.uint8)} for rows in (1, 2, 3, 9)])


def test_weights_that_would_need_many_patches_stay_pairs(tmp_path):
    model, inputs = products(np.uint8, lambda dtype, _, *shape: uniform(dtype, *shape))
    assert count_byte_products(model, tmp_path, "x86-64-v3") == 0
    assert_matches(compile_model(model).run(inputs), run_reference(model, inputs))


def spell_out_vpdpbusd(call):
    """Each sum gains four products of an unsigned byte of the data and a signed weight."""
    result, sums, data, weights, lanes = call.groups()
    name, lanes = "%dot" + result[1:], int(lanes)
    narrow, wide, words = (
        f"vector<{n}>" for n in (f"{4 * lanes}xi8", f"{4 * lanes}xi32", f"{lanes}xi32")
    )
    lines = [
        f"{name}.a = arith.extui {data} : {narrow} to {wide}",
        f"{name}.b = arith.extsi {weights} : {narrow} to {wide}",
        f"{name}.p = arith.muli {name}.a, {name}.b : {wide}",
    ]
    for part in range(4):
        picks, total = list(range(part, 4 * lanes, 4)), result if part == 3 else f"{name}.s{part}"
        lines.append(f"{name}.{part} = vector.shuffle {name}.p, {name}.p {picks} : {wide}, {wide}")
        lines.append(f"{total} = arith.addi {sums}, {name}.{part} : {words}")
        sums = total
    return "\n".join(lines)


@pytest.mark.parametrize("target", ["x86-64-v3-vnni", "x86-64-v4-vnni"])
def test_vnni_kernels_with_the_instruction_spelled_out(target, tmp_path):
    """QEMU lacks VNNI, so all of its kernels but that one instruction runs here."""
    model, inputs = products(np.int8, with_outliers)
    kernels = emit(model, tmp_path, "kernels", target)
    call = r'(%\w+) = .*vpdpbusd.\d+"\((%\w+), (%\w+), (%\w+)\).*-> vector<(\d+)xi32>'
    text, count = re.subn(call, spell_out_vpdpbusd, kernels.read_text())
    assert count > 0
    kernels.write_text(text)
    assert_matches(stickle.compile(kernels).run(inputs), run_reference(model, inputs))
