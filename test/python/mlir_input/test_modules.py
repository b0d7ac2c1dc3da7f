"""Whole MLIR modules: entries, memrefs, checks at run time, and what is refused."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import compile_text, run_text

import stickle
from oracle import assert_matches, random

ROOT = Path(__file__).parents[3]
MATMUL = """
func.func private @product(%a: !m, %b: !m, %c: !m) -> !m {
  %r = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m loc("dense")
  return %r : !m
}
func.func @forward(%a: !m, %b: !m, %c: !m) -> !m {
  %r = call @product(%a, %b, %c) : (!m, !m, !m) -> !m
  return %r : !m
}""".replace("!m", "tensor<?x?xf32>")
INDICES = "".join(f"%c{number} = arith.constant {number} : index " for number in range(4))


def test_bytecode_calls_and_fixed_sizes(tmp_path):
    path = tmp_path / "model.mlirbc"
    subprocess.run(["mlir-opt", "--emit-bytecode", "-o", path], input=MATMUL, text=True, check=True)
    a, b, c = random(2, 3), random(3, 4), random(2, 4)
    model = stickle.compile(path, dims={"input_0_dim1": 3})
    assert_matches([model.run([a, b, c])["output_0"]], [a @ b + c])
    with pytest.raises(
        stickle.Error, match=r"linalg.matmul 'dense': dimension 0 of operand 1 is 4"
    ):
        model.run([a, random(4, 4), c])
    with pytest.raises(stickle.Error, match="input_2"):
        model.run([a, b, random(5, 4)])


def test_views_globals_and_loops_on_memrefs():
    text = f"""memref.global constant @weights : memref<3xf32> = dense<[1.0, 2.0, 3.0]>
    func.func @main(%x: memref<?x3xf32>, %out: memref<?x3xf32>, %sums: memref<3xf32>) {{
      {INDICES}
      %rows = memref.dim %x, %c0 : memref<?x3xf32>
      %w = memref.get_global @weights : memref<3xf32>
      %row = memref.alloc() : memref<3xf32>
      scf.for %i = %c0 to %rows step %c1 {{
        %from = memref.subview %x[%i, 0] [1, 3] [1, 1] : memref<?x3xf32> to !row
        %to = memref.subview %out[%i, 0] [1, 3] [1, 1] : memref<?x3xf32> to !row
        linalg.mul ins(%from, %w : !row, memref<3xf32>) outs(%row : memref<3xf32>)
        %odd = arith.index_cast %i : index to i1
        scf.if %odd {{ memref.copy %row, %to : memref<3xf32> to !row }}
      }}
      memref.dealloc %row : memref<3xf32>
      %turned = memref.transpose %out (i, j) -> (j, i) : memref<?x3xf32> to !turned
      affine.for %j = 0 to 3 {{ affine.for %i = 0 to %rows {{
        %a = affine.load %turned[2 - %j, %i] : !turned
        %b = affine.load %sums[%j] : memref<3xf32>
        %s = arith.addf %a, %b : f32
        affine.store %s, %sums[%j] : memref<3xf32>
      }} }}
      return }}"""
    text = text.replace("!row", "memref<3xf32, strided<[1], offset: ?>>")
    model = compile_text(text.replace("!turned", "memref<3x?xf32, strided<[1, 3]>>"))
    x, out, sums = random(5, 3), random(5, 3), random(3)
    expected = out.copy()
    expected[1::2] = x[1::2] * [1, 2, 3]
    assert_matches(model.run([x, out, sums]), [expected, sums + expected.sum(0)[::-1]])
    with pytest.raises(stickle.Error, match="slice from 3 to 3 is out of bounds for size 2"):
        model.run([x, out[:2], sums])


def test_tensor_ops():
    text = f"""ml_program.global private @table(dense<[5, 6, 200]> : tensor<3xui8>) : tensor<3xui8>
    func.func @main(%x: !t, %shape: tensor<2xi64>, %at: tensor<2x1xi32>)
        -> (!t, !t, !t, tensor<2x?xf32>, tensor<?xf32>, tensor<3xui8>) {{
      {INDICES}
      %nine = arith.constant 9.0 : f32
      %r = tensor.reshape %x(%shape) : (!t, tensor<2xi64>) -> !t
      %i = tensor.insert %nine into %x[%c1, %c2] : !t
      %p = tensor.pad %x low[%c1, %c0] high[%c0, %c2] {{ ^bb0(%row: index, %column: index):
        %n = arith.index_cast %column : index to i32
        %f = arith.sitofp %n : i32 to f32
        tensor.yield %f : f32 }} : !t to !t
      %g = tensor.gather %x[%at] gather_dims([0]) : (!t, tensor<2x1xi32>) -> tensor<2x?xf32>
      %columns = tensor.dim %x, %c1 : !t
      %half = affine.apply affine_map<()[n] -> (n ceildiv 2)>()[%columns]
      %s = tensor.extract_slice %x[1, 0] [1, %half] [1, 2] : !t to tensor<?xf32>
      %c = tensor.concat dim(0) %s, %s : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %t = ml_program.global_load_const @table : tensor<3xui8>
      return %r, %i, %p, %g, %c, %t
        : !t, !t, !t, tensor<2x?xf32>, tensor<?xf32>, tensor<3xui8> }}"""
    model = compile_text(text.replace("!t", "tensor<?x?xf32>"))
    x, shape, at = random(4, 3), np.int64([2, 6]), np.int32([[3], [0]])
    inserted, padded = x.copy(), np.tile(np.arange(5, dtype=np.float32), (5, 1))
    inserted[1, 2], padded[1:, :3] = 9, x
    expected = [
        x.reshape(2, 6),
        inserted,
        padded,
        x[[3, 0]],
        np.tile(x[1, ::2], 2),
        np.uint8([5, 6, 200]),
    ]
    assert_matches(model.run([x, shape, at]), expected)
    for inputs, message in [
        ([x, np.int64([5, 2]), at], "tensor.reshape.*cannot reshape 12 elements into 10"),
        ([x, -shape, at], "tensor.reshape.*a size cannot be -2"),
        ([x.reshape(6, 2), shape, at], "tensor.insert.*index 2 is out of bounds for size 2"),
        ([x, shape, at + 1], "tensor.gather.*out of bounds for size 4"),
    ]:
        with pytest.raises(stickle.Error, match=message):
            model.run(inputs)


@pytest.mark.parametrize(
    ("ops", "pick", "right", "wrapping"),
    [
        (
            "%e = tensor.extract %x[%a] : !v  %y = tensor.splat %e[%c1] : !v",
            lambda x, a, b, c: x[[a]],
            [(0, 0, 0), (7, 0, 0)],
            [(2**63 - 1, 0, 0), (8, 0, 0), (-1, 0, 0)],
        ),
        (
            """%k = arith.maxsi %a, %c0 : index  %twice = arith.muli %k, %c2 : index
            %i = arith.minsi %twice, %c2 : index
            %y = tensor.extract_slice %x[%i] [%b] [1] : !v to !v""",
            lambda x, a, b, c: x[min(2 * a, 2) :][:b],
            [(0, 2, 0), (5, 2, 0)],
            [(2**63 - 10**9, 2, 0)],
        ),
        (
            "%y = tensor.extract_slice %x[%a] [%b] [1] : !v to !v",
            lambda x, a, b, c: x[a : a + b],
            [(0, 8, 0), (7, 1, 0), (8, 0, 0)],
            [(2**63 - 2, 3, 0), (0, 9, 0), (0, 20, 0), (7, 2, 0), (-1, 1, 0)],
        ),
        (
            "%y = tensor.extract_slice %x[%a] [%b] [%c] : !v to !v",
            lambda x, a, b, c: x[a + c * np.arange(b)],
            [(1, 3, 3), (6, 3, -3), (2, 20, 0), (7, 1, 2**62), (0, 0, 1)],
            [(0, 4, 2**64 // 3 + 1), (0, 3, -(2**63)), (2, 3, 3), (5, 3, -3)],
        ),
        (
            """%r = tensor.expand_shape %x [[0, 1]] output_shape [%a, %b] : !v into tensor<?x?xf32>
            %y = tensor.extract_slice %r[%c, 0] [1, %b] [1, 1] : tensor<?x?xf32> to !v""",
            lambda x, a, b, c: x.reshape(a, b)[c],
            [(2, 4, 1)],
            [(2**62 + 2, 4, 10**9)],
        ),
    ],
)
def test_arithmetic_that_wraps_does_not_pass_for_in_bounds(ops, pick, right, wrapping):
    text = f"""func.func @main(%x: !v, %a: index, %b: index, %c: index) -> !v {{
      {INDICES} {ops}
      return %y : !v }}"""
    model, x = compile_text(text.replace("!v", "tensor<?xf32>")), random(8)
    for numbers in right:
        assert_matches(model.run([x, *numbers]), [pick(x, *numbers)])
    for numbers in wrapping:
        with pytest.raises(stickle.Error, match=r"out of bounds|does not fit"):
            model.run([x, *numbers])


def test_an_assertion_in_a_body_fails_the_call():
    model = compile_text("""func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
      %zero = arith.constant 0 : i32
      %r = linalg.map ins(%x : tensor<?xi32>) outs(%x : tensor<?xi32>) (%a: i32, %b: i32) {
        %ok = arith.cmpi sge, %a, %zero : i32
        cf.assert %ok, "ids cannot be negative"
        %square = arith.muli %a, %a : i32
        linalg.yield %square : i32 }
      return %r : tensor<?xi32> }""")
    x = np.arange(19, dtype=np.int32)
    assert_matches(model.run([x]), [x * x])
    with pytest.raises(stickle.Error, match=r"linalg.map 'line 3': ids cannot be negative"):
        model.run([17 - x])


def test_a_window_must_fit_its_input():
    text = """func.func @main(%x: !v, %w: !v, %y: !v) -> !v {
      %r = linalg.conv_1d ins(%x, %w : !v, !v) outs(%y : !v) -> !v
      return %r : !v }""".replace("!v", "tensor<?xf32>")
    with pytest.raises(stickle.Error, match="operand 0 is 5, but is indexed from 0 to 5"):
        run_text(text, random(5), random(3), random(4))


def returning(op, argument="tensor<4xf32>", before=""):
    kind = "tensor<4xf32>"
    return (
        f"{before} func.func @main(%x: {argument}) -> {kind} {{ %r = {op}\n return %r : {kind} }}"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("module {}", "there is none"),
        ("func.func @a() { return } func.func @b() { return }", "there is @a and @b"),
        ("func.func @main() { return }", "returns nothing"),
        ("func.func @main(", r"model.mlir:1:\d+: expected"),
        (returning("call @main(%x) : (tensor<4xf32>) -> tensor<4xf32>"), "@main is recursive"),
        (
            returning(
                "call @f() : () -> tensor<4xf32>", before="func.func private @f() -> tensor<4xf32>"
            ),
            "@f has no body",
        ),
        (
            returning("tensor.cast %x : tensor<*xf32> to tensor<4xf32>", "tensor<*xf32>"),
            "needs a rank",
        ),
        (returning("tensor.empty() : tensor<4xf32>", "tensor<4xcomplex<f32>>"), "cannot pass"),
        (returning("arith.constant dense_resource<__elided__> : tensor<4xf32>"), "without eliding"),
        (returning("arith.constant sparse<[[1]], [2.0]> : tensor<4xf32>"), "must be a dense list"),
        (
            returning("arith.truncf %x upward : tensor<4xf64> to tensor<4xf32>", "tensor<4xf64>"),
            "nearest even",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, message):
    with pytest.raises(stickle.Error, match=message):
        compile_text(text)


def test_text_as_windows_programs_save_it(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(MATMUL, encoding="utf-8-sig", newline="\r\n")
    a = random(2, 2)
    assert_matches(stickle.compile(path).run([a, a, a]), [a @ a + a])
    for text, encoding, message in (MATMUL, "utf-16", "it is UTF-16"), ("\n", "utf-8", "is empty"):
        path.write_text(text, encoding=encoding)
        with pytest.raises(stickle.Error, match=message):
            stickle.compile(path)


def test_the_manual_lists_the_supported_ops():
    table = subprocess.check_output(ROOT / "build/bin/print-mlir-ops", text=True)
    assert (ROOT / "docs/mlir-ops.md").read_text().endswith(table), (
        "paste in print-mlir-ops's table"
    )
