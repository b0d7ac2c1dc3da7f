"""XGBoost's and LightGBM's own files give each library's own predictions."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stickle
from emulated import run_for_target

from .ml_nodes import AWKWARD, assert_each_close, rows_near
from .training import FEATURES, NUMBERS, predict_xgboost, train_lightgbm, train_xgboost

CATEGORIES = [*range(-2, 72), -0.5, 0.5, 3.9, 1000, 2**24, 2**31, 2**32 + 1, 1e30, *AWKWARD]
LIGHTGBM_ZERO = float(np.float32(1e-35))

XGBOOST_OBJECTIVES = [
    "binary:hinge",
    "binary:logistic",
    "binary:logitraw",
    "count:poisson",
    "multi:softmax",
    "multi:softprob",
    "rank:map",
    "rank:ndcg",
    "rank:pairwise",
    "reg:absoluteerror",
    "reg:gamma",
    "reg:logistic",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:squarederror",
    "reg:squaredlogerror",
    "reg:tweedie",
    "survival:aft",
    "survival:cox",
]
LIGHTGBM_OBJECTIVES = [
    "binary",
    "cross_entropy",
    "cross_entropy_lambda",
    "fair",
    "gamma",
    "huber",
    "lambdarank",
    "mape",
    "multiclass",
    "multiclassova",
    "poisson",
    "quantile",
    "rank_xendcg",
    "regression",
    "regression_l1",
    "tweedie",
]


def probing_rows(thresholds, dtype):
    """Half of the numbers lie on or beside a threshold, and a quarter are extreme."""
    extremes = rows_near([*AWKWARD, LIGHTGBM_ZERO, -LIGHTGBM_ZERO], 1000, FEATURES, dtype)
    near = rows_near([0, *thresholds], 1000, FEATURES, dtype)
    plain = np.random.standard_normal(near.shape).astype(dtype)
    x = np.choose(np.random.choice([0, 1, 1, 2], near.shape), [extremes, near, plain])
    x[:, NUMBERS:] = rows_near(CATEGORIES, 1000, 2, dtype)
    x[::2, NUMBERS:] = np.random.randint(0, [4, 70], (500, 2))
    return x


def xgboost_case(booster):
    lists = re.findall(r'"split_conditions":(\[.*?\])', booster.save_raw("json").decode())
    x = probing_rows([value for text in lists for value in json.loads(text)], np.float32)
    return x, predict_xgboost(booster, x)


def lightgbm_case(booster):
    lists = re.findall(r"^threshold=(.*)", booster.model_to_string(), re.MULTILINE)
    x = probing_rows([float(value) for text in lists for value in text.split()], np.float64)
    return x, booster.predict(x, num_threads=1)


def check_file(booster, name, case, tolerance):
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(Path(folder, name))
        assert_each_close(stickle.compile(Path(folder, name)).run([case[0]]), [case[1]], tolerance)


def check_xgboost(booster, suffix="ubj"):
    check_file(booster, f"model.{suffix}", xgboost_case(booster), 2e-6)


def check_lightgbm(booster):
    check_file(booster, "model.txt", lightgbm_case(booster), 1e-12)


@pytest.mark.parametrize("objective", XGBOOST_OBJECTIVES)
def test_xgboost_objectives(objective):
    check_xgboost(train_xgboost(objective), "json")


@pytest.mark.parametrize("objective", LIGHTGBM_OBJECTIVES)
def test_lightgbm_objectives(objective):
    check_lightgbm(train_lightgbm(objective))


@pytest.mark.parametrize("objective", ["binary:logistic", "reg:logistic", "count:poisson"])
@pytest.mark.parametrize("base_score", [0, 1e-9, 1 - 1e-7, 1])
def test_xgboost_extreme_base_scores(objective, base_score, tmp_path):
    rounds = 0 if objective == "count:poisson" else 8
    options = {"base_score": base_score, "min_child_weight": 0, "max_delta_step": 6}
    booster = train_xgboost(objective, rounds=rounds, **options)
    booster.save_model(tmp_path / "model.json")
    x, expected = xgboost_case(booster)
    (actual,) = stickle.compile(tmp_path / "model.json").run([x])
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_linear_leaves_in_blocks_of_rows(tmp_path):
    booster = train_lightgbm("multiclass", rounds=171, linear_tree=True, num_leaves=3)
    booster.save_model(tmp_path / "model.txt")
    block = 2**19 // booster.num_trees()
    x = np.concatenate([lightgbm_case(booster)[0] for _ in range(3)])
    expected = booster.predict(x, num_threads=1)
    model = stickle.compile(tmp_path / "model.txt")
    for rows in 0, 1, block, block + 1, len(x):
        assert_each_close(model.run([x[:rows]]), [expected[:rows]], 1e-12)
    fixed = stickle.compile(tmp_path / "model.txt", dims={"rows": len(x)})
    assert_each_close(fixed.run([x]), [expected], 1e-12)


def merge(*parts):
    return {name: value for part in parts for name, value in part.items()}


XGBOOST_OPTIONS = st.builds(
    merge,
    st.fixed_dictionaries(
        {"seed": st.integers(0, 99), "max_depth": st.integers(1, 9), "rounds": st.integers(1, 12)},
        optional={"max_cat_to_onehot": st.sampled_from([1, 100]), "base_score": st.just(0.3)},
    ),
    st.sampled_from(
        [
            {"objective": "binary:logistic"},
            {"objective": "multi:softprob"},
            {"objective": "reg:squarederror", "targets": 3},
            {"objective": "binary:logistic", "targets": 2},
        ]
    ),
    st.sampled_from(
        [
            {},
            {"booster": "dart", "rate_drop": 0.4},
            {"num_parallel_tree": 3, "subsample": 0.7},
            {"tree_method": "approx", "gamma": 2},
            {"grow_policy": "lossguide", "max_leaves": 9},
        ]
    ),
)
LIGHTGBM_OPTIONS = st.builds(
    merge,
    st.fixed_dictionaries(
        {
            "objective": st.sampled_from(["binary", "multiclass", "multiclassova", "regression"]),
            "seed": st.integers(0, 99),
            "num_leaves": st.integers(2, 40),
            "rounds": st.integers(1, 12),
        },
        optional={
            "reg_sqrt": st.just(True),
            "sigmoid": st.just(2.5),
            "max_cat_to_onehot": st.just(100),
        },
    ),
    st.sampled_from(
        [
            {},
            {"boosting": "dart", "drop_rate": 0.5},
            {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6},
            {"min_gain_to_split": 1e9},
        ]
    ),
    st.sampled_from([{}, {"zero_as_missing": True}, {"use_missing": False}, {"linear_tree": True}]),
)
EXAMPLES = [25, pytest.param(400, marks=pytest.mark.slow)]


def for_examples(count, *strategies):
    return lambda test: settings(max_examples=count, deadline=None, derandomize=True)(
        given(*strategies)(test)
    )


@pytest.mark.parametrize("count", EXAMPLES)
def test_xgboost_training_options(count):
    @for_examples(count, XGBOOST_OPTIONS, st.sampled_from(["json", "ubj"]))
    def check(options, suffix):
        check_xgboost(train_xgboost(**options), suffix)

    check()


@pytest.mark.parametrize("count", EXAMPLES)
def test_lightgbm_training_options(count):
    @for_examples(count, LIGHTGBM_OPTIONS)
    def check(options):
        check_lightgbm(train_lightgbm(**options))

    check()


@pytest.mark.parametrize(
    "options",
    [
        {"multi_strategy": "multi_output_tree"},
        {"tree_method": "exact", "gamma": 1},
    ],
    ids=["vector leaves", "pruned nodes"],
)
@pytest.mark.parametrize("objective", ["multi:softprob", "reg:squarederror"])
def test_xgboost_modes_that_take_no_categories(options, objective):
    check_xgboost(train_xgboost(objective, targets=2, categories=False, **options))


@pytest.mark.parametrize("target", ["aarch64", "z15"])
def test_other_targets(target, tmp_path):
    boosted = train_xgboost("multi:softprob")
    linear = train_lightgbm(linear_tree=True)
    for booster, make_case in [(boosted, xgboost_case), (linear, lightgbm_case)]:
        booster.save_model(tmp_path / "model.json")
        x, expected = make_case(booster)
        actual = run_for_target(tmp_path / "model.json", target, {"features": x}, tmp_path)
        assert_each_close(actual, [expected], 2e-6)
