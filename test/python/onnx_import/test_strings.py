"""Tensors of strings inside a graph, and the operators that read their text."""

import itertools
import sys
import unicodedata

import numpy as np
import pytest
from onnx import TensorProto, helper

import stickle
from one_node import model_of, one_node, strings
from oracle import assert_matches, check, compile_model, parse, run_onnxruntime

WORDS = strings(["pear", "", "Türkiye"], ["a\0b", "pear", "🍐 and a long tail"])
SENTENCES = strings("  a bb\tc  déjà  ", "", " ", "one,two,,three,", "ab ab ab", "x_1+y2\nz")
# ONNX Runtime needs a locale that is installed.
LOCALE = "C.UTF-8"


def check_node(op, *examples, **attributes):
    return check(*one_node(op, *examples, **attributes), oracle=run_onnxruntime)


def test_operators_that_move_elements():
    graph = """(string[R,C] x, int64[K] i, bool[R,C] c) => (
        same, flat, turned, joined, picked, chosen, part, tiled, wide, left, right, kept, scattered,
        equal, distinct, firsts, inverse, counts, size
    ) {
        one = Constant<value_string="pear">()
        list = Constant<value_strings=["p", "é", ""]>()
        same = Identity(x)
        flat = Reshape(x, all)
        turned = Transpose(x)
        joined = Concat<axis=0>(x, stored, x)
        picked = Gather(list, i)
        chosen = Where(c, x, one)
        part = Slice(x, all, far, last, all)
        tiled = Tile(x, twice)
        wide = Expand(one, twice)
        left, right = Split<axis=1, num_outputs=2>(x)
        mask = Reshape(c, all)
        kept = Compress(flat, mask)
        scattered = ScatterElements(flat, i, picked)
        equal = Equal(x, one)
        distinct, firsts, inverse, counts = Unique(flat)
        size = Shape(x)
    }"""
    stored = np.array([f"word {n}" for n in range(90)], object).reshape(30, 3)
    model = parse(graph, stored=stored, all=[-1], far=[-9], last=[1], twice=[2, 2])
    feed = {"x": WORDS, "i": np.array([2, 0, -2]), "c": np.array([[1, 0, 1], [0, 0, 1]], bool)}
    check(model, feed, oracle=run_onnxruntime)


def test_padding_is_the_empty_string():
    model = parse("(string[N] x) => (y, z) { y = Pad(x, p)  z = Pad(x, p, s) }", p=[1, 2], s="-")
    expected = [strings("", "a", "", ""), strings("-", "a", "-", "-")]
    assert_matches(compile_model(model).run([["a"]]), expected)


def test_strings_in_loops_and_branches():
    graph = """(string[N] x, int64 n, bool c) => (y, steps, z) {
        y, steps = Loop(n, , x) <body = b (int64 i, bool go, string[N] s) => (on, next, step) {
            on = Identity(go)
            step = Cast<to=8>(i)
            next = StringConcat(s, step)
        }>
        z = If(c) <
            then_branch = t () => (p) { p = Identity(y) },
            else_branch = e () => (q) { q = Constant<value_strings=["no"]>() }
        >
    }"""
    compiled = compile_model(parse(graph))
    for count, takes in (3, True), (0, False), (2000, True):
        steps = np.array([str(step) for step in range(count)], object)
        y = strings("a", "é") + "".join(steps)
        outputs = compiled.run([["a", "é"], count, np.array(takes)])
        assert_matches(outputs, [y, steps, y if takes else strings("no")])


@pytest.mark.parametrize(
    "node", ["Add(x, x)", "Relu(x)", "Abs(x)", "Less(x, x)", "MatMul(x, x)", "Gather(x, x)"]
)
def test_strings_are_no_numbers(node):
    with pytest.raises(stickle.Error, match=r"'y'.*string"):
        compile_model(parse(f"(string[2,2] x) => (y) {{ y = {node} }}"))


def test_a_constant_must_be_utf8():
    model = model_of([helper.make_node("Constant", [], ["y"], value_string=b"caf\xe9")], {})
    with pytest.raises(stickle.Error, match="not UTF-8, and starts with 'caf'"):
        compile_model(model)


