"""stickle.spark, on a local cluster with two executor processes."""

import os
import sys
from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest

import stickle
from oracle import assert_matches, compile_model, parse

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    import pyspark
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_HOME", os.path.dirname(pyspark.__file__))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.chdir(folder)
        settings = {
            "spark.ui.enabled": False,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
            "spark.cores.max": 2,
            "spark.task.maxFailures": 1,
            "spark.sql.execution.arrow.maxRecordsPerBatch": 64,
        }
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
        with builder.getOrCreate() as session:
            yield session


def make_frame(spark, inputs):
    rows = zip(inputs["amounts"].tolist(), inputs["ids"].tolist(), strict=True)
    data = [(*amounts, amounts, key) for amounts, key in rows]
    return spark.createDataFrame(data, ["a", "b", "c", "amounts", "ids"]).repartition(8)


def collect(scored):
    rows = sorted(scored.collect(), key=lambda row: row.ids)
    return [np.float32([row.score for row in rows]), np.int64([row.negated for row in rows])]


def test_matches_one_process_and_loads_once_per_worker(spark, scorer):
    from stickle.spark import score

    model, inputs = stickle.load(scorer.library), scorer.inputs(rows=1000)
    scored = score(make_frame(spark, inputs), model)
    outputs = collect(scored)
    assert_matches(outputs, model.run(inputs), 1e-6)
    assert_matches(outputs, scorer.expected(inputs))

    def count_loads(batches):
        import pyarrow

        from stickle.spark import _load_once

        list(batches)
        counts = _load_once.cache_info()
        facts = {
            "executor": os.environ["SPARK_LOCAL_DIRS"],
            "loads": counts.misses,
            "reuses": counts.hits,
        }
        yield pyarrow.RecordBatch.from_pylist([facts])

    # Spark gives later tasks to the same workers.
    tasks = spark.range(8, numPartitions=8)
    workers = tasks.mapInArrow(count_loads, "executor string, loads long, reuses long").collect()
    assert len({worker.executor for worker in workers}) == 2
    assert max(worker.loads for worker in workers) == 1
    assert max(worker.reuses for worker in workers) > 0


def test_joins_columns_and_runs_a_fixed_batch_row_by_row(spark, scorer):
    from stickle.spark import score

    model, inputs = stickle.compile(scorer.onnx, dims={"rows": 1}), scorer.inputs(rows=100)
    scored = score(make_frame(spark, inputs), model, {"amounts": ["a", "b", "c"]})
    assert_matches(collect(scored), scorer.expected(inputs))


def test_takes_ml_vectors_and_keeps_other_columns(spark, scorer):
    from pyspark.ml.linalg import Vectors

    from stickle.spark import score

    facts = datetime(2024, 2, 29, 12), Decimal("9.99"), "é"
    vectors = [Vectors.dense(1, 2, 3), Vectors.sparse(3, {2: 5})]
    rows = [(vector, key, *facts) for key, vector in enumerate(vectors)]
    frame = spark.createDataFrame(rows).toDF("features.v1", "ids", "at", "a b", "a b")
    scored = score(frame, stickle.load(scorer.library), {"amounts": "features.v1"})

    assert scored.columns == [*frame.columns, "score", "negated"]
    assert [row[:5] for row in scored.orderBy("ids").collect()] == rows
    inputs = {"amounts": np.float32([[1, 2, 3], [0, 0, 5]]), "ids": np.arange(2)}
    assert_matches(collect(scored), scorer.expected(inputs))


def test_takes_and_gives_strings(spark):
    from stickle.spark import score

    model = compile_model(parse("(string[n,1] s) => (twice) { twice = StringConcat(s, s) }"))
    scored = score(spark.createDataFrame([("é",), ("",)], ["s"]).coalesce(1), model)
    assert [tuple(row) for row in scored.collect()] == [("é", ["éé"]), ("", [""])]


def test_bad_data_is_named(spark, scorer):
    from pyspark.errors import PythonException

    from stickle.spark import score

    model = stickle.load(scorer.library)
    with pytest.raises(stickle.Error, match="no column 'ids' for the input 'ids'"):
        score(spark.createDataFrame([([1.0, 2.0, 3.0],)], ["amounts"]), model)
    for rows, message in [
        ([([1.0, None, 3.0], 1)], "column 'amounts' has nulls"),
        ([([1.0, 2.0, 3.0], 1), ([1.0], 2)], "the arrays in column 'amounts' differ in length"),
        ([([1.0, 2.0, 3.0], 1.5)], "column 'ids' has values that int64 cannot hold"),
    ]:
        with pytest.raises(PythonException, match=message):
            score(spark.createDataFrame(rows, ["amounts", "ids"]).coalesce(1), model).collect()


def test_a_boosters_categories(spark, tmp_path):
    import lightgbm
    import pandas as pd

    from stickle.spark import score

    rows = [(shop, merchant) for shop in ("web", "kiosk", None) for merchant in (5411, 5812)]
    frame = pd.DataFrame(rows * 30, columns=["shop", "merchant"]).astype("category")
    data = lightgbm.Dataset(frame, np.arange(len(frame)) % len(rows))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5)
    booster.save_model(tmp_path / "model.txt")
    rows.append(("unseen", 1))
    scored = score(
        spark.createDataFrame(rows, list(frame)), stickle.compile(tmp_path / "model.txt")
    )
    expected = booster.predict(pd.DataFrame(rows, columns=list(frame)).astype("category"))
    np.testing.assert_allclose([row.prediction for row in scored.collect()], expected, 1e-12)
