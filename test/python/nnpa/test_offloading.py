"""Each family of ONNX operators goes to the accelerator, and gives ONNX Runtime's numbers."""

import numpy as np
import pytest

from oracle import check, parse, random, run_onnxruntime

from .offloading import check_offloaded, count_conversions, emit_zhigh, nodes_on, reasons_for_cpu

both_levels = pytest.mark.parametrize("level", ["z16", "z17"])


def weights(*shape):
    return random(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))


def integers(*numbers):
    return np.array(numbers, np.int64)


def test_a_perceptron_is_converted_only_at_its_ends():
    model = parse(
        """(float[N,70] x) => (y) {
            a = Gemm<transB=1>(x, w1, b1)  h = Relu(a)
            p = MatMul(h, w2)  q = Add(p, b2)  y = Sigmoid(q) }""",
        w1=weights(130, 70),
        b1=random(130),
        w2=random(130, 1) / 10,
        b2=random(1),
    )
    check_offloaded(model, *({"x": random(n, 70)} for n in (1, 33, 0)))
    text = emit_zhigh(model)
    assert count_conversions(text) == 2
    assert "ScaleShift" not in text and "zhigh.Add" not in text


@both_levels
def test_products_in_every_broadcast_and_transposed_form(level):
    model = parse(
        """(float[B,3,S,20] x, float[B,3,20,9] k, float[3,20,5] u, float[20] v, float[7,20] m)
            => (stacked, partial, weighted, vector, left, both, einsum, held, held_left) {
            stacked = MatMul(x, k)  partial = MatMul(x, u)  weighted = MatMul(x, w)
            vector = MatMul(x, v)  left = MatMul(m, u)
            both = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(w, m, c)
            einsum = Einsum<equation="bhsd,bhde->ebs">(x, k)
            t = Transpose<perm=[0,1,3,2]>(stacked)  held = MatMul(t, partial)
            held_left = MatMul(n, left) }""",
        w=random(20, 66),
        c=random(66, 7),
        n=random(4, 7),
    )
    fixed = {"u": random(3, 20, 5), "v": random(20), "m": random(7, 20)}
    inputs = [
        {"x": random(b, 3, s, 20), "k": random(b, 3, 20, 9), **fixed} for b, s in ((1, 1), (2, 35))
    ]
    check_offloaded(model, *inputs, nnpa=level)
    assert ("transposeA = -1" in emit_zhigh(model, level)) == (level == "z17")


@both_levels
def test_elementwise_operators(level):
    unary = "Relu Sigmoid Tanh Exp Neg Abs LeakyRelu HardSigmoid HardSwish Softplus Softsign Mish"
    binary = "Add Sub Mul Div Min Max"
    lines = [f"{op}(x)" for op in unary.split()] + ["Log(p)", "Reciprocal(p)", "Sum(x, p, row)"]
    lines += [f"{op}(x, {y})" for op in binary.split() for y in ("p", "row", "column", "two")]
    lines += ["Sub(row, x)", "Div(two, p)", "Pow(x, two)", "Pow(x, five)", "PRelu(x, row)"]
    lines += ["Clip(x, low, two)", "LeakyRelu<alpha=3.0>(x)"]
    lines += ["Sqrt(p)", "Gelu(x)", 'Gelu<approximate="tanh">(x)']
    outputs = ", ".join(f"y{i}" for i in range(len(lines)))
    body = " ".join(f"y{i} = {line}" for i, line in enumerate(lines))
    model = parse(
        f"(float[N,5,67] x, float[N,5,67] p) => ({outputs}) {{ {body} }}",
        row=np.abs(random(67)) + 1,
        column=np.abs(random(5, 1)) + 1,
        two=np.float32(2),
        five=np.float32(5),
        low=np.float32(-1),
    )
    inputs = {"x": random(3, 5, 67), "p": np.abs(random(3, 5, 67)) + 0.5}
    on_cpu = ["Sqrt", "Gelu"] if level == "z16" else []
    check_offloaded(model, inputs, nnpa=level, on_cpu=on_cpu, tolerance=6e-3)


