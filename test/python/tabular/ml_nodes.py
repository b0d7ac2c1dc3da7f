"""Models of one `ai.onnx.ml` node, and random forests for them on awkward thresholds."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import stickle
from oracle import compile_model, run_onnxruntime

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TINY, HUGE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).max
AWKWARD = np.float32([0, -0.0, 1, -1, 2, 3, 0.1, TINY, -TINY, HUGE, -HUGE, np.inf, -np.inf, np.nan])


def ml_model(op, x, version=3, shape=None, **attributes):
    """Takes rows like those of `x`. Like XGBoost's exports, it imports no default opset."""
    outputs = ["label", "y"] if op.endswith("Classifier") else ["y"]
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    node = helper.make_node(op, ["x"], outputs, "node", domain="ai.onnx.ml", **attributes)
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    inputs = [helper.make_tensor_value_info("x", dtype, shape or ["N", *x.shape[1:]])]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph([node], "test", inputs, results)
    imports = [helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def assert_each_close(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def check_each(model, x, tolerance=1e-5, **options):
    """Compares with ONNX Runtime, element by element."""
    compiled = compile_model(model, **options)
    assert_each_close(compiled.run({"x": x}), run_onnxruntime(model, {"x": x}), tolerance)
    return compiled


def assert_refused(model, message):
    with pytest.raises(stickle.Error, match=message):
        compile_model(model)


def rows_near(values, rows, features, dtype=np.float32):
    """Each element is one of `values`, or the next number to either side."""
    values = np.asarray(values, dtype)
    with np.errstate(over="ignore"):
        nearby = [np.nextafter(values, dtype(end)) for end in (-np.inf, np.inf)]
    return np.random.choice(np.concatenate([values, values, *nearby]), (rows, features))


def random_trees(prefix, trees, features, columns, weigh=np.random.randn, depth=5, modes=MODES):
    """The attributes of opset 3. `columns(tree)` lists those that a leaf of that tree scores."""
    nodes, weights = [], []

    def grow(tree, level):
        node = [tree, len(nodes), "LEAF", 0, 0.0, 0, 0, 0]
        nodes.append(node)
        if level == depth or np.random.random() < 0.15:
            weights.extend([tree, node[1], column, float(weigh())] for column in columns(tree))
        else:
            test = str(np.random.choice(modes)), np.random.randint(features)
            node[2:6] = *test, float(np.random.choice(AWKWARD)), np.random.randint(2)
            # ONNX Runtime wants the false child to follow its parent.
            node[7], node[6] = grow(tree, level + 1), grow(tree, level + 1)
        return node[1]

    for tree in range(trees):
        grow(tree, 0)
    fields = "treeids nodeids modes featureids values missing_value_tracks_true"
    names = [f"nodes_{field}" for field in [*fields.split(), "truenodeids", "falsenodeids"]]
    names += [f"{prefix}_{field}" for field in ("treeids", "nodeids", "ids", "weights")]
    lists = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    return dict(zip(names, map(list, lists), strict=True))
