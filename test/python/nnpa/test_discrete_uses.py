"""Arithmetic whose results become indices or truth values, where 10 bits are too few."""

import numpy as np
import pytest

from oracle import check, compile_model, parse, random, run_onnxruntime

from .offloading import nodes_on, reasons_for_cpu

TABLE = random(400, 64)
DISTANCES = np.arange(0, 100_000, 7)


def offloaded(compiled):
    return {node["name"] for node in nodes_on("nnpa", compiled)}


def check_under_all(model, inputs, tolerance=0):
    options = {"nnpa": "z17", "placement": "all", "oracle": run_onnxruntime}
    return check(model, inputs, tolerance=tolerance, **options)


def away_from_edges(buckets):
    """Two float32 logarithms may differ in their last bit."""
    return np.abs(buckets - np.round(buckets)) > 1e-3


BUCKETS = "f = Cast<to=1>(d)  p = Add(f, one)  l = Log(p)  s = Mul(l, scale)"


@pytest.mark.parametrize(
    "use",
    [
        "i = Cast<to=7>(s)  y = Gather(table, i)",
        "y = Cast<to=7>(s)",
        "r = Floor(s)  i = Cast<to=6>(r)  j = Add(i, i)  k = Sub(j, i)  y = Gather(table, k)",
        "n = Cast<to=5>(s)  i = Cast<to=7>(n)  y = Gather(table, i)",
        "u = Unsqueeze(s, last)  above = Greater(u, edges)  n = Cast<to=7>(above)"
        "  i = ReduceSum<keepdims=0>(n, last)  y = Gather(table, i)",
        'i = Cast<to=7>(s)  y = ScatterElements<reduction="max">(zeros, i, d)',
    ],
    ids=["gather", "output", "floor", "narrow", "comparisons", "scatter"],
)
def test_buckets_are_exact(use):
    constants = {"one": np.float32(1), "scale": np.float32(29.3), "table": TABLE, "last": [-1]}
    constants |= {"edges": np.arange(399, dtype=np.float32), "zeros": np.zeros(400, np.int64)}
    model = parse(f"(int64[N] d) => (y) {{ {BUCKETS}  {use} }}", **constants)
    distances = DISTANCES[away_from_edges(np.log(DISTANCES + 1) * 29.3)]
    compiled = check_under_all(model, {"d": distances})
    assert "computes indices" in reasons_for_cpu(compiled)["Log"]


def test_buckets_of_a_float_input_are_exact_too():
    model = parse(
        "(float[N] d) => (y) { s = Mul(d, scale)  i = Cast<to=7>(s)  y = Gather(table, i) }",
        scale=np.float32(0.003),
        table=TABLE,
    )
    check_under_all(model, {"d": np.float32(DISTANCES)})


def test_position_buckets_from_a_size_leave_the_layers_offloaded():
    """As in T5, the logarithm of distance 0 is infinite, and is discarded."""
    model = parse(
        """(float[N,64] x) => (y) {
            shape = Shape(x)  n = Gather(shape, zero)  d = Range(zero, n, one)
            f = Cast<to=1>(d)  l = Log(f)  s = Mul(l, scale)  far = Cast<to=7>(s)
            isNear = Less(d, one)  i = Where(isNear, d, far)  bias = Gather(table, i)
            [product] p = MatMul(x, w)  [add] y = Add(p, bias) }""",
        zero=np.int64(0),
        one=np.int64(1),
        scale=np.float32(11.3),
        table=TABLE,
        w=random(64, 64) / 8,
    )
    assert offloaded(check_under_all(model, {"x": random(50, 64)}, 2e-3)) == {"product", "add"}


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Mul(f, frequencies)  y = Sin(a)",
        "row = Unsqueeze(frequencies, first)  a = MatMul(f, row)  y = Cos(a)",
        "a = Div(f, seven)  y = Floor(a)",
        "a = Add(f, seven)  y = Mod<fmod=1>(a, seven)",
        "t = Transpose(f)  a = Sub(f, t)  near = Less(a, seven)  y = Where(near, seven, f)",
    ],
    ids=["sinusoids", "rotary", "blocks", "remainders", "window"],
)
def test_positions_keep_their_digits(nodes):
    model = parse(
        f"(int64[N,1] at) => (y) {{ f = Cast<to=1>(at)  {nodes} }}",
        frequencies=np.float32(1e4 ** -np.linspace(0, 1, 128)),
        seven=np.float32(7),
        first=[0],
    )
    check_under_all(model, {"at": np.arange(5000, 5100)[:, None]}, 1e-6)


@pytest.mark.parametrize("states", ["s, x", "x, s"])
def test_buckets_that_pass_through_a_loop(states):
    """The other state only adds to the result, so it is offloaded."""
    first, second = states.split(", ")
    types = {"s": "float[N]", "x": "float[N,64]"}
    steps = {"s": "Add(old_s, one)", "x": "Tanh(old_x)"}
    model = parse(
        f"""(int64[N] d, float[N,64] x) => (y) {{ {BUCKETS}
            last_{first}, last_{second} = Loop(trips, , {states}) <body = step (
                    int64 i, bool c, {types[first]} old_{first}, {types[second]} old_{second})
                => (bool more, {types[first]} new_{first}, {types[second]} new_{second}) {{
                more = Identity(c)  new_s = {steps["s"]}  [tanh] new_x = {steps["x"]} }}>
            at = Cast<to=7>(last_s)  row = Gather(table, at)  [add] y = Add(row, last_x) }}""",
        one=np.float32(1),
        scale=np.float32(29.3),
        table=TABLE,
        trips=np.int64(3),
    )
    distances = DISTANCES[away_from_edges(np.log(DISTANCES + 1) * 29.3)][::50]
    compiled = check_under_all(model, {"d": distances, "x": random(len(distances), 64)}, 2e-3)
    assert offloaded(compiled) == {"tanh", "add"}