def test_convolutions():
    model = parse(
        """(float[N,5,H,W] x, float[N,5,19] line, float[1,5,4,5,6] cube)
            => (same, strided, upper, one, tall, dilated, patches, y1, y3, up) {
            same = Conv<pads=[1,1,1,1]>(x, w3, b)
            strided = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w3)
            upper = Conv<auto_pad="SAME_UPPER", strides=[2,3]>(x, w3, b)
            one = Conv<strides=[2,2]>(x, w1)  tall = Conv<pads=[2,0,0,3]>(x, w31)
            dilated = Conv<dilations=[2,3]>(x, w3, b)  patches = Conv<strides=[14,14]>(x, w3)
            y1 = Conv<pads=[1,1]>(line, wl, b)  y3 = Conv(cube, wc)
            up = ConvTranspose<strides=[2,2]>(x, wt) }""",
        w3=weights(66, 5, 3, 3),
        w1=weights(7, 5, 1, 1),
        w31=weights(7, 5, 3, 1),
        wl=weights(66, 5, 3),
        wc=weights(4, 5, 2, 3, 2),
        wt=weights(5, 3, 3, 3),
        b=random(66),
    )
    inputs = [
        {"x": random(n, 5, h, w), "line": random(n, 5, 19), "cube": random(1, 5, 4, 5, 6)}
        for n, h, w in ((1, 17, 34), (2, 8, 7))
    ]
    check_offloaded(model, *inputs)


@pytest.mark.parametrize(
    "groups, channels, filters",
    [(5, 1, 1), (144, 1, 1), (70, 1, 2), (35, 4, 4), (9, 24, 8), (2, 64, 128), (66, 3, 1)],
)
def test_grouped_convolutions(groups, channels, filters):
    """One block, several, and a last one that is shorter."""
    model = parse(
        f"""(float[N,{groups * channels},H,W] x, float[{groups * filters},{channels},1,1] given)
            => (same, strided, one) {{
            t = Tanh(x)  c = Conv<group={groups}, pads=[1,1,1,1]>(t, w, b)  same = Relu(c)
            strided = Conv<group={groups}, strides=[2,3], pads=[2,0,0,1]>(x, w)
            one = Conv<group={groups}>(x, given) }}""",
        w=weights(groups * filters, channels, 3, 3),
        b=random(groups * filters),
    )
    given = random(groups * filters, channels, 1, 1)
    shapes = (1, groups * channels, 5, 34), (3, groups * channels, 4, 4)
    check_offloaded(model, *({"x": random(*shape), "given": given} for shape in shapes))


def test_dilated_groups_are_products_if_they_are_wide():
    model = parse(
        """(float[N,6,L] x) => (y, z) {
            y = Conv<group=2, dilations=[2]>(x, wide)  z = Conv<group=6, dilations=[2]>(x, narrow)
        }""",
        wide=weights(32, 3, 3),
        narrow=weights(6, 1, 3),
    )
    compiled = check_offloaded(model, {"x": random(2, 6, 40)}, on_cpu=["Conv"])
    assert len(nodes_on("nnpa", compiled)) == 1
    assert "groups are narrow" in reasons_for_cpu(compiled)["Conv"]


def test_an_inverted_residual_block_stays_stickified():
    model = parse(
        """(float[N,8,9,9] x) => (y) {
            a = Conv(x, wide)  r = Relu(a)  d = Conv<group=96, pads=[1,1,1,1]>(r, each, b)
            s = Relu(d)  g = Conv<group=24, pads=[1,1,1,1]>(s, fours, b)  y = Conv(g, narrow) }""",
        wide=weights(96, 8, 1, 1),
        each=weights(96, 1, 3, 3),
        fours=weights(96, 4, 3, 3),
        narrow=weights(8, 96, 1, 1),
        b=random(96),
    )
    check_offloaded(model, {"x": random(2, 8, 9, 9)})
    text = emit_zhigh(model)
    assert count_conversions(text) == 2
    assert "zhigh.Pack" not in text and "zhigh.BatchNorm" not in text


