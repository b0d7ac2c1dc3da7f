"""`Model.score` gives a DataFrame's categories the codes that the training library gives them."""

import json
import subprocess

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import stickle
from stickle._compiler import EXECUTABLE

ROWS = 300
SHOPS = ["web", "", 'a "b"', "kiosk"]
MERCHANTS = [7995, -5411, 1, 2**53 + 1, 2**53]


def make_frame(**categories):
    """The categories keep the order given, and each has its own effect on the target."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": rng.normal(size=ROWS)})
    target = frame["amount"].to_numpy()
    for name, values in categories.items():
        codes = rng.integers(-1, len(values), ROWS)
        frame[name] = pd.Categorical.from_codes(codes, values)
        target = target + 3 * rng.normal(size=len(values) + 1)[codes]
    return frame, target


def train(library, frame, target, **options):
    if library is xgboost:
        data = xgboost.DMatrix(frame, target, enable_categorical=True)
        return xgboost.train({"nthread": 1} | options, data, 8)
    settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5, "min_data_in_leaf": 5}
    return lightgbm.train(settings, lightgbm.Dataset(frame, target, **options), 8)


def compile_booster(booster, name="model.json"):
    booster.save_model(name)
    return stickle.compile(name)


def check(model, frame, booster, original=None):
    predict = getattr(booster, "inplace_predict", booster.predict)
    expected = predict(frame if original is None else original)
    np.testing.assert_allclose(np.asarray(model.score(frame)["prediction"]), expected, atol=2e-6)


@pytest.fixture(autouse=True)
def _work_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("library", [xgboost, lightgbm])
def test_every_kind_of_column(library, monkeypatch):
    frame, target = make_frame(**{"shop kind": SHOPS, "merchant": MERCHANTS})
    booster = train(library, frame, target)
    model = compile_booster(booster)
    table = pa.table(frame)
    plain = pa.table({name: table[name].to_pylist() for name in reversed(table.column_names)})
    reordered = frame.assign(merchant=frame["merchant"].cat.reorder_categories(sorted(MERCHANTS)))
    polars = pl.from_arrow(plain)
    kinds = [frame, reordered, table, plain, plain.to_pandas(types_mapper=pd.ArrowDtype), polars]
    for kind in *kinds, polars.cast({"shop kind": pl.Categorical}):
        check(model, kind, booster, frame)
    monkeypatch.setattr("stickle._frames._BATCH_ROWS", 1)
    check(model, frame[:30].astype({"shop kind": object}), booster, frame[:30])

    with pytest.raises(stickle.Error, match=r"'shop kind' holds 0, but .* were strings"):
        model.score(frame.assign(**{"shop kind": 0}))
    with pytest.raises(stickle.Error, match=r"'merchant' holds '1', but .* were numbers"):
        model.score(frame.assign(merchant="1"))
    with pytest.raises(stickle.Error, match="'amount' is categorical"):
        model.score(frame.astype({"amount": "category"}))


@pytest.mark.parametrize(("library", "unseen"), [(xgboost, "error"), (lightgbm, "missing")])
def test_the_description_and_codes(library, unseen):
    frame, target = make_frame(shop=SHOPS, merchant=MERCHANTS)
    booster = train(library, frame, target)
    model = compile_booster(booster)
    assert model.inspect()["inputs"][0]["categories"] == {
        "columns": [{"position": 1, "values": SHOPS}, {"position": 2, "values": MERCHANTS}],
        "unseen": unseen,
    }
    shown = subprocess.check_output([EXECUTABLE, "inspect", "model.json"], text=True)
    assert "with category codes in 2 columns" in shown
    codes = frame.assign(**{name: frame[name].cat.codes for name in ("shop", "merchant")})
    rows = codes.replace(-1, np.nan).to_numpy(model.inputs[0].dtype)
    check(model, pa.table({"features": list(rows)}), booster, frame)


def test_unseen_categories():
    frame, target = make_frame(merchant=[5411, 5812, 7995])
    later = frame.assign(merchant=frame["merchant"].cat.rename_categories([5411, 1, 9999]))
    booster = train(lightgbm, frame, target)
    for kind in later, later.astype(float):
        check(compile_booster(booster), kind, booster, later)
    booster = train(xgboost, frame, target)
    with pytest.raises(xgboost.core.XGBoostError, match="not in the training set"):
        booster.inplace_predict(later)
    with pytest.raises(stickle.Error, match=r"'merchant' holds (1|9999), which was no category"):
        compile_booster(booster).score(later)


# XGBoost 3.2 cannot train on wider unsigned categories.
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8"])
def test_xgboost_integers_of_each_width(dtype):
    limits = np.iinfo(dtype)
    frame, target = make_frame(merchant=np.array([limits.min, 5, limits.max], dtype))
    booster = train(xgboost, frame, target, booster="dart")
    check(compile_booster(booster, "model.ubj"), frame, booster)


@pytest.mark.parametrize("cities", [["Bern", "Zürich"], ["東京", "Oslo", "é"]])
def test_xgboost_and_strings_beyond_ascii(cities):
    frame, target = make_frame(city=cities)
    booster = train(xgboost, frame, target)
    model = compile_booster(booster)
    check(model, frame, booster)
    with pytest.raises(stickle.Error, match="XGBoost damages"):
        model.score(frame.astype({"city": object}))

    polars = pl.from_pandas(frame.dropna()).cast({"city": pl.String})
    typed = polars.cast({"city": pl.Enum(cities)})
    booster = train(xgboost, typed, target[frame["city"].notna()])
    check(compile_booster(booster), polars, booster, typed)


@pytest.mark.parametrize("values", [[0.1, 2.0, -1e-9], [True, False], ["東京", "é", "NaN"]])
def test_lightgbm_categories_of_other_types(values):
    frame, target = make_frame(kind=values)
    booster = train(lightgbm, frame, target)
    for kind in frame, frame.astype({"kind": object}):
        check(compile_booster(booster), kind, booster, frame)


@pytest.mark.parametrize("chosen", ["auto", ["hour", "merchant"], ["hour", "merchant", "size"]])
def test_lightgbm_lists_that_are_not_its_categorical_features(chosen):
    frame, target = make_frame(size=[30, 10, 20], merchant=MERCHANTS)
    frame = frame.assign(size=frame["size"].cat.as_ordered(), hour=np.arange(ROWS) % 24)
    booster = train(lightgbm, frame, target, categorical_feature=chosen)
    model = compile_booster(booster)
    check(model, frame, booster)
    with pytest.raises(stickle.Error, match=r"2 categorical columns, and .* does not say which"):
        model.score(frame.astype({"size": float}))


def test_damaged_categories_are_refused(tmp_path):
    frame, target = make_frame(shop=SHOPS)
    saved = json.loads(train(xgboost, frame, target).save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["cats"]["enc"][1]["offsets"][-1] = 99
    text = train(lightgbm, frame, target).model_to_string()
    for contents, message in (json.dumps(saved), "'offsets' holds 99"), (text[:-5], "of lists"):
        (tmp_path / "damaged").write_text(contents)
        with pytest.raises(stickle.Error, match=message):
            stickle.compile("damaged")
