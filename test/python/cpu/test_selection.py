"""What a cpu.gemm must keep of the generic that it replaces: its conversions and its weights."""

import numpy as np
import pytest

from mlir_input.program import DTYPES, compile_text
from oracle import check, parse, run_onnxruntime

DEPTH, COLUMNS = 6, 19


def product_with(cast, stored, summed, weights):
    """`x @ w` in `summed`. The weights are a constant if they are given, and otherwise an input."""
    matrix, result = f"tensor<{DEPTH}x{COLUMNS}x{stored}>", f"tensor<?x{COLUMNS}x{summed}>"
    kind = "f" if summed[0] == "f" else "i"
    argument, constant = f", %w: {matrix}", ""
    if weights is not None:
        values = str(weights.tolist()).lower()
        argument, constant = "", f"%w = arith.constant dense<{values}> : {matrix}"
    return f"""
      func.func @main(%x: tensor<?x{DEPTH}x{stored}>, %start: {result}{argument}) -> {result} {{
        {constant}
        %y = linalg.generic {{
            indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                             affine_map<(m, n, k) -> (m, n)>],
            iterator_types = ["parallel", "parallel", "reduction"]}}
            ins(%x, %w : tensor<?x{DEPTH}x{stored}>, {matrix}) outs(%start : {result}) {{
        ^bb0(%a: {stored}, %b: {stored}, %sum: {summed}):
          %left = arith.{cast} %a : {stored} to {summed}
          %right = arith.{cast} %b : {stored} to {summed}
          %product = arith.mul{kind} %left, %right : {summed}
          %next = arith.add{kind} %sum, %product : {summed}
          linalg.yield %next : {summed}
        }} -> {result}
        return %y : {result}
      }}"""


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize(
    ("cast", "stored", "summed", "values", "meanings"),
    [
        ("extsi", "i8", "i32", [-128, -1, 0, 127], [-128, -1, 0, 127]),
        ("extui", "i8", "i32", [-128, -1, 0, 127], [128, 255, 0, 127]),
        ("extsi", "i16", "i32", [-32768, -1, 32767], [-32768, -1, 32767]),
        ("extui", "i16", "i32", [-32768, -1, 32767], [32768, 65535, 32767]),
        ("extsi", "i1", "i32", [True, False], [-1, 0]),
        ("extui", "i1", "i64", [True, False], [1, 0]),
        ("uitofp", "i8", "f32", [-128, -1, 3], [128, 255, 3]),
        ("sitofp", "i8", "f64", [-128, -1, 3], [-128, -1, 3]),
        ("fptosi", "f32", "i32", [-2.75, 0.5, 300.0], [-2, 0, 300]),
        ("trunci", "i64", "i32", [2**32 + 3, -1, 2**31], [3, -1, -(2**31)]),
        ("extf", "f16", "f32", [-0.5, 0.0, 96.0], [-0.5, 0, 96]),
        ("bitcast", "i32", "f32", [0x3F800000, 0x40400000, 0], [1, 3, 0]),
    ],
)
def test_each_conversion_of_the_factors(cast, stored, summed, values, meanings, is_constant):
    values, meanings = np.array(values, DTYPES[stored]), np.array(meanings, DTYPES[summed])
    picks = np.random.randint(len(values), size=(DEPTH, COLUMNS))
    model = compile_text(product_with(cast, stored, summed, values[picks] if is_constant else None))
    # One row takes a path of its own where the weights are an input.
    for rows in (1, 13):
        x = np.random.randint(len(values), size=(rows, DEPTH))
        start = np.random.randint(-9, 9, (rows, COLUMNS)).astype(meanings.dtype)
        (y,) = model.run([values[x], start, *([] if is_constant else [values[picks]])])
        np.testing.assert_array_equal(y, start + meanings[x] @ meanings[picks])


def test_bytes_are_packed_once_for_a_branch_and_for_what_follows_it():
    model = parse(
        """(uint8[M,40] x, uint8[M,40] other, bool choice) => (y, z, flipped) {
          y = If(choice) <
            then_branch = a () => (int32[M,40] p) { p = MatMulInteger(x, w) },
            else_branch = b () => (int32[M,40] q) { q = Cast<to=6>(x) }>
          z = MatMulInteger(other, w)
          t = Transpose(w)
          flipped = MatMulInteger(other, t)
        }""",
        w=np.random.randint(-15, 16, (40, 40), np.int8),
    )
    x, other = np.random.randint(0, 256, (2, 9, 40), np.uint8)
    inputs = [{"x": x, "other": other, "choice": np.array(choice)} for choice in (True, False)]
    check(model, *inputs, oracle=run_onnxruntime)
