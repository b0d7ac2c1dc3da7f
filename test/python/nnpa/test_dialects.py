"""Every op of ZHigh and ZLow, written by hand, against NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import stickle
from oracle import random

from .offloading import LARGEST, rounded
from .programs import GATES, HighProgram, LowProgram, flag

both_dialects = pytest.mark.parametrize("dialect", [HighProgram, LowProgram])
SHAPES = {"1D": [70], "2D": [33, 70], "2DS": [3, 70], "3D": [2, 5, 70], "3DS": [2, 33, 65]}
SHAPES |= {layout: [3, 2, 5, 66] for layout in ("4D", "4DS", "NHWC", "NCHW", "HWCK")}


@dataclass
class Case:
    """One op in both dialects. Operands and results are arrays with their layouts."""

    name: str
    operands: list
    results: list
    sizes: tuple
    attributes: str = ""
    high: str = ""
    low: str = ""
    work_bytes: int = 0


def exact(*shape):
    return rounded(random(*shape))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elementwise_cases():
    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
    functions |= {"Min": np.minimum, "Max": np.maximum, "Log": np.log, "Exp": np.exp}
    functions |= {"Sqrt": np.sqrt, "InvSqrt": lambda x: (x + 1e-5) ** -0.5, "Tanh": np.tanh}
    functions |= {"Relu": lambda x: np.maximum(x, 0), "Sigmoid": sigmoid}
    functions["LeakyRelu"] = lambda x: np.where(x < 0, x / 4, x)
    functions["Gelu"] = lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))
    for (name, function), layout in zip(functions.items(), 2 * list(SHAPES), strict=False):
        arrays = [exact(*SHAPES[layout]) for _ in range(getattr(function, "nin", 1))]
        arrays = np.abs(arrays) if name in ("Log", "Sqrt", "InvSqrt") else arrays
        alpha = "alpha = 0.25 : f32" * (name == "LeakyRelu")
        operands, results = [(x, layout) for x in arrays], [(function(*arrays), layout)]
        yield Case(name, operands, results, SHAPES[layout], alpha, low=f'layout = "{layout}"')


def row_cases():
    x, image, a, b = exact(2, 33, 70), exact(2, 3, 5, 70), exact(70), exact(70)
    shares = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    for activation, result in ("ACT_NONE", shares), ("ACT_LOG", np.log(shares)):
        attribute = f'act_func = "{activation}"'
        yield Case("Softmax", [(x, "3DS")], [(result, "3DS")], x.shape, attribute, work_bytes=8192)
    for name, function in ("ReduceMax", np.max), ("ReduceMin", np.min):
        results = [(function(x, -1, keepdims=True), "3D")]
        yield Case(name, [(x, "3D")], results, x.shape, low='layout = "3D"', work_bytes=8192)
    operands = [(image, "NHWC"), (a, "1D"), (b, "1D")]
    yield Case("BatchNorm", operands, [(image * a + b, "NHWC")], image.shape)
    means = image.mean((1, 2), keepdims=True)
    yield Case("MeanReduce2d", operands[:1], [(means, "NHWC")], image.shape)


def product_cases():
    for x_stack, y_stack, transposed in (0, 0, 0), (1, 1, 0), (1, 0, 0), (0, 1, 0), (1, 1, 1):
        x, y = exact(*[3] * x_stack, 33, 70), exact(*[3] * y_stack, 70, 65)
        bias = exact(*[3] * y_stack, 65)
        result = x @ y + bias[..., None, :]
        operands = [(m.mT if transposed else m, "2D" if m.ndim == 2 else "3DS") for m in (x, y)]
        forms = {"is_stacked": x_stack & y_stack, "is_bcast23": x_stack > y_stack}
        forms["is_bcast1"] = x_stack < y_stack
        yield Case(
            "MatMul",
            [*operands, (bias, "2DS" if y_stack else "1D")],
            [(result, "2D" if result.ndim == 2 else "3DS")],
            (33, 70, 3, 65) if forms["is_bcast1"] else (*[3] * x_stack, 33, 70, 65),
            f"{flag('transposeA', transposed)}, {flag('transposeB', transposed)}",
            low=", ".join(flag(*form) for form in forms.items()),
        )


def window_cases():
    x, kernel, bias = exact(2, 7, 8, 5), exact(3, 2, 5, 66), exact(66)
    for padding, margins in ("VALID", [(0, 0)] * 2), ("SAME", [(1, 1), (0, 1)]):
        padded = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=np.nan)
        windows = sliding_window_view(padded, (3, 2), (1, 2))[:, ::2]
        window = f'kernel_shape = [3, 2], strides = [2, 1], padding_type = "{padding}_PADDING"'
        counts = windows.shape[1:3]
        for name, function in ("MaxPool2D", np.nanmax), ("AvgPool2D", np.nanmean):
            results = [(function(windows, (4, 5)), "NHWC")]
            yield Case(name, [(x, "NHWC")], results, (2, 5, 7, 8, *counts), window)
        sums = np.einsum("nhwcij,ijck->nhwk", np.nan_to_num(windows), kernel) + bias
        operands = [(x, "NHWC"), (kernel, "HWCK"), (bias, "1D")]
        results, attributes = [(np.maximum(sums, 0), "NHWC")], window + ', act_func = "ACT_RELU"'
        yield Case("Conv2D", operands, results, (2, 5, 7, 8, 66, *counts), attributes)


def run_layer(x, h, c, weights, bias, hidden_weights, hidden_bias, backwards):
    """One direction, with the gates first in each parameter. A GRU has no `c`."""
    steps = np.zeros((len(x), *h.shape))
    for t in range(len(x))[:: -1 if backwards else 1]:
        own, past = x[t] @ weights + bias[:, None], h @ hidden_weights + hidden_bias[:, None]
        gates = sigmoid(own + past)
        if c is None:
            h = (1 - gates[0]) * np.tanh(own[2] + gates[1] * past[2]) + gates[0] * h
        else:
            c = gates[0] * c + gates[1] * np.tanh(own[2] + past[2])
            h = gates[3] * np.tanh(c)
        steps[t] = h
    return steps, h, c


def layer_case(name, direction, all_steps, x):
    orders = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    (steps, batch, features), d, hidden = x.shape, len(orders), 6
    gates, layout = (4, "FICO") if name == "LSTM" else (3, "ZRH")
    states = [exact(d, batch, hidden) for _ in range(gates - 2)]
    shapes = (features, hidden), (hidden,), (hidden, hidden), (hidden,)
    parameters = [exact(gates, d, *shape) / 2 for shape in shapes]
    runs = [
        run_layer(x, states[0][i], states[1][i] if gates == 4 else None, *own, backwards)
        for i, backwards in enumerate(orders)
        for own in [[p[:, i] for p in parameters]]
    ]
    every, last, cells = zip(*runs, strict=True)
    results = [np.stack(every, 1) if all_steps else np.stack(last)[None]]
    results += [np.stack(cells)[None]] if gates == 4 else []
    return Case(
        name,
        [(array, "3DS") for array in (x, *states)] + [(p, layout) for p in parameters],
        [(result, "4DS") for result in results],
        (d, steps, batch, features, hidden),
        f'direction = "{direction}", {flag("return_all_steps", all_steps)}',
        high=f"hidden_size = {hidden} : si64",
        work_bytes=d * (gates * (steps + 1) + 2) * 4096,
    )


def layer_cases():
    for name in "LSTM", "GRU":
        yield layer_case(name, "bidirectional", True, exact(4, 3, 8))
        yield layer_case(name, "reverse", False, exact(4, 3, 8))


@both_dialects
@pytest.mark.parametrize(
    "cases", [elementwise_cases, row_cases, product_cases, window_cases, layer_cases]
)
def test_the_accelerators_ops(dialect, cases, tmp_path):
    program = dialect()
    for case in cases():
        program.add(case)
    program.check(tmp_path, 3e-3)


def test_weights_after_a_bidirectional_layer(tmp_path):
    """Their rows, and the input's columns, start anew on a stick after the first half."""
    case, program = layer_case("GRU", "forward", True, exact(4, 3, 8)), LowProgram()
    halves = case.operands[0][0].reshape(4, 3, 2, 4).transpose(0, 2, 1, 3)
    spread = np.pad(halves, [(0, 0)] * 3 + [(0, 60)])
    operands = [program.stick(spread, "4DS"), program.stick(*case.operands[1])]
    operands.append(program.stick(*case.operands[2], 'prev_layer = "bidir"'))
    operands += [program.stick(*operand) for operand in case.operands[3:]]
    result = program.sticks((), "4DS")
    operands += [program.allocate([case.work_bytes], "i8"), program.sizes(case.sizes), result]
    program.op("zlow.gru", operands, [], 'prev_layer = "bidir"')
    program.expect_sticks(result, *case.results[0])
    program.check(tmp_path, 3e-3)


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_stick_takes_gates_that_already_lie_side_by_side(name, tmp_path):
    class JoinedGates(HighProgram):
        def stick(self, array, layout):
            if layout not in GATES:
                return super().stick(array, layout)
            joined = self.input(np.concatenate(array, -1))
            return self.op("zhigh.Stick", [joined], ["tensor<*xf16>"], f'layout = "{layout}"')

    program = JoinedGates()
    program.add(layer_case(name, "forward", True, exact(4, 3, 8)))
    program.check(tmp_path, 3e-3)


