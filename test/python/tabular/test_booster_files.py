"""How the boosters' files are recognized, described and refused."""

import json
import pickle
import re
import subprocess

import numpy as np
import pytest

import stickle
from stickle._compiler import EXECUTABLE

from .training import predict_xgboost, train_lightgbm, train_xgboost, training_data

NAMES = ["amount", "größe", 'a"b\\c', "channel", "𝄞"]
X = training_data("binary")[0][:40]


@pytest.fixture(scope="module")
def xgboost():
    return train_xgboost(names=NAMES)


@pytest.fixture(scope="module")
def lightgbm():
    return train_lightgbm(names=["amount", "größe", "hour", "channel", "shop"])


@pytest.fixture
def compile_bytes(tmp_path):
    def compile(contents, **options):
        (tmp_path / "saved").write_bytes(contents)
        return stickle.compile(tmp_path / "saved", **options)

    return compile


def savings(text):
    windows = text.replace("\n", "\r\n")
    return [text.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16")]


def test_xgboost_saved_again(xgboost, compile_bytes):
    x, text = X.astype(np.float32), xgboost.save_raw("json").decode()
    backwards = json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    for contents in [xgboost.save_raw("ubj"), *savings(f"\n{json.dumps(backwards, indent=2)}\n")]:
        model = compile_bytes(contents)
        np.testing.assert_allclose(model.run([x])[0], predict_xgboost(xgboost, x), atol=1e-6)
        assert model.inspect()["inputs"] == [
            {"name": "features", "type": "float32", "shape": ["rows", 5], "features": NAMES}
        ]


def test_xgboost_numbers_that_json_lacks(xgboost, compile_bytes):
    """Older releases write NaN as the threshold of a split by category."""
    model = json.loads(xgboost.save_raw("json"))
    for tree in model["learner"]["gradient_booster"]["model"]["trees"]:
        tree["split_conditions"][0] = np.inf
        for node in tree["categories_nodes"]:
            tree["split_conditions"][node] = np.nan
    model["learner"]["feature_names"][0] = 'a "NaN" or Infinity'
    contents, edited = json.dumps(model).encode(), xgboost.copy()
    assert b"NaN," in contents and b"[Infinity," in contents
    edited.load_model(bytearray(json.dumps(model, ensure_ascii=False).encode()))
    compiled, x = compile_bytes(contents), np.float32([*X, [np.inf] * 5])
    np.testing.assert_allclose(compiled.run([x])[0], predict_xgboost(edited, x), atol=1e-6)
    assert compiled.inspect()["inputs"][0]["features"][0] == 'a "NaN" or Infinity'


def test_lightgbm_saved_again(lightgbm, compile_bytes):
    indented = lightgbm.model_to_string().replace("\n", " \n\t")
    for contents in savings(indented):
        model = compile_bytes(contents, dims={"rows": len(X)})
        np.testing.assert_allclose(model.run([X])[0], lightgbm.predict(X), atol=1e-12)
        assert model.inspect()["inputs"][0]["features"] == lightgbm.feature_name()


def test_names_that_lightgbm_made_up_are_left_out(compile_bytes):
    model = compile_bytes(train_lightgbm().model_to_string().encode())
    assert "features" not in model.inspect()["inputs"][0]


def test_the_commands_take_a_booster(lightgbm, tmp_path):
    lightgbm.save_model(tmp_path / "fraud.txt")
    np.savez(tmp_path / "rows.npz", features=X)

    def run(*arguments):
        return subprocess.check_output([EXECUTABLE, *arguments], cwd=tmp_path, text=True)

    assert "LightGBM" in run("inspect", "fraud.txt", "--nnpa", "z16")
    run("compile", "fraud.txt", "--target", "z16")
    run("check", "fraud.txt", "--input", "rows.npz", "--nnpa", "z16")
    run("run", "fraud.txt", "--input", "rows.npz", "--output", "scores.npz")
    np.testing.assert_allclose(np.load(tmp_path / "scores.npz")["prediction"], lightgbm.predict(X))


def test_the_emitted_ir_compiles_again(xgboost, tmp_path):
    xgboost.save_model(tmp_path / "model.json")
    command = [EXECUTABLE, "compile", "model.json", "--emit", "simplify", "-o", "hub.mlir"]
    subprocess.run(command, cwd=tmp_path, check=True)
    x = X.astype(np.float32)
    (actual,) = stickle.compile(tmp_path / "hub.mlir").run([x])
    np.testing.assert_allclose(actual, predict_xgboost(xgboost, x), atol=1e-6)


def test_early_stopping_gets_a_warning(xgboost, compile_bytes):
    stopped = xgboost.copy()
    stopped.best_iteration = 2
    with pytest.warns(match="all trees are compiled.*best_iteration 2"):
        compile_bytes(stopped.save_raw("ubj"))


@pytest.mark.filterwarnings("error")
def test_no_warning_if_the_last_round_is_the_best(compile_bytes):
    booster = train_xgboost("multi:softprob", rounds=3, num_parallel_tree=2)
    booster.best_iteration = 2
    saved = json.loads(booster.save_raw("json"))
    compile_bytes(json.dumps(saved).encode())
    del saved["learner"]["gradient_booster"]["model"]["iteration_indptr"]
    compile_bytes(json.dumps(saved).encode())


def test_releases_before_3_2_do_not_bound_the_base_score(compile_bytes):
    saved = json.loads(train_xgboost(base_score=1e-9, eta=0).save_raw("json"))
    saved["version"] = [3, 1, 3]
    (actual,) = compile_bytes(json.dumps(saved).encode()).run([X.astype(np.float32)])
    np.testing.assert_allclose(actual, 1e-9, rtol=1e-5)


def test_a_long_key_is_not_copied_for_each_item(tmp_path):
    path = tmp_path / "model.json"
    path.write_text(json.dumps({"learner_model": 0, "k" * 50_000: [[]] * 50_000}))
    # Copies would take 2.5 GB.
    command = ["prlimit", f"--data={2**30}", EXECUTABLE, "compile", path]
    assert "'learner' is missing" in subprocess.run(command, capture_output=True, text=True).stderr


def test_other_files_are_called_what_they_are(xgboost, lightgbm, compile_bytes):
    linear = train_xgboost(booster="gblinear", categories=False)
    for contents, message in [
        (pickle.dumps(xgboost), "a Python pickle.*save_model"),
        (pickle.dumps(lightgbm), "a Python pickle.*save_model"),
        (json.dumps(lightgbm.dump_model()).encode(), "LightGBM's dump_model"),
        (f"[{xgboost.get_dump(dump_format='json')[0]}]".encode(), "XGBoost's dump_model"),
        (xgboost.save_config().encode(), "only XGBoost's configuration"),
        (linear.save_raw("json"), "booster 'gblinear' is not supported"),
        (xgboost.save_raw("json")[:-9], "cut short"),
        (xgboost.save_raw("ubj")[:-9], "cut short"),
        (lightgbm.model_to_string()[:2000].encode(), "cut short"),
    ]:
        with pytest.raises(stickle.Error, match=message):
            compile_bytes(contents)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r'left_children":\[1', 'left_children":[0', "tree 0 has a cycle"),
        (r'left_children":\[1', 'left_children":[999', "tree 0: 'left_children' holds 999"),
        (r'split_indices":\[\d', 'split_indices":[5', "'split_indices' holds 5, .* from 0 to 4"),
        (r'default_left":\[\d,', 'default_left":[', r"'default_left' has \d+ entries, but needs"),
        (r'tree_info":\[0', 'tree_info":[1', "'tree_info' holds 1"),
        (r'categories":\[\d+', 'categories":[-1', "'categories' holds -1"),
        ("binary:logistic", "reg:newer", "objective 'reg:newer' is not supported"),
        (r'"trees":\[', '"trees":[,', r"damaged: .* line 1, column \d+"),
        (r'"trees":', '"trees":' + "[" * 99, "nests more than 64 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_damaged_xgboost(xgboost, compile_bytes, pattern, replacement, message):
    text = re.sub(pattern, replacement, xgboost.save_raw("json").decode(), count=1)
    with pytest.raises(stickle.Error, match=message):
        compile_bytes(text.encode())


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"left_child=\S+", "left_child=0", "tree 0 has a cycle"),
        (r"right_child=\S+", "right_child=-99", "tree 0: 'right_child' holds -99"),
        (r"split_feature=\d", "split_feature=5", "'split_feature' holds 5, .* from 0 to 4"),
        (r"leaf_value=\S+", "leaf_value=", "'leaf_value' has 11 entries, but needs 12"),
        (r"leaf_value=\S+", "leaf_value=0,5", "'leaf_value' holds '0,5', which is no number"),
        (r"cat_boundaries=0", "cat_boundaries=99", "must not decrease"),
        ("objective=binary", "objective=newer", "objective 'newer' is not supported"),
        ("version=v4", "version=v5", "format 'v5' is not supported"),
    ],
)
def test_damaged_lightgbm(lightgbm, compile_bytes, pattern, replacement, message):
    text = re.sub(pattern, replacement, lightgbm.model_to_string(), count=1)
    with pytest.raises(stickle.Error, match=message):
        compile_bytes(text.encode())
