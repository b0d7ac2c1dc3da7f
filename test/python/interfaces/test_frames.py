"""`Model.score` on pandas, Polars and Arrow frames."""

import functools
import io
import sys
from decimal import Decimal

import lightgbm
import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost

import stickle
from oracle import assert_matches, compile_model, parse
from stickle import _frames

from .commands import execute


def in_chunks(table):
    return pa.Table.from_batches(table.to_batches(max_chunksize=3), table.schema)


KINDS = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: in_chunks(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with NA": lambda table: table.to_pandas().convert_dtypes(),
    "Polars": lambda table: pl.from_arrow(in_chunks(table), rechunk=False),
    "table": in_chunks,
    "batch": lambda table: pa.record_batch([c.combine_chunks() for c in table], table.schema),
}


@pytest.fixture(params=KINDS)
def make_frame(request):
    return lambda **columns: KINDS[request.param](pa.table(columns))


@pytest.fixture(autouse=True)
def _use_small_batches(monkeypatch):
    monkeypatch.setattr(_frames, "_BATCH_ROWS", 4)


def read(frame):
    return pa.table(frame).to_pydict()


@functools.cache
def echo(kind, shape="n,1"):
    return compile_model(parse(f"({kind}[{shape}] x) => (y) {{ y = Identity(x) }}"))


@pytest.fixture(scope="module")
def classifier():
    model = parse("""(float[n,1] card_age, int64[n] count, string[n,1] city) => (twice, p) {
        twice = StringConcat(city, city)
        axis = Constant<value_ints=[1]>()
        column = Unsqueeze(count, axis)
        real = Cast<to=1>(column)
        both = Concat<axis=1>(card_age, real)
        p = ai.onnx.ml.ZipMap<classlabels_strings=["yes", "no"]>(both)
    }""")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return compile_model(model)


@pytest.mark.parametrize("rows", [0, 1, 4, 10])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_columns_go_by_name_and_the_kind_is_kept(classifier, make_frame, rows, is_categorical):
    ages = [None, 0.5, -1, None, None, None, None, None, 8, 0.1][:rows]
    cities = ["Zürich", "", "a\0", "東京", "Zürich"] * 2
    city = pa.array(cities[:rows], pa.string())
    frame = make_frame(
        city=city.dictionary_encode() if is_categorical else city,
        unused=pa.nulls(rows, pa.date32()),
        count=np.arange(rows, dtype=np.uint8),
        **{"card age": pa.array(ages, pa.float64())},
    )
    scores = classifier.score(frame)
    assert type(scores) is type(frame)
    assert len(scores) == rows
    columns = read(scores)
    assert list(columns) == ["twice", "p_yes", "p_no"]
    assert columns["twice"] == [city * 2 for city in cities[:rows]]
    assert columns["p_no"] == list(range(rows))
    np.testing.assert_array_equal(np.asarray(scores["p_yes"]), np.float32(ages), strict=True)


@pytest.mark.parametrize(
    "index", [pd.Index([7, 7, 3, 1, 0], name="id"), pd.MultiIndex.from_product([["a"], range(5)])]
)
def test_a_pandas_index_is_kept(index):
    frame = pd.DataFrame({"x": np.arange(5.0)}, index)
    pd.testing.assert_frame_equal(echo("double").score(frame), frame.rename(columns={"x": "y"}))


@pytest.mark.parametrize("names", [["amount", "card age", "hour"], [2, 0, 1]])
def test_a_boosters_features_may_come_in_any_order(names):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(90, 3)), columns=names)
    target = frame.to_numpy() @ [1, 2, 3]
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    first = xgboost.train({"nthread": 1}, xgboost.DMatrix(frame, target), 4)
    second = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, target), 4)
    for booster, data in (first, xgboost.DMatrix(frame)), (second, frame):
        booster.save_model("booster.json")
        model = stickle.compile("booster.json")
        for shuffled in frame.iloc[:, ::-1], frame.iloc[:, ::-1].assign(features="unused"):
            scores = model.score(shuffled)["prediction"]
            np.testing.assert_allclose(scores, booster.predict(data), atol=1e-6)
    with pytest.raises(stickle.Error, match=f"no column '{names[2]}' for the input 'features'$"):
        model.score(frame.rename(columns={names[2]: "other"}))
    with pytest.raises(stickle.Error, match=f"column '{names[0]}' is categorical, .* codes"):
        model.score(frame.astype({names[0]: "category"}))


def test_a_matrix_without_names(make_frame):
    model, frame = echo("float", "n,2"), make_frame(b=[1], a=[2])
    assert read(model.score(frame)) == {"y_0": [1], "y_1": [2]}
    assert read(model.score(frame, {"x": ["a", "b"]})) == {"y_0": [2], "y_1": [1]}
    assert read(model.score(make_frame(x=[[3, 4]], a=[2]))) == {"y_0": [3], "y_1": [4]}
    with pytest.raises(stickle.Error, match=r"no column 'x' .* inputs=\{'x': \[...\]\}"):
        model.score(make_frame(id=[0], a=[1], b=[2]))
    with pytest.raises(stickle.Error, match="no column 'x'"):
        echo("float").score(make_frame(other=[1]))