def test_quantized_stick_takes_rank_four(tmp_path):
    program, x = HighProgram(), exact(2, 3, 4, 5)
    operands = [program.input(x), program.absent(), program.absent()]
    types = ["tensor<*xf16>", "tensor<f32>", "tensor<f32>"]
    attributes = 'layout = "4D", quantized_type = "dlfloat16"'
    sticks, _, _ = program.op("zhigh.QuantizedStick", operands, types, attributes)
    program.expect_sticks(sticks, x, "4D")
    program.check(tmp_path, 0)


def test_an_attribute_of_another_op_means_nothing(tmp_path):
    program, x = HighProgram(), exact(2, 3)
    program.add(Case("Relu", [(x, "2D")], [(np.maximum(x, 0), "2D")], (), "epsilon = 1.0e10"))
    program.check(tmp_path, 0)


def test_leaky_relu_without_a_slope_is_relu_on_a_z17(tmp_path):
    program, x = HighProgram(), np.float32([-1, 2])
    program.add(Case("LeakyRelu", [(x, "1D")], [(x, "1D")], (), "alpha = 0.0 : f32"))
    (y,) = program.compile(tmp_path).run(program.inputs)
    assert y.tobytes() == np.float32([0, 2]).tobytes()
    with pytest.raises(stickle.Error, match="needs a z17"):
        program.compile(tmp_path, nnpa="z16")


