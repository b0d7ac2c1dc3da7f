import numpy as np
import onnx
import pytest

import stickle
from interfaces.commands import succeed
from oracle import check, compile_model, parse, random, run_onnxruntime


def test_branches_may_differ_in_size():
    graph = """(float[N] x, bool c) => (z) {
        y = If(c) <
            then_branch = a () => (float[?] twice) { twice = Concat<axis=0>(x, x) },
            else_branch = b () => (float[?] fixed) { fixed = Identity(k) }>
        z = Neg(y)
    }"""
    inputs = [{"x": random(4), "c": np.array(c)} for c in (True, False)]
    check(parse(graph, k=random(3)), *inputs, oracle=run_onnxruntime)


def after_squeeze(nodes, output="y"):
    """PyTorch's `s = x.squeeze(0)` on a dynamic size, which leaves any size but 1 alone."""
    graph = f"""(float[N,4] x) => ({output}) {{
        n = Shape<end=1>(x)
        single = Equal(n, one)
        s = If(single) <
            then_branch = a () => (squeezed) {{ squeezed = Squeeze(x, zero) }},
            else_branch = b () => (same) {{ same = Identity(x) }}>
        {nodes}
    }}"""
    numbers = {"zero": [0], "one": [1], "flat": [-1], "w": random(4, 3)}
    return parse(graph, **numbers)


def test_branches_of_different_rank_meet_again():
    nodes = """a = MatMul(s, w)  other = Neg(x)  b = Relu(a)
        t = If(single) <then_branch = c () => (p) { p = Squeeze(other, zero) },
                        else_branch = d () => (q) { q = Identity(other) }>
        c = MatMul(t, w)  d = Add(b, c)  e = Reshape(d, flat)  y = Tanh(e)"""
    check(after_squeeze(nodes), *({"x": random(n, 4)} for n in (1, 3)), oracle=run_onnxruntime)


@pytest.mark.parametrize(
    ("nodes", "output", "served", "refused"),
    [
        ("r = Relu(s)  y = Gemm(r, w)", "y", 3, 1),
        ("row = ReduceSum<keepdims=0>(x, zero)  y = Concat<axis=0>(s, row)", "y", 1, 3),
        ("y = Relu(s)", "float[N,4] y", 3, 1),
        ("y = Relu(s)", "float[4] y", 1, 3),
    ],
)
def test_the_branch_whose_rank_fits_is_compiled(nodes, output, served, refused):
    compiled = check(after_squeeze(nodes, output), {"x": random(served, 4)})
    with pytest.raises(stickle.Error, match="If 's': its branches give different ranks"):
        compiled.run([random(refused, 4)])


def test_a_loop_ends_by_its_data_and_its_states_grow():
    graph = """(float[N] x, float limit, int64 most) => (total, history, steps) {
        go = Less(zero, limit)
        total, history, steps = Loop(most, go, zero, x) <body = step
            (int64 i, bool c, float sum, float[?] seen) => (bool more, float next, float[?] longer, float[?] piece) {
            next = Add(sum, one)
            piece = Mul(x, next)
            longer = Concat<axis=0>(seen, piece)
            more = Less(next, limit)
        }>
    }"""  # noqa: E501
    model = parse(graph, zero=np.float32(0), one=np.float32(1))
    inputs = [
        {"x": random(3), "limit": np.array(limit, np.float32), "most": np.array(most)}
        for limit, most in [(1, 9), (70, 1000), (70, 17)]
    ]
    compiled = check(model, *inputs, oracle=run_onnxruntime)
    total, history, steps = compiled.run(inputs[0] | {"most": np.array(0)})
    assert (total, history.shape, steps.shape) == (0, (3,), (0, 3))


def test_nested_loops_swap_their_states():
    graph = """(float[2] x, float[2] z, int64 n) => (a, b) {
        a, b = Loop(n, "", x, z) <body = outer
            (int64 i, bool c, float[2] p, float[2] q) => (bool c1, float[2] q1, float[2] p1) {
            c1 = Identity(c)
            q1 = Identity(q)
            p1 = Loop(i, "", p) <body = inner (int64 j, bool d, float[2] s) => (bool d1, float[2] t) {
                d1 = Identity(d)
                t = Add(s, q)
            }>
        }>
    }"""  # noqa: E501
    inputs = [{"x": random(2), "z": random(2), "n": np.array(n)} for n in (0, 1, 5)]
    check(parse(graph), *inputs, oracle=run_onnxruntime)


def test_scan_outputs_must_keep_their_size():
    graph = """(float[N] x, int64 n) => (y) {
        y = Loop(n, "") <body = step (int64 i, bool c) => (bool d, float[?] piece) {
            d = Identity(c)
            end = Unsqueeze(i, zero)
            piece = Slice(x, zero, end)
        }>
    }"""
    model = compile_model(parse(graph, zero=np.int64([0])))
    with pytest.raises(stickle.Error, match="Loop 'y': a scan output has size 1 in one step and 0"):
        model.run([random(5), np.array(3)])


def test_scan_axes_and_directions():
    graph = """(float[3] s, float[3,T] x, float[T,3] z) => (last, y) {
        last, y = Scan<num_scan_inputs=2, scan_input_axes=[1, 0], scan_input_directions=[1, 0],
            scan_output_axes=[-1], scan_output_directions=[1],
            body = step (float[3] old, float[3] a, float[3] b) => (float[3] new, float[3] out) {
            scaled = Mul(old, a)
            new = Add(scaled, b)
            out = Neg(new)
        }>(s, x, z)
    }"""
    inputs = [{"s": random(3), "x": random(3, t), "z": random(t, 3)} for t in (1, 6)]
    check(parse(graph), *inputs, oracle=run_onnxruntime)


@pytest.mark.parametrize(
    ("start", "stride", "test", "is_counted"),
    [
        (0, 1, "Less(real_next, real_bound)", True),
        (3, 1, "Less(real_next, real_bound)", True),
        (0, 1, "LessOrEqual(next, bound)", True),
        (1, 1, "Greater(bound, t)", True),
        (0, 1, "Less(real_next, fraction)", False),
        (0, 2, "Less(next, bound)", False),
        (0, 1, "Less(bound, next)", False),
    ],
)
def test_a_loop_that_tests_a_counter(start, stride, test, is_counted, tmp_path):
    model = parse(
        f"""(float[N] x) => (end, total, seen) {{
            shape = Shape(x)  size = Squeeze(shape)  bound = Cast<to=6>(size)
            real_bound = Cast<to=1>(bound)
            end, total, seen = Loop(most, yes, start, fraction) <body = step (
                int64 i, bool going, int32 t, float sum) => (bool more, int32 next, float added,
                int32 piece) {{
                next = Add(t, stride)  real_next = Cast<to=1>(next)  more = {test}
                added = Add(sum, real_next)  piece = Identity(t) }}> }}""",
        most=7,
        yes=True,
        start=np.int32(start),
        stride=np.int32(stride),
        fraction=np.float32(2.5),
    )
    inputs = [{"x": random(size)} for size in (0, 1, 2, 5, 9)]
    check(model, *inputs, oracle=run_onnxruntime)
    onnx.save(model, tmp_path / "model.onnx")
    text = succeed("compile", tmp_path / "model.onnx", "--emit", "import")
    assert ("scf.while" not in text) == is_counted