def test_an_underscore_never_takes_another_inputs_column():
    model = compile_model(parse('(float[n] a_b, float[n] "a b") => (y) { y = Sub(a_b, "a b") }'))
    assert read(model.score(pa.table({"a b": [1], "a_b": [3]}))) == {"y": [2]}
    with pytest.raises(stickle.Error, match="no column 'a_b'"):
        model.score(pa.table({"a b": [1]}))


def test_arrays_in_and_out(make_frame):
    values = np.arange(20).reshape(5, 2, 2).tolist()
    assert read(echo("int32", "n,2,k").score(make_frame(x=values))) == {"y": values}


def test_a_fixed_batch_runs_row_by_row(scorer):
    model, inputs = stickle.compile(scorer.onnx, dims={"rows": 1}), scorer.inputs(rows=6)
    scores = model.score(pl.DataFrame(inputs))
    assert scores.columns == ["score_0", "score_1", "score_2", "score_3", "negated"]
    assert_matches([scores[:, :4].to_numpy(), scores[:, 4].to_numpy()], scorer.expected(inputs))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        ("int64", pa.array([2**63 - 1], pa.uint64()), [2**63 - 1]),
        ("int64", pa.array([Decimal(2**53 + 1)]), [2**53 + 1]),
        ("int64", pa.array([3.0, -0.0]), [3, 0]),
        ("double", pa.array([Decimal("0.35"), Decimal("1234.57"), None]), [0.35, 1234.57, np.nan]),
        ("float", pa.array([True, None, False]), [1, np.nan, 0]),
        ("float", pa.array([2**24, 2**40, None]), [2**24, 2**40, np.nan]),
        ("float", pa.array([np.inf, np.nan]), [np.inf, np.nan]),
        ("float", pa.nulls(2), [np.nan, np.nan]),
        ("float", pa.array([30, None, 10]).dictionary_encode(), [30, np.nan, 10]),
        ("bfloat16", pa.array([1.5, None]), [1.5, np.nan]),
        ("string", pa.array(["a", "b"], pa.string_view()), ["a", "b"]),
        ("string", pa.chunked_array(pl.Series(["b", "a"], dtype=pl.Categorical)), ["b", "a"]),
    ],
)
def test_conversions(kind, column, expected):
    np.testing.assert_array_equal(read(echo(kind).score(pa.table({"x": column})))["y"], expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [([2**24 + 1, None], "rounded"), ([2**63 - 1], "rounded"), ([1e39], "too large")],
)
def test_a_loss_is_not_silent(values, message):
    with pytest.warns(UserWarning, match=f"column 'x' has values that float32 .*{message}"):
        echo("float").score(pa.table({"x": values}))


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        ("int64", [1, 2, 3, 4, None], "has nulls"),
        ("int64", [1.5], "has values that int64 cannot hold"),
        ("int64", [Decimal("1.5")], "has values that int64 cannot hold"),
        ("int64", np.uint64([2**63]), "has values that int64 cannot hold"),
        ("string", ["a", None], "has nulls; fill them as in training"),
        ("string", [1], "holds int64, not strings"),
        ("float", ["1"], "holds .*string, not numbers"),
        ("float", np.array([0], "datetime64[ms]"), "holds timestamp.*, not numbers"),
    ],
)
def test_a_bad_column_is_named(make_frame, kind, values, message):
    with pytest.raises(stickle.Error, match=f"column 'x' {message}"):
        echo(kind).score(make_frame(x=values))


def test_bad_frames_and_models():
    frame = pd.DataFrame({"x": [1.0]})
    for model, given, message in [
        (echo("float"), pl.LazyFrame({"x": [1]}), "Polars DataFrame, .* not polars.*LazyFrame"),
        (echo("float"), pd.concat([frame, frame], axis=1), "several columns 'x'"),
        (echo("float"), pd.DataFrame({"x": [1, "a"]}), "cannot read column 'x'"),
        (echo("float", "3"), frame, "no first axis for rows"),
        (compile_model(parse("(seq(float[n]) x) => (y) { y = Identity(x) }")), frame, "a sequence"),
    ]:
        with pytest.raises(stickle.Error, match=message):
            model.score(given)


def test_the_model_never_sees_more_than_a_batch(monkeypatch):
    model, sizes = echo("float"), []
    run = model.run
    monkeypatch.setattr(model, "run", lambda inputs: sizes.append(len(inputs[0])) or run(inputs))
    model.score(pa.table({"x": range(10)}))
    assert sizes == [4, 4, 2]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_shows_progress(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_frames, "_SECONDS_BEFORE_PROGRESS", 0)
    echo("float").score(pa.table({"x": range(10)}))
    assert ("0/10" in stream.getvalue()) == is_terminal


def test_importing_stickle_needs_no_frame_library():
    code = "import stickle, sys; print(*sys.modules)"
    loaded = execute(sys.executable, "-c", code).stdout.split()
    assert not {"pandas", "polars", "pyarrow", "tqdm"}.intersection(loaded)
