"""scikit-learn's predictors as skl2onnx exports them, against ONNX Runtime."""

import importlib

import numpy as np
import pytest

from oracle import check, run_onnxruntime

from .training import training_data

pytestmark = pytest.mark.slow

CLASSIFIERS = {
    "ensemble.ExtraTreesClassifier": {"n_estimators": 10},
    "ensemble.GradientBoostingClassifier": {"n_estimators": 10},
    "ensemble.HistGradientBoostingClassifier": {"max_iter": 10},
    "ensemble.RandomForestClassifier": {"n_estimators": 30},
    "linear_model.LogisticRegression": {},
    "svm.SVC": {"probability": True},
    "tree.DecisionTreeClassifier": {},
}
REGRESSORS = {
    "ensemble.GradientBoostingRegressor": {"n_estimators": 10},
    "ensemble.RandomForestRegressor": {"n_estimators": 10},
    "linear_model.Ridge": {},
    "svm.OneClassSVM": {},
    "svm.SVR": {"kernel": "poly"},
}


def check_pipeline(name, objective, **export_options):
    from skl2onnx import to_onnx
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    module, _, kind = name.partition(".")
    settings = (CLASSIFIERS | REGRESSORS)[name]
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), kind)(**settings)
    x, y = training_data(objective)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), estimator)
    pipeline.fit(x.astype(np.float32), y.astype(np.int64 if name in CLASSIFIERS else np.float32))
    rows = {"X": training_data(objective, seed=1)[0].astype(np.float32)}
    model = to_onnx(pipeline, rows["X"], options={id(estimator): export_options})
    check(model, rows, oracle=run_onnxruntime)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_classifiers(name, objective):
    check_pipeline(name, objective, zipmap=False)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressors(name):
    check_pipeline(name, "regression")
