"""Trains two fraud models on synthetic card transactions, for docs/scoring-transactions.md.

For each model, the current folder gets its file, some held-out rows, and the trainer's own
predictions for them. transactions.parquet holds the same rows as a table.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

TRAINING_ROWS, HELD_OUT_ROWS = 8000, 2000
NUMBERS, STRINGS = ["amount", "hour", "distance"], ["channel", "country"]


def make_transactions(rows: int) -> pd.DataFrame:
    """Random rows with a made-up rule for fraud. They say nothing about real payments."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(3.5, 1.3, rows).round(2),
            "hour": rng.integers(0, 24, rows),
            "distance": np.where(rng.random(rows) < 0.1, np.nan, rng.exponential(40, rows)),
        },
        dtype=np.float32,
    )
    frame["channel"] = rng.choice(["chip", "online", "wallet"], rows)
    frame["country"] = rng.choice(["Brazil", "Japan", "Norway", "Türkiye"], rows)
    risk = np.log(frame.amount) + frame.distance.fillna(100) / 50 + 2 * (frame.hour < 5)
    risk += 1.5 * (frame.channel == "online") + rng.logistic(size=rows)
    frame["outcome"] = np.where(risk > 8.5, "fraud", "honest")
    return frame


def train_pipeline(training: pd.DataFrame, held_out: pd.DataFrame) -> None:
    columns = NUMBERS + STRINGS
    pipeline = make_pipeline(
        make_column_transformer(
            (SimpleImputer(strategy="median"), NUMBERS),
            (OneHotEncoder(handle_unknown="ignore"), STRINGS),
        ),
        RandomForestClassifier(51, max_depth=8, random_state=0),
    ).fit(training[columns], training.outcome)

    model = to_onnx(pipeline, training[columns])
    model.model_version = 3
    model.metadata_props.add(key="trained_on", value="synthetic transactions")
    Path("pipeline.onnx").write_bytes(model.SerializeToString())

    # The model has an input of shape [rows, 1] for each column.
    np.savez(
        "pipeline-inputs.npz",
        **{name: held_out[[name]].to_numpy() for name in NUMBERS},
        **{name: held_out[[name]].to_numpy().astype(str) for name in STRINGS},
    )
    np.savez(
        "pipeline-expected.npz",
        output_label=pipeline.predict(held_out[columns]).astype(str),
        output_probability=pipeline.predict_proba(held_out[columns]),
    )


def train_booster(training: pd.DataFrame, held_out: pd.DataFrame) -> None:
    data = xgboost.DMatrix(training[NUMBERS], training.outcome == "fraud")
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": 4}, data, 50)
    booster.save_model("booster.json")
    np.savez("booster-inputs.npz", features=held_out[NUMBERS].to_numpy())
    np.savez("booster-expected.npz", prediction=booster.predict(xgboost.DMatrix(held_out[NUMBERS])))


if __name__ == "__main__":
    transactions = make_transactions(TRAINING_ROWS + HELD_OUT_ROWS)
    training, held_out = transactions[:TRAINING_ROWS], transactions[TRAINING_ROWS:]
    train_pipeline(training, held_out)
    train_booster(training, held_out)
    held_out.to_parquet("transactions.parquet")