def test_a_residual_network_stays_stickified():
    model = parse(
        """(float[N,3,20,20] x) => (y) {
            a = Conv<pads=[2,2,2,2], strides=[2,2]>(x, w5, b)  r = Relu(a)
            p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1], strides=[2,2]>(r)
            n = BatchNormalization(p, b, b, b, variance)
            c = Conv<pads=[1,1,1,1]>(n, w3, b)  d = Conv(c, w1)  s = Add(d, p)  t = Relu(s)
            j = Concat<axis=1>(t, p)  g = GlobalAveragePool(j)  f = Flatten(g)
            y = Gemm<transB=1>(f, wf) }""",
        w5=weights(8, 3, 5, 5),
        w3=weights(8, 8, 3, 3),
        w1=weights(8, 8, 1, 1),
        wf=weights(10, 16),
        b=random(8),
        variance=np.abs(random(8)) + 1,
    )
    check_offloaded(model, {"x": random(1, 3, 20, 20)}, {"x": random(3, 3, 20, 20)})
    text = emit_zhigh(model)
    assert count_conversions(text) == 2
    # The mean is subtracted on its own, so that a value equal to it gives exactly the bias.
    assert "ACT_RELU" in text and text.count("zhigh.BatchNorm") == 2


@both_levels
def test_pools_and_reductions(level):
    model = parse(
        """(float[N,6,9,10] x) => (a, b, c, d, e, f, g, h, i, j, k, l) {
            a = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)
            b = MaxPool<kernel_shape=[2,3], strides=[2,2], ceil_mode=1>(x)
            c = AveragePool<kernel_shape=[2,2], strides=[2,2]>(x)
            d = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)
            e = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)
            f = GlobalAveragePool(x)  g = GlobalMaxPool(x)
            h = ReduceMean<keepdims=0>(x, second)  i = ReduceSum(x, second)
            j = ReduceMin(x, last)  k = Softmax(x)  l = Softmax<axis=1>(x) }""",
        second=integers(1),
        last=integers(-1),
    )
    on_cpu = ["ReduceMin"] if level == "z16" else []
    check_offloaded(model, {"x": random(2, 6, 9, 10)}, nnpa=level, on_cpu=on_cpu)


def test_the_logarithm_of_a_softmax_is_one_op():
    model = parse(
        """(float[N,8] x, float[N,3,H,5] image, float16[3,7] half) => (y, z, u) {
            p = MatMul(x, w)  y = LogSoftmax(p)  c = Conv(image, k)  z = LogSoftmax<axis=1>(c)
            u = LogSoftmax<axis=0>(half) }""",
        # Scores this far apart have shares that DLFLOAT16 cannot hold.
        w=random(8, 70) * 9,
        k=random(30, 3, 1, 1),
    )
    inputs = {"x": random(2, 8), "image": random(2, 3, 4, 5), "half": random(3, 7, dtype="float16")}
    check_offloaded(model, inputs)
    text = emit_zhigh(model)
    assert text.count("ACT_LOG") == 3 and "math.exp" not in text and "zhigh.Exp" not in text


