"""TOSA's products of block-scaled tensors, against float64 and Arm's reference model."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from program import DTYPES, Program, compile_text, run_text, tensor, with_dynamic_sizes
from reference_model import call, run_reference_model

import stickle
from stickle._compiler import EXECUTABLE

ELEMENTS = ["f8E4M3FN", "f8E5M2", "f6E2M3FN", "f6E3M2FN", "f4E2M1FN", "!tosa.mxint8"]
BLOCK = {"block_size": "#tosa.block_size<BLOCK_SIZE_32>"}
# The input's and the weights' shapes, the bias's length, and the padding, strides and dilations.
GEOMETRIES = [
    ([2, 5, 4, 64], [7, 1, 1, 64], 7, [0, 0, 0, 0], [1, 1], [1, 1]),
    ([3, 7, 9, 32], [19, 3, 2, 32], 1, [1, 3, 0, 2], [2, 3], [1, 1]),
    ([2, 8, 6, 96], [5, 2, 3, 96], 5, [2, 0, 4, 1], [3, 1], [3, 2]),
]


class Blocks:
    """Random elements, and scales of 2 to the given powers."""

    def __init__(self, shape, element, exponents=None):
        if exponents is None:
            exponents = np.random.randint(-3, 4, [*shape[:-1], shape[-1] // 32])
        self.element = element
        self.data = np.random.uniform(-6, 6, shape) * (20 if "int" in element else 1)
        self.data = self.data.astype(DTYPES[element])
        self.codes = np.uint8(np.broadcast_to(exponents, [*shape[:-1], shape[-1] // 32]) + 127)

    def values(self):
        scales = np.where(self.codes == 255, np.nan, 2.0 ** (self.codes - 127.0)).repeat(32, -1)
        return self.data.astype(float) * scales / (64 if "int" in self.element else 1)

    def inputs(self, program):
        scales = self.codes.view(ml_dtypes.float8_e8m0fnu)
        return [program.input(self.data, self.element), program.input(scales)]

    def constants(self, program):
        def constant(array, element):
            kind, digits = tensor(array.shape, element), array.tobytes().hex()
            return program.op("tosa.const", [], kind, values=f'dense<"0x{digits}"> : {kind}')

        return [constant(self.data, self.element), constant(self.codes, "f8E8M0FNU")]


def convolve(x, weights, pad, stride, dilation):
    x = np.pad(x, [(0, 0), pad[:2], pad[2:], (0, 0)])
    spans = (np.array(weights.shape[1:3]) - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))
    windows = windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]
    return np.einsum("nhwcij,fijc->nhwf", windows, weights)


def add_convolution(program, factors, bias, *steps):
    def shape(sizes):
        listed = f"dense<{sizes}> : tensor<{len(sizes)}xindex>"
        return program.op("tosa.const_shape", [], f"!tosa.shape<{len(sizes)}>", values=listed)

    result = convolve(np.zeros(factors[0].shape), np.zeros(factors[2].shape), *steps).shape
    operands = [*factors, program.input(bias), *map(shape, steps)]
    program.output(program.op("tosa.conv2d_block_scaled", operands, tensor(result, "f32"), **BLOCK))


def assert_sums(actual, expected, magnitudes):
    """Each sum is held to the size of its own terms."""
    with np.errstate(over="ignore"):
        rounded = expected.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    assert np.all(np.abs(actual[finite] - expected[finite]) <= 2e-6 * magnitudes[finite] + 2e-38)


def assert_convolves(actual, x, weights, bias, *steps):
    x, weights = x.values(), weights.values()
    magnitudes = convolve(np.abs(x), np.abs(weights), *steps) + np.abs(bias)
    assert_sums(actual, convolve(x, weights, *steps) + bias, magnitudes)


@pytest.mark.parametrize("element", ELEMENTS[:-1])
def test_convolutions_agree_with_the_reference_model(element):
    """The elements stay inside the graph, since it packs them in files. It convolves no mxint8."""
    program = Program()

    def scaled(array):
        kinds = tensor(array.shape, element), tensor(array[..., ::32].shape, "f8E8M0FNU")
        return program.op("tosa.cast_to_block_scaled", [program.input(array)], *kinds, **BLOCK)

    magnitudes = []
    scales = [1, 1, 1, 1e-36, 1e33, 1]
    for (image, filters, biases, *steps), scale in zip(GEOMETRIES * 2, scales, strict=True):
        x, weights = (np.float32(np.random.uniform(-3, 3, shape)) for shape in (image, filters))
        x[0, 0, 0], bias = 0, np.float32(np.random.uniform(-3, 3, biases))
        if len(magnitudes) == 5:
            x[1, 1, 1, 40] = np.nan
        factors = [*scaled(x * np.float32(scale)), *scaled(weights / np.float32(scale))]
        add_convolution(program, factors, bias, *steps)
        magnitudes.append(convolve(np.abs(x), np.abs(weights), *steps) + np.abs(bias))
    for case in zip(program.run(), run_reference_model(program), magnitudes, strict=True):
        assert_sums(*case)


@pytest.mark.parametrize("element", ELEMENTS)
@pytest.mark.parametrize("form", ["constant weights", "dynamic sizes"])
def test_convolutions(element, form):
    program, cases = Program(), []
    for image, filters, biases, *steps in GEOMETRIES:
        x, weights = Blocks(image, element), Blocks(filters, element)
        bias = np.float32(np.random.uniform(-3, 3, biases))
        is_constant = form == "constant weights" and "int" not in element
        held = weights.constants if is_constant else weights.inputs
        add_convolution(program, [*x.inputs(program), *held(program)], bias, *steps)
        cases.append((x, weights, bias, *steps))
    text = with_dynamic_sizes(program.text()) if form == "dynamic sizes" else program.text()
    for actual, case in zip(run_text(text, *program.arrays), cases, strict=True):
        assert_convolves(actual, *case)


def extreme_factors(first, second, element):
    """Pairs whose last axis has two blocks."""
    for left, right in [
        (0, 0),
        (127, -127),
        (-127, 127),
        ([127, -127], [-127, 127]),
        ([-110, 47], [47, -110]),
        (-127, -127),
        (100, 100),
        ([128, 0], 0),
    ]:
        a, b = Blocks(first, element, np.array(left)), Blocks(second, element, np.array(right))
        yield a, b
    for exponent in 0, -120:
        a, b = Blocks(first, element, exponent), Blocks(second, element, -exponent)
        a.codes.flat[7], b.codes.flat[-1] = 255, 255
        a.data[1], a.codes[1] = 0, 0
        yield a, b


@pytest.mark.parametrize("element", ["f8E5M2", "f4E2M1FN", "!tosa.mxint8"])
def test_extreme_scales(element):
    steps, bias = ([1, 1, 0, 1], [1, 2], [1, 1]), np.zeros(1, np.float32)
    pairs = list(extreme_factors([2, 4, 5, 64], [3, 2, 2, 64], element))
    program = Program()
    add_convolution(program, [v for x in pairs[0] for v in x.inputs(program)], bias, *steps)
    model = compile_text(program.text().replace("<2x4x5x", "<?x4x5x").replace("<2x5x3x", "<?x5x3x"))
    for x, weights in pairs:
        given = Program()
        x.inputs(given), weights.inputs(given)
        assert_convolves(model.run([*given.arrays, bias])[0], x, weights, bias, *steps)
    empty = [array[:0] for array in given.arrays[:2]]
    assert model.run([*empty, *given.arrays[2:], bias])[0].shape == (0, 5, 3, 3)

    model = None
    for a, b in extreme_factors([2, 5, 64], [1, 3, 64], element):
        program = Program()
        operands = [*a.inputs(program), *b.inputs(program)]
        program.output(
            program.op("tosa.matmul_t_block_scaled", operands, "tensor<2x5x3xf32>", **BLOCK)
        )
        model = model or compile_text(program.text())
        left, right = a.values(), b.values()[0].T
        assert_sums(model.run(program.arrays)[0], left @ right, np.abs(left) @ np.abs(right))


def small_convolution():
    program, steps = Program(), ([0, 2, 0, 0], [2, 1], [1, 1])
    x, weights = Blocks([2, 5, 4, 64], "f8E4M3FN"), Blocks([16, 3, 2, 64], "f8E4M3FN")
    bias = np.ones(16, np.float32)
    add_convolution(program, [*x.inputs(program), *weights.inputs(program)], bias, *steps)
    return program, (x, weights, bias, *steps)


def in_environment(text, version="1.1.draft", extensions="mxfp, mxfp_conv"):
    return f"""module attributes {{tosa.target_env = #tosa.target_env<
      specification_version = "{version}", level = "8k", profiles = [pro_fp],
      extensions = [{extensions}]>}} {{ {text} }}"""


def test_each_syntax(tmp_path):
    program, case = small_convolution()
    (tmp_path / "given.mlir").write_text(in_environment(program.text()))
    call("tosa-opt", "--mlir-print-op-generic", tmp_path / "given.mlir", "-o", tmp_path / "g.mlir")
    texts = [(tmp_path / "g.mlir").read_text()]
    before, rest = program.text().split('"tosa.conv2d_block_scaled"(')
    operands, after = rest.split(f") {{block_size = {BLOCK['block_size']}}}")
    for attribute in "{block_size = BLOCK_SIZE_32}", "block_size<BLOCK_SIZE_32> {note}":
        texts.append(f"{before}tosa.conv2d_block_scaled {operands} {attribute}{after}")
    for text in texts:
        assert_convolves(run_text(text, *program.arrays)[0], *case)
    with pytest.raises(stickle.Error, match="must be BLOCK_SIZE_32, but is BLOCK_SIZE_16"):
        compile_text(texts[1].replace("SIZE_32", "SIZE_16"))


@pytest.mark.parametrize("channels", [32, 64])
def test_a_large_layer_reaches_the_register_tile_and_keeps_its_pixels_apart(channels, tmp_path):
    program, steps, bias = Program(), ([1] * 4, [1, 1], [1, 1]), np.zeros(32, np.float32)
    x = Blocks([1, 16, 16, channels], "f8E4M3FN", np.arange(16)[:, None] * 4 - 30)
    weights, x.codes[0, 5, 5] = Blocks([32, 3, 3, channels], "f4E2M1FN"), 255
    add_convolution(program, [*x.inputs(program), *weights.constants(program)], bias, *steps)
    assert_convolves(program.run()[0], x, weights, bias, *steps)
    (tmp_path / "model.mlir").write_text(program.text())
    command = [EXECUTABLE, "compile", tmp_path / "model.mlir", "--emit", "layout", "-o", "-"]
    assert "cpu.gemm" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x64x": "x48x"}, "size 48 does not divide into blocks of 32"),
        ({"5x4x2x": "5x4x1x"}, "dimension 3 of operand 1, the scales, is 1, but must be 2"),
        ({"2x64x": "2x32x", "3x2x2x": "3x2x1x"}, "input has 64 channels, but the weights have 32"),
        ({"<16xf32": "<3xf32"}, "the bias has 3 elements, but needs 1 or 16"),
        ({"<16xf32": "<16xf16"}, "operand #4 must be"),
        ({"f8E8M0FNU": "f32"}, "operand #1 must be"),
        ({"[2, 1]": "[0, 1]"}, "a stride is 0"),
        ({"[2, 1]": "[3, 1]"}, "move by 4 along axis 1, which is no multiple of the stride, 3"),
        ({"[1, 1]": "[1, -1]"}, "a dilation is -1"),
        ({"[1, 1]": "[1, 9]"}, "the window spans 10 elements, but the padded input has 4"),
        ({"[0, 2, 0, 0]": "[-2, 2, 0, 0]"}, "a padding is -2"),
        ({"<2x3x3x16x": "<2x4x3x16x"}, "dimension 1 of the result is 3, but must be 4"),
        ({"mxfp, mxfp_conv": "mxfp"}, "requires .* the extension mxfp_conv"),
        ({"mxfp, mxfp_conv": ""}, "requires .* the extension mxfp_conv"),
        ({"1.1.draft": "1.0"}, "requires .* version 1.1.draft"),
        ({"[2, 1]": "[2, 9000]"}, "its stride is more than 8192"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(changes, message):
    text = in_environment(small_convolution()[0].text())
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    with pytest.raises(stickle.Error, match=f"conv2d_block_scaled.*{message}"):
        compile_text(text)
