"""The tree ensembles of ONNX against ONNX Runtime, on values at and beside their thresholds."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import stickle
from emulated import run_for_target
from guard_pages import against_guard_page
from oracle import compile_model, run_onnxruntime

from .ml_nodes import (
    AWKWARD,
    assert_each_close,
    assert_refused,
    check_each,
    ml_model,
    random_trees,
    rows_near,
)

FEATURES = 5


def awkward_rows(dtype=np.float32, rows=500):
    return rows_near(AWKWARD, rows, FEATURES, dtype)


def regressor(x, trees=19, targets=1, columns=None, **attributes):
    forest = random_trees("target", trees, FEATURES, columns or (lambda _: range(targets)))
    return ml_model("TreeEnsembleRegressor", x, n_targets=targets, **forest | attributes)


def stump(x=None, shape=None, **changes):
    attributes = {
        "nodes_treeids": [7, 7, 7],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [1, 0, 0],
        "nodes_values": [0.5, 0, 0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [7, 7],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [10.0, 20.0],
        "n_targets": 1,
    }
    x = np.zeros((1, 2), np.float32) if x is None else x
    return ml_model("TreeEnsembleRegressor", x, shape=shape, **attributes | changes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("trees", "targets"), [(1, 1), (8, 3), (43, 1), (11, 21)])
def test_sums_have_onnx_runtimes_very_bits(dtype, trees, targets):
    x = awkward_rows(dtype)
    check_each(regressor(x, trees, targets), x, tolerance=0)


@pytest.mark.parametrize("rows", [1, 7, 131])
def test_few_trees_on_a_fixed_number_of_rows(rows):
    x = awkward_rows(rows=rows)
    check_each(regressor(x, 2, 4, lambda tree: [3 * tree]), x, tolerance=0, dims={"N": rows})


@pytest.mark.parametrize("function", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_aggregates_of_leaves_that_score_some_targets(function):
    x = awkward_rows()

    def columns(tree):
        return [tree % 3 + np.random.randint(2)]

    model = regressor(x, 5, 5, columns, aggregate_function=function)
    # ONNX Runtime would drop the base value of a target that no leaf scores.
    bases = np.float32([0.5, -1, 2, 0, 3])
    expected = run_onnxruntime(model, {"x": x})[0] + bases
    model.graph.node[0].attribute.append(helper.make_attribute("base_values", bases.tolist()))
    assert_each_close(compile_model(model).run({"x": x}), [expected])


def test_integer_features_and_a_lone_row():
    x = np.random.randint(-2, 5, (50, FEATURES))
    forest = random_trees("class", 9, FEATURES, lambda _: range(3))
    check_each(ml_model("TreeEnsembleClassifier", x, classlabels_int64s=[3, 1, 2], **forest), x)
    assert compile_model(stump(shape=[2])).run({"x": np.float32([0, 0.7])})[0].tolist() == [[20]]


def test_thresholds_that_only_float64_holds():
    x = rows_near([0.1, np.float32(0.1)], 30, 2, np.float64)
    changes = {"nodes_values": None, "nodes_values_as_tensor": np.array([0.1, 0, 0])}
    check_each(stump(x, **changes), x, tolerance=0)


def test_trees_without_splits_and_calls_without_rows():
    x = awkward_rows()
    forest = random_trees("target", 3, FEATURES, lambda _: [0], depth=0)
    check_each(ml_model("TreeEnsembleRegressor", x, n_targets=1, **forest), x)
    assert compile_model(regressor(x)).run({"x": x[:0]})[0].shape == (0, 1)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"])
def test_many_classes(transform):
    x = awkward_rows()
    forest = random_trees("class", 12, FEATURES, lambda tree: [tree % 3])
    attributes = {"classlabels_int64s": [9, -4, 5, 0], "base_values": [0.1, 0.2, 0.3, 0]}
    model = ml_model("TreeEnsembleClassifier", x, post_transform=transform, **forest, **attributes)
    check_each(model, x)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("filed_under", [0, 1])
@pytest.mark.parametrize("weights", [[0, 0.1], [-0.3, 0.1, 0.2]], ids=["votes", "margins"])
def test_two_classes_with_one_weight_break_ties_as_onnx_runtime(transform, filed_under, weights):
    x = awkward_rows()
    forest = random_trees(
        "class", 10, FEATURES, lambda _: [filed_under], lambda: np.random.choice(weights)
    )
    attributes = {"classlabels_int64s": [5, 9], "post_transform": transform}
    check_each(ml_model("TreeEnsembleClassifier", x, **forest, **attributes), x)


def test_two_classes_with_two_weights_take_the_greater():
    """ONNX Runtime gives 1 wherever the second score is positive, whatever the labels are."""
    x = awkward_rows()
    forest = random_trees("class", 10, FEATURES, lambda _: [0, 1], np.random.random)
    model = ml_model("TreeEnsembleClassifier", x, classlabels_int64s=[5, 9], **forest)
    scores = run_onnxruntime(model, {"x": x})[1]
    expected = [np.int64([5, 9])[scores.argmax(1)], scores]
    assert_each_close(compile_model(model).run({"x": x}), expected)


def test_a_chain_of_categories_that_share_a_child():
    members, x = [4, 0, 9, 2, 3, 30, 4], rows_near([*range(-1, 11), 30, np.nan], 300, 2)
    count = len(members)
    chain = {
        "nodes_treeids": [0] * (count + 2),
        "nodes_nodeids": range(count + 2),
        "nodes_modes": ["BRANCH_EQ"] * count + ["LEAF"] * 2,
        "nodes_featureids": [1, 1, 1, 0, 1, 1, 1, 0, 0],
        "nodes_values": [*map(float, members), 0, 0],
        "nodes_missing_value_tracks_true": [0, 1] + [0] * count,
        "nodes_truenodeids": [count + 1] * count + [0, 0],
        "nodes_falsenodeids": [*range(1, count + 1), 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [count, count + 1],
    }
    passes = np.isin(x[:, 1], [4, 0, 9, 3, 30]) | np.isnan(x[:, 1]) | (x[:, 0] == 2)
    (scores,) = compile_model(stump(**chain)).run({"x": x})
    np.testing.assert_array_equal(scores[:, 0], np.where(passes, 20, 10))


def by_position(x, **changes):
    """Three trees of opset 5, of which the last is a part of the first."""
    attributes = {
        "tree_roots": [0, 2, 1],
        "nodes_modes": np.uint8([0, 6, 6, 3]),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": np.array([1, 0, 0, -1], x.dtype),
        "membership_values": np.array([3, 0.1, -1, np.nan, 2, np.inf, np.nan], x.dtype),
        "nodes_missing_value_tracks_true": [1, 0, 1, 0],
        "nodes_truenodeids": [1, 1, 3, 4],
        "nodes_trueleafs": [0, 1, 1, 1],
        "nodes_falsenodeids": [0, 2, 3, 5],
        "nodes_falseleafs": [1, 1, 0, 1],
        "leaf_targetids": [0, 1, 0, 2, 2, 1],
        "leaf_weights": np.array([1, -2, 4, 8, -16, 32], x.dtype),
        "n_targets": 3,
    }
    return ml_model("TreeEnsemble", x, version=5, **attributes | changes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_opset_5_with_sets_and_shared_nodes(dtype):
    x = rows_near([*AWKWARD, 0.1], 500, FEATURES, dtype)
    a, b, c, d = np.split(x, FEATURES, axis=1)[:4]
    shared = np.where(np.isin(b, np.array([3, 0.1, -1], dtype)), [0, -2, 0], [4, 0, 0])
    first = np.where(a > 1, [1, 0, 0], shared)
    second = np.where(d > -1, [0, 0, -16], [0, 32, 0])
    second = np.where(np.isin(c, [2, np.inf]) | np.isnan(c), [0, 0, 8], second)
    expected = (first + second + shared).astype(dtype)
    assert_each_close(compile_model(by_position(x)).run({"x": x}), [expected], 0)
    # ONNX Runtime takes this code for the logistic function, against the specification.
    powers = np.exp(expected - expected.max(1, keepdims=True))
    actual = compile_model(by_position(x, post_transform=1)).run({"x": x})
    assert_each_close(actual, [powers / powers.sum(1, keepdims=True)])

    # ONNX Runtime takes only sets of whole numbers.
    members = np.array([3, 1, np.nan, 2, np.nan], dtype)
    changes = {"tree_roots": [0, 2], "aggregate_function": 0}
    x = np.random.randint(-2, 5, x.shape).astype(dtype)
    check_each(by_position(x, membership_values=members, **changes), x)


def test_float32_trees_too_wide_and_large_for_keys_of_32_bits():
    """A full tree, in which each split has a feature of its own."""
    splits = 2**15 + 2**14
    children = np.arange(1, 2 * splits + 1)
    ids, is_leaf = (children - splits * (children >= splits)).tolist(), children >= splits
    thresholds = np.random.choice(AWKWARD, splits)
    x = rows_near(AWKWARD, 20, splits)
    model = by_position(
        x,
        tree_roots=[0],
        nodes_modes=np.random.randint(0, 4, splits, np.uint8),
        nodes_featureids=range(splits),
        nodes_splits=thresholds,
        membership_values=None,
        nodes_missing_value_tracks_true=np.random.randint(0, 2, splits).tolist(),
        nodes_truenodeids=ids[::2],
        nodes_trueleafs=is_leaf[::2].astype(int).tolist(),
        nodes_falsenodeids=ids[1::2],
        nodes_falseleafs=is_leaf[1::2].astype(int).tolist(),
        leaf_targetids=[0] * (splits + 1),
        leaf_weights=np.arange(splits + 1, dtype=np.float32),
        n_targets=1,
    )
    check_each(model, x, tolerance=0)


def test_results_depend_on_neither_the_threads_nor_the_batch():
    x = awkward_rows(rows=3001)
    model = regressor(x, 100, 2, post_transform="LOGISTIC")
    alone, shared = (compile_model(model, threads=count) for count in (1, 3))
    (expected,) = alone.run({"x": x})
    np.testing.assert_array_equal(shared.run({"x": x})[0], expected)
    for rows, side in [(1, "before"), (1, "after"), (65, "after")]:
        guarded = against_guard_page(x[:rows], side)
        np.testing.assert_array_equal(alone.run({"x": guarded})[0], expected[:rows])


@pytest.mark.parametrize("target", ["x86-64", "aarch64", "z15"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_other_targets(target, dtype, tmp_path):
    x = awkward_rows(dtype, 200)
    model = regressor(x, 11, 7)
    actual = run_for_target(model, target, {"x": x}, tmp_path)
    assert_each_close(actual, run_onnxruntime(model, {"x": x}), 0)


def put_before(model, nodes, **constants):
    """`nodes` take x to z, which the model's own node then reads."""
    model.graph.node[0].input[0] = "z"
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    model.opset_import.append(helper.make_opsetid("", 21))
    return model


