"""Runs the libFuzzer targets of test/fuzz: briefly and from a fixed seed, or for `--fuzz-minutes`.

A long run keeps its corpus, its log and any input that fails in build/fuzz. Given that input's
path, the target's program in build/bin repeats the failure.
"""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from oracle import random
from stickle._compiler import EXECUTABLE
from tabular.test_predictors import svm_classifier
from tabular.test_trees import by_position, stump
from tabular.training import train_lightgbm, train_xgboost

from .mutation import node_test_models, write_damaged_models

LONGEST_INPUT = 4096


def write_models(folder):
    for name, model in node_test_models().items():
        if model.ByteSize() <= LONGEST_INPUT:
            (folder / name).write_bytes(model.SerializeToString())
    x = random(1, 4)
    for number, model in enumerate([stump(), by_position(x), svm_classifier(x, [1, 2, 1], True)]):
        (folder / f"tabular{number}").write_bytes(model.SerializeToString())
    write_damaged_models(folder, count=2000, seed=1)


def write_tensor_files(folder):
    types = [bool, np.int8, np.uint16, np.int64, np.float16, np.complex64, ml_dtypes.bfloat16]
    types += [ml_dtypes.float8_e5m2, ml_dtypes.float6_e2m3fn, ml_dtypes.int4, ml_dtypes.uint2]
    for kind in types:
        array, name = np.arange(6).reshape(2, 3).astype(kind), np.dtype(kind).name
        np.save(folder / name, array)
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{name}.pb")
    words = np.array([["Türkiye", ""], ["🍐", "b"]])
    np.save(folder / "words", words)
    onnx.save_tensor(numpy_helper.from_array(words.astype(object)), folder / "words.pb")
    containers = {
        "sequence": numpy_helper.from_list([words.astype(object)]),
        "optional": numpy_helper.from_optional([words.astype(object)]),
        "map": numpy_helper.from_dict({"a": np.float32(1)}),
        "rows": numpy_helper.from_list([{1: np.float32(1)}]),
    }
    for name, message in containers.items():
        (folder / f"{name}.pb").write_bytes(message.SerializeToString())
    turned = np.asfortranarray(random(2, 3, 2).astype(">f8"))
    np.save(folder / "turned", turned)
    np.savez(folder / "plain", a=random(3), b=turned)
    np.savez_compressed(folder / "compressed", a=random(3))


def write_boosters(folder):
    """Trees of a few nodes, since longer seeds would be cut."""
    vectors = {"multi_strategy": "multi_output_tree", "targets": 2, "categories": False}
    for number, options in enumerate([{}, {"booster": "dart"}, vectors]):
        booster = train_xgboost(rounds=2, max_depth=2, **options)
        for suffix in ("json", "ubj"):
            booster.save_model(folder / f"{number}.{suffix}")
    forest = {"boosting": "rf", "feature_fraction": 0.5, "objective": "multiclass", "rounds": 1}
    for number, options in enumerate([{"zero_as_missing": True}, {"linear_tree": True}, forest]):
        text = train_lightgbm(**{"rounds": 2, "num_leaves": 4} | options).model_to_string()
        (folder / f"{number}.txt").write_text(text.partition("feature_importances")[0])


def write_placements(folder):
    rules = [
        {"node": "first", "device": "nnpa", "comment": 'é\\"[{:'},
        {"op": "MatMul", "device": "cpu"},
        {"id": 7, "device": "cpu"},
    ]
    contents = [{}, {"mode": "auto", "rules": []}, {"version": 1, "mode": "all", "rules": rules}]
    for number, placement in enumerate(contents):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (folder / f"{number}.{encoding}").write_text(json.dumps(placement), encoding)


@pytest.mark.parametrize(
    ("target", "write_seeds"),
    [
        ("onnx-reader", write_models),
        pytest.param("onnx-importer", write_models, marks=pytest.mark.slow),
        pytest.param("booster", write_boosters, marks=pytest.mark.slow),
        ("tensor-file", write_tensor_files),
        ("placement", write_placements),
    ],
)
def test_no_input_crashes_or_hangs(target, write_seeds, tmp_path, pytestconfig):
    minutes = pytestconfig.getoption("--fuzz-minutes")
    folder = EXECUTABLE.parents[1] / "fuzz" / target if minutes else tmp_path
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    write_seeds(folder / "corpus")
    # Comparisons of addresses would make each brief run a different one.
    brief = ["-seed=1", "-runs=7000", "-use_cmp=0", "-reload=0"]
    length = [f"-max_total_time={60 * minutes}"] if minutes else brief
    command = [EXECUTABLE.with_name(f"{target}-fuzzer"), *length, f"-max_len={LONGEST_INPUT}"]
    command += ["-timeout=120", "-malloc_limit_mb=512", "-rss_limit_mb=4096", "corpus"]
    # Weighing inputs and looking for leaks after each would take longer than running them. Leaks
    # are still reported at the end.
    command += ["-entropic=0", "-detect_leaks=0"]
    with (folder / "log").open("w") as log:
        status = subprocess.call(command, cwd=folder, stderr=log)
    assert status == 0, (folder / "log").read_text(errors="replace")[-6000:]


@pytest.mark.slow
def test_damaged_models_run_or_give_a_message(tmp_path):
    write_damaged_models(tmp_path, count=300, seed=2)
    command = [sys.executable, "-m", "fuzzing.hostile_runs", *tmp_path.iterdir()]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
