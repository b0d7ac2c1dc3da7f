"""Meanings that ONNX's own suite leaves out, and that other compilers have got wrong."""

import numpy as np
import pytest

import stickle
from oracle import assert_matches, check, compile_model, parse, random, run_onnxruntime


def int64(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize(("opset", "block"), [(11, 12), (13, 4)])
def test_softmax_family_follows_its_opset(opset, block):
    graph = "(float[2,3,4] x) => (a, b, c) { a = Softmax(x)  b = LogSoftmax(x)  c = Hardmax(x) }"
    x = random(2, 3, 4)
    rows = x.reshape(-1, block)
    soft = np.exp(rows) / np.exp(rows).sum(1, keepdims=True)
    hard = (rows == rows.max(1, keepdims=True)).astype(np.float32)
    expected = [result.reshape(x.shape) for result in (soft, np.log(soft), hard)]
    assert_matches(compile_model(parse(graph, opset)).run([x]), expected)


def test_first_opsets_keep_their_operands_in_attributes():
    graph = """(float[2,3,4] x, float[3] b) => (padded, sliced, added, clipped, split0, split1) {
        padded = Pad<mode="reflect", pads=[0, 1, 2, 0, 2, 3]>(x)
        sliced = Slice<starts=[1, -3], ends=[9, -1], axes=[1, 2]>(x)
        added = Add<broadcast=1, axis=1>(x, b)
        clipped = Clip<min=-0.5>(x)
        split0, split1 = Split<axis=2, split=[1, 3]>(x)
    }"""
    x, b = random(2, 3, 4), random(3)
    padded = np.pad(x, [(0, 0), (1, 2), (2, 3)], mode="reflect")
    expected = [padded, x[:, 1:, -3:-1], x + b[:, None], x.clip(-0.5), x[..., :1], x[..., 1:]]
    assert_matches(compile_model(parse(graph, 6)).run([x, b]), expected)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("length", ["5", "N"])
def test_pads_that_repeat_the_input(mode, length):
    amounts = [(4, 4), (5, 0), (2, 13), (2, -1), (-2, 2)]
    nodes = "".join(f'y{i} = Pad<mode="{mode}">(x, p{i}) ' for i in range(len(amounts)))
    graph = f"(float[{length}] x) => (y0, y1, y2, y3, y4) {{ {nodes} }}"
    model = parse(graph, **{f"p{i}": pair for i, pair in enumerate(amounts)})
    x = random(5)
    expected = [
        np.pad(x[max(-low, 0) : 5 + min(high, 0)], (max(low, 0), max(high, 0)), mode)
        for low, high in amounts
    ]
    assert_matches(compile_model(model).run([x]), expected)


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_over_a_padded_cache(causal):
    graph = f"""(float[3,2,S,8] q, float[3,2,6,8] k, float[3,2,6,8] v, int64[3] n) => (y) {{
        y = Attention<is_causal={causal}>(q, k, v, "", "", "", n) }}"""
    cache = {"k": random(3, 2, 6, 8), "v": random(3, 2, 6, 8), "n": int64(4, 6, 2)}
    steps = [cache | {"q": random(3, 2, queries, 8)} for queries in (1, 3, 4)]
    check(parse(graph, 24), *steps, oracle=run_onnxruntime)


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_query_that_may_see_no_key_gives_zeros(kind):
    graph = f"""(float[1,2,2,8] q, float[1,2,3,8] k, float[1,2,3,8] v, {kind}[2,3] mask) => (y) {{
        y = Attention(q, k, v, mask) }}"""
    allowed = np.array([[False, False, False], [True, False, True]])
    mask = allowed if kind == "bool" else np.where(allowed, 0, -np.inf).astype(np.float32)
    inputs = {"q": random(1, 2, 2, 8), "k": random(1, 2, 3, 8), "v": random(1, 2, 3, 8)}
    check(parse(graph, 23), inputs | {"mask": mask}, oracle=run_onnxruntime)


def test_reshape_by_an_input():
    model = compile_model(parse("(float[2,3,4] x, int64[2] s) => (y) { y = Reshape(x, s) }"))
    x = random(2, 3, 4)
    assert_matches(model.run([x, int64(2, -1)]), [x.reshape(2, 12)])
    assert_matches(model.run([x, int64(0, 12)]), [x.reshape(2, 12)])
    for wrong, message in [((5, -1), "24 elements"), ((-1, -1), "one size"), ((-2, -12), "-2")]:
        with pytest.raises(stickle.Error, match=f"Reshape 'y'.*{message}"):
            model.run([x, int64(*wrong)])
    with pytest.raises(stickle.Error):
        model.run([x, int64(2**61 + 3, 8)])  # The product wraps around to 24.


def test_a_product_that_underflows_stays_zero():
    x = np.tile(np.float32([1e-30] * 8 + [1e10] * 8), 20)
    check(
        parse("(float[320] x) => (y) { y = ReduceProd(x) }"),
        {"x": x},
        oracle=lambda *_: [x[:1] * 0],
    )


def test_a_slice_from_the_end_is_valid_mlir(monkeypatch):
    monkeypatch.setenv("STICKLE_VERIFY", "1")
    model = parse(
        "(float[2,3] x, int64[1] end) => (y) { y = Slice(x, start, end, axes) }",
        start=int64(2),
        axes=int64(0),
    )
    check(model, {"x": random(2, 3), "end": int64(5)})


def test_reshape_by_the_size_of_an_empty_tensor():
    graph = """(float[N,3,M] x) => (y) {
        last = Shape<start=2>(x)
        shape = Concat<axis=0>(first, last)
        y = Reshape(x, shape)
    }"""
    full, empty = random(2, 3, 4), random(2, 3, 0)
    stated = compile_model(parse(graph, first=int64(6)))
    assert_matches(stated.run([empty]), [empty.reshape(6, 0)])
    inferred = compile_model(parse(graph, first=int64(-1)))
    assert_matches(inferred.run([full]), [full.reshape(6, 4)])
    assert_matches(inferred.run([empty]), [empty.reshape(0, 3)])


def test_an_index_out_of_range_names_node_index_and_range():
    message = r"Gather 'y': index 5 is outside the range \[-5, 4\]"
    with pytest.raises(stickle.Error, match=message):
        compile_model(parse("(float[5] x) => (y) { y = Gather(x, i) }", i=int64(0, 5)))
    model = compile_model(parse("(float[5] x, int64[N] i) => (y) { y = Gather(x, i) }"))
    x = random(5)
    with pytest.raises(stickle.Error, match=message):
        model.run([x, int64(0, 5, 1)])
    assert_matches(model.run([x, int64(4, -5)]), [x[[4, 0]]])
    assert_matches(model.run([x, int64()]), [x[:0]])


def test_unequal_inner_sizes_fail_one_call():
    model = compile_model(parse("(float[A,B] a, float[C,D] b) => (y) { y = MatMul(a, b) }"))
    with pytest.raises(stickle.Error, match="MatMul 'y': the inner sizes 3 and 4 differ"):
        model.run([random(2, 3), random(4, 5)])
    a, b = random(2, 4), random(4, 5)
    assert_matches(model.run([a, b]), [a @ b])


def test_the_caller_owns_every_output():
    c = random(100)
    model = compile_model(parse("(float[3] x) => (x, c, y, y) { y = Neg(x) }", c=c))
    x = random(3)
    for _ in range(2):
        outputs = model.run([x.copy()])
        for output, expected in zip(outputs, [x, c, -x, -x], strict=True):
            np.testing.assert_array_equal(output, expected)
            output[...] = 0


def test_differences_keep_their_order():
    graph = """(float[N] x, int64[N] i) => (a, b, c) {
        x1 = Add(x, one)  a = Sub(x, x1)
        i1 = Add(i, step)  b = Sub(i, i1)
        n = Shape(x)  n1 = Add(n, step)  c = Sub(n, n1)
    }"""
    model = compile_model(parse(graph, one=np.float32(1), step=np.int64(1)))
    outputs = model.run([np.float32([1, 2.5]), int64(7, -9)])
    assert [output.tolist() for output in outputs] == [[-1, -1], [-1, -1], [-1]]


def test_unrelated_sizes_broadcast_at_run_time():
    model = parse("(float[A,B] x, float[C,D] z) => (y) { y = Sub(x, z) }")
    shapes = [((2, 3), (2, 3)), ((1, 3), (4, 1)), ((5, 1), (1, 1)), ((0, 3), (1, 3))]
    compiled = check(model, *({"x": random(*x), "z": random(*z)} for x, z in shapes))
    with pytest.raises(stickle.Error, match="size 3 does not broadcast to size 2"):
        compiled.run([random(2, 1), random(3, 1)])


def test_slices_of_a_dynamic_size_clamp_as_numpy_does():
    bounds = [(1, None, 1), (-2, None, 1), (0, -1, 1), (2, 1, 1), (1, 4, 2), (-1, None, -1)]
    bounds += [(3, 0, -2), (-2, -4, -1)]
    constants, nodes = {}, ""
    for i, (start, end, step) in enumerate(bounds):
        end = step * (2**63 - 1) if end is None else end
        constants |= {f"a{i}": int64(start), f"b{i}": int64(end), f"s{i}": int64(step)}
        nodes += f" y{i} = Slice(x, a{i}, b{i}, axis, s{i})"
    outputs = ", ".join(f"y{i}" for i in range(len(bounds)))
    graph = f"(float[N] x) => ({outputs}) {{{nodes} }}"
    model = compile_model(parse(graph, axis=int64(0), **constants))
    for x in map(random, (0, 2, 3, 7)):
        assert_matches(model.run([x]), [x[slice(*bound)] for bound in bounds])


def test_slice_bounds_whose_number_is_not_known():
    """PyTorch's EmbeddingBag cuts them out of its offsets."""
    graph = """(float[N,4] x, int64[K] starts, int64[L] ends) => (y, z) {
        y = Slice(x, starts, ends)  z = Slice(x, starts, ends, axis)
    }"""
    inputs = {"x": random(6, 4), "starts": int64(1), "ends": int64(-2)}
    compiled = check(parse(graph, axis=int64(1)), inputs)
    with pytest.raises(stickle.Error, match="Slice 'y': the lists differ in length"):
        compiled.run(inputs | {"ends": int64(1, 2)})


def test_integer_powers_are_exact():
    model = compile_model(parse("(int64[N] x, int64[N] e) => (y) { y = Pow(x, e) }"))
    (y,) = model.run([int64(3, -1, 0, 2, -1), int64(39, 101, 0, -1, -3)])
    assert y.tolist() == [3**39, -1, 1, 0, -1]


def test_einsum_permutes_its_product():
    equations = ["ab,za->baz", "ab,za->zab", "ab,bz->za", "ab,zb->baz", "ab,za->bz", "ab,z->bza"]
    sizes = {"a": 13, "b": 17, "z": 33}
    weights, nodes = {}, ""
    for i, equation in enumerate(equations):
        weights[f"w{i}"] = random(*(sizes[letter] for letter in equation[3:].split("->")[0]))
        nodes += f' y{i} = Einsum<equation="{equation}">(x, w{i})'
    outputs = ", ".join(f"y{i}" for i in range(len(equations)))
    for shape in "13,17", "A,B":
        model = parse(f"(float[{shape}] x) => ({outputs}) {{{nodes} }}", **weights)
        check(model, {"x": random(13, 17)})


@pytest.mark.parametrize("mode", ["IDF", "TFIDF"])
def test_weighted_n_grams(mode):
    graph = f"""(int32[B,N] x) => (y) {{
        y = TfIdfVectorizer<mode="{mode}", min_gram_length=1, max_gram_length=3, max_skip_count=2,
            pool_int64s=[1, 2, 0, 1, 2, 2, 1, 0, 2], ngram_counts=[0, 2, 6],
            ngram_indexes=[4, 0, 2, 1, 3], weights=[0.5, 2.0, 3.0, 0.25, 7.0]>(x)
    }}"""
    inputs = [{"x": np.random.randint(0, 3, (4, n), np.int32)} for n in (1, 3, 20)]
    check(parse(graph), *inputs, oracle=run_onnxruntime)


def test_sorts_are_stable_at_any_length():
    graph = """(float[R,N] x, int64[1] k) => (v, i, u, first, inverse, counts, nonzero) {
        v, i = TopK(x, k)
        u, first, inverse, counts = Unique<sorted=0>(x)
        nonzero = NonZero(x)
    }"""
    cases = [(1, 1, 1), (3, 37, 5), (2, 64, 64), (2, 65, 0), (2, 300, 70), (1, 65, 65)]
    inputs = [{"x": random(r, n).round() + 0, "k": int64(k)} for r, n, k in cases]
    check(parse(graph), *inputs, oracle=run_onnxruntime)


def test_a_long_chain_of_dynamic_slices():
    nodes = " ".join(f"x{i + 1} = Slice(x{i}, one, minus)" for i in range(40))
    model = parse(f"(float[N] x0) => (x40) {{ {nodes} }}", one=int64(1), minus=int64(-1))
    check(model, {"x0": random(85)}, {"x0": random(9)})


def test_a_split_into_many_given_sizes():
    names = ", ".join(f"y{part}" for part in range(40))
    model = parse(
        f"(float[60] x) => ({names}) {{ {names} = Split(x, s) }}", s=int64(1, 2).repeat(20)
    )
    check(model, {"x": random(60)})


def test_a_range_of_integers_does_not_wrap():
    model = compile_model(parse("(int64 a, int64 b, int64 c) => (y) { y = Range(a, b, c) }"))
    top = 2**63 - 1
    assert model.run([np.array(n) for n in (top - 4, top, 3)])[0].tolist() == [top - 4, top - 1]
    for numbers in [(-top, 2**31, 1), (1, -top - 1, 2**62 + 1), (0, 5, top)]:
        with pytest.raises(stickle.Error, match="too long"):
            model.run([np.array(n) for n in numbers])


def test_retired_operators():
    graph = """(float[N,2,5,6] x) => (a, b, c, d, e, f) {
        a = Affine<alpha=2.0, beta=0.5>(x)
        b = ImageScaler<scale=0.5, bias=[1.0, -1.0]>(x)
        c = Crop<border=[1, 2, 0, 1]>(x)
        d = Crop<border=[1, 2, 0, 0], scale=[2, 3]>(x)
        e = ConstantFill<value=3.0, extra_shape=[2]>(x)
        f = DynamicSlice(x, one, two, one)
    }"""
    x = random(3, 2, 5, 6)
    expected = [2 * x + 0.5, x / 2 + np.float32([1, -1])[:, None, None], x[..., 2:4, 1:]]
    expected += [x[..., 2:4, 1:4], np.full((*x.shape, 2), 3, np.float32), x[:, 1:2]]
    assert_matches(compile_model(parse(graph, 8, one=int64(1), two=int64(2))).run([x]), expected)
