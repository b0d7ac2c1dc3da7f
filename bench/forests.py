"""Times three large forests under Stickle, ONNX Runtime (ORT) and the library that trained them.

Each runs on one thread, for one row and for 1,024. Stickle compiles the same ONNX file that ORT
loads, and for the boosters also the library's own file. The forests are trained on the first run
and kept in FOLDER. The exit status is 1 if Stickle disagrees with the engine that it is replacing.
"""

import argparse
import pickle
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

import stickle
from timing import race

Rows = NDArray[np.float32]
Predictor = Callable[[Rows], Any]

FEATURES, TRAINING_ROWS, BATCHES = 30, 20_000, (1, 1024)
INPUT = [("X", FloatTensorType([None, FEATURES]))]
TOLERANCE = 1e-5


def draw_rows(count: int, seed: int) -> tuple[Rows, NDArray[np.int64]]:
    """Noisy labels, which keep the trees growing."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, FEATURES), np.float32)
    risk = x[:, :10].sum(1) / 2 + x[:, 10] * x[:, 11] + np.sin(3 * x[:, 12]) - 2
    return x, (risk + rng.logistic(size=count) > 0).astype(np.int64)


def train_xgboost(folder: Path, x: Rows, y: Any) -> tuple[Any, onnx.ModelProto]:
    model = xgboost.XGBClassifier(n_estimators=500, max_depth=6, learning_rate=0.05, n_jobs=1)
    model.fit(x, y).get_booster().save_model(folder / "own.ubj")
    return model, onnxmltools.convert_xgboost(model, initial_types=INPUT)


def train_lightgbm(folder: Path, x: Rows, y: Any) -> tuple[Any, onnx.ModelProto]:
    model = lightgbm.LGBMClassifier(
        n_estimators=1000, num_leaves=255, learning_rate=0.01, n_jobs=1, verbose=-1
    )
    model.fit(x, y).booster_.save_model(folder / "own.txt")
    return model, onnxmltools.convert_lightgbm(model, initial_types=INPUT, zipmap=False)


def train_random_forest(_: Path, x: Rows, y: Any) -> tuple[Any, onnx.ModelProto]:
    model = RandomForestClassifier(100, random_state=0).fit(x, y)
    return model, to_onnx(model, x[:1], options={"zipmap": False})


TRAINERS = {
    "xgboost": train_xgboost,
    "lightgbm": train_lightgbm,
    "random_forest": train_random_forest,
}


def load_trainer(name: str, folder: Path) -> Predictor:
    """The library's quickest way to the probability of the second class."""
    saved = folder / "trained.pickle"
    if not saved.exists():
        folder.mkdir(parents=True, exist_ok=True)
        model, exported = TRAINERS[name](folder, *draw_rows(TRAINING_ROWS, seed=0))
        # The converter declares the label of just one row.
        exported.graph.output[0].type.tensor_type.ClearField("shape")
        onnx.save(exported, folder / "model.onnx")
        saved.write_bytes(pickle.dumps(model))
    model = pickle.loads(saved.read_bytes())
    if name == "xgboost":
        return model.get_booster().inplace_predict
    if name == "lightgbm":
        return partial(model.booster_.predict, num_threads=1)
    return lambda rows: model.predict_proba(rows)[:, 1]


def load_engines(name: str, folder: Path) -> dict[str, Predictor]:
    engines = {"trainer": load_trainer(name, folder)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    engines["ORT"] = lambda rows: session.run(None, {"X": rows})
    start = time.perf_counter()
    model = stickle.compile(folder / "model.onnx", threads=1)
    print(f"{name} compiles in {time.perf_counter() - start:.1f} s")
    engines["Stickle"] = lambda rows: model.run({"X": rows})
    for path in folder.glob("own.*"):
        own = stickle.compile(path, threads=1)
        dtype = np.float64 if name == "lightgbm" else np.float32
        engines["own file"] = partial(run_own_file, own, dtype)
    return engines


def run_own_file(model: stickle.Model, dtype: type, rows: Rows) -> Any:
    return model.run({"features": rows.astype(dtype, copy=False)})[0]


def compare(engines: dict[str, Predictor], rows: Rows) -> None:
    for ours, theirs in zip(engines["Stickle"](rows), engines["ORT"](rows), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCE)
    if "own file" in engines:
        expected = engines["trainer"](rows)
        np.testing.assert_allclose(engines["own file"](rows), expected, rtol=0, atol=TOLERANCE)


def call_on_next(engine: Predictor, batches: Iterator[Rows]) -> Any:
    return engine(next(batches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default="build/zoo/forests")
    parser.add_argument("--models", nargs="+", default=[*TRAINERS], choices=TRAINERS)
    parser.add_argument("--seconds", type=float, default=1, help="per engine and batch")
    arguments = parser.parse_args()
    rows = draw_rows(4 * max(BATCHES), seed=1)[0]
    lines, speeds = [], []
    for name in arguments.models:
        engines = load_engines(name, arguments.folder / name)
        compare(engines, rows[: max(BATCHES)])
        for batch in BATCHES:
            # Repeating one row would teach the CPU its path, and leave that in the cache.
            batches = cycle(np.split(rows, len(rows) // batch))
            calls = {key: partial(call_on_next, run, batches) for key, run in engines.items()}
            times = race(calls, arguments.seconds, pause=0)
            speeds.append(times["ORT"] / times["Stickle"])
            cells = [
                f"{1e6 * times[key] / batch:.2f}" if key in times else ""
                for key in ("Stickle", "own file", "ORT", "trainer")
            ]
            cells += [f"{speeds[-1]:.1f}", f"{times['trainer'] / times['Stickle']:.1f}"]
            lines.append(f"| {name} | {batch} | {' | '.join(cells)} |")
    print("\nMicroseconds for each row, and each peer's time over Stickle's:\n")
    print("| Forest | Rows | Stickle | Own file | ORT | Trainer | Over ORT | Over the trainer |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|", *lines, sep="\n")
    print(f"\nOver ORT: geometric mean {statistics.geometric_mean(speeds):.1f}", end="")
    print(f", least {min(speeds):.1f}")


if __name__ == "__main__":
    main()