@pytest.mark.parametrize("precision", ["f32", "16bit"])
def test_arithmetic_before_a_forest_keeps_every_bit(precision):
    """Each row's result is some tree's threshold, and equals it only if no rounding has moved."""
    x = np.random.randn(64, 1).astype(np.float32)
    a, b, c, d, e = np.float32([0.37, 1.7, 3.1, 0.93, 0.011])
    results = ((x[:, 0] - a) * b / c * d + e - a).tolist()
    nodes = [helper.make_node("Scaler", "x", "p", domain="ai.onnx.ml", offset=[a], scale=[b])]
    steps = [("Div", "pc", "q"), ("Mul", "qd", "r"), ("Add", "re", "s"), ("Sub", "sa", "z")]
    nodes += [helper.make_node(*step) for step in steps]
    trees = np.repeat(range(64), 3).tolist()
    stumps = {
        "nodes_treeids": trees,
        "nodes_nodeids": [0, 1, 2] * 64,
        "nodes_modes": ["BRANCH_EQ", "LEAF", "LEAF"] * 64,
        "nodes_featureids": [0] * 192,
        "nodes_values": np.repeat(results, 3).tolist(),
        "nodes_truenodeids": [1] * 192,
        "nodes_falsenodeids": [2] * 192,
        "target_treeids": range(64),
        "target_nodeids": [1] * 64,
        "target_ids": [0] * 64,
        "target_weights": [1.0] * 64,
    }
    model = put_before(stump(x, **stumps), nodes, a=a, c=c, d=d, e=e)
    np.testing.assert_array_equal(compile_model(model, precision=precision).run({"x": x})[0], 1)