def test_numbers_become_text():
    reals = [1, 0.1, -0.0, 1e10, 1e-7, 123456789, 1 / 3, np.nan, np.inf, -np.inf]
    feed = {
        "f": np.float32(reals),
        "d": np.float64([*reals, 1e308, 5e-324]),
        "h": np.float16([0.1, 65504]),
        "i": np.int64([0, -(2**63), 2**63 - 1]),
        "u": np.uint64([2**64 - 1]),
        "c": np.int8([-3, 65]),
        "b": np.array([True, False]),
    }
    nodes = [helper.make_node("Cast", [name], [f"{name}_text"], to=8) for name in feed]
    check(model_of(nodes, feed), feed, oracle=run_onnxruntime)


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        (TensorProto.FLOAT, ["0.47892547", " -1e-5", "+INF", "-inf", "NaN", "1E8", ".5", "3."]),
        (TensorProto.DOUBLE, ["0.1", "1.7976931348623157e108", "9007199254740993"]),
        (TensorProto.INT64, ["9223372036854775807", "-9223372036854775808", "+7", "100.5", "010"]),
        (TensorProto.UINT64, ["18446744073709551615", "0"]),
        (TensorProto.INT8, ["-128", "-1.9"]),
        (TensorProto.BOOL, ["0", "1", "2"]),
    ],
)
def test_text_becomes_numbers(code, texts):
    compiled = check(
        *one_node("Cast", strings(*texts), to=code), oracle=run_onnxruntime, tolerance=0
    )
    for wrong in "", "1,5", "12abc", "1\0", "+-1":
        with pytest.raises(stickle.Error, match=r"Cast 'y0': string 1, '.*', is no number"):
            compiled.run([["1", wrong]])


def test_integers_out_of_range_are_errors():
    compiled = compile_model(one_node("Cast", strings("1"), to=TensorProto.INT64)[0])
    assert compiled.run([["1e3"]])[0].tolist() == [1000]
    for wrong in "9223372036854775808", "-9223372036854775809", "1e19", "nan":
        with pytest.raises(stickle.Error, match="no number in the range"):
            compiled.run([[wrong]])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_narrow_integers_do_not_wrap(dtype):
    code, limits = helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), np.iinfo(dtype)
    compiled = compile_model(one_node("Cast", strings("1"), to=code)[0])
    for end, beyond in (limits.min, limits.min - 1), (limits.max, limits.max + 1):
        assert compiled.run([[str(end)]])[0].tolist() == [end]
        with pytest.raises(stickle.Error, match=f"no number in the range of {dtype}"):
            compiled.run([[str(beyond)]])


def test_masked_strings_are_refused():
    compiled = compile_model(one_node("Identity", strings("a", "b"))[0])
    assert compiled.run([np.ma.array(["a", "b"])])[0].tolist() == ["a", "b"]
    with pytest.raises(stickle.Error, match="has masked strings"):
        compiled.run([np.ma.array(["a", "b"], mask=[0, 1])])


def test_branches_must_agree_on_the_type():
    graph = """(bool c, string[N] s, int64[N] i) => (y) {
        y = If(c) <then_branch = t () => (a) { a = Identity(s) },
                   else_branch = e () => (b) { b = Identity(i) }>
    }"""
    with pytest.raises(stickle.Error, match="If 'y': a value is string on one path and int64"):
        compile_model(parse(graph))


def tokenizer(least=1, **way):
    settings = {"domain": "com.microsoft", "pad_value": "#", "mark": 0, "mincharnum": least}
    text = helper.make_tensor_value_info("x", TensorProto.STRING, ["N"])
    pieces = helper.make_tensor_value_info("y", TensorProto.STRING, None)
    node = helper.make_node("Tokenizer", ["x"], ["y"], **settings, **way)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "tokenizer", [text], [pieces])
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


