"""Small boosters, trained on numbers with gaps and zeros and on two columns of categories."""

import lightgbm
import numpy as np
import xgboost

NUMBERS, FEATURES, ROWS = 3, 5, 400


def training_data(objective, targets=1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, FEATURES))
    x[:, NUMBERS:] = rng.integers(0, [4, 70], (ROWS, 2))
    x[rng.random(ROWS) < 0.2, 1] = 0
    signal = x[:, 0] + np.abs(x[:, 1]) + (x[:, 1] == 0) + x[:, 2] / 2 - (x[:, 3] == 0)
    signal += rng.normal(size=70)[x[:, 4].astype(int)]
    for column in (0, 4):
        gaps = rng.random(ROWS) < 0.1
        x[gaps, column], signal[gaps] = np.nan, signal[gaps] + 2
    share = signal.argsort().argsort() / ROWS
    if "multi" in objective:
        return x, np.floor(3 * share)
    y = np.column_stack([np.roll(share, shift) for shift in range(targets)]).squeeze()
    is_binary = any(word in objective for word in ("binary", "rank"))
    return x, y > 0.6 if is_binary else y + 1 / ROWS / 2


def train_xgboost(
    objective="binary:logistic", targets=1, rounds=6, names=None, categories=True, **options
):
    x, y = training_data(objective, targets, options.get("seed", 0))
    types = ["q"] * NUMBERS + ["c" if categories else "q"] * 2
    data = xgboost.DMatrix(x, y, feature_types=types, feature_names=names, enable_categorical=True)
    if objective == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y + 1)
    if "multi" in objective:
        options["num_class"] = 3
    if objective == "reg:quantileerror":
        options["quantile_alpha"] = [0.2, 0.7]
    return xgboost.train({"objective": objective, "nthread": 1} | options, data, rounds)


def predict_xgboost(booster, x):
    return booster.inplace_predict(x, validate_features=False)


def train_lightgbm(objective="binary", rounds=6, names="auto", **options):
    x, y = training_data(objective, seed=options.get("seed", 0))
    group = [ROWS // 4] * 4 if "rank" in objective else None
    data = lightgbm.Dataset(x, y, group=group, feature_name=names, categorical_feature=[3, 4])
    if "multi" in objective:
        options["num_class"] = 3
    small = {"min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1, "num_leaves": 12}
    quiet = {"num_threads": 1, "verbose": -1}
    return lightgbm.train({"objective": objective} | small | quiet | options, data, rounds)
