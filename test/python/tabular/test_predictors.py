"""The numeric operators of `ai.onnx.ml` other than trees, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

from emulated import run_for_target
from oracle import compile_model, random, run_onnxruntime

from .ml_nodes import assert_each_close, assert_refused, check_each, ml_model

TYPES = [np.float32, np.float64, np.int64]


def floats(*shape):
    return random(*shape).ravel().tolist()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("count", [1, 7])
def test_scaler_has_onnx_runtimes_very_bits(dtype, count):
    x = random(50, 7, dtype=dtype)
    check_each(ml_model("Scaler", x, offset=floats(count), scale=floats(count)), x, tolerance=0)


def test_imputer():
    x = np.float32([[1, np.nan, 0], [np.nan, -0.0, np.inf]])
    for missing, values in [(np.nan, [7.0, 8.0, 9.0]), (0.0, [7.0])]:
        attributes = {"imputed_value_floats": values, "replaced_value_float": missing}
        check_each(ml_model("Imputer", x, **attributes), x, tolerance=0)
    whole = np.int64([[1, -1], [-1, 2**40]])
    attributes = {"imputed_value_int64s": [2**41, 5], "replaced_value_int64": -1}
    check_each(ml_model("Imputer", whole, **attributes), whole, tolerance=0)


def test_imputer_and_binarizer_keep_float64():
    """ONNX Runtime has neither."""
    x = np.array([[0.1, np.nan], [0.5, 0.5 + 1e-12]])
    model = ml_model("Imputer", x, imputed_value_floats=[3.0], replaced_value_float=np.nan)
    assert_each_close(compile_model(model).run({"x": x}), [np.nan_to_num(x, nan=3)], 0)
    model = ml_model("Binarizer", x, threshold=0.5)
    assert_each_close(compile_model(model).run({"x": x}), [np.array([[0.0, 0], [0, 1]])], 0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer(dtype, norm):
    x = np.array([[1, -3, 2], [0, 0, 0], [-1, -2, -4], [0, -5, 0]], dtype)
    check_each(ml_model("Normalizer", x, norm=norm), x)


def test_feature_vectorizer_cuts_and_pads():
    inputs = {"x": random(4, 3), "cube": random(4, 2, 2)}
    model = ml_model("FeatureVectorizer", inputs["x"], inputdimensions=[5, 3])
    model.graph.node[0].input.append("cube")
    model.graph.input.append(helper.make_tensor_value_info("cube", 1, ["N", 2, "K"]))
    assert_each_close(compile_model(model).run(inputs), run_onnxruntime(model, inputs), 0)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize(("labels", "scores"), [([4, 7], 1), ([4, 7], 2), ([3, 1, 2], 3)])
def test_linear_classifier(transform, labels, scores):
    x = random(40, 6)
    x[0] = 0
    attributes = {"coefficients": floats(scores, 6), "intercepts": [0.0] * scores}
    attributes |= {"classlabels_ints": labels, "post_transform": transform}
    check_each(ml_model("LinearClassifier", x, **attributes), x)


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "PROBIT"])
def test_linear_regressor(targets, transform):
    x = np.random.uniform(0.05, 0.3, (40, 2)).astype(np.float32)
    attributes = {"coefficients": [0.5, 0.25] * targets, "intercepts": [0.01, 0.7, 0.1][:targets]}
    model = ml_model("LinearRegressor", x, targets=targets, post_transform=transform, **attributes)
    check_each(model, x)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(kernel, one_class):
    x = random(40, 4)
    attributes = {"support_vectors": floats(9, 4), "coefficients": floats(9), "rho": [0.3]}
    attributes |= {"kernel_type": kernel, "kernel_params": [0.2, -0.1, 3], "one_class": one_class}
    check_each(ml_model("SVMRegressor", x, n_supports=9, **attributes), x)


def svm_classifier(x, counts, has_probabilities, **changes):
    pairs = len(counts) * (len(counts) - 1) // 2
    attributes = {
        "classlabels_ints": [10 - position for position in range(len(counts))],
        "vectors_per_class": counts,
        "support_vectors": floats(sum(counts), x.shape[1]),
        "coefficients": floats(len(counts) - 1, sum(counts)),
        "rho": (random(pairs) / 4).tolist(),
        "kernel_type": "RBF",
        "kernel_params": [0.2, 0, 3],
    }
    if has_probabilities:
        attributes |= {"prob_a": (random(pairs) - 3).tolist(), "prob_b": floats(pairs)}
    return ml_model("SVMClassifier", x, **attributes | changes)


@pytest.mark.parametrize("counts", [[5, 8], [4, 1, 6, 3]])
@pytest.mark.parametrize("has_probabilities", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_svm_classifier(counts, has_probabilities, dtype):
    x = random(100, 4, dtype=dtype)
    check_each(svm_classifier(x, counts, has_probabilities), x)


def test_svm_classifier_on_ibm_z(tmp_path):
    x = random(20, 4)
    model = svm_classifier(x, [3, 4, 2], True)
    actual = run_for_target(model, "z15", {"x": x}, tmp_path)
    assert_each_close(actual, run_onnxruntime(model, {"x": x}))


def test_machines_without_support_vectors_are_linear():
    x = random(30, 4)
    common = {"rho": [0.3], "kernel_params": [0.0, 0, 0]}
    check_each(ml_model("SVMRegressor", x, coefficients=floats(4), **common), x)
    labelled = {"coefficients": floats(3, 4), "classlabels_ints": [5, 6, 7]}
    check_each(ml_model("SVMClassifier", x, **labelled, **common), x)


def test_lists_of_the_wrong_length_are_refused():
    x = random(1, 3)
    model = ml_model("LinearClassifier", x, coefficients=floats(8), classlabels_ints=[0, 1])
    assert_refused(model, "'coefficients' has 8 numbers, but needs 6")
    assert_refused(ml_model("LinearClassifier", x, coefficients=floats(3)), "lists no labels")
    model = ml_model("Scaler", x, offset=floats(2), scale=floats(2))
    assert_refused(model, "has 2 numbers, but the input has 3 features")
    assert_refused(svm_classifier(x, [2, 2, 2], True, prob_b=[0.0]), "'prob_b' has 1 numbers")
    assert_refused(svm_classifier(x, [2, 2], False, vectors_per_class=[5, -1]), "cannot hold -1")