def awkward_numbers():
    """Ties, the ends of the range and what lies beyond them, with and without saturation."""
    inside = np.float32([0, 1, -0.1, 1 + 2**-10, 1025, -1027, LARGEST, 2.0**-30, 1e-5, np.pi])
    x = np.concatenate([inside, np.float32([1e-12, 2.0**-31, 1e10, -np.inf, np.nan, 3])])
    return (
        x,
        np.concatenate([rounded(inside), [0, 0, np.nan, np.nan, np.nan, 3]]),
        np.concatenate([rounded(inside), [0, 0, LARGEST, -LARGEST, np.nan, 3]]),
    )


def test_zhigh_conversions_and_constants(tmp_path):
    program, codes, floats = HighProgram(), ["tensor<*xf16>"], ["tensor<*xf32>"]
    for layout, shape in SHAPES.items():
        x = random(*shape)
        program.expect_sticks(program.stick(x, layout), rounded(x), layout)
    x, plain, saturated = awkward_numbers()
    for attribute, expected in ("", plain), (flag("saturation"), saturated):
        for there, back in ("Stick", "Unstick"), ("F32ToDLF16", "DLF16ToF32"):
            converted = program.op(f"zhigh.{there}", [program.input(x)], codes, attribute)
            program.expect(program.op(f"zhigh.{back}", [converted], floats), expected)

    # Element [33, 70] of a 2D tensor of 40 by 100 is at byte 12428, and 0x4124 is 3.140625.
    buffer, expected = bytearray(16384), np.zeros((40, 100))
    buffer[12428:12430], expected[33, 70] = b"\x41\x24", 3.140625
    value = f'value = dense<"0x{buffer.hex()}"> : tensor<16384xi8>'
    declared = ['tensor<40x100xf16, #zhigh.layout<{dataLayout = "2d"}>>']
    constant = program.op("zhigh.StickifiedConstant", [], declared, value)
    program.expect_sticks(constant, expected, "2D")
    attributes = 'value = 0.1 : f32, layout = "3DS"'
    shape = program.input(np.int64([2, 33, 65]))
    filled = program.op("zhigh.StickifiedConstantOfShape", [shape], codes, attributes)
    filled = program.op("zhigh.Relu", [filled], codes)
    program.expect_sticks(filled, rounded(np.full((2, 33, 65), 0.1)), "3DS")

    y, lengths, h = random(4, 1, 3, 5), np.int32([2, 0, 9]), random(1, 3, 5)
    early = (np.arange(4)[:, None] < lengths)[:, None, :, None]
    operands = [program.input(y), program.input(lengths)]
    for initial, filler in (program.input(h), h), (program.absent(), 0):
        fixed = program.op("zhigh.FixGRUY", [*operands, initial], floats)
        program.expect(fixed, np.where(early, y, filler))
    last = np.stack([y[1, :, 0], np.zeros((1, 5)), y[3, :, 2]], 1)
    program.expect(program.op("zhigh.FixGRUYh", operands, floats), last)
    program.check(tmp_path, 0)


