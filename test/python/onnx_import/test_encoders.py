"""The operators of ai.onnx.ml that look values up, and those that take or give maps."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import stickle
from emulated import run_emulated
from one_node import ML, model_of, one_node, strings
from oracle import assert_matches, check, compile_model, load_onnxruntime, random, run_onnxruntime

# For each attribute: keys, of which one is repeated, and inputs that are none of them.
LISTS = {
    "strings": (strings("a", "", "Türkiye", "a", "8 bytes!", "8 bytes!+"), ["A", "a\0", "8 bytes"]),
    "int64s": (np.int64([5, -3, 0, 5, 2**63 - 1, -(2**63)]), [4, 2**32 + 5, -1]),
    "floats": (np.float32([1.5, np.nan, 0, 1.5, -np.inf, 1e-40]), [-0.0, -np.nan, np.inf, 1e-41]),
}


def check_node(op, *examples, **attributes):
    return check(*one_node(f"{ML}.{op}", *examples, **attributes), oracle=run_onnxruntime)


def queries(kind):
    keys, others = LISTS[kind]
    return np.append(keys, np.array(others, keys.dtype))


@pytest.mark.parametrize("keys", LISTS)
@pytest.mark.parametrize("values", LISTS)
@pytest.mark.parametrize("opset", [2, 4])
def test_label_encoder(keys, values, opset):
    lists = {f"keys_{keys}": LISTS[keys][0].tolist(), f"values_{values}": LISTS[values][0].tolist()}
    defaults = {"default_string": "?", "default_int64": 77, "default_float": 0.25}
    if opset == 4:
        defaults = {}
    check_node("LabelEncoder", queries(keys)[:, None], ml_opset=opset, **lists, **defaults)


@pytest.mark.parametrize("count", [3, 2000])
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_label_encoder_with_tensors(count, dtype):
    keys = (np.random.permutation(2 * count)[:count] - count).astype(dtype)
    tensors = {"keys": keys, "values": random(count, dtype=np.float64), "default": np.array([9.5])}
    attributes = {f"{name}_tensor": numpy_helper.from_array(t) for name, t in tensors.items()}
    inputs = np.append(np.arange(-count - 5, count + 5), [2**32, -(2**63), 2**63 - 1])
    check_node("LabelEncoder", inputs.astype(dtype), **attributes)


@pytest.mark.parametrize("inputs", [queries("strings"), np.int64([0, 3, 5, 6, -1, -3])])
def test_both_ways(inputs):
    names, numbers = LISTS["strings"][0].tolist(), LISTS["int64s"][0].tolist()
    check_node("LabelEncoder", inputs, ml_opset=1, classes_strings=names, default_int64=-7)
    check_node("CategoryMapper", inputs, cats_strings=names, cats_int64s=numbers)


def test_an_encoder_of_a_hundred_thousand_strings():
    keys = [f"merchant {number}" for number in range(100_000)]
    inputs = strings(*keys[::-1], "merchant", "merchant 100000")
    check_node("LabelEncoder", inputs, keys_strings=keys, values_int64s=range(len(keys)))


@pytest.mark.parametrize(
    ("inputs", "categories"),
    [
        (queries("strings").reshape(3, 3), {"cats_strings": LISTS["strings"][0].tolist()}),
        (queries("int64s"), {"cats_int64s": LISTS["int64s"][0].tolist()}),
        (np.float32([1.5, -0.5, np.nan, 3, np.inf, 1e30]), {"cats_int64s": [1, 0, 3, 3]}),
    ],
)
def test_one_hot_encoder(inputs, categories):
    check_node("OneHotEncoder", inputs, **categories)


def test_an_unknown_category_can_be_an_error():
    compiled = check_node("OneHotEncoder", strings("b", "a"), cats_strings=["a", "b"], zeros=0)
    assert compiled.run([[]])[0].shape == (0, 2)
    with pytest.raises(stickle.Error, match="'y0': element 2 of the input is none of the categ"):
        compiled.run([["a", "b", "c", "d"]])


@pytest.mark.parametrize(
    "data", [random(5), random(2, 3, 5, dtype=np.int64), strings(list("abcde"))]
)
def test_array_feature_extractor(data):
    compiled = check_node("ArrayFeatureExtractor", data, np.array([[4], [0], [4]]))
    for wrong in -1, 5:
        with pytest.raises(stickle.Error, match=f"index {wrong} is outside"):
            compiled.run([data, [[wrong]]])


@pytest.mark.parametrize(
    ("entries", "vocabulary"),
    [
        ({"é": 1.5, "unknown": 2.0, "a": -3.0}, {"string_vocabulary": ["a", "b", "é"]}),
        ({9: 0.5, 2**40: 4.0, 1: 3.0}, {"int64_vocabulary": [2**40, 3, 9]}),
    ],
)
def test_dict_vectorizer(entries, vocabulary):
    [empty] = check_node("DictVectorizer", entries, **vocabulary).run([{}])
    assert not any(empty.flat)


@pytest.mark.parametrize("target", ["TO_FLOAT", "TO_INT64", "TO_STRING"])
@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
def test_cast_map(target, form):
    check_node("CastMap", {3: 1.75, 0: -2.0, 9: 1e9}, cast_to=target, map_form=form, max_map=5)


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("DictVectorizer", {"int64_vocabulary": [9, 1, 0]}, strings(["40", "", "-2"])),
        ("CastMap", {}, np.float32([[-2, 1.75, 40]])),
        ("CastMap", {"cast_to": "TO_STRING"}, strings(["-2", "1.75", "40"])),
        ("CastMap", {"cast_to": "TO_INT64", "map_form": "SPARSE", "max_map": 3}, [[-2, 0, 1]]),
    ],
)
def test_maps_to_strings(op, attributes, expected):
    """ONNX Runtime's Python interface cannot pass these."""
    model, feed = one_node(f"{ML}.{op}", {2: "1.75", 0: "-2", 9: "40"}, **attributes)
    assert_matches(compile_model(model).run(feed), [expected], 0)


