"""Strings, sequences, maps and optionals as inputs and outputs, through each interface."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import stickle
from guard_pages import against_guard_page
from one_node import ML, one_node, strings
from oracle import assert_matches, compile_model, load_onnxruntime, parse, random

from .commands import BUILD, EXECUTABLE, REPOSITORY, execute, fail, succeed

EVERYTHING = """(
    string[N,2] s, seq(float[?,2]) q, seq(string[?]) t, map(string, float) m, optional(int64[3]) o
) => (
    string[N,2] s2, seq(float[?,2]) q2, seq(string[?]) t2, map(string, float) m2,
    optional(int64[3]) o2
) { s2 = Identity(s)  q2 = Identity(q)  t2 = Identity(t)  m2 = Identity(m)  o2 = Identity(o) }"""
TEXT = strings(["Türkiye", ""], ["a\0b", "🍐"], ["<b>\x1b[2J", "x" * 50])


def example():
    sequences = {"q": [random(3, 2), random(0, 2), random(1, 2)], "t": [TEXT[0], TEXT[:, 1]]}
    return {"s": TEXT, **sequences, "m": {"é": 0.5, "": -2.0}, "o": np.array([1, 2, 3])}


def assert_same(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, list):
            assert_matches(ours, theirs, 0)
        elif isinstance(theirs, np.ndarray):
            assert_matches([ours], [theirs], 0)
        else:
            assert ours == theirs


def build(folder, model):
    onnx.save(model, folder / "model.onnx")
    succeed("compile", folder / "model.onnx", "-o", folder / "model.so")
    return folder / "model.so"


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return build(tmp_path_factory.mktemp("everything"), parse(EVERYTHING))


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    model = parse("(string[N,M] x) => (y) { y = Identity(x) }")
    return build(tmp_path_factory.mktemp("echo"), model)


def test_values_come_back_as_they_went_in(everything):
    model = pickle.loads(pickle.dumps(stickle.load(everything)))
    feed = example()
    assert_same(model.run(feed), feed.values())
    assert_same(model.run(list(feed.values())), feed.values())
    assert model.run(feed).names == ("s2", "q2", "t2", "m2", "o2")
    assert model.inputs[0] == ("s", np.dtype(object), ("N", 2)) == ("s", *model.outputs[0][1:])

    empty = {"s": TEXT[:0], "q": [], "t": [], "m": {}}
    assert_same(model.run(empty), [*empty.values(), None])
    assert_same(model.run(empty | {"o": None}), [*empty.values(), None])


def test_every_kind_of_string_array(echo):
    model = stickle.load(echo)
    encoded = np.char.encode(TEXT.astype(str))
    kinds = [TEXT.astype(str), TEXT.astype(np.dtypes.StringDType()), TEXT.tolist(), encoded]
    for given in *kinds, np.asfortranarray(TEXT), TEXT.astype(">U60"):
        assert_matches(model.run([given]), [TEXT])


def test_callers_do_not_see_each_others_strings():
    model = compile_model(parse("(string[N] x) => (y) { y = StringConcat(x, x) }"))

    def call(number):
        x = strings(*[str(number) * (place % 40) for place in range(number * 7 % 900)])
        assert_matches(model.run([x]), [x + x])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(200)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"s": [["a", None]]}, "input 's' is no array of strings: element 1 has type NoneType"),
        ({"s": random(1, 2)}, "element 0 has type float"),
        ({"s": [["a", "\ud800"]]}, "input 's' is no array of strings: .*surrogates"),
        ({"s": [["a", b"\xff"]]}, "input 's' has a string that is not UTF-8, at position 1"),
        ({"s": ["a", "b"]}, r"input 's' has shape \[2\], but the model expects \[N, 2\]"),
        ({"q": random(1, 2)}, "input 'q' is a sequence, which must come in a list"),
        ({"q": [random(2)]}, r"shape \[2\] at position 0, but the model expects rank 2"),
        ({"q": [random(1, 2), random(1, 3)]}, r"gives tensor 1 the shape \[1, 3\]"),
        ({"q": [np.zeros((1, 2))]}, "input 'q' has type float64"),
        ({"m": [1.0]}, "input 'm' is a map, which must come in a dict"),
        ({"m": {1: 1.0}}, "input 'm.keys' is no array of strings"),
        ({"o": [1]}, r"input 'o' has shape \[1\]"),
        ({"s.bytes": 1}, "the model has no input 's.bytes'"),
    ],
)
def test_wrong_values_are_explained(everything, change, message):
    with pytest.raises(stickle.Error, match=message):
        stickle.load(everything).run(example() | change)


def parts_of(model, feed):
    """The tensors that a C caller passes, by name."""
    bundles = model._signature.inputs
    return {
        info.name: part
        for bundle in bundles
        for info, part in zip(bundle.parts, bundle.pack(feed[bundle.info.name]), strict=True)
    }


def test_the_parts_are_as_documented(everything):
    model = stickle.load(everything)
    feed = {"s": [["ab", "é"]], "q": [[[1, 2]], [[3, 4]]], "t": [["x"], ["", "y"]], "m": {"k": 5}}
    expected = {
        "s": [[2, 4]],
        "s.bytes": list("abé".encode()),
        "q.values": [1, 2, 3, 4],
        "q.shapes": [[1, 2], [1, 2]],
        "t.values": [1, 1, 2],
        "t.values.bytes": list(b"xy"),
        "t.shapes": [[1], [2]],
        "m.keys": [1],
        "m.keys.bytes": list(b"k"),
        "m.values": [5],
        "o": [0, 0, 0],
        "o.present": False,
    }
    parts = parts_of(model, feed | {"o": None})
    assert {name: part.tolist() for name, part in parts.items()} == expected
    assert [part.tolist() for part in model._library.run(parts)] == list(expected.values())
    described = model.inspect()
    assert [name for entry in described["inputs"] for name in entry["parts"]] == list(expected)
    assert described["version"] == 1


@pytest.mark.parametrize(
    ("name", "part", "message"),
    [
        ("s", [[2, 1]], "'s' says that string 1 ends at byte 1, but it starts at 2"),
        ("s", [[-1, 4]], "string 0 ends at byte -1"),
        ("s", [[2, 5]], "there are 4 bytes"),
        ("s", [[2, 2**63 - 1]], "there are 4 bytes"),
        ("s", [[3, 4]], "not UTF-8, at position 0"),
        ("s.bytes", [], "there are 0 bytes"),
        ("s.bytes", [97, 98, 0xC0, 0x80], "not UTF-8, at position 1"),
        ("s.bytes", [97, 98, 99, 0xF0], "not UTF-8, at position 1"),
        ("q.shapes", [[3, 2]], "'q.shapes' needs more than the 4 values"),
        ("q.shapes", [[1, 2]], "accounts for 2 values, but there are 4"),
        ("q.shapes", [[-1, 2], [3, 2]], r"gives tensor 0 the impossible shape \[-1, 2\]"),
        ("q.shapes", [[2**63 - 1, 2], [3, 2]], "impossible shape"),
        ("q.shapes", [[4, 1]], r"the model expects \[-1, 2\]"),
        ("m.values", [1, 2], "'m' has 1 keys, but 2 values"),
    ],
)
def test_malformed_parts_are_errors(everything, name, part, message):
    model = stickle.load(everything)
    feed = example() | {"s": [["ab", "é"]], "q": [random(2, 2)], "m": {"k": 5}}
    parts = parts_of(model, feed)
    parts[name] = np.array(part, parts[name].dtype)
    for side in "before", "after":
        with pytest.raises(stickle.Error, match=message):
            model._library.run([against_guard_page(array, side) for array in parts.values()])


def test_only_valid_utf8_gets_in(echo):
    library = stickle.load(echo)._library
    edges = [0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5]
    for text in [bytes([a, b, *[0x80] * n]) for a in edges for b in edges for n in range(3)]:
        parts = [np.array([[len(text)]]), np.frombuffer(text, np.uint8)]
        if text.decode(errors="ignore").encode() == text:
            assert library.run(parts)[1].tobytes() == text
        else:
            with pytest.raises(stickle.Error, match="not UTF-8"):
                library.run(parts)


def test_the_c_example(tmp_path):
    model, _ = one_node("StringNormalizer", strings(""), case_change_action="UPPER")
    flags = [f"-I{REPOSITORY}/runtime/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    execute("clang", REPOSITORY / "examples/c/strings.c", *flags, "-lstickle", "-o", "strings")
    assert execute("./strings", build(tmp_path, model)).stdout == "CHIP\n\nTÜRKIYE\n"


def test_a_session_describes_them_as_onnx_runtime_does():
    graph = """(string[N] s, seq(int64[?]) q, optional(float[2]) o, optional(seq(float[2])) p)
        => (string[N] s2, seq(int64[?]) q2, bool b) {
            s2 = Identity(s)  q2 = Identity(q)  b = OptionalHasElement(o)
        }"""
    mapped, _ = one_node(f"{ML}.DictVectorizer", {"a": 1.0}, string_vocabulary=["a"])
    mapped.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y0", 1, [1, 1]))
    for model in parse(graph), mapped:
        ours, theirs = stickle.InferenceSession(model.SerializeToString()), load_onnxruntime(model)
        for kind in "get_inputs", "get_outputs":
            spelled = [
                [(a.name, a.type, a.shape) for a in getattr(s, kind)()] for s in (ours, theirs)
            ]
            assert spelled[0] == spelled[1]


def test_a_session_finds_the_rank_in_a_sequence():
    model = parse("(seq(float[]) q) => (y) { y = ConcatFromSequence<axis=0>(q) }")
    with pytest.raises(stickle.Error, match="give their shape with --shape"):
        compile_model(model)
    session = stickle.InferenceSession(model.SerializeToString())
    assert session.get_inputs()[0].type == "seq(tensor(float))"
    for q in [random(2), random(3)], [random(1, 2), random(4, 2)], [random(5)]:
        assert_matches(session.run(None, {"q": q}), [np.concatenate(q)])


def test_a_sequence_of_several_ranks():
    model = parse(
        "(seq(float[]) q, float[2] x) => (y) { r = SequenceErase(q)  y = SequenceInsert(r, x) }"
    )
    q, x = [random(), random(2, 0, 3), random(1, 2), random(4)], random(2)
    assert_same(compile_model(model).run([q, x]), [[*q[:-1], x]])


def test_optionals_in_branches():
    graph = """(optional(float[N]) o, bool c) => (y, optional(float[N]) maybe) {
        has = OptionalHasElement(o)
        y = If(has) <
            then_branch = t () => (p) { held = OptionalGetElement(o)  p = Neg(held) },
            else_branch = e () => (q) { q = Constant<value_floats=[7.0]>() }
        >
        maybe = If(c) <
            then_branch = t () => (r) { r = Optional(y) },
            else_branch = e () => (s) { s = Optional() }
        >
    }"""
    model, x, seven = compile_model(parse(graph)), random(3), np.float32([7])
    assert_same(model.run([x, np.array(True)]), [-x, -x])
    assert_same(model.run([None, np.array(True)]), [seven, seven])
    assert_same(model.run([x, np.array(False)]), [-x, None])

    model = compile_model(parse("(optional(float[N]) o) => (y) { y = OptionalGetElement(o) }"))
    with pytest.raises(stickle.Error, match="OptionalGetElement 'y': optional 'o' is empty"):
        model.run({})


def test_other_containers_are_refused():
    with pytest.raises(stickle.Error, match="input 'x': its type is 'sequence of sequence'"):
        compile_model(parse("(seq(seq(float[2])) x) => (y) { y = Identity(x) }"))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<U60", ">U50", "S"])
def test_the_command_reads_and_writes_strings(echo, dtype, order):
    array = np.char.encode(TEXT.astype(str)) if dtype == "S" else TEXT.astype(dtype)
    np.savez("in.npz", x=np.asarray(array, order=order))
    succeed("run", echo, "--input", "in.npz", "-o", "out.npz")
    assert np.load("out.npz")["y"].tolist() == TEXT.tolist()


def test_the_command_shows_strings_as_text(echo):
    np.save("x.npy", TEXT.astype(str))
    printed = succeed("run", echo, "--input", "x.npy")
    assert "string[3, 2]  'Türkiye' ''" in printed
    assert "\x1b" not in printed
    assert "x" * 41 not in printed
    np.save("x.npy", np.int64([[1]]))
    assert "input 'x' has type int64, but the model expects string" in fail(
        "run", echo, "-i", "x.npy"
    )
    np.save("x.npy", np.uint32([[0xD800]]).view("U1"))
    assert "55296, which is no character" in fail("run", echo, "-i", "x.npy")


def test_the_command_takes_containers_as_their_parts(everything):
    parts = {"s": [["a", "b"]], "q.values": np.float32([1, 2]), "q.shapes": [[1, 2]]}
    parts |= {"t.values": ["é"], "t.shapes": [[1]], "m.keys": ["k"], "m.values": np.float32([4])}
    for optional in {}, {"o": [1, 2, 3]}:
        np.savez("in.npz", **parts, **optional)
        succeed("run", everything, "--input", "in.npz", "-o", "out.npz")
        saved = {
            name.replace("2", ""): value.tolist() for name, value in np.load("out.npz").items()
        }
        assert saved.pop("o.present") == bool(optional)
        assert saved == {"o": [0, 0, 0]} | {
            n: np.array(v).tolist() for n, v in (parts | optional).items()
        }


def record(stem, values):
    Path("set").mkdir(exist_ok=True)
    for place, value in enumerate(values):
        Path(f"set/{stem}_{place}.pb").write_bytes(value.SerializeToString())


def test_data_sets_of_containers(everything):
    def encode(feed):
        return [
            numpy_helper.from_array(feed["s"]),
            numpy_helper.from_list(feed["q"]),
            numpy_helper.from_list(feed["t"]),
            numpy_helper.from_dict({key: np.float32(value) for key, value in feed["m"].items()}),
            numpy_helper.from_optional(feed["o"]),
        ]

    for feed in example(), example() | {"q": [], "o": None}:
        record("input", encode(feed))
        record("output", encode(feed))
        assert "FAIL" not in succeed("run", everything, "--input", "set")
    other = TEXT.copy()
    other[1, 1] = "🍎"
    record("output", encode(feed | {"s": other}))
    assert execute(EXECUTABLE, "run", everything, "-i", "set", status=3).stdout.count("FAIL") == 1


def test_a_data_set_of_labeled_rows(tmp_path):
    model, feed = one_node(f"{ML}.ZipMap", random(2, 2), classlabels_int64s=[7, 3])
    record("input", [numpy_helper.from_array(feed["x0"])])
    record("output", [numpy_helper.from_list([{3: b, 7: a} for a, b in feed["x0"]])])
    library = build(tmp_path, model)
    assert succeed("run", library, "--input", "set").startswith("pass")
    assert ", 2], labeled 7, 3" in succeed("inspect", library)


def test_inspect_and_bench(everything, echo):
    printed = succeed("inspect", everything)
    for spelling in "string[N, 2]", "sequence of float32[", "map from string to float32":
        assert spelling in printed
    assert "optional int64[3]" in printed
    report = json.loads(succeed("bench", echo, "--seconds=0", "--size=N=3", "--json"))
    assert report["inputs"] == [{"name": "x", "type": "string", "shape": [3, 32]}]
    assert "input 'q' is no tensor" in fail("bench", everything, status=2)


def test_check_counts_string_labels_that_change(everything):
    graph = """(string[N] text, float[N,2] x) => (label) {
        number = Cast<to=1>(text)
        column = Unsqueeze(number, last)
        shifted = Add(x, column)
        scores = MatMul(shifted, w)
        best = ArgMax<axis=1, keepdims=0>(scores)
        label = Gather(names, best)
    }"""
    weights = np.eye(2, dtype=np.float32)
    onnx.save(parse(graph, last=[1], w=weights, names=strings("yes", "nay")), "labels.onnx")
    # The accelerator rounds the second row to a tie.
    feed = {"text": strings("0", "1"), "x": np.float32([[1, 2], [0, 1e-5]])}
    report = stickle.check("labels.onnx", feed, nnpa="z16", placement="all", max_flips=0)
    assert not report
    assert (report["outputs"][0]["decisions"], report["outputs"][0]["flips"]) == (2, 1)
    assert "input 'q' is a sequence" in fail(
        "check", everything.with_suffix(".onnx"), "--nnpa=z16", "-i", "none.npz"
    )
