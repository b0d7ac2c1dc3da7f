"""What importing rewrites must still mean the same, also at awkward values."""

import numpy as np
import pytest
from program import Program, compile_text, run_text, tensor, with_dynamic_sizes

from oracle import assert_matches, random


def constant(program, array):
    kind = tensor(array.shape, "f32")
    return program.op("tosa.const", [], kind, values=f'dense<"0x{array.tobytes().hex()}"> : {kind}')


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("kernel", "stride"), [((3, 3), (2, 2)), ((1, 5), (2, 3)), ((4, 2), (2, 4))]
)
def test_an_infinity_reaches_only_what_a_transposed_convolution_covers(kernel, stride, dynamic):
    x, weights = random(2, 3, 4, 5), random(6, *kernel, 5)
    x[0, 1, 1, 2], x[1, 0, 2, 0] = np.inf, np.nan
    height, width = np.multiply((2, 3), stride) + kernel
    expected = np.zeros((2, height, width, 6), np.float32)
    for i, j in np.ndindex(kernel):
        part = expected[:, i :: stride[0], j :: stride[1]][:, :3, :4]
        part += np.einsum("nhwc,fc->nhwf", x, weights[:, i, j])
    program = Program()
    zero = constant(program, np.zeros(1, np.float32))
    operands = [program.input(x), program.input(weights), zero, zero, zero]
    attributes = {"stride": f"array<i64: {stride[0]}, {stride[1]}>", "acc_type": "f32"}
    attributes["out_pad"] = "array<i64: 0, 0, 0, 0>"
    kind = tensor(expected.shape, "f32")
    program.output(program.op("tosa.transpose_conv2d", operands, kind, **attributes))
    text = with_dynamic_sizes(program.text()) if dynamic else program.text()
    assert_matches(run_text(text, *program.arrays), [expected])


def test_a_convolution_with_a_local_bound_keeps_its_pixels_apart():
    x, weights = random(1, 18, 18, 32), random(32, 3, 3, 32)
    x[0, :, ::7] *= 1e9
    program = Program()
    zero = constant(program, np.zeros(1, np.float32))
    operands = [program.input(x), constant(program, weights), zero, zero, zero]
    attributes = dict.fromkeys(["stride", "dilation"], "array<i64: 1, 1>")
    attributes |= {"pad": "array<i64: 0, 0, 0, 0>", "acc_type": "f32", "local_bound": "true"}
    program.output(program.op("tosa.conv2d", operands, "tensor<1x16x16x32xf32>", **attributes))
    windows = np.lib.stride_tricks.sliding_window_view(np.float64(x), (3, 3), (1, 2))
    terms = np.einsum("nhwcij,fijc->nhwfijc", windows, weights).reshape(1, 16, 16, 32, -1)
    assert np.all(np.abs(program.run()[0] - terms.sum(-1)) <= 1e-6 * np.abs(terms).sum(-1))


@pytest.mark.parametrize("kind", ["i64", "index"])
@pytest.mark.parametrize("last", ["remui", "divsi", "maxsi", "floordivsi"])
@pytest.mark.parametrize("factors", [(6364136223846793005, 1), (1103515245, 2147483640)])
def test_a_hash_of_a_size_wraps_around(kind, last, factors):
    size = "arith.index_cast %n : index to i64" if kind == "i64" else "arith.addi %n, %c0 : index"
    model = compile_text(f"""func.func @main(%x: tensor<?xf32>) -> {kind} {{
      %c0 = arith.constant 0 : index  %n = tensor.dim %x, %c0 : tensor<?xf32>  %s = {size}
      %a = arith.constant {factors[0]} : {kind}  %b = arith.constant {factors[1]} : {kind}
      %k = arith.constant 5 : {kind}
      %p = arith.muli %s, %a : {kind}  %q = arith.addi %p, %k : {kind}
      %h = arith.muli %q, %b : {kind}  %r = arith.{last} %h, %k : {kind}
      return %r : {kind} }}""")
    for count in 1, 2, 5, 7, 100:
        bits = (count * factors[0] + 5) * factors[1] % 2**64
        signed = bits - 2**64 * (bits >> 63)
        quotient = abs(signed) // 5 * (1 if signed > 0 else -1)
        results = {"remui": bits % 5, "divsi": quotient, "maxsi": max(signed, 5)}
        assert model.run([random(count)])[0] == results.get(last, signed // 5)