@pytest.mark.parametrize("labels", [["no", "yes"], ["décliné", "", "review"]])
def test_a_classifier_with_string_labels(labels):
    weights = {"coefficients": random(len(labels) * 4).tolist(), "intercepts": [0.0] * len(labels)}
    check_node("LinearClassifier", random(40, 4), results=2, classlabels_strings=labels, **weights)


@pytest.mark.parametrize("labels", [{"strings": ["z", "é", 'a"\n']}, {"int64s": [5, -(2**62), 3]}])
@pytest.mark.parametrize("shape", [(3,), (2, 3), (0, 3)])
def test_zip_map(labels, shape, tmp_path, monkeypatch):
    monkeypatch.setenv("STICKLE_CACHE_DIR", str(tmp_path))
    [(kind, names)] = labels.items()
    model, feed = one_node(f"{ML}.ZipMap", random(*shape), **{f"classlabels_{kind}": names})
    ours, theirs = stickle.InferenceSession(model.SerializeToString()), load_onnxruntime(model)
    [rows], [expected] = ours.run(None, feed), theirs.run(None, feed)
    assert [list(row.items()) for row in rows] == [list(row.items()) for row in expected]
    assert ours.get_outputs()[0].type == theirs.get_outputs()[0].type

    compiled = compile_model(model)
    assert_matches(compiled.run(feed), [feed["x0"].reshape(-1, 3)], 0)
    assert compiled.inspect()["outputs"][0]["labels"] == names


@pytest.mark.parametrize(
    ("op", "example", "attributes", "message"),
    [
        (
            "LabelEncoder",
            strings("a"),
            {"keys_strings": ["a", "b"], "values_int64s": [1]},
            "2 keys",
        ),
        ("LabelEncoder", random(1), {"keys_strings": ["a"], "values_int64s": [1]}, "keys are str"),
        ("OneHotEncoder", strings("a"), {"cats_int64s": [1]}, "'cats_strings' is missing"),
        ("DictVectorizer", {"a": 1.0}, {"string_vocabulary": ["a", "a"]}, "each once"),
        ("DictVectorizer", random(1), {"string_vocabulary": ["a"]}, "must be a map, not a tensor"),
        ("ZipMap", random(1, 1), {}, "must list its labels"),
    ],
)
def test_faulty_nodes(op, example, attributes, message):
    with pytest.raises(stickle.Error, match=f"{op} 'y0': .*{message}"):
        compile_model(one_node(f"{ML}.{op}", example, **attributes)[0])


@pytest.mark.parametrize("target", ["aarch64", "z15"])
def test_other_architectures(target, tmp_path):
    names = [f"merchant number {n} in Türkiye" for n in range(300)]
    spread = [n * 2**33 + n for n in range(300)]
    text = strings(names[7], "", names[299], "ÉTÉ 12, merchant Number")
    feed = {"s": text, "i": np.int64([spread[5], 5, 0]), "f": np.float32([0.5, -0.0, np.nan, 7])}
    feed["m"] = {names[3]: 1.5, "other": 2.0}
    reals = [0.0, 0.5, np.nan]
    tokens = {"mark": 1, "mincharnum": 2, "pad_value": "#", "tokenexp": r"\pL+|\d+"}
    grams = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "mode": "TF"}
    grams |= {"ngram_counts": [0, 1], "ngram_indexes": [1, 0]}

    def node(op, source, result, domain=ML, **attributes):
        return helper.make_node(op, source.split(), result.split(), domain=domain, **attributes)

    nodes = [
        node("LabelEncoder", "s", "number", keys_strings=names, values_int64s=spread),
        node("LabelEncoder", "i", "name", keys_int64s=spread, values_strings=names),
        node("LabelEncoder", "i", "near", keys_int64s=range(300), values_int64s=spread),
        node("LabelEncoder", "f", "real", keys_floats=reals, values_floats=[1.0, 2.0, 3.0]),
        node("OneHotEncoder", "s", "hot", cats_strings=names),
        node("DictVectorizer", "m", "row", string_vocabulary=names),
        node("StringNormalizer", "s", "lower", "", case_change_action="LOWER", locale="C.UTF-8"),
        node("Tokenizer", "lower", "words", "com.microsoft", **tokens),
        node(
            "TfIdfVectorizer",
            "words",
            "tf",
            "",
            pool_strings=["été", "merchant", "number"],
            **grams,
        ),
        node("RegexFullMatch", "s", "matches", "", pattern="(?i).*TÜRKIYE"),
        node("StringSplit", "s", "pieces counts", ""),
        node("StringConcat", "s lower", "both", ""),
        node("Equal", "s lower", "same", ""),
        node("Cast", "f", "spelled", "", to=8),
        node("Cast", "spelled", "read", "", to=1),
    ]
    model = model_of(nodes, feed)
    compile_model(model, target=target, output=tmp_path / "model.so")
    signature = compile_model(model)._signature
    parts = [part for b in signature.inputs for part in b.pack(feed[b.info.name])]
    results = iter(run_emulated(tmp_path / "model.so", target, parts))
    outputs = [b.unpack(np.array(part) for part in results) for b in signature.outputs]
    assert_matches(outputs, run_onnxruntime(model, feed), 0)