def test_zlow_conversions(tmp_path):
    program, (x, plain, _) = LowProgram(), awkward_numbers()
    source, sticks = program.input(x.reshape(2, 8)), program.sticks((2, 8), "2D")
    same = program.op("zlow.dummy", [sticks], [sticks.type])
    singly, together = (program.allocate((2, 8), "f32") for _ in range(2))
    program.lines.append(f"""affine.for %i = 0 to 2 {{
        affine.for %j = 0 to 8 {{
          %x = affine.load {source.name}[%i, %j] : {source.type}
          %code = "zlow.f32_to_dlf16"(%x) : (f32) -> f16
          affine.store %code, {same.name}[%i, %j] : {same.type}
          %back = "zlow.dlf16_to_f32"(%code) : (f16) -> f32
          affine.store %back, {singly.name}[%i, %j] : {singly.type}
        }}
      }}
      affine.for %i = 0 to 2 {{
        %a = affine.vector_load {source.name}[%i, 0] : {source.type}, vector<4xf32>
        %b = affine.vector_load {source.name}[%i, 4] : {source.type}, vector<4xf32>
        %codes = "zlow.vec_f32_to_dlf16"(%a, %b) : (vector<4xf32>, vector<4xf32>) -> vector<8xf16>
        %c, %d = "zlow.vec_dlf16_to_f32"(%codes) : (vector<8xf16>) -> (vector<4xf32>, vector<4xf32>)
        affine.vector_store %c, {together.name}[%i, 0] : {together.type}, vector<4xf32>
        affine.vector_store %d, {together.name}[%i, 4] : {together.type}, vector<4xf32>
      }}""")
    program.expect_sticks(sticks, plain.reshape(2, 8), "2D")
    for result in singly, together:
        program.expect(result, plain.reshape(2, 8))
    program.check(tmp_path, 0)


def quantized_operands():
    """Floats that a scale of 16 and an offset of 3 quantize exactly, weights, and a bias."""
    x = (np.random.randint(-100, 100, (2, 33, 130)) / 16).astype(np.float32)
    return x, random(130, 70, dtype=np.int8), random(70, dtype=np.int8)


def test_zhigh_quantized_products(tmp_path):
    program, (x, weights, bias) = HighProgram(), quantized_operands()

    def stick(array, layout, kind, *scalars, attribute=""):
        given = [program.input(np.float32(n)) for n in scalars] or [program.absent()] * 2
        types = [f"tensor<*x{'f16' if kind == 'dlfloat16' else 'i8'}>", *["tensor<f32>"] * 2]
        attributes = f'layout = "{layout}", quantized_type = "{kind}"', attribute
        return program.op(
            "zhigh.QuantizedStick", [program.input(array), *given], types, *attributes
        )

    operands = [*stick(weights, "2D", "weights", 64, 0), *stick(bias, "1D", "int8", 2, 0)]
    for kind in "int8", "dlfloat16":
        all_operands = [*stick(x, "3DS", kind, 16, 3), *operands, *[program.absent()] * 2]
        types = ["tensor<*xf16>", *["tensor<f32>"] * 2]
        y, scale, _ = program.op(
            "zhigh.QuantizedMatMul", all_operands, types, flag("DisableClipping")
        )
        program.expect_sticks(y, x @ (weights / 64) + bias / 2, "3DS")
        program.expect(scale, 1)

    _, scale, offset = stick(np.float32([-1, 4]), "1D", "int8")
    program.expect(scale, 51)
    program.expect(offset, -77)
    program.expect(stick(np.float32([-2, 1]), "1D", "int8", attribute="sym_mode = 1")[1], 63.5)
    program.expect(stick(np.float32([0, 0]), "1D", "int8", attribute="sym_mode = 1")[1], 1)
    program.check(tmp_path, 2e-3)


