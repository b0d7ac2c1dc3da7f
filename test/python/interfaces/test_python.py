"""stickle.compile, load and Model.run."""

import gc
import multiprocessing
import os
import pickle
import sys
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import stickle
from oracle import assert_matches, compile_model, parse, random

from .commands import execute


@pytest.fixture(scope="module")
def model(scorer):
    return stickle.load(scorer.library)


def save_adder(constant, path="adder.onnx"):
    onnx.save(parse("(float[2] x) => (y) { y = Add(x, c) }", c=np.float32(constant)), path)


def test_takes_inputs_by_name_or_in_order(scorer, model):
    inputs = scorer.inputs()
    np.savez("inputs.npz", **inputs)
    with np.load("inputs.npz") as archive:
        values = list(inputs.values())
        for given in (inputs, dict(reversed(inputs.items())), values, tuple(values), archive):
            assert_matches(model.run(given), scorer.expected(inputs))


def test_outputs_have_names_and_outlive_the_model(scorer):
    inputs = scorer.inputs()
    model = stickle.load(scorer.library)
    outputs, reference = model.run(inputs), weakref.ref(model)
    del model
    assert reference() is None
    assert outputs["negated"] is outputs[1] is outputs[-1]
    assert outputs["score"].flags.writeable
    assert (outputs.saturated, outputs.fell_back) == (0, False)
    assert_matches([pickle.loads(pickle.dumps(outputs))["score"]], scorer.expected(inputs)[:1])
    with pytest.raises(KeyError, match="Did you mean 'score'"):
        outputs["scores"]


def test_describes_itself(model):
    assert model.inputs == (("amounts", np.float32, ("rows", 3)), ("ids", np.int64, ("rows",)))
    assert model.outputs[0] == ("score", np.float32, ("rows", 4))
    assert [node["name"] for node in model.inspect()["nodes"]] == ["dense", "clamp", "negate"]


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
        lambda x: x.astype(np.longlong) if x.dtype == np.int64 else x,
        np.ndarray.tolist,
        memoryview,
        OnlyDlpack,
    ],
)
def test_takes_any_form_of_array(scorer, model, disguise):
    inputs = scorer.inputs()
    assert_matches(model.run([disguise(x) for x in inputs.values()]), scorer.expected(inputs))


def test_takes_scalars_and_empty_arrays(scorer, model):
    inputs = scorer.inputs(rows=0)
    assert_matches(model.run(inputs), scorer.expected(inputs))
    negate = compile_model(parse("(float x) => (y) { y = Neg(x) }"))
    for scalar in (2, 2.0, np.float32(2), np.array(2, np.float32)):
        assert_matches(negate.run([scalar]), [np.float32(-2)])


X, IDS = np.zeros((2, 3), np.float32), np.zeros(2, np.int64)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"amount": X, "ids": IDS}, "no input 'amount'.*Did you mean 'amounts'"),
        ({"amounts": X, "ids": IDS, "more": X}, "no input 'more'; it has 'amounts', 'ids'"),
        ({"amounts": X}, r"missing input 'ids', of type int64 and shape \[rows\]"),
        ([X], "got 1 input, but the model expects 2: 'amounts', 'ids'"),
        (X, "must come in a dict or a list, not as ndarray"),
        (None, "not as NoneType"),
        ([X.astype(float), IDS], r"'amounts' has type float64, .* expects float32; .*astype"),
        ([X, ["a", "b"]], "'ids' has type str"),
        ([X, [0.5, 1]], "'ids' has type float64"),
        ([X, [2**63, 2**63]], "'ids' is no array of int64"),
        ([[[1], [2, 3]], IDS], "'amounts' is no array of float32"),
        ([X.T, IDS], r"'amounts' has shape \[3, 2\], but the model expects \[rows, 3\]"),
        ([X[0], IDS], r"'amounts' has shape \[3\]"),
        ([X.reshape([1] * 30 + [2, 3]), IDS], "'amounts' has rank 32"),
    ],
)
def test_names_the_bad_input(model, inputs, message):
    with pytest.raises(stickle.Error, match=message):
        model.run(inputs)