def test_a_small_product_may_compute_indices():
    model = parse(
        """(int64[N,2] at) => (y) {
            f = Cast<to=1>(at)  s = MatMul(f, strides)  y = Cast<to=7>(s) }""",
        strides=np.float32([[1000], [1]]),
    )
    check_under_all(model, {"at": np.random.randint(0, 1000, (99, 2))})


@pytest.mark.parametrize(
    "start, kind, end",
    [
        ("f = Cast<to=1>(x)  [scale] a = Mul(f, c)", "uint8[N,64]", "y = ArgMax<axis=1>(t)"),
        ("e = Gather(table, x)  [scale] a = Mul(e, c)", "int64[N]", "v, y = TopK(t, k)"),
        ("f = Cast<to=1>(x)  [scale] a = Mul(f, c)", "uint8[N,64]", "y = Cast<to=2>(t)"),
    ],
    ids=["pixels to a class", "tokens to tokens", "pixels to pixels"],
)
def test_a_network_from_integers_to_integers_is_offloaded(start, kind, end):
    model = parse(
        f"({kind} x) => (y) {{ {start}  [layer] p = MatMul(a, w)  [tanh] t = Tanh(p)  {end} }}",
        c=np.float32(0.3),
        table=TABLE,
        w=random(64, 64),
        k=[3],
    )
    compiled = compile_model(model, nnpa="z16", placement="all")
    assert offloaded(compiled) >= {"layer", "tanh"}


def test_a_rule_cannot_offload_index_arithmetic(tmp_path):
    (tmp_path / "log.json").write_text('{"rules": [{"op": "Log", "device": "nnpa"}]}')
    model = parse("(int64[N] d) => (y) { f = Cast<to=1>(d)  l = Log(f)  y = Cast<to=7>(l) }")
    with pytest.warns(UserWarning, match="stays on the CPU.*computes indices"):
        compile_model(model, nnpa="z16", placement=tmp_path / "log.json")


def deciding(nodes):
    """`nodes` make `d` of `p`. The features are picked, so the CPU's product is exact."""
    return parse(
        f"""(float[512,256] x) => (y) {{
            [pick] p = MatMul(x, features)  {nodes}  [leaves] y = MatMul(d, values) }}""",
        features=np.eye(256, dtype=np.float32)[:, np.random.permutation(256)],
        bounds=random(256),
        order=np.random.permutation(256),
        values=random(256, 256),
        zero=np.float32(0),
        half=np.float32(0.5),
    )


@pytest.mark.parametrize(
    "nodes",
    [
        "c = Less(p, bounds)  d = Cast<to=1>(c)",
        "q = Sub(p, bounds)  c = GreaterOrEqual(q, zero)  d = Cast<to=1>(c)",
        "t = Transpose(p)  u = Transpose(x)  c = Equal(t, u)  e = Cast<to=1>(c)  d = Transpose(e)",
        "c = Less(p, bounds)  d = Where(c, half, x)",
        "g = Gather<axis=1>(p, order)  c = Less(g, bounds)  d = Cast<to=1>(c)",
        "d = ThresholdedRelu(p)",
        "q = Add(p, bounds)  d = Sign(q)",
        "q = Mul(p, bounds)  i = Cast<to=7>(q)  d = Cast<to=1>(i)",
    ],
)
def test_auto_keeps_a_compared_product_on_the_cpu(nodes):
    model = deciding(nodes)
    compiled = check(
        model, {"x": random(512, 256)}, tolerance=2e-3, nnpa="z16", oracle=run_onnxruntime
    )
    assert "comparison" in reasons_for_cpu(compiled)["MatMul"]
    assert "leaves" in offloaded(compiled)
    assert "pick" in offloaded(compile_model(model, nnpa="z16", placement="all"))


def test_auto_keeps_a_projection_before_trees_on_the_cpu():
    model = parse(
        """(float[4096,256] x) => (y) {
            p = MatMul(x, features)
            y = ai.onnx.ml.TreeEnsembleRegressor<n_targets=1, nodes_treeids=[0, 0, 0],
                nodes_nodeids=[0, 1, 2], nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
                nodes_featureids=[5, 0, 0], nodes_values=[1.0, 0.0, 0.0],
                nodes_truenodeids=[1, 0, 0], nodes_falsenodeids=[2, 0, 0], target_treeids=[0, 0],
                target_nodeids=[1, 2], target_ids=[0, 0], target_weights=[-1.0, 1.0]>(p) }""",
        features=np.eye(256, dtype=np.float32),
    )
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    inputs = {"x": 1 + random(4096, 256) / 1000}
    compiled = check(model, inputs, tolerance=0, nnpa="z16", oracle=run_onnxruntime)
    assert "comparison" in reasons_for_cpu(compiled)["MatMul"]


@pytest.mark.parametrize(
    "nodes",
    [
        *(f"d = {op}(p)" for op in ("Relu", "LeakyRelu", "Elu", "Selu", "Celu")),
        *(f"d = {op}(p)" for op in ("Softplus", "HardSwish", "Mish")),
        "d = PRelu(p, bounds)",
        "c = Greater(p, zero)  s = Mul(p, half)  d = Where(c, p, s)",
        "c = IsNaN(p)  d = Where(c, zero, x)",
        "c = IsInf(p)  d = Where(c, zero, x)",
    ],
)
def test_an_activation_is_no_comparison(nodes):
    assert "pick" in offloaded(compile_model(deciding(nodes), nnpa="z16"))