def test_zlow_quantized_products(tmp_path):
    program, (x, weights, bias) = LowProgram(), quantized_operands()

    def stick(array, layout, kind, *numbers):
        scalars = [program.input(np.float32(number)) for number in numbers]
        sticks, attributes = (
            program.allocate([8, 4096], "i8"),
            f'layout = "{layout}", q_type = "{kind}"',
        )
        program.op("zlow.quantizedStick", [program.input(array), *scalars, sticks], [], attributes)
        return [sticks, *scalars]

    result = program.sticks((2, 33, 70), "3DS")
    operands = [*stick(x, "3DS", "int8", 16, 3), *stick(weights, "2D", "weights", 64, 0)]
    operands += [*stick(bias, "1D", "int8", 2, 0), program.sticks([70], "1D")]
    operands += [program.sizes((2, 33, 130, 70)), result]
    operands += [program.input(np.float32(number)) for number in (0.25, 0)]
    kinds = (
        'x_q_type = "INT8", y_q_type = "WEIGHTS", bias_q_type = "INT8", out_q_type = "DLFLOAT16"'
    )
    flags = flag("is_stacked", False), flag("dequantize_output")
    program.op("zlow.quantizedMatmul", operands, [], kinds, *flags)
    program.expect_sticks(result, np.round((x @ (weights / 64) + bias / 2) / 4) * 4, "3DS")
    # A sum that rounds to DLFLOAT16 and then to an integer can land one step away.
    program.check(tmp_path, 1e-2)


def test_sizes_that_disagree_are_errors(tmp_path):
    high = HighProgram()
    high.add(Case("Add", [(exact(2, 3), "2D")] * 2, [(exact(2, 3), "2D")], ()))
    (tmp_path / "dynamic.mlir").write_text(high.text().replace("2x3", "?x3"))
    with pytest.raises(stickle.Error, match=r"5.*2"):
        stickle.compile(tmp_path / "dynamic.mlir").run([exact(2, 3), exact(5, 3)])

    low = LowProgram()
    low.add(
        Case("Sqrt", [(exact(2, 3), "2D")], [(exact(2, 3), "2D")], (99, 3), low='layout = "2D"')
    )
    with pytest.raises(stickle.Error, match="needs a z17"):
        low.compile(tmp_path, nnpa="z16")
    with pytest.raises(stickle.Error, match="2048 elements, but its shape and layout take 8192"):
        low.compile(tmp_path).run(low.inputs)


def reshape_bytes(program, x, shape, layout):
    sticks = program.stick(x, "3DS")
    if isinstance(program, HighProgram):
        sizes = program.line(
            f"arith.constant dense<{list(shape)}> : tensor<{len(shape)}xi64>",
            f"tensor<{len(shape)}xi64>",
        )
        named = f'layout = "{layout}"' * (layout != "3DS")
        return program.op("zhigh.Reshape", [sticks, sizes], ["tensor<*xf16>"], named)
    result = program.sticks(shape, layout)
    # onnx-mlir first gave it one layout, and later two.
    named = 'layout = "3DS"' if layout == "3DS" else f'x_layout = "3DS", out_layout = "{layout}"'
    program.op("zlow.reshape", [sticks, result], [], named)
    return result


@both_dialects
def test_a_reshape_keeps_the_bytes(dialect, tmp_path):
    program, x = dialect(), exact(2, 32, 192)
    heads = x.reshape(2, 32, 3, 64).transpose(0, 2, 1, 3)
    for expected, layout in (heads.reshape(6, 32, 64), "3DS"), (heads, "4D"):
        sticks = reshape_bytes(program, x, expected.shape, layout)
        program.expect_sticks(sticks, expected, layout)
    program.check(tmp_path, 0)

    for shape in (5, 32, 64), (7, 32, 64):
        program = dialect()
        program.expect_sticks(reshape_bytes(program, x, shape, "3DS"), np.zeros(shape), "3DS")
        with pytest.raises(stickle.Error, match=r"has \d+ elements, but the source has 12288"):
            program.compile(tmp_path)


@both_dialects
def test_both_spellings_of_saturation(dialect, tmp_path):
    program, x = dialect(), np.float32([[1e12, -1e12, 3]])
    spellings = {flag("saturation"): True, flag("saturation", False): False, "": False}
    spellings |= {flag("no_saturation"): False, flag("no_saturation", False): True}
    for spelling, saturates in spellings.items():
        if dialect is HighProgram:
            sticks = program.op("zhigh.Stick", [program.input(x)], ["tensor<*xf16>"], spelling)
        else:
            sticks = program.sticks(x.shape, "2D")
            program.op("zlow.stick", [program.input(x), sticks], [], spelling)
        beyond = LARGEST if saturates else np.nan
        program.expect_sticks(sticks, np.float32([[beyond, -beyond, 3]]), "2D")
    program.check(tmp_path, 0)