def layer_weights(prefix, gates, directions, features, hidden):
    return {
        f"{prefix}w": random(directions, gates * hidden, features) / 4,
        f"{prefix}r": random(directions, gates * hidden, hidden) / 8,
        f"{prefix}b": random(directions, 2 * gates * hidden) / 4,
    }


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_stacked_recurrent_layers(direction):
    d = 2 if direction == "bidirectional" else 1
    model = parse(
        f"""(float[T,B,9] x, float[{d},B,70] h, float[{d},B,70] c) => (y, yh, yc, last) {{
            y, yh, yc = LSTM<hidden_size=70, direction="{direction}">(x, lw, lr, lb, , h, c)
            t = Transpose<perm=[0,2,1,3]>(y)  z = Reshape(t, merged)
            unused, last = GRU<hidden_size=5, direction="{direction}", linear_before_reset=1>(
                z, gw, gr, gb) }}""",
        merged=integers(0, 0, -1),
        **layer_weights("l", 4, d, 9, 70),
        **layer_weights("g", 3, d, d * 70, 5),
    )
    inputs = [
        {"x": random(t, b, 9), "h": random(d, b, 70), "c": random(d, b, 70)}
        for t, b in ((1, 1), (6, 33))
    ]
    check_offloaded(model, *inputs, tolerance=6e-3)
    assert emit_zhigh(model).count('"zhigh.Stick"') == 3


def test_sequence_lengths():
    model = parse(
        """(float[T,B,9] x, int32[B] n, float[1,B,6] h) => (y, yh, z, zh, back) {
            y, yh = GRU<hidden_size=6, linear_before_reset=1>(x, gw, gr, gb, n, h)
            z, zh = LSTM<hidden_size=6>(x, lw, lr, lb, n)
            back = GRU<hidden_size=6, linear_before_reset=1, direction="reverse">(x, gw, gr, gb, n)
        }""",
        **layer_weights("g", 3, 1, 9, 6),
        **layer_weights("l", 4, 1, 9, 6),
    )
    inputs = {"x": random(5, 4, 9), "n": np.array([5, 1, 3, 0], np.int32), "h": random(1, 4, 6)}
    compiled = check_offloaded(model, inputs, on_cpu=["GRU"])
    assert len(nodes_on("nnpa", compiled)) == 2
    assert "only forwards" in reasons_for_cpu(compiled)["GRU"]


def test_half_precision_models():
    model = parse(
        """(float16[N,40] x, float16[1,2,4,4] image) => (y, z) {
            p = MatMul(x, w)  q = Add(p, b)  y = Tanh(q)
            z = MaxPool<kernel_shape=[2,2]>(image) }""",
        w=(random(40, 9) / 6).astype(np.float16),
        b=random(9, dtype=np.float16),
    )
    shapes = {"x": (5, 40), "image": (1, 2, 4, 4)}
    check_offloaded(model, {name: random(*shapes[name], dtype=np.float16) for name in shapes})


def test_products_inside_a_loop():
    model = parse(
        """(float[N,8] x) => (y) { y = Loop(count, , x) <body =
            step (int64 i, bool go, float[N,8] h) => (bool again, float[N,8] next) {
                again = Identity(go)  p = MatMul(h, w)  next = Tanh(p) }> }""",
        count=np.int64(3),
        w=weights(8, 8),
    )
    compiled = check(
        model,
        {"x": random(3, 8)},
        oracle=run_onnxruntime,
        tolerance=4e-3,
        nnpa="z16",
        placement="all",
    )
    assert {"MatMul", "Tanh"} <= {node["op"] for node in nodes_on("nnpa", compiled)}


def test_what_the_accelerator_cannot_do_has_a_reason():
    model = parse(
        """(float[4,8] x, double[4,8] d, int32[4,8] i) => (a, b, c, e, f) {
            a = Erf(x)  b = Exp(d)  c = Mul(i, i)  e = Add(x, tiny)
            f = LayerNormalization(x, w) }""",
        tiny=np.float32(1e-12),
        w=random(8),
    )
    inputs = {"x": random(4, 8), "d": random(4, 8, dtype=float), "i": random(4, 8, dtype=np.int32)}
    compiled = check(model, inputs, nnpa="z17", placement="all")
    words = {"Erf": "no erf", "Exp": "float64", "Mul": "integers", "Add": "range"}
    reasons = reasons_for_cpu(compiled)
    assert all(word in reasons[op] for op, word in words.items()), reasons
    assert not nodes_on("nnpa", compiled)
