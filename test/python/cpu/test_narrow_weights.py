"""Weights of 2, 4, 8 and 16 bits, which stay narrow in the library, against float64.

Up to three rows are multiplied as the weights arrive, and more rows by a widened slab.
"""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime import quantization

import stickle
from emulated import run_for_target
from guard_pages import against_guard_page
from oracle import (
    assert_matches,
    compile_model,
    parse,
    random,
    relative_error,
    run_onnxruntime,
    run_reference,
)
from stickle._command import run_command

from .test_sixteen_bits import TARGETS, assert_is_product, precisions, skip_unless_runnable

f32 = np.float32
ROWS = 0, 1, 2, 3, 4, 29


def pack(numbers, bits):
    """Joins neighbours along the last axis into bytes, the first in the low bits."""
    padding = [(0, 0)] * (numbers.ndim - 1) + [(0, -numbers.shape[-1] % (8 // bits))]
    groups = np.pad(numbers, padding).reshape(*numbers.shape[:-1], -1, 8 // bits)
    return (groups << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


class Blocked:
    """The initializers of a MatMulNBits, and the weights that they stand for."""

    def __init__(self, depth, columns, bits=4, block=32, zeros=None, dtype=f32):
        self.depth, self.columns, self.bits, self.block = depth, columns, bits, block
        shape = columns, -(-depth // block)
        self.numbers = np.random.randint(0, 2**bits, (*shape, block))
        self.scales = (random(*shape) / 2**bits).astype(dtype)
        self.zeros = {
            None: None,
            "integer": np.random.randint(0, 2**bits, shape),
            "float": (np.random.random(shape) * 2**bits).astype(dtype),
        }[zeros]

    def weights(self):
        zeros = 2 ** (self.bits - 1) if self.zeros is None else self.zeros[..., None]
        reals = (self.numbers - np.float64(zeros)) * self.scales[..., None]
        return reals.reshape(self.columns, -1)[:, : self.depth].T

    def initializers(self):
        stored = {"q": pack(self.numbers, self.bits), "s": self.scales}
        if self.zeros is not None:
            stored["z"] = pack(self.zeros, self.bits) if self.zeros.dtype == int else self.zeros
        return stored

    def node(self, level):
        return f"""com.microsoft.MatMulNBits<K={self.depth}, N={self.columns}, bits={self.bits},
            block_size={self.block}, accuracy_level={level}>(x, {", ".join(self.initializers())})"""

    def product(self, level=0):
        graph = f"(float[N,{self.depth}] x) => (y) {{ y = {self.node(level)} }}"
        return parse(graph, **self.initializers())


def assert_is_exact_product(result, x, w):
    """Within the rounding of f32 sums, element by element."""
    x, w = x.astype(float), w.astype(float)
    assert result.shape == (x @ w).shape
    assert (np.abs(result - x @ w) <= 1e-6 * (np.abs(x) @ np.abs(w))).all()


SHAPES = [
    (2, 16, 160, 70, None),
    (2, 64, 129, 131, "integer"),
    (4, 16, 83, 97, "integer"),
    (4, 32, 1100, 49, None),
    (4, 32, 256, 64, "float"),
    (4, 128, 300, 65, "integer"),
    (4, 256, 200, 70, None),
    (8, 32, 97, 100, None),
    (8, 128, 2500, 50, "integer"),
]


@pytest.mark.parametrize(("bits", "block", "depth", "columns", "zeros"), SHAPES)
def test_blocks_in_floats(bits, block, depth, columns, zeros):
    stored = Blocked(depth, columns, bits, block, zeros)
    compiled = compile_model(stored.product())
    for rows in ROWS:
        x = against_guard_page(random(rows, depth), "after")
        assert_is_exact_product(compiled.run([x])[0], x, stored.weights())


@pytest.mark.parametrize(("bits", "block", "depth", "columns", "zeros"), SHAPES)
def test_blocks_in_integers(bits, block, depth, columns, zeros):
    stored = Blocked(depth, columns, bits, block, zeros)
    stored.scales *= np.logspace(-6, 6, columns, dtype=f32)[:, None]
    compiled = compile_model(stored.product(level=4))
    for rows in ROWS:
        x = random(rows, depth) * np.logspace(-20, 20, rows, dtype=f32)[:, None]
        assert_is_product(compiled.run([x])[0], x, stored.weights())


@pytest.mark.parametrize("target", [*TARGETS, "aarch64", "z15"])
@pytest.mark.parametrize("level", [0, 4])
def test_every_target(target, level, tmp_path):
    if target in TARGETS:
        skip_unless_runnable(target)
    stored, halves = Blocked(300, 131, zeros="integer"), random(300, 70, dtype=np.float16)
    model = parse(
        f"""(float[N,300] x) => (y, one, h) {{
          y = {stored.node(level)}  first = Slice(x, start, end)
          one = {stored.node(level).replace("(x", "(first")}
          w = Cast<to=1>(halves)  h = MatMul(x, w) }}""",
        **stored.initializers(),
        halves=halves,
        start=[0],
        end=[1],
    )
    x = random(13, 300)
    y, one, h = run_for_target(model, target, {"x": x}, tmp_path)
    compare = assert_is_product if level else assert_is_exact_product
    compare(y, x, stored.weights())
    compare(one, x[:1], stored.weights())
    assert_is_exact_product(h, x, halves)


@pytest.mark.parametrize(
    ("level", "precision", "expected"),
    [
        (0, "f32", "f32"),
        (2, "f32", "f32"),
        (4, "f32", "16bit"),
        (4, "strict", "strict"),
        (0, "16bit", "16bit"),
    ],
)
def test_integers_need_the_model_or_the_user_to_allow_them(level, precision, expected, tmp_path):
    stored, x = Blocked(256, 128), random(5, 256)
    compiled = compile_model(stored.product(level), precision=precision, target="x86-64-v3")
    assert set(precisions(compiled).values()) == {expected}
    onnx.save(stored.product(level), tmp_path / "model.onnx")
    flags = "--json", f"--precision={precision}", "--target=x86-64-v3"
    report = run_command(["inspect", *flags, str(tmp_path / "model.onnx")], stacklevel=1)
    assert [node["precision"] for node in json.loads(report)["nodes"]] == [expected]
    error = relative_error(compiled.run([x])[0], x @ stored.weights())
    assert (error < 1e-6) == (expected != "16bit")


def test_integers_are_closer_than_onnx_runtimes():
    stored, x = Blocked(576, 192), random(7, 576)
    # Language models have a few channels that dwarf the rest.
    x[:, 17] *= 300
    model, exact = stored.product(level=4), x @ stored.weights()
    ours, theirs = compile_model(model).run([x])[0], run_onnxruntime(model, {"x": x})[0]
    assert relative_error(ours, exact) < relative_error(theirs, exact)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [None, "integer"])
def test_no_sum_of_extreme_weights_overflows(bits, zeros):
    stored = Blocked(4096, 64, bits, zeros=zeros)
    stored.numbers[::2], stored.numbers[1::2], stored.scales[:] = 0, 2**bits - 1, 1
    if zeros:
        stored.zeros[::2], stored.zeros[1::2] = 2**bits - 1, 0
    # One column has a lone weight, one a huge scale on a block of zeros, and one nothing.
    stored.numbers[:3] = stored.zeros[:3, :, None] if zeros else 2 ** (bits - 1)
    stored.numbers[0, 0, 0], stored.numbers[1, 1], stored.scales[1, 0] = 0, 1, 1e30
    compiled = compile_model(stored.product(level=4))
    x = np.stack([np.ones(4096), -np.ones(4096), np.eye(4096)[0], np.zeros(4096)]).astype(f32)
    # Equal elements all round the same way, so their errors reach the worst case.
    for rows in x, x[:3]:
        assert_is_product(compiled.run([rows])[0], rows, stored.weights(), steps=np.sqrt(4096))


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_does_not_depend_on_the_others(level):
    compiled, x = compile_model(Blocked(203, 80).product(level)), random(3, 203)
    clean = compiled.run([x])[0]
    x[1, 0] = np.nan
    spoiled = compiled.run([x])[0]
    np.testing.assert_array_equal(spoiled[::2], clean[::2])
    assert np.isnan(spoiled[1]).all()


@pytest.mark.parametrize("level", [0, 4])
def test_a_scale_that_is_not_finite_stays_in_its_column(level):
    stored, x = Blocked(203, 80), random(5, 203)
    stored.scales[3, 6], stored.scales[9, 0] = np.nan, np.inf
    result = compile_model(stored.product(level)).run([x])[0]
    assert not np.isfinite(result[:, [3, 9]]).any()
    stored.scales[[3, 9]] = 0
    rest = np.delete(stored.weights(), [3, 9], 1)
    assert_is_product(np.delete(result, [3, 9], 1), x, rest)


INTEGERS = [np.int8, np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
LAYOUTS = {
    "per tensor": ("", (), "y = MatMul(x, w)"),
    "per column": ("<axis=1>", (384,), "y = MatMul(x, w)"),
    "blocks": ("<axis=0, block_size=64>", (6, 384), "y = MatMul(x, w)"),
    "transposed": ("<axis=0>", (384,), "y = Gemm<transB=1, alpha=0.5>(x, w)"),
    "transposed blocks": ("<axis=1, block_size=48>", (384, 8), "t = Transpose(w) y = MatMul(x, t)"),
}


def draw_integers(shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return np.random.randint(limits.min, limits.max + 1, shape).astype(dtype)


def dequantized_product(attributes, parameters, product, dtype):
    return parse(
        f"(float[N,384] x) => (y) {{ w = DequantizeLinear{attributes}(q, s, z)  {product} }}",
        opset=25,
        q=draw_integers((384, 384), dtype),
        s=random(*parameters),
        z=draw_integers(parameters, dtype),
    )


@pytest.mark.parametrize(
    ("layout", "dtype"),
    [("blocks", dtype) for dtype in INTEGERS]
    + [(layout, dtype) for layout in LAYOUTS if layout != "blocks" for dtype in INTEGERS[1:3]],
)
def test_dequantize_linear(layout, dtype, tmp_path):
    model = dequantized_product(*LAYOUTS[layout], dtype)
    compiled = compile_model(model, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 384 * 384 * 3
    for rows in 1, 9:
        inputs = {"x": random(rows, 384)}
        assert_matches(compiled.run(inputs), run_reference(model, inputs))


@pytest.mark.parametrize(
    ("attributes", "parameters"),
    [
        ("<axis=0>", (384,)),
        ("<axis=0, block_size=12>", (32, 384)),
        ("<axis=1, block_size=32>", (384, 12)),
    ],
)
def test_blocks_that_no_panel_can_hold(attributes, parameters):
    model = dequantized_product(attributes, parameters, "y = MatMul(x, w)", ml_dtypes.int4)
    inputs = {"x": random(2, 384)}
    assert_matches(compile_model(model).run(inputs), run_reference(model, inputs))


def test_weights_round_to_the_type_of_their_scales():
    q, s = draw_integers((128, 64), np.int8), random(64, dtype=np.float16)
    model = parse(
        """(float[N,128] x) => (y) {
          h = DequantizeLinear<axis=1>(q, s)  w = Cast<to=1>(h)  y = MatMul(x, w) }""",
        q=q,
        s=s,
    )
    x = np.eye(128, dtype=f32)
    compiled, rounded = compile_model(model), (q * s.astype(f32)).astype(np.float16)
    np.testing.assert_array_equal(compiled.run([x])[0], rounded)
    np.testing.assert_array_equal(compiled.run([x[:1]])[0], rounded[:1])


@pytest.mark.parametrize("depth", [99, 100])
def test_a_stored_zero_may_stand_for_more_than_float16_holds(depth):
    model = parse(
        f"""(float[N,{depth}] x) => (y) {{
          h = DequantizeLinear<axis=1>(q, s, z)  w = Cast<to=1>(h)  y = MatMul(x, w) }}""",
        q=(q := np.random.randint(125, 131, (depth, 64)).astype(np.uint8)),
        s=np.full(64, 600, np.float16),
        z=np.full(64, 128, np.uint8),
    )
    x = random(1, depth)
    assert_is_exact_product(compile_model(model).run([x])[0], x, (q - 128.0) * 600)


def test_a_tiny_zero_point_keeps_its_digits():
    stored, x = Blocked(128, 64, bits=8, zeros="float"), random(1, 128)
    stored.numbers[:], stored.zeros[:] = 0, 0.001
    assert_is_exact_product(compile_model(stored.product()).run([x])[0], x, stored.weights())


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_sixteen_bit_floats(dtype):
    w = random(1031, 77, dtype=dtype)
    w[-1, :3] = 6e-8, 65504, -0.0
    compiled = compile_model(
        parse("(float[N,1031] x) => (y) { f = Cast<to=1>(w)  y = MatMul(x, f) }", w=w)
    )
    for rows in ROWS:
        x = random(rows, 1031)
        assert_is_exact_product(compiled.run([x])[0], x, w)
    last = np.eye(1, 1031, k=1030, dtype=f32)
    np.testing.assert_array_equal(compiled.run([last])[0], w[-1:].astype(f32))


def test_a_convolution_with_quantized_filters(tmp_path):
    model = parse(
        """(float[N,96,H,H] x) => (y) {
          w = DequantizeLinear<axis=0>(q, s)  y = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w, b) }""",
        q=draw_integers((200, 96, 3, 3), np.int8),
        s=random(200),
        b=random(200),
    )
    compiled = compile_model(model, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 200 * 96 * 9 * 3
    for side in 1, 9:
        inputs = {"x": random(2, 96, side, side)}
        assert_matches(compiled.run(inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm_runs_on_integers(per_channel, tmp_path):
    def layer(w, r):
        graph = "(float[T,N,192] x) => (y) { y = LSTM<hidden_size=256>(x, w, r) }"
        return parse(graph, w=w, r=r)

    path = tmp_path / "quantized.onnx"
    original = layer(random(1, 1024, 192) / 14, random(1, 1024, 256) / 16)
    quantization.quantize_dynamic(original, path, per_channel=per_channel, reduce_range=True)
    stored = {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    reals = [
        (stored[f"{name}_quantized"][0] * stored[f"{name}_scale"].ravel()).T[None] for name in "wr"
    ]
    compiled = stickle.compile(path, output=tmp_path / "model.so")
    assert set(precisions(compiled).values()) == {"16bit"}
    assert (tmp_path / "model.so").stat().st_size < 1.5 * path.stat().st_size
    for batch in 1, 7:
        inputs = {"x": random(6, batch, 192)}
        exact = run_onnxruntime(layer(*reals), inputs)[0]
        ours, theirs = compiled.run(inputs)[0], run_onnxruntime(path, inputs)[0]
        assert relative_error(ours, exact) < min(relative_error(theirs, exact), 1e-3)


@pytest.mark.parametrize(("level", "zeros"), [(0, None), (4, None), (4, "integer")])
def test_a_tied_table_of_integers_is_stored_once(level, zeros, tmp_path):
    stored = Blocked(512, 8000, zeros=zeros)
    model = parse(
        f"""(int64[N] ids) => (x, y) {{
          table = Reshape(q, shape)
          x = com.microsoft.GatherBlockQuantized<bits=4, block_size=32>(
                table, ids, s{", z" if zeros else ""})
          y = {stored.node(level)} }}""",
        **stored.initializers(),
        shape=[8000, 256],
    )
    compiled = compile_model(model, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1.25 * model.ByteSize()
    ids = np.array([0, 7999, -1, 4097, 16])
    x, y = compiled.run([ids])
    np.testing.assert_array_equal(x, stored.weights().T[ids].astype(f32))
    assert_is_product(y, x, stored.weights())


@pytest.mark.parametrize("dtype", [f32, np.float16])
def test_a_tied_table_of_floats_is_stored_once(dtype, tmp_path):
    table = random(4001, 256, dtype=dtype)
    model = parse(
        """(int64[N] ids) => (x, y) {
          x = Gather(table, ids)  t = Transpose(table)  y = MatMul(x, t) }""",
        table=table,
    )
    compiled = compile_model(model, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1.1 * table.nbytes
    ids = np.array([4000, 0, 17, -2])
    x, y = compiled.run([ids])
    np.testing.assert_array_equal(x, table[ids])
    exact = table[ids].astype(float) @ table.T.astype(float)
    np.testing.assert_allclose(y, exact, rtol=np.finfo(dtype).eps, atol=1e-4)


def test_a_table_of_nibbles_stays_packed(tmp_path):
    model = parse(
        """(int64[N] ids) => (y) {
          table = DequantizeLinear<axis=0>(q, s)  y = Gather(table, ids) }""",
        q=draw_integers((8001, 513), ml_dtypes.int4),
        s=random(8001),
    )
    compiled = compile_model(model, output=tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1.1 * model.ByteSize()
    inputs = {"ids": np.array([8000, 1, 0])}
    np.testing.assert_array_equal(compiled.run(inputs)[0], run_reference(model, inputs)[0])