@pytest.mark.parametrize("pattern", ["(?:[aé]{32})+;", "(?:[aé]{7})+;|éa", "a[aé]*;a|;"])
def test_attempts_that_read_far_ahead(pattern):
    odds = [0.7, 0.29, 0.007, 0.003]
    texts = strings(*("".join(np.random.choice(list("aé; "), 2000, p=odds)) for _ in range(20)))
    for way in {"tokenexp": pattern}, {"tokenexp": pattern, "least": 90}, {"separators": [pattern]}:
        check(tokenizer(**way), {"x": texts}, oracle=run_onnxruntime)


def test_a_long_loop_does_not_read_the_text_again_from_each_place():
    """That would take hours."""
    compiled = compile_model(tokenizer(tokenexp="(?:[0-9a-f]{32})+;"))
    assert compiled.run([["a" * 10**6 + " " + "b" * 33 + ";"]])[0].tolist() == [["b" * 32 + ";"]]


def test_concat_broadcasts():
    check_node("StringConcat", WORDS, strings("", "ß", "!"))


@pytest.mark.parametrize("delimiter", ["", " ", ",", "ab", "é"])
@pytest.mark.parametrize("limit", [{}, {"maxsplit": 0}, {"maxsplit": 2}])
def test_split(delimiter, limit):
    check_node("StringSplit", SENTENCES.reshape(2, 3), results=2, delimiter=delimiter, **limit)


@pytest.mark.parametrize("action", ["NONE", "LOWER", "UPPER"])
@pytest.mark.parametrize("minds_case", [0, 1])
def test_stop_words(action, minds_case):
    model, feed = one_node(
        "StringNormalizer",
        strings(["The", "the", "", "Été", "été", "Straße", "the end"]),
        stopwords=["the", "ÉTÉ"],
        case_change_action=action,
        is_case_sensitive=minds_case,
        locale=LOCALE,
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    check(model, feed, {"x0": strings(["the"])}, oracle=run_onnxruntime)


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
def test_the_case_of_every_character(action):
    characters = map(chr, range(1, sys.maxunicode + 1))
    # ONNX Runtime takes its tables from the C library, which may be newer or older than ours.
    known = [c for c in characters if unicodedata.ucd_3_2_0.category(c)[0] in "LMNS"]
    check_node("StringNormalizer", strings(*known), case_change_action=action, locale=LOCALE)


def test_a_locale_with_other_rules_is_refused():
    with pytest.raises(stickle.Error, match="locale 'tr_TR'"):
        compile_model(one_node("StringNormalizer", strings("I"), locale="tr_TR")[0])


def test_tokenizer():
    ways = [{"tokenexp": p} for p in ("[a-zA-Z0-9_]+", r"\b\w\w+\b", ".", "a|ab|ab a", r"^\s*|\pL")]
    ways += [{"separators": s} for s in ([""], [" "], [",", r"\s+", "b"], ["^ ", "b*"])]
    nodes = [
        helper.make_node(
            "Tokenizer",
            ["x"],
            [f"y{place}"],
            domain="com.microsoft",
            pad_value="#",
            mark=mark,
            mincharnum=1 if way in ({"tokenexp": "."}, {"separators": [""]}) else least,
            **way,
        )
        for place, (way, (mark, least)) in enumerate(itertools.product(ways, [(0, 1), (1, 2)]))
    ]
    feeds = [{"x": SENTENCES.reshape(3, 2)}, {"x": strings(["", ""])}]
    check(model_of(nodes, feeds[0]), *feeds, oracle=run_onnxruntime)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (1, 2, 2), (2, 3, 50)])
@pytest.mark.parametrize("kind", ["strings", "int64s"])
def test_counting_grams(mode, shortest, longest, skips, kind):
    words = (
        strings("a", "bb", "", "é", "other")
        if kind == "strings"
        else np.array([3, -1, 0, 2**40, 9])
    )
    grams = [[0], [2], [3], [0, 1], [1, 0], [0, 0], [3, 2], [0, 1, 0], [1, 1, 3]]
    check_node(
        "TfIdfVectorizer",
        words[np.random.randint(0, 5, (6, 30))],
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        ngram_counts=[0, 3, 11],
        ngram_indexes=np.random.permutation(len(grams)).tolist(),
        weights=np.linspace(0.5, 3, len(grams)).tolist(),
        **{f"pool_{kind}": words[np.concatenate(grams)].tolist()},
    )