def test_calls_leak_no_python_objects(scorer, model):
    inputs = scorer.inputs()
    watched = [*inputs.values(), model.outputs[0].dtype, model.run(inputs).names]
    gc.collect()
    counts, blocks = list(map(sys.getrefcount, watched)), sys.getallocatedblocks()
    for _ in range(10_000):
        model.run(inputs)
    assert sys.getallocatedblocks() - blocks < 100
    assert list(map(sys.getrefcount, watched)) == counts


def test_recompiling_to_the_same_path_gives_the_new_model():
    models = []
    for constant in range(3):
        save_adder(constant)
        models.append(stickle.compile("adder.onnx", output=Path("adder.so")))
    models += [stickle.load("adder.so"), pickle.loads(pickle.dumps(models[0]))]
    assert [model.run([[0, 0]])[0][0] for model in models] == [0, 1, 2, 2, 0]


def test_a_failed_compile_leaves_the_output_alone():
    Path("kept.so").write_text("precious")
    onnx.save(parse("(float[2] x) => (y) { [odd] y = Frobnicate(x) }"), "bad.onnx")
    with pytest.raises(stickle.Error, match=r"(?s)Frobnicate"):
        stickle.compile("bad.onnx", output="kept.so")
    assert Path("kept.so").read_text() == "precious"
    assert sorted(os.listdir()) == ["bad.onnx", "kept.so"]


def test_options_reach_the_compiler(scorer):
    assert stickle.compile(scorer.onnx, dims={"rows": 2}).inputs[0].shape == (2, 3)
    assert stickle.compile(scorer.onnx, shapes={"amounts": (4, None)}).inputs[0].shape == (4, 3)
    with pytest.raises(stickle.Error, match="'z61' is not one of"):
        stickle.compile(scorer.onnx, target="z61")
    with pytest.raises(TypeError, match="unknown option 'dim'"):
        stickle.compile(scorer.onnx, dim={})


def test_a_model_for_another_machine_is_written_but_does_not_run():
    save_adder(1, "-adder.onnx")
    model = stickle.compile("-adder.onnx", target="z15", output="z.so")
    with pytest.raises(stickle.Error, match=r"compiled for IBM Z \(s390x\), but this machine is"):
        model.run([[0, 0]])


def test_load_explains_itself(scorer):
    with pytest.raises(stickle.Error, match="not a compiled model; `stickle compile` makes one"):
        stickle.load(scorer.onnx)
    with pytest.raises(stickle.Error, match="the thread count is -1"):
        stickle.load(scorer.library, threads=-1)


@pytest.fixture(scope="module")
def wide_model():
    """Large enough to use its threads."""
    weights = random(256, 256)
    graph = "(float[N,256] x) => (y) { p = MatMul(x, w)  y = Tanh(p) }"
    return compile_model(parse(graph, w=weights), threads=2), weights


def test_eight_threads_get_the_single_threaded_results(wide_model):
    model, weights = wide_model
    samples = [random(rows, 256) for rows in (1, 2, 7, 16, 33, 64, 100, 129)]
    alone = [model.run([x])[0] for x in samples]
    assert_matches(alone, [np.tanh(x @ weights) for x in samples], 1e-4)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda x: model.run([x])[0], samples * 50))
    assert all(map(np.array_equal, together, alone * 50))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_works_in_other_processes(wide_model, method):
    model, _ = wide_model
    x = random(64, 256)
    expected = model.run([x])
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_matches(pool.submit(model.run, [x]).result(), expected, 0)
        with pytest.raises(stickle.Error, match="got 0 inputs"):
            pool.submit(model.run, []).result()


def test_the_process_exits_cleanly_while_daemon_threads_call(scorer):
    script = """if True:
        import sys, threading, time, numpy, stickle
        model = stickle.load(sys.argv[1])
        inputs = [numpy.ones((999, 3), "float32"), numpy.ones(999, "int64")]
        def serve():
            while True:
                model.run(inputs)
        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.05)
    """
    assert execute(sys.executable, "-c", script, scorer.library).stderr == ""
