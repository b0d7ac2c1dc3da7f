"""What a TOSA module says beyond single operators: shapes, control flow, state and versions."""

import numpy as np
import pytest
from program import Program, compile_text, run_text

import stickle
from oracle import assert_matches, random


def constant(name, value, kind):
    kind = f"tensor<{kind}>"
    return f'%{name} = "tosa.const"() <{{values = dense<{value}> : {kind}}}> : () -> {kind}\n'


def test_shape_operators_follow_dynamic_sizes():
    expected = {
        "add_shape": lambda a, b: a + b,
        "sub_shape": lambda a, b: a - b,
        "mul_shape": lambda a, b: a * b,
        "div_ceil_shape": lambda a, b: -(-a // b),
        "div_floor_shape": lambda a, b: a // b,
        "mod_shape": lambda a, b: a % b,
        "max_shape": max,
        "min_shape": min,
        "exp2_shape": lambda a, _: 2**a,
        "log2_ceil_shape": lambda a, _: (a - 1).bit_length(),
        "log2_floor_shape": lambda a, _: a.bit_length() - 1,
    }
    program, one = Program(), "!tosa.shape<1>"
    x, unit = program.input(random(2, 2)), program.input(random(1))
    x.type = "tensor<?x?xf32>"
    dims = [program.op("tosa.dim", [x], one, axis=f"{axis} : i32") for axis in (1, 0)]
    first = program.op("tosa.const", [], "tensor<1xi32>", values="dense<1> : tensor<1xi32>")
    both = program.op("tosa.concat_shape", dims, "!tosa.shape<2>")
    rows = program.op("tosa.slice_shape", [both, first, first], one)
    for name in expected:
        size = program.op(f"tosa.{name}", [rows] if "2" in name else [rows, dims[0]], one)
        program.output(program.op("tosa.tile", [unit, size], "tensor<?xf32>"))
    program.output(program.op("tosa.reshape", [x, both], x.type))
    model = compile_text(program.text())
    for a, b in (7, 3), (8, 5):
        inputs = [random(a, b), random(1)]
        tiles = [np.tile(inputs[1], f(a, b)) for f in expected.values()]
        assert_matches(model.run(inputs), [*tiles, inputs[0].reshape(b, a)])


def test_dynamic_sizes_broadcast_and_unranked_results_get_ranks():
    model = compile_text("""func.func @f(%a: tensor<?x?xf32>, %b: tensor<?x3xf32>)
        -> tensor<*xf32> {
      %s = tosa.sub %a, %b : (tensor<?x?xf32>, tensor<?x3xf32>) -> tensor<*xf32>
      %r = tosa.abs %s : (tensor<*xf32>) -> tensor<*xf32>
      return %r : tensor<*xf32> }""")
    for shape, rows in ((4, 3), 4), ((1, 3), 4), ((4, 1), 1):
        a, b = random(*shape), random(rows, 3)
        assert_matches(model.run([a, b]), [np.abs(a - b)])
    with pytest.raises(
        stickle.Error, match=r"tosa.sub 'line 3': size 4 does not broadcast to size 2"
    ):
        model.run([random(2, 3), random(4, 3)])


def test_control_flow_and_variables():
    """Adds 1 to x, and x to a variable, until x reaches a limit; negates an x that is past it."""
    t, b = "tensor<1xi32>", "tensor<1xi1>"
    model = compile_text(f"""tosa.variable @total = dense<100> : {t}
    func.func @main(%x: {t}, %limit: {t}) -> ({t}, {t}) {{
      {constant("one", 1, "1xi32")}
      %past = tosa.greater %x, %limit : ({t}, {t}) -> {b}
      %start = "tosa.cond_if"(%past, %x) ({{ ^bb0(%a: {t}):
        %n = tosa.bitwise_not %a : ({t}) -> {t}
        tosa.yield %n : {t}
      }}, {{ ^bb0(%a: {t}): tosa.yield %a : {t} }}) : ({b}, {t}) -> {t}
      %end = "tosa.while_loop"(%start) ({{ ^bb0(%i: {t}):
        %more = tosa.greater %limit, %i : ({t}, {t}) -> {b}
        tosa.yield %more : {b}
      }}, {{ ^bb0(%i: {t}):
        %old = tosa.variable_read @total : {t}
        %new = tosa.add %old, %i : ({t}, {t}) -> {t}
        tosa.variable_write @total, %new : {t}
        %next = tosa.add %i, %one : ({t}, {t}) -> {t}
        tosa.yield %next : {t}
      }}) : ({t}) -> {t}
      %sum = tosa.variable_read @total : {t}
      return %end, %sum : {t}, {t} }}""")
    total = 100
    for x, limit in (2, 6), (9, 4), (5, 5):
        total += sum(range(~x if x > limit else x, limit))
        assert_matches(model.run([np.int32([x]), np.int32([limit])]), np.int32([[limit], [total]]))


def test_unsigned_and_quantized_types():
    q = "tensor<4x!quant.uniform<i8:f32, 0.5>>"
    text = f"""func.func @main(%x: tensor<4xui8>, %f: tensor<4xf32>)
        -> ({q}, tensor<4xf32>, tensor<4xui8>) {{
      {constant("m", 2**30, "1xi32")} {constant("s", 30, "1xi8")}
      {constant("in", -128, "1xi8")} {constant("out", 0, "1xi8")}
      %r = tosa.rescale %x, %m, %s, %in, %out {{scale32 = true, per_channel = false,
        rounding_mode = INEXACT_ROUND, input_unsigned = true, output_unsigned = false}}
        : (tensor<4xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> {q}
      %w = tosa.cast %x : (tensor<4xui8>) -> tensor<4xf32>
      %n = tosa.cast %f : (tensor<4xf32>) -> tensor<4xui8>
      return %r, %w, %n : {q}, tensor<4xf32>, tensor<4xui8> }}"""
    x = np.uint8([0, 127, 128, 255])
    expected = [np.int8([-128, -1, 0, 127]), np.float32(x), np.uint8([0, 2, 200, 255])]
    assert_matches(run_text(text, x, np.float32([-3, 2.5, 200, 999])), expected)


def test_apply_scale():
    program, x = Program(), random(9, dtype=np.int32) << 20
    operands = [
        program.input(each)
        for each in (x, np.full(9, 2**30 + 5, np.int32), np.full(9, 45, np.int8))
    ]
    for mode in "SINGLE", "INEXACT", "DOUBLE":
        rounding = f"#tosa.rounding_mode<{mode}_ROUND>"
        program.output(
            program.op("tosa.apply_scale", operands, operands[0].type, rounding_mode=rounding)
        )
    once = np.int64(x) * (2**30 + 5) + 2**44
    twice = once + np.where(x >= 0, 2**30, -(2**30))
    assert_matches(program.run(), np.int32([once >> 45, once >> 45, twice >> 45]))


def quantized_module(zero):
    """Each kind of quantization_info, on zero-point operands of this value, or on none."""
    program = Program()
    x, weights = random(1, 3, 3, 2, dtype=np.int8), random(1, 1, 1, 2, dtype=np.int8)
    image, matrix = program.input(x), program.input(x[0])
    program.line(constant("z", zero or 0, "1xi8"))
    byte = type(image)("%z", "tensor<1xi8>")
    zeros = [] if zero is None else [byte, byte]

    def add(name, operands, result, info, **attributes):
        program.output(program.op(name, operands, result, quantization_info=info, **attributes))

    steps = {
        "stride": "array<i64: 1, 1>",
        "dilation": "array<i64: 1, 1>",
        "pad": "array<i64: 0, 0, 0, 0>",
    }
    steps |= {} if zero is None else {"acc_type": "i32"}
    operands = [image, program.input(weights), program.input(np.int32([0])), *zeros]
    add(
        "tosa.conv2d",
        operands,
        "tensor<1x3x3x1xi32>",
        "#tosa.conv_quant<input_zp = 5, weight_zp = -3>",
        **steps,
    )
    operands = [matrix, program.input(x[0].swapaxes(1, 2)), *zeros]
    add("tosa.matmul", operands, "tensor<3x3x3xi32>", "#tosa.matmul_quant<a_zp = 5, b_zp = 2>")
    add(
        "tosa.negate", [image, *zeros], image.type, "#tosa.unary_quant<input_zp = 5, output_zp = 9>"
    )
    amounts = program.op(
        "tosa.const_shape", [], "!tosa.shape<6>", values="dense<1> : tensor<6xindex>"
    )
    add(
        "tosa.pad",
        [matrix, amounts, *zeros[:1]],
        "tensor<5x5x4xi8>",
        "#tosa.pad_quant<input_zp = 5>",
    )
    wide = np.int32(x) - 5
    conv = (wide * (np.int32(weights) + 3)).sum(3, np.int32, keepdims=True)
    product = wide[0] @ (wide[0] + 3).swapaxes(1, 2)
    return program, [conv, product, np.int8(9 - wide), np.pad(x[0], 1, constant_values=5)]


@pytest.mark.parametrize("zero", [None, 0])
def test_quantization_info_supplies_zero_points(zero):
    program, expected = quantized_module(zero)
    assert_matches(program.run(), expected)


def test_quantization_info_must_agree_with_operands():
    with pytest.raises(stickle.Error, match=r"weight_zp = -3 .* conflicts with its operand, 5"):
        quantized_module(5)[0].run()


def in_environment(environment, op="tosa.abs %x", kind="4xbf16"):
    version, level, profiles, extensions = environment.split(";")
    return f"""module attributes {{tosa.target_env = #tosa.target_env<
        specification_version = "{version}", level = "{level}",
        profiles = [{profiles}], extensions = [{extensions}]>}} {{
      func.func @main(%x: tensor<{kind}>) -> tensor<{kind}> {{
        %r = {op} : (tensor<{kind}>) -> tensor<{kind}>
        return %r : tensor<{kind}> }} }}"""


@pytest.mark.parametrize("extensions", ["bf16", "mxfp_conv", "mxfp, mxfp_conv, shape", ""])
def test_an_environment_that_allows_the_module(extensions):
    text, x = in_environment(f"1.1.draft;8k;pro_fp;{extensions}", kind="4xf32"), random(4)
    assert_matches(run_text(text, x), [np.abs(x)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (in_environment("1.0;8k;pro_fp;fft"), "tosa.abs.* requires.*bf16"),
        (in_environment("1.0;8k;pro_int;int4", kind="4xf32"), "tosa.abs.* requires.*pro_fp"),
        (in_environment("1.0;8k;pro_fp;fft", kind="1x1x1x1x1x1x1xf32"), "tosa.abs.*MAX_RANK"),
        (in_environment("1.0;8k;pro_fp;mxfp", kind="4xf32"), "mxfp.*version 1.0"),
        (
            in_environment("1.0;8k;pro_fp;bf16", "tosa.reshape %x {new_shape = array<i64: 4>}"),
            "export the model again",
        ),
        (in_environment("1.0;8k;pro_fp;bf16", "tosa.fully_connected %x"), "export the model again"),
        (
            in_environment(
                "1.0;8k;pro_fp;bf16",
                'tosa.custom %x {operator_name = "mine", domain_name = "us",'
                ' implementation_attrs = ""}',
            ),
            "custom operators are not supported, and this is 'mine'",
        ),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_refusals(text, message):
    with pytest.raises(stickle.Error, match=message):
        compile_text(text)


@pytest.mark.parametrize("name", ["gather", "scatter", "intdiv"])
def test_data_that_tosa_leaves_unpredictable_fails_the_call(name):
    program = Program()
    values, indices = program.input(random(1, 2, 3)), program.input(np.int32([[0, 2]]))
    operands = {
        "gather": [values, indices],
        "scatter": [values, indices, values],
        "intdiv": [indices] * 2,
    }
    program.output(program.op(f"tosa.{name}", operands[name], operands[name][0].type))
    with pytest.raises(stickle.Error, match=f"tosa.{name} 'line 2': .*(out of bounds|is zero)"):
        program.run()