def test_trees_stay_on_the_cpu_beside_a_product_on_the_accelerator():
    x = np.random.randint(-3, 4, (40, FEATURES)).astype(np.float32)
    weights = np.random.randint(-1, 2, (FEATURES, FEATURES)).astype(np.float32)
    product = helper.make_node("MatMul", "xw", "z", "product")
    model = put_before(regressor(x, 9, 2, post_transform="LOGISTIC"), [product], w=weights)
    nodes = check_each(model, x, nnpa="z16", placement="all").inspect()["nodes"]
    assert [node["device"] for node in nodes] == ["nnpa", "cpu"]
    assert "cannot walk decision trees" in nodes[1]["reason"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_falsenodeids": [0, 0, 0]}, "tree 7 has a cycle"),
        (
            {"nodes_modes": ["BRANCH_EQ", "LEAF", "BRANCH_EQ"], "nodes_featureids": [0] * 3},
            "tree 7 has a cycle",
        ),
        ({"nodes_truenodeids": [3, 0, 0]}, "'nodes_truenodeids' names node 3 of tree 7, which"),
        ({"target_nodeids": [1, -1]}, "'target_nodeids' names node -1 of tree 7"),
        ({"nodes_nodeids": [0, 1, 1]}, "tree 7 has two nodes 1"),
        ({"nodes_featureids": [2, 0, 0]}, "tests feature 2, but the input has 2 features"),
        ({"nodes_featureids": [-1, 0, 0]}, "tests feature -1"),
        ({"nodes_values": [0.5]}, "'nodes_values' has 1 entries, but 'nodes_treeids' has 3"),
        ({"target_ids": [0]}, "'target_ids' has 1 entries, but 'target_treeids' has 2"),
        ({"target_ids": [0, 1]}, "weight for class or target 1, but there are 1"),
        ({"base_values": [1.0, 2.0]}, "'base_values' has 2 numbers"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "'nodes_modes' cannot hold 'BRANCH'"),
        ({"n_targets": 2**30}, "1073741824 classes or targets"),
    ],
)
def test_a_damaged_forest_is_refused(changes, message):
    assert_refused(stump(**changes), "TreeEnsembleRegressor 'node': .*" + message)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tree_roots": [4]}, "'tree_roots' names node 4, but there are 4"),
        ({"nodes_truenodeids": [1, 6, 3, 4]}, "names leaf 6, but there are 6"),
        ({"nodes_truenodeids": [0, 1, 3, 4]}, "tree 0 has a cycle"),
        ({"membership_values": None}, "fewer sets"),
        ({"nodes_modes": np.uint8([0, 6, 6, 7])}, "cannot hold 7"),
        ({"post_transform": 5}, "'post_transform' cannot be 5"),
    ],
)
def test_a_damaged_forest_of_opset_5_is_refused(changes, message):
    assert_refused(by_position(awkward_rows(), **changes), message)


def test_a_call_with_too_few_features_fails():
    model = compile_model(stump(shape=["N", "F"]))
    assert model.run({"x": np.float32([[0, 1, 0]])})[0] == 20
    with pytest.raises(stickle.Error, match="tests feature 1, but the input has 1 features"):
        model.run({"x": np.float32([[0]])})


def test_a_newer_opset_is_refused():
    assert_refused(stump(version=6), "ai.onnx.ml opset 6, and the newest supported is 5")
