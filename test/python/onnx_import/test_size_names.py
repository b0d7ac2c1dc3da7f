"""A size's name is a hint: only the sizes that a graph needs to be equal must be."""

import tempfile

import numpy as np
import onnx
import pytest

import stickle
from oracle import check, compile_model, parse, random, run_onnxruntime
from stickle._command import run_command


def feed(**shapes):
    return {name: random(*shape) for name, shape in shapes.items()}


def agree(model, *input_sets, **options):
    return check(model, *input_sets, oracle=run_onnxruntime, **options)


def imported(model):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        return run_command(["compile", file.name, "--emit=import"], stacklevel=1)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Neg(a)  z = Relu(b)",
        "y = Neg(a)  z = Relu(y)",
        "y = Concat<axis=1>(a, b)  z = Concat<axis=1>(b, y)",
        "y = Shape(a)  z = Shape(b)",
        "p = Shape(a)  q = Shape(b)  y = Equal(p, q)  z = Sub(p, q)",
        "p = Concat<axis=1>(a, b)  q = Concat<axis=1>(b, a)  y = Add(p, q)  z = Neg(y)",
        "p = ReduceSum(a, one)  y = Add(p, b)  z = Neg(a)",
        "t = Transpose<perm=[0,2,1]>(b)  y = MatMul(a, t)  z = Neg(y)",
    ],
)
def test_sizes_that_never_meet_may_differ(nodes):
    model = parse(f"(float[B,S,4] a, float[B,S,4] b) => (y, z) {{ {nodes} }}", one=[1])
    agree(model, *(feed(a=(2, 3, 4), b=(2, length, 4)) for length in (3, 0, 1, 5)))


def test_one_input_may_repeat_a_name():
    model = parse("(float[N,N] x) => (float[N,N] y) { y = Transpose(x) }")
    agree(model, feed(x=(2, 5)), feed(x=(3, 3)))
    agree(model, feed(x=(2, 5)), shapes={"x": (2, 5)})


def test_names_of_results_bind_nothing():
    graph = """(float[N] x) => (float[N] y) <float[N] twice> {
        twice = Concat<axis=0>(x, x)  y = Neg(twice)
    }"""
    agree(parse(graph), feed(x=(3,)))


@pytest.mark.parametrize(
    ("nodes", "a", "b"),
    [
        ("p = Flatten<axis=0>(a)  q = Flatten<axis=0>(b)  y = Add(p, q)", (2, 3), (3, 2)),
        ("s = Shape(b)  y = Reshape(a, s)", (2, 3), (3, 2)),
        ("p = Slice(a, zero, two)  q = Slice(b, zero, two)  y = Add(p, q)", (4, 3), (5, 3)),
        (
            "p = Slice(a, zero, end, zero, two)  q = Slice(b, zero, end, zero, two)  y = Add(p, q)",
            (3, 2),
            (4, 2),
        ),
    ],
)
def test_only_what_meets_must_be_equal(nodes, a, b):
    graph = f"(float[M,N] a, float[M,N] b) => (y) {{ {nodes} }}"
    agree(parse(graph, zero=[0], two=[2], end=[2**62]), feed(a=a, b=b), feed(a=a, b=a))


def merged_decoder():
    """As optimum merges two decoders: the first call has a cache of any length, and ignores it."""
    graph = """(float[B,T,4] x, float[B,S,4] encoded, float[B,S] mask, float[B,S,4] cache,
                bool[1] cached) => (float[B,T,4] y, float[B,S,4] present) {
        y, present = If(cached) <
            then_branch = later () => (a, none) {
                turned = Transpose<perm=[0,2,1]>(cache)
                scores = MatMul(x, turned)  wide = Unsqueeze(mask, one)  masked = Add(scores, wide)
                weights = Softmax(masked)  a = MatMul(weights, cache)  none = Identity(empty)
            },
            else_branch = first () => (b, keys) {
                keys = MatMul(encoded, w)  turned = Transpose<perm=[0,2,1]>(keys)
                scores = MatMul(x, turned)  wide = Unsqueeze(mask, one)  masked = Add(scores, wide)
                weights = Softmax(masked)  b = MatMul(weights, keys)
            }>
    }"""
    return parse(graph, one=[1], w=random(4, 4), empty=random(0, 1, 4))


def test_a_branch_binds_only_the_sizes_that_it_uses():
    def call(cached, encoded, cache):
        shapes = feed(x=(2, 1, 4), encoded=encoded, mask=(2, 3), cache=cache)
        return shapes | {"cached": np.array([cached])}

    whole, empty = (2, 3, 4), (1, 0, 4)
    model = agree(merged_decoder(), call(False, whole, empty), call(True, empty, whole))
    message = r"input 'cache' has size 5 on axis 1 \('S'\), .* expects 3, .* input 'mask'$"
    with pytest.raises(stickle.Error, match=message):
        model.run(call(True, whole, (2, 5, 4)))


