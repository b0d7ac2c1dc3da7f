"""Whole pipelines as their converters export them, against ONNX Runtime and their trainers."""

import importlib

import numpy as np
import onnx
import pytest

import stickle
from oracle import assert_matches, compile_model, random, run_onnxruntime

pytestmark = pytest.mark.slow

EXPORTS = """onehot_logistic ordinal_forest target_mlp hist_boosting calibrated_forest rbf_svc
    isolation_forest tfidf_logistic xgboost_binary lightgbm_categorical
    catboost_binary""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def maker():
    return importlib.import_module("make_tabular")


@pytest.fixture(scope="module")
def data(maker):
    return maker.make_data()


def feed_of(case):
    names = [value.name for value in case.model.graph.input]
    arrays = [a.astype(object) if a.dtype.kind == "U" else a for a in case.inputs]
    return dict(zip(names, arrays, strict=True))


def with_installed_locale(model):
    """ONNX Runtime would ask for en_US.UTF-8, which few containers have."""
    model = onnx.load_from_string(model.SerializeToString())
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    return model


def assert_close(ours, theirs):
    """Labels must be equal, and each score within 1e-5."""
    if isinstance(theirs, list):
        assert [list(row) for row in ours] == [list(row) for row in theirs]
        ours, theirs = (np.array([list(row.values()) for row in rows]) for rows in (ours, theirs))
    if theirs.dtype.kind != "f":
        assert_matches([ours], [theirs])
    else:
        np.testing.assert_allclose(ours, theirs.astype(ours.dtype), rtol=0, atol=1e-5, strict=True)


@pytest.mark.parametrize("name", EXPORTS)
def test_default_exports(name, maker, data, tmp_path, monkeypatch):
    assert list(maker.MAKERS) == EXPORTS
    monkeypatch.setenv("STICKLE_CACHE_DIR", str(tmp_path))
    case = maker.MAKERS[name](data)
    session = stickle.InferenceSession(case.model.SerializeToString())
    for rows in slice(None), slice(1):
        feed = {port: array[rows] for port, array in feed_of(case).items()}
        expected = run_onnxruntime(with_installed_locale(case.model), feed)
        for ours, theirs in zip(session.run(None, feed), expected, strict=True):
            assert_close(ours, theirs)


@pytest.mark.parametrize(
    "kind", ["HistGradientBoostingClassifier", "RandomForestClassifier", "SVC"]
)
@pytest.mark.parametrize("labels", [["fraud", "honest"], ["a", "b", "c"]])
def test_string_labels(kind, labels, maker):
    x = random(300, 3)
    y = np.array(labels)[x[:, : len(labels)].argmax(1)]
    trained = getattr(maker, kind)(random_state=0).fit(x, y)
    test = random(200, 3)
    predicted = compile_model(maker.to_onnx(trained, x)).run([test])[0]
    assert predicted.tolist() == trained.predict(test).tolist()


def test_a_frame_of_doubles_with_missing_strings(maker, data):
    """ONNX Runtime cannot load this one."""
    names = maker.NUMBERS + maker.STRINGS
    train, test = (
        frame[names].astype(dict.fromkeys(maker.NUMBERS, np.float64))
        for frame in (data.train, data.test)
    )
    encoder = maker.make_pipeline(
        maker.SimpleImputer(missing_values="", strategy="most_frequent"),
        maker.OneHotEncoder(handle_unknown="ignore"),
    )
    steps = [("numbers", maker.scaled(), maker.NUMBERS), ("strings", encoder, maker.STRINGS)]
    pipeline = maker.make_pipeline(maker.ColumnTransformer(steps), maker.LogisticRegression())
    pipeline.fit(train, np.where(data.fraud, "fraud", "honest"))
    model = compile_model(maker.to_onnx(pipeline, train))
    labels, scores = model.run({name: test[[name]].to_numpy() for name in names})
    assert labels.tolist() == pipeline.predict(test).tolist()
    assert_close(scores, pipeline.predict_proba(test))
    assert model.inspect()["outputs"][1]["labels"] == ["fraud", "honest"]


def test_a_pipeline_on_dicts(maker, data):
    from skl2onnx.common import data_types
    from sklearn.feature_extraction import DictVectorizer

    rows = [
        {row.channel: 1.0, row.country: 1.0, "hour": row.hour} for row in data.train.itertuples()
    ]
    pipeline = maker.make_pipeline(DictVectorizer(), maker.LogisticRegression(max_iter=500))
    pipeline.fit(rows, data.fraud)
    kind = data_types.DictionaryType(
        data_types.StringTensorType([]), data_types.FloatTensorType([])
    )
    model = compile_model(maker.to_onnx(pipeline, initial_types=[("row", kind)]))
    for row in *rows[:20], {"unseen": 3.0}:
        assert_close(model.run([row])[1], pipeline.predict_proba([row]))