def accumulator(step):
    graph = f"""(float[N] start, float[N] x, int64 steps) => (y) {{
        y = Loop(steps, "", start) <body = step (int64 i, bool go, float[?] state) => (on, next) {{
            on = Identity(go)  next = {step}
        }}>
    }}"""
    return parse(graph)


def test_a_loop_binds_sizes_only_if_it_runs():
    def call(start, x, steps):
        return feed(start=(start,), x=(x,)) | {"steps": np.array(steps)}

    agree(accumulator("Identity(x)"), call(2, 5, 0), call(2, 5, 2))
    agree(accumulator("Concat<axis=0>(state, x)"), call(2, 5, 3))
    for step in ("Add(state, x)", "Add(x, state)"):
        model = agree(accumulator(step), call(2, 5, 0), call(3, 3, 4))
        assert model.outputs[0].shape == ("N",)
        with pytest.raises(stickle.Error, match=r"Add 'next': input 'x' has size 5 .* expects 2"):
            model.run(call(2, 5, 1))


@pytest.mark.parametrize("node", ["Add(a, b)", "Concat<axis=1>(a, b)", "Gemm<transA=1>(a, b)"])
def test_sizes_that_meet_must_be_equal(node):
    model = parse(f"(float[N,2] a, float[N,2] b) => (y) {{ y = {node} }}")
    compiled = agree(model, feed(a=(3, 2), b=(3, 2)))
    for rows in (0, 2, 4000):
        message = rf"'y': input 'b' has size {rows} on axis 0 \('N'\), .* expects 3, .* input 'a'$"
        with pytest.raises(stickle.Error, match=message):
            compiled.run(feed(a=(3, 2), b=(rows, 2)))


def test_sizes_that_meet_become_one():
    graph = """(float[B,S] a, float[B,S] b) => (y) {
        batch = Shape<end=1>(a)  shape = Concat<axis=0>(batch, rest)
        same = Reshape(b, shape)  y = Add(a, same)
    }"""
    text = imported(parse(graph, rest=[-1]))
    assert text.count("linalg.generic") == 1
    assert "tensor.extract" not in text
    assert "floordivsi" not in text


def test_broadcasting_sizes_of_one_name_takes_an_option():
    model = parse("(float[N,2] a, float[N,2] b) => (y) { y = Sub(a, b) }")
    calls = [feed(a=(a, 2), b=(b, 2)) for a, b in [(3, 1), (1, 3), (1, 0)]]
    usual = compile_model(model)
    for inputs in calls:
        with pytest.raises(stickle.Error, match=r"input 'b' has size .* --accept 'broadcast'"):
            usual.run(inputs)
    agree(model, *calls, feed(a=(3, 2), b=(3, 2)), accept=["broadcast"])
    agree(model, calls[0], shapes={"a": (3, 2), "b": (1, 2)})


def test_a_rank_may_follow_from_the_names_alone():
    graph = """(float[N] a, float[N] b) => (y) {
        n = Shape(a)  m = Shape(b)  gap = Sub(n, m)  length = Add(gap, two)
        shape = Expand(one, length)  y = Expand(a, shape)
    }"""
    model = agree(parse(graph, one=[1], two=[2]), feed(a=(3,), b=(3,)))
    with pytest.raises(stickle.Error, match="input 'b' has size 4 on axis 0"):
        model.run(feed(a=(3,), b=(4,)))


def test_braces_in_names_take_no_values():
    model = parse("(float[N] a, float[N] b) => (y) { y = Add(a, b) }")
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "{}{}"
    with pytest.raises(stickle.Error, match=r"size 3 on axis 0 .* expects 2,"):
        compile_model(model).run(feed(a=(2,), b=(3,)))


def test_names_in_mlir_are_checked(tmp_path):
    port = '{{nn.port = {{name = "{}", shape = ["n"]}}}}'.format
    with open(tmp_path / "model.mlir", "w") as file:
        file.write(f"""func.func @main(%a: tensor<?xf32> {port("a")}, %b: tensor<?xf32> {port("b")})
            -> tensor<?xf32> {{
            %y = arith.addf %a, %b : tensor<?xf32>  return %y : tensor<?xf32> }}""")
    with pytest.raises(stickle.Error, match=r"input 'b' has size 2 on axis 0 \('n'\)"):
        stickle.compile(tmp_path / "model.mlir").run(feed(a=(3,), b=(2,)))
